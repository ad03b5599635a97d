// SPDX-License-Identifier: GPL-2.0
// A module from outside the RDMA stack that holds the adapter's driver, as nvidia_peermem holds ib_core.
#include <linux/module.h>

#include "labcore.h"

static int __init start(void) {
    labhca_register_peer();
    return 0;
}

static void __exit stop(void) {}

module_init(start);
module_exit(stop);

MODULE_DESCRIPTION("An outside user of the test adapter's driver");
MODULE_LICENSE("GPL");
