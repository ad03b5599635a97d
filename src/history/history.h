#pragma once

#include "config/limits.h"
#include "host/rdma/counters.h"

// What the ports' counters have done in this boot. Only the rises are kept, so a quiet port takes no room.
namespace rdma_stack {

inline constexpr Seconds one_hour = 3600;
// Nothing counts for this long after a device appears, or after we disturb it.
inline constexpr Seconds settling_time = 300;
// Samples come every minute. One that is later than this leaves a gap.
inline constexpr Seconds longest_step = 120;

// Kept like a counter: how often the port's device was created anew, other than by us.
inline constexpr std::string_view creations_counter = "(creations)";

// It happened after the sample at `from`, and the sample at `to` showed it.
struct Rise {
    Seconds from = 0;
    Seconds to = 0;
    std::uint64_t amount = 0;

    bool operator==(const Rise&) const = default;
};

struct Series {
    std::uint64_t value = 0;
    Seconds first_read = 0;
    Seconds last_read = 0;
    // The rise that the journal has yet to show, and when it last showed one.
    std::uint64_t untold = 0;
    Seconds last_told = 0;
    // The oldest first.
    std::vector<Rise> rises;

    bool operator==(const Series&) const = default;
};

struct PortHistory {
    // Both as in PortSample. The condition is empty while the port is gone.
    std::string label;
    std::string condition;
    std::uint64_t device_id = 0;
    // When its latest settling time began.
    Seconds disturbed = 0;
    std::map<std::string, Series> counters;

    bool operator==(const PortHistory&) const = default;
};

struct History {
    // Of the latest sample.
    std::optional<Seconds> time;
    // By PortSample::key.
    std::map<std::string, PortHistory> ports;

    bool operator==(const History&) const = default;
};

struct PortSample {
    // The PCI function and the port's number, which outlast a rename and a reload.
    std::string key;
    // It changes when the driver registers the device anew.
    std::uint64_t device_id = 0;
    // When udev first saw the device under its name. It is used only where there is no earlier sample.
    Seconds appeared = 0;
    // By us.
    Seconds disturbed = 0;
    Counters counters;
    // For the journal: "mlx5_0:1 (0000:18:00.0, group compute, entry 0)" and "active at 400 Gb/s".
    std::string label;
    std::string condition;
};

// What becomes of the total of a counter that has no earlier sample.
enum class FirstTotal { starting_point, in_doubt };

// Returns what has changed about the ports since the last sample, as lines for the journal.
Strings add_samples(History& history, const std::vector<PortSample>& samples, Seconds now, FirstTotal first_total);
// A line for each port whose link counters rose. A counter that keeps rising is told once an hour.
Strings take_untold_rises(History& history);

// They differ where the samples cannot tell whether a rise fell inside the window.
struct Measure {
    std::uint64_t certain = 0;
    std::uint64_t possible = 0;
};

Measure measure_rise(const Series& series, Seconds now, Seconds window);

} // namespace rdma_stack
