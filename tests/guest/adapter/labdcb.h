// SPDX-License-Identifier: GPL-2.0
// DCB on labcore's Ethernet ports. Each mode behaves as we read that driver's source in Linux 6.1: what it refuses,
// how it answers, and when it takes the link down. /sys/class/net/LINK/card shows what dcbnl does not.
#pragma once

#include <linux/ethtool.h>
#include <linux/module.h>
#include <linux/netdevice.h>
#include <net/dcbnl.h>

#include "labcore.h"

#define CODE_POINTS 64

enum lab_driver { LENIENT, MLX5, ICE, BNXT, MLX4, STRANGER };
static const char* const mode_names[] = {"lenient", "mlx5", "ice", "bnxt", "mlx4", "stranger"};
// rdma-core's rule loads the real RDMA driver for all but the first and the last.
static const char* const driver_names[] = {"mlx5e_rep", "mlx5_core", "ice", "bnxt_en", "mlx4_en", "stranger"};

struct lab_dcb {
    enum lab_driver driver;
    u8 pfc;
    struct ieee_ets ets;
    bool has_ets;
    struct ieee_maxrate maxrate;
    struct dcbnl_buffer buffer;
    // What was set for this port, in place of the parameter.
    u8 dcbx;
    // The card trusts DSCP while any code point has an entry.
    u64 mapped;
    u8 priority_of[CODE_POINTS];
    int link_cycles;
};

static char dcb_driver[16] = "lenient";
module_param_string(dcb_driver, dcb_driver, sizeof(dcb_driver), 0644);
MODULE_PARM_DESC(dcb_driver, "For new ports: mlx5, ice, bnxt, mlx4, stranger, or lenient, which takes anything");

static int dcbx = DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE;
module_param(dcbx, int, 0644);
MODULE_PARM_DESC(dcbx, "Who negotiates DCB: 9 is the host, 10 the firmware, 8 nobody, 5 the host in CEE mode");

static int traffic_classes = IEEE_8021QAZ_MAX_TCS;
module_param(traffic_classes, int, 0644);
MODULE_PARM_DESC(traffic_classes, "How many each card has");

static int dscp_room = CODE_POINTS;
module_param(dscp_room, int, 0644);
MODULE_PARM_DESC(dscp_room, "The firmware fails after this many DSCP entries. With 0 it has no table at all");

static bool forgets_pfc;
module_param(forgets_pfc, bool, 0644);
MODULE_PARM_DESC(forgets_pfc, "A write of PFC succeeds, and changes nothing");

static bool fails_late;
module_param(fails_late, bool, 0644);
MODULE_PARM_DESC(fails_late, "A DSCP entry is stored, and then the firmware fails");

static struct lab_dcb* dcb_of(struct net_device* netdev) {
    return netdev_priv(netdev);
}

static void cycle_link(struct net_device* netdev) {
    dcb_of(netdev)->link_cycles++;
    if (netif_carrier_ok(netdev)) {
        netif_carrier_off(netdev);
        netif_carrier_on(netdev);
    }
}

static bool host_may_write(const struct lab_dcb* dcb) {
    if (dcb->driver == ICE)
        return (dcbx & DCB_CAP_DCBX_VER_IEEE) && !(dcbx & DCB_CAP_DCBX_LLD_MANAGED);
    return dcb->driver != BNXT || ((dcbx & DCB_CAP_DCBX_VER_IEEE) && (dcbx & DCB_CAP_DCBX_HOST));
}

static void set_default_table(struct lab_dcb* dcb) {
    int dscp;

    for (dscp = 0; dscp < CODE_POINTS; dscp++)
        dcb->priority_of[dscp] = dscp / 8;
}

static int get_ets(struct net_device* netdev, struct ieee_ets* ets) {
    *ets = dcb_of(netdev)->ets;
    ets->ets_cap = traffic_classes;
    return 0;
}

static int set_ets(struct net_device* netdev, struct ieee_ets* ets) {
    struct lab_dcb* dcb = dcb_of(netdev);

    labcore_write_setting();
    if (!host_may_write(dcb))
        return -EINVAL;
    dcb->ets = *ets;
    dcb->has_ets = true;
    if (dcb->driver == ICE || dcb->driver == BNXT)
        cycle_link(netdev);
    return 0;
}

static int lossless_classes(const struct lab_dcb* dcb) {
    return dcb->driver == BNXT ? 1 : traffic_classes;
}

static int get_pfc(struct net_device* netdev, struct ieee_pfc* pfc) {
    pfc->pfc_cap = lossless_classes(dcb_of(netdev));
    pfc->pfc_en = dcb_of(netdev)->pfc;
    return 0;
}

static int set_pfc(struct net_device* netdev, struct ieee_pfc* pfc) {
    struct lab_dcb* dcb = dcb_of(netdev);
    int priority, classes = 0;

    labcore_write_setting();
    for (priority = 0; priority < 8; priority++)
        if (pfc->pfc_en & BIT(priority))
            classes |= BIT(dcb->ets.prio_tc[priority]);
    if (!host_may_write(dcb) || (dcb->driver == BNXT && (!dcb->has_ets || hweight8(classes) > lossless_classes(dcb))))
        return -EINVAL;
    if (forgets_pfc || dcb->pfc == pfc->pfc_en)
        return 0;
    dcb->pfc = pfc->pfc_en;
    if (dcb->driver == MLX5 || dcb->driver == ICE)
        cycle_link(netdev);
    return 0;
}

static int refusal_of_entry(const struct lab_dcb* dcb, const struct dcb_app* app) {
    if (!host_may_write(dcb))
        return -EINVAL;
    if (app->selector != IEEE_8021QAZ_APP_SEL_DSCP)
        return dcb->driver == MLX5 || dcb->driver == ICE ? -EINVAL : 0;
    if (!dscp_room)
        return dcb->driver == BNXT ? -ENOTSUPP : -EOPNOTSUPP;
    return app->protocol >= CODE_POINTS || (dcb->driver == ICE && app->priority >= traffic_classes) ? -EINVAL : 0;
}

static int set_app(struct net_device* netdev, struct dcb_app* app) {
    struct lab_dcb* dcb = dcb_of(netdev);
    int error = refusal_of_entry(dcb, app);

    labcore_write_setting();
    if (error || app->selector != IEEE_8021QAZ_APP_SEL_DSCP)
        return error ?: dcb_ieee_setapp(netdev, app);
    if (dcb->mapped & BIT_ULL(app->protocol)) {
        struct dcb_app old = {app->selector, dcb->priority_of[app->protocol], app->protocol};

        if (dcb->driver == ICE)
            return -EINVAL;
        if (dcb->driver == MLX5)
            dcb_ieee_delapp(netdev, &old);
    } else if (hweight64(dcb->mapped) >= dscp_room) {
        return -EIO;
    }
    error = dcb_ieee_setapp(netdev, app);
    if (error)
        return error;
    // ice answers 1 for "the card did not change".
    if (fails_late)
        return dcb->driver == ICE ? 1 : -EIO;
    if (dcb->driver == ICE && !dcb->mapped)
        set_default_table(dcb);
    if (dcb->driver == ICE || (dcb->driver == MLX5 && !dcb->mapped))
        cycle_link(netdev);
    dcb->mapped |= BIT_ULL(app->protocol);
    dcb->priority_of[app->protocol] = app->priority;
    return 0;
}

static int delete_app(struct net_device* netdev, struct dcb_app* app) {
    struct lab_dcb* dcb = dcb_of(netdev);
    int error = refusal_of_entry(dcb, app) ?: dcb_ieee_delapp(netdev, app);

    labcore_write_setting();
    if (error || app->selector != IEEE_8021QAZ_APP_SEL_DSCP)
        return error;
    dcb->mapped &= ~BIT_ULL(app->protocol);
    dcb->priority_of[app->protocol] = dcb->driver == ICE ? app->protocol % 8 : 0;
    if (dcb->driver == ICE && !dcb->mapped)
        dcb->pfc = 0;
    if (dcb->driver == ICE || (dcb->driver == MLX5 && !dcb->mapped))
        cycle_link(netdev);
    return 0;
}

static u8 get_dcbx(struct net_device* netdev) {
    return dcb_of(netdev)->dcbx ?: dcbx;
}

static u8 set_dcbx(struct net_device* netdev, u8 mode) {
    dcb_of(netdev)->dcbx = mode;
    return 0;
}

static int get_maxrate(struct net_device* netdev, struct ieee_maxrate* maxrate) {
    *maxrate = dcb_of(netdev)->maxrate;
    return 0;
}

static int set_maxrate(struct net_device* netdev, struct ieee_maxrate* maxrate) {
    dcb_of(netdev)->maxrate = *maxrate;
    return 0;
}

static int get_buffer(struct net_device* netdev, struct dcbnl_buffer* buffer) {
    *buffer = dcb_of(netdev)->buffer;
    buffer->total_size = 1 << 20;
    return 0;
}

static int set_buffer(struct net_device* netdev, struct dcbnl_buffer* buffer) {
    dcb_of(netdev)->buffer = *buffer;
    return 0;
}

static const struct dcbnl_rtnl_ops dcb_ops = {.ieee_getets = get_ets,
                                              .ieee_setets = set_ets,
                                              .ieee_getpfc = get_pfc,
                                              .ieee_setpfc = set_pfc,
                                              .ieee_setapp = set_app,
                                              .ieee_delapp = delete_app,
                                              .ieee_getmaxrate = get_maxrate,
                                              .ieee_setmaxrate = set_maxrate,
                                              .dcbnl_getbuffer = get_buffer,
                                              .dcbnl_setbuffer = set_buffer,
                                              .setdcbx = set_dcbx,
                                              .getdcbx = get_dcbx};

// The kernel then stores the entries, and the card never hears of them.
static const struct dcbnl_rtnl_ops dcb_ops_without_table = {.ieee_getets = get_ets,
                                                            .ieee_setets = set_ets,
                                                            .ieee_getpfc = get_pfc,
                                                            .ieee_setpfc = set_pfc,
                                                            .getdcbx = get_dcbx};

static ssize_t link_cycles_show(struct device* device, struct device_attribute* file, char* text) {
    return sysfs_emit(text, "%d\n", dcb_of(to_net_dev(device))->link_cycles);
}
static DEVICE_ATTR_RO(link_cycles);

// "pcp", or the priority of each code point.
static ssize_t table_show(struct device* device, struct device_attribute* file, char* text) {
    const struct lab_dcb* dcb = dcb_of(to_net_dev(device));
    char digits[CODE_POINTS + 1] = "pcp";
    int dscp;

    for (dscp = 0; dscp < CODE_POINTS && dcb->mapped; dscp++)
        digits[dscp] = '0' + dcb->priority_of[dscp];
    return sysfs_emit(text, "%s\n", digits);
}
static DEVICE_ATTR_RO(table);

static struct attribute* card_files[] = {&dev_attr_link_cycles.attr, &dev_attr_table.attr, NULL};
static const struct attribute_group card_directory = {.name = "card", .attrs = card_files};

static void labdcb_get_drvinfo(struct net_device* netdev, struct ethtool_drvinfo* info) {
    strscpy(info->driver, driver_names[dcb_of(netdev)->driver], sizeof(info->driver));
}

// Before the interface is registered.
static int labdcb_attach(struct net_device* netdev) {
    struct lab_dcb* dcb = dcb_of(netdev);
    int mode = sysfs_match_string(mode_names, dcb_driver);

    if (mode < 0)
        return mode;
    dcb->driver = mode;
    if (mode == MLX5)
        set_default_table(dcb);
    netdev->dcbnl_ops = mode == MLX4 || mode == STRANGER ? &dcb_ops_without_table : &dcb_ops;
    netdev->sysfs_groups[0] = &card_directory;
    return 0;
}
