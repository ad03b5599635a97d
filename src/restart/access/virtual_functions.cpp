#include "restart/access/virtual_functions.h"

#include "base/retry.h"
#include "restart/access/bus_devices.h"
#include "restart/access/newer_netlink.h"

#include <linux/rtnetlink.h>

namespace rdma_stack {
namespace {

using LinkMessage = Message<ifinfomsg>;

// As `ip` calls them.
std::string setting_name(uint16_t id) {
    const std::map<uint16_t, const char*> names{
        {IFLA_VF_MAC, "mac"},           {IFLA_VF_VLAN_LIST, "vlan"},         {IFLA_VF_RATE, "rate"},
        {IFLA_VF_SPOOFCHK, "spoofchk"}, {IFLA_VF_LINK_STATE, "state"},       {IFLA_VF_RSS_QUERY_EN, "query_rss"},
        {IFLA_VF_TRUST, "trust"},       {IFLA_VF_IB_NODE_GUID, "node_guid"}, {IFLA_VF_IB_PORT_GUID, "port_guid"}};
    return names.contains(id) ? names.at(id) : cat("attribute ", id);
}

// The kernel reports the VLAN and the rate in an older, poorer form too. IPoIB gives the port's own address.
Attributes lasting_function_settings(Attributes settings, const Link& port) {
    if (port.kind == "ipoib")
        settings.erase(IFLA_VF_MAC);
    return settings.erase(IFLA_VF_VLAN).erase(IFLA_VF_TX_RATE).erase(IFLA_VF_STATS).erase(ifla_vf_broadcast);
}

// Each value is one attribute, as the kernel reports and takes it.
Parameters read_function_settings(const Root& root, const Link& port) {
    if (count_virtual_functions(root, port.bus_device) == 0)
        return {};
    LinkMessage question{{.ifi_index = port.id.index}};
    question.attributes.set_u32(IFLA_EXT_MASK, RTEXT_FILTER_VF | RTEXT_FILTER_SKIP_STATS);
    const Strings replies =
        Netlink(NETLINK_ROUTE)
            .request(RTM_GETLINK, 0, question.bytes(), "cannot read the virtual functions of " + port.name);
    const Attributes functions = LinkMessage::parse(replies.at(0)).attributes.nested(IFLA_VFINFO_LIST);
    Parameters settings;
    for (const Attributes::Item& function : functions.items()) {
        const Attributes reported = Attributes::parse(function.value);
        const uint32_t number = from_bytes<ifla_vf_mac>(reported.raw(IFLA_VF_MAC)).vf;
        const Attributes lasting = lasting_function_settings(reported, port);
        for (const Attributes::Item& item : lasting.items())
            settings[cat(function_key_prefix, number, ' ', setting_name(item.id()))] =
                Attributes().set_raw(item.type, item.value).bytes();
    }
    return settings;
}

} // namespace

void add_function_settings(const Root& root, Link& port) {
    port.driver_settings.merge(read_function_settings(root, port));
}

std::set<int> write_function_settings(const Root& root, const Link& port, const Parameters& wanted, Strings& errors) {
    std::set<int> readdressed;
    // One at a time, since the kernel ends a request at the first that is refused, and after a GUID.
    for (const auto& each : read_function_settings(root, port)) {
        const auto saved = wanted.find(each.first);
        if (saved == wanted.end() || saved->second == each.second)
            continue;
        const Attributes setting = Attributes::parse(saved->second);
        const Attributes list = Attributes().set_nested(IFLA_VF_INFO, setting);
        attempt(errors, [&] {
            change_link(port, Attributes().set_nested(IFLA_VFINFO_LIST, list), cat("set ", each.first, " of"));
            for (const uint16_t id : {IFLA_VF_MAC, IFLA_VF_IB_NODE_GUID, IFLA_VF_IB_PORT_GUID})
                if (setting.has(id)) // Each begins with the function's number.
                    readdressed.insert(static_cast<int>(setting.u32(id)));
        });
    }
    return readdressed;
}

} // namespace rdma_stack
