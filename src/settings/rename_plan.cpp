#include "settings/rename_plan.h"

#include "host/rdma/device_settings.h"

#include <map>
#include <set>

namespace rdma_stack {

std::string free_name(const std::string& old_name, const std::function<bool(const std::string&)>& is_taken) {
    const std::string stem = old_name.substr(0, old_name.find_last_not_of("0123456789") + 1);
    for (int number = 0;; ++number)
        if (std::string name = cat(stem.substr(0, max_device_name_size - cat(number).size()), number); !is_taken(name))
            return name;
}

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
        std::vector<NamedDevice*> moved = chain;
        if (holder != holders.end())
            moved.push_back(holder->second);
        if (const auto busy = std::ranges::find_if(moved, &NamedDevice::in_use);
            busy != moved.end() && !first.has_right_of_way) {
            plan.refused.push_back({first.index, (*busy)->name});
            continue;
        }
        if (std::ranges::any_of(moved, &NamedDevice::held_by_udev)) {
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

} // namespace rdma_stack
