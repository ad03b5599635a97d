#include "inspect/readiness.h"

#include "inspect/idle_functions.h"

namespace rdma_stack {
namespace {

// sysfs announces no change of a port's state, and the interfaces that do would pin the modules.
constexpr Milliseconds poll_interval = 100;

// What became of the things that one selector matches.
struct Tally {
    Strings obstacles;
    bool any_ready = false;
};

// The host at one moment.
class Look {
public:
    Look(const Root& root, const WaitRequest& request)
        : root_(root), request_(request), netdevs_(root),
          addresses_(request.address ? read_link_addresses(root) : std::vector<LinkAddress>()) {}

    Readiness take(const Config& config) {
        for (const Selector& selector : request_.selectors) {
            std::vector<Selector> entries = each_entry(selector);
            std::erase_if(entries, [&](const Selector& entry) { return is_ruled_out(root_, entry); });
            if (entries.empty())
                report_no_match({&selector, 1});
            for (const Selector& entry : entries)
                examine(entry, request_.all || names_a_group({&selector, 1}));
        }
        const bool plain = request_.selectors.empty();
        if (plain && config.groups.empty())
            examine_host();
        for (const GroupPorts& group :
             request_.needs_groups() ? read_group_ports(root_, config) : std::vector<GroupPorts>()) {
            if (plain)
                examine_entries(group);
            if (asks_for_group(request_.selectors, group.group->name))
                examine_count(group);
        }
        return std::move(result_);
    }

private:
    // Where there is a fabric, an onboard Ethernet port does not end the wait.
    void examine_host() {
        Tally fabric;
        Tally others;
        for (const std::string& device : list_devices(root_)) {
            const std::vector<int> ports = list_ports(root_, device);
            if (ports.empty())
                others.obstacles.push_back(cat(device, " has no readable port"));
            for (const int number : ports) {
                const PortStatus port{{device, number}, {}, read_protocol(root_, device, number)};
                if (netdevs_.role_of(port.id) == Role::data)
                    examine_port(port.id, {}, port.is_managed() ? fabric : others);
            }
        }
        const auto is_empty = [](const Tally& tally) { return !tally.any_ready && tally.obstacles.empty(); };
        // The fabric's driver may come after the onboard one.
        if (is_empty(fabric) && read_vantage(root_) != Vantage::container)
            for (const IdleFunction& function : read_idle_functions(root_, {}))
                fabric.obstacles.push_back(
                    cat("the adapter at ", function.address, " has no RDMA device. See rdma-stack check."));
        if (is_empty(fabric) && is_empty(others))
            report_no_match({});
        conclude(fabric, request_.all);
        if (is_empty(fabric) || request_.all)
            conclude(others, request_.all);
    }

    void examine_entries(const GroupPorts& group) {
        for (std::size_t index = 0; index < group.entries.size(); ++index) {
            const GroupEntry& entry = group.entries[index];
            Tally tally;
            if (entry.ports.empty())
                tally.obstacles.push_back(entry.hint ? "no port was found; " + *entry.hint
                                                     : "no port was found. See rdma-stack check.");
            for (const PortId& port : entry.ports)
                examine_port(port, {}, tally);
            for (std::string& obstacle : tally.obstacles)
                obstacle = cat(membership_name({group.group->name, index, entry.text}), ": ", obstacle);
            conclude(tally, true);
        }
    }

    void examine_count(const GroupPorts& group) {
        const std::size_t found = count_ports(group.entries);
        if (const auto& count = group.group->count; count && found < count->value)
            result_.obstacles.push_back(
                cat("group ", group.group->name, " has ", found, " of its ", count->value, " ports."));
    }

    void examine(const Selector& selector, bool all) {
        const auto devices = select_ports(root_, {&selector, 1}, Ports::data);
        if (devices.empty())
            return report_no_match({&selector, 1});
        const LinkScope scope = request_.address ? LinkScope(root_, netdevs_, selector) : LinkScope();
        Tally tally;
        for (const SelectedDevice& device : devices) {
            const Strings links = named_device_links(root_, netdevs_, selector, device.name);
            if (device.ports.empty() && links.empty())
                tally.obstacles.push_back(cat(device.name, " has no readable port"));
            for (const std::string& link : links)
                examine_uplink(link, scope, tally);
            for (const int number : device.ports)
                examine_port({device.name, number}, scope, tally);
        }
        conclude(tally, all);
    }

    void report_no_match(std::span<const Selector> selector) {
        const bool mistyped = !selector.empty() && is_mistyped(root_, selector[0]);
        result_.obstacles.push_back(
            cat(no_match_message(root_, selector),
                mistyped ? "" : "\nIf a device is missing, its driver may not be loaded: see rdma-stack check."));
    }

    void conclude(const Tally& tally, bool all) {
        if (all || !tally.any_ready)
            for (const std::string& obstacle : tally.obstacles)
                if (!contains(result_.obstacles, printable(obstacle)))
                    result_.obstacles.push_back(printable(obstacle));
    }

    void examine_uplink(const std::string& link, const LinkScope& scope, Tally& tally) {
        const auto is_in_scope = [&](const LinkAddress& address) {
            return scope.covers(address.link) && !address.subnet.address.is_link_local();
        };
        if (!read_carrier(root_, link).value_or(false))
            tally.obstacles.push_back(link + " is down or has no carrier. Bring it up, and check the cable.");
        else if (request_.address && std::ranges::none_of(addresses_, is_in_scope))
            tally.obstacles.push_back(link + " has no IP address. Check its network configuration.");
        else if (udev_is_handling_link(root_, link))
            tally.obstacles.push_back(cat("udev has not finished with ", link, '.'));
        else
            tally.any_ready = true;
    }

    void examine_port(const PortId& port, const LinkScope& scope, Tally& tally) {
        if (const auto obstacle = obstacle_of(port, scope))
            return tally.obstacles.push_back(cat(port_name(port), ' ', *obstacle));
        tally.any_ready = true;
        if (!contains(result_.ready_ports, port))
            result_.ready_ports.push_back(port);
    }

    std::optional<std::string> obstacle_of(const PortId& id, const LinkScope& scope) {
        PortStatus port = read_port(root_, netdevs_, id, Detail::row);
        if (!is_active(port.state)) {
            port.physical = read_physical_state(root_, id);
            const Explanation why = explain_inactive(port);
            return cat(why.cause, ". ", why.advice);
        }
        // LNet and others need the interface's final name. IPoIB is loaded inside the device's event.
        if (port.netdev ? udev_is_handling_link(root_, *port.netdev)
                        : port.is_managed() && port.role == Role::data && root_.exists("/run/udev/queue"))
            return cat("is active, but udev has not finished with ", port.netdev.value_or("its interface"), '.');
        if (!request_.address || has_address(id, scope))
            return std::nullopt;
        if (!port.netdev)
            return "is active, but has no network interface. See rdma-stack check.";
        return cat("is active, but ", scope.links().empty() ? *port.netdev : scope.links()[0],
                   " has no IP address. Check its network configuration.");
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
    Readiness result_;
};

} // namespace

Readiness wait_for_ports(const Root& root, const Config& config, const WaitRequest& request, Milliseconds timeout) {
    const Milliseconds deadline = monotonic_now() + timeout;
    for (;;) {
        const Milliseconds started = monotonic_now();
        Readiness seen = Look(root, request).take(config);
        if (seen.obstacles.empty() || started >= deadline)
            return seen;
        // With many ports a look takes long. Leave the firmware alone for most of the time.
        const Milliseconds now = monotonic_now();
        const Milliseconds pause = std::clamp<Milliseconds>(4 * (now - started), poll_interval, 10 * poll_interval);
        sleep_for(std::clamp<Milliseconds>(deadline - now, 0, pause));
    }
}

} // namespace rdma_stack
