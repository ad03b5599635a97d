// SPDX-License-Identifier: GPL-2.0
// The core driver beneath labhca. By default it does nothing, and labhca binds the PCI function as hfi1 does.
// With layered=1 the two are arranged like mlx5_core and mlx5_ib: this module binds the function, gives it an Ethernet
// port, and leaves RDMA to an auxiliary device. All Ethernet ports share one wire.
#include <linux/delay.h>
#include <linux/etherdevice.h>
#include <linux/ethtool.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "kernels.h"
#include "labcore.h"
#include "labdcb.h"
#include "labsettings.h"

#define FIRST_SLOT 6

struct lab_port {
    // First, since labdcb.h finds it as the interface's private data.
    struct lab_dcb dcb;
    struct lab_settings settings;
    struct net_device* netdev;
    struct auxiliary_device* rdma;
    struct list_head link;
    int uplink;
};

static LIST_HEAD(wire);
static DEFINE_MUTEX(wire_lock);

static bool layered;
module_param(layered, bool, 0444);
MODULE_PARM_DESC(layered, "Bind the PCI functions here, and give labhca auxiliary devices");

static int fail_probe;
module_param(fail_probe, int, 0644);
MODULE_PARM_DESC(fail_probe, "1 fails every probe of a PCI function");

static int hang;
module_param(hang, int, 0644);
MODULE_PARM_DESC(hang, "While this is 1, the removal of an RDMA device hangs");

static int queues = 1;
module_param(queues, int, 0444);
MODULE_PARM_DESC(queues, "An option that only a reload can change");

static bool switchdev;
module_param(switchdev, bool, 0444);
MODULE_PARM_DESC(switchdev, "All ports are uplinks of one switch, and only the first function has an RDMA half");

static bool sriov;
module_param(sriov, bool, 0444);
MODULE_PARM_DESC(sriov, "Also bind the function at 01:00.0, and its virtual functions");

static int setting_writes;
module_param(setting_writes, int, 0644);
MODULE_PARM_DESC(setting_writes, "Writes of PFC, a DSCP entry or the traffic class so far; each could reset channels");

static int setting_delay;
module_param(setting_delay, int, 0644);
MODULE_PARM_DESC(setting_delay, "Milliseconds that the next of those writes takes");

void labcore_write_setting(void) {
    int delay = xchg(&setting_delay, 0);

    if (delay)
        msleep(delay);
    setting_writes++;
}
EXPORT_SYMBOL_GPL(labcore_write_setting);

bool labcore_owns_pci(void) {
    return layered;
}
EXPORT_SYMBOL_GPL(labcore_owns_pci);

void labcore_wait_for_firmware(void) {
    while (READ_ONCE(hang))
        msleep(50);
}
EXPORT_SYMBOL_GPL(labcore_wait_for_firmware);

static struct lab_settings* settings_of(struct net_device* netdev) {
    return &((struct lab_port*)netdev_priv(netdev))->settings;
}

static netdev_tx_t transmit(struct sk_buff* frame, struct net_device* from) {
    struct lab_port* port;

    rcu_read_lock();
    list_for_each_entry_rcu(port, &wire, link) {
        struct sk_buff* copy = port->netdev == from ? NULL : skb_copy(frame, GFP_ATOMIC);

        if (copy)
            dev_forward_skb(port->netdev, copy);
    }
    rcu_read_unlock();
    dev_consume_skb_any(frame);
    return NETDEV_TX_OK;
}

// "ip link set LINK carrier off" pulls the cable.
static int change_carrier(struct net_device* netdev, bool on) {
    if (on)
        netif_carrier_on(netdev);
    else
        netif_carrier_off(netdev);
    return 0;
}

static int get_port_name(struct net_device* netdev, char* name, size_t size) {
    snprintf(name, size, "p%d", ((struct lab_port*)netdev_priv(netdev))->uplink);
    return switchdev ? 0 : -EOPNOTSUPP;
}

static int get_switch_id(struct net_device* netdev, struct netdev_phys_item_id* id) {
    *id = (struct netdev_phys_item_id){.id = {0x1a, 0xb0}, .id_len = 2};
    return switchdev ? 0 : -EOPNOTSUPP;
}

// The wire has no filter. Without this, "ip maddr add" is refused.
static void set_receive_mode(struct net_device* netdev) {}

static const struct net_device_ops port_ops = {
    .ndo_set_rx_mode = set_receive_mode,
    .ndo_start_xmit = transmit,
    .ndo_set_mac_address = eth_mac_addr,
    .ndo_change_carrier = change_carrier,
    .ndo_get_phys_port_name = get_port_name,
    .ndo_get_port_parent_id = get_switch_id,
    LAB_FUNCTION_OPS,
};

static const struct ethtool_ops port_ethtool_ops = {.get_drvinfo = labdcb_get_drvinfo, LAB_ETHTOOL_OPS};

static void free_rdma_half(struct device* device) {
    kfree(to_auxiliary_dev(device));
}

static struct auxiliary_device* add_rdma_half(struct pci_dev* pci, struct net_device* netdev) {
    struct auxiliary_device* rdma = kzalloc(sizeof(*rdma), GFP_KERNEL);

    if (!rdma)
        return NULL;
    rdma->name = "rdma";
    rdma->id = pci->bus->number * 1000 + PCI_FUNC(pci->devfn) * 100 + PCI_SLOT(pci->devfn);
    rdma->dev.parent = &pci->dev;
    rdma->dev.platform_data = netdev;
    rdma->dev.release = free_rdma_half;
    if (auxiliary_device_init(rdma)) {
        kfree(rdma);
        return NULL;
    }
    if (auxiliary_device_add(rdma)) {
        auxiliary_device_uninit(rdma);
        return NULL;
    }
    return rdma;
}

static int probe(struct pci_dev* pci, const struct pci_device_id* id) {
    const u8 address[ETH_ALEN] = {0x02, 0x00, 0xc9, 0x03, pci->bus->number, pci->devfn};
    struct net_device* netdev;
    struct lab_port* parent =
        pci->is_virtfn && pci->physfn->driver == pci->driver ? pci_get_drvdata(pci->physfn) : NULL;
    struct lab_port* port;
    int error;

    if (fail_probe)
        return -EIO;
    netdev = devm_alloc_etherdev(&pci->dev, sizeof(*port));
    if (!netdev)
        return -ENOMEM;
    SET_NETDEV_DEV(netdev, &pci->dev);
    netdev->netdev_ops = &port_ops;
    netdev->ethtool_ops = &port_ethtool_ops;
    netdev->max_mtu = 9000;
    eth_hw_addr_set(netdev, address);
    port = netdev_priv(netdev);
    port->netdev = netdev;
    port->uplink = PCI_SLOT(pci->devfn) - FIRST_SLOT;
    error = labdcb_attach(netdev) ?: labsettings_attach(pci, netdev, parent ? parent->netdev : NULL) ?: devm_register_netdev(&pci->dev, netdev);
    if (error)
        return error;
    WARN_ON(sysfs_create_group(&netdev->dev.kobj, &ecn_directory));

    if (!switchdev || port->uplink == 0) {
        port->rdma = add_rdma_half(pci, netdev);
        if (!port->rdma)
            return -ENOMEM;
    }
    pci_set_drvdata(pci, port);
    mutex_lock(&wire_lock);
    list_add_tail_rcu(&port->link, &wire);
    mutex_unlock(&wire_lock);
    return 0;
}

static void remove(struct pci_dev* pci) {
    struct lab_port* port = pci_get_drvdata(pci);

    pci_disable_sriov(pci);
    mutex_lock(&wire_lock);
    list_del_rcu(&port->link);
    mutex_unlock(&wire_lock);
    synchronize_net();
    if (!port->rdma)
        return;
    auxiliary_device_delete(port->rdma);
    auxiliary_device_uninit(port->rdma);
}

// No MODULE_DEVICE_TABLE: udev loads labhca for the function, and this module comes with it.
static const struct pci_device_id ids[] = {{PCI_DEVICE(0x1b36, 0x0005)}, {}};
static struct pci_driver driver = {.name = "labcore",
                                   .id_table = ids,
                                   .probe = probe,
                                   .remove = remove,
                                   .sriov_configure = pci_sriov_configure_simple};

// QEMU's only function with SR-IOV is an NVMe disk.
static const struct pci_device_id ids_with_disk[] = {{PCI_DEVICE(0x1b36, 0x0005)}, {PCI_DEVICE(0x1b36, 0x0010)}, {}};

static int __init start(void) {
    if (sriov)
        driver.id_table = ids_with_disk;
    return layered ? pci_register_driver(&driver) : 0;
}

static void __exit stop(void) {
    if (layered)
        pci_unregister_driver(&driver);
}

module_init(start);
module_exit(stop);

MODULE_DESCRIPTION("The core driver of an adapter for tests");
MODULE_LICENSE("GPL");
