#include "settings/roce.h"

#include "base/error.h"
#include "host/net/netdevs.h"
#include "host/rdma/cm_defaults.h"
#include "host/rdma/disturbances.h"
#include "host/system/processes.h"
#include "settings/dcb_drivers.h"

namespace rdma_stack {
namespace {

constexpr int priorities = 8;
constexpr std::string_view global_class = "Global tclass=";

template <class T>
std::optional<int> as_number(const std::optional<T>& value) {
    return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

std::string traffic_class_path(const std::string& device, const std::string& port) {
    return device_path(device, cat("tc/", port, "/traffic_class"));
}

Strings read_roce_ports(const Root& root, const std::string& device) {
    // configfs also reaches a device in another namespace, which sysfs does not show.
    if (!root.exists(device_path(device, "")))
        return CmDefaults(root, device).ports();
    Roles roles(root);
    Strings ports;
    for (const int number : list_ports(root, device))
        if (read_protocol(root, device, number) == Protocol::roce && roles.of({device, number}) == Role::data)
            ports.push_back(cat(number));
    return ports;
}

Strings read_ethernet_links(const Root& root, const std::string& device) {
    Netdevs netdevs(root);
    Strings links;
    for (const int number : list_ports(root, device)) {
        const Protocol protocol = read_protocol(root, device, number);
        if ((protocol == Protocol::roce || protocol == Protocol::iwarp) &&
            netdevs.role_of({device, number}) == Role::data)
            std::ranges::copy(netdevs.links_of({device, number}), std::back_inserter(links));
    }
    // In switchdev mode the uplink has no data port, and its settings hold for the virtual functions.
    for (const std::string& link : netdevs.device_links(device))
        if (is_uplink(root, link))
            links.push_back(link);
    Strings own;
    for (const std::string& link : links)
        if (!is_bond(root, link) && !contains(own, link))
            own.push_back(link);
    return own;
}

RoceSetting read_cm_default(const Root& root, const std::string& device, RoceKey key, const std::string& port) {
    const CmDefaults defaults(root, device);
    RoceSetting setting{key, port};
    if (key == RoceKey::tos)
        setting.value = defaults.tos(port);
    else if (const auto mode = defaults.mode(port))
        setting.value = static_cast<int>(*mode);
    setting.hidden = !setting.value && (!root.live() || geteuid() != 0);
    if (!setting.value)
        setting.obstacle = !root.live()     ? "this copy of a host does not have it"
                           : setting.hidden ? "only root can read it"
                                            : "it needs rdma_cm loaded, and configfs on /sys/kernel/config";
    return setting;
}

RoceSetting read_traffic_class(const Root& root, const std::string& device, const std::string& port) {
    const std::string path = traffic_class_path(device, port);
    RoceSetting setting{RoceKey::traffic_class, port};
    // Rules for single addresses may follow.
    if (const std::string text = root.value(path).value_or(""); text.starts_with(global_class))
        setting.value = parse_number<int>(split(text, '\n')[0].substr(global_class.size()));
    if (!root.exists(path))
        setting.obstacle = "only NVIDIA's own driver has it";
    return setting;
}

// Throws Error.
RoceSetting read_dcb_setting(RoceKey key, const std::string& link) {
    const Dcb dcb = read_dcb(link);
    if (key == RoceKey::pfc && !dcb.pfc)
        return {key, link, std::nullopt, "the driver has no PFC"};
    if (key == RoceKey::pfc)
        return {key, link, dcb.pfc->pfc_en, other_owner_of_pfc(dcb)};
    const std::optional<Trust> trust = trust_of(dcb);
    return {.key = key,
            .place = link,
            .value = as_number(trust),
            .obstacle = other_owner_of_trust(dcb),
            .doubt = trust == Trust::dscp ? doubt_about_table(dcb) : ""};
}

RoceSetting read_link_setting(const Root& root, RoceKey key, const std::string& link, std::optional<bool>& has_lldpad) {
    if (!root.live())
        return {key, link, std::nullopt, "a copy of a host does not have it", true};
    try {
        RoceSetting setting = read_dcb_setting(key, link);
        if (!has_lldpad)
            has_lldpad = is_running(root, "lldpad");
        if (setting.obstacle.empty() && *has_lldpad)
            setting.obstacle = "lldpad runs, and owns it";
        return setting;
    } catch (const Error& error) {
        return {key, link, std::nullopt, error.code() == EOPNOTSUPP ? "the driver has no DCB" : error.what()};
    }
}

RoceSetting read_port_setting(const Root& root, const std::string& device, RoceKey key, const std::string& port) {
    return key == RoceKey::traffic_class ? read_traffic_class(root, device, port)
                                         : read_cm_default(root, device, key, port);
}

void write_port_setting(const Root& root, const std::string& device, RoceKey key, const std::string& port, int value) {
    if (key == RoceKey::mode)
        CmDefaults(root, device).set_mode(port, static_cast<RoceMode>(value));
    else if (key == RoceKey::tos)
        CmDefaults(root, device).set_tos(port, value);
    else // The driver reads a bare number and prints it with a label. A copy has no driver to add that.
        root.write(traffic_class_path(device, port), cat(root.live() ? "" : global_class, value, '\n'));
}

DcbPlan plan_link_setting(RoceKey key, const std::string& link, int value) {
    return key == RoceKey::trust ? plan_trust(read_dcb(link), static_cast<Trust>(value))
                                 : plan_pfc(read_dcb(link), static_cast<std::uint8_t>(value));
}

struct Result {
    Difference::Outcome outcome;
    std::string cause;
};

Result judge_read_back(const RoceSetting& now, int wanted) {
    using enum Difference::Outcome;
    if (now.value != wanted)
        return {failed, cat("the driver took it, but it ",
                            now.value ? "reads back as " + value_text(now.key, *now.value) : "does not read back")};
    return {now.doubt.empty() ? set : unknown, now.doubt};
}

// Throws Error.
Result try_change(const Root& root, const std::string& device, const RoceChange& change, bool act) {
    using enum Difference::Outcome;
    const RoceSetting& found = change.setting;
    if (found.value == change.wanted)
        return judge_read_back(found, change.wanted);
    if (!found.obstacle.empty())
        return {found.hidden ? unknown : unsupported, found.obstacle};
    if (!is_of_link(found.key)) {
        if (!act)
            return {planned};
        write_port_setting(root, device, found.key, found.place, change.wanted);
        return judge_read_back(read_port_setting(root, device, found.key, found.place), change.wanted);
    }
    const DcbPlan plan = plan_link_setting(found.key, found.place, change.wanted);
    if (!plan.obstacle.empty())
        return {unsupported, plan.obstacle};
    if (!act)
        return {planned, plan.takes_link_down ? "this takes the link down for a moment" : ""};
    note_disturbance(root, device);
    carry_out(found.place, plan);
    return judge_read_back(read_dcb_setting(found.key, found.place), change.wanted);
}

} // namespace

std::optional<int> declared_value(const DeviceSettings& declared, RoceKey key) {
    const std::optional<int> values[] = {as_number(declared.roce_mode), declared.roce_tos, declared.traffic_class,
                                         as_number(declared.trust), as_number(declared.pfc)};
    return values[static_cast<int>(key)];
}

std::string_view key_name(RoceKey key) {
    constexpr std::string_view names[] = {"roce-mode", "roce-tos", "traffic-class", "trust", "pfc"};
    return names[static_cast<int>(key)];
}

std::string value_text(RoceKey key, int value) {
    if (key == RoceKey::mode)
        return static_cast<RoceMode>(value) == RoceMode::v1 ? "v1" : "v2";
    if (key == RoceKey::trust)
        return static_cast<Trust>(value) == Trust::pcp ? "pcp" : "dscp";
    if (key != RoceKey::pfc)
        return cat(value);
    std::vector<int> lossless;
    for (int priority = 0; priority < priorities; ++priority)
        if ((value >> priority & 1) != 0)
            lossless.push_back(priority);
    return lossless.empty() ? "none" : join(lossless, ",");
}

std::vector<RoceSetting> read_roce_settings(const Root& root, const std::string& device,
                                            std::span<const RoceKey> keys) {
    const Strings links = std::ranges::any_of(keys, is_of_link) ? read_ethernet_links(root, device) : Strings();
    const Strings ports = std::ranges::all_of(keys, is_of_link) ? Strings() : read_roce_ports(root, device);
    std::vector<RoceSetting> found;
    std::optional<bool> has_lldpad;
    for (const RoceKey key : keys) {
        const bool of_link = is_of_link(key);
        const Strings& own = of_link ? links : ports;
        if (own.empty())
            found.push_back({.key = key, .obstacle = of_link ? "it has no Ethernet interface" : "it has no RoCE port"});
        for (const std::string& place : own)
            found.push_back(of_link ? read_link_setting(root, key, place, has_lldpad)
                                    : read_port_setting(root, device, key, place));
    }
    return found;
}

std::vector<RoceSetting> read_roce_settings(const Root& root, const std::string& device,
                                            const DeviceSettings& declared) {
    std::vector<RoceKey> keys;
    std::ranges::copy_if(roce_keys, std::back_inserter(keys),
                         [&](RoceKey key) { return declared_value(declared, key).has_value(); });
    return read_roce_settings(root, device, keys);
}

std::vector<RoceChange> roce_changes(const std::vector<RoceSetting>& found, const DeviceSettings& declared) {
    std::vector<RoceChange> changes;
    for (const RoceSetting& setting : found)
        if (const auto wanted = declared_value(declared, setting.key);
            wanted && (wanted != setting.value || !setting.doubt.empty()))
            changes.push_back({setting, *wanted});
    return changes;
}

Difference change_roce_setting(const Root& root, const std::string& device, const RoceChange& change, bool act) {
    using enum Difference::Outcome;
    Result result{};
    try {
        result = try_change(root, device, change, act);
    } catch (const Error& error) {
        result = {error.code() == EOPNOTSUPP ? unsupported : failed, error.what()};
    }
    const RoceSetting& found = change.setting;
    return {.device = device,
            .key = cat(key_name(found.key)),
            .place = found.place,
            .found = found.value && found.value != change.wanted ? value_text(found.key, *found.value) : "",
            .wanted = value_text(found.key, change.wanted),
            .outcome = result.outcome,
            .cause = result.cause};
}

} // namespace rdma_stack
