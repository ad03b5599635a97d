#include "host/rdma/devices.h"
#include "host/rdma/roles.h"
#include "restart/access/devlink.h"
#include "restart/access/routes.h"
#include "restart/assess/obstacles.h"

namespace rdma_stack {
namespace {

// A copy of a host shows the mode only by its representors: as links, or as the ports of one device.
bool is_in_switchdev_mode(const Root& root, const Job& job, const BusDevice& function) {
    const auto is_representor = [&](const Link& link) {
        return link.bus_device == function.path && glob_matches("*pf[0-9]*f*", link.port_name);
    };
    const auto has_representors = [&](const Adapter& adapter) {
        const std::vector<int> ports =
            adapter.bus_device == function.path ? list_ports(root, adapter.name) : std::vector<int>();
        // A card with two ports and RoCE off has that role too.
        return ports.size() > 2 && Roles(root).of({adapter.name, ports.back()}) == Role::representor;
    };
    return std::ranges::any_of(job.links, is_representor) || std::ranges::any_of(job.adapters, has_representors) ||
           (root.live() && devlink_says_switchdev(function));
}

} // namespace

std::vector<Obstacle> restore_obstacles(const Job& job, const Stack& stack, NetNamespaces& namespaces) {
    std::vector<Obstacle> all;
    for (const Link& link : job.links)
        if (!link.can_be_put_back())
            all.push_back({"cannot-restore",
                           cat("the ", link.kind, " link ", link.name, namespaces.suffix(link.id.netns),
                               " stands on an affected link, and that kind cannot be put back"),
                           "delete it, and make it again afterwards"});
    for (const PlacedEntry& placed : job.entries) {
        if (placed.entry.kind != NetEntry::Kind::route || !has_dead_hop(Route::parse(placed.entry.message)))
            continue;
        LinkNames names;
        for (const int index : links_of(placed.entry))
            if (const Link* link = find_link(stack.links, {placed.netns, index}))
                names[index] = link->name;
        all.push_back({"cannot-restore",
                       cat("the ", entry_text(placed.entry, names), namespaces.suffix(placed.netns),
                           " has a dead hop, which cannot be added again"),
                       "bring that hop's link up, or take the hop out of the route"});
    }
    for (const BusDevice& device : job.unbound)
        if (parse_pci_address(device.name()) && is_in_switchdev_mode(namespaces.root(), job, device))
            all.push_back({"cannot-restore",
                           cat(device.name(), " is in switchdev mode, and would return in legacy mode"),
                           "use a narrower scope, or reboot"});
    return all;
}

} // namespace rdma_stack
