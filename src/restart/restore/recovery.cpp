#include "restart/restore/recovery.h"

#include "host/system/processes.h"
#include "restart/access/dcb_settings.h"
#include "restart/capture/capture.h"

namespace rdma_stack {

Recovery::Recovery(const Root& host, Job whole_job)
    : root(host), config(read_config(host)), namespaces(host), job(std::move(whole_job)) {
    if (!std::ranges::all_of(job.adapters, [&](const Adapter& adapter) { return namespaces.exists(adapter.netns); }) ||
        !std::ranges::all_of(job.links, [&](const Link& link) { return namespaces.exists(link.id.netns); }))
        namespaces.search_everywhere();
    for (Adapter& adapter : job.adapters) {
        if (!adapter.is_software() && !namespaces.exists(adapter.netns)) {
            orphans.push_back("device " + adapter.name);
            adapter.netns = 0;
            adapter.description.reset();
            adapter.settings.clear();
        }
    }
    for (const Link& link : job.links)
        if (link.is_port() && !namespaces.exists(link.id.netns))
            orphans.push_back("link " + link.name);
    std::erase_if(job.adapters, [&](const Adapter& adapter) { return !namespaces.exists(adapter.netns); });
    std::erase_if(job.links, [&](const Link& link) { return !namespaces.exists(link.id.netns); });
    std::erase_if(job.entries, [&](const PlacedEntry& placed) { return !namespaces.exists(placed.netns); });
}

void Recovery::find_links() {
    links = read_links(namespaces, namespaces_of(job.links));
    matches = match_links(job.links, links);
}

std::vector<PlacedEntry> Recovery::read_entries() {
    return rdma_stack::read_entries(namespaces, namespaces_of(job.links));
}

void Recovery::find_adapters(const std::function<void(const Adapter& saved, const Adapter* now)>& work) {
    const std::vector<Adapter> adapters = read_adapters(namespaces);
    for (const Adapter& saved : job.adapters)
        work(saved, match_adapter(saved, job.adapters, adapters));
}

DeviceSettings Recovery::declared_for(const Adapter& now) const {
    return read_declared(root, config, now);
}

bool Recovery::is_of_staying_link(const std::string& key) const {
    const std::string place = key.substr(0, key.find('/'));
    return (key.ends_with("/pfc") || key.ends_with("/trust")) && std::ranges::count(job.links, place, &Link::name) == 0;
}

DeclaredByPort Recovery::declared_for_ports() {
    DeclaredByPort declared;
    if (!declares_settings(config))
        return declared;
    find_adapters([&](const Adapter& saved, const Adapter* now) {
        const DeviceSettings settings = now == nullptr ? DeviceSettings() : declared_for(*now);
        // A soft device, or one with the uplinks of several functions, has its ports only in its settings.
        for (const Link& link : job.links)
            if ((settings.pfc || settings.trust) && link.is_port() && link.id.netns == 0 &&
                (link.bus_device == saved.bus_device || saved.settings.contains(link.name + "/pfc")))
                declared[link.id] = settings;
    });
    // What lldpad owns is not ours to declare.
    return declared.empty() || is_running(root, "lldpad") ? DeclaredByPort() : declared;
}

Parameters wanted_driver_settings(const Link& saved, const Link& now, const DeclaredByPort& declared) {
    const auto found = declared.find(saved.id);
    return found == declared.end() ? saved.driver_settings
                                   : with_declared_dcb(now, saved.driver_settings, found->second);
}

} // namespace rdma_stack
