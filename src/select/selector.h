#pragma once

#include "host/rdma/ports.h"

#include <memory>
#include <span>

namespace rdma_stack {

struct Selector;

struct Condition {
    // Those that need the fewest reads come first.
    enum class Kind {
        // A bare word: the device of that name, else the network interface.
        word,
        name,
        group,
        pci,
        driver,
        board,
        numa,
        node_guid,
        // The node's or the port's.
        guid,
        port_guid,
        port,
        protocol,
        state,
        rate,
        lid,
        role,
        gid,
        prefix,
        pkey,
        netdev,
        // An IP address or subnet. A GID matches too, since it is spelled like an IPv6 address.
        address,
        // These two choose among the ports that meet all the others.
        near,
        gpu,
    };

    Kind kind = Kind::word;
    // The kind says which of these holds the value. A group's number is its count, if it has one.
    std::string text;
    std::uint64_t number = 0;
    Subnet subnet;
    // A group's, once the configuration has been asked. Null for a group of another kind of machine.
    std::shared_ptr<const std::vector<Selector>> entries;
    bool negated = false;
    // As it was typed.
    std::string spelling;

    bool is(Kind wanted) const { return kind == wanted && !negated; }
    bool is_one_of(std::initializer_list<Kind> wanted) const { return contains(wanted, kind) && !negated; }
    bool is_guid() const { return is_one_of({Kind::guid, Kind::node_guid, Kind::port_guid}); }
    bool chooses_by_distance() const { return kind == Kind::near || kind == Kind::gpu; }
    // A negated NAME:PORT is a group too, with no name.
    bool is_named_group() const { return kind == Kind::group && !text.empty(); }
};

struct Selector {
    std::string text;
    // All must hold for one port.
    std::vector<Condition> conditions;
    // What was probably meant, where only the configuration can tell.
    std::string hint;

    // The first of this kind that is not negated, or null.
    const Condition* find(Condition::Kind kind) const;
};

// Throws InputError, with one line.
Selector parse_selector(std::string_view text);
// For a [device] section: also refuses conditions that do not hold from the moment that a device appears.
Selector parse_device_selector(std::string_view text);
// "400", "400G" or "400 Gb/s".
std::optional<double> parse_gbps(std::string_view text);

// "infiniband" for "ib". Empty unless the word is another name for a protocol or a state.
std::string_view usual_word_for(std::string_view word);
bool is_glob(std::string_view text);
// Of a device or an interface.
bool is_exact_name(const Condition& condition);
// Whether the condition holds or fails from the moment that a device appears, and stays so.
bool is_lasting(const Condition& condition);
// As "the nearest" does. Otherwise it is enough to read the device in question.
bool depends_on_other_devices(const Selector& selector);
// Whether it stands for a PCI function even while that has no device: it is the address and nothing else, or a group
// that has an entry with the address.
bool names_function(const Selector& selector, const std::string& address);
bool names_a_group(std::span<const Selector> selectors);
// Whether no selector is given, or one of them names the group or a group that has it inside.
bool asks_for_group(std::span<const Selector> selectors, std::string_view name);

// Those of `devices` that any selector matches, in the same order. With no selector, all of them.
Strings select_devices(const Root& root, const Strings& devices, std::span<const Selector> selectors);

struct SelectedDevice {
    std::string name;
    // Empty if it has no readable port, or was chosen by an interface that leads to none of its ports.
    std::vector<int> ports;
};

enum class Ports {
    all,
    // Ports of other roles match only a selector that has role= or their device's exact name.
    data,
    // The same, but a device's name does not stand for its representors, whose state says nothing of its cable.
    declared,
    // As `data`, without a bond's standby and without a device whose file in /dev is missing.
    usable,
};

// The same among all devices, with the ports that match. In natural order.
std::vector<SelectedDevice> select_ports(const Root& root, std::span<const Selector> selectors,
                                         Ports which = Ports::all);

struct Match {
    PortId port;
    // The first that matches the port.
    const Selector* selector;
};

// As with Ports::usable, each port once. In natural order, or if a group is named, in that of the selectors and groups.
std::vector<Match> find_ports(const Root& root, std::span<const Selector> selectors);

// The network interfaces that a selector names, by name, glob or IP address.
Strings named_links(const Root& root, const Selector& selector);

// Whether it lists alternatives with commas, as in mlx5_0,mlx5_1.
bool is_comma_list(const Selector& selector);
// One line that fits a drain reason: what was not found, then the hint or what exists.
std::string no_match_message(const Root& root, std::span<const Selector> selectors);

} // namespace rdma_stack
