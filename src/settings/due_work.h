#pragma once

#include "config/config.h"
#include "settings/caller.h"
#include "settings/work_record.h"

namespace rdma_stack {

// The kinds of work that a host declares.
struct DeclaredWork {
    // A soft device has one, too.
    bool names = false;
    bool roce_settings = false;
    bool hooks = false;
    // A file that cannot be read may declare any of them.
    bool unknown = false;

    bool any() const { return names || roce_settings || hooks || unknown; }
};

DeclaredWork read_declared_work(const Root& root, const Config& config);

// A readable configuration settles a device's work: what it does not declare has ended, so that a later edit waits for
// `apply` and does not reach a device in use by surprise.
void settle_work(WorkRecord& record, DeclaredWork declared);
// Queues what the kernel or rdma-core has undone with this event.
void queue_for_event(WorkRecord& record, const UdevEvent& event);
// All that was done while the device had another name than the declared one.
void queue_after_late_name(WorkRecord& record);

// In words, what is being done for the device or will be without anyone's help: "its name", "its RoCE settings",
// "the site hooks". A device with no record counts only while udev has events to handle.
Strings read_queued_work(const Root& root, DeclaredWork declared, const DeviceEntry& device);

} // namespace rdma_stack
