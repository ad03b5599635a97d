#include "settings/dcb_drivers.h"

#include <bit>

namespace rdma_stack {
namespace {

constexpr int priorities = 8;
constexpr std::uint16_t code_points = 64;

// On older kernels, its uplink in switchdev mode goes by the second name.
bool is_mlx5(const Dcb& dcb) {
    return dcb.driver == "mlx5_core" || dcb.driver == "mlx5e_rep";
}

bool is_ice(const Dcb& dcb) {
    return dcb.driver == "ice";
}

bool is_bnxt(const Dcb& dcb) {
    return dcb.driver == "bnxt_en";
}

// It has no ieee_setapp, so the kernel only stores the entries.
bool is_mlx4(const Dcb& dcb) {
    return dcb.driver == "mlx4_en";
}

bool is_dscp_entry(const dcb_app& entry) {
    return entry.selector == IEEE_8021QAZ_APP_SEL_DSCP;
}

// Eight code points to a priority. ice resets the link for each entry, but its first brings that whole table with it.
AppEntries own_table(const Dcb& dcb) {
    AppEntries entries;
    const std::uint16_t count = is_ice(dcb) ? 1 : code_points;
    for (std::uint16_t dscp = 0; dscp < count; ++dscp)
        entries.push_back({IEEE_8021QAZ_APP_SEL_DSCP, static_cast<std::uint8_t>(dscp / priorities), dscp});
    return entries;
}

std::string other_owner(const Dcb& dcb, bool needs_host_bit) {
    const std::uint8_t negotiator = dcb.negotiator.value_or(DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE);
    if ((negotiator & DCB_CAP_DCBX_LLD_MANAGED) != 0 || (needs_host_bit && (negotiator & DCB_CAP_DCBX_HOST) == 0))
        return "the firmware owns it, and takes it from the switch";
    if ((is_ice(dcb) || is_bnxt(dcb)) && (negotiator & DCB_CAP_DCBX_VER_IEEE) == 0)
        return "DCB on this link is not in IEEE mode";
    return "";
}

// bnxt pauses whole traffic classes. So the lossless priorities get one of their own, and each class may use what the
// other leaves of its half.
ieee_ets own_classes(std::uint8_t lossless) {
    ieee_ets ets{.tc_tx_bw = {50, 50}, .tc_tsa = {IEEE_8021QAZ_TSA_ETS, IEEE_8021QAZ_TSA_ETS}};
    for (int priority = 0; priority < priorities; ++priority)
        ets.prio_tc[priority] = static_cast<std::uint8_t>(lossless >> priority & 1);
    return ets;
}

bool has_classes_of_site(const ieee_ets& ets) {
    const auto is_shared_like = [&](const ieee_ets& other) {
        return std::ranges::equal(ets.tc_tx_bw, other.tc_tx_bw) && std::ranges::equal(ets.tc_tsa, other.tc_tsa);
    };
    const int last_class = std::ranges::max(ets.prio_tc);
    // Until the host has set ETS, bnxt shows zeros. After a try that failed, it shows a class that does not exist.
    const bool is_unset = is_shared_like({}) && (last_class == 0 || last_class == IEEE_8021QAZ_MAX_TCS);
    return !is_unset && !(is_shared_like(own_classes(0)) && last_class <= 1);
}

int count_lossless_classes(const ieee_ets& ets, std::uint8_t lossless) {
    unsigned classes = 0;
    for (int priority = 0; priority < priorities; ++priority)
        if ((lossless >> priority & 1) != 0)
            classes |= 1U << ets.prio_tc[priority] % IEEE_8021QAZ_MAX_TCS;
    return std::popcount(classes);
}

} // namespace

std::optional<Trust> trust_of(const Dcb& dcb) {
    AppEntries table = dcb.entries;
    std::erase_if(table, [](const dcb_app& entry) { return !is_dscp_entry(entry); });
    if (table.empty() || is_mlx4(dcb))
        return Trust::pcp;
    const AppEntries own = own_table(dcb);
    if (table.size() < own.size() && std::equal(table.begin(), table.end(), own.begin(), is_same_entry))
        return std::nullopt;
    return Trust::dscp;
}

std::string doubt_about_table(const Dcb& dcb) {
    if (is_mlx5(dcb) || is_ice(dcb) || is_bnxt(dcb))
        return "";
    return cat("the kernel has a DSCP table, but the driver ", dcb.driver, " is not known to use it");
}

// mlx5 clears the host's bit when its firmware negotiates, and still leaves the DSCP table to the host.
std::string other_owner_of_trust(const Dcb& dcb) {
    return other_owner(dcb, is_bnxt(dcb));
}

std::string other_owner_of_pfc(const Dcb& dcb) {
    return other_owner(dcb, true);
}

DcbPlan plan_trust(const Dcb& dcb, Trust wanted) {
    AppEntries entries = dcb.entries;
    std::erase_if(entries, is_dscp_entry);
    if (wanted == Trust::dscp) {
        if (is_mlx4(dcb))
            return {"the driver mlx4_en cannot trust DSCP"};
        // Its own table is then another, and it refuses the higher priorities.
        if (is_ice(dcb) && dcb.ets && dcb.ets->ets_cap < priorities)
            return {cat("this card has only ", +dcb.ets->ets_cap, " traffic classes; give it a table with dcb app")};
        std::ranges::copy(own_table(dcb), std::back_inserter(entries));
    }
    DcbPlan plan{.entries = std::move(entries), .takes_link_down = !is_bnxt(dcb)};
    // With its last entry, ice forgets PFC.
    if (wanted == Trust::pcp && is_ice(dcb) && dcb.pfc && dcb.pfc->pfc_en != 0)
        plan.pfc = dcb.pfc;
    return plan;
}

DcbPlan plan_pfc(const Dcb& dcb, std::uint8_t lossless) {
    ieee_pfc pfc = dcb.pfc.value_or(ieee_pfc{});
    pfc.pfc_en = lossless;
    DcbPlan plan{.pfc = pfc, .takes_link_down = !is_mlx4(dcb)};
    if (!is_bnxt(dcb) || !dcb.ets || lossless == 0)
        return plan;
    if (!has_classes_of_site(*dcb.ets))
        plan.ets = own_classes(lossless);
    if (const int needed = count_lossless_classes(plan.ets.value_or(*dcb.ets), lossless); needed > pfc.pfc_cap)
        return {cat("with this link's ETS that takes ", needed, " lossless traffic classes, and the card has ",
                    +pfc.pfc_cap)};
    return plan;
}

void carry_out(const std::string& link, const DcbPlan& plan) {
    if (plan.entries)
        set_app_entries(link, *plan.entries);
    if (plan.ets)
        write_ets(link, *plan.ets);
    if (plan.pfc)
        write_pfc(link, *plan.pfc);
}

} // namespace rdma_stack
