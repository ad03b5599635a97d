#pragma once

#include "base/clock.h"
#include "base/root.h"

namespace rdma_stack {

// Everything that we keep, and all of it lasts for one boot.
inline constexpr const char* run_directory = "/run/rdma-stack";

// An exclusive POSIX record lock on a file in run_directory. The kernel frees it when its holder dies, and a forked
// child does not inherit it. Only the file's owner can open it, so no other user can hold us up.
class Lock {
public:
    enum class Holder { nobody, this_process, other_process, unknown };

    // Nothing if it is still held after `patience`. Throws Error.
    static std::optional<Lock> take(const Root& root, const std::string& path, Milliseconds patience);
    // The errno with which take() would fail to open the file, or zero.
    static int why_not_open(const Root& root, const std::string& path);
    // Unknown to a user who may not open the file.
    static Holder holder(const Root& root, const std::string& path);

    Lock(Lock&&) = default;
    Lock& operator=(Lock&&) = default;
    ~Lock();

private:
    Lock(Fd file, std::string path);

    Fd file_;
    std::string path_;
};

// For work that matters more than its lock: where the file cannot be opened, it goes on without one.
struct Turn {
    std::optional<Lock> lock;
    // Another process held it all the time.
    bool missed = false;
};
Turn take_turn(const Root& root, const std::string& path, Milliseconds patience);

// An empty file in run_directory, which fits also on a full /run. Throws Error.
void touch(const Root& root, const std::string& path);
// For state that is worse outdated than lost. On a full /run, removing it also makes room. Throws Error.
void replace_or_remove(const Root& root, const std::string& path, std::string_view text);

// Shows others that this process is at work on something, for as long as the result is open. It never waits, and any
// number of processes can occupy a slot. Without the file, nobody sees it.
Fd occupy_slot(const Root& root, const std::string& path, std::uint64_t slot);
// The pid of one other process that occupies the slot.
std::optional<int> slot_holder(const Root& root, const std::string& path, std::uint64_t slot);

} // namespace rdma_stack
