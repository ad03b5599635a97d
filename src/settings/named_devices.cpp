#include "settings/named_devices.h"

#include "base/error.h"
#include "config/devices.h"
#include "host/rdma/rdma_netlink.h"
#include "settings/soft.h"

namespace rdma_stack {
namespace {

// Without `wanted`.
std::vector<NamedDevice> list_named_devices(const Root& root) {
    std::map<std::string, std::uint64_t> ids;
    std::vector<NamedDevice> devices;
    for (const DeviceEntry& entry : list_device_entries(root)) {
        ids[entry.name] = entry.id;
        devices.push_back({.index = static_cast<std::uint32_t>(devices.size()), .name = entry.name, .id = entry.id});
    }
    // Without a device, asking netlink would load ib_core.
    if (!root.live() || devices.empty())
        return devices;
    devices.clear();
    for (const ListedDevice& device : RdmaNetlink().list())
        devices.push_back({.index = device.index, .name = device.name, .id = ids[device.name]});
    return devices;
}

void add_wanted_names(const Root& root, const Config& config, const DeviceIds& stuck, std::vector<NamedDevice>& devices,
                      Strings& errors) {
    Strings names;
    for (const NamedDevice& device : devices)
        if (!stuck.contains(device.id))
            names.push_back(device.name);
    const DeviceConfigs configured = configure_among(root, config, names);
    errors = configured.errors;
    SoftDevices soft_devices(root, config);
    std::set<std::string> given;
    auto each = configured.devices.begin();
    for (NamedDevice& device : devices) {
        if (stuck.contains(device.id))
            continue;
        const auto& declared = (each++)->settings.name;
        if (const auto name = declared ? declared : soft_devices.declared_name(device.name);
            name && given.insert(*name).second)
            device.wanted = name;
    }
}

} // namespace

std::vector<NamedDevice> read_named_devices(const Root& root, const Config& config, Strings& errors,
                                            const DeviceIds& stuck) {
    const auto same = [](const NamedDevice& a, const NamedDevice& b) {
        return a.index == b.index && a.name == b.name && a.id == b.id;
    };
    // The configuration finds a device through its name in sysfs, and udev may give that name to another meanwhile.
    for (int tries = 0; tries < 50; ++tries) {
        std::vector<NamedDevice> devices = list_named_devices(root);
        add_wanted_names(root, config, stuck, devices, errors);
        if (std::ranges::equal(devices, list_named_devices(root), same))
            return devices;
    }
    throw Error("the devices keep changing");
}

Differences rename_devices(const std::vector<Rename>& steps, bool act) {
    Differences differences;
    for (const Rename& step : steps) {
        Difference& difference = differences.emplace_back(Difference{step.from, "name", "", step.from, step.to});
        if (step.makes_room)
            difference.cause = "to make room for a declared name";
        try {
            if (act)
                RdmaNetlink().rename(step.index, step.to);
            difference.outcome = act ? Difference::Outcome::set : Difference::Outcome::planned;
        } catch (const Error& error) {
            difference.outcome = Difference::Outcome::failed;
            difference.cause = error.what();
        }
    }
    return differences;
}

} // namespace rdma_stack
