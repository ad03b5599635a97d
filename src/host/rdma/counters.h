#pragma once

#include "host/net/netdevs.h"

#include <span>

namespace rdma_stack {

struct CounterKind {
    // As sysfs spells it.
    std::string_view name;
    // The width of an InfiniBand counter, which sticks at its largest value. Zero for the others.
    int bits = 0;
    // It counts faults of the port's own cable or PCIe link.
    bool of_link = false;
    // It also rises on a sound fabric.
    bool harmless = false;

    std::uint64_t largest() const { return bits == 0 ? UINT64_MAX : (std::uint64_t{1} << bits) - 1; }
};

// How often an interface has lost its carrier. For a link in a bond, ":LINK" follows.
inline constexpr std::string_view carrier_counter = "carrier_down_count";

// A driver may have others.
std::span<const CounterKind> known_counters();
// Null if it is not known.
const CounterKind* find_counter_kind(std::string_view name);
// Without the link that a carrier counter may name.
std::string_view counter_base_name(std::string_view name);

struct Counter {
    std::string name;
    // Nothing if it reads as something else, such as "N/A (no PMA)".
    std::optional<std::uint64_t> value;
    bool saturated = false;
};
using Counters = std::vector<Counter>;

// Most reads cost a call to the firmware. Each of these leaves out what the port does not have.
std::optional<Counter> read_port_counter(const Root& root, const PortId& port, std::string_view name);
// Those of the cable that can stick at their maximum.
Counters read_narrow_link_counters(const Root& root, const PortId& port);
// Every known one but the harmless.
Counters read_error_counters(const Root& root, const PortId& port);
// That of an Ethernet interface, or those of the links in a bond.
Counters read_carrier_counters(const Root& root, Netdevs& netdevs, const std::string& link);

} // namespace rdma_stack
