#pragma once

#include "host/net/netlink.h"

#include <linux/dcbnl.h>

namespace rdma_stack {

using AppEntries = std::vector<dcb_app>;

// Data centre bridging on an Ethernet link of the live host.
struct Dcb {
    // As `ethtool -i` has it. dcbnl does not say what a driver implements, so its name must.
    std::string driver;
    // DCB_CAP_DCBX_* bits. Nothing if the driver does not say who negotiates.
    std::optional<std::uint8_t> negotiator;
    std::optional<ieee_pfc> pfc;
    std::optional<ieee_ets> ets;
    // The APP table, by selector and then by protocol.
    AppEntries entries;
    // The kernel's whole answer: the DCB_ATTR_IEEE_* attributes.
    Attributes all;
};

bool is_same_entry(const dcb_app& one, const dcb_app& other);

// ethtool's ioctl. Returns the buffer as the driver has filled it. Throws Error.
std::string ask_ethtool(const std::string& link, std::string buffer);

// These throw Error, with EOPNOTSUPP for a link that has no DCB.
Dcb read_dcb(const std::string& link);
// Takes DCB_ATTR_IEEE_* attributes. A driver may accept what it does not implement, so read them back.
void write_dcb(const std::string& link, const Attributes& settings);
void write_negotiator(const std::string& link, std::uint8_t negotiator);
void write_pfc(const std::string& link, const ieee_pfc& pfc);
void write_ets(const std::string& link, const ieee_ets& ets);
// Makes the APP table `wanted`, and reads it back. Entries that are right stay, since each change can reset the link.
void set_app_entries(const std::string& link, const AppEntries& wanted);

} // namespace rdma_stack
