#include "restart/access/link_kinds.h"

#include "restart/access/newer_netlink.h"

#include <linux/if_link.h>
#include <linux/if_vlan.h>

namespace rdma_stack {
namespace {

constexpr std::string_view vanishing[] = {"ipoib", "vlan", "macvlan", "macvtap", "ipvlan", "ipvtap", "vxlan"};
constexpr std::string_view tunnels[] = {"gre",  "gretap", "erspan", "ip6gre", "ip6gretap", "ip6erspan",
                                        "ipip", "sit",    "ip6tnl", "vti",    "vti6"};
constexpr std::string_view masters[] = {"bond", "bridge", "vrf", "team", "openvswitch"};

Attributes without(Attributes attributes, std::initializer_list<uint16_t> ids) {
    for (const uint16_t id : ids)
        attributes.erase(id);
    return attributes;
}

} // namespace

WhenLowerGoes when_lower_goes(std::string_view kind) {
    return contains(vanishing, kind) ? WhenLowerGoes::vanishes
           : contains(tunnels, kind) ? WhenLowerGoes::dangles
           : contains(masters, kind) ? WhenLowerGoes::loses_member
                                     : WhenLowerGoes::unknown;
}

uint16_t lower_setting(std::string_view kind) {
    // IFLA_GRE_LINK, IFLA_IPTUN_LINK and IFLA_VTI_LINK are all the same.
    constexpr uint16_t tunnel_link = 1;
    return kind == "vxlan" ? uint16_t{IFLA_VXLAN_LINK} : contains(tunnels, kind) ? tunnel_link : uint16_t{0};
}

Attributes lasting_attributes(Attributes link, bool up) {
    // The rest of AF_SPEC is the sysctls and more counters.
    link.set_raw(IFLA_AF_SPEC, link.nested(IFLA_AF_SPEC).nested(AF_INET6).raw(IFLA_INET6_TOKEN));
    if (!up)
        link.erase(IFLA_QDISC).erase(IFLA_CARRIER);
    // An IPoIB address holds a queue pair's number. Promiscuity counts sniffers too; what was asked for is in the
    // flags.
    return without(std::move(link), {IFLA_STATS,
                                     IFLA_STATS64,
                                     IFLA_CARRIER_CHANGES,
                                     IFLA_CARRIER_UP_COUNT,
                                     IFLA_CARRIER_DOWN_COUNT,
                                     IFLA_OPERSTATE,
                                     IFLA_PROMISCUITY,
                                     ifla_allmulti,
                                     IFLA_MAP,
                                     IFLA_PAD,
                                     ifla_dpll_pin,
                                     IFLA_ADDRESS,
                                     ifla_perm_address,
                                     IFLA_LINK,
                                     IFLA_LINK_NETNSID,
                                     IFLA_MASTER,
                                     IFLA_LINKINFO,
                                     IFLA_IFNAME,
                                     ifla_prop_list,
                                     IFLA_MTU,
                                     IFLA_TXQLEN,
                                     IFLA_IFALIAS});
}

Attributes lasting_settings(std::string_view kind, Attributes settings) {
    if (kind == "bond")
        return without(std::move(settings), {IFLA_BOND_ACTIVE_SLAVE, IFLA_BOND_PRIMARY, IFLA_BOND_AD_INFO});
    if (kind == "bridge")
        return without(std::move(settings),
                       {IFLA_BR_ROOT_ID, IFLA_BR_BRIDGE_ID, IFLA_BR_ROOT_PORT, IFLA_BR_ROOT_PATH_COST,
                        IFLA_BR_TOPOLOGY_CHANGE, IFLA_BR_TOPOLOGY_CHANGE_DETECTED, IFLA_BR_HELLO_TIMER,
                        IFLA_BR_TCN_TIMER, IFLA_BR_TOPOLOGY_CHANGE_TIMER, IFLA_BR_GC_TIMER, IFLA_BR_PAD,
                        ifla_br_mcast_querier_state, ifla_br_fdb_n_learned});
    return settings.erase(lower_setting(kind));
}

Attributes lasting_member_settings(std::string_view master_kind, Attributes settings) {
    if (master_kind == "bond")
        return without(std::move(settings),
                       {IFLA_BOND_SLAVE_STATE, IFLA_BOND_SLAVE_MII_STATUS, IFLA_BOND_SLAVE_LINK_FAILURE_COUNT,
                        IFLA_BOND_SLAVE_PERM_HWADDR, IFLA_BOND_SLAVE_AD_AGGREGATOR_ID,
                        IFLA_BOND_SLAVE_AD_ACTOR_OPER_PORT_STATE, IFLA_BOND_SLAVE_AD_PARTNER_OPER_PORT_STATE,
                        ifla_bond_slave_ad_churn_actor_state, ifla_bond_slave_ad_churn_partner_state});
    if (master_kind == "bridge")
        return without(std::move(settings),
                       {IFLA_BRPORT_STATE, IFLA_BRPORT_ROOT_ID, IFLA_BRPORT_BRIDGE_ID, IFLA_BRPORT_DESIGNATED_PORT,
                        IFLA_BRPORT_DESIGNATED_COST, IFLA_BRPORT_ID, IFLA_BRPORT_NO, IFLA_BRPORT_TOPOLOGY_CHANGE_ACK,
                        IFLA_BRPORT_CONFIG_PENDING, IFLA_BRPORT_MESSAGE_AGE_TIMER, IFLA_BRPORT_FORWARD_DELAY_TIMER,
                        IFLA_BRPORT_HOLD_TIMER, IFLA_BRPORT_PAD, ifla_brport_mcast_eht_hosts_cnt,
                        ifla_brport_mcast_n_groups, ifla_brport_backup_port});
    return settings;
}

Attributes settings_to_create(std::string_view kind, Attributes settings) {
    // Which options a bond takes depends on its mode, so they are set one by one afterwards.
    if (kind == "bond")
        return {};
    if (kind == "vlan") {
        const uint32_t flags = from_bytes<ifla_vlan_flags>(settings.raw(IFLA_VLAN_FLAGS)).flags;
        settings.set_raw(IFLA_VLAN_FLAGS, bytes_of(ifla_vlan_flags{flags, flags | VLAN_FLAG_REORDER_HDR}));
    } else if (kind == "macvlan" || kind == "macvtap") {
        settings.erase(IFLA_MACVLAN_MACADDR_COUNT).erase(ifla_macvlan_bc_queue_len_used);
        if (settings.has(IFLA_MACVLAN_MACADDR_DATA))
            settings.set_u32(IFLA_MACVLAN_MACADDR_MODE, MACVLAN_MACADDR_SET);
    } else if (kind == "ipoib") {
        settings.erase(IFLA_IPOIB_MODE);
    } else if (kind == "vxlan") {
        // It is reported as a number, and taken as a flag.
        if (settings.u32(ifla_vxlan_ttl_inherit) != 0)
            settings.set_raw(ifla_vxlan_ttl_inherit, "");
        else
            settings.erase(ifla_vxlan_ttl_inherit);
    }
    return settings;
}

} // namespace rdma_stack
