#include "base/error.h"
#include "describe/describe.h"
#include "host/net/netdevs.h"
#include "host/rdma/devices.h"
#include "host/rdma/rdma_netlink.h"
#include "host/rdma/roce_defaults.h"
#include "host/system/udev.h"
#include "restart/assess/stack.h"
#include "restart/restore/matching.h"
#include "restart/restore/restore.h"

namespace rdma_stack {
namespace {

// Calls `work`, in the adapter's present namespace, for each saved adapter that is back.
void for_each_back(const Job& job, NetNamespaces& namespaces, Strings& errors,
                   const std::function<void(const Adapter& saved, const Adapter& now)>& work) {
    const std::vector<Adapter> adapters = read_adapters(Root(), namespaces);
    for (const Adapter& saved : job.adapters)
        if (const Adapter* now = match_adapter(saved, job.adapters, adapters))
            attempt(errors, [&] { namespaces.visit(now->netns, [&] { work(saved, *now); }); });
}

void restore_description(const Adapter& saved, const Adapter& now) {
    // Firmware may have kept the text, but it would no longer count as an override.
    if (saved.description && saved.overridden)
        restore_override(Root(), now.name, *saved.description);
    else if (saved.description && now.description != saved.description)
        Root().write(device_path(now.name, "node_desc"), *saved.description);
}

void restore_identities(const Job& job, NetNamespaces& namespaces, Strings& errors) {
    // Otherwise udev's name would come after ours.
    settle_udev();

    // Two adapters may have come back with each other's names.
    int moved_aside = 0;
    for_each_back(job, namespaces, errors, [&](const Adapter& saved, const Adapter& now) {
        if (now.name != saved.name && job.has_adapter(now.name))
            RdmaNetlink().rename(now.name, cat("restart", getpid(), '_', moved_aside++));
    });
    for_each_back(job, namespaces, errors, [&](const Adapter& saved, const Adapter& now) {
        if (now.name != saved.name)
            RdmaNetlink().rename(now.name, saved.name);
        if (now.netns != saved.netns)
            RdmaNetlink().move(saved.name, namespaces.open(saved.netns));
    });
    std::vector<std::pair<std::string, Parameters>> roce_defaults;
    for_each_back(job, namespaces, errors, [&](const Adapter& saved, const Adapter& now) {
        roce_defaults.emplace_back(now.name, saved.roce_defaults);
        restore_description(saved, now);
    });
    // Another namespace's /sys has no configfs.
    for (const auto& each : roce_defaults)
        attempt(errors, [&] { write_roce_defaults(each.first, each.second); });
}

// siw looks at the carrier once, when the device is added, and its port would stay down.
bool misses_carrier(const Adapter& saved) {
    return saved.software_type == "siw" && !saved.active_ports.empty() &&
           Root().value(netdev_path(saved.software_link, "carrier")) == "0";
}

} // namespace

Strings absent_adapters(const Job& job, NetNamespaces& namespaces) {
    Strings absent;
    const std::vector<Adapter> adapters = read_adapters(Root(), namespaces);
    for (const Adapter& saved : job.adapters)
        if (!saved.is_software() && match_adapter(saved, job.adapters, adapters) == nullptr)
            absent.push_back(cat(saved.name, " did not come back on ", base_name(saved.bus_device),
                                 " (the kernel log may say why)"));
    return absent;
}

Strings restore_adapters(const Job& job, NetNamespaces& namespaces, Milliseconds patience) {
    Strings errors;
    wait_until(patience, [&] {
        errors.clear();
        // udev may rename a device while it is being read.
        attempt(errors, [&] { errors = absent_adapters(job, namespaces); });
        return errors.empty();
    });
    restore_identities(job, namespaces, errors);
    return errors;
}

Strings restore_software_devices(const Job& job, NetNamespaces& namespaces, bool all) {
    Strings errors;
    const std::vector<Adapter> before = read_adapters(Root(), namespaces);
    for (const Adapter& saved : job.adapters) {
        if (!saved.is_software() || match_adapter(saved, job.adapters, before) != nullptr)
            continue;
        attempt(errors, [&] {
            namespaces.visit(saved.netns, [&] {
                const bool no_carrier = misses_carrier(saved);
                if (!all && (no_carrier || !Root().exists(netdev_path(saved.software_link, ""))))
                    return;
                if (no_carrier)
                    throw Error(cat("cannot add ", saved.name, " yet: ", saved.software_link, " has no carrier"));
                RdmaNetlink().add_software_device(saved.name, saved.software_type, saved.software_link);
            });
        });
    }
    restore_identities(job, namespaces, errors);
    return errors;
}

} // namespace rdma_stack
