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

    void remember_name(const std::string& name);
};

// The file is a log in which the last line on a subject wins, so that a change costs one append.
// A line that a kill cut short is ignored. Any other damage gives nothing.
std::optional<State> parse_state(std::string_view text);
std::string format_state(const State& state);

// The state in /run. It outlives a package upgrade, so later releases must read it too.
class StateFile {
public:
    explicit StateFile(Root root) : root_(std::move(root)) {}

    // Reads the file, unless it is as we left it. Missing or damaged state is empty.
    void refresh();
    const State& state() const { return state_; }
    void remember_name(const std::string& name);
    void set_lease(const std::string& note);
    void set_record(std::uint64_t id, Record record);

    // These throw Error, and then leave no outdated file behind.
    void save();
    // Once the file is mostly outdated lines, rewrites it with the present devices and the last few that went.
    void compact(const std::vector<DeviceEntry>& present);

private:
    // Every change of the file is an append or a new file.
    struct Stamp {
        ino_t inode = 0;
        off_t size = 0;
        long nanoseconds = 0;

        bool operator==(const Stamp&) const = default;
    };

    static Stamp stamp_of(const std::optional<FileStatus>& status);
    void rewrite();

    Root root_;
    State state_;
    std::string changes_;
    Stamp stamp_;
    bool appendable_ = false;
};

} // namespace rdma_stack
