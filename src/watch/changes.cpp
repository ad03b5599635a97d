#include "watch/changes.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/path_walk.h"
#include "base/retry.h"
#include "config/files.h"
#include "describe/notes.h"
#include "describe/state.h"
#include "host/rdma/devices.h"
#include "settings/hooks.h"

namespace rdma_stack {

void Changes::take_events(Work& work) {
    for (const FileEvent& event : events_.take()) {
        const bool ours = event.watch == run_watch_;
        const bool note_left = ours && !event.deleted &&
                               (event.name == base_name(lease_note_path) || event.name == base_name(pending_path));
        const bool overflow = event.watch < 0;
        if (ours && (event.name.empty() || (event.deleted && event.name == base_name(state_path))))
            work.state_lost = true;
        if (overflow || (ours && event.name.empty()))
            run_watch_ = -1;
        work.config_edited = work.config_edited || overflow || config_watches_.contains(event.watch);
        work.look_anew = work.look_anew || overflow || contains(copy_watches_, event.watch);
        work.all_descriptions = work.all_descriptions || note_left || overflow || contains(copy_watches_, event.watch);
        if (const auto id = ids_by_watch_.find(event.watch);
            id != ids_by_watch_.end() && has_other_text(devices_[id->second]))
            work.devices.insert(id->second);
    }
}

bool Changes::has_other_text(const Watched& device) const {
    std::optional<std::string> text;
    attempt([&] { text = read_node_description(root_, device.name); });
    return !text || (text != device.text && text != device.refused_text);
}

void Changes::note_description(const Description& description) {
    if (const auto device = devices_.find(description.id); device != devices_.end()) {
        device->second.text = description.text;
        device->second.refused_text = description.reason == Reason::failed ? description.wanted : std::nullopt;
    }
}

int Changes::watch_description(const std::string& device) {
    const int watch = events_.watch_file(device_path(device, "node_desc"));
    if (const int code = errno; watch < 0 && !is_gone(code) && !std::exchange(warned_, true))
        log_warning(Error(cat("cannot watch the description of ", device), code).what(),
                    "; raise fs.inotify.max_user_watches, or writes by others go unnoticed until the next event");
    return watch;
}

void Changes::compare(const std::vector<DeviceEntry>& devices, Work& work) {
    decltype(devices_) present(devices.size());
    for (const DeviceEntry& device : devices) {
        present.insert(devices_.extract(device.id));
        Watched& watched = present[device.id];
        if (watched.name == device.name)
            continue;
        watched = {device.name, watched.watch >= 0 ? watched.watch : watch_description(device.name)};
        if (watched.watch >= 0)
            ids_by_watch_[watched.watch] = device.id;
        work.devices.insert(device.id);
    }
    for (const auto& [id, gone] : std::exchange(devices_, std::move(present))) {
        // A device that was replaced between the listing and the watch shares the watch with its successor.
        if (const auto owner = ids_by_watch_.find(gone.watch); owner != ids_by_watch_.end() && owner->second == id) {
            events_.unwatch(gone.watch);
            ids_by_watch_.erase(owner);
        }
    }
}

// Each file, and each link and directory on the way to it. For a file that is missing, the directory in which it would
// appear.
void Changes::watch_configuration() {
    Strings paths{"/etc/rdma", main_config_file};
    for (const char* directory : {drop_in_directory, hooks_directory}) {
        paths.emplace_back(directory);
        for (const std::string& name : root_.list(directory))
            paths.push_back(cat(directory, '/', name));
    }
    const std::unordered_set<int> earlier = std::exchange(config_watches_, {});
    const auto keep = [&](const std::string& path, int added) {
        if (const int code = errno; added < 0 && code != ENOENT && code != ENOTDIR)
            throw Error(cat("cannot watch ", printable(path)), code);
        if (added >= 0)
            config_watches_.insert(added);
    };
    Strings editable;
    for (const std::string& path : paths) {
        std::string last_found = "/";
        for (const std::string& step : paths_on_way_to(root_, path)) {
            if (root_.link_target(step)) {
                editable.push_back(step);
            } else if (root_.exists(step)) {
                keep(step, events_.watch_moves(step));
                last_found = step;
            }
        }
        // A link to it masks a file, and everyone writes to it.
        if (last_found != "/dev/null")
            editable.push_back(last_found);
    }
    // Last, since a file has only one watch, and this one reports more.
    for (const std::string& path : editable)
        keep(path, events_.watch_edits(path));
    for (const int old : earlier)
        if (!config_watches_.contains(old) && old != run_watch_ && !contains(copy_watches_, old))
            events_.unwatch(old);
}

void Changes::watch_files() {
    // A copy has no udev and no kernel to tell us.
    copy_watches_.clear();
    if (!root_.live())
        for (const char* directory : {"/proc/sys/kernel", "/sys", "/sys/class", devices_directory})
            copy_watches_.push_back(events_.watch_directory(directory));
    if (run_watch_ < 0) {
        root_.make_directory(run_directory);
        run_watch_ = events_.watch_directory(run_directory);
        if (const int code = errno; run_watch_ < 0 && code == ENOENT)
            throw Error(cat("cannot watch ", run_directory), code);
    }
    if (!presence_ || !root_.exists(watcher_lock_path)) {
        presence_ = occupy_slot(root_, watcher_lock_path, 0);
        fchmod(presence_.get(), 0644);
    }
    watch_configuration();
}

} // namespace rdma_stack
