#include "describe/describe.h"

#include "base/error.h"
#include "base/lock.h"
#include "describe/notes.h"
#include "describe/survey.h"
#include "host/devices.h"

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

void show_as_written(SurveyedDevice& device) {
    Description& description = device.description;
    description.replaced = std::exchange(description.text, device.decision.record.intended);
    description.reason = Reason::ours;
}

void write_description(NodeDescriptions& files, SurveyedDevice& device, StateFile& state) {
    int code = 0;
    try {
        files.write(device.entry, device.decision.record.intended);
        show_as_written(device);
    } catch (const Error& error) {
        code = error.code();
    }
    // A rename or a removal brings an event of its own.
    if (is_gone(code) && !files.root().exists(cat(devices_directory, '/', device.entry.name)))
        return;
    const Record record = after_write(device.decision.record, code, monotonic_now());
    state.set_record(device.entry.id, record);
    if (code == EOPNOTSUPP) {
        device.description.reason = Reason::unsupported;
    } else if (code != 0) {
        device.description.reason = Reason::failed;
        device.description.error = Error(cat("cannot write ", quote(record.intended)), code).what();
        device.decision.due = record.not_before;
    }
}

// Naming the adapters matters more than remembering it.
bool try_to_save(StateFile& state, DescribeResult& result) {
    try {
        state.save();
        return true;
    } catch (const Error& error) {
        result.warnings = {cat(error.what(), "; until that works, a description set by hand may be replaced")};
        return false;
    }
}

void carry_out(NodeDescriptions& files, std::vector<SurveyedDevice>& devices, StateFile& state,
               DescribeResult& result) {
    const bool remembered = try_to_save(state, result);
    for (SurveyedDevice& device : devices) {
        // Without state every pass is a first sight, and must not write equal text each time.
        if (device.decision.write && (remembered || device.decision.reason != Reason::ours))
            write_description(files, device, state);
    }
    state.plan_compaction();
    try_to_save(state, result);
}

DescribeResult make_pass(NodeDescriptions& files, const Config& config, const DescribeRequest& request) {
    DescribeResult result{.config_errors = config.errors};
    StateFile state(files.root());
    std::vector<SurveyedDevice> devices = survey(files, config, request, state);
    if (!request.dry_run)
        carry_out(files, devices, state, result);
    for (SurveyedDevice& device : devices) {
        if (request.dry_run && device.decision.write)
            show_as_written(device);
        note_due(result, device.decision.due);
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
void honour_marks(NodeDescriptions& files, Caller caller, DescribeResult& result) {
    const Root& root = files.root();
    while (root.exists(pending_mark_path)) {
        const auto lock = Lock::take(root, lock_path, 0);
        if (!lock)
            return;
        root.remove(pending_mark_path);
        const DescribeRequest everything{.caller = caller == Caller::watcher ? caller : Caller::hook};
        merge(result, make_pass(files, read_config(root), everything));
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
    NodeDescriptions files(root, false);
    StateFile state(root);
    std::vector<Description> descriptions;
    for (SurveyedDevice& device : survey(files, config, {}, state)) {
        if (device.description.reason == Reason::failed)
            device.description.error = Error("the last write failed", device.decision.record.error).what();
        descriptions.push_back(std::move(device.description));
    }
    sort_by_device(descriptions);
    return descriptions;
}

DescribeResult describe(NodeDescriptions& files, DescribeRequest request) {
    const Root& root = files.root();
    if (request.dry_run)
        return make_pass(files, read_config(root), request);
    hand_over_lease(root, request.lease_name);
    DescribeResult result;
    if (const auto lock = request.force ? wait_for_lock(root) : Lock::take(root, lock_path, hook_patience)) {
        result = make_pass(files, read_config(root), request);
    } else {
        leave_pending_mark(root);
        result.deferred = true;
    }
    honour_marks(files, request.caller, result);
    return result;
}

DescribeResult describe(const Root& root, const DescribeRequest& request) {
    NodeDescriptions files(root, false);
    DescribeResult result = describe(files, request);
    sort_by_device(result.descriptions);
    return result;
}

void restore_override(const Root& root, const std::string& device, const std::string& text) {
    NodeDescriptions files(root, false);
    {
        const Lock lock = wait_for_lock(root);
        const auto devices = files.list();
        const auto entry =
            std::find_if(devices.begin(), devices.end(), [&](const auto& e) { return e.name == device; });
        if (entry == devices.end())
            throw Error(cat("cannot restore the description of ", device), ENODEV);
        files.write(*entry, text);
        StateFile state(root);
        state.set_record(entry->id, {.written = true});
        state.save();
    }
    DescribeResult others;
    honour_marks(files, Caller::hook, others);
}

} // namespace rdma_stack
