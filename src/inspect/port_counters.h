#pragma once

#include "history/history_file.h"
#include "inspect/inventory.h"

// A port's counters: which of them a limit is on, and how the port is found in their history.
namespace rdma_stack {

// All but the counters and the texts.
PortSample identify_port(const Root& root, const PortStatus& port, std::uint64_t device_id);

// The error counters, and on Ethernet those of the carrier.
Counters read_all_counters(const Root& root, Netdevs& netdevs, const PortStatus& port);
// Whether the limit is on the carrier of the port's interface, as a window on link_downed is on Ethernet.
bool limits_carrier(const PortStatus& port, const CounterLimit& limit);
// One counter, or one for each link in a bond. Empty if the port has none.
Counters read_limited_counters(const Root& root, Netdevs& netdevs, const PortStatus& port, const CounterLimit& limit);

// Compares counters as they stand with the history. It only reads. Make it before reading the counters.
class Trends {
public:
    // With `only`, it knows just those counters.
    explicit Trends(const Root& root, const Strings* only = nullptr);

    std::vector<Trend> of(const PortStatus& port, const Counters& counters, Seconds window) const;

private:
    Root root_;
    StoredHistory stored_;
    std::optional<Seconds> now_;
    std::map<std::string, std::uint64_t> device_ids_;
};

} // namespace rdma_stack
