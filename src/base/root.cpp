#include "base/root.h"

#include "base/error.h"

#include <climits>
#include <dirent.h>
#include <fcntl.h>

namespace rdma_stack {
namespace {

constexpr int max_links = 40;

// From linux/openat2.h, which the headers of Linux 4.18 lack.
constexpr long openat2_call = 437;
constexpr std::uint64_t resolve_in_root = 0x10;
struct OpenHow {
    std::uint64_t flags, mode, resolve;
};

std::string parent_of(const std::string& path) {
    return path.substr(0, std::max<std::size_t>(path.rfind('/'), 1));
}

std::optional<std::string> read_link(int directory, const std::string& path) {
    char target[PATH_MAX];
    const ssize_t size = readlinkat(directory, path.c_str(), target, sizeof target);
    if (size <= 0)
        return std::nullopt;
    return std::string(target, size);
}

// tar fills a file of sysfs with NULs, up to the size that it claims to have.
std::string_view without_padding(std::string_view text) {
    return text.substr(0, text.find_last_not_of('\0') + 1);
}

[[noreturn]] void fail(const char* verb, const Root& root, const std::string& path) {
    const int code = errno;
    const bool lacks_privilege = code == EACCES && root.live() && geteuid() != 0;
    throw Error(cat(lacks_privilege ? "this needs root: " : "", "cannot ", verb, ' ', root.outside(path)), code);
}

} // namespace

Root::Root(const std::string& directory) {
    const Handle<char, free> real(realpath(directory.c_str(), nullptr));
    Fd fd(real ? ::open(real.get(), O_PATH | O_DIRECTORY | O_CLOEXEC) : -1);
    if (const int code = errno; !fd)
        throw InputError(cat("cannot use ", quote(directory), " as the root"), code);
    if (std::string_view(real.get()) == "/")
        return;
    directory_ = real.get();
    fd_ = std::make_shared<Fd>(std::move(fd));
}

Fd Root::open(const std::string& path, int flags, mode_t mode) const {
    Fd file = try_open(path, flags, mode);
    // Callers take a failure for a file that is not there, and would then draw the wrong conclusion.
    if (!file && (errno == EMFILE || errno == ENFILE))
        fail("open", *this, path);
    return file;
}

Fd Root::try_open(const std::string& path, int flags, mode_t mode) const {
    // A FIFO in a file's place must not block us.
    flags |= O_CLOEXEC | ((flags & O_PATH) != 0 ? 0 : O_NONBLOCK | O_NOCTTY);
    if (live())
        return Fd(::open(path.c_str(), flags, mode));
    // Old kernels and some sandboxes lack openat2, and it gives up when any rename races with it.
    static bool has_openat2 = true;
    if (has_openat2) {
        OpenHow how{.flags = static_cast<unsigned>(flags), .mode = mode, .resolve = resolve_in_root};
        Fd file(static_cast<int>(syscall(openat2_call, fd_->get(), path.c_str(), &how, sizeof how)));
        if (file || (errno != ENOSYS && errno != EPERM && errno != EAGAIN))
            return file;
        has_openat2 = errno != ENOSYS;
    }
    const auto resolved = resolve(path);
    errno = ELOOP;
    return Fd(resolved ? ::open(outside(*resolved).c_str(), flags, mode) : -1);
}

std::optional<std::string> Root::read(const std::string& path, std::size_t limit) const {
    const Fd file = open(path, O_RDONLY);
    try {
        if (!file)
            return std::nullopt;
        std::string text = read_all(file, limit, path);
        if (!live() && path.starts_with("/sys/"))
            text.resize(without_padding(text).size());
        return text;
    } catch (const Error&) {
        return std::nullopt;
    }
}

std::optional<std::string> Root::read_once(const std::string& path) const {
    std::string page(getpagesize(), '\0');
    const Fd file = open(path, O_RDONLY);
    const ssize_t size = file ? ::read(file.get(), page.data(), page.size()) : -1;
    if (size < 0)
        return std::nullopt;
    return std::string(without_padding({page.data(), static_cast<std::size_t>(size)}));
}

std::optional<std::string> Root::value(const std::string& path) const {
    const std::string whole = read_once(path).value_or("");
    const std::string_view text = trim(whole);
    return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

std::vector<DirectoryEntry> Root::entries(const std::string& directory) const {
    std::vector<DirectoryEntry> found;
    Fd fd = open(directory, O_RDONLY | O_DIRECTORY);
    const Handle<DIR, closedir> stream(fd ? fdopendir(fd.release()) : nullptr);
    while (const dirent* entry = stream ? readdir(stream.get()) : nullptr)
        if (const std::string_view name = entry->d_name; name != "." && name != "..")
            found.push_back({std::string(name), entry->d_ino});
    return found;
}

Strings Root::list(const std::string& directory) const {
    Strings names;
    for (DirectoryEntry& entry : entries(directory))
        names.push_back(std::move(entry.name));
    std::sort(names.begin(), names.end(), natural_less);
    return names;
}

bool Root::exists(const std::string& path) const {
    return live() ? access(path.c_str(), F_OK) == 0 : static_cast<bool>(open(path, O_PATH));
}

std::optional<FileStatus> Root::status(const std::string& path) const {
    if (!live())
        return status_of(open(path, O_PATH));
    FileStatus status{};
    return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::optional<std::string> Root::link_target(const std::string& path) const {
    if (live())
        return read_link(AT_FDCWD, path);
    const Fd parent = open(parent_of(path), O_PATH);
    return parent ? read_link(parent.get(), std::string(base_name(path))) : std::nullopt;
}

std::optional<std::string> Root::link_name(const std::string& path) const {
    auto target = link_target(path);
    // Tools that copy a tree may shorten a link to "../..".
    if (target && base_name(*target) == "..")
        target = resolve(path);
    return target ? std::optional<std::string>(base_name(*target)) : std::nullopt;
}

std::optional<std::string> Root::resolve(std::string_view path) const {
    std::string done;
    std::string rest(path);
    for (int links = 0; !rest.empty();) {
        const std::string part = rest.substr(0, rest.find('/'));
        rest.erase(0, part.size() + 1);
        if (part.empty() || part == ".")
            continue;
        if (part == "..") {
            done.resize(done.empty() ? 0 : done.rfind('/'));
        } else if (const auto target = read_link(AT_FDCWD, cat(directory_, done, '/', part))) {
            if (++links > max_links)
                return std::nullopt;
            if (target->starts_with('/'))
                done.clear();
            rest = cat(*target, '/', rest);
        } else {
            done += cat('/', part);
        }
    }
    return done.empty() ? "/" : done;
}

std::optional<std::string> Root::read_or_throw(const std::string& path, std::size_t limit) const {
    const Fd file = open(path, O_RDONLY);
    if (!file && errno == ENOENT)
        return std::nullopt;
    if (!file)
        fail("read", *this, path);
    return read_all(file, limit, outside(path));
}

void Root::write(const std::string& path, std::string_view text) const {
    const Fd file = open(path, live() ? O_WRONLY : O_WRONLY | O_TRUNC);
    if (!file)
        fail("write", *this, path);
    write_once(file, text, outside(path));
}

void Root::replace(const std::string& path, std::string_view text, mode_t mode) const {
    const std::string name(base_name(path));
    const std::string draft = cat('.', name, '.', getpid());
    const Fd parent = open(parent_of(path), O_PATH);
    if (!parent)
        fail("write", *this, path);
    try {
        const Fd file(openat(parent.get(), draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode));
        if (!file || fchmod(file.get(), mode) != 0)
            fail("write", *this, path);
        write_once(file, text, outside(path));
        if (renameat(parent.get(), draft.c_str(), parent.get(), name.c_str()) != 0)
            fail("replace", *this, path);
    } catch (const Error&) {
        unlinkat(parent.get(), draft.c_str(), 0);
        throw;
    }
}

void Root::make_directory(const std::string& path) const {
    if (exists(path))
        return;
    const std::string real = resolve(path).value_or(path);
    make_directory(parent_of(real));
    const Fd parent = open(parent_of(real), O_PATH);
    const std::string name(base_name(real));
    // The mode is set again because of the caller's umask.
    if ((!parent || mkdirat(parent.get(), name.c_str(), 0755) != 0 ||
         fchmodat(parent.get(), name.c_str(), 0755, 0) != 0) &&
        errno != EEXIST)
        fail("create", *this, path);
}

bool Root::remove(const std::string& path) const {
    const Fd parent = open(parent_of(path), O_PATH);
    if (parent && unlinkat(parent.get(), std::string(base_name(path)).c_str(), 0) == 0)
        return true;
    if (errno != ENOENT)
        fail("remove", *this, path);
    return false;
}

std::optional<FileStatus> status_of(const Fd& file) {
    FileStatus status{};
    return file && fstat(file.get(), &status) == 0 ? std::optional(status) : std::nullopt;
}

std::string read_all(const Fd& file, std::size_t limit, const std::string& name) {
    std::string text;
    char buffer[16384];
    for (;;) {
        const ssize_t size = pread(file.get(), buffer, sizeof buffer, static_cast<off_t>(text.size()));
        if (size == 0)
            return text;
        if (const int code = size < 0 ? errno : EFBIG; size < 0 || text.size() + size > limit)
            throw Error(cat("cannot read ", name), code);
        text.append(buffer, size);
    }
}

void write_once(const Fd& file, std::string_view text, const std::string& name) {
    const ssize_t size = pwrite(file.get(), text.data(), text.size(), 0);
    if (const int code = size < 0 ? errno : ENOSPC; size != static_cast<ssize_t>(text.size()))
        throw Error(cat("cannot write ", name), code);
}

std::string_view base_name(std::string_view path) {
    path = path.substr(0, path.find_last_not_of('/') + 1);
    return path.substr(path.rfind('/') + 1);
}

} // namespace rdma_stack
