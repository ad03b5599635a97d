#include "restart/capture/link_managers.h"

#include <systemd/sd-bus.h>

namespace rdma_stack {
namespace {

// Both leave their state files behind when they stop. Asking over D-Bus could start them.
bool is_running(const Root& root, std::string_view service) {
    return root.link_target(cat("/run/systemd/units/invocation:", service, ".service")).has_value();
}

std::string networkd_state(const Root& root, int index) {
    const std::string text = root.read(cat("/run/systemd/netif/links/", index)).value_or("");
    for (const std::string_view line : words(text, "\n"))
        if (line.starts_with("ADMIN_STATE="))
            return cat(line.substr(line.find('=') + 1));
    return "";
}

// Any failure reads as "no such object": an empty text or zero.
class NetworkManagerBus {
public:
    NetworkManagerBus() { sd_bus_open_system(Out(bus_)); }

    std::string device(const std::string& link) { return call("", "", "GetDeviceByIpIface", "s", link.c_str()); }

    template <class... Arguments>
    std::string call(const char* object, const char* interface, const char* method, const char* types,
                     Arguments... arguments) {
        Reply reply;
        sd_bus_call_method(bus_.get(), service, cat("/org/freedesktop/NetworkManager", object).c_str(),
                           cat(service, interface).c_str(), method, nullptr, Out(reply), types, arguments...);
        return read<const char*>(reply, "o", "");
    }

    std::string text(const std::string& object, const char* interface, const char* name, const char* type) {
        return read<const char*>(property(object, interface, name, type), type, "");
    }

    uint32_t number(const std::string& object, const char* interface, const char* name) {
        return read<uint32_t>(property(object, interface, name, "u"), "u", 0);
    }

private:
    using Reply = Handle<sd_bus_message, sd_bus_message_unref>;
    static constexpr const char* service = "org.freedesktop.NetworkManager";

    template <class T>
    static T read(const Reply& reply, const char* type, T value) {
        if (reply)
            sd_bus_message_read(reply.get(), type, &value);
        return value;
    }

    Reply property(const std::string& object, const char* interface, const char* name, const char* type) {
        Reply reply;
        sd_bus_get_property(bus_.get(), service, object.c_str(), cat(service, interface).c_str(), name, nullptr,
                            Out(reply), type);
        return reply;
    }

    Handle<sd_bus, sd_bus_flush_close_unref> bus_;
};

// From NetworkManager's D-Bus interface.
constexpr uint32_t configured_by_others = 0x80;
constexpr uint32_t device_disconnected = 30;
constexpr uint32_t device_activated = 100;

} // namespace

LinkManager read_link_manager(const Root& root, const std::string& link, int index) {
    if (is_running(root, networkd) && networkd_state(root, index).starts_with("configur"))
        return {networkd};
    if (!is_running(root, network_manager))
        return {};
    NetworkManagerBus bus;
    const std::string active = bus.text(bus.device(link), ".Device", "ActiveConnection", "o");
    const std::string profile = bus.text(active, ".Connection.Active", "Uuid", "s");
    if (profile.empty() || (bus.number(active, ".Connection.Active", "StateFlags") & configured_by_others) != 0)
        return {};
    return {network_manager, profile};
}

ManagerProgress read_manager_progress(const Root& root, const LinkManager& manager, const std::string& link,
                                      int index) {
    if (!is_running(root, manager.name))
        return ManagerProgress::done;
    if (manager.name == networkd)
        return contains(words("configured failed"), networkd_state(root, index)) ? ManagerProgress::done
                                                                                 : ManagerProgress::working;
    NetworkManagerBus bus;
    const uint32_t state = bus.number(bus.device(link), ".Device", "State");
    if (state <= device_disconnected)
        return ManagerProgress::idle;
    return state >= device_activated ? ManagerProgress::done : ManagerProgress::working;
}

bool activate_profile(const LinkManager& manager, const std::string& link) {
    NetworkManagerBus bus;
    const std::string profile = bus.call("/Settings", ".Settings", "GetConnectionByUuid", "s", manager.profile.c_str());
    const std::string device = bus.device(link);
    return !bus.call("", "", "ActivateConnection", "ooo", profile.c_str(), device.empty() ? "/" : device.c_str(), "/")
                .empty();
}

} // namespace rdma_stack
