#include "host/rdma/stuck_devices.h"

#include "base/child.h"
#include "base/retry.h"
#include "host/rdma/devices.h"
#include "host/system/unfinished.h"

namespace rdma_stack {
namespace {

// A query holds its device's slot, so that each later pass does not leave another process behind it.
constexpr const char* queries_path = "/run/rdma-stack/queries.lock";
// udev kills what its event leaves behind. So one other process waits for that query to end, and holds a slot here.
constexpr const char* waiters_path = "/run/rdma-stack/query-waiters.lock";
constexpr Milliseconds longest_wait = 24 * 3'600'000;

std::string query_port(const Root& root, const DeviceEntry& device, Milliseconds patience) {
    const bool may_wait = patience >= long_query_patience && !slot_holder(root, waiters_path, device.id);
    const Fd waiter = may_wait ? occupy_slot(root, waiters_path, device.id) : Fd();
    if (!wait_until(may_wait ? longest_wait : 100, [&] { return !slot_holder(root, queries_path, device.id); }))
        return "busy";
    const Fd slot = occupy_slot(root, queries_path, device.id);
    return root.value(port_path(device.name, 1, "cap_mask")) ? "answered" : "failed";
}

} // namespace

DeviceIds find_stuck_devices(const Root& root, const std::vector<DeviceEntry>& devices, Milliseconds patience) {
    if (!root.live())
        return {};
    const auto query = [&](std::size_t i) { return query_port(root, devices[i], patience); };
    const auto look_again = [&](std::size_t, const std::string& answer) {
        if (answer == "answered")
            leave_unfinished(root);
    };
    const auto answers = call_past_stalls({devices.size(), query, look_again}, patience);
    DeviceIds stuck;
    for (std::size_t i = 0; i < devices.size(); ++i)
        if (answers[i].value_or("busy") == "busy")
            stuck.insert(devices[i].id);
    return stuck;
}

} // namespace rdma_stack
