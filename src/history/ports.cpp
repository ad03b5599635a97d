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

bool limits_carrier(const Root& root, const PortId& port, const CounterLimit& limit) {
    return limit.counter == carrier_counter ||
           (limit.window && limit.counter == "link_downed" &&
            root.value(port_path(port.device, port.number, "link_layer")) == "Ethernet");
}

Counters read_limited_counters(const Root& root, Netdevs& netdevs, const PortId& port, const CounterLimit& limit) {
    if (limits_carrier(root, port, limit))
        return read_carrier_counters(root, netdevs, port);
    const auto counter = read_port_counter(root, port, limit.counter);
    return counter ? Counters{*counter} : Counters();
}

PortSample identify_port(const Root& root, const DeviceEntry& device, int number, Role role) {
    const auto function = root.link_name(device_path(device.name, "device"));
    // An SMI device, and on some kernels a soft one, sits on the function of another device.
    const bool owns_function = function && role != Role::management && !root.exists(device_path(device.name, "parent"));
    return {cat(owns_function ? printable(*function) : cat(device.id), '/', number), device.id,
            read_appearance(root, device.name), read_last_disturbance(root, device.name)};
}

} // namespace rdma_stack
