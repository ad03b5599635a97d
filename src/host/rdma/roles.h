#pragma once

#include "host/rdma/ports.h"

#include <map>

namespace rdma_stack {

enum class Role {
    // A job can use it.
    data,
    // A plane of an SMI sub-device, or a function that only manages NVLink switches.
    management,
    // An Ethernet port with no RoCE: a switchdev port, or a card with RoCE off.
    representor,
};

inline constexpr Role all_roles[] = {Role::data, Role::management, Role::representor};

// As spelled above.
std::string_view role_name(Role role);

// Goes only by what holds from the moment that a device appears. The verbs file and the CM bit of cap_mask also tell an
// SMI device from its parent, but the parent lacks both until ib_uverbs and ib_cm have seen it.
// Reads what a device's ports share only once, so make a new one when devices may have changed.
class Roles {
public:
    explicit Roles(Root root) : root_(std::move(root)) {}

    Role of(const PortId& port);
    // It has a port for each representor that it could have, often hundreds, and no other. Reads only the first.
    bool is_switchdev(const std::string& device);

private:
    Root root_;
    std::map<std::string, bool> switchdev_devices_;
    std::map<std::string, bool> management_devices_;
};

// Such a device shows its parent's description, so it must not be given one.
bool is_smi_device(const Root& root, const std::string& device);

// Only root can read VPD, and slowly. This reads that of the device's card once in a boot, and notes for all users what
// it says of the role and of Data Direct. It does nothing where it cannot.
void note_card_role(const Root& root, const std::string& device);

} // namespace rdma_stack
