#include "base/lock.h"

#include "base/error.h"
#include "base/retry.h"

#include <fcntl.h>

namespace rdma_stack {
namespace {

// Closing any descriptor of a file drops the process's lock on it, so holder() must not open what we hold.
Strings& held_paths() {
    static Strings paths;
    return paths;
}

Fd open_lock_file(const Root& root, const std::string& path) {
    constexpr int flags = O_RDWR | O_CREAT | O_NOFOLLOW;
    Fd file = root.open(path, flags, 0600);
    if (!file && errno == ENOENT) {
        root.make_directory(run_directory);
        file = root.open(path, flags, 0600);
    }
    if (const int code = errno; !file)
        throw Error(cat(code == EACCES ? "this needs root: " : "", "cannot open ", root.outside(path)), code);
    return file;
}

bool is_deleted(const Fd& file) {
    const auto status = status_of(file);
    return status && status->st_nlink == 0;
}

struct flock byte_of(std::uint64_t slot, short type) {
    constexpr std::uint64_t slots = std::uint64_t{1} << 62;
    return {.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(slot % slots), .l_len = 1};
}

} // namespace

Lock::Lock(Fd file, std::string path) : file_(std::move(file)), path_(std::move(path)) {
    held_paths().push_back(path_);
}

Lock::~Lock() {
    if (file_)
        std::erase(held_paths(), path_);
}

std::optional<Lock> Lock::take(const Root& root, const std::string& path, Milliseconds patience) {
    const Milliseconds deadline = monotonic_now() + patience;
    // Polled, because a blocking lock can only be timed out with a signal.
    for (Milliseconds pause = 1;; pause = std::min<Milliseconds>(pause * 2, 32)) {
        Fd file = open_lock_file(root, path);
        struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
        if (fcntl(file.get(), F_SETLK, &whole) == 0) {
            if (!is_deleted(file))
                return Lock(std::move(file), path);
        } else if (const int code = errno; code != EAGAIN && code != EACCES) {
            throw Error(cat("cannot lock ", root.outside(path)), code);
        }
        const Milliseconds left = deadline - monotonic_now();
        if (left <= 0)
            return std::nullopt;
        sleep_for(std::min(pause, left));
    }
}

int Lock::why_not_open(const Root& root, const std::string& path) {
    try {
        open_lock_file(root, path);
        return 0;
    } catch (const Error& error) {
        return error.code();
    }
}

Lock::Holder Lock::holder(const Root& root, const std::string& path) {
    if (contains(held_paths(), path))
        return Holder::this_process;
    const Fd file = root.open(path, O_RDONLY);
    if (!file)
        return errno == ENOENT ? Holder::nobody : Holder::unknown;
    struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(file.get(), F_GETLK, &whole) != 0)
        return Holder::unknown;
    return whole.l_type == F_UNLCK ? Holder::nobody : Holder::other_process;
}

Turn take_turn(const Root& root, const std::string& path, Milliseconds patience) {
    Turn turn;
    turn.missed = attempt([&] { turn.lock = Lock::take(root, path, patience); }) && !turn.lock;
    return turn;
}

void touch(const Root& root, const std::string& path) {
    open_lock_file(root, path);
}

void replace_or_remove(const Root& root, const std::string& path, std::string_view text) {
    try {
        root.replace(path, text);
    } catch (const Error&) {
        root.remove(path);
        root.replace(path, text);
    }
}

Fd occupy_slot(const Root& root, const std::string& path, std::uint64_t slot) {
    Fd file = root.open(path, O_RDONLY | O_CREAT | O_NOFOLLOW, 0600);
    struct flock byte = byte_of(slot, F_RDLCK);
    fcntl(file.get(), F_SETLK, &byte);
    return file;
}

std::optional<int> slot_holder(const Root& root, const std::string& path, std::uint64_t slot) {
    const Fd file = root.open(path, O_RDONLY);
    struct flock byte = byte_of(slot, F_WRLCK);
    if (!file || fcntl(file.get(), F_GETLK, &byte) != 0 || byte.l_type == F_UNLCK)
        return std::nullopt;
    return byte.l_pid;
}

} // namespace rdma_stack
