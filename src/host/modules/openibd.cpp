#include "host/modules/openibd.h"

namespace rdma_stack {
namespace {

Strings read_switches_off(const Root& root) {
    Strings keys;
    const std::string settings = root.read("/etc/infiniband/openib.conf").value_or("");
    for (const std::string_view line : split(settings, '\n'))
        if (const auto parts = words(line, " \t\r=\"'"); parts.size() >= 2 && parts[1] == "no")
            keys.emplace_back(parts[0]);
    return keys;
}

} // namespace

bool is_openibd_enabled(const Root& root) {
    const auto is_wanted_by = [&](std::string_view target) {
        return root.link_target(cat("/etc/systemd/system/", target, ".target.wants/openibd.service")).has_value();
    };
    const auto is_started_by_init = [&] {
        const Strings links = root.exists("/etc/init.d/openibd") ? root.list("/etc/rc3.d") : Strings();
        return std::ranges::any_of(links, [](const auto& link) { return glob_matches("S*openibd", link); });
    };
    if (!is_wanted_by("sysinit") && !is_wanted_by("multi-user") && !is_started_by_init())
        return false;
    return !contains(read_switches_off(root), "ONBOOT") &&
           root.link_name("/etc/systemd/system/openibd.service") != "null";
}

Strings read_modules_that_openibd_skips(const Root& root) {
    constexpr std::pair<std::string_view, std::string_view> switches[] = {{"IPOIB_LOAD", "ib_ipoib"},
                                                                          {"UMAD_LOAD", "ib_umad"},
                                                                          {"RDMA_UCM_LOAD", "rdma_ucm"},
                                                                          {"MLX4_LOAD", "mlx4_ib"},
                                                                          {"MLX5_LOAD", "mlx5_ib"}};
    const Strings off = read_switches_off(root);
    Strings modules;
    for (const auto& [key, module] : switches)
        if (contains(off, key))
            modules.emplace_back(module);
    return modules;
}

} // namespace rdma_stack
