#pragma once

#include "host/rdma/ports.h"

#include <span>

namespace rdma_stack {

struct Condition {
    enum class Kind {
        // A bare word: the device of that name, else the network interface.
        word,
        name,
        pci,
        node_guid,
        // The node's or the port's.
        guid,
        port_guid,
        port,
        protocol,
        state,
        gid,
        prefix,
        pkey,
        netdev,
        // An IP address or subnet. A GID matches too, since it is spelled like an IPv6 address.
        address,
    };

    Kind kind = Kind::word;
    // The kind says which of these holds the value.
    std::string text;
    std::uint64_t number = 0;
    Subnet subnet;
};

struct Selector {
    std::string text;
    // All must hold for one port.
    std::vector<Condition> conditions;
};

// Throws InputError.
Selector parse_selector(std::string_view text);
// For a [device] section: also refuses conditions that do not hold from the moment that a device appears.
Selector parse_device_selector(std::string_view text);

// The address, if the selector is a PCI address and nothing else.
std::optional<std::string> pci_address_of(const Selector& selector);

// Those of `devices` that any selector matches, in the same order. With no selector, all of them.
Strings select_devices(const Root& root, const Strings& devices, std::span<const Selector> selectors);

struct SelectedDevice {
    std::string name;
    // Empty if it has no readable port.
    std::vector<int> ports;
};

// The same among all devices, with the ports that match. In natural order.
std::vector<SelectedDevice> select_ports(const Root& root, std::span<const Selector> selectors);

struct Match {
    PortId port;
    // The first that matches the port.
    const Selector* selector;
};

// Each port once, in natural order.
std::vector<Match> find_ports(const Root& root, std::span<const Selector> selectors);

// The network interfaces that a selector names, by name, glob or IP address.
Strings named_links(const Root& root, const Selector& selector);

// Says that nothing matched, and lists what exists.
std::string no_match_message(const Root& root, std::span<const Selector> selectors);

} // namespace rdma_stack
