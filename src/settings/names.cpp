#include "settings/names.h"

#include "base/error.h"
#include "config/devices.h"
#include "host/rdma/rdma_netlink.h"
#include "settings/soft.h"

#include <map>
#include <set>

namespace rdma_stack {
namespace {

// With the prefix of the old one, by which some programs know the driver.
std::string free_name(const std::string& old_name, const auto& is_taken) {
    const std::string stem = old_name.substr(0, old_name.find_last_not_of("0123456789") + 1);
    for (int number = 0;; ++number)
        if (std::string name = cat(stem.substr(0, max_device_name_size - cat(number).size()), number); !is_taken(name))
            return name;
}

std::vector<NamedDevice> list_named_devices(const Root& root) {
    std::vector<NamedDevice> devices;
    const Strings names = list_devices(root);
    // Without a device, asking netlink would load ib_core.
    if (root.live() && !names.empty())
        for (const ListedDevice& device : RdmaNetlink().list())
            devices.push_back({device.index, device.name});
    else
        for (const std::string& name : names)
            devices.push_back({static_cast<std::uint32_t>(devices.size()), name});
    return devices;
}

void add_wanted_names(const Root& root, const Config& config, std::vector<NamedDevice>& devices, Strings& errors) {
    Strings names;
    for (const NamedDevice& device : devices)
        names.push_back(device.name);
    const DeviceConfigs configured = configure_devices(root, config, names);
    errors = configured.errors;
    std::set<std::string> given;
    for (std::size_t i = 0; i < devices.size(); ++i) {
        const auto& declared = configured.devices[i].settings.name;
        if (const auto name = declared ? declared : declared_soft_name(root, config, names[i]);
            name && given.insert(*name).second)
            devices[i].wanted = name;
    }
}

} // namespace

RenamePlan plan_renames(std::vector<NamedDevice> devices) {
    RenamePlan plan;
    std::map<std::string, NamedDevice*> holders;
    std::set<std::string> wanted;
    for (NamedDevice& device : devices) {
        holders[device.name] = &device;
        wanted.insert(device.wanted.value_or(device.name));
    }
    const auto is_taken = [&](const std::string& name) { return holders.contains(name) || wanted.contains(name); };
    const auto rename = [&](NamedDevice& device, const std::string& name) {
        plan.steps.push_back({device.index, device.name, name, name != device.wanted});
        holders.erase(std::exchange(device.name, name));
        holders[name] = &device;
    };

    for (NamedDevice& first : devices) {
        if (!first.covered || !first.wanted || first.wanted == first.name)
            continue;
        // Each waits for the name of the next, up to one whose name is free, an undeclared holder, or the first again.
        std::vector<NamedDevice*> chain{&first};
        auto holder = holders.find(*first.wanted);
        for (; holder != holders.end() && holder->second != &first && holder->second->wanted;
             holder = holders.find(*holder->second->wanted))
            chain.push_back(holder->second);
        if (holder != holders.end() && !holder->second->wanted && holder->second->held_by_udev) {
            plan.waits_for_udev = true;
            continue;
        }
        if (holder != holders.end())
            rename(*holder->second, free_name(holder->second->name, is_taken));
        for (; !chain.empty(); chain.pop_back())
            rename(*chain.back(), *chain.back()->wanted);
    }
    return plan;
}

std::vector<NamedDevice> read_named_devices(const Root& root, const Config& config, Strings& errors) {
    const auto same = [](const NamedDevice& a, const NamedDevice& b) { return a.index == b.index && a.name == b.name; };
    // The configuration finds a device through its name in sysfs, and udev may give that name to another meanwhile.
    for (int tries = 0; tries < 50; ++tries) {
        std::vector<NamedDevice> devices = list_named_devices(root);
        add_wanted_names(root, config, devices, errors);
        if (std::ranges::equal(devices, list_named_devices(root), same))
            return devices;
    }
    throw Error("cannot set the declared names: the devices keep changing");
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
