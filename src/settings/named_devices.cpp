#include "settings/named_devices.h"

#include "base/error.h"
#include "config/devices.h"
#include "host/rdma/rdma_netlink.h"
#include "settings/soft.h"

#include <map>
#include <set>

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

// In exclusive mode, only the kernel's refusal shows that a device in another namespace has a name. So a step that
// makes room goes on to the next name that is not in `taken`. Returns the name that the device got. Throws Error.
std::string rename_device(const Rename& step, std::set<std::string>& taken) {
    for (std::string name = step.to;;
         name = free_name(step.from, [&](const auto& each) { return taken.contains(each); })) {
        taken.insert(name);
        try {
            RdmaNetlink().rename(step.index, name);
            return name;
        } catch (const Error& error) {
            if (!step.makes_room || error.code() != EEXIST)
                throw;
        }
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
    std::set<std::string> taken;
    for (const Rename& step : steps)
        taken.insert({step.from, step.to});
    std::map<std::uint32_t, std::string> renamed;
    Differences differences;
    for (const Rename& step : steps) {
        const std::string from = renamed.contains(step.index) ? renamed[step.index] : step.from;
        Difference& difference = differences.emplace_back(Difference{from, "name", "", from, step.to});
        if (step.makes_room)
            difference.cause = "to make room for a declared name";
        try {
            if (act)
                difference.wanted = renamed[step.index] = rename_device(step, taken);
            difference.outcome = act ? Difference::Outcome::set : Difference::Outcome::planned;
        } catch (const Error& error) {
            difference.outcome = Difference::Outcome::failed;
            difference.cause = error.what();
        }
    }
    return differences;
}

} // namespace rdma_stack
