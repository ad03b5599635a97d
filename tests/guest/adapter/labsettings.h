// SPDX-License-Identifier: GPL-2.0
// A few settings of labcore's ports for ethtool, devlink, sysfs and `ip link set PORT vf N`. They do nothing but read
// back, and are forgotten with the port, as a real card's are.
#pragma once

#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/pci.h>
#include <net/devlink.h>

#include "kernels.h"

#define MOST_FUNCTIONS 8
#define TABLE_SIZE 4
#define KEY_SIZE 8

struct lab_settings {
    u32 rx_ring;
    u32 private_flags;
    u16 storm_timeout;
    u8 cnp_dscp;
    struct ethtool_pauseparam pause;
    u32 table[TABLE_SIZE];
    u8 key[KEY_SIZE];
    struct ifla_vf_info functions[MOST_FUNCTIONS];
};

static struct lab_settings* settings_of(struct net_device* netdev);

static struct ifla_vf_info* function_of(struct net_device* netdev, int number) {
    return &settings_of(netdev)->functions[(unsigned)number % MOST_FUNCTIONS];
}

static int get_function(struct net_device* netdev, int number, struct ifla_vf_info* info) {
    *info = *function_of(netdev, number);
    info->vf = number;
    return 0;
}

static int set_function_address(struct net_device* netdev, int number, u8* address) {
    ether_addr_copy(function_of(netdev, number)->mac, address);
    return 0;
}

static int set_function_vlan(struct net_device* netdev, int number, u16 vlan, u8 qos, __be16 protocol) {
    struct ifla_vf_info* function = function_of(netdev, number);

    function->vlan = vlan;
    function->qos = qos;
    function->vlan_proto = protocol;
    return 0;
}

static int set_function_rate(struct net_device* netdev, int number, int least, int most) {
    function_of(netdev, number)->min_tx_rate = least;
    function_of(netdev, number)->max_tx_rate = most;
    return 0;
}

static bool refuses_trust;
module_param(refuses_trust, bool, 0644);
MODULE_PARM_DESC(refuses_trust, "No virtual function can be made a trusted one");

static int set_function_trust(struct net_device* netdev, int number, bool on) {
    if (refuses_trust)
        return -EINVAL;
    function_of(netdev, number)->trusted = on;
    return 0;
}

#define LAB_FUNCTION_OPS                                                                                               \
    .ndo_get_vf_config = get_function, .ndo_set_vf_mac = set_function_address, .ndo_set_vf_vlan = set_function_vlan,   \
    .ndo_set_vf_rate = set_function_rate, .ndo_set_vf_trust = set_function_trust

static int read_delay;
module_param(read_delay, int, 0644);
MODULE_PARM_DESC(read_delay, "Milliseconds that the next read of ecn/cnp_dscp takes");

static ssize_t cnp_dscp_show(struct device* device, struct device_attribute* file, char* text) {
    int delay = xchg(&read_delay, 0);

    if (delay)
        msleep(delay);
    return sysfs_emit(text, "%d\n", settings_of(to_net_dev(device))->cnp_dscp);
}

static ssize_t cnp_dscp_store(struct device* device, struct device_attribute* file, const char* text, size_t size) {
    return kstrtou8(text, 0, &settings_of(to_net_dev(device))->cnp_dscp) ?: size;
}
static DEVICE_ATTR_RW(cnp_dscp);

// A vendor's own setting.
static struct attribute* ecn_files[] = {&dev_attr_cnp_dscp.attr, NULL};
static const struct attribute_group ecn_directory = {.name = "ecn", .attrs = ecn_files};

#if OLD_KERNEL
#define LAB_ETHTOOL_OPS
static int add_devlink(struct device* device) {
    return 0;
}
#else
static void get_rings(struct net_device* netdev, struct ethtool_ringparam* rings, struct kernel_ethtool_ringparam* more,
                      struct netlink_ext_ack* why) {
    rings->rx_max_pending = 8192;
    rings->rx_pending = settings_of(netdev)->rx_ring;
}

static int set_rings(struct net_device* netdev, struct ethtool_ringparam* rings, struct kernel_ethtool_ringparam* more,
                     struct netlink_ext_ack* why) {
    settings_of(netdev)->rx_ring = rings->rx_pending;
    return 0;
}

static void get_pause(struct net_device* netdev, struct ethtool_pauseparam* pause) {
    pause->rx_pause = settings_of(netdev)->pause.rx_pause;
    pause->tx_pause = settings_of(netdev)->pause.tx_pause;
}

static int set_pause(struct net_device* netdev, struct ethtool_pauseparam* pause) {
    settings_of(netdev)->pause = *pause;
    return 0;
}

static int count_names(struct net_device* netdev, int set) {
    return set == ETH_SS_PRIV_FLAGS ? 1 : -EOPNOTSUPP;
}

static void get_names(struct net_device* netdev, u32 set, u8* names) {
    strscpy(names, "dropless_rq", ETH_GSTRING_LEN);
}

static u32 get_private_flags(struct net_device* netdev) {
    return settings_of(netdev)->private_flags;
}

static int set_private_flags(struct net_device* netdev, u32 flags) {
    settings_of(netdev)->private_flags = flags;
    return 0;
}

static int get_tunable(struct net_device* netdev, const struct ethtool_tunable* tunable, void* value) {
    if (tunable->id != ETHTOOL_PFC_PREVENTION_TOUT)
        return -EOPNOTSUPP;
    *(u16*)value = settings_of(netdev)->storm_timeout;
    return 0;
}

static int set_tunable(struct net_device* netdev, const struct ethtool_tunable* tunable, const void* value) {
    if (tunable->id != ETHTOOL_PFC_PREVENTION_TOUT)
        return -EOPNOTSUPP;
    settings_of(netdev)->storm_timeout = *(const u16*)value;
    return 0;
}

static int get_flow_rules(struct net_device* netdev, struct ethtool_rxnfc* question, u32* places) {
    question->data = TABLE_SIZE;
    return question->cmd == ETHTOOL_GRXRINGS ? 0 : -EOPNOTSUPP;
}

static u32 get_table_size(struct net_device* netdev) {
    return TABLE_SIZE;
}

static u32 get_key_size(struct net_device* netdev) {
    return KEY_SIZE;
}

static int get_hashing(struct net_device* netdev, u32* table, u8* key, u8* function) {
    if (table)
        memcpy(table, settings_of(netdev)->table, sizeof(settings_of(netdev)->table));
    if (key)
        memcpy(key, settings_of(netdev)->key, KEY_SIZE);
    return 0;
}

static int set_hashing(struct net_device* netdev, const u32* table, const u8* key, const u8 function) {
    if (table)
        memcpy(settings_of(netdev)->table, table, sizeof(settings_of(netdev)->table));
    if (key)
        memcpy(settings_of(netdev)->key, key, KEY_SIZE);
    return 0;
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 8, 0)
#define get_rxfh_op get_hashing
#define set_rxfh_op set_hashing
#else
static int get_rxfh_op(struct net_device* netdev, struct ethtool_rxfh_param* hashing) {
    return get_hashing(netdev, hashing->indir, hashing->key, NULL);
}

static int set_rxfh_op(struct net_device* netdev, struct ethtool_rxfh_param* hashing, struct netlink_ext_ack* why) {
    return set_hashing(netdev, hashing->indir, hashing->key, 0);
}
#endif

#define LAB_ETHTOOL_OPS                                                                                                \
    .get_ringparam = get_rings, .set_ringparam = set_rings, .get_pauseparam = get_pause, .set_pauseparam = set_pause,  \
    .get_sset_count = count_names, .get_strings = get_names, .get_priv_flags = get_private_flags,                      \
    .set_priv_flags = set_private_flags, .get_tunable = get_tunable, .set_tunable = set_tunable,                       \
    .get_rxnfc = get_flow_rules, .get_rxfh_indir_size = get_table_size, .get_rxfh_key_size = get_key_size,             \
    .get_rxfh = get_rxfh_op, .set_rxfh = set_rxfh_op

struct lab_devlink {
    u32 steering;
    struct devlink_health_reporter* reporter;
};

static struct lab_devlink* own_part(struct devlink* devlink) {
    return devlink_priv(devlink);
}

static bool hides_steering;
module_param(hides_steering, bool, 0644);
MODULE_PARM_DESC(hides_steering, "A read of the devlink parameter fails");

static int get_steering(struct devlink* devlink, u32 id, struct devlink_param_gset_ctx* value) {
    value->val.vu32 = own_part(devlink)->steering;
    return hides_steering ? -EIO : 0;
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 10, 0)
static int set_steering(struct devlink* devlink, u32 id, struct devlink_param_gset_ctx* value)
#else
static int set_steering(struct devlink* devlink, u32 id, struct devlink_param_gset_ctx* value,
                        struct netlink_ext_ack* why)
#endif
{
    own_part(devlink)->steering = value->val.vu32;
    return 0;
}

static const struct devlink_param steering =
    DEVLINK_PARAM_DRIVER(DEVLINK_PARAM_GENERIC_ID_MAX + 1, "steering", DEVLINK_PARAM_TYPE_U32,
                         BIT(DEVLINK_PARAM_CMODE_RUNTIME), get_steering, set_steering, NULL);

// The kernel itself keeps what is set for a trap, a rate, a resource and a health reporter.

static int add_trap(struct devlink* devlink, const struct devlink_trap* trap, void* context) {
    return 0;
}

static int set_trap(struct devlink* devlink, const struct devlink_trap* trap, enum devlink_trap_action action,
                    struct netlink_ext_ack* why) {
    return 0;
}

static int add_rate(struct devlink_rate* rate, void** own, struct netlink_ext_ack* why) {
    return 0;
}

static int set_rate(struct devlink_rate* rate, void* own, u64 most, struct netlink_ext_ack* why) {
    return 0;
}

static int remove_rate(struct devlink_rate* rate, void* own, struct netlink_ext_ack* why) {
    return 0;
}

static int recover(struct devlink_health_reporter* reporter, void* context, struct netlink_ext_ack* why) {
    return 0;
}

// This and the next differ with each read, as they would under traffic.
static int count_drops(struct devlink* devlink, const struct devlink_trap* trap, u64* drops) {
    *drops = ktime_get_ns();
    return 0;
}

static u64 count_used_queues(void* unused) {
    return ktime_get_ns();
}

static const struct devlink_ops card_ops = {.trap_init = add_trap,
                                            .trap_action_set = set_trap,
                                            .trap_drop_counter_get = count_drops,
                                            .rate_node_new = add_rate,
                                            .rate_node_tx_max_set = set_rate,
                                            .rate_node_del = remove_rate};
static const struct devlink_health_reporter_ops reporter_ops = {.name = "fw", .recover = recover};
static const struct devlink_trap_group trap_group = DEVLINK_TRAP_GROUP_GENERIC(L2_DROPS, 0);
static const struct devlink_trap trap =
    DEVLINK_TRAP_GENERIC(DROP, DROP, INGRESS_VLAN_FILTER, DEVLINK_TRAP_GROUP_GENERIC_ID_L2_DROPS, 0);
static const struct devlink_resource_size_params queue_limits = {.size_max = 64, .size_granularity = 1};

static void remove_devlink(void* devlink) {
    devlink_unregister(devlink);
    devlink_health_reporter_destroy(own_part(devlink)->reporter);
    devlink_params_unregister(devlink, &steering, 1);
    devl_lock(devlink);
    devl_rate_nodes_destroy(devlink);
    devl_resources_unregister(devlink);
    devl_traps_unregister(devlink, &trap, 1);
    devl_trap_groups_unregister(devlink, &trap_group, 1);
    devl_unlock(devlink);
    devlink_free(devlink);
}

static int add_devlink(struct device* device) {
    struct devlink* devlink = devlink_alloc(&card_ops, sizeof(struct lab_devlink), device);

    if (!devlink)
        return -ENOMEM;
    WARN_ON(devlink_params_register(devlink, &steering, 1));
    own_part(devlink)->reporter = devlink_health_reporter_create(devlink, &reporter_ops, 500, NULL);
    devl_lock(devlink);
    WARN_ON(devl_trap_groups_register(devlink, &trap_group, 1) || devl_traps_register(devlink, &trap, 1, NULL));
    WARN_ON(devl_resource_register(devlink, "queues", 16, 1, DEVLINK_RESOURCE_ID_PARENT_TOP, &queue_limits));
    devl_resource_occ_get_register(devlink, 1, count_used_queues, NULL);
    devl_unlock(devlink);
    devlink_register(devlink);
    return devm_add_action_or_reset(device, remove_devlink, devlink);
}
#endif

// Before the interface is registered. As on mlx5, a virtual function reads the address that it was given only now.
static int labsettings_attach(struct pci_dev* pci, struct net_device* netdev, struct net_device* parent) {
    struct lab_settings* settings = settings_of(netdev);
    const u8* given = parent ? function_of(parent, pci->devfn - 1)->mac : NULL;
    int number;

    settings->rx_ring = 1024;
    netdev_rss_key_fill(settings->key, KEY_SIZE);
    for (number = 0; number < MOST_FUNCTIONS; number++)
        settings->functions[number].vlan_proto = htons(ETH_P_8021Q);
    if (given && is_valid_ether_addr(given))
        eth_hw_addr_set(netdev, given);
    return add_devlink(&pci->dev);
}
