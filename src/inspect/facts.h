#pragma once

#include "host/modules/modules.h"
#include "host/pci/pci.h"
#include "inspect/inventory.h"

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

struct PortFacts : PortStatus {
    // Whether the findings are to cover it: there is no selector, or one matches.
    bool covered = true;
    // A selector matches it, so it is no spare.
    bool selected = false;
    // It is known to have no network interface.
    bool lacks_netdev = false;
    std::vector<IpoibLink> ipoib;
    std::vector<LinkAddress> addresses;
};

struct DescriptionFacts {
    // As `status --json` names it.
    std::string reason;
    std::optional<std::string> text;
    std::optional<std::string> wanted;
    std::string error;
};

struct DeviceFacts {
    // Without its ports.
    DeviceStatus status;
    std::vector<PortFacts> ports;
    bool covered = true;
    bool selected = false;
    // Equal for identical adapters: the board's id, else the PCI ids.
    std::optional<std::string> model;
    bool virtual_function = false;
    std::optional<PcieStatus> pcie;
    std::optional<bool> has_verbs_provider;
    DescriptionFacts description;
};

struct ModuleFacts {
    std::string name;
    std::string needed_for;
    // False for a driver's RDMA half.
    bool required = true;
    // Listed in [modules] extra.
    bool configured = false;
    std::optional<ModuleState> state;
    std::optional<std::string> built_for;
};

// A PCI function that could have an RDMA device and has none.
struct IdleFunction : PciFunction {
    // Its driver's RDMA half, if that is a module of its own.
    std::string rdma_module;
};

struct Memlock {
    std::uint64_t bytes = 0;
    // CAP_IPC_LOCK lifts the limit.
    bool binds = true;
};

struct Facts {
    // Under --root.
    bool is_copy = false;
    bool openibd_loads = false;
    std::vector<DeviceFacts> devices;
    // For each selector that matches nothing, what exists instead.
    Strings unmatched;
    Strings config_errors;
    bool hostname_visible = false;
    std::optional<bool> watcher_running;
    bool restart_pending = false;
    std::optional<std::string> kernel_release;
    std::vector<ModuleFacts> modules;
    std::vector<IdleFunction> idle_functions;
    bool verbs_library_missing = false;
    // Nothing if unlimited.
    std::optional<Memlock> memlock;
    std::vector<LinkAddress> addresses;
};

// What the other features say the host should be like.
struct Expectations {
    Strings config_errors;
    std::map<std::string, DescriptionFacts> descriptions;
    // Their state is still to be read.
    std::vector<ModuleFacts> modules;
    // The functions that a core driver is bound to.
    std::vector<IdleFunction> bound_functions;
    // openibd owns the modules, so `load` would not load them.
    bool openibd_loads = false;
};

Facts read_facts(const Root& root, std::span<const Selector> selectors, Expectations expected);

} // namespace rdma_stack
