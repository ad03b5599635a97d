#include "inspect/idle_functions.h"

#include "host/modules/loaded_modules.h"
#include "host/rdma/hidden_devices.h"

#include <set>

namespace rdma_stack {
namespace {

// Every part of every device's path, since a support bundle may keep only the link in /sys/class.
std::set<std::string> hardware_in_use(const Root& root) {
    std::set<std::string> names;
    for (const std::string& device : list_devices(root)) {
        const std::string path = root.link_target(cat(devices_directory, '/', device)).value_or("");
        for (const std::string_view part : words(path, "/"))
            names.emplace(part);
        names.insert(read_pci_address(root, device).value_or(""));
    }
    for (const HiddenDevice& device : read_hidden_devices(root))
        names.insert(device.pci_address);
    return names;
}

bool is_for_guests(const PciFunction& function) {
    return function.virtual_function || function.driver == "pci-stub" ||
           function.driver.value_or("").find("vfio") != std::string::npos;
}

// Every Ethernet card of this vendor can do RDMA, and one driver serves all that are still made.
bool has_failed_probe(const Root& root, const PciFunction& function) {
    const auto value = [&](std::string_view file) { return root.value(function_path(function.address, file)); };
    return !function.driver && value("vendor") == "0x15b3" && value("class").value_or("").starts_with("0x0200") &&
           find_module(read_loaded_modules(root), "mlx5_core") != nullptr;
}

} // namespace

std::vector<IdleFunction> read_idle_functions(const Root& root, const std::vector<BoundDriver>& drivers) {
    std::map<std::string, IdleFunction> candidates;
    for (const std::string& address : list_pci_functions(root))
        candidates[address];
    for (const BoundDriver& bound : drivers)
        for (const std::string& address : bound.pci_addresses)
            candidates[address] = {{address, cat(bound.core.driver)}, cat(bound.core.rdma_module)};

    const std::set<std::string> in_use = hardware_in_use(root);
    std::vector<IdleFunction> idle;
    for (const auto& [address, known] : candidates) {
        if (in_use.contains(address))
            continue;
        IdleFunction function{read_pci_function(root, address), known.rdma_module};
        if (known.driver)
            function.driver = known.driver;
        // Bonded Ethernet functions share one device, which sits on the card's first function.
        const bool bonded = in_use.contains(address.substr(0, address.size() - 1) + '0');
        function.failed_probe = has_failed_probe(root, function);
        if (!is_for_guests(function) &&
            (function.fabric_adapter || function.failed_probe || (!function.rdma_module.empty() && !bonded)))
            idle.push_back(std::move(function));
    }
    return idle;
}

} // namespace rdma_stack
