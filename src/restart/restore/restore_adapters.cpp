#include "base/error.h"
#include "describe/describe.h"
#include "host/net/netdevs.h"
#include "host/rdma/node_descriptions.h"
#include "host/rdma/rdma_netlink.h"
#include "host/system/udev.h"
#include "restart/capture/capture.h"
#include "restart/restore/restore.h"
#include "settings/named_devices.h"

namespace rdma_stack {
namespace {

// Calls `work`, in the adapter's present namespace, for each saved adapter that is back.
void for_each_back(Recovery& host, Strings& errors,
                   const std::function<void(const Adapter& saved, const Adapter& now)>& work) {
    host.find_adapters([&](const Adapter& saved, const Adapter* now) {
        if (now != nullptr)
            attempt(errors, [&] { host.namespaces.visit(now->netns, [&] { work(saved, *now); }); });
    });
}

void restore_description(const Root& root, const Adapter& saved, const Adapter& now) {
    // Firmware may have kept the text, but it would no longer count as an override.
    if (saved.description && saved.overridden)
        restore_override(root, now.name, *saved.description);
    else if (saved.description && now.description != saved.description)
        write_node_description(root, now.name, *saved.description);
}

// A driver makes its devices in the host's namespace. Two may have come back with each other's names.
void restore_names(Recovery& host, Strings& errors) {
    Strings config_errors;
    std::vector<NamedDevice> devices = read_named_devices(host.root, host.config, config_errors);
    for (NamedDevice& device : devices)
        device.covered = false;
    host.find_adapters([&](const Adapter& saved, const Adapter* now) {
        const auto device = now == nullptr || now->netns != 0
                                ? devices.end()
                                : std::ranges::find(devices, now->name, &NamedDevice::name);
        if (device == devices.end())
            return;
        device->covered = true;
        // The configuration does not reach into a container.
        if (saved.netns != 0)
            device->wanted.reset();
        // Where names may repeat across namespaces, a container's device gets its own once it is there.
        const bool is_hosts_name = saved.netns != 0 && host.job.has_adapter(saved.name, 0);
        if (!device->wanted && !is_hosts_name &&
            std::ranges::none_of(devices, [&](const NamedDevice& other) { return other.wanted == saved.name; }))
            device->wanted = saved.name;
    });
    for (const Difference& rename : rename_devices(plan_renames(std::move(devices)).steps, true))
        if (rename.outcome != Difference::Outcome::set)
            errors.push_back(difference_text(rename));
}

void rename_in_container(const Adapter& saved, const Adapter& now) {
    if (now.netns == 0 || now.name == saved.name)
        return;
    RdmaNetlink kernel;
    for (const ListedDevice& device : kernel.list())
        if (device.name == now.name)
            kernel.rename(device.index, saved.name);
}

void restore_identities(Recovery& host, Strings& errors) {
    if (!host.root.exists(devices_directory))
        return;
    // Otherwise udev's name would come after ours.
    settle_udev();
    attempt(errors, [&] { restore_names(host, errors); });
    for_each_back(host, errors, [&](const Adapter& saved, const Adapter& now) {
        if (now.netns != saved.netns)
            RdmaNetlink().move(now.name, host.namespaces.open(saved.netns));
    });
    if (std::ranges::any_of(host.job.adapters, [](const Adapter& saved) { return saved.netns != 0; }))
        for_each_back(host, errors, rename_in_container);
    for_each_back(host, errors,
                  [&](const Adapter& saved, const Adapter& now) { restore_description(host.root, saved, now); });
}

// siw looks at the carrier once, when the device is added, and its port would stay down.
bool misses_carrier(const Root& root, const Adapter& saved) {
    return saved.software_type == "siw" && !saved.active_ports.empty() &&
           root.value(netdev_path(saved.software_link, "carrier")) == "0";
}

Strings absent_adapters(Recovery& host) {
    Strings absent;
    host.find_adapters([&](const Adapter& saved, const Adapter* now) {
        if (!saved.is_software() && now == nullptr)
            absent.push_back(cat(saved.name, " did not come back on ", base_name(saved.bus_device),
                                 " (the kernel log may say why)"));
    });
    return absent;
}

} // namespace

Strings restore_adapters(Recovery& host, Milliseconds patience) {
    Strings errors;
    wait_until(patience, [&] {
        errors.clear();
        // udev may rename a device while it is being read.
        attempt(errors, [&] { errors = absent_adapters(host); });
        return errors.empty();
    });
    restore_identities(host, errors);
    return errors;
}

Strings restore_software_devices(Recovery& host, bool all) {
    Strings errors;
    host.find_adapters([&](const Adapter& saved, const Adapter* now) {
        if (!saved.is_software() || now != nullptr)
            return;
        attempt(errors, [&] {
            host.namespaces.visit(saved.netns, [&] {
                const bool no_carrier = misses_carrier(host.root, saved);
                if (!all && (no_carrier || !host.root.exists(netdev_path(saved.software_link, ""))))
                    return;
                if (no_carrier)
                    throw Error(cat("cannot add ", saved.name, " yet: ", saved.software_link, " has no carrier"));
                RdmaNetlink().add_software_device(saved.name, saved.software_type, saved.software_link);
            });
        });
    });
    restore_identities(host, errors);
    return errors;
}

Strings restore_settings(Recovery& host) {
    Strings errors;
    host.find_adapters([&](const Adapter& saved, const Adapter* now) {
        if (now == nullptr)
            return;
        SettingsSnapshot wanted = with_declared(saved.settings, host.declared_for(*now));
        // Such a link has lost nothing, and a write could take it down under a job on a virtual function.
        std::erase_if(wanted, [&](const auto& setting) { return host.is_of_staying_link(setting.first); });
        const auto restore = [&] {
            std::ranges::move(restore_snapshot(host.root, now->name, wanted), std::back_inserter(errors));
        };
        if (!has_namesake_in_host(host.root, *now))
            attempt(errors, restore);
        if (now->netns != 0)
            attempt(errors, [&] { host.namespaces.visit(now->netns, restore); });
    });
    return errors;
}

} // namespace rdma_stack
