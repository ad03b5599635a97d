#include "load/plan.h"

namespace rdma_stack {
namespace {

Strings site_list_or(const Hardware& hardware, std::string_view name, const Strings& defaults) {
    const auto list = hardware.site_lists.find(name);
    return list == hardware.site_lists.end() ? defaults : list->second;
}

Strings modules_for(Protocol protocol, const Hardware& hardware) {
    // Devices such as EFA have verbs, but no connection manager.
    Strings modules = site_list_or(
        hardware, "rdma", protocol == Protocol::unknown ? Strings{"ib_uverbs"} : Strings{"ib_uverbs", "rdma_ucm"});
    const bool has_subnet = protocol == Protocol::infiniband || protocol == Protocol::opa;
    for (std::string& name :
         site_list_or(hardware, protocol_name(protocol), has_subnet ? Strings{"ib_umad", "ib_ipoib"} : Strings{}))
        modules.push_back(std::move(name));
    return modules;
}

} // namespace

std::vector<WantedModule> plan_modules(const Config& config, const Hardware& hardware) {
    std::vector<WantedModule> wanted;
    const auto want = [&](WantedModule module) {
        const auto same = [&](const WantedModule& other) { return other.name == module.name; };
        if (const auto earlier = std::find_if(wanted.begin(), wanted.end(), same); earlier != wanted.end())
            earlier->required = earlier->required || module.required;
        else if (!contains(config.skip_modules.value, module.name))
            wanted.push_back(std::move(module));
    };
    if (config.manage_modules.value.value_or(!hardware.openibd_enabled)) {
        for (const BoundDriver& bound : hardware.drivers)
            want({std::string(bound.core.rdma_module), std::string(bound.core.driver), false});
        for (const Protocol protocol : hardware.protocols)
            for (std::string& name : modules_for(protocol, hardware))
                want(
                    {std::move(name), cat(protocol == Protocol::unknown ? "RDMA" : protocol_name(protocol), " ports")});
    }
    if (hardware.present())
        for (const std::string& name : config.extra_modules.value)
            want({name, "[modules] extra"});
    return wanted;
}

} // namespace rdma_stack
