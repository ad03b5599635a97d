#include "describe/formats.h"

#include "base/child.h"
#include "base/error.h"
#include "base/json.h"
#include "config/devices.h"
#include "host/rdma/roles.h"
#include "host/rdma/stuck_devices.h"

namespace rdma_stack {
namespace {

constexpr Milliseconds matching_patience = 10'000;

bool has_description_sections(const Config& config) {
    return std::ranges::any_of(config.devices, [](const DeviceSection& each) { return each.format || each.manage; });
}

// Such a device has a port for each plane, and we never describe it.
bool may_be_smi_device(const Root& root, const DeviceEntry& device, const Records& records) {
    const auto record = records.find(device.id);
    return (record == records.end() || !record->second.written) && root.exists(port_path(device.name, 2, ""));
}

} // namespace

std::vector<DeviceFormat> read_formats(const Root& root, const Config& config,
                                       const std::vector<DeviceEntry>& devices) {
    std::vector<DeviceFormat> formats(devices.size(), {config.format.value});
    if (has_description_sections(config)) {
        formats.clear();
        for (const DeviceConfig& each : configure_among(root, config, names_of(devices)).devices)
            formats.push_back({each.format, each.manage});
    }
    // It shows its parent's description, and a write would change that.
    for (std::size_t i = 0; i < devices.size(); ++i)
        formats[i].manage = formats[i].manage && !is_smi_device(root, devices[i].name);
    return formats;
}

std::vector<DeviceFormat> ask_for_formats(const Root& root, const Config& config,
                                          const std::vector<DeviceEntry>& devices, const Records& records,
                                          Milliseconds patience) {
    std::vector<DeviceEntry> asked = devices;
    if (!has_description_sections(config))
        std::erase_if(asked, [&](const DeviceEntry& device) { return !may_be_smi_device(root, device, records); });
    const DeviceIds stuck = find_stuck_devices(root, asked, patience);
    std::erase_if(asked, [&](const DeviceEntry& device) { return stuck.contains(device.id); });

    std::vector<Json> answers;
    if (!asked.empty()) {
        const auto question = [&] {
            Json list = Json::array();
            for (const DeviceFormat& each : read_formats(root, config, asked))
                list.push(each.manage ? Json(each.format) : Json());
            return list.dump(false);
        };
        const ChildResult result = run_in_child(question, matching_patience);
        if (result.status != ChildResult::Status::done)
            throw Error("cannot match the configuration with the devices: " + result.text);
        answers = Json::parse(result.text).items();
    }

    std::vector<DeviceFormat> formats;
    std::size_t next = 0;
    for (const DeviceEntry& device : devices) {
        DeviceFormat& each = formats.emplace_back(DeviceFormat{config.format.value, true, stuck.contains(device.id)});
        if (next == asked.size() || asked[next].id != device.id)
            continue;
        const Json& answer = answers[next++];
        each.manage = !answer.is_null();
        if (each.manage)
            each.format = answer.string();
    }
    return formats;
}

} // namespace rdma_stack
