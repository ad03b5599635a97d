#include "settings/hooks.h"

#include "config/devices.h"
#include "host/net/netdevs.h"
#include "host/rdma/roles.h"
#include "settings/hook_process.h"
#include "settings/records.h"

namespace rdma_stack {
namespace {

constexpr Milliseconds time_limit = 30'000;
// On record while a hook runs, and for good if we are killed meanwhile.
constexpr const char* unfinished = "has not finished";

std::string path_of(const std::string& hook) {
    return cat(hooks_directory, '/', hook);
}

std::string fact_of(const std::string& hook) {
    return "hook-" + hook;
}

// Whoever can write a directory on the way can put another program there. That holds for each link on the way, too.
std::optional<std::string> writable_by_others(const Root& root, const std::string& path, int links_left = 8) {
    std::string walked;
    for (const std::string_view part : words(path, "/")) {
        const std::string parent = walked;
        append(walked, '/', part);
        const auto status = root.status(walked);
        if (!status || status->st_uid != 0 || (status->st_mode & (S_IWGRP | S_IWOTH)) != 0 || links_left == 0)
            return root.resolve(walked).value_or(walked);
        if (const auto target = root.link_target(walked))
            if (auto open = writable_by_others(root, target->starts_with('/') ? *target : cat(parent, '/', *target),
                                               links_left - 1))
                return open;
    }
    return std::nullopt;
}

std::string refusal_of(const Root& root, const std::string& hook) {
    const auto open = writable_by_others(root, path_of(hook));
    return open ? cat("is not run, because others than root can write ", *open) : "";
}

Strings environment_for(const Root& root, const Config& config, const std::string& device) {
    Netdevs netdevs(root);
    Strings links = netdevs.device_links(device);
    for (const int port : list_ports(root, device))
        for (const std::string& link : netdevs.links_of({device, port}))
            if (!contains(links, link))
                links.push_back(link);
    return {"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "RDMA_DEVICE=" + device,
            "RDMA_PCI=" + read_pci_address(root, device).value_or(""), "RDMA_NETDEVS=" + join(links, " "),
            "RDMA_GROUPS=" + join(configure_devices(root, config, {device}).devices[0].groups, " ")};
}

} // namespace

Strings list_hooks(const Root& root) {
    Strings hooks = root.list(hooks_directory);
    std::erase_if(hooks, [&](const std::string& name) {
        // What editors and package managers leave behind.
        constexpr const char* leftovers[] = {".*", "*~", "*.bak", "*.dpkg-*", "*.rpmnew", "*.rpmorig", "*.rpmsave"};
        const auto status = root.status(path_of(name));
        return !status || !S_ISREG(status->st_mode) || (status->st_mode & S_IXUSR) == 0 ||
               std::ranges::any_of(leftovers, [&](const char* pattern) { return glob_matches(pattern, name); });
    });
    std::ranges::sort(hooks);
    return hooks;
}

std::vector<HookResult> run_hooks(const Root& root, const Config& config, const DeviceEntry& device,
                                  bool retry_failed) {
    std::vector<HookResult> results;
    const DeviceRecord record(root, device);
    // No wait: the holder may be running a hook that called us.
    const auto turn = record.lock("hooks", 0);
    if (!turn)
        return results;
    for (const std::string& hook : is_smi_device(root, device.name) ? Strings() : list_hooks(root)) {
        if (const auto earlier = record.get(fact_of(hook)); earlier && (earlier->empty() || !retry_failed))
            continue;
        // An earlier hook may have taken long, or renamed the device.
        const auto name = name_now(root, device);
        if (!name)
            break;
        HookRun run{refusal_of(root, hook)};
        if (run.failure.empty()) {
            record.set(fact_of(hook), unfinished);
            run = run_hook(path_of(hook), environment_for(root, config, *name), time_limit);
        }
        record.set(fact_of(hook), run.failure);
        results.push_back({*name, hook, run.failure, run.output});
    }
    record.forget(fact::hooks_due);
    return results;
}

void make_hooks_due(const Root& root, const DeviceEntry& device) {
    const DeviceRecord record(root, device);
    for (const std::string& hook : list_hooks(root)) {
        record.forget(fact_of(hook));
        record.set(fact::hooks_due);
    }
}

bool are_hooks_due(const Root& root, const DeviceEntry& device) {
    return DeviceRecord(root, device).get(fact::hooks_due).has_value();
}

std::vector<HookResult> read_hook_failures(const Root& root, const std::vector<DeviceEntry>& devices) {
    std::vector<HookResult> failures;
    for (const std::string& hook : list_hooks(root)) {
        // The files of a copy belong to whoever made it.
        if (const std::string refusal = root.live() ? refusal_of(root, hook) : ""; !refusal.empty()) {
            failures.push_back({"", hook, refusal});
            continue;
        }
        for (const DeviceEntry& device : devices) {
            const std::string failure = DeviceRecord(root, device).get(fact_of(hook)).value_or("");
            if (!failure.empty() && !(failure == unfinished && DeviceRecord(root, device).may_be_locked("hooks")))
                failures.push_back({device.name, hook, failure});
        }
    }
    return failures;
}

} // namespace rdma_stack
