#include "restart/reload/live_machine.h"

#include "base/error.h"
#include "base/lock.h"
#include "host/modules/deny_list.h"
#include "host/rdma/rdma_netlink.h"
#include "restart/access/units.h"
#include "restart/assess/affected.h"
#include "restart/assess/assessment.h"
#include "restart/capture/capture.h"
#include "restart/verify/verify.h"

namespace rdma_stack {
namespace {

// For what a working driver does at once.
constexpr Milliseconds brief_wait = 15'000;

Strings strings_from(const Json& list) {
    Strings strings;
    for (const Json& item : list.items())
        strings.push_back(item.string());
    return strings;
}

void throw_if_any(const Strings& errors) {
    if (!errors.empty())
        throw Error(join(errors, "; "));
}

void deny_modules(const Job& job) {
    Strings names;
    for (const SavedModule& module : job.modules)
        names.push_back(module.name);
    write_deny_list(names);
}

// A helper of udev may hold the module for a moment, or load one of its holders again.
void unload(const Root& root, const Job& job, const std::string& name, Milliseconds patience) {
    Strings errors;
    wait_until(patience, [&] {
        errors.clear();
        attempt(errors, [&] {
            const Strings modules = with_holders(read_loaded_modules(root), {name});
            for (const std::string& module : modules)
                if (!job.reloads(module))
                    throw Error(cat("cannot unload ", name, ": ", module, " was loaded meanwhile, and holds it"));
            for (const std::string& module : modules)
                remove_module(module);
        });
        return errors.empty();
    });
    throw_if_any(errors);
}

void load_module(const Job& job, const Step& step) {
    const auto saved = std::ranges::find(job.modules, step.target, &SavedModule::name);
    if (step.action == Action::load_as_before)
        return insert_with_parameters(saved->name, saved->parameters);
    // `rdma system set netns` changes this, and cannot while any container runs.
    Parameters kept = saved->parameters;
    std::erase_if(kept, [&](const auto& each) { return saved->name != "ib_core" || each.first != "netns_mode"; });
    insert_as_configured(saved->name, kept);
}

const BusDevice& bus_device(const Job& job, const std::string& path) {
    return *std::ranges::find(job.unbound, path, &BusDevice::path);
}

void confirm_idle(const Root& root, const Job& job, Milliseconds patience, int caller) {
    Strings messages;
    wait_until(patience, [&] {
        messages.clear();
        for (const Obstacle& obstacle : blocking(assess_again(root, job, caller), job.force))
            messages.push_back(obstacle.message);
        return messages.empty();
    });
    throw_if_any(messages);
}

Strings restore_network(Recovery& host) {
    Strings errors = restore_links(host, 0, true);
    for (const Strings& more : {restore_driver_settings(host), restore_entries(host, true),
                                restore_software_devices(host, true), restore_settings(host)})
        errors.insert(errors.end(), more.begin(), more.end());
    return errors;
}

// Some things can be put back only now: a route whose IPv6 source was still tentative, or an MTU that needs a carrier.
Shortfall verify(Recovery& host, Milliseconds patience) {
    Shortfall left = compare_host(host);
    if (left.missing.empty() && left.changes.empty() && !left.worth_waiting)
        return left;
    Strings causes;
    wait_until(patience, [&] {
        restore_adapters(host, 0);
        causes = restore_network(host);
        const Shortfall before = std::exchange(left, compare_host(host));
        // A tunable gets tries only for as long as they make a difference.
        return left.missing.empty() && !left.worth_waiting && (left.changes.empty() || left.changes == before.changes);
    });
    if (!left.missing.empty())
        throw Error(causes.empty() ? "not back: " + join(left.missing, "; ") : join(causes, "; "));
    return left;
}

// A hook may have set what we only compare, and may have taken a link down for a moment.
Shortfall run_hooks_and_compare(Recovery& host, Milliseconds patience) {
    const Strings inactive_before = inactive_ports(host.job, read_adapters(host.namespaces));
    const Strings failures = run_site_hooks(host);
    wait_until(patience, [&] {
        return inactive_ports(host.job, read_adapters(host.namespaces)).size() <= inactive_before.size();
    });
    Shortfall left;
    wait_until(std::min(patience, brief_wait), [&] { return !(left = compare_host(host)).worth_waiting; });
    std::ranges::copy(failures, std::back_inserter(left.lost));
    return left;
}

void await_ports(Recovery& host, Milliseconds patience) {
    Strings ports;
    if (!wait_until(patience,
                    [&] { return (ports = inactive_ports(host.job, read_adapters(host.namespaces))).empty(); }))
        throw Error(cat(join(ports, "; "), " after ", patience / 1000, " s"));
}

// It waits for at most `patience`. `caller` is the pid of the command that the admin started.
void do_step(const Root& root, const Step& step, const Job& job, Milliseconds patience, int caller,
             std::optional<Shortfall>& verdict) {
    std::optional<Recovery> recovery;
    const auto host = [&]() -> Recovery& { return recovery ? *recovery : recovery.emplace(root, job); };
    switch (step.action) {
    case Action::stop_unit:
        return Units().stop(step.target);
    case Action::start_unit:
        return Units().start(step.target);
    case Action::confirm_idle:
        return confirm_idle(root, job, patience, caller);
    case Action::deny_modules:
        return deny_modules(job);
    case Action::allow_modules:
        return remove_deny_list(root);
    case Action::unload:
        return unload(root, job, step.target, patience);
    case Action::load:
    case Action::load_as_before:
        return load_module(job, step);
    case Action::remove_software_device:
        if (RdmaNetlink kernel; contains(kernel.devices(), step.target))
            kernel.remove_software_device(step.target);
        return;
    case Action::unbind:
        return unbind_device(root, bus_device(job, step.target));
    case Action::bind:
        return bind_device(root, bus_device(job, step.target));
    case Action::create_functions:
        // udev or NetworkManager may have been quicker to make them.
        create_virtual_functions(root, bus_device(job, step.target));
        return set_up_new_functions(host(), bus_device(job, step.target));
    case Action::apply:
        // A module that would not load before the restart is no reason to undo it.
        return throw_if_any(apply_without_hooks(root));
    case Action::restore_adapters:
        return throw_if_any(restore_adapters(host(), patience));
    case Action::restore_links: {
        const Strings errors = restore_links(host(), patience, false);
        // What is refused now is tried again at the end.
        restore_driver_settings(host());
        restore_entries(host(), false);
        return throw_if_any(errors);
    }
    case Action::restore_software_devices:
        return throw_if_any(restore_software_devices(host(), false));
    case Action::restore_settings:
        // What is refused now is tried again at the end.
        restore_settings(host());
        return;
    case Action::await_managers:
        await_managers(host(), patience);
        restore_network(host());
        return;
    case Action::await_ports:
        return await_ports(host(), patience);
    case Action::verify:
        verdict = verify(host(), patience);
        return;
    case Action::run_hooks:
        verdict = run_hooks_and_compare(host(), patience);
    }
}

// Whether a step does little but wait, and can be cut short without harm.
bool is_waiting(Action action) {
    return action == Action::await_managers || action == Action::await_ports || action == Action::run_hooks;
}

Milliseconds longest_wait(Action action, Milliseconds timeout) {
    // A fabric or a DHCP server may take all of it. What a working driver does at once gets less.
    if (is_waiting(action))
        return timeout;
    if (action == Action::restore_adapters)
        return std::min<Milliseconds>(timeout, 30'000);
    constexpr Action briefly[] = {Action::confirm_idle, Action::unload, Action::restore_links, Action::verify};
    return contains(briefly, action) ? std::min(timeout, brief_wait) : 0;
}

Json shortfall_to_json(const Shortfall& result) {
    return Json::object({{"missing", result.missing},
                         {"lost", result.lost},
                         {"changes", result.changes},
                         {"parameters", result.parameter_changes},
                         {"lacks_device", result.lacks_device}});
}

Shortfall shortfall_from(const Json& json) {
    return {strings_from(json["missing"]), strings_from(json["lost"]), strings_from(json["changes"]),
            strings_from(json["parameters"]), json["lacks_device"].boolean()};
}

} // namespace

Json ask_child(const std::function<Json()>& question, Milliseconds patience) {
    const ChildResult result = run_in_child([&] { return question().dump(false); }, patience);
    if (result.status == ChildResult::Status::bad_input)
        throw InputError(result.text);
    if (result.status != ChildResult::Status::done)
        throw Error(result.status == ChildResult::Status::timed_out
                        ? "cannot read the state of the host: " + result.text
                        : result.text);
    return Json::parse(result.text);
}

void LiveMachine::save(const Journal& journal) {
    if (journal.phase == Phase::rollback && !std::exchange(rolling_back_, true))
        progress_.rolls_back();
    write_journal(root_, journal);
}

StepResult LiveMachine::run(const Step& step, const Job& job, bool may_wait) {
    progress_.begins(step);
    const Milliseconds start = monotonic_now(), patience = may_wait ? longest_wait(step.action, timeouts_.wait) : 0;
    const int caller = getpid();
    const auto work = [&] {
        const Fd slot = occupy_slot(root_, step_slot_path, 0);
        std::optional<Shortfall> verdict;
        do_step(root_, step, job, patience, caller, verdict);
        return verdict ? shortfall_to_json(*verdict).dump(false) : "";
    };
    const ChildResult child =
        run_in_child(work, timeouts_.step + patience, is_waiting(step.action) ? &interruptions_ : nullptr);
    const bool done = child.status == ChildResult::Status::done;
    verdict_ = done && !child.text.empty() ? std::optional(shortfall_from(Json::parse(child.text))) : std::nullopt;
    StepResult result{step, rolling_back_, child.status, done ? "" : child.text, monotonic_now() - start};
    progress_.ended(result);
    return result;
}

Shortfall LiveMachine::compare(const Job& job) {
    Shortfall shortfall;
    const auto question = [&] {
        Recovery host(root_, job);
        return shortfall_to_json(compare_host(host));
    };
    attempt(shortfall.missing,
            [&] { shortfall = verdict_ ? *verdict_ : shortfall_from(ask_child(question, timeouts_.step)); });
    if (const auto pid = slot_holder(root_, step_slot_path, 0))
        shortfall.missing.push_back(cat("the end of a kernel call that hangs, in pid ", *pid));
    return shortfall;
}

} // namespace rdma_stack
