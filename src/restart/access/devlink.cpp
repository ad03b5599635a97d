#include "restart/access/devlink.h"

#include "base/error.h"
#include "base/retry.h"
#include "host/rdma/devices.h"
#include "restart/access/generic_netlink.h"
#include "restart/access/setting_files.h"

#include <linux/devlink.h>

namespace rdma_stack {
namespace {

// What the headers of Linux 4.18 lack, by the kernel's names without DEVLINK_.
constexpr uint8_t cmd_param_get = 38, cmd_health_reporter_get = 52, cmd_trap_get = 61, cmd_trap_group_get = 65,
                  cmd_trap_policer_get = 69, cmd_rate_get = 74;
constexpr uint16_t attr_param = 80, attr_param_name = 81, attr_param_type = 83, attr_param_values_list = 84,
                   attr_param_value_data = 86, attr_param_value_cmode = 87;
constexpr uint16_t attr_health_reporter = 114, attr_health_reporter_name = 115, attr_trap_name = 130,
                   attr_trap_group_name = 135, attr_trap_policer_id = 142, attr_rate_tx_share = 166,
                   attr_rate_tx_max = 167, attr_rate_node_name = 168, attr_rate_parent_node_name = 169;

// Such as "tx_share 0, tx_max 125000". An attribute that has no name here is called by its number.
std::string settings_text(const Attributes& object) {
    const std::map<uint16_t, const char*> names{{DEVLINK_ATTR_RESOURCE_SIZE, "size"},
                                                {DEVLINK_ATTR_RESOURCE_SIZE_NEW, "size_new"},
                                                {120, "grace_period"},
                                                {121, "auto_recover"},
                                                {131, "action"},
                                                {141, "auto_dump"},
                                                {attr_trap_policer_id, "policer"},
                                                {143, "rate"},
                                                {144, "burst"},
                                                {attr_rate_tx_share, "tx_share"},
                                                {attr_rate_tx_max, "tx_max"},
                                                {attr_rate_parent_node_name, "parent"}};
    // What names the object, says what the card can do, or counts.
    constexpr std::pair<uint16_t, uint16_t> left_out[] = {
        {DEVLINK_ATTR_BUS_NAME, DEVLINK_ATTR_RESOURCE_ID},
        {DEVLINK_ATTR_RESOURCE_SIZE_VALID, DEVLINK_ATTR_RESOURCE_OCC},
        {attr_health_reporter_name, 119}, // its state, counts and the time of its dump
        {129, attr_trap_name},            // statistics
        {132, 137},                       // a trap's type, metadata and group, and that time again
        {165, 165},                       // a rate's type
        {attr_rate_node_name, attr_rate_node_name}};
    Strings settings;
    for (const Attributes::Item& item : object.items()) {
        const uint16_t id = item.id();
        if (std::ranges::none_of(left_out, [&](const auto& range) { return range.first <= id && id <= range.second; }))
            settings.push_back(cat(names.contains(id) ? names.at(id) : cat("attribute ", id), ' ',
                                   id == attr_rate_parent_node_name ? object.text(id) : attribute_text(item)));
    }
    return join(settings, ", ");
}

// Empty if the function does not have that.
Attributes ask(uint8_t command, const BusDevice& function) {
    Attributes address, answer;
    address.set_text(DEVLINK_ATTR_BUS_NAME, "pci").set_text(DEVLINK_ATTR_DEV_NAME, cat(function.name()));
    attempt([&] { answer = GenericNetlink(DEVLINK_GENL_NAME).ask(command, address); });
    return answer;
}

std::string value_text(uint32_t type, const Attributes& value) {
    if (type == MNL_TYPE_FLAG)
        return value.has(attr_param_value_data) ? "true" : "false";
    if (type == MNL_TYPE_STRING)
        return value.text(attr_param_value_data);
    return attribute_text({0, value.raw(attr_param_value_data)});
}

void add_parameter(const Attributes& parameter, Parameters& facts) {
    const std::map<int, const char*> modes{{0, "runtime"}, {1, "driverinit"}, {2, "permanent"}};
    const Attributes values = parameter.nested(attr_param_values_list);
    for (const Attributes::Item& item : values.items()) {
        const Attributes value = Attributes::parse(item.value);
        const int mode = from_bytes<uint8_t>(value.raw(attr_param_value_cmode));
        const std::string name = parameter.text(attr_param_name);
        facts[cat("devlink parameter ", name, " (", modes.contains(mode) ? modes.at(mode) : cat(mode), ')')] =
            value_text(from_bytes<uint8_t>(parameter.raw(attr_param_type)), value);
    }
}

// ice lists its whole scheduler, under names such as node_7 that follow the order in which it was built.
bool limits_nothing(const Attributes& rate) {
    const std::string parent = rate.text(attr_rate_parent_node_name);
    return from_bytes<uint64_t>(rate.raw(attr_rate_tx_share)) == 0 &&
           from_bytes<uint64_t>(rate.raw(attr_rate_tx_max)) == 0 && (parent.empty() || parent.starts_with("node_"));
}

void add_listed(uint8_t command, const Attributes& reply, Parameters& facts) {
    const Attributes reporter = reply.nested(attr_health_reporter);
    if (command == cmd_param_get)
        add_parameter(reply.nested(attr_param), facts);
    else if (command == cmd_health_reporter_get)
        facts["devlink health reporter " + reporter.text(attr_health_reporter_name)] = settings_text(reporter);
    else if (command == cmd_trap_get)
        facts["devlink trap " + reply.text(attr_trap_name)] = settings_text(reply);
    else if (command == cmd_trap_group_get)
        facts["devlink trap group " + reply.text(attr_trap_group_name)] = settings_text(reply);
    else if (command == cmd_trap_policer_get)
        facts[cat("devlink trap policer ", reply.u32(attr_trap_policer_id))] = settings_text(reply);
    else if (!limits_nothing(reply))
        facts["devlink rate " + (reply.has(attr_rate_node_name) ? reply.text(attr_rate_node_name)
                                                                : cat(reply.u32(DEVLINK_ATTR_PORT_INDEX)))] =
            settings_text(reply);
}

void add_resources(const Attributes& parent, const std::string& path, Parameters& facts) {
    const Attributes list = parent.nested(DEVLINK_ATTR_RESOURCE_LIST);
    for (const Attributes::Item& item : list.items()) {
        const Attributes resource = Attributes::parse(item.value);
        const std::string name = cat(path, '/', resource.text(DEVLINK_ATTR_RESOURCE_NAME));
        facts["devlink resource " + name] = settings_text(resource);
        add_resources(resource, name, facts);
    }
}

void add_eswitch(const Attributes& eswitch, Parameters& facts) {
    const std::map<uint16_t, const char*> names{{DEVLINK_ATTR_ESWITCH_MODE, "mode"},
                                                {DEVLINK_ATTR_ESWITCH_INLINE_MODE, "inline-mode"},
                                                {DEVLINK_ATTR_ESWITCH_ENCAP_MODE, "encap-mode"}};
    for (const Attributes::Item& item : eswitch.items())
        if (names.contains(item.id()))
            facts[cat("devlink eswitch ", names.at(item.id()))] = attribute_text(item);
}

} // namespace

void add_devlink_facts(std::vector<BusDevice>& devices) {
    std::map<std::string, BusDevice*> functions;
    for (BusDevice& device : devices)
        if (parse_pci_address(device.name()))
            functions[cat(device.name())] = &device;
    if (functions.empty())
        return;
    for (const uint8_t command : {cmd_param_get, cmd_health_reporter_get, cmd_trap_get, cmd_trap_group_get,
                                  cmd_trap_policer_get, cmd_rate_get}) {
        try {
            for (const Attributes& reply : GenericNetlink(DEVLINK_GENL_NAME).dump(command))
                if (const auto found = functions.find(reply.text(DEVLINK_ATTR_DEV_NAME)); found != functions.end())
                    add_listed(command, reply, found->second->facts);
        } catch (const Error& error) {
            // One entry that a driver cannot read ends the list for all devices.
            if (error.code() != ENOENT && error.code() != EOPNOTSUPP)
                for (const auto& [name, function] : functions)
                    function->facts[unread_settings_key] = error.what();
        }
    }
    for (const auto& [name, function] : functions) {
        add_eswitch(ask(DEVLINK_CMD_ESWITCH_GET, *function), function->facts);
        add_resources(ask(DEVLINK_CMD_RESOURCE_DUMP, *function), "", function->facts);
    }
}

bool devlink_says_switchdev(const BusDevice& function) {
    const std::string mode = ask(DEVLINK_CMD_ESWITCH_GET, function).raw(DEVLINK_ATTR_ESWITCH_MODE);
    return from_bytes<uint16_t>(mode) == DEVLINK_ESWITCH_MODE_SWITCHDEV;
}

} // namespace rdma_stack
