#include "inspect/readiness.h"

namespace rdma_stack {
namespace {

// sysfs announces no change of a port's state, and the interfaces that do would pin the modules.
constexpr Milliseconds poll_interval = 100;

// The host at one moment.
class Look {
public:
    Look(const Root& root, const WaitRequest& request)
        : root_(root), request_(request), netdevs_(root),
          addresses_(request.address ? read_link_addresses(root) : std::vector<LinkAddress>()) {}

    void examine(std::span<const Selector> selector, Readiness& result) {
        const auto devices = select_ports(root_, selector);
        if (devices.empty())
            return result.obstacles.push_back(cat(no_match_message(root_, selector),
                                                  "\nIf a device is missing, its driver may not be loaded: "
                                                  "see rdma-stack check."));
        const LinkScope scope =
            request_.address && !selector.empty() ? LinkScope(root_, netdevs_, selector[0]) : LinkScope();
        Strings obstacles;
        bool any_ready = false;
        for (const SelectedDevice& device : devices) {
            if (device.ports.empty())
                obstacles.push_back(cat(printable(device.name), " has no readable port"));
            for (const int number : device.ports) {
                const PortId port{device.name, number};
                if (const auto obstacle = obstacle_of(port, scope)) {
                    obstacles.push_back(printable(cat(port_name(port), ' ', *obstacle)));
                    continue;
                }
                any_ready = true;
                if (!contains(result.ready_ports, port))
                    result.ready_ports.push_back(port);
            }
        }
        if (request_.all || !any_ready)
            for (const std::string& obstacle : obstacles)
                if (!contains(result.obstacles, obstacle))
                    result.obstacles.push_back(obstacle);
    }

private:
    std::optional<std::string> obstacle_of(const PortId& id, const LinkScope& scope) {
        PortStatus port{id, read_port_state(root_, id)};
        if (is_active(port.state) && (!request_.address || has_address(id, scope)))
            return std::nullopt;
        port.protocol = read_protocol(root_, id.device, id.number);
        port.netdev = netdevs_.main_link(id);
        if (is_active(port.state) && port.netdev)
            return cat("is active, but ", scope.links().empty() ? *port.netdev : scope.links()[0],
                       " has no IP address. Check its network configuration.");
        if (is_active(port.state))
            return "is active, but has no network interface. See rdma-stack check.";
        port.physical = read_physical_state(root_, id);
        const Explanation why = explain_inactive(port);
        return cat(why.cause, ". ", why.advice);
    }

    bool has_address(const PortId& port, const LinkScope& scope) {
        for (const LinkAddress& address : addresses_of(netdevs_, port, addresses_))
            if (scope.covers(address.link))
                return true;
        // A copy of a host may record its addresses only as RoCE GIDs.
        const auto gids = root_.live() ? std::vector<GidEntry>() : read_gids(root_, port);
        return std::ranges::any_of(gids, [&](const GidEntry& entry) {
            return entry.type == "roce-v2" && scope.covers(entry.netdev) && !entry.gid.is_link_local();
        });
    }

    const Root& root_;
    const WaitRequest& request_;
    Netdevs netdevs_;
    std::vector<LinkAddress> addresses_;
};

Readiness read_readiness(const Root& root, const WaitRequest& request) {
    Readiness result;
    Look look(root, request);
    if (request.selectors.empty())
        look.examine({}, result);
    for (const Selector& selector : request.selectors)
        look.examine({&selector, 1}, result);
    return result;
}

} // namespace

Readiness wait_for_ports(const Root& root, const WaitRequest& request, Milliseconds timeout) {
    const Milliseconds deadline = monotonic_now() + timeout;
    for (;;) {
        const Milliseconds started = monotonic_now();
        Readiness seen = read_readiness(root, request);
        if (seen.obstacles.empty() || started >= deadline)
            return seen;
        // With many ports a look takes long. Leave the firmware alone for most of the time.
        const Milliseconds now = monotonic_now();
        const Milliseconds pause = std::clamp<Milliseconds>(4 * (now - started), poll_interval, 10 * poll_interval);
        sleep_for(std::clamp<Milliseconds>(deadline - now, 0, pause));
    }
}

} // namespace rdma_stack
