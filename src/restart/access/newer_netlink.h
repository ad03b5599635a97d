#pragma once

#include <cstdint>

namespace rdma_stack {

// What the headers of Linux 4.18 lack, by the kernel's names. A kernel that lacks it too never reports it.

inline constexpr uint16_t ifla_prop_list = 52, ifla_alt_ifname = 53, ifla_perm_address = 54, ifla_gro_max_size = 58,
                          ifla_allmulti = 61, ifla_dpll_pin = 65;
inline constexpr uint16_t ifla_vf_broadcast = 13;
inline constexpr uint16_t nda_flags_ext = 15, ntf_ext_managed = 1;
inline constexpr uint16_t ifla_macvlan_bc_queue_len_used = 8;
inline constexpr uint16_t ifla_vxlan_ttl_inherit = 28;
inline constexpr uint16_t ifla_br_mcast_querier_state = 47, ifla_br_fdb_n_learned = 48;
inline constexpr uint16_t ifla_brport_backup_port = 34, ifla_brport_mcast_eht_hosts_cnt = 38,
                          ifla_brport_mcast_n_groups = 41;
inline constexpr uint16_t ifla_bond_slave_ad_churn_actor_state = 11, ifla_bond_slave_ad_churn_partner_state = 12;
inline constexpr uint16_t rtm_newnexthop = 104, rtm_getnexthop = 106, rtm_newlinkprop = 108, rtm_dellinkprop = 109;
inline constexpr uint16_t ifa_proto = 11, ifaprot_kernel_ll = 3;
inline constexpr uint16_t rta_nh_id = 30;
inline constexpr uint16_t nha_id = 1, nha_group = 2, nha_oif = 5, nha_gateway = 6, nha_op_flags = 14;

// struct nhmsg
struct NextHopHeader {
    uint8_t family, scope, protocol, reserved;
    uint32_t flags;
};

} // namespace rdma_stack
