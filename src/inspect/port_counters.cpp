#include "inspect/port_counters.h"

#include "host/rdma/disturbances.h"
#include "host/rdma/node_descriptions.h"

namespace rdma_stack {
namespace {

// udev's entry has a line "I:MICROSECONDS".
Seconds read_appearance(const Root& root, const std::string& device) {
    const std::string entry = root.value("/run/udev/data/+infiniband:" + device).value_or("");
    for (const std::string_view line : words(entry, "\n"))
        if (line.starts_with("I:"))
            return parse_number<Seconds>(line.substr(2)).value_or(0) / 1'000'000;
    return 0;
}

} // namespace

PortSample identify_port(const Root& root, const PortStatus& port, std::uint64_t device_id) {
    const std::string& device = port.id.device;
    const auto function = root.link_name(device_path(device, "device"));
    // An SMI device, and on some kernels a soft one, sits on the function of another device.
    const bool owns_function = function && port.role != Role::management && !root.exists(device_path(device, "parent"));
    const std::string key = cat(owns_function ? *function : cat(device_id), '/',
                                port.id.number != 0 ? cat(port.id.number) : port.netdev.value_or(""));
    return {printable(key), device_id, read_appearance(root, device), read_last_disturbance(root, device)};
}

Counters read_all_counters(const Root& root, Netdevs& netdevs, const PortStatus& port) {
    Counters counters = read_error_counters(root, port.id);
    if (port.is_ethernet() && port.netdev)
        std::ranges::move(read_carrier_counters(root, netdevs, *port.netdev), std::back_inserter(counters));
    return counters;
}

bool limits_carrier(const PortStatus& port, const CounterLimit& limit) {
    return limit.counter == carrier_counter || (may_limit_carrier(limit) && port.is_ethernet());
}

Counters read_limited_counters(const Root& root, Netdevs& netdevs, const PortStatus& port, const CounterLimit& limit) {
    if (limits_carrier(port, limit))
        return port.netdev ? read_carrier_counters(root, netdevs, *port.netdev) : Counters();
    const auto counter = read_port_counter(root, port.id, limit.counter);
    return counter ? Counters{*counter} : Counters();
}

Trends::Trends(const Root& root, const Strings* only)
    : root_(root), stored_(read_history(root, only)), now_(read_uptime(root)) {
    for (const DeviceEntry& device : list_device_entries(root))
        device_ids_[device.name] = device.id;
}

std::vector<Trend> Trends::of(const PortStatus& port, const Counters& counters, Seconds window) const {
    std::vector<Trend> trends;
    for (const Counter& counter : counters)
        trends.push_back({counter, {0, counter.value.value_or(0)}, 0, "/proc/uptime cannot be read"});
    if (!now_ || counters.empty())
        return trends;

    // The present is one more sample, which is not stored.
    const auto id = device_ids_.find(port.id.device);
    PortSample sample = identify_port(root_, port, id == device_ids_.end() ? 0 : id->second);
    sample.counters = counters;
    sample.condition = "present";
    History history{stored_.history.time};
    if (const auto known = stored_.history.ports.find(sample.key); known != stored_.history.ports.end())
        history.ports.insert(*known);
    add_samples(history, {sample}, *now_, FirstTotal::in_doubt);

    const Series& creations = history.ports[sample.key].counters[std::string(creations_counter)];
    for (Trend& trend : trends) {
        trend.creations = measure_rise(creations, *now_, std::min(window, one_hour)).possible;
        const Series& series = history.ports[sample.key].counters[trend.counter.name];
        trend.rise = measure_rise(series, *now_, window);
        trend.watched = std::min(window, *now_ - series.first_read);
        trend.doubt = stored_.state != StoredHistory::State::sound ? state_text(stored_.state)
                                                                   : "the samples do not show when that was";
    }
    return trends;
}

} // namespace rdma_stack
