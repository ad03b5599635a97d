#pragma once

#include "base/handle.h"
#include "base/text.h"

#include <sys/stat.h>

namespace rdma_stack {

using FileStatus = struct stat;

struct DirectoryEntry {
    std::string name;
    std::uint64_t inode = 0;
};

// The files of the live host, or of a copy of one under --root. Paths are absolute, as the host itself sees them.
// Under --root no link leads out of the directory.
class Root {
public:
    static constexpr std::size_t default_limit = 1 << 20;

    Root() = default;
    explicit Root(const std::string& directory);

    bool live() const { return !fd_; }
    // The path to show to the user. For a library that opens files itself, pass it through resolve() first.
    std::string outside(std::string_view path) const { return cat(directory_, path); }

    // On failure the result is empty and errno is set. With no file descriptor left, this and all below throw Error.
    Fd open(const std::string& path, int flags, mode_t mode = 0) const;

    // These give nothing when they fail, since any file may be missing or refuse to be read.
    std::optional<std::string> read(const std::string& path, std::size_t limit = default_limit) const;
    // Up to a page, in one read(2): each read may ask the firmware, and debugfs refuses pread. A failure sets errno.
    std::optional<std::string> read_once(const std::string& path) const;
    // A sysfs value, trimmed. An empty one is nothing, too.
    std::optional<std::string> value(const std::string& path) const;
    // In natural order.
    Strings list(const std::string& directory) const;
    std::vector<DirectoryEntry> entries(const std::string& directory) const;
    bool exists(const std::string& path) const;
    std::optional<FileStatus> status(const std::string& path) const;
    std::optional<std::string> link_target(const std::string& path) const;
    // The last part of a link's target, also of a dangling one.
    std::optional<std::string> link_name(const std::string& path) const;
    // Follows every link. Parts that do not exist are kept; a loop gives nothing.
    std::optional<std::string> resolve(std::string_view path) const;

    // These throw Error.
    // Nothing if the file is missing. EFBIG past the limit.
    std::optional<std::string> read_or_throw(const std::string& path, std::size_t limit = default_limit) const;
    // In one write(2), as sysfs wants. The file must exist.
    void write(const std::string& path, std::string_view text) const;
    // Readers see the old content or the new, also after a kill.
    void replace(const std::string& path, std::string_view text, mode_t mode = 0644) const;
    // With its parents, readable by all.
    void make_directory(const std::string& path) const;
    // Whether there was such a file.
    bool remove(const std::string& path) const;

private:
    Fd try_open(const std::string& path, int flags, mode_t mode) const;

    std::string directory_;
    std::shared_ptr<Fd> fd_;
};

std::optional<FileStatus> status_of(const Fd& file);
// From the file's start. Throws Error, with EFBIG past the limit.
std::string read_all(const Fd& file, std::size_t limit, const std::string& name);
// In one write(2) at the file's start. Throws Error.
void write_once(const Fd& file, std::string_view text, const std::string& name);

std::string_view base_name(std::string_view path);

} // namespace rdma_stack
