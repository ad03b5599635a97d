#include "apply/duties.h"

namespace rdma_stack {

Duties duties_of_hook(std::string_view hook, const UdevEvent& event) {
    constexpr Stages only_settings{.load = false, .describe = false};
    if (hook == "background")
        return {caller::service};
    if (hook != "udev")
        return {caller::bystander};
    // These may unblock work for any device.
    if (event.action == "remove" || event.subsystem == "module")
        return {caller::bystander, only_settings};
    if (event.subsystem == "net")
        return {caller::udev, only_settings};
    // The devices of a PCI function bring events of their own.
    if (event.subsystem == "pci")
        return {caller::udev, {.settings = false}};
    return {caller::udev};
}

} // namespace rdma_stack
