#include "restart/access/devlink.h"

#include "base/error.h"
#include "base/retry.h"
#include "host/rdma/devices.h"
#include "restart/access/generic_netlink.h"

#include <linux/devlink.h>

namespace rdma_stack {
namespace {

// Linux 4.19 brought these, by the kernel's names.
constexpr uint8_t devlink_cmd_param_get = 38;
constexpr uint16_t devlink_attr_param = 80, devlink_attr_param_name = 81, devlink_attr_param_type = 83,
                   devlink_attr_param_values_list = 84, devlink_attr_param_value_data = 86,
                   devlink_attr_param_value_cmode = 87;

Attributes read_eswitch(const BusDevice& function) {
    Attributes address, eswitch;
    address.set_text(DEVLINK_ATTR_BUS_NAME, "pci").set_text(DEVLINK_ATTR_DEV_NAME, cat(function.name()));
    attempt([&] { eswitch = GenericNetlink(DEVLINK_GENL_NAME).ask(DEVLINK_CMD_ESWITCH_GET, address); });
    return eswitch;
}

std::string value_text(uint32_t type, const Attributes& value) {
    if (type == MNL_TYPE_FLAG)
        return value.has(devlink_attr_param_value_data) ? "true" : "false";
    if (type == MNL_TYPE_STRING)
        return value.text(devlink_attr_param_value_data);
    return attribute_text({0, value.raw(devlink_attr_param_value_data)});
}

void add_parameter(const Attributes& parameter, Parameters& facts) {
    const std::map<int, const char*> modes{{0, "runtime"}, {1, "driverinit"}, {2, "permanent"}};
    const Attributes values = parameter.nested(devlink_attr_param_values_list);
    for (const Attributes::Item& item : values.items()) {
        const Attributes value = Attributes::parse(item.value);
        const int mode = from_bytes<uint8_t>(value.raw(devlink_attr_param_value_cmode));
        const std::string name = parameter.text(devlink_attr_param_name);
        facts[cat("devlink parameter ", name, " (", modes.contains(mode) ? modes.at(mode) : cat(mode), ')')] =
            value_text(from_bytes<uint8_t>(parameter.raw(devlink_attr_param_type)), value);
    }
}

} // namespace

void add_devlink_facts(std::vector<BusDevice>& devices) {
    std::map<std::string, BusDevice*> functions;
    for (BusDevice& device : devices)
        if (parse_pci_address(device.name()))
            functions[cat(device.name())] = &device;
    if (functions.empty())
        return;
    try {
        for (const Attributes& reply : GenericNetlink(DEVLINK_GENL_NAME).dump(devlink_cmd_param_get))
            if (const auto found = functions.find(reply.text(DEVLINK_ATTR_DEV_NAME)); found != functions.end())
                add_parameter(reply.nested(devlink_attr_param), found->second->facts);
    } catch (const Error& error) {
        // One parameter that a driver cannot read ends the list for all devices.
        if (error.code() != ENOENT && error.code() != EOPNOTSUPP)
            for (const auto& [name, function] : functions)
                function->facts[unread_parameters_key] = error.what();
    }
    const std::map<uint16_t, const char*> eswitch_names{{DEVLINK_ATTR_ESWITCH_MODE, "mode"},
                                                        {DEVLINK_ATTR_ESWITCH_INLINE_MODE, "inline-mode"},
                                                        {DEVLINK_ATTR_ESWITCH_ENCAP_MODE, "encap-mode"}};
    for (const auto& [name, function] : functions) {
        const Attributes eswitch = read_eswitch(*function);
        for (const Attributes::Item& item : eswitch.items())
            if (eswitch_names.contains(item.id()))
                function->facts[cat("devlink eswitch ", eswitch_names.at(item.id()))] = attribute_text(item);
    }
}

bool devlink_says_switchdev(const BusDevice& function) {
    const std::string mode = read_eswitch(function).raw(DEVLINK_ATTR_ESWITCH_MODE);
    return from_bytes<uint16_t>(mode) == DEVLINK_ESWITCH_MODE_SWITCHDEV;
}

} // namespace rdma_stack
