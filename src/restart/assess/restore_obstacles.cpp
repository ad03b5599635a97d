#include "base/retry.h"
#include "host/rdma/roles.h"
#include "restart/access/routes.h"
#include "restart/assess/obstacles.h"

#include <linux/devlink.h>
#include <linux/genetlink.h>

namespace rdma_stack {
namespace {

// False where devlink or the function's driver knows no such mode.
bool devlink_says_switchdev(const BusDevice& function) {
    using Request = Message<genlmsghdr>;
    bool switchdev = false;
    try_to([&] {
        Netlink kernel(NETLINK_GENERIC);
        const auto ask = [&](uint16_t family, uint8_t command, const Attributes& question) {
            const Request request{{.cmd = command, .version = 1}, question};
            return Request::parse(kernel.request(family, 0, request.bytes(), "cannot ask devlink").at(0)).attributes;
        };
        const Attributes family =
            ask(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, Attributes().set_text(CTRL_ATTR_FAMILY_NAME, DEVLINK_GENL_NAME));
        const Attributes eswitch = ask(
            from_bytes<uint16_t>(family.raw(CTRL_ATTR_FAMILY_ID)), DEVLINK_CMD_ESWITCH_GET,
            Attributes().set_text(DEVLINK_ATTR_BUS_NAME, "pci").set_text(DEVLINK_ATTR_DEV_NAME, cat(function.name())));
        switchdev = from_bytes<uint16_t>(eswitch.raw(DEVLINK_ATTR_ESWITCH_MODE)) == DEVLINK_ESWITCH_MODE_SWITCHDEV;
    });
    return switchdev;
}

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
