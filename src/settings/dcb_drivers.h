#pragma once

#include "host/net/dcb.h"
#include "host/rdma/device_settings.h"

namespace rdma_stack {

// What `trust` and `pfc` mean to each driver. It was read from their source in Linux 6.1, and tried on no real card.

// Nothing for a table of ours that is only half written.
std::optional<Trust> trust_of(const Dcb& dcb);
// Why an APP table that reads back may still do nothing. Empty for a driver that is known to use it.
std::string doubt_about_table(const Dcb& dcb);

// Why the host may not write that setting at all. Empty if it may.
std::string other_owner_of_trust(const Dcb& dcb);
std::string other_owner_of_pfc(const Dcb& dcb);

// How a value is reached.
struct DcbPlan {
    // Why it cannot be. The rest is then empty.
    std::string obstacle;
    // Those that are there are written, in this order.
    std::optional<AppEntries> entries;
    std::optional<ieee_ets> ets;
    std::optional<ieee_pfc> pfc;
    bool takes_link_down = false;
};

DcbPlan plan_trust(const Dcb& dcb, Trust wanted);
DcbPlan plan_pfc(const Dcb& dcb, std::uint8_t lossless);

// Throws Error.
void carry_out(const std::string& link, const DcbPlan& plan);

} // namespace rdma_stack
