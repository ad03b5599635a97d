#pragma once

#include "base/clock.h"
#include "base/root.h"

namespace rdma_stack {

// Everything that we keep, and all of it lasts for one boot.
inline constexpr const char* run_directory = "/run/rdma-stack";

// False in a sandbox, such as dhcpcd's.
bool can_change_run_directory();

// An exclusive POSIX record lock on a file in run_directory. The kernel frees it when its holder dies, and a forked
// child does not inherit it. Only the file's owner can open it, so no other user can hold us up.
class Lock {
public:
    enum class Holder { nobody, this_process, other_process, unknown };

    // Nothing if it is still held after `patience`. Throws Error.
    static std::optional<Lock> take(const Root& root, const std::string& path, Milliseconds patience);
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

} // namespace rdma_stack
