#include "base/log.h"
#include "cli/command.h"
#include "cli/status_output.h"
#include "inspect/link_details.h"

namespace rdma_stack {
namespace {

// With the switchdev cards of a group, which match by no port.
std::vector<SelectedDevice> select_for_status(const Root& root, EntryReader& reader,
                                              std::span<const Selector> selectors) {
    std::vector<SelectedDevice> selected = select_ports(root, selectors);
    for (const Selector& selector : selectors)
        for (const Uplink& uplink : reader.matcher().uplinks(selector))
            if (std::ranges::count(selected, uplink.device, &SelectedDevice::name) == 0)
                selected.push_back({uplink.device});
    std::ranges::stable_sort(selected, natural_less, &SelectedDevice::name);
    return selected;
}

// Of the groups that the selectors name.
std::vector<AbsentPort> absent_ports(const std::vector<GroupPorts>& groups, std::span<const Selector> selectors) {
    std::vector<AbsentPort> absent;
    for (const auto& [group, entries] : groups) {
        if (selectors.empty() || !asks_for_group(selectors, group->name))
            continue;
        const std::size_t found = names_in(entries).size();
        std::size_t accounted_for = found;
        for (std::size_t index = 0; index < entries.size(); ++index) {
            const std::string place = cat("group ", group->name, ", entry ", index);
            for (const std::string& device : entries[index].elsewhere)
                absent.push_back({device, false, place});
            if (entries[index].is_missing()) {
                absent.push_back({entries[index].text, true, place});
                ++accounted_for;
            }
        }
        if (group->count && accounted_for < group->count->value)
            absent.push_back({'@' + group->name, true, cat(found, " of ", group->count->value, " ports")});
    }
    return absent;
}

int run(const Invocation& invocation) {
    const Root& root = invocation.root;
    const auto selectors = invocation.selectors();
    const Config config = read_config(root);
    const Detail detail = invocation.has("json") || invocation.has("verbose") ? Detail::tables : Detail::row;
    EntryReader reader(root);
    Netdevs& netdevs = reader.matcher().netdevs();
    auto devices = read_inventory(root, netdevs, config, select_for_status(root, reader, selectors), detail);
    const bool shows_groups = detail != Detail::row || names_a_group(selectors);
    const auto groups = shows_groups ? reader.groups(config) : std::vector<GroupPorts>();
    add_memberships(root, devices, groups);
    if (detail == Detail::tables)
        add_link_details(root, netdevs, devices);
    if (invocation.has("verbose") && !invocation.has("json"))
        for (DeviceStatus& device : devices)
            device.settings = read_found_settings(root, device);
    const std::vector<AbsentPort> absent = absent_ports(groups, selectors);
    const bool restart_pending = is_restart_pending(root);
    const bool no_match = devices.empty() && !selectors.empty() && std::ranges::all_of(absent, &AbsentPort::is_missing);

    if (invocation.has("json"))
        print_status_json(root, devices, groups, restart_pending);
    else if (invocation.has("verbose"))
        print_status_details(devices, absent, read_namespace_mode(root));
    else if (!(devices.empty() && absent.empty()) && !invocation.has("quiet"))
        print_status_table(devices, absent);

    if (no_match)
        log_error(no_match_message(root, selectors));
    else if (devices.empty() && absent.empty())
        log_info(blind_copy_message(root).value_or("this host has no RDMA device; if it should, see rdma-stack check"));
    if (restart_pending)
        log_warning("a restart is pending; finish it with rdma-stack restart --resume, or undo it with --rollback");
    return report_config_errors(config, no_match ? exit_failed : exit_done);
}

} // namespace

constinit const Command status_command{
    "status", "[SELECTOR...]", "Show the ports, one row for each (the default command)", {}, run};

} // namespace rdma_stack
