#include "inspect/sample.h"

#include "base/error.h"
#include "base/lock.h"
#include "config/groups.h"
#include "history/history_file.h"
#include "history/ports.h"
#include "inspect/inventory.h"

#include <set>

namespace rdma_stack {
namespace {

constexpr const char* sample_lock_path = "/run/rdma-stack/sample.lock";
constexpr Milliseconds lock_patience = 10'000;

// What the groups say about a port.
struct Declaration {
    std::string rail;
    std::vector<CounterLimit> windows;
};

std::map<std::string, Declaration> read_declarations(const Root& root, const Config& config) {
    std::map<std::string, Declaration> by_port;
    for (const GroupPorts& group : EntryReader(root).groups(config)) {
        for (std::size_t index = 0; index < group.entries.size(); ++index) {
            for (const PortId& port : group.entries[index].ports) {
                Declaration& declared = by_port[port_name(port)];
                if (declared.rail.empty())
                    declared.rail = cat("group ", group.group->name, ", entry ", index);
                for (const CounterLimit& limit : limits_of(*group.group))
                    if (limit.window)
                        declared.windows.push_back(limit);
            }
        }
    }
    return by_port;
}

std::string condition_of(const PortStatus& port) {
    return cat(state_name(port.state),
               port.rate && port.has_link() ? cat(" at ", format_gbps(port.rate->gbps), " Gb/s") : "");
}

PortSample read_sample(const Root& root, Netdevs& netdevs, const DeviceEntry& device, int number, Role role,
                       const Declaration& declared) {
    const PortId port{device.name, number};
    PortSample sample = identify_port(root, device, number, role);
    sample.label = printable(cat(port_name(port), " (", read_pci_address(root, device.name).value_or("software"),
                                 declared.rail.empty() ? "" : ", ", declared.rail, ')'));
    sample.condition = condition_of(read_port(root, netdevs, port, Detail::row));
    // Virtual functions come by the hundred, and have their parent's link.
    if (role == Role::data && (!declared.rail.empty() || !is_virtual_function(root, device.name)))
        sample.counters = read_error_counters(root, netdevs, port);
    for (const CounterLimit& limit : declared.windows) {
        const std::string_view name = limits_carrier(root, port, limit) ? carrier_counter : limit.counter;
        const auto is_it = [&](const Counter& counter) { return counter_base_name(counter.name) == name; };
        if (std::ranges::none_of(sample.counters, is_it))
            std::ranges::move(read_limited_counters(root, netdevs, port, limit), std::back_inserter(sample.counters));
    }
    return sample;
}

std::vector<PortSample> read_samples(const Root& root, const Config& config) {
    std::map<std::string, Declaration> declarations = read_declarations(root, config);
    Netdevs netdevs(root);
    std::vector<PortSample> samples;
    std::map<std::uint64_t, std::string> names;
    for (const DeviceEntry& device : list_device_entries(root)) {
        names[device.id] = device.name;
        for (const int number : list_ports(root, device.name)) {
            const Role role = netdevs.role_of({device.name, number});
            const Declaration& declared = declarations[port_name({device.name, number})];
            if (role == Role::data || !declared.windows.empty())
                samples.push_back(read_sample(root, netdevs, device, number, role, declared));
        }
    }
    // After a rename meanwhile, the counters that were read may be another device's.
    std::set<std::uint64_t> unchanged;
    for (const DeviceEntry& device : list_device_entries(root))
        if (names[device.id] == device.name)
            unchanged.insert(device.id);
    for (PortSample& sample : samples)
        if (!unchanged.contains(sample.device_id))
            sample.counters.clear();
    return samples;
}

} // namespace

Strings limits_without_counter(const Root& root, const Config& config) {
    Netdevs netdevs(root);
    Strings warnings;
    for (const GroupPorts& group : EntryReader(root).groups(config)) {
        std::vector<PortId> ports;
        for (const GroupEntry& entry : group.entries)
            ports.insert(ports.end(), entry.ports.begin(), entry.ports.end());
        for (const CounterLimit& limit : limits_of(*group.group)) {
            const auto lacks = [&](const PortId& id) {
                return read_limited_counters(root, netdevs, id, limit).empty();
            };
            if (!ports.empty() && std::ranges::all_of(ports, lacks))
                warnings.push_back(cat(group.group->limits->origin, ": no port of group ", group.group->name,
                                       " has a counter ", quote(limit.counter)));
        }
    }
    return warnings;
}

SampleResult take_sample(const Root& root, const Config& config) {
    using State = StoredHistory::State;
    root.make_directory(run_directory);
    const auto lock = Lock::take(root, sample_lock_path, lock_patience);
    if (!lock)
        throw Error("an earlier sample has not ended; look for a stuck driver in dmesg");
    StoredHistory stored = read_history(root);
    const std::vector<PortSample> samples = read_samples(root, config);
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
