#include "watch/udev_events.h"

#include "base/error.h"

#include <cerrno>

namespace rdma_stack {

UdevEvents::UdevEvents() {
    constexpr const char* failure = "cannot listen to udev";
    if (!monitor_)
        throw Error(failure, errno);
    for (const char* subsystem : {"infiniband", "pci"})
        check_result(udev_monitor_filter_add_match_subsystem_devtype(monitor_.get(), subsystem, nullptr), failure);
    check_result(udev_monitor_enable_receiving(monitor_.get()), failure);
}

void UdevEvents::add_to(UdevNews& news) {
    while (const Handle<udev_device, udev_device_unref> device{udev_monitor_receive_device(monitor_.get())}) {
        const bool is_left = udev_device_get_property_value(device.get(), "RDMA_STACK_FOUND") != nullptr;
        if (std::string_view(udev_device_get_subsystem(device.get())) == "infiniband")
            news.devices[udev_device_get_sysname(device.get())] |= is_left;
        else
            news.has_left_function |= is_left;
    }
    news.has_overflowed = errno == ENOBUFS;
}

} // namespace rdma_stack
