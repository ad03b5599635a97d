#include "inspect/link_drafts.h"

#include "inspect/link_details.h"

namespace rdma_stack {
namespace {

using Rails = std::vector<LinkDraft>;

std::string mtu_text(const Rails& rails) {
    // An unknown one is the least.
    const auto least = std::ranges::min_element(rails, {}, &LinkDraft::mtu)->mtu;
    return least ? cat("# Each port's interface has at least this MTU.\nmtu = ", *least, '\n') : "";
}

std::string limits_text(const Rails& rails) {
    const bool has_flaps = std::ranges::all_of(rails, &LinkDraft::counts_flaps);
    Strings limits;
    if (has_flaps)
        limits.emplace_back("link_downed:3/1h");
    if (std::ranges::all_of(rails, &LinkDraft::counts_symbol_errors))
        limits.emplace_back("symbol_error:120/1h");
    std::string offer;
    if (has_flaps && rails[0].is_ethernet) {
        offer = cat("# This line would count flaps. On Ethernet, a change of MTU or rings looks like one.\n#limits = ",
                    join(limits, " "), '\n');
        limits.erase(limits.begin());
    }
    if (limits.empty())
        return offer;
    return cat("# At most this rise in an hour. Run rdma-stack apply, which starts a sample every minute.\nlimits = ",
               join(limits, " "), '\n', offer);
}

std::string acs_text(const Rails& rails) {
    bool is_on = false;
    bool is_known = true;
    for (const LinkDraft& rail : rails) {
        if (!rail.acs)
            return "";
        is_on = is_on || !rail.acs->redirecting.empty();
        is_known = is_known && rail.acs->hidden.empty() && rail.acs->unreadable.empty();
    }
    const char* now = is_on ? "It is on now." : is_known ? "It is off now." : "It could not be read.";
    return cat("# ACS slows GPUDirect, but virtual machines and Data Direct need it. ", now, "\n#acs = off\n");
}

// Those that have one value on all rails.
std::string settings_text(const Rails& rails) {
    std::string lines;
    Strings seen;
    for (const FoundSetting& first : rails[0].settings) {
        const auto agrees = [&](const FoundSetting& each) {
            return each.key != first.key || each.value == first.value;
        };
        const auto has_it = [&](const LinkDraft& rail) {
            return std::ranges::count(rail.settings, first.key, &FoundSetting::key) > 0 &&
                   std::ranges::all_of(rail.settings, agrees);
        };
        if (!contains(seen, first.key) && std::ranges::all_of(rails, has_it))
            append(lines, '#', seen.emplace_back(first.key), " = ", first.value, '\n');
    }
    return lines.empty() ? ""
                         : "# The RoCE settings as they are now. Once declared, they are set at every boot.\n" + lines;
}

} // namespace

LinkDraft read_link_draft(const Root& root, Netdevs& netdevs, PciTree& tree, const DeviceStatus& device,
                          const PortStatus& port) {
    const CountedPort link = counted(port);
    const auto can_count = [&](const char* name) {
        const Counters counters = read_limited_counters(root, netdevs, link, {name, 0, one_hour});
        return !counters.empty() &&
               std::ranges::all_of(counters, [](const Counter& each) { return each.value && !each.saturated; });
    };
    const auto& place = tree.place(device.pci_address.value_or(""));
    return {.mtu = read_interface_mtu(root, port),
            .is_ethernet = link.is_ethernet,
            .counts_flaps = can_count("link_downed"),
            .counts_symbol_errors = can_count("symbol_error"),
            .acs = place ? std::optional(read_acs(root, *place)) : std::nullopt,
            .settings = read_found_settings(root, device)};
}

std::string link_draft_text(const Rails& rails) {
    return cat(mtu_text(rails), limits_text(rails), acs_text(rails), settings_text(rails));
}

} // namespace rdma_stack
