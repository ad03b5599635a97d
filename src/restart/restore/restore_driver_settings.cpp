#include "host/system/processes.h"
#include "restart/access/dcb_settings.h"
#include "restart/access/virtual_functions.h"
#include "restart/restore/restore.h"

namespace rdma_stack {
namespace {

void restore_dcb(const Root& root, const Link& port, const Parameters& wanted, Strings& errors) {
    Link now{.name = port.name};
    add_dcb_settings(now);
    const bool differs = std::ranges::any_of(now.driver_settings, [&](const auto& part) {
        return wanted.contains(part.first) && wanted.at(part.first) != part.second;
    });
    // lldpad would write its own again. The comparison waits for that.
    if (differs && !is_running(root, "lldpad"))
        write_dcb_settings(port, wanted, errors);
}

} // namespace

Strings restore_driver_settings(Recovery& host) {
    Strings errors;
    const DeclaredByPort declared = host.declared_for_ports();
    for (const Link& saved : host.job.links) {
        const Link* port = saved.is_port() ? host.now(saved) : nullptr;
        if (port == nullptr)
            continue;
        attempt(errors, [&] {
            host.namespaces.visit(port->id.netns, [&] {
                restore_dcb(host.root, *port, wanted_driver_settings(saved, *port, declared), errors);
                write_function_settings(host.root, *port, saved.driver_settings, errors);
            });
        });
    }
    return errors;
}

void set_up_new_functions(Recovery& host, const BusDevice& parent) {
    host.find_links();
    std::set<int> readdressed;
    // What is refused now is tried again with the links.
    Strings errors;
    for (const Link& saved : host.job.links)
        if (const Link* port = host.now(saved); port != nullptr && saved.is_port() && saved.bus_device == parent.path)
            attempt(errors, [&] {
                host.namespaces.visit(port->id.netns, [&] {
                    readdressed.merge(write_function_settings(host.root, *port, saved.driver_settings, errors));
                });
            });
    for (const int number : readdressed) {
        const std::string path = host.root.resolve(cat(parent.path, "/virtfn", number)).value_or("");
        const BusDevice function = read_bus_device(host.root, path);
        // Before a restart is resumed, a guest may have taken it.
        if (!function.driver.empty() && function.driver.find("vfio") == std::string::npos) {
            unbind_device(host.root, function);
            bind_device(host.root, function);
        }
    }
}

} // namespace rdma_stack
