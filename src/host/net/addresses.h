#pragma once

#include "base/root.h"

namespace rdma_stack {

// A GID or an IP address. IPv4 is held as ::ffff:a.b.c.d, which is also the GID that RoCE makes of it.
struct Address {
    std::uint64_t high = 0;
    std::uint64_t low = 0;

    bool operator==(const Address&) const = default;
    bool is_ipv4() const { return high == 0 && low >> 32 == 0xffff; }
    bool is_link_local() const { return is_ipv4() ? (low >> 16 & 0xffff) == 0xa9fe : high >> 54 == 0x3fa; }
};

struct Subnet {
    Address address;
    // Of all 128 bits, also for IPv4.
    int length = 128;

    bool operator==(const Subnet&) const = default;
    bool holds(const Address& other) const;
};

struct LinkAddress {
    std::string link;
    Subnet subnet;
};

std::optional<Address> parse_address(std::string_view text);
// An address, with or without /LENGTH.
std::optional<Subnet> parse_subnet(std::string_view text);
// 192.0.2.7 or fe80::1
std::string format_address(const Address& address);
// 192.0.2.7/24
std::string format_subnet(const Subnet& subnet);
// All eight groups, as sysfs prints a GID.
std::string format_gid(const Address& gid);

// The IP addresses of the host. Under --root, those that a sosreport or /proc/net/if_inet6 records.
std::vector<LinkAddress> read_link_addresses(const Root& root);

} // namespace rdma_stack
