#include "host/rdma/verbs.h"

#include "base/log.h"
#include "base/shared_library.h"
#include "host/rdma/devices.h"

#include <fcntl.h>
#include <infiniband/verbs.h>

#define VERBS(function) LIBRARY_FUNCTION("libibverbs.so.1", function)

namespace rdma_stack {
namespace {

void free_device_list(ibv_device** list) {
    VERBS(ibv_free_device_list)(list);
}

void close_device(ibv_context* context) {
    VERBS(ibv_close_device)(context);
}

// libibverbs and its providers print warnings straight to stderr, which would spoil `check --quiet`.
class MutedStderr {
public:
    MutedStderr() : saved_(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)) {
        if (const Fd null = Root().open("/dev/null", O_WRONLY); null && saved_)
            dup2(null.get(), STDERR_FILENO);
    }
    ~MutedStderr() {
        if (saved_)
            dup2(saved_.get(), STDERR_FILENO);
    }

private:
    Fd saved_;
};

std::optional<int> bytes_of(ibv_mtu mtu) {
    return mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 ? std::optional(128 << mtu) : std::nullopt;
}

std::map<int, PortMtu> query_ports(const Root& root, ibv_device* device) {
    std::map<int, PortMtu> ports;
    const Handle<ibv_context, close_device> context(VERBS(ibv_open_device)(device));
    if (!context)
        return ports;
    for (const int number : list_ports(root, device->name)) {
        // The exported function fills the older, shorter form of the structure, which has both MTUs.
        ibv_port_attr attributes{};
        auto* older = reinterpret_cast<_compat_ibv_port_attr*>(&attributes);
        if (number <= UINT8_MAX && VERBS(ibv_query_port)(context.get(), static_cast<std::uint8_t>(number), older) == 0)
            ports[number] = {bytes_of(attributes.active_mtu), bytes_of(attributes.max_mtu)};
    }
    return ports;
}

} // namespace

VerbsView read_verbs(const Root& root, const Strings& devices_to_open) {
    VerbsView view;
    if (!root.live())
        return view;
    try {
        const MutedStderr muted;
        const auto get_device_list = VERBS(ibv_get_device_list);
        view.access = VerbsView::Access::listed;
        if (!root.exists("/sys/class/infiniband_verbs"))
            return view;
        const Handle<ibv_device*, free_device_list> list(get_device_list(nullptr));
        for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device) {
            const std::string name = (*device)->name;
            view.devices[name] =
                contains(devices_to_open, name) ? query_ports(root, *device) : std::map<int, PortMtu>();
        }
    } catch (const Error& error) {
        log_debug(error.what());
        view.access = VerbsView::Access::no_library;
    }
    return view;
}

} // namespace rdma_stack
