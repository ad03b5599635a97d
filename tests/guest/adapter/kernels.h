// SPDX-License-Identifier: GPL-2.0
// What differs on Debian 11's Linux 5.10. It has no auxiliary bus, so layered=1 fails there.
#pragma once

#include <linux/device.h>
#include <linux/version.h>

#define OLD_KERNEL (LINUX_VERSION_CODE < KERNEL_VERSION(5, 11, 0))

#if OLD_KERNEL
typedef u8 port_number;

struct auxiliary_device {
    struct device dev;
    const char* name;
    u32 id;
};

struct auxiliary_device_id {
    char name[32];
};

struct auxiliary_driver {
    const char* name;
    const struct auxiliary_device_id* id_table;
    int (*probe)(struct auxiliary_device*, const struct auxiliary_device_id*);
    void (*remove)(struct auxiliary_device*);
};

static inline int no_auxiliary_bus(void* unused) {
    return -ENODEV;
}

#define to_auxiliary_dev(device) container_of(device, struct auxiliary_device, dev)
#define auxiliary_device_init no_auxiliary_bus
#define auxiliary_device_add no_auxiliary_bus
#define auxiliary_device_delete no_auxiliary_bus
#define auxiliary_device_uninit no_auxiliary_bus
#define auxiliary_driver_register no_auxiliary_bus
#define auxiliary_driver_unregister no_auxiliary_bus
#else
#include <linux/auxiliary_bus.h>

typedef u32 port_number;
#endif
