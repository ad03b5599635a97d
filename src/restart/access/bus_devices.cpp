#include "restart/access/bus_devices.h"

#include "base/error.h"
#include "host/modules/modules.h"
#include "restart/access/setting_files.h"

namespace rdma_stack {
namespace {

std::string follow(const Root& root, const std::string& link) {
    return root.link_target(link) ? root.resolve(link).value_or("") : "";
}

} // namespace

int count_virtual_functions(const Root& root, const std::string& path) {
    return parse_number<int>(root.value(path + "/sriov_numvfs").value_or("")).value_or(0);
}

BusDevice read_bus_device(const Root& root, const std::string& path) {
    BusDevice device{.path = path, .driver = follow(root, path + "/driver")};
    if (!device.driver.empty()) {
        // A support bundle may lack the link. A driver's name begins with its module's.
        const std::string_view driver = base_name(device.driver);
        device.module =
            root.link_name(device.driver + "/module").value_or(module_name(driver.substr(0, driver.find('.'))));
    }
    device.virtual_functions = count_virtual_functions(root, path);
    for (const std::string& entry : root.list(path))
        if (entry.starts_with("virtfn") || glob_matches("*.sf.[0-9]*", entry))
            device.functions.push_back(root.resolve(cat(path, '/', entry)).value_or(""));
    return device;
}

void add_bus_device_facts(const Root& root, BusDevice& device) {
    int sub_functions = 0;
    for (const std::string& entry : root.list(device.path)) {
        if (entry.starts_with("virtfn"))
            device.facts["the driver of " + entry] =
                root.link_name(cat(device.path, '/', entry, "/driver")).value_or("none");
        else if (glob_matches("*.sf.[0-9]*", entry))
            ++sub_functions;
    }
    device.facts["the number of sub-functions"] = cat(sub_functions);
    add_sysfs_settings(root, device.path, device.facts);
}

Strings auxiliary_children(const Root& root, const std::string& path) {
    Strings children;
    for (const std::string& entry : root.list(path))
        if (glob_matches("[a-z]*.*.[0-9]*", entry))
            children.push_back(cat(path, '/', entry));
    return children;
}

Strings drivers_of(const Root& root, const std::string& module) {
    Strings drivers;
    const std::string directory = cat("/sys/module/", module, "/drivers/");
    for (const std::string& entry : root.list(directory))
        drivers.push_back(follow(root, directory + entry));
    std::erase(drivers, "");
    return drivers;
}

Strings devices_bound_to(const Root& root, const std::string& driver) {
    Strings devices;
    for (const std::string& entry : root.list(driver))
        if (std::string target = follow(root, cat(driver, '/', entry)); target.starts_with("/sys/devices/"))
            devices.push_back(std::move(target));
    return devices;
}

void unbind_device(const Root& root, const BusDevice& device) {
    if (root.link_target(device.path + "/driver"))
        root.write(device.driver + "/unbind", device.name());
}

void bind_device(const Root& root, const BusDevice& device) {
    if (!root.link_target(device.path + "/driver"))
        root.write(device.driver + "/bind", device.name());
}

void create_virtual_functions(const Root& root, const BusDevice& device) {
    if (count_virtual_functions(root, device.path) == 0)
        root.write(device.path + "/sriov_numvfs", cat(device.virtual_functions));
}

} // namespace rdma_stack
