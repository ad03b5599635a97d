#include "watch/file_events.h"

#include "base/error.h"

#include <sys/inotify.h>

namespace rdma_stack {

FileEvents::FileEvents(Root root) : root_(std::move(root)), fd_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
    if (const int code = errno; !fd_)
        throw Error("cannot watch files; see fs.inotify.max_user_instances", code);
}

int FileEvents::add(const std::string& path, std::uint32_t mask) {
    const std::string real = root_.live() ? path : root_.outside(root_.resolve(path).value_or(path));
    return inotify_add_watch(fd(), real.c_str(), mask);
}

int FileEvents::watch_file(const std::string& path) {
    return add(path, IN_CLOSE_WRITE);
}

int FileEvents::watch_directory(const std::string& path) {
    return add(path, IN_CREATE | IN_DELETE | IN_MOVE | (root_.live() ? 0 : IN_CLOSE_WRITE));
}

int FileEvents::watch_edits(const std::string& path) {
    return add(path, IN_CREATE | IN_DELETE | IN_MOVE | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVE_SELF | IN_DONT_FOLLOW);
}

int FileEvents::watch_moves(const std::string& path) {
    return add(path, IN_MOVE_SELF);
}

void FileEvents::unwatch(int watch) {
    inotify_rm_watch(fd(), watch);
}

std::vector<FileEvent> FileEvents::take() {
    std::vector<FileEvent> events;
    alignas(inotify_event) char buffer[4096];
    for (ssize_t size = 0; (size = read(fd(), buffer, sizeof buffer)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const auto* event = reinterpret_cast<const inotify_event*>(buffer + at);
            events.push_back({event->wd, event->len > 0 ? event->name : "", (event->mask & IN_DELETE) != 0});
            at += static_cast<ssize_t>(sizeof *event + event->len);
        }
    }
    return events;
}

} // namespace rdma_stack
