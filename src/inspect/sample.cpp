#include "inspect/sample.h"

#include "base/error.h"
#include "base/lock.h"
#include "host/rdma/node_descriptions.h"
#include "host/system/hostname.h"
#include "inspect/port_counters.h"

namespace rdma_stack {
namespace {

constexpr const char* sample_lock_path = "/run/rdma-stack/sample.lock";
constexpr Milliseconds lock_patience = 10'000;

// With the data ports, and the other ports and uplinks that are in a group.
std::vector<DeviceStatus> read_watched_ports(const Root& root, Netdevs& netdevs, const Config& config,
                                             const std::vector<DeviceEntry>& entries) {
    const std::vector<GroupPorts> groups = EntryReader(root).groups(config);
    const MemberNames grouped = names_in(groups);
    std::vector<DeviceStatus> devices;
    for (const DeviceEntry& entry : entries) {
        DeviceStatus& device = devices.emplace_back(DeviceStatus{entry.name});
        for (const int number : list_ports(root, entry.name))
            if (const PortId port{entry.name, number};
                grouped.contains(port_name(port)) || netdevs.role_of(port) == Role::data)
                device.ports.push_back(read_port(root, netdevs, port, Detail::row));
    }
    add_memberships(root, devices, groups);
    for (DeviceStatus& device : devices)
        std::ranges::move(std::exchange(device.uplinks, {}), std::back_inserter(device.ports));
    return devices;
}

std::string label_of(const Root& root, const PortStatus& port) {
    const std::string rail =
        port.groups.empty() ? "" : cat(", group ", port.groups[0].group, ", entry ", port.groups[0].entry);
    return printable(cat(port.name(), " (", read_pci_address(root, port.id.device).value_or("software"), rail, ')'));
}

std::string condition_of(const PortStatus& port) {
    return cat(state_name(port.state),
               port.rate && port.has_link() ? cat(" at ", format_gbps(port.rate->gbps), " Gb/s") : "");
}

Counters read_sampled_counters(const Root& root, Netdevs& netdevs, const Config& config, const PortStatus& port) {
    // Virtual functions come by the hundred, and have their parent's link.
    const bool matters = !port.groups.empty() || !is_virtual_function(root, port.id.device);
    // Reading those of an NVLink management function floods the kernel's log.
    Counters counters = matters && port.role != Role::management ? read_all_counters(root, netdevs, port) : Counters();
    for (const std::string& group : group_names(port)) {
        for (const CounterLimit& limit : limits_of(*find_group(config, group))) {
            const std::string_view name = limits_carrier(port, limit) ? carrier_counter : limit.counter;
            const auto is_it = [&](const Counter& counter) { return counter_base_name(counter.name) == name; };
            if (limit.window && std::ranges::none_of(counters, is_it))
                std::ranges::move(read_limited_counters(root, netdevs, port, limit), std::back_inserter(counters));
        }
    }
    return counters;
}

std::vector<PortSample> read_samples(const Root& root, const Config& config, const std::vector<DeviceEntry>& entries) {
    Netdevs netdevs(root);
    const std::vector<DeviceStatus> devices = read_watched_ports(root, netdevs, config, entries);
    std::vector<PortSample> samples;
    for (std::size_t index = 0; index < entries.size(); ++index) {
        for (const PortStatus& port : devices[index].ports) {
            PortSample& sample = samples.emplace_back(identify_port(root, port, entries[index].id));
            sample.label = label_of(root, port);
            sample.condition = condition_of(port);
            sample.counters = read_sampled_counters(root, netdevs, config, port);
            // After a rename meanwhile, the counters that were read may be another device's.
            if (name_now(root, entries[index]) != port.id.device)
                sample.counters.clear();
        }
    }
    return samples;
}

// A device that is renamed while it is read would be recorded as gone.
std::vector<PortSample> read_steady_samples(const Root& root, const Config& config) {
    for (int tries_left = 2;; --tries_left) {
        const std::vector<DeviceEntry> entries = list_device_entries(root);
        std::vector<PortSample> samples = read_samples(root, config, entries);
        if (tries_left == 0 || list_device_entries(root) == entries)
            return samples;
    }
}

} // namespace

Strings limits_without_counter(const Root& root, const Config& config) {
    Strings warnings;
    if (std::ranges::none_of(config.groups, [](const Group& group) { return group.limits.has_value(); }))
        return warnings;
    Netdevs netdevs(root);
    std::map<std::string, std::vector<PortStatus>> by_group;
    for (const DeviceStatus& device : read_watched_ports(root, netdevs, config, list_device_entries(root)))
        for (const PortStatus& port : device.ports)
            for (const std::string& group : group_names(port))
                by_group[group].push_back(port);
    for (const auto& [name, ports] : by_group) {
        const Group& group = *find_group(config, name);
        for (const CounterLimit& limit : limits_of(group)) {
            const auto lacks = [&](const PortStatus& port) {
                return read_limited_counters(root, netdevs, port, limit).empty();
            };
            if (std::ranges::all_of(ports, lacks))
                warnings.push_back(
                    cat(group.limits->origin, ": no port of group ", name, " has a counter ", quote(limit.counter)));
        }
    }
    return warnings;
}

SampleResult take_sample(const Root& root, const Config& config) {
    using State = StoredHistory::State;
    // It may share the host's /run, and would record the ports that it cannot see as gone.
    if (const auto place = foreign_environment(root))
        throw Error(cat("running in ", *place, ", so no sample was taken; run this on the host itself"));
    root.make_directory(run_directory);
    const auto lock = Lock::take(root, sample_lock_path, lock_patience);
    if (!lock)
        throw Error("an earlier sample has not ended; look for a stuck driver in dmesg");
    StoredHistory stored = read_history(root);
    const std::vector<PortSample> samples = read_steady_samples(root, config);
    const auto now = read_uptime(root);
    if (!now)
        throw Error(cat("cannot read the time from ", root.outside("/proc/uptime")));
    // What a damaged history held is lost, and that must not make a bad link look good.
    const FirstTotal first_total = stored.state == State::damaged ? FirstTotal::in_doubt : FirstTotal::starting_point;
    SampleResult result{add_samples(stored.history, samples, *now, first_total)};
    std::ranges::move(take_untold_rises(stored.history), std::back_inserter(result.changes));
    write_history(root, stored.history);
    if (stored.state == State::damaged || stored.state == State::other_boot)
        result.warning = cat(root.outside(history_path), ": ", state_text(stored.state), ", and is started anew");
    return result;
}

} // namespace rdma_stack
