#pragma once

#include "host/modules/scopes.h"
#include "restart/access/bus_devices.h"
#include "restart/access/links.h"
#include "restart/access/net_entries.h"
#include "settings/snapshot.h"

namespace rdma_stack {

// An RDMA device.
struct Adapter {
    std::string name;
    NamespaceId netns = 0;
    // The sysfs path of the function that it belongs to. Empty for a software device.
    std::string bus_device;
    std::string guid;
    // "rxe" or "siw", and the link that it runs on.
    std::string software_type;
    std::string software_link;
    std::vector<int> active_ports;
    // In a job, only a description that `describe` would not write again.
    std::optional<std::string> description;
    bool overridden = false;
    // Made by hand on a multi-plane adapter, whose function and GUID it shares. Never in a journal.
    bool is_sub_device = false;
    // The rest is only in a job. First, the description that `describe` had written.
    std::optional<std::string> our_description;
    // What is only compared, with keys for people, such as "its firmware".
    Parameters facts;
    // Only compared too. A journal of version 1 may have facts, but has none of these.
    Parameters setting_files;
    SettingsSnapshot settings;
    // For the plan: what the configuration declares otherwise. It is read anew when the device is back.
    std::optional<std::string> declared_name;
    SettingsSnapshot declared_settings;

    bool is_software() const { return !software_type.empty(); }
};

struct SavedModule {
    std::string name;
    Parameters parameters;
};

// What --force goes past: every obstacle that allows it, or those with these ids.
struct Force {
    bool all = false;
    Strings ids;
};

// What a restart takes away, and so must put back. The steps follow from this alone.
struct Job {
    Scope scope = Scope::driver;
    Force force;
    // Single devices are unbound and bound, and no module is reloaded.
    bool by_device = false;

    // Both in the order to take them away.
    Strings units;
    std::vector<SavedModule> modules;
    // The units that systemd stops by itself, with their link.
    Strings bound_units;
    // The bus devices that lose their driver.
    std::vector<BusDevice> unbound;

    std::vector<Adapter> adapters;
    // The links that vanish and all that stand on them, lower ones first.
    std::vector<Link> links;
    std::vector<PlacedEntry> entries;
    // Storage that --force went past. It cannot be put back, only named.
    Strings storage;
    // Not in a journal: whether the site has hooks now.
    bool has_hooks = false;

    bool reloads(std::string_view module) const { return std::ranges::count(modules, module, &SavedModule::name) > 0; }
    // A name may repeat in another namespace. Where that is not known, any counts.
    bool has_adapter(std::string_view name, std::optional<NamespaceId> netns) const {
        return std::ranges::any_of(adapters, [&](const Adapter& adapter) {
            return adapter.name == name && adapter.netns == netns.value_or(adapter.netns);
        });
    }
    bool empty() const { return modules.empty() && adapters.empty(); }
};

} // namespace rdma_stack
