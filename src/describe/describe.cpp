#include "describe/describe.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/retry.h"
#include "describe/notes.h"
#include "describe/writes.h"

namespace rdma_stack {
namespace {

// So that a hook returns within two seconds.
constexpr Milliseconds short_patience = 1500;
// For work that a note cannot hand over.
constexpr Milliseconds forced_patience = 30'000;

Lock wait_for_lock(const Root& root) {
    auto lock = Lock::take(root, lock_path, forced_patience);
    if (!lock)
        throw Error(cat("another rdma-stack has held ", root.outside(lock_path), " for ", forced_patience / 1000,
                        " s; lslocks shows which"));
    return std::move(*lock);
}

// In the child of a pass that could not wait for it. The host's name may have changed since.
void finish_late_write(const Root& root, SurveyedDevice& device, int code) try {
    {
        const Lock lock = wait_for_lock(root);
        State state = read_state(root);
        record_write(root, device, code, state);
        write_state(root, state);
    }
    std::vector<Description> outcomes{device.description};
    if (code == 0)
        for (Description& later : describe(root, read_host_view(root), {.only = {{device.entry.id}}}).descriptions)
            outcomes.push_back(std::move(later));
    for (const Description& outcome : outcomes) {
        if (outcome.replaced)
            log_info(change_text(outcome));
        else if (!outcome.error.empty())
            log_error(outcome.device, ": ", outcome.error);
    }
} catch (const Error& error) {
    log_error(error.what());
}

// `state_error` is why the state cannot be stored, if that is known beforehand.
DescribeResult make_pass(const Root& root, const HostView& view, const DescribeRequest& request,
                         std::optional<std::string> state_error = std::nullopt) {
    DescribeResult result{.state_error = std::move(state_error)};
    State stored = read_state(root);
    State state = stored;
    // Records that cannot be brought up to date would make our own text look like an override.
    if (result.state_error)
        std::erase_if(state.records, [](const auto& each) { return !each.second.unmanaged; });
    // Naming the adapters matters more than remembering it.
    const auto store = [&] {
        try {
            if (!request.dry_run && !result.state_error && state != stored)
                write_state(root, stored = state);
        } catch (const Error& error) {
            result.state_error = error.what();
        }
    };

    const std::vector<DeviceEntry> covered = covered_by(request, view.config, view.devices);
    const auto formats = ask_for_formats(root, view.config, covered, state.records, request.patience);
    std::vector<SurveyedDevice> devices = survey(root, view.config, request, covered, formats, state);
    state.forget_old_devices(view.devices);
    store();
    std::vector<SurveyedDevice*> writes;
    for (SurveyedDevice& device : devices) {
        if (device.write && request.dry_run)
            record_write(root, device, 0, state);
        // Without state every pass is a first sight, and must not write equal text each time.
        else if (device.write && !(result.state_error && device.description.reason == Reason::ours))
            writes.push_back(&device);
    }
    write_descriptions(root, writes, request.patience, state,
                       [&](SurveyedDevice& device, int code) { finish_late_write(root, device, code); });
    store();

    for (SurveyedDevice& device : devices)
        result.descriptions.push_back(std::move(device.description));
    return result;
}

// The later pass knows better, but what the earlier one replaced must still be told.
void merge(DescribeResult& result, DescribeResult later) {
    for (Description& description : later.descriptions) {
        if (!description.replaced && description.error.empty() && !description.due)
            continue;
        std::erase_if(result.descriptions, [&](const Description& earlier) {
            if (earlier.device == description.device && earlier.replaced)
                description.replaced = earlier.replaced;
            return earlier.device == description.device;
        });
        result.descriptions.push_back(std::move(description));
    }
    result.deferred = false;
}

// Whoever has the lock when we cannot get it comes here after unlocking, too.
void make_pending_passes(const Root& root, DescribeResult& result) {
    while (root.exists(pending_path)) {
        const auto lock = Lock::take(root, lock_path, 0);
        if (!lock)
            return;
        root.remove(pending_path);
        merge(result, make_pass(root, read_host_view(root), {}));
    }
}

// Through the note, the name survives a busy lock and our own death. A full /run may leave us to carry it ourselves.
void hand_over_lease(const Root& root, std::optional<std::string>& lease_name) {
    if (lease_name && attempt([&] { leave_lease_note(root, *lease_name); }))
        lease_name.reset();
}

DescribeResult make_pass_in_turn(const Root& root, const HostView& view, DescribeRequest request) {
    if (request.dry_run)
        return make_pass(root, view, request);
    std::optional<Lock> lock;
    try {
        lock = Lock::take(root, lock_path, 0);
    } catch (const Error& error) {
        if (error.code() == EACCES)
            throw;
        return make_pass(root, view, request, Error(cat("cannot open ", root.outside(lock_path)), error.code()).what());
    }
    hand_over_lease(root, request.lease_name);
    DescribeResult result;
    if (lock) {
        result = make_pass(root, view, request);
    } else if (const auto later = request.force ? wait_for_lock(root) : Lock::take(root, lock_path, short_patience)) {
        // The holder may have acted on a newer configuration, or on newer names, than we have read.
        result = make_pass(root, read_host_view(root), request);
    } else {
        touch(root, pending_path);
        result.deferred = true;
    }
    lock.reset();
    make_pending_passes(root, result);
    return result;
}

} // namespace

std::vector<Description> read_descriptions(const Root& root, const Config& config) {
    State state = read_state(root);
    std::vector<Description> descriptions;
    const std::vector<DeviceEntry> devices = covered_by({}, config, list_device_entries(root));
    for (SurveyedDevice& device :
         survey(root, config, {.unattended = false}, devices, read_formats(root, config, devices), state)) {
        if (device.description.reason == Reason::failed && device.description.error.empty())
            device.description.error = Error("the last write failed", state.records[device.entry.id].error).what();
        descriptions.push_back(std::move(device.description));
    }
    std::ranges::sort(descriptions, natural_less, &Description::device);
    return descriptions;
}

DescribeResult describe(const Root& root, const HostView& view, const DescribeRequest& request) {
    DescribeResult result = make_pass_in_turn(root, view, request);
    std::ranges::sort(result.descriptions, natural_less, &Description::device);
    return result;
}

void restore_override(const Root& root, const std::string& device, const std::string& text) {
    {
        const Lock lock = wait_for_lock(root);
        const auto devices = list_device_entries(root);
        const auto entry = std::ranges::find(devices, device, &DeviceEntry::name);
        if (entry == devices.end())
            throw Error(cat("cannot restore the description of ", device), ENODEV);
        if (read_node_description(root, device) != text)
            write_node_description(root, device, text);
        State state = read_state(root);
        state.records[entry->id] = {.written = true};
        write_state(root, state);
    }
    DescribeResult others;
    make_pending_passes(root, others);
}

} // namespace rdma_stack
