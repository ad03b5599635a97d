#include "load/hardware.h"

#include "host/modules/modules.h"
#include "host/modules/openibd.h"
#include "host/pci/pci.h"

#include <functional>

namespace rdma_stack {
namespace {

// Keep the udev rules in step with this.
constexpr CoreDriver core_drivers[] = {
    {"be2net", "ocrdma"},       {"bnxt_en", "bnxt_re"}, {"cxgb4", "iw_cxgb4"},    {"enic", "usnic_verbs"},
    {"hns3", "hns_roce_hw_v2"}, {"i40e", "irdma"},      {"ice", "irdma"},         {"idpf", "irdma"},
    {"ionic", "ionic_rdma"},    {"mana", "mana_ib"},    {"mlx4_core", "mlx4_ib"}, {"mlx5_core", "mlx5_ib"},
    {"qede", "qedr"},
};

std::vector<BoundDriver> read_bound_drivers(const Root& root, std::span<const Selector> selectors) {
    const auto is_selected = [&](const std::string& address) {
        return selectors.empty() || std::any_of(selectors.begin(), selectors.end(), [&](const Selector& selector) {
                   return names_function(selector, address);
               });
    };
    std::vector<BoundDriver> drivers;
    for (const CoreDriver& core : core_drivers) {
        Strings addresses = functions_bound_to(root, core.driver);
        std::erase_if(addresses, std::not_fn(is_selected));
        if (!addresses.empty())
            drivers.push_back({core, std::move(addresses)});
    }
    return drivers;
}

std::vector<Protocol> read_protocols(const Root& root, const Strings& devices) {
    std::vector<Protocol> protocols;
    const auto add = [&](Protocol protocol) {
        if (!contains(protocols, protocol))
            protocols.push_back(protocol);
    };
    for (const std::string& device : devices) {
        std::vector<int> ports = list_ports(root, device);
        // Only dual-port cards mix protocols, and a switchdev device has hundreds of ports.
        ports.resize(std::min<std::size_t>(ports.size(), 2));
        for (const int port : ports)
            add(read_protocol(root, device, port));
        if (ports.empty())
            add(Protocol::unknown);
    }
    std::sort(protocols.begin(), protocols.end());
    return protocols;
}

// In the format of modules-load.d.
void read_site_list(const Root& root, std::string_view name, Hardware& hardware) {
    const auto text = root.read(cat("/etc/rdma/modules/", name, ".conf"));
    if (!text)
        return;
    Strings& modules = hardware.site_lists[std::string(name)];
    for (const std::string_view line : words(without_bom(*text), "\r\n"))
        if (const std::string_view module = trim(line.substr(0, line.find_first_of("#;"))); !module.empty())
            modules.push_back(module_name(module));
}

void read_site_lists(const Root& root, Hardware& hardware) {
    if (!hardware.protocols.empty())
        read_site_list(root, "rdma", hardware);
    for (const Protocol protocol : hardware.protocols)
        read_site_list(root, protocol_name(protocol), hardware);
}

} // namespace

Hardware read_hardware(const Root& root, std::span<const Selector> selectors) {
    return read_hardware(root, selectors, select_devices(root, list_devices(root), selectors));
}

Hardware read_hardware(const Root& root, std::span<const Selector> selectors, const Strings& devices) {
    Hardware hardware{.drivers = read_bound_drivers(root, selectors), .protocols = read_protocols(root, devices)};
    read_site_lists(root, hardware);
    hardware.openibd_enabled = hardware.present() && is_openibd_enabled(root);
    return hardware;
}

Hardware any_hardware(const Root& root) {
    Hardware hardware{.protocols = {Protocol::infiniband, Protocol::opa, Protocol::roce, Protocol::iwarp}};
    for (const CoreDriver& core : core_drivers)
        hardware.drivers.push_back({core});
    read_site_lists(root, hardware);
    return hardware;
}

} // namespace rdma_stack
