#pragma once

#include "base/text.h"

#include <linux/dcbnl.h>

namespace rdma_stack {

// Data centre bridging on an Ethernet link of the live host.
struct Dcb {
    // DCB_CAP_DCBX_* bits. Nothing if the driver does not say who negotiates.
    std::optional<std::uint8_t> negotiator;
    std::optional<ieee_pfc> pfc;
    // A card trusts DSCP once this has an entry.
    std::vector<dcb_app> dscp_entries;
};

// These throw Error, with EOPNOTSUPP for a link that has no DCB.
Dcb read_dcb(const std::string& link);
void write_pfc(const std::string& link, const ieee_pfc& pfc);
void add_dscp_entries(const std::string& link, const std::vector<dcb_app>& entries);
void remove_dscp_entries(const std::string& link, const std::vector<dcb_app>& entries);

} // namespace rdma_stack
