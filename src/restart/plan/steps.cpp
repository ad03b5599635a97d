#include "restart/plan/steps.h"

namespace rdma_stack {
namespace {

struct Wording {
    Action action;
    std::string_view name;
    // "%" stands for the target.
    std::string_view text;
};

constexpr Wording wordings[] = {
    {Action::stop_unit, "stop", "stop %"},
    {Action::confirm_idle, "confirm-idle", "confirm that nothing has started meanwhile"},
    {Action::deny_modules, "deny-modules", "keep others from loading the modules"},
    {Action::remove_software_device, "remove", "remove %"},
    {Action::unbind, "unbind", "unbind %"},
    {Action::unload, "unload", "unload %"},
    {Action::allow_modules, "allow-modules", "let others load the modules again"},
    {Action::load, "load", "load %"},
    {Action::load_as_before, "load-as-before", "load % with its earlier parameters"},
    {Action::bind, "bind", "bind %"},
    {Action::create_functions, "create-functions", "create the virtual functions of %"},
    {Action::restore_adapters, "restore-devices", "restore the devices %"},
    {Action::restore_links, "restore-links", "restore the links %, with addresses and routes"},
    {Action::restore_software_devices, "restore-software-devices", "restore the software devices %"},
    {Action::restore_settings, "restore-settings", "restore the RoCE settings %"},
    {Action::start_unit, "start", "start %"},
    {Action::await_managers, "wait-for-managers", "let % configure the managed links"},
    {Action::apply, "apply", "load what else is needed, and set descriptions"},
    {Action::await_ports, "wait-for-ports", "wait for the ports % to be active"},
    {Action::verify, "verify", "verify that all is back"},
    {Action::run_hooks, "run-hooks", "run the site's hooks, and compare again"},
};

const Wording& wording_of(Action action) {
    return *std::ranges::find(wordings, action, &Wording::action);
}

template <class T>
std::vector<T> reversed(const std::vector<T>& items) {
    return {items.rbegin(), items.rend()};
}

// One step for all of `names`, if there are any.
void add_for_all(std::vector<Step>& steps, Action action, Strings names) {
    constexpr std::size_t most_shown = 8;
    if (const std::size_t count = names.size(); count > most_shown + 1) {
        names.resize(most_shown);
        names.push_back(cat("and ", count - most_shown, " more"));
    }
    if (!names.empty())
        steps.push_back({action, join(names, " ")});
}

// Such as "uverbs2 issm2 umad2". Empty if they are not known.
std::string_view old_device_files(const Job& job, const BusDevice& device) {
    for (const Adapter& adapter : job.adapters)
        if (const auto files = adapter.facts.find("its device files");
            files != adapter.facts.end() && !adapter.is_software() && device.path.starts_with(adapter.bus_device))
            return files->second;
    return "";
}

// A journal does not tell a virtual function from its physical one's other neighbours.
bool may_be_made_by_another(const Job& job, const BusDevice& device) {
    const auto directory = [](const BusDevice& each) { return each.path.substr(0, each.path.rfind('/')); };
    return device.virtual_functions == 0 && std::ranges::any_of(job.unbound, [&](const BusDevice& other) {
               return other.virtual_functions > 0 && directory(other) == directory(device);
           });
}

// Each new device gets the lowest free number for its files. So they come in their old order, and as at boot, all the
// cards come before their virtual functions.
void add_device_steps(const Job& job, std::vector<Step>& steps) {
    std::vector<BusDevice> devices = job.unbound;
    std::ranges::stable_sort(devices, natural_less,
                             [&](const BusDevice& device) { return old_device_files(job, device); });
    const auto bind = [&](bool late) {
        for (const BusDevice& device : devices)
            if (job.by_device && may_be_made_by_another(job, device) == late)
                steps.push_back({Action::bind, device.path});
    };
    bind(false);
    for (const BusDevice& device : devices)
        if (device.virtual_functions > 0)
            steps.push_back({Action::create_functions, device.path});
    bind(true);
}

void add_driver_steps(const Job& job, bool as_before, std::vector<Step>& steps) {
    // udev would load a module with the options that are under suspicion, so in a rollback it stays denied until we
    // have.
    if (!job.modules.empty())
        steps.push_back({as_before ? Action::deny_modules : Action::allow_modules});
    for (const SavedModule& module : reversed(job.modules))
        steps.push_back({as_before ? Action::load_as_before : Action::load, module.name});
    if (!job.modules.empty() && as_before)
        steps.push_back({Action::allow_modules});
    add_device_steps(job, steps);
}

} // namespace

std::string_view action_name(Action action) {
    return wording_of(action).name;
}

std::string step_text(const Step& step) {
    std::string text(wording_of(step.action).text);
    if (const std::size_t at = text.find('%'); at != std::string::npos)
        text.replace(at, 1, base_name(step.target));
    return text;
}

std::string_view stage_text(Action action) {
    switch (action) {
    case Action::stop_unit:
        return "stop the services";
    case Action::remove_software_device:
    case Action::unbind:
    case Action::unload:
        return "take the drivers down";
    case Action::load:
    case Action::load_as_before:
    case Action::bind:
    case Action::create_functions:
        return "bring the drivers up";
    case Action::restore_adapters:
    case Action::restore_links:
    case Action::restore_software_devices:
    case Action::restore_settings:
        return "put back devices, links, addresses and routes";
    case Action::start_unit:
    case Action::await_managers:
    case Action::apply:
        return "start services and apply the configuration";
    case Action::await_ports:
        return "wait for the ports";
    case Action::verify:
        return "compare with the state before";
    case Action::run_hooks:
        return "run the site's hooks";
    case Action::confirm_idle:
    case Action::deny_modules:
    case Action::allow_modules:
        break;
    }
    return "";
}

std::vector<Step> teardown_steps(const Job& job) {
    std::vector<Step> steps;
    for (const std::string& unit : job.units)
        steps.push_back({Action::stop_unit, unit});
    if (!job.units.empty() && !job.force.all)
        steps.push_back({Action::confirm_idle});
    if (!job.modules.empty())
        steps.push_back({Action::deny_modules});
    for (const SavedModule& module : job.modules)
        steps.push_back({Action::unload, module.name});
    if (!job.by_device)
        return steps;
    // One in a container is only here because its link goes, and goes with that.
    for (const Adapter& adapter : job.adapters)
        if (adapter.is_software() && adapter.netns == 0)
            steps.push_back({Action::remove_software_device, adapter.name});
    for (const BusDevice& device : job.unbound)
        steps.push_back({Action::unbind, device.path});
    return steps;
}

std::vector<Step> restore_steps(const Job& job, bool as_before) {
    Strings hardware, software, settings, ports, links, managers;
    for (const Adapter& adapter : job.adapters) {
        (adapter.is_software() ? software : hardware)
            .push_back(adapter.declared_name ? cat(adapter.name, " (to be renamed ", *adapter.declared_name, ')')
                                             : adapter.name);
        SettingsSnapshot wanted = adapter.declared_settings;
        wanted.insert(adapter.settings.begin(), adapter.settings.end());
        // A new device usually has these. Where it does not, the last step sees to it.
        for (const auto& [key, value] : wanted)
            if (adapter.declared_settings.contains(key) || !contains(words("0,RoCE v2,pcp,none", ","), value))
                settings.push_back(
                    cat(adapter.name, ':', join(words(key, "/"), ":"), '=', join(words(value, "/"), "-")));
        for (const int port : adapter.active_ports)
            ports.push_back(cat(adapter.name, ':', port));
    }
    for (const Link& link : job.links) {
        links.push_back(link.name);
        if (!link.manager.name.empty() && !contains(managers, link.manager.name))
            managers.push_back(link.manager.name);
    }

    std::vector<Step> steps;
    add_driver_steps(job, as_before, steps);
    add_for_all(steps, Action::restore_adapters, hardware);
    add_for_all(steps, Action::restore_links, links);
    add_for_all(steps, Action::restore_software_devices, software);
    add_for_all(steps, Action::restore_settings, settings);
    // Before anything waits for a carrier or a port: one of them may be the subnet manager.
    for (const std::string& unit : reversed(job.units))
        steps.push_back({Action::start_unit, unit});
    if (!managers.empty())
        steps.push_back({Action::await_managers, join(managers, " and ")});
    // A manager may only now have made their links.
    for (const std::string& unit : reversed(job.bound_units))
        steps.push_back({Action::start_unit, unit});
    steps.push_back({Action::apply});
    add_for_all(steps, Action::await_ports, ports);
    steps.push_back({Action::verify});
    return steps;
}

} // namespace rdma_stack
