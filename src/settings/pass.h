#pragma once

#include "host/rdma/stuck_devices.h"
#include "settings/difference.h"
#include "settings/due_work.h"

namespace rdma_stack {

// What the steps of the settings stage share.
struct SettingsPass {
    const Root& root;
    const Config& config;
    DeclaredWork declared;
    Caller caller;
    UdevEvent event;
    bool dry_run = false;
    // Also what would disturb a job.
    bool force = false;

    // Whether it may change the kernel.
    bool acts() const { return root.live() && !dry_run; }
    // In udev's event, a device's interface, its driver's files or configfs may still be on their way. So what fails
    // there stays queued, for a caller that comes later.
    bool has_last_word() const { return caller.runs_hooks; }
    Milliseconds query_patience() const { return has_last_word() ? long_query_patience : 1000; }
    WorkRecord record(std::uint64_t id) const {
        return change_record(id, [](WorkRecord&) {});
    }
    // A dry run changes it only in memory.
    WorkRecord change_record(std::uint64_t id, const std::function<void(WorkRecord&)>& change) const {
        // udev reports a device that has just come. One that another pass is first to see, as after the package was
        // installed, may have been in use for long.
        const bool is_old = declared.any() && event.path.empty() && !read_work_record(root, id) &&
                            (caller.does_everything || !root.exists("/run/udev/queue"));
        const auto whole_change = [&](WorkRecord& record) {
            record.is_new = record.is_new && !is_old;
            change(record);
        };
        if (!dry_run)
            return change_work_record(root, id, whole_change);
        WorkRecord record =
            read_work_record(root, id).value_or(id == host_record ? WorkRecord() : new_device_record(0));
        whole_change(record);
        return record;
    }
};

// What a step has done.
struct StepOutcome {
    Differences differences;
    // Names that two devices would get.
    Strings config_errors;
    // It has left work queued.
    bool unfinished = false;
    // Those for whom something was refused.
    Users users;
};

// For a step that is stuck in a driver. It goes on by itself, which only a caller that waits for the end must know.
inline Difference unanswered(const SettingsPass& pass, const std::string& device) {
    return {.device = device,
            .key = "settings",
            .outcome = pass.caller.waits_for_end() ? Difference::Outcome::failed : Difference::Outcome::deferred,
            .cause = "the driver does not answer"};
}

inline bool is_unanswered(const Difference& difference) {
    return difference.key == "settings";
}

} // namespace rdma_stack
