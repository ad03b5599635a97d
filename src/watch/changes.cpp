#include "watch/changes.h"

#include "base/error.h"
#include "base/log.h"
#include "config/files.h"
#include "describe/notes.h"
#include "describe/state.h"
#include "host/rdma/devices.h"
#include "settings/records.h"
#include "settings/settings.h"

namespace rdma_stack {

void Changes::take_events(Work& work) {
    for (const FileEvent& event : events_.take()) {
        const bool ours = event.watch == run_watch_;
        const bool note_left = ours && !event.deleted &&
                               (event.name == base_name(lease_note_path) || event.name == base_name(pending_mark_path));
        const bool overflow = event.watch < 0;
        if (ours && (event.name.empty() || (event.deleted && event.name == base_name(state_path))))
            work.state_lost = true;
        if (overflow || (ours && event.name.empty()))
            run_watch_ = -1;
        // From now on udev must ask, until a pass finds that there is still nothing.
        if (contains(config_watches_, event.watch))
            set_mark(root_, nothing_declared_path, false);
        if (note_left || overflow || contains(copy_watches_, event.watch))
            work.everything = true;
        else if (const auto id = ids_by_watch_.find(event.watch); id != ids_by_watch_.end())
            work.devices.insert(id->second);
    }
}

int Changes::watch_description(const std::string& device) {
    const int watch = events_.watch_file(device_path(device, "node_desc"));
    if (const int code = errno; watch < 0 && !is_gone(code) && !std::exchange(warned_, true))
        log_warning(Error(cat("cannot watch the description of ", device), code).what(),
                    "; raise fs.inotify.max_user_watches, or writes by others go unnoticed until the next event");
    return watch;
}

bool Changes::compare(const std::vector<DeviceEntry>& devices, Work& work) {
    decltype(devices_) present(devices.size());
    bool any_new = false;
    for (const DeviceEntry& device : devices) {
        present.insert(devices_.extract(device.id));
        Watched& watched = present[device.id];
        if (watched.name == device.name)
            continue;
        watched = {device.name, watched.watch >= 0 ? watched.watch : watch_description(device.name)};
        if (watched.watch >= 0)
            ids_by_watch_[watched.watch] = device.id;
        work.devices.insert(device.id);
        any_new = true;
    }
    for (const auto& [id, gone] : std::exchange(devices_, std::move(present))) {
        // A device that was replaced between the listing and the watch shares the watch with its successor.
        if (const auto owner = ids_by_watch_.find(gone.watch); owner != ids_by_watch_.end() && owner->second == id) {
            events_.unwatch(gone.watch);
            ids_by_watch_.erase(owner);
        }
    }
    return any_new;
}

void Changes::watch_directories() {
    // A copy has no udev and no kernel to tell us.
    copy_watches_.clear();
    if (!root_.live())
        for (const char* directory : {"/proc/sys/kernel", "/sys", "/sys/class", devices_directory})
            copy_watches_.push_back(events_.watch_directory(directory));
    config_watches_.clear();
    for (const char* directory : {"/etc/rdma", drop_in_directory, hooks_directory})
        if (const int watch = events_.watch_edits(directory); watch >= 0)
            config_watches_.push_back(watch);
    if (run_watch_ < 0) {
        root_.make_directory(run_directory);
        run_watch_ = events_.watch_directory(run_directory);
        if (const int code = errno; run_watch_ < 0 && code == ENOENT)
            throw Error(cat("cannot watch ", run_directory), code);
    }
    if (!listening_ || !root_.exists(watcher_lock_path)) {
        listening_.reset();
        listening_ = Lock::take(root_, watcher_lock_path, 0);
    }
}

} // namespace rdma_stack
