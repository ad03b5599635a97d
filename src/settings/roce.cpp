#include "settings/roce.h"

#include "base/error.h"
#include "host/net/dcb.h"
#include "host/net/netdevs.h"
#include "host/rdma/cm_defaults.h"
#include "host/system/processes.h"

namespace rdma_stack {
namespace {

constexpr int priorities = 8;
constexpr std::string_view global_class = "Global tclass=";

std::string traffic_class_path(const std::string& device, const std::string& port) {
    return device_path(device, cat("tc/", port, "/traffic_class"));
}

// Where a device's settings are.
struct Places {
    Strings ports;
    Strings links;
};

Places read_places(const Root& root, const std::string& device) {
    Netdevs netdevs(root);
    Places places;
    Strings links;
    for (const int number : list_ports(root, device)) {
        const Protocol protocol = read_protocol(root, device, number);
        if ((protocol != Protocol::roce && protocol != Protocol::iwarp) ||
            netdevs.role_of({device, number}) != Role::data)
            continue;
        if (protocol == Protocol::roce)
            places.ports.push_back(cat(number));
        std::ranges::copy(netdevs.links_of({device, number}), std::back_inserter(links));
    }
    // In switchdev mode the uplink has no data port, and its settings hold for the virtual functions.
    for (const std::string& link : netdevs.device_links(device))
        if (is_uplink(root, link))
            links.push_back(link);
    for (const std::string& link : links)
        if (!is_bond(root, link) && !contains(places.links, link))
            places.links.push_back(link);
    // configfs also reaches a device in another namespace, which sysfs does not show.
    if (!root.exists(device_path(device, "")))
        places.ports = CmDefaults(root, device).ports();
    return places;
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

bool is_lldpad_running(const Root& root) {
    return std::ranges::any_of(list_processes(root),
                               [&](int pid) { return root.value(cat("/proc/", pid, "/comm")) == "lldpad"; });
}

std::string other_owner(RoceKey key, std::optional<std::uint8_t> negotiator, bool has_lldpad) {
    // mlx5 sets neither bit when its firmware negotiates, and that leaves the DSCP table to the host.
    if (negotiator && ((*negotiator & DCB_CAP_DCBX_LLD_MANAGED) != 0 ||
                       (key == RoceKey::pfc && (*negotiator & DCB_CAP_DCBX_HOST) == 0)))
        return "the firmware owns it, and takes it from the switch";
    return has_lldpad ? "lldpad runs, and owns it" : "";
}

RoceSetting read_link_setting(const Root& root, RoceKey key, const std::string& link, std::optional<bool>& has_lldpad) {
    if (!root.live())
        return {key, link, std::nullopt, "a copy of a host does not have it", true};
    try {
        const Dcb dcb = read_dcb(link);
        if (key == RoceKey::pfc && !dcb.pfc)
            return {key, link, std::nullopt, "the driver has no PFC"};
        if (!has_lldpad)
            has_lldpad = is_lldpad_running(root);
        const Trust trust = dcb.dscp_entries.empty() ? Trust::pcp : Trust::dscp;
        return {key, link, key == RoceKey::pfc ? dcb.pfc->pfc_en : static_cast<int>(trust),
                other_owner(key, dcb.negotiator, *has_lldpad)};
    } catch (const Error& error) {
        return {key, link, std::nullopt, error.code() == EOPNOTSUPP ? "the driver has no DCB" : error.what()};
    }
}

// Eight code points to a priority, which is also the firmware's table.
std::vector<dcb_app> default_dscp_entries() {
    constexpr std::uint16_t code_points = 64;
    std::vector<dcb_app> entries;
    for (std::uint16_t dscp = 0; dscp < code_points; ++dscp)
        entries.push_back({IEEE_8021QAZ_APP_SEL_DSCP, static_cast<std::uint8_t>(dscp / priorities), dscp});
    return entries;
}

void write_setting(const Root& root, const std::string& device, RoceKey key, const std::string& place, int value) {
    switch (key) {
    case RoceKey::mode:
        return CmDefaults(root, device).set_mode(place, static_cast<RoceMode>(value));
    case RoceKey::tos:
        return CmDefaults(root, device).set_tos(place, value);
    case RoceKey::traffic_class:
        // The driver reads a bare number and prints it with a label. A copy has no driver to add that.
        return root.write(traffic_class_path(device, place), cat(root.live() ? "" : global_class, value, '\n'));
    case RoceKey::trust:
        return static_cast<Trust>(value) == Trust::dscp ? add_dscp_entries(place, default_dscp_entries())
                                                        : remove_dscp_entries(place, read_dcb(place).dscp_entries);
    case RoceKey::pfc:
        ieee_pfc pfc = read_dcb(place).pfc.value_or(ieee_pfc{});
        pfc.pfc_en = static_cast<std::uint8_t>(value);
        return write_pfc(place, pfc);
    }
}

template <class T>
std::optional<int> as_number(const std::optional<T>& value) {
    return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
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
    const Places places = keys.empty() ? Places() : read_places(root, device);
    std::vector<RoceSetting> found;
    std::optional<bool> has_lldpad;
    for (const RoceKey key : keys) {
        const bool of_link = is_of_link(key);
        const Strings& own = of_link ? places.links : places.ports;
        if (own.empty())
            found.push_back({.key = key, .obstacle = of_link ? "it has no Ethernet interface" : "it has no RoCE port"});
        for (const std::string& place : own)
            found.push_back(of_link                         ? read_link_setting(root, key, place, has_lldpad)
                            : key == RoceKey::traffic_class ? read_traffic_class(root, device, place)
                                                            : read_cm_default(root, device, key, place));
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
        if (const auto wanted = declared_value(declared, setting.key); wanted && wanted != setting.value)
            changes.push_back({setting, *wanted});
    return changes;
}

Difference change_roce_setting(const Root& root, const std::string& device, const RoceChange& change, bool act) {
    using Outcome = Difference::Outcome;
    const auto& [key, place, value, obstacle, hidden] = change.setting;
    Difference difference{device,
                          cat(key_name(key)),
                          place,
                          value ? value_text(key, *value) : "",
                          value_text(key, change.wanted),
                          Outcome::planned,
                          obstacle};
    try {
        if (!obstacle.empty()) {
            difference.outcome = hidden ? Outcome::unknown : Outcome::unsupported;
        } else if (act) {
            write_setting(root, device, key, place, change.wanted);
            difference.outcome = Outcome::set;
        }
    } catch (const Error& error) {
        difference.outcome = error.code() == EOPNOTSUPP ? Outcome::unsupported : Outcome::failed;
        difference.cause = error.what();
    }
    return difference;
}

} // namespace rdma_stack
