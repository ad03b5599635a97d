#include "restart/access/link_managers.h"

#include "base/retry.h"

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

constexpr const char* top_object = "/org/freedesktop/NetworkManager";

std::string device_object(DbusService& bus, const std::string& link) {
    return DbusService::text_in(bus.call(top_object, "", "GetDeviceByIpIface", "s", {link}));
}

uint32_t number_in(const DbusService::Reply& reply) {
    uint32_t number = 0;
    sd_bus_message_read(reply.get(), "u", &number);
    return number;
}

// From NetworkManager's D-Bus interface.
constexpr uint32_t configured_by_others = 0x80;
constexpr uint32_t device_disconnected = 30;
constexpr uint32_t device_activated = 100;

} // namespace

LinkManagers::LinkManagers(const Root& root) : root_(root) {
    if (is_running(root, network_manager))
        attempt([&] { network_manager_.emplace(DbusService::to_network_manager()); });
}

// Whether it answered. Its usual refusal is "no such object".
bool LinkManagers::ask(const std::function<void(DbusService&)>& question) {
    try {
        if (network_manager_)
            question(*network_manager_);
        return network_manager_.has_value();
    } catch (const Error& error) {
        if (error.code() == ETIMEDOUT)
            network_manager_.reset();
        return false;
    }
}

LinkManager LinkManagers::of(const std::string& link, int index) {
    if (is_running(root_, networkd) && networkd_state(root_, index).starts_with("configur"))
        return {networkd};
    LinkManager manager;
    ask([&](DbusService& bus) {
        const std::string active =
            DbusService::text_in(bus.property(device_object(bus, link), ".Device", "ActiveConnection"));
        if ((number_in(bus.property(active, ".Connection.Active", "StateFlags")) & configured_by_others) == 0)
            manager = {network_manager, DbusService::text_in(bus.property(active, ".Connection.Active", "Uuid"))};
    });
    return manager;
}

ManagerProgress LinkManagers::progress(const LinkManager& manager, const std::string& link, int index) {
    if (!is_running(root_, manager.name))
        return ManagerProgress::done;
    if (manager.name == networkd)
        return contains(words("configured failed"), networkd_state(root_, index)) ? ManagerProgress::done
                                                                                  : ManagerProgress::working;
    uint32_t state = 0;
    ask([&](DbusService& bus) { state = number_in(bus.property(device_object(bus, link), ".Device", "State")); });
    if (!network_manager_ || state >= device_activated)
        return ManagerProgress::done;
    return state <= device_disconnected ? ManagerProgress::idle : ManagerProgress::working;
}

bool LinkManagers::activate(const LinkManager& manager, const std::string& link) {
    // A profile may be what makes its link.
    std::string device = "/";
    ask([&](DbusService& bus) { device = device_object(bus, link); });
    return ask([&](DbusService& bus) {
        const DbusService::Reply profile =
            bus.call(cat(top_object, "/Settings"), ".Settings", "GetConnectionByUuid", "s", {manager.profile});
        bus.call(top_object, "", "ActivateConnection", "ooo", {DbusService::text_in(profile), device, "/"});
    });
}

} // namespace rdma_stack
