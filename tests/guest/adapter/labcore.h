// SPDX-License-Identifier: GPL-2.0
#pragma once

#include <linux/types.h>

// True when labcore drives the PCI functions, and offers each one's RDMA half on the auxiliary bus.
bool labcore_owns_pci(void);

// Returns once labcore's parameter `hang` is 0. It cannot be interrupted, like a call into stuck firmware.
void labcore_wait_for_firmware(void);

// Counts a write of a RoCE setting in `setting_writes`, and takes `setting_delay` over it.
void labcore_write_setting(void);

// Something for a module above the adapter's to depend on.
void labhca_register_peer(void);
