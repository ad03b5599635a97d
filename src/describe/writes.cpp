#include "describe/writes.h"

#include "base/child.h"
#include "base/error.h"
#include "base/lock.h"
#include "host/rdma/devices.h"

namespace rdma_stack {
namespace {

// A writer holds its device's slot, so that no second one queues up behind it.
constexpr const char* writers_path = "/run/rdma-stack/writers.lock";

// Returns the errno, or zero.
int write_description(const Root& root, const SurveyedDevice& device) {
    const Fd slot = occupy_slot(root, writers_path, device.entry.id);
    try {
        write_node_description(root, device.entry.name, *device.description.wanted);
        return 0;
    } catch (const Error& error) {
        return error.code();
    }
}

} // namespace

bool is_being_written(const Root& root, const DeviceEntry& device) {
    return slot_holder(root, writers_path, device.id).has_value();
}

void record_write(const Root& root, SurveyedDevice& device, int code, State& state) {
    // A rename or a removal brings an event of its own.
    if (is_gone(code) && !root.exists(device_path(device.entry.name, "")))
        return;
    Description& description = device.description;
    Record& record = state.records[device.entry.id];
    record.intended = *description.wanted;
    if (code != 0 && is_refusal(code, root.value("/proc/sys/kernel/osrelease").value_or(""), record,
                                root.value(device_path(device.entry.name, "node_desc")) == description.wanted))
        code = EOPNOTSUPP;
    record = after_write(record, code, monotonic_now());
    if (code == 0) {
        description.replaced = std::exchange(description.text, description.wanted);
        description.reason = Reason::ours;
    } else if (code == EOPNOTSUPP) {
        description.reason = Reason::unsupported;
    } else {
        description.reason = Reason::failed;
        description.error = Error(cat("cannot write ", quote(record.intended)), code).what();
        description.due = record.not_before;
    }
}

void write_descriptions(const Root& root, const std::vector<SurveyedDevice*>& devices, Milliseconds patience,
                        State& state, const std::function<void(SurveyedDevice&, int code)>& finish_late) {
    const auto code_in = [](const std::string& answer) { return parse_number<int>(answer).value_or(EIO); };
    const auto answers =
        call_past_stalls({devices.size(), [&](std::size_t i) { return cat(write_description(root, *devices[i])); },
                          [&](std::size_t i, const std::string& answer) { finish_late(*devices[i], code_in(answer)); }},
                         patience);
    for (std::size_t i = 0; i < devices.size(); ++i) {
        if (answers[i])
            record_write(root, *devices[i], code_in(*answers[i]), state);
        else
            show_as_stalled(*devices[i]);
    }
}

} // namespace rdma_stack
