#include "host/rdma/stuck_devices.h"

#include "base/child.h"
#include "base/retry.h"
#include "host/rdma/devices.h"
#include "host/system/unfinished.h"

namespace rdma_stack {

DeviceIds find_stuck_devices(const Root& root, const std::vector<DeviceEntry>& devices, Milliseconds patience) {
    if (!root.live())
        return {};
    // A query holds its device's slot, so that each later pass does not leave another process behind it.
    constexpr const char* queries_path = "/run/rdma-stack/queries.lock";
    const auto query = [&](std::size_t i) -> std::string {
        if (!wait_until(patience / 2, [&] { return !slot_holder(root, queries_path, devices[i].id); }))
            return "";
        const Fd slot = mark_slot(root, queries_path, devices[i].id);
        root.value(port_path(devices[i].name, 1, "cap_mask"));
        return "answered";
    };
    const auto look_again = [&](std::size_t, const std::string& answer) {
        if (!answer.empty())
            leave_unfinished(root);
    };
    const auto answers = call_past_stalls({devices.size(), query, look_again}, patience);
    DeviceIds stuck;
    for (std::size_t i = 0; i < devices.size(); ++i)
        if (answers[i].value_or("").empty())
            stuck.insert(devices[i].id);
    return stuck;
}

} // namespace rdma_stack
