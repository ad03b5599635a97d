#include "host/net/addresses.h"

#include "host/net/netlink.h"
#include "host/system/sos_report.h"

#include <arpa/inet.h>
#include <bit>
#include <ifaddrs.h>

namespace rdma_stack {
namespace {

constexpr int ipv4_offset = 96;

std::optional<Address> from_socket(const sockaddr* address) {
    if (address != nullptr && address->sa_family == AF_INET)
        return address_from_bytes(bytes_of(reinterpret_cast<const sockaddr_in*>(address)->sin_addr));
    if (address != nullptr && address->sa_family == AF_INET6)
        return address_from_bytes(bytes_of(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr));
    return std::nullopt;
}

bool share_leading_bits(std::uint64_t one, std::uint64_t other, int count) {
    return std::countl_zero(one ^ other) >= std::min(count, 64);
}

std::vector<LinkAddress> ask_kernel() {
    std::vector<LinkAddress> found;
    Handle<ifaddrs, freeifaddrs> list;
    if (getifaddrs(Out(list)) != 0)
        return found;
    for (const ifaddrs* entry = list.get(); entry != nullptr; entry = entry->ifa_next) {
        const auto address = from_socket(entry->ifa_addr);
        const auto mask = from_socket(entry->ifa_netmask);
        if (!address || !mask)
            continue;
        const int length = mask->is_ipv4() ? ipv4_offset + std::popcount(mask->low & 0xffffffff)
                                           : std::popcount(mask->high) + std::popcount(mask->low);
        // An IPv4 address may carry a label, as in ib0:1.
        found.push_back({std::string(split(entry->ifa_name, ':')[0]), {*address, length}});
    }
    return found;
}

// "4: ib0    inet 192.0.2.7/24 brd ..."
std::vector<LinkAddress> parse_ip_output(std::string_view text) {
    std::vector<LinkAddress> found;
    for (const std::string_view line : split(text, '\n')) {
        const auto fields = words(line);
        if (const auto subnet = parse_subnet(fields.size() >= 4 ? fields[3] : ""))
            found.push_back({std::string(fields[1]), *subnet});
    }
    return found;
}

// Address, index, prefix length, scope and flags in hex, then the link.
std::vector<LinkAddress> parse_if_inet6(std::string_view text) {
    std::vector<LinkAddress> found;
    for (const std::string_view line : split(text, '\n')) {
        const auto fields = words(line);
        if (fields.size() != 6 || fields[0].size() != 32)
            continue;
        const auto high = parse_number<std::uint64_t>(fields[0].substr(0, 16), 16);
        const auto low = parse_number<std::uint64_t>(fields[0].substr(16), 16);
        const auto length = parse_number<std::uint8_t>(fields[2], 16);
        if (high && low && length && *length <= 128)
            found.push_back({std::string(fields[5]), {{*high, *low}, *length}});
    }
    return found;
}

} // namespace

bool Subnet::holds(const Address& other) const {
    return address.is_ipv4() == other.is_ipv4() && share_leading_bits(address.high, other.high, length) &&
           share_leading_bits(address.low, other.low, length - 64);
}

std::optional<Address> parse_address(std::string_view text) {
    const std::string terminated(text);
    if (contains(text, '\0'))
        return std::nullopt;
    if (in_addr address{}; inet_pton(AF_INET, terminated.c_str(), &address) == 1)
        return address_from_bytes(bytes_of(address));
    if (in6_addr address{}; inet_pton(AF_INET6, terminated.c_str(), &address) == 1)
        return address_from_bytes(bytes_of(address));
    return std::nullopt;
}

std::optional<Subnet> parse_subnet(std::string_view text) {
    const auto parts = split(text, '/');
    const auto address = parse_address(parts[0]);
    if (!address || parts.size() > 2)
        return std::nullopt;
    if (parts.size() == 1)
        return Subnet{*address};
    const auto bits = parse_number<std::uint8_t>(parts[1]);
    const int length = bits.value_or(0) + (contains(parts[0], ':') ? 0 : ipv4_offset);
    if (!bits || length > 128 || (address->is_ipv4() && length < ipv4_offset))
        return std::nullopt;
    return Subnet{*address, length};
}

std::string format_address(const Address& address) {
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(address.is_ipv4() ? AF_INET : AF_INET6, address_bytes(address).data(), text, sizeof text);
    return text;
}

std::string format_subnet(const Subnet& subnet) {
    return cat(format_address(subnet.address), '/', subnet.length - (subnet.address.is_ipv4() ? ipv4_offset : 0));
}

std::string format_gid(const Address& gid) {
    std::string text = hex(gid.high, 16) + hex(gid.low, 16);
    for (std::size_t at = 4; at < text.size(); at += 5)
        text.insert(at, 1, ':');
    return text;
}

std::vector<LinkAddress> read_link_addresses(const Root& root) {
    if (root.live())
        return ask_kernel();
    if (const auto text = root.read("/sos_commands/networking/ip_-o_addr"))
        return parse_ip_output(*text);
    if (const auto text = read_saved_output(root, "ip_-o_addr"))
        return parse_ip_output(*text);
    return parse_if_inet6(root.read("/proc/net/if_inet6").value_or(""));
}

} // namespace rdma_stack
