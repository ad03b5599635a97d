#include "settings/soft.h"

#include "base/error.h"
#include "host/modules/modules.h"
#include "host/net/netdevs.h"
#include "host/rdma/rdma_netlink.h"

namespace rdma_stack {
namespace {

bool is_device_of(const Root& root, const SoftDevice& soft, const std::string& device) {
    // Only soft RoCE names a parent, and an iWARP device with no hardware is siw.
    const bool has_type = soft.type == "rxe" ? root.exists(device_path(device, "parent"))
                                             : read_protocol(root, device, 1) == Protocol::iwarp &&
                                                   !root.link_target(device_path(device, "device"));
    return has_type && Netdevs(root).main_link({device, 1}) == soft.netdev;
}

std::string obstacle_to(const Root& root, const Config& config, const SoftDevice& soft) {
    const std::string module = soft.type == "rxe" ? "rdma_rxe" : soft.type;
    const ModuleState state = read_module_state(root, module);
    if (!root.exists(netdev_path(soft.netdev, "")))
        return cat("there is no interface ", soft.netdev);
    if (root.exists(device_path(soft.name, "")))
        return "another device has that name, and we delete none";
    if (state == ModuleState::not_found)
        return cat("this kernel has no module ", module);
    if (state == ModuleState::deny_listed ||
        (state == ModuleState::available && contains(config.skip_modules.value, module)))
        return cat(module, " is deny-listed or skipped");
    return "";
}

} // namespace

std::optional<std::string> declared_soft_name(const Root& root, const Config& config, const std::string& device) {
    for (const SoftDevice& soft : config.soft_devices)
        if (is_device_of(root, soft, device))
            return soft.name;
    return std::nullopt;
}

std::optional<Difference> make_soft_device(const Root& root, const Config& config, const SoftDevice& soft, bool act) {
    using Outcome = Difference::Outcome;
    if (is_device_of(root, soft, soft.name) ||
        std::ranges::any_of(list_devices(root), [&](const auto& device) { return is_device_of(root, soft, device); }))
        return std::nullopt;
    Difference difference{soft.name, "soft", soft.netdev, "absent", soft.type};
    try {
        difference.cause = obstacle_to(root, config, soft);
        if (!difference.cause.empty()) {
            difference.outcome = Outcome::unsupported;
        } else if (act) {
            // The kernel loads the module.
            RdmaNetlink().add_software_device(soft.name, soft.type, soft.netdev);
            difference.outcome = Outcome::set;
        }
    } catch (const Error& error) {
        difference.outcome = Outcome::failed;
        difference.cause = error.what();
    }
    return difference;
}

} // namespace rdma_stack
