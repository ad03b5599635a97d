#include "inspect/readiness.h"

#include "inspect/idle_functions.h"
#include "inspect/missed_groups.h"
#include "settings/due_work.h"

#include <cstdlib>

namespace rdma_stack {
namespace {

// What became of the things that one selector matches.
struct Tally {
    Strings obstacles;
    bool any_ready = false;
};

std::string sentence(const std::string& text) {
    return text.ends_with('?') ? text : text + '.';
}

// Settings and hooks that are on their way. What is blocked or has failed holds nothing: check reports it.
class QueuedWork {
public:
    QueuedWork(const Root& root, const Config& config) : root_(root) {
        // A site hook that calls us would wait for itself. Other scripts may well set the first of its variables.
        if (std::getenv("RDMA_DEVICE") == nullptr || std::getenv("RDMA_GROUPS") == nullptr)
            declared_ = read_declared_work(root, config);
        if (declared_.any())
            for (const DeviceEntry& device : list_device_entries(root))
                ids_[device.name] = device.id;
    }

    // To follow the name of an active port of the device.
    std::optional<std::string> obstacle_of(const std::string& device) const {
        if (!declared_.any())
            return std::nullopt;
        const auto id = ids_.find(device);
        if (id == ids_.end())
            return "is active, but has only just appeared or been renamed.";
        const Strings queued = read_queued_work(root_, declared_, {device, id->second});
        if (queued.empty())
            return std::nullopt;
        return cat("is active, but still waits for ", join(queued, " and "), ". See journalctl -t rdma-stack.");
    }

private:
    const Root& root_;
    DeclaredWork declared_;
    std::map<std::string, std::uint64_t> ids_;
};

// The host at one moment.
class Look {
public:
    Look(const Root& root, const Config& config, const WaitRequest& request)
        : root_(root), config_(config), request_(request), reader_(root), netdevs_(reader_.matcher().netdevs()),
          work_(root, config), addresses_(request.address ? read_link_addresses(root) : std::vector<LinkAddress>()) {}

    Readiness take() {
        for (const Selector& selector : request_.selectors)
            examine_selector(selector);
        const bool plain = request_.selectors.empty();
        if (!plain && !names_a_group(request_.selectors))
            return std::move(result_);
        if (plain && config_.groups.empty())
            examine_host();
        const std::vector<GroupPorts> groups = reader_.groups(config_);
        for (const GroupPorts& group : groups) {
            if (plain)
                examine_entries(group);
            if (asks_for_group(request_.selectors, group.group->name))
                examine_count(group);
        }
        if (plain)
            for (const MissedGroup& missed : find_missed_groups(root_, reader_, config_, groups))
                result_.obstacles.push_back(printable(missed.message + ". See rdma-stack check."));
        return std::move(result_);
    }

private:
    // Where there is a fabric, an onboard Ethernet port does not end the wait.
    void examine_host() {
        Tally fabric;
        Tally others;
        for (const std::string& device : reader_.matcher().all_devices()) {
            const std::vector<int> ports = list_ports(root_, device);
            if (ports.empty())
                others.obstacles.push_back(cat(device, " has no readable port"));
            for (const int number : ports) {
                if (netdevs_.role_of({device, number}) != Role::data)
                    continue;
                const PortStatus port{{device, number}, {}, read_protocol(root_, device, number)};
                examine_port(port.id, {}, port.is_managed() ? fabric : others);
            }
        }
        const auto is_empty = [](const Tally& tally) { return !tally.any_ready && tally.obstacles.empty(); };
        // The fabric's driver may come after the onboard one.
        if (is_empty(fabric) && read_vantage(root_) != Vantage::container)
            for (const IdleFunction& function : read_idle_functions(root_, {}))
                if (function.fabric_adapter)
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
            examine_entry(entry, membership_name({group.group->name, index, entry.text}), {});
        }
    }

    void examine_entry(const GroupEntry& entry, const std::string& name, const LinkScope& scope) {
        Tally tally = tally_of(entry, scope);
        if (entry.is_missing())
            tally.obstacles.push_back(
                cat("no port was found; ", sentence(entry.absence.cause), ' ', entry.absence.advice));
        if (entry.is_mistyped)
            result_.typos.push_back(cat("nothing matches ", name, "; ", entry.absence.cause));
        for (std::string& obstacle : tally.obstacles)
            obstacle = cat(name, ": ", obstacle);
        conclude(tally, true);
    }

    void examine_count(const GroupPorts& group) {
        const std::size_t found = names_in(group.entries).size();
        if (const auto& count = group.group->count; count && found < count->value)
            result_.obstacles.push_back(
                cat("group ", group.group->name, " has ", found, " of its ", count->value, " ports."));
    }

    void examine_selector(const Selector& selector) {
        if (selector.find(Condition::Kind::group) == nullptr) {
            const GroupEntry found = reader_.selection(selector);
            if (found.is_missing())
                report_no_match({&selector, 1});
            return conclude(tally_of(found, scope_of(selector)), request_.all);
        }
        std::vector<Selector> entries = reader_.each_entry(selector);
        std::erase_if(entries, [&](const Selector& entry) { return reader_.is_ruled_out(entry); });
        if (entries.empty())
            report_no_match({&selector, 1});
        for (const Selector& entry : entries)
            examine_entry(reader_.entry(entry), quote(entry.text), scope_of(entry));
    }

    LinkScope scope_of(const Selector& selector) {
        return request_.address ? LinkScope(root_, netdevs_, selector) : LinkScope();
    }

    Tally tally_of(const GroupEntry& entry, const LinkScope& scope) {
        Tally tally;
        for (const Uplink& uplink : entry.uplinks)
            examine_uplink(uplink, scope, tally);
        for (const PortId& port : entry.ports)
            examine_port(port, scope, tally);
        return tally;
    }

    void report_no_match(std::span<const Selector> selector) {
        if (const auto hint = selector.empty() ? std::nullopt : selector_hint(reader_.matcher(), selector[0]))
            result_.typos.push_back(cat("nothing matches ", quote(selector[0].text), "; ", *hint));
        const bool mistyped = !selector.empty() && is_mistyped(reader_.matcher(), selector[0]);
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

    void examine_uplink(const Uplink& uplink, const LinkScope& scope, Tally& tally) {
        const std::string& link = uplink.link;
        const auto is_in_scope = [&](const LinkAddress& address) {
            return scope.covers(address.link) && !address.subnet.address.is_link_local() &&
                   contains(netdevs_.beneath(address.link), link);
        };
        if (!is_active(read_uplink_state(root_, uplink)))
            tally.obstacles.push_back(link + " is down or has no carrier. Bring it up, and check the cable.");
        else if (request_.address && std::ranges::none_of(addresses_, is_in_scope))
            tally.obstacles.push_back(explain_no_address(link, netdevs_.above(link), scope));
        else if (udev_is_handling_link(root_, link))
            tally.obstacles.push_back(cat("udev has not finished with ", link, '.'));
        else if (const auto work = work_.obstacle_of(uplink.device))
            tally.obstacles.push_back(cat(link, ' ', *work));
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
        PortStatus port = read_port(root_, netdevs_, id, Detail::state);
        if (!is_active(port.state)) {
            if (port.is_managed() || port.protocol == Protocol::unknown)
                port.physical = read_physical_state(root_, id);
            const Explanation why = explain_inactive(port);
            return cat(why.cause, ". ", why.advice);
        }
        // LNet and others need the interface's final name. IPoIB is loaded inside the device's event.
        if (port.netdev ? udev_is_handling_link(root_, *port.netdev)
                        : port.is_managed() && port.role == Role::data && root_.exists("/run/udev/queue"))
            return cat("is active, but udev has not finished with ", port.netdev.value_or("its interface"), '.');
        if (auto work = work_.obstacle_of(id.device))
            return work;
        if (!request_.address || has_address(id, scope))
            return std::nullopt;
        if (!port.netdev)
            return "is active, but has no network interface. See rdma-stack check.";
        const std::string& link = scope.links().empty() ? *port.netdev : scope.links()[0];
        return "is active, but " + explain_no_address(link, netdevs_.links_above(id), scope);
    }

    // Every link has a link-local IPv6 address. One of IPv4 is what a host takes when DHCP fails.
    std::string explain_no_address(const std::string& link, const Strings& above, const LinkScope& scope) const {
        for (const auto& [holder, subnet] : addresses_)
            if (contains(above, holder) && scope.covers(holder) && subnet.address.is_ipv4())
                return cat(holder, " has only a link-local address, ", format_address(subnet.address),
                           ". Check its network configuration, and its DHCP server if it has one.");
        return link + " has no IP address. Check its network configuration.";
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
    const Config& config_;
    const WaitRequest& request_;
    EntryReader reader_;
    Netdevs& netdevs_;
    QueuedWork work_;
    std::vector<LinkAddress> addresses_;
    Readiness result_;
};

} // namespace

Readiness read_readiness(const Root& root, const Config& config, const WaitRequest& request) {
    return Look(root, config, request).take();
}

} // namespace rdma_stack
