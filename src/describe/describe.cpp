#include "describe/describe.h"

#include "base/error.h"
#include "base/lock.h"
#include "describe/notes.h"
#include "describe/survey.h"
#include "host/rdma/devices.h"

namespace rdma_stack {
namespace {

constexpr const char* lock_path = "/run/rdma-stack/lock";
constexpr Milliseconds hook_patience = 2000;
// For work that a mark cannot hand over.
constexpr Milliseconds long_patience = 30'000;

void note_due(DescribeResult& result, std::optional<Milliseconds> due) {
    if (due)
        result.retry_at = std::min(*due, result.retry_at.value_or(*due));
}

const Record& record_of(const SurveyedDevice& device, const Workspace& workspace) {
    return workspace.state.state().records.at(device.entry.id);
}

void show_as_written(SurveyedDevice& device, const Workspace& workspace) {
    Description& description = device.description;
    description.replaced = std::exchange(description.text, record_of(device, workspace).intended);
    description.reason = Reason::ours;
}

// Returns the errno, or zero.
int write_description(const SurveyedDevice& device, Workspace& workspace) {
    try {
        workspace.files.write(device.entry, record_of(device, workspace).intended);
        return 0;
    } catch (const Error& error) {
        return error.code();
    }
}

void record_write(SurveyedDevice& device, int code, Workspace& workspace) {
    // A rename or a removal brings an event of its own.
    if (is_gone(code) && !workspace.root.exists(device_path(device.entry.name, "")))
        return;
    Record record = after_write(record_of(device, workspace), code, monotonic_now());
    if (code == 0) {
        show_as_written(device, workspace);
    } else if (code == EOPNOTSUPP) {
        device.description.reason = Reason::unsupported;
    } else {
        device.description.reason = Reason::failed;
        device.description.error = Error(cat("cannot write ", quote(record.intended)), code).what();
        device.due = record.not_before;
    }
    workspace.state.set_record(device.entry.id, std::move(record));
}

// Naming the adapters matters more than remembering it.
bool try_to_store(DescribeResult& result, const auto& store) {
    try {
        store();
        return true;
    } catch (const Error& error) {
        result.warnings = {cat(error.what(), "; until that works, a description set by hand may be replaced")};
        return false;
    }
}

// The bookkeeping waits until every write is done.
void carry_out(std::vector<SurveyedDevice>& devices, Workspace& workspace, DescribeResult& result) {
    const bool remembered = try_to_store(result, [&] { workspace.state.save(); });
    std::vector<std::pair<SurveyedDevice*, int>> writes;
    for (SurveyedDevice& device : devices) {
        // Without state every pass is a first sight, and must not write equal text each time.
        if (device.write && (remembered || device.description.reason != Reason::ours))
            writes.emplace_back(&device, write_description(device, workspace));
    }
    for (const auto& [device, code] : writes)
        record_write(*device, code, workspace);
    try_to_store(result, [&] { workspace.state.save(); });
}

DescribeResult make_pass(Workspace& workspace, const DescribeRequest& request) {
    const Config config = read_config(workspace.root);
    const std::vector<DeviceEntry> present = workspace.files.list();
    std::vector<SurveyedDevice> devices = survey(workspace, config, request, present);
    DescribeResult result{.config_errors = config.errors};
    if (!request.dry_run) {
        carry_out(devices, workspace, result);
        try_to_store(result, [&] { workspace.state.compact(present); });
    }
    for (SurveyedDevice& device : devices) {
        if (request.dry_run && device.write)
            show_as_written(device, workspace);
        note_due(result, device.due);
        result.descriptions.push_back(std::move(device.description));
    }
    return result;
}

// The later pass knows better, but what the earlier one replaced must still be told.
void merge(DescribeResult& result, DescribeResult later) {
    for (Description& description : later.descriptions) {
        if (!description.replaced && description.error.empty())
            continue;
        std::erase_if(result.descriptions, [&](const Description& earlier) {
            if (earlier.device == description.device && earlier.replaced)
                description.replaced = earlier.replaced;
            return earlier.device == description.device;
        });
        result.descriptions.push_back(std::move(description));
    }
    note_due(result, later.retry_at);
    result.config_errors = std::move(later.config_errors);
    result.deferred = false;
}

// Whoever has the lock when we cannot get it comes here after unlocking, too.
void honour_marks(Workspace& workspace, Caller caller, DescribeResult& result) {
    const Root& root = workspace.root;
    while (root.exists(pending_mark_path)) {
        const auto lock = Lock::take(root, lock_path, 0);
        if (!lock)
            return;
        root.remove(pending_mark_path);
        const DescribeRequest everything{.caller = caller == Caller::watcher ? caller : Caller::hook};
        merge(result, make_pass(workspace, everything));
    }
}

Lock wait_for_lock(const Root& root) {
    auto lock = Lock::take(root, lock_path, long_patience);
    if (!lock)
        throw Error(cat("another rdma-stack has held ", root.outside(lock_path), " for ", long_patience / 1000,
                        " s; lslocks shows which"));
    return std::move(*lock);
}

// Through the note, the name survives a busy lock and our own death. A full /run may leave us to carry it ourselves.
void hand_over_lease(const Root& root, std::optional<std::string>& lease_name) {
    try {
        if (lease_name)
            leave_lease_note(root, make_lease_note(*lease_name));
        lease_name.reset();
    } catch (const Error& error) {
        if (error.code() != ENOSPC && error.code() != EACCES)
            throw;
    }
}

void sort_by_device(std::vector<Description>& descriptions) {
    std::sort(descriptions.begin(), descriptions.end(),
              [](const Description& a, const Description& b) { return natural_less(a.device, b.device); });
}

} // namespace

std::vector<Description> read_descriptions(const Root& root, const Config& config) {
    Workspace workspace(root, false);
    std::vector<Description> descriptions;
    for (SurveyedDevice& device : survey(workspace, config, {}, workspace.files.list())) {
        if (device.description.reason == Reason::failed)
            device.description.error = Error("the last write failed", record_of(device, workspace).error).what();
        descriptions.push_back(std::move(device.description));
    }
    sort_by_device(descriptions);
    return descriptions;
}

DescribeResult describe(Workspace& workspace, DescribeRequest request) {
    const Root& root = workspace.root;
    if (request.dry_run)
        return make_pass(workspace, request);
    hand_over_lease(root, request.lease_name);
    DescribeResult result;
    if (const auto lock = request.force ? wait_for_lock(root) : Lock::take(root, lock_path, hook_patience)) {
        result = make_pass(workspace, request);
    } else {
        leave_pending_mark(root);
        result.deferred = true;
    }
    honour_marks(workspace, request.caller, result);
    return result;
}

DescribeResult describe(const Root& root, const DescribeRequest& request) {
    Workspace workspace(root, false);
    DescribeResult result = describe(workspace, request);
    sort_by_device(result.descriptions);
    return result;
}

void restore_override(const Root& root, const std::string& device, const std::string& text) {
    Workspace workspace(root, false);
    {
        const Lock lock = wait_for_lock(root);
        const auto devices = workspace.files.list();
        const auto entry =
            std::find_if(devices.begin(), devices.end(), [&](const auto& e) { return e.name == device; });
        if (entry == devices.end())
            throw Error(cat("cannot restore the description of ", device), ENODEV);
        if (workspace.files.read(*entry) != text)
            workspace.files.write(*entry, text);
        workspace.state.refresh();
        workspace.state.set_record(entry->id, {.written = true});
        workspace.state.save();
    }
    DescribeResult others;
    honour_marks(workspace, Caller::hook, others);
}

} // namespace rdma_stack
