// SPDX-License-Identifier: GPL-2.0
// An InfiniBand adapter with no wire, bound to QEMU's pci-testdev. It is enough of a verbs provider for the real
// ib_core, ib_umad and ib_ipoib to attach. On a layered labcore it can be a RoCE adapter instead.
// Tests steer it through /sys/module/labhca/parameters.
#include <linux/debugfs.h>
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/version.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>
#include <rdma/ib_verbs.h>

#include "kernels.h"
#include "labcore.h"

#define PKEYS 2
#define GIDS (switchdev ? 0 : roce ? 16 : 1)

struct lab_hca {
    struct ib_device ib;
    struct list_head link;
    // tc/1/traffic_class, as NVIDIA's driver has it.
    struct kobject *tc, *tc_port;
    struct kobj_attribute tc_file;
    int traffic_class;
    // In debugfs, bnxt_re/FUNCTION/cc_config/tos_dscp.
    struct dentry* debug_directory;
    u8 tos_dscp;
};

struct lab_cq {
    struct ib_cq ib;
    struct list_head flushed;
};

struct lab_qp {
    struct ib_qp ib;
    enum ib_qp_state state;
    struct list_head posted;
};

struct lab_receive {
    struct list_head link;
    struct ib_qp* qp;
    u64 id;
};

struct lab_pd {
    struct ib_pd ib;
};

struct lab_ah {
    struct ib_ah ib;
};

static struct dentry* debug_root;
static LIST_HEAD(adapters);
static DEFINE_MUTEX(adapters_lock);
static DEFINE_SPINLOCK(receives_lock);

static int writes;
module_param(writes, int, 0644);
MODULE_PARM_DESC(writes, "Descriptions written so far; each would be a trap to the subnet manager");

static int fail_writes;
module_param(fail_writes, int, 0644);
MODULE_PARM_DESC(fail_writes, "1 fails description writes with EIO; a larger value is the errno to fail with");

static int stalled_slot;
module_param(stalled_slot, int, 0644);
MODULE_PARM_DESC(stalled_slot, "Description writes to the adapter in this slot hang until the value changes");

static int stuck_slot;
module_param(stuck_slot, int, 0644);
MODULE_PARM_DESC(stuck_slot, "Port queries to the adapter in this slot hang until the value changes");

static int ports = 1;
module_param(ports, int, 0444);
MODULE_PARM_DESC(ports, "Ports of each InfiniBand adapter");

static bool roce;
module_param(roce, bool, 0444);
MODULE_PARM_DESC(roce, "Run RoCE on the Ethernet ports of a layered labcore");

static bool switchdev;
module_param(switchdev, bool, 0444);
MODULE_PARM_DESC(switchdev, "With roce=1: the port is a representor, with no GID table and no RoCE");

static int width = IB_WIDTH_4X;
module_param(width, int, 0644);
MODULE_PARM_DESC(width, "Link width: 1 is 1X, 2 is 4X");

static int fail_probe;
module_param(fail_probe, int, 0644);
MODULE_PARM_DESC(fail_probe, "1 fails every probe, so that the module loads and no device appears");

static int link_downed;
module_param(link_downed, int, 0644);
MODULE_PARM_DESC(link_downed, "That counter of every port. It rises when port_state goes down");

static int symbol_error;
module_param(symbol_error, int, 0644);
MODULE_PARM_DESC(symbol_error, "That counter of every port");

static int port_state = IB_PORT_INIT;

static int set_port_state(const char* text, const struct kernel_param* parameter) {
    struct ib_event event = {.element.port_num = 1};
    struct lab_hca* hca;
    int before = port_state;
    int error = param_set_int(text, parameter);

    if (error || port_state == before)
        return error;
    if (port_state == IB_PORT_DOWN)
        link_downed++;
    event.event = port_state == IB_PORT_ACTIVE ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR;
    mutex_lock(&adapters_lock);
    list_for_each_entry(hca, &adapters, link) {
        event.device = &hca->ib;
        ib_dispatch_event(&event);
    }
    mutex_unlock(&adapters_lock);
    return 0;
}

static const struct kernel_param_ops port_state_ops = {.set = set_port_state, .get = param_get_int};
module_param_cb(port_state, &port_state_ops, &port_state, 0644);
MODULE_PARM_DESC(port_state, "State of every port: 1 is down, 2 is init, 4 is active");

static int query_device(struct ib_device* device, struct ib_device_attr* attr, struct ib_udata* udata) {
    attr->max_qp = attr->max_cq = attr->max_pd = attr->max_mr = attr->max_ah = 1024;
    attr->max_qp_wr = attr->max_cqe = 16384;
    attr->max_send_sge = attr->max_recv_sge = 32;
    attr->max_pkeys = PKEYS;
    attr->sys_image_guid = device->node_guid;
    return 0;
}

static int modify_device(struct ib_device* device, int mask, struct ib_device_modify* change) {
    while (PCI_SLOT(to_pci_dev(device->dev.parent)->devfn) == READ_ONCE(stalled_slot) && stalled_slot)
        msleep(50);
    if (fail_writes)
        return fail_writes == 1 ? -EIO : -fail_writes;
    mutex_lock(&adapters_lock);
    memcpy(device->node_desc, change->node_desc, IB_DEVICE_NODE_DESC_MAX);
    writes++;
    pr_info("labhca: %s described as \"%*pE\"\n", dev_name(&device->dev),
            (int)strnlen(device->node_desc, IB_DEVICE_NODE_DESC_MAX), device->node_desc);
    mutex_unlock(&adapters_lock);
    return 0;
}

static int query_port(struct ib_device* device, port_number port, struct ib_port_attr* attr) {
    while (PCI_SLOT(to_pci_dev(device->dev.parent)->devfn) == READ_ONCE(stuck_slot) && stuck_slot)
        msleep(50);
    attr->state = port_state;
    attr->phys_state = port_state == IB_PORT_DOWN ? IB_PORT_PHYS_STATE_POLLING : IB_PORT_PHYS_STATE_LINK_UP;
    attr->max_mtu = attr->active_mtu = IB_MTU_4096;
    attr->gid_tbl_len = GIDS;
    attr->pkey_tbl_len = PKEYS;
    attr->active_width = width;
    attr->active_speed = IB_SPEED_EDR;
    attr->lid = port_state == IB_PORT_ACTIVE ? 7 : 0;
    attr->sm_lid = port_state == IB_PORT_ACTIVE;
    return 0;
}

// The kernel's counters/ directory asks this. Like a real port's, the counters stick at their maximum.
static int process_mad(struct ib_device* device, int flags, port_number port, const struct ib_wc* completion,
                       const struct ib_grh* route, const struct ib_mad* request, struct ib_mad* reply, size_t* size,
                       u16* pkey_index) {
    struct ib_pma_portcounters* counters = (void*)((struct ib_pma_mad*)reply)->data;

    if (request->mad_hdr.mgmt_class != IB_MGMT_CLASS_PERF_MGMT || request->mad_hdr.attr_id != IB_PMA_PORT_COUNTERS)
        return IB_MAD_RESULT_FAILURE;
    memset(counters, 0, sizeof(*counters));
    counters->link_downed_counter = min(link_downed, 255);
    counters->symbol_error_counter = cpu_to_be16(min(symbol_error, 65535));
    return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

static int get_port_immutable(struct ib_device* device, port_number port, struct ib_port_immutable* immutable) {
    immutable->gid_tbl_len = GIDS;
    immutable->pkey_tbl_len = PKEYS;
    immutable->core_cap_flags =
        roce ? RDMA_CORE_PORT_IBA_ROCE | RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP : RDMA_CORE_PORT_IBA_IB;
    immutable->max_mad_size = IB_MGMT_MAD_SIZE;
    if (switchdev)
        *immutable = (struct ib_port_immutable){.pkey_tbl_len = PKEYS, .core_cap_flags = RDMA_CORE_PORT_RAW_PACKET};
    return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device* device, port_number port) {
    return roce ? IB_LINK_LAYER_ETHERNET : IB_LINK_LAYER_INFINIBAND;
}

static int modify_port(struct ib_device* device, port_number port, int mask, struct ib_port_modify* change) {
    return 0;
}

static int query_gid(struct ib_device* device, port_number port, int index, union ib_gid* gid) {
    gid->global.subnet_prefix = cpu_to_be64(0xfe80000000000000ULL);
    gid->global.interface_id = cpu_to_be64(be64_to_cpu(device->node_guid) + port);
    return 0;
}

static int query_pkey(struct ib_device* device, port_number port, u16 index, u16* pkey) {
    *pkey = index ? 0x8001 : 0xffff;
    return 0;
}

static struct lab_cq* to_cq(struct ib_cq* cq) {
    return container_of(cq, struct lab_cq, ib);
}

static struct lab_qp* to_qp(struct ib_qp* qp) {
    return container_of(qp, struct lab_qp, ib);
}

#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 11, 0)
static int create_cq(struct ib_cq* cq, const struct ib_cq_init_attr* attr, struct uverbs_attr_bundle* user) {
#else
static int create_cq(struct ib_cq* cq, const struct ib_cq_init_attr* attr, struct ib_udata* user) {
#endif
    INIT_LIST_HEAD(&to_cq(cq)->flushed);
    return 0;
}

static int destroy_cq(struct ib_cq* cq, struct ib_udata* udata) {
    return 0;
}

// Nothing ever arrives, so the only completions are flushed receives. IPoIB polls for them when a link goes down.
static int poll_cq(struct ib_cq* cq, int room, struct ib_wc* completions) {
    struct lab_receive *receive, *next;
    unsigned long flags;
    int count = 0;

    spin_lock_irqsave(&receives_lock, flags);
    list_for_each_entry_safe(receive, next, &to_cq(cq)->flushed, link) {
        if (count == room)
            break;
        completions[count++] = (struct ib_wc){.wr_id = receive->id, .qp = receive->qp, .status = IB_WC_WR_FLUSH_ERR};
        list_del(&receive->link);
        kfree(receive);
    }
    spin_unlock_irqrestore(&receives_lock, flags);
    return count;
}

static int req_notify_cq(struct ib_cq* cq, enum ib_cq_notify_flags flags) {
    return 0;
}

static int create_qp(struct ib_qp* qp, struct ib_qp_init_attr* attr, struct ib_udata* udata) {
    static atomic_t last_number = ATOMIC_INIT(16);

    qp->qp_num = attr->qp_type <= IB_QPT_GSI ? attr->qp_type : atomic_inc_return(&last_number);
    INIT_LIST_HEAD(&to_qp(qp)->posted);
    return 0;
}

static void set_qp_state(struct ib_qp* qp, enum ib_qp_state state) {
    struct list_head* flushed = &to_cq(qp->recv_cq)->flushed;
    struct lab_receive *receive, *next;
    unsigned long flags;

    spin_lock_irqsave(&receives_lock, flags);
    to_qp(qp)->state = state;
    if (state == IB_QPS_ERR || state == IB_QPS_RESET)
        list_splice_tail_init(&to_qp(qp)->posted, flushed);
    list_for_each_entry_safe(receive, next, flushed, link) {
        if (state == IB_QPS_RESET && receive->qp == qp) {
            list_del(&receive->link);
            kfree(receive);
        }
    }
    spin_unlock_irqrestore(&receives_lock, flags);
}

static int modify_qp(struct ib_qp* qp, struct ib_qp_attr* attr, int mask, struct ib_udata* udata) {
    if (mask & IB_QP_STATE)
        set_qp_state(qp, attr->qp_state);
    return 0;
}

static int query_qp(struct ib_qp* qp, struct ib_qp_attr* attr, int mask, struct ib_qp_init_attr* init) {
    attr->qp_state = to_qp(qp)->state;
    return 0;
}

static int destroy_qp(struct ib_qp* qp, struct ib_udata* udata) {
    set_qp_state(qp, IB_QPS_RESET);
    return 0;
}

#if OLD_KERNEL
// There the driver allocates its queue pairs.
static struct ib_qp* allocate_qp(struct ib_pd* pd, struct ib_qp_init_attr* attr, struct ib_udata* udata) {
    struct lab_qp* qp = kzalloc(sizeof(*qp), GFP_KERNEL);

    if (!qp)
        return ERR_PTR(-ENOMEM);
    create_qp(&qp->ib, attr, udata);
    return &qp->ib;
}

static int free_qp(struct ib_qp* qp, struct ib_udata* udata) {
    destroy_qp(qp, udata);
    kfree(to_qp(qp));
    return 0;
}
#endif

static int post_send(struct ib_qp* qp, const struct ib_send_wr* request, const struct ib_send_wr** bad) {
    *bad = request;
    return -ENETDOWN;
}

static int post_recv(struct ib_qp* qp, const struct ib_recv_wr* request, const struct ib_recv_wr** bad) {
    for (; request; request = request->next) {
        struct lab_receive* receive = kmalloc(sizeof(*receive), GFP_ATOMIC);
        unsigned long flags;

        if (!receive) {
            *bad = request;
            return -ENOMEM;
        }
        receive->qp = qp;
        receive->id = request->wr_id;
        spin_lock_irqsave(&receives_lock, flags);
        list_add_tail(&receive->link, &to_qp(qp)->posted);
        spin_unlock_irqrestore(&receives_lock, flags);
    }
    return 0;
}

static int keep_pd(struct ib_pd* pd, struct ib_udata* udata) {
    return 0;
}

static int create_ah(struct ib_ah* ah, struct rdma_ah_init_attr* attr, struct ib_udata* udata) {
    return 0;
}

static int destroy_ah(struct ib_ah* ah, u32 flags) {
    return 0;
}

static struct ib_mr* get_dma_mr(struct ib_pd* pd, int access) {
    return kzalloc(sizeof(struct ib_mr), GFP_KERNEL) ?: ERR_PTR(-ENOMEM);
}

static struct ib_mr* reg_user_mr(struct ib_pd* pd, u64 start, u64 length, u64 address, int access,
                                 struct ib_udata* udata) {
    return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr* mr, struct ib_udata* udata) {
    kfree(mr);
    return 0;
}

// Only a driver that has this may be moved to another network namespace.
static void disassociate_ucontext(struct ib_ucontext* context) {}

static const struct ib_device_ops ops = {
    .owner = THIS_MODULE,
    .query_device = query_device,
    .modify_device = modify_device,
    .query_port = query_port,
    .process_mad = process_mad,
    .get_port_immutable = get_port_immutable,
    .get_link_layer = get_link_layer,
    .modify_port = modify_port,
    .query_gid = query_gid,
    .query_pkey = query_pkey,
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .poll_cq = poll_cq,
    .req_notify_cq = req_notify_cq,
#if OLD_KERNEL
    .create_qp = allocate_qp,
    .destroy_qp = free_qp,
#else
    .create_qp = create_qp,
    .destroy_qp = destroy_qp,
    INIT_RDMA_OBJ_SIZE(ib_qp, lab_qp, ib),
#endif
    .modify_qp = modify_qp,
    .query_qp = query_qp,
    .post_send = post_send,
    .post_recv = post_recv,
    .alloc_pd = keep_pd,
    .dealloc_pd = keep_pd,
    .create_ah = create_ah,
    .destroy_ah = destroy_ah,
    .get_dma_mr = get_dma_mr,
    .reg_user_mr = reg_user_mr,
    .dereg_mr = dereg_mr,
    .disassociate_ucontext = disassociate_ucontext,
    INIT_RDMA_OBJ_SIZE(ib_pd, lab_pd, ib),
    INIT_RDMA_OBJ_SIZE(ib_cq, lab_cq, ib),
    INIT_RDMA_OBJ_SIZE(ib_ah, lab_ah, ib),
};

static ssize_t show_traffic_class(struct kobject* directory, struct kobj_attribute* file, char* text) {
    int value = container_of(file, struct lab_hca, tc_file)->traffic_class;

    return value < 0 ? 0 : sysfs_emit(text, "Global tclass=%d\n", value);
}

static ssize_t store_traffic_class(struct kobject* directory, struct kobj_attribute* file, const char* text,
                                   size_t size) {
    labcore_write_setting();
    return kstrtoint(text, 0, &container_of(file, struct lab_hca, tc_file)->traffic_class) ?: size;
}

// Like NVIDIA's driver, only after the device has been announced.
static void add_traffic_class(struct lab_hca* hca) {
    hca->traffic_class = -1;
    hca->tc_file = (struct kobj_attribute)__ATTR(traffic_class, 0644, show_traffic_class, store_traffic_class);
    hca->tc = kobject_create_and_add("tc", &hca->ib.dev.kobj);
    hca->tc_port = kobject_create_and_add("1", hca->tc);
    WARN_ON(sysfs_create_file(hca->tc_port, &hca->tc_file.attr));
}

// `bound` is the function itself, or its auxiliary device.
static int add_adapter(struct device* bound, struct pci_dev* pci) {
    struct lab_hca* hca;
    int error;

    if (fail_probe)
        return -EIO;
    hca = ib_alloc_device(lab_hca, ib);
    if (!hca)
        return -ENOMEM;
    hca->ib.node_type = RDMA_NODE_IB_CA;
    hca->ib.phys_port_cnt = ports;
    hca->ib.num_comp_vectors = 1;
    hca->ib.node_guid = cpu_to_be64(0x0200c90300000000ULL | pci->devfn << 8);
    hca->ib.dev.parent = &pci->dev;
    strscpy(hca->ib.node_desc, "LH100 LabAdapter   Example Technologies", IB_DEVICE_NODE_DESC_MAX);
    ib_set_device_ops(&hca->ib, &ops);
    error = roce ? ib_device_set_netdev(&hca->ib, bound->platform_data, 1) : 0;
    if (!error)
        error = ib_register_device(&hca->ib, "lab_%d", &pci->dev);
    if (error) {
        ib_dealloc_device(&hca->ib);
        return error;
    }
    if (roce)
        add_traffic_class(hca);
    hca->debug_directory = debugfs_create_dir(pci_name(pci), debug_root);
    debugfs_create_u8("tos_dscp", 0600, debugfs_create_dir("cc_config", hca->debug_directory), &hca->tos_dscp);
    dev_set_drvdata(bound, hca);
    mutex_lock(&adapters_lock);
    list_add_tail(&hca->link, &adapters);
    mutex_unlock(&adapters_lock);
    return 0;
}

static void remove_adapter(struct device* bound) {
    struct lab_hca* hca = dev_get_drvdata(bound);

    labcore_wait_for_firmware();
    mutex_lock(&adapters_lock);
    list_del(&hca->link);
    mutex_unlock(&adapters_lock);
    debugfs_remove_recursive(hca->debug_directory);
    kobject_put(hca->tc_port);
    kobject_put(hca->tc);
    ib_unregister_device(&hca->ib);
    ib_dealloc_device(&hca->ib);
}

void labhca_register_peer(void) {}
EXPORT_SYMBOL_GPL(labhca_register_peer);

static int probe_function(struct pci_dev* pci, const struct pci_device_id* id) {
    return add_adapter(&pci->dev, pci);
}

static void remove_function(struct pci_dev* pci) {
    remove_adapter(&pci->dev);
}

static int probe_half(struct auxiliary_device* half, const struct auxiliary_device_id* id) {
    return add_adapter(&half->dev, to_pci_dev(half->dev.parent));
}

static void remove_half(struct auxiliary_device* half) {
    remove_adapter(&half->dev);
}

static const struct pci_device_id functions[] = {{PCI_DEVICE(0x1b36, 0x0005)}, {}};
MODULE_DEVICE_TABLE(pci, functions);

static const struct auxiliary_device_id halves[] = {{.name = "labcore.rdma"}, {}};
MODULE_DEVICE_TABLE(auxiliary, halves);

static struct pci_driver function_driver = {
    .name = "labhca", .id_table = functions, .probe = probe_function, .remove = remove_function};
static struct auxiliary_driver half_driver = {
    .name = "rdma", .id_table = halves, .probe = probe_half, .remove = remove_half};

static int __init start(void) {
    int error;

    debug_root = debugfs_create_dir("bnxt_re", NULL);
    error = labcore_owns_pci() ? auxiliary_driver_register(&half_driver) : pci_register_driver(&function_driver);
    if (error)
        debugfs_remove_recursive(debug_root);
    return error;
}

static void __exit stop(void) {
    if (labcore_owns_pci())
        auxiliary_driver_unregister(&half_driver);
    else
        pci_unregister_driver(&function_driver);
    debugfs_remove_recursive(debug_root);
}

module_init(start);
module_exit(stop);

MODULE_DESCRIPTION("An InfiniBand adapter for tests");
MODULE_LICENSE("GPL");
