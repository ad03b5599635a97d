#pragma once

#include "base/clock.h"
#include "host/rdma/node_descriptions.h"

#include <unordered_map>

namespace rdma_stack {

inline constexpr const char* state_path = "/run/rdma-stack/descriptions";

// What we remember of one device. Texts are kept as printable() gives them.
struct Record {
    // The text that is ours to replace: what we found at first sight, or last wrote.
    std::string known;
    // Stored before a write, and dropped once that has worked.
    std::string intended;
    bool written = false;
    // The errno of the last write, and how many have failed in a row.
    int error = 0;
    int failures = 0;
    int repairs = 0;
    Milliseconds first_seen = 0;
    // No retry or repair that an event causes comes before this.
    Milliseconds not_before = 0;
    // So that a typo in its [device] section does not hand it to us.
    bool unmanaged = false;

    bool operator==(const Record&) const = default;
};

// By DeviceEntry::id.
using Records = std::unordered_map<std::uint64_t, Record>;

struct State {
    // The real names that this host has had in this boot, the latest last.
    Strings names;
    // The lease note that was last taken into account.
    std::string lease;
    Records records;

    bool operator==(const State&) const = default;
    void remember_name(const std::string& name);
    // Keeps the records of the present devices, and of the last few that went.
    void forget_old_devices(const std::vector<DeviceEntry>& present);
};

// The last line on a subject wins, and one without its newline is ignored. Any other damage gives nothing.
std::optional<State> parse_state(std::string_view text);
std::string format_state(const State& state);

// The state outlives a package upgrade, so later releases must read it too. Missing or damaged state is empty.
State read_state(const Root& root);
// Throws Error, and then leaves no outdated file behind.
void write_state(const Root& root, const State& state);

} // namespace rdma_stack
