#pragma once

#include "base/root.h"

namespace rdma_stack {

struct FileEvent {
    // What a watch function returned, or -1 if the kernel's queue overflowed.
    int watch = -1;
    // For a directory: the entry. Empty if the watched thing itself is gone.
    std::string name;
    bool deleted = false;
};

// inotify.
class FileEvents {
public:
    // Throws Error.
    explicit FileEvents(Root root);

    int fd() const { return fd_.get(); }
    // Reports a writer when it closes the file.
    // On failure the result is -1 and errno is set.
    int watch_file(const std::string& path);
    // Reports entries that come, go or are renamed. Under --root, also those that are written.
    int watch_directory(const std::string& path);
    // Reports any change of a file, of a link itself, or of a directory's entries.
    int watch_edits(const std::string& path);
    // Reports that it is renamed itself.
    int watch_moves(const std::string& path);
    void unwatch(int watch);
    // All that are queued.
    std::vector<FileEvent> take();

private:
    int add(const std::string& path, std::uint32_t mask);

    Root root_;
    Fd fd_;
};

} // namespace rdma_stack
