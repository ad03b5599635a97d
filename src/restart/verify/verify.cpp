#include "restart/verify/verify.h"

#include "describe/describe.h"
#include "host/system/processes.h"
#include "restart/access/dcb_settings.h"
#include "restart/access/link_tuning.h"
#include "restart/access/units.h"
#include "restart/assess/remote_storage.h"
#include "restart/capture/capture.h"
#include "restart/verify/differences.h"

#include <linux/if_link.h>

namespace rdma_stack {
namespace {

void compare_modules(const Recovery& host, Shortfall& result) {
    const std::vector<LoadedModule> loaded = read_loaded_modules(host.root);
    for (const SavedModule& saved : host.job.modules) {
        if (const LoadedModule* module = find_module(loaded, saved.name); module == nullptr || !module->live)
            result.missing.push_back("module " + saved.name);
        for (const auto& [name, value] : read_parameters(host.root, saved.name))
            if (const auto old = saved.parameters.find(name); old != saved.parameters.end() && old->second != value)
                result.parameter_changes.push_back(cat(saved.name, ' ', name, ": ", old->second, " -> ", value));
    }
}

// An older journal may have none.
void compare_facts(const std::string& whose, const Parameters& saved, const Parameters& now, Shortfall& result) {
    for (const std::string& change : saved.empty() ? Strings() : fact_differences(saved, now))
        result.changes.push_back(cat(whose, ": ", change));
}

void compare_bus_devices(const Recovery& host, Shortfall& result) {
    const std::vector<BusDevice>& saved = host.job.unbound;
    std::vector<BusDevice> now;
    now.reserve(saved.size());
    for (const BusDevice& device : saved)
        now.push_back(read_bus_device(host.root, device.path));
    read_facts(host.root, now);
    for (std::size_t i = 0; i < saved.size(); ++i) {
        if (saved[i].virtual_functions > now[i].virtual_functions)
            result.missing.push_back(cat(saved[i].virtual_functions, " virtual functions of ", saved[i].name()));
        else if (!now[i].driver.empty())
            compare_facts(cat("function ", saved[i].name()), saved[i].facts, now[i].facts, result);
    }
}

// Our own text may rightly be another by now, as after a new host name.
void compare_our_descriptions(const Recovery& host, const Parameters& differing, Shortfall& result) {
    if (differing.empty())
        return;
    for (const Description& now : read_descriptions(host.root, host.config)) {
        if (const auto saved = differing.find(now.device); saved != differing.end() && now.reason != Reason::ours)
            result.lost.push_back(cat("description ", quote(saved->second), " of ", now.device));
    }
}

void compare_settings(Recovery& host, const Adapter& saved, const Adapter& now, Shortfall& result) {
    if (saved.settings.empty())
        return;
    SettingsSnapshot found = read_settings(host.namespaces, now);
    for (const auto& [key, value] : with_declared(saved.settings, host.declared_for(now))) {
        if (host.is_of_staying_link(key) && found[key] == saved.settings.at(key))
            continue;
        if (found[key] != value)
            result.missing.push_back(cat("device ", saved.name, ": port ", key, " not ", value));
        else if (value != saved.settings.at(key))
            result.changes.push_back(cat("device ", saved.name, ": port ", key, ": ", saved.settings.at(key), " -> ",
                                         value, ", as the configuration declares"));
    }
}

void compare_adapters(Recovery& host, Shortfall& result) {
    const std::vector<Adapter> all = read_adapters(host.namespaces);
    result.lost = inactive_ports(host.job, all);
    std::vector<Adapter> adapters = all;
    std::erase_if(adapters, [&](const Adapter& adapter) {
        return std::ranges::count(host.job.adapters, adapter.bus_device, &Adapter::bus_device) == 0;
    });
    read_facts(host.namespaces, adapters);
    Parameters our_descriptions;
    for (const Adapter& saved : host.job.adapters) {
        const std::string name = saved.name + host.namespaces.suffix(saved.netns);
        const Adapter* now = match_adapter(saved, host.job.adapters, adapters);
        if (now == nullptr) {
            result.missing.push_back("device " + name);
            result.lacks_device |= !saved.is_software();
            continue;
        }
        const auto wants_its_name = [&](const Adapter& other) { return host.declared_for(other).name == saved.name; };
        const bool is_named = now->name == host.declared_for(*now).name.value_or(saved.name);
        if (!is_named && now->netns == saved.netns && now->name != saved.name &&
            std::ranges::any_of(all, wants_its_name))
            result.changes.push_back(
                cat("device ", name, ": it is now ", now->name, ", since the configuration gives its name to another"));
        else if (!is_named || now->netns != saved.netns)
            result.missing.push_back(
                cat("device ", name, ": it is now ", now->name, host.namespaces.suffix(now->netns)));
        else if (now->name != saved.name)
            result.changes.push_back(
                cat("device ", name, ": it is now ", now->name, ", as the configuration declares"));
        if (saved.description && now->description != saved.description)
            result.missing.push_back(cat("description ", quote(*saved.description), " of ", name));
        if (saved.our_description && now->description != saved.our_description)
            our_descriptions[now->name] = *saved.our_description;
        compare_facts("device " + name, saved.facts, now->facts, result);
        compare_facts("device " + name, saved.setting_files, now->setting_files, result);
        compare_settings(host, saved, *now, result);
    }
    compare_our_descriptions(host, our_descriptions, result);
}

void compare_driver_settings(const Recovery& host, const Parameters& wanted, const Link& saved, const std::string& name,
                             Shortfall& result) {
    const Link& link = *host.now(saved);
    const DriverDifferences differences = driver_differences(wanted, saved.has_all_driver_settings, link);
    for (const std::string& change : differences.changed)
        result.changes.push_back(cat(name, ": ", change));
    Strings declared;
    for (const auto& [key, value] : saved.driver_settings)
        if (wanted.at(key) != value)
            declared.push_back(key);
    if (!declared.empty())
        result.changes.push_back(cat(name, ": ", join(declared, ", "), ", for what the configuration declares"));
    Strings ours;
    std::map<std::string_view, Strings> by_owner;
    const bool has_lldpad = !differences.not_back.empty() && is_running(host.root, "lldpad");
    for (const std::string& key : differences.not_back) {
        if (is_negotiated_by_firmware(link.driver_settings, key))
            by_owner["the firmware"].push_back(key);
        else if (has_lldpad && key.starts_with(dcb_key_prefix))
            by_owner["lldpad"].push_back(key);
        else
            ours.push_back(key);
    }
    if (!ours.empty())
        result.missing.push_back(cat(name, ": ", join(ours, ", ")));
    for (const auto& [owner, keys] : by_owner)
        result.lost.push_back(cat(name, ": ", join(keys, ", "), ", which ", owner, " has not set again"));
    result.worth_waiting |= !by_owner.empty();
}

// We put a leased address back with the time that it had left. Only its client can make that longer, and one that
// still listens on the old link never will.
void compare_leases(const Recovery& host, const Link& saved, const std::string& name,
                    const std::vector<PlacedEntry>& entries, Shortfall& result) {
    const bool was_made_anew = saved.is_port() || when_lower_goes(saved.kind) == WhenLowerGoes::vanishes;
    if (!saved.attachments.contains(dhcp_client_key) || !was_made_anew)
        return;
    const auto is_lease_of = [](const PlacedEntry& placed, LinkId id) {
        return is_dhcp_address(placed.entry) && LinkId{placed.netns, links_of(placed.entry).front()} == id;
    };
    for (const PlacedEntry& before : host.job.entries) {
        const auto is_not_renewed = [&](const PlacedEntry& now) {
            return is_lease_of(now, host.now(saved)->id) && local_address(now.entry) == local_address(before.entry) &&
                   seconds_left(now.entry) <= seconds_left(before.entry);
        };
        if (is_lease_of(before, saved.id) && std::ranges::any_of(entries, is_not_renewed))
            result.changes.push_back(
                cat(name, ": ", dhcp_client_key, " is gone, or has not seen the new link; restart it, or ",
                    ip_text(local_address(before.entry)), " ends within ", seconds_left(before.entry), " s"));
    }
}

void compare_links(Recovery& host, const std::vector<PlacedEntry>& entries, const std::set<LinkId>& given_up,
                   Shortfall& result) {
    std::vector<Link*> back;
    for (const Link& saved : host.job.links)
        if (const Link* link = host.now(saved))
            back.emplace_back(&host.links[link - host.links.data()])->manager = saved.manager;
    read_tuning(host.namespaces, back, entries);

    const DeclaredByPort declared = host.declared_for_ports();
    const auto has_carrier = [](const Link& link) { return Attributes::parse(link.attributes).u32(IFLA_CARRIER) != 0; };
    for (const Link& saved : host.job.links) {
        const std::string name = "link " + saved.name + host.namespaces.suffix(saved.id.netns);
        Strings& missing = given_up.contains(saved.id) ? result.lost : result.missing;
        const Link* link = host.now(saved);
        if (link == nullptr) {
            missing.push_back(name);
            result.lacks_device |= saved.is_port();
            continue;
        }
        const LinkDifferences differences = link_differences(host.job.links, host.matches, saved);
        if (!differences.missing.empty())
            missing.push_back(cat(name, ": ", join(differences.missing, "; ")));
        const bool unrouted =
            saved.attachments.contains(learned_routes_key) && !link->attachments.contains(learned_routes_key);
        // A bridge's spanning tree takes longer than we wait.
        const bool no_carrier = has_carrier(saved) && link->up && !has_carrier(*link) && saved.kind != "bridge";
        if (no_carrier)
            result.lost.push_back(name + ": its carrier");
        if (unrouted)
            result.lost.push_back(name + ": its routes from a daemon or a router");
        for (const std::string& change : differences.changed)
            if (!(unrouted && change.starts_with(learned_routes_key)) && !(no_carrier && change.starts_with("carrier")))
                result.changes.push_back(cat(name, ": ", change));
        result.worth_waiting |= unrouted || no_carrier;
        compare_driver_settings(host, wanted_driver_settings(saved, *link, declared), saved, name, result);
        compare_leases(host, saved, name, entries, result);
    }
}

void compare_network(Recovery& host, Shortfall& result) {
    host.find_links();
    const std::vector<PlacedEntry> entries = host.read_entries();
    const std::set<LinkId> given_up = links_given_up(host.job.links);
    compare_links(host, entries, given_up, result);

    const EntryComparison comparison = compare_entries(host.job, host.links, entries);
    for (const MissingEntry& entry : comparison.missing) {
        const NamespaceId netns = entry.saved->netns;
        const bool is_given_up = std::ranges::any_of(links_of(entry.saved->entry), [&](int index) {
            return given_up.contains({netns, index});
        });
        (is_given_up ? result.lost : result.missing).push_back(entry.text + host.namespaces.suffix(netns));
    }
    for (const auto& [placed, text] : comparison.changed)
        result.changes.push_back(cat(text, host.namespaces.suffix(placed.netns), " has other attributes"));
    for (const auto& [placed, text] : comparison.surplus)
        result.changes.push_back(cat(text, host.namespaces.suffix(placed.netns), " is new"));
}

void compare_users(const Recovery& host, Shortfall& result) {
    for (const Strings& units : {host.job.units, host.job.bound_units})
        for (const std::string& unit : units)
            attempt(result.missing, [&] {
                if (!Units().is_active(unit))
                    result.missing.push_back("unit " + unit);
            });
    Strings storage = host.job.storage;
    if (!storage.empty())
        for (const RemoteStorage& present : read_remote_storage(host.root))
            std::erase(storage, present.name);
    std::ranges::move(storage, std::back_inserter(result.lost));
}

} // namespace

Shortfall compare_host(Recovery& host) {
    Shortfall result;
    for (const std::string& orphan : host.orphans)
        result.changes.push_back(orphan + ": its namespace is gone");
    compare_modules(host, result);
    compare_bus_devices(host, result);
    compare_adapters(host, result);
    compare_network(host, result);
    compare_users(host, result);
    return result;
}

Strings inactive_ports(const Job& job, const std::vector<Adapter>& adapters) {
    Strings ports;
    for (const Adapter& saved : job.adapters)
        if (const Adapter* now = match_adapter(saved, job.adapters, adapters))
            for (const int port : saved.active_ports)
                if (!contains(now->active_ports, port))
                    ports.push_back(cat("port ", saved.name, ':', port, " is not active"));
    return ports;
}

} // namespace rdma_stack
