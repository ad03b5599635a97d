#pragma once

#include "config/devices.h"
#include "host/modules/outdated_modules.h"
#include "host/pci/path.h"
#include "inspect/idle_functions.h"
#include "inspect/ignored_files.h"
#include "inspect/inventory.h"
#include "inspect/missed_groups.h"
#include "inspect/module_facts.h"
#include "settings/settings.h"

namespace rdma_stack {

// All that `check` knows, as plain values. What could not be read is empty, and raises nothing.

struct IpoibLink {
    std::string name;
    bool child = false;
    std::optional<std::uint16_t> pkey;
    // Unknown while the link is administratively down.
    std::optional<bool> carrier;
    std::optional<int> mtu;
    bool datagram_mode = false;
};

// The evidence for something that is declared. Only a value that was read can pass.
template <class Value>
struct Reading {
    std::optional<Value> value;
    // Why there can be no value for now, such as "only root can read it". Without an excuse, the value should be there.
    std::string excuse;
};

struct LimitFacts {
    // One for each counter that the limit is on. That of a total has only the counter.
    std::vector<Trend> trends;
    // Why there can be none for now.
    std::string excuse;
};

struct MtuFacts {
    // The one that the group's entry names, such as a VLAN, or else the port's own.
    std::optional<std::string> link;
    Reading<int> bytes;
};

struct PortFacts : PortStatus {
    // Whether the findings are to cover it: a selector matches it, or there is none and it is grouped or for data.
    bool covered = true;
    // It is covered by a selector or a group, so it is no spare.
    bool selected = false;
    // It is known to have no network interface.
    bool lacks_netdev = false;
    std::vector<IpoibLink> ipoib;
    std::vector<LinkAddress> addresses;
    // For an active RoCE port. Only a selected one needs a routable GID.
    std::optional<bool> has_any_gid;
    std::optional<bool> has_routable_gid;
    // Of the bond that is its interface.
    Strings down_members;
    // See read_narrow_link_counters().
    Counters link_counters;
    // Those of its groups, by limit_text().
    std::map<std::string, LimitFacts> limits;
    // By the name of each group that declares one.
    std::map<std::string, MtuFacts> interface_mtus;
};

struct DeviceFacts {
    // Without its ports and uplinks.
    DeviceStatus status;
    // Those of a switchdev device only where a group or a selector asks for them. Its uplinks come last.
    std::vector<PortFacts> ports;
    std::size_t representors = 0;
    bool covered = true;
    bool selected = false;
    // Equal for identical adapters: the board's id, else the PCI ids.
    std::optional<std::string> model;
    bool virtual_function = false;
    // It has no verbs, and its parent answers for its hardware.
    bool is_smi = false;
    std::optional<bool> has_verbs_provider;
    // In /dev.
    std::optional<std::string> missing_file;
    // The degraded ones.
    std::vector<UpperLink> upper_links;
    // Only if a group declares it, and the device is on the PCI bus.
    std::optional<AcsState> acs;
};

struct GroupFacts {
    Group declared;
    std::vector<GroupEntry> entries;
    // Whether it must be complete: there is no selector, or one names it.
    bool covered = true;
};

// A selector that matches nothing.
struct Unmatched {
    std::string message;
    bool is_mistyped = false;
};

struct Memlock {
    std::uint64_t bytes = 0;
    // CAP_IPC_LOCK lifts the limit.
    bool binds = true;
};

struct Facts {
    Vantage vantage = Vantage::host;
    bool openibd_loads = false;
    std::vector<DeviceFacts> devices;
    std::vector<GroupFacts> groups;
    std::vector<MissedGroup> missed_groups;
    std::vector<Unmatched> unmatched;
    // Why a copy shows no device.
    std::optional<std::string> blind;
    Strings config_errors;
    // Those of them that hide what a group expects.
    Strings group_errors;
    Strings config_warnings;
    Strings long_names;
    std::vector<IgnoredFile> ignored_files;
    std::vector<UnusedSection> unused_sections;
    bool hostname_visible = false;
    std::optional<bool> watcher_running;
    bool restart_pending = false;
    std::optional<std::string> kernel_release;
    std::vector<ModuleFacts> modules;
    OutdatedModules outdated;
    std::vector<IdleFunction> idle_functions;
    Differences settings;
    std::vector<HookResult> hook_failures;
    std::vector<HookResult> pending_hooks;
    bool verbs_library_missing = false;
    // Nothing if unlimited.
    std::optional<Memlock> memlock;
    std::vector<LinkAddress> addresses;
    // For the interfaces of ports that have an address.
    std::map<std::string, ArpSettings> arp;
};

Facts read_facts(const Root& root, std::span<const Selector> selectors);
// Each once.
std::vector<const Group*> groups_of(const Facts& facts, const PortFacts& port);

} // namespace rdma_stack
