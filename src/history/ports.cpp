#include "history/ports.h"

#include "host/rdma/disturbances.h"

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

PortSample identify_port(const Root& root, const CountedPort& port, std::uint64_t device_id) {
    const std::string& device = port.id.device;
    const auto function = root.link_name(device_path(device, "device"));
    // An SMI device, and on some kernels a soft one, sits on the function of another device.
    const bool owns_function = function && port.role != Role::management && !root.exists(device_path(device, "parent"));
    const std::string key = cat(owns_function ? *function : cat(device_id), '/',
                                port.id.number != 0 ? cat(port.id.number) : port.netdev.value_or(""));
    return {printable(key), device_id, read_appearance(root, device), read_last_disturbance(root, device)};
}

Counters read_all_counters(const Root& root, Netdevs& netdevs, const CountedPort& port) {
    Counters counters = read_error_counters(root, port.id);
    if (port.is_ethernet && port.netdev)
        std::ranges::move(read_carrier_counters(root, netdevs, *port.netdev), std::back_inserter(counters));
    return counters;
}

bool limits_carrier(const CountedPort& port, const CounterLimit& limit) {
    return limit.counter == carrier_counter || (may_limit_carrier(limit) && port.is_ethernet);
}

Counters read_limited_counters(const Root& root, Netdevs& netdevs, const CountedPort& port, const CounterLimit& limit) {
    if (limits_carrier(port, limit))
        return port.netdev ? read_carrier_counters(root, netdevs, *port.netdev) : Counters();
    const auto counter = read_port_counter(root, port.id, limit.counter);
    return counter ? Counters{*counter} : Counters();
}

} // namespace rdma_stack
