#include "apply/apply.h"
#include "restart/restore/restore.h"

namespace rdma_stack {

Strings apply_without_hooks(const Root& root) {
    Caller hookless = caller::restart;
    hookless.runs_hooks = false;
    return apply(root, {.duties = {hookless}}).errors;
}

Strings run_site_hooks(Recovery& host) {
    Strings failures = apply(host.root, {.duties = {caller::restart, {.load = false}}}).errors;
    Strings names;
    host.find_adapters([&](const Adapter&, const Adapter* now) {
        if (now != nullptr && now->netns == 0)
            names.push_back(now->name);
    });
    std::vector<DeviceEntry> devices = list_device_entries(host.root);
    std::erase_if(devices, [&](const DeviceEntry& device) { return !contains(names, device.name); });
    const auto add = [&](const HookResult& result, const std::string& cause) {
        failures.push_back(cat("the work of the hook ", result.hook, result.device.empty() ? "" : " for ",
                               result.device, ": it ", cause));
    };
    for (const HookResult& result : read_hook_failures(host.root, devices))
        add(result, result.failure);
    for (const HookResult& result : read_pending_hooks(host.root, devices))
        add(result, "has not run to its end");
    return failures;
}

} // namespace rdma_stack
