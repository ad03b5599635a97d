#include "select/selector.h"

#include "host/net/netdevs.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;

constexpr std::size_t most_listed = 16;

bool is_device(const Root& root, const std::string& name) {
    return root.exists(device_path(name, ""));
}

Strings links_named_by(const Root& root, const Condition& condition) {
    Strings links;
    if (condition.kind == Kind::word) {
        if (!is_device(root, condition.text) && root.exists(netdev_path(condition.text, "")))
            links.push_back(condition.text);
    } else if (condition.kind == Kind::netdev) {
        links = list_netdevs(root);
        std::erase_if(links, [&](const std::string& link) { return !glob_matches(condition.text, link); });
    } else if (condition.kind == Kind::address) {
        for (const LinkAddress& address : read_link_addresses(root))
            if (condition.subnet.holds(address.subnet.address))
                links.push_back(address.link);
    }
    return links;
}

// Matches selectors against the host, reading only what their conditions need.
class Matcher {
public:
    Matcher(const Root& root, const Strings& devices, std::span<const Selector> selectors)
        : root_(root), netdevs_(root) {
        for (const Selector& selector : selectors) {
            std::vector<Test>& tests = alternatives_.emplace_back();
            for (const Condition& condition : selector.conditions)
                tests.push_back(prepare(condition, devices));
        }
    }

    // With `ports` null it stops at the first match, and lists no ports unless a condition is about them.
    bool matches(const std::string& device, std::vector<int>* ports) {
        bool matched = false;
        for (const std::vector<Test>& tests : alternatives_) {
            std::vector<const Test*> open;
            const bool possible = std::all_of(tests.begin(), tests.end(), [&](const Test& test) {
                const std::optional<bool> verdict = decide_for_device(test, device);
                if (!verdict)
                    open.push_back(&test);
                return verdict.value_or(true);
            });
            if (!possible)
                continue;
            matched = matched || open.empty();
            if (matched && ports == nullptr)
                return true;
            for (const int number : list_ports(root_, device)) {
                const PortId port{device, number};
                if (!std::all_of(open.begin(), open.end(), [&](const Test* test) { return holds(*test, port); }))
                    continue;
                matched = true;
                if (ports != nullptr && !contains(*ports, number))
                    ports->insert(std::upper_bound(ports->begin(), ports->end(), number), number);
            }
        }
        return matched;
    }

private:
    struct Test : Condition {
        // For an interface or an address: the links that carry it.
        Strings links;
    };

    Test prepare(const Condition& condition, const Strings& devices) {
        Test test{condition, {}};
        if (test.kind == Kind::word && (contains(devices, test.text) || is_device(root_, test.text)))
            return test;
        if (test.kind == Kind::word)
            test.kind = Kind::netdev;
        for (const std::string& top : links_named_by(root_, condition))
            for (std::string& link : netdevs_.beneath(top))
                test.links.push_back(std::move(link));
        return test;
    }

    // Nothing if it depends on the port.
    std::optional<bool> decide_for_device(const Test& test, const std::string& device) const {
        switch (test.kind) {
        case Kind::word:
            return test.text == device;
        case Kind::name:
            return test.text == device || glob_matches(test.text, device);
        case Kind::pci:
            return read_pci_address(root_, device) == test.text;
        case Kind::node_guid:
            return read_node_guid(root_, device) == test.number;
        case Kind::guid:
            return read_node_guid(root_, device) == test.number ? std::optional(true) : std::nullopt;
        case Kind::netdev:
            return test.links.empty() ? std::optional(false) : std::nullopt;
        default:
            return std::nullopt;
        }
    }

    bool holds(const Test& test, const PortId& port) {
        switch (test.kind) {
        case Kind::guid:
        case Kind::port_guid:
            // An empty GID table also reads as zero.
            return test.number != 0 && read_port_guid(root_, port) == test.number;
        case Kind::port:
            return port.number == static_cast<int>(test.number);
        case Kind::protocol:
            return read_protocol(root_, port.device, port.number) == static_cast<Protocol>(test.number);
        case Kind::state: {
            const PortState state = read_port_state(root_, port);
            return (is_active(state) ? PortState::active : state) == static_cast<PortState>(test.number);
        }
        case Kind::gid:
            return has_gid(port, test.subnet);
        case Kind::prefix:
            return has_gid(port, {{test.number, 0}, 64});
        case Kind::pkey:
            return has_pkey(port, static_cast<std::uint16_t>(test.number));
        case Kind::netdev:
            return carries(port, test.links);
        case Kind::address:
            return carries(port, test.links) || has_gid(port, test.subnet);
        default:
            return false;
        }
    }

    bool has_gid(const PortId& port, const Subnet& subnet) const {
        const auto gids = read_gids(root_, port);
        return std::any_of(gids.begin(), gids.end(), [&](const GidEntry& entry) { return subnet.holds(entry.gid); });
    }

    bool has_pkey(const PortId& port, std::uint16_t pkey) const {
        const auto table = read_pkeys(root_, port);
        return std::any_of(table.begin(), table.end(),
                           [&](PkeyEntry entry) { return same_partition(entry.pkey, pkey); });
    }

    bool carries(const PortId& port, const Strings& links) {
        const Strings own = links.empty() ? Strings() : netdevs_.links_of(port);
        return std::find_first_of(own.begin(), own.end(), links.begin(), links.end()) != own.end();
    }

    const Root& root_;
    Netdevs netdevs_;
    std::vector<std::vector<Test>> alternatives_;
};

std::string summarise(const Root& root, Netdevs& netdevs, const PortId& port) {
    const auto link = netdevs.main_link(port);
    return cat(port_name(port), " (", protocol_name(read_protocol(root, port.device, port.number)), ", ",
               state_name(read_port_state(root, port)), link ? ", " : "", link.value_or(""), ')');
}

} // namespace

Strings select_devices(const Root& root, const Strings& devices, std::span<const Selector> selectors) {
    if (selectors.empty())
        return devices;
    Matcher matcher(root, devices, selectors);
    Strings selected;
    for (const std::string& device : devices)
        if (matcher.matches(device, nullptr))
            selected.push_back(device);
    return selected;
}

std::vector<SelectedDevice> select_ports(const Root& root, std::span<const Selector> selectors) {
    const Strings devices = list_devices(root);
    const Selector everything[1];
    Matcher matcher(root, devices, selectors.empty() ? everything : selectors);
    std::vector<SelectedDevice> selected;
    for (const std::string& device : devices)
        if (std::vector<int> ports; matcher.matches(device, &ports))
            selected.push_back({device, std::move(ports)});
    return selected;
}

std::vector<Match> find_ports(const Root& root, std::span<const Selector> selectors) {
    std::vector<Match> matches;
    for (const Selector& selector : selectors)
        for (const SelectedDevice& device : select_ports(root, {&selector, 1}))
            for (const int number : device.ports)
                matches.push_back({{device.name, number}, &selector});
    std::stable_sort(matches.begin(), matches.end(), [](const Match& a, const Match& b) {
        return a.port.device == b.port.device ? a.port.number < b.port.number
                                              : natural_less(a.port.device, b.port.device);
    });
    const auto same_port = [](const Match& a, const Match& b) { return a.port == b.port; };
    matches.erase(std::unique(matches.begin(), matches.end(), same_port), matches.end());
    return matches;
}

Strings named_links(const Root& root, const Selector& selector) {
    Strings links;
    for (const Condition& condition : selector.conditions)
        for (std::string& link : links_named_by(root, condition))
            links.push_back(std::move(link));
    return links;
}

std::string no_match_message(const Root& root, std::span<const Selector> selectors) {
    Strings asked;
    for (const Selector& selector : selectors)
        asked.push_back(quote(selector.text));
    std::string message = cat("nothing matches", asked.empty() ? "" : " ", join(asked, " or "));
    const Strings devices = list_devices(root);
    if (devices.empty())
        return cat(message, "; ", blind_copy_message(root).value_or("this host has no RDMA device"));
    message += "; this host has:";
    Netdevs netdevs(root);
    for (const std::string& device : std::span(devices).first(std::min(devices.size(), most_listed))) {
        const std::vector<int> ports = list_ports(root, device);
        if (ports.empty())
            message += cat("\n  ", printable(device));
        for (const int number : ports)
            message += cat("\n  ", printable(summarise(root, netdevs, {device, number})));
    }
    if (devices.size() > most_listed)
        message += cat("\n  and ", devices.size() - most_listed, " more devices; see rdma-stack status");
    return message;
}

} // namespace rdma_stack
