#include "settings/hooks.h"

#include "base/child.h"
#include "base/error.h"
#include "base/log.h"
#include "base/path_walk.h"
#include "base/program.h"
#include "config/devices.h"
#include "host/net/netdevs.h"
#include "host/rdma/disturbances.h"
#include "host/rdma/roles.h"
#include "settings/users.h"

namespace rdma_stack {
namespace {

constexpr Milliseconds time_limit = 30'000;
// After this, the next device's hooks start beside those that still run.
constexpr Milliseconds head_start = 250;
constexpr std::size_t most_output = 1 << 20;
constexpr std::size_t kept_output = 2048;
constexpr std::size_t largest_hook = 256 << 20;
constexpr int most_starts = 2;

std::string path_of(const std::string& hook) {
    return cat(hooks_directory, '/', hook);
}

// Whoever can write a directory on the way can put another program there. That holds for each link on the way, too.
std::string refusal_of(const Root& root, const std::string& hook) {
    for (const std::string& path : paths_on_way_to(root, path_of(hook)))
        if (const auto status = root.status(path);
            !status || status->st_uid != 0 || (status->st_mode & (S_IWGRP | S_IWOTH)) != 0)
            return cat("is not run, because others than root can write ", root.resolve(path).value_or(path));
    return "";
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
            "RDMA_GROUPS=" + join(configure_among(root, config, {device}).devices[0].groups, " ")};
}

// Of its content, since a package or a playbook may write the same file again. Empty if it cannot be read.
std::string version_of(const Root& root, const std::string& hook) {
    const auto content = root.read(path_of(hook), largest_hook);
    return content ? hex(std::hash<std::string>()(*content), 16) : "";
}

const Piece* ended_run(const WorkRecord& record, const std::string& hook) {
    const auto run = record.pieces.find(piece::hook + hook);
    return run != record.pieces.end() && run->second.state == WorkState::ended ? &run->second : nullptr;
}

bool is_edited(const Root& root, const WorkRecord& record, const std::string& hook) {
    const Piece* run = ended_run(record, hook);
    if (run == nullptr || run->version.empty())
        return false;
    const std::string version = version_of(root, hook);
    return !version.empty() && version != run->version;
}

bool must_run(const SettingsPass& pass, const WorkRecord& record, const std::string& hook) {
    const auto waits = [](const auto& each) {
        return each.second.state == WorkState::queued && !piece::is_about_hooks(each.first);
    };
    if (record.awaits_config || (!pass.caller.does_everything && std::ranges::any_of(record.pieces, waits)))
        return false;
    const Piece* run = ended_run(record, hook);
    if (!pass.caller.does_everything)
        return run == nullptr && record.is_due(piece::hooks);
    return run == nullptr || !run->cause.empty() || is_edited(pass.root, record, hook);
}

// Returns those of `hooks` that may run for the device.
Strings without_refused(const SettingsPass& pass, const DeviceEntry& device, const WorkRecord& record, Strings hooks,
                        UserFinder& finder, StepOutcome& outcome) {
    if (pass.force || record.is_new)
        return hooks;
    std::erase_if(hooks, [&](const std::string& hook) {
        const Users users = must_run(pass, record, hook) ? finder.of_devices({device.name}) : Users();
        if (users.empty())
            return false;
        const Difference refusal{.device = device.name,
                                 .key = "hook",
                                 .place = hook,
                                 .outcome = Difference::Outcome::refused,
                                 .cause = in_use_text(users)};
        pass.change_record(device.id, [&](WorkRecord& each) { each.note_try("hook", hook, refusal); });
        outcome.differences.push_back(refusal);
        add_users(outcome.users, users);
        return true;
    });
    return hooks;
}

HookResult run_and_record(const SettingsPass& pass, const DeviceEntry& device, const std::string& hook) {
    const std::string name = piece::hook + hook, version = version_of(pass.root, hook);
    const auto count_start = [&](WorkRecord& record) {
        Piece& started = record.pieces[name];
        started = {.starts = pass.caller.does_everything ? 1 : started.starts + 1};
        record.pieces.try_emplace(piece::hooks);
    };
    HookResult result{.failure = refusal_of(pass.root, hook)};
    if (pass.change_record(device.id, count_start).pieces[name].starts > most_starts)
        result.failure = "was killed twice before it had ended";
    if (result.failure.empty()) {
        note_disturbance(pass.root, device.name);
        result = run_hook(path_of(hook), environment_for(pass.root, pass.config, device.name), time_limit);
    }
    pass.change_record(device.id, [&](WorkRecord& record) {
        // An event has queued all of the device's work anew while the hook ran, perhaps under a name that it has lost.
        if (!record.pieces.contains(name))
            return;
        record.end(name, result.failure);
        record.pieces[name].version = version;
        record.note_try("hook", hook, std::nullopt);
    });
    return {device.name, hook, result.failure, result.output};
}

// In a child.
void run_for_device(const SettingsPass& pass, const DeviceEntry& device, const Strings& hooks,
                    const Child::Send& send) {
    // By hand there is no wait, since the holder may be running a hook that called us.
    const Turn turn = take_turn(pass.root, work_lock_path(device, "hooks"),
                                pass.caller.does_everything ? 0 : time_limit * std::ssize(hooks));
    if (turn.missed || chdir("/") != 0)
        return;
    umask(022);
    const bool is_smi = is_smi_device(pass.root, device.name);
    for (const std::string& hook : hooks) {
        // An earlier hook may have taken long, or renamed the device.
        const auto name = name_now(pass.root, device);
        if (!name)
            return;
        if (is_smi || !must_run(pass, pass.record(device.id), hook))
            continue;
        const HookResult result = run_and_record(pass, {*name, device.id}, hook);
        if (!send(Json(Strings{result.device, hook, result.failure, result.output}).dump(false)))
            log_message(result.failure.empty() ? Level::info : Level::error, hook_text(result));
    }
    pass.change_record(device.id, [&](WorkRecord& record) {
        const auto has_ended = [&](const std::string& hook) { return ended_run(record, hook) != nullptr; };
        if (is_smi || std::ranges::all_of(hooks, has_ended))
            record.end(piece::hooks);
    });
}

void collect(Child& child, Milliseconds patience, std::vector<HookResult>& results) {
    while (const auto answer = child.receive(patience)) {
        const std::vector<Json> parts = Json::parse(*answer).items();
        results.push_back({parts[0].string(), parts[1].string(), parts[2].string(), parts[3].string()});
    }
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

std::string hook_text(const HookResult& result) {
    if (result.is_planned)
        return printable(cat(result.device, ": the hook ", result.hook, " would run"));
    const std::string_view output = trim(result.output);
    return cat(
        printable(cat(result.device, ": the hook ", result.hook, ' ', result.failure.empty() ? "ran" : result.failure)),
        output.empty() ? "" : cat("; it printed ", quote(output)));
}

HookResult run_hook(const std::string& path, const Strings& environment, Milliseconds limit) {
    HookResult result;
    std::size_t printed = 0;
    const auto keep = [&](std::string_view text) {
        result.output += text.substr(0, kept_output - result.output.size());
        if (printed += text.size(); printed > most_output)
            throw Error("printed more than 1 MiB, and was killed");
    };
    try {
        const ProgramResult run = run_program({path}, limit, keep, environment);
        if (run.timed_out)
            result.failure = cat("ran for more than ", limit / 1000, " s, and was killed");
        else if (run.signal != 0)
            result.failure = cat("was ended by signal ", run.signal);
        else if (run.exit_code != 0)
            result.failure = cat("exited with ", run.exit_code);
    } catch (const Error& error) {
        result.failure = error.code() == 0 ? error.what() : Error("cannot be run", error.code()).what();
    }
    return result;
}

std::vector<HookResult> run_hooks(const SettingsPass& pass, const std::vector<DeviceEntry>& devices,
                                  StepOutcome& outcome) {
    const Strings all_hooks = list_hooks(pass.root);
    UserFinder finder(pass.root, pass.config.restart_services.value);
    std::vector<HookResult> results;
    std::vector<Child> slow;
    for (const DeviceEntry& device : devices) {
        const WorkRecord record = pass.record(device.id);
        const auto is_to_run = [&](const std::string& hook) { return must_run(pass, record, hook); };
        if (record.state_of(piece::hooks) != WorkState::queued && std::ranges::none_of(all_hooks, is_to_run))
            continue;
        // An SMI device runs none, so none is refused or planned for it.
        const bool is_smi = pass.caller.does_everything && is_smi_device(pass.root, device.name);
        const Strings hooks = is_smi ? Strings() : without_refused(pass, device, record, all_hooks, finder, outcome);
        if (pass.dry_run) {
            for (const std::string& hook : hooks)
                if (is_to_run(hook))
                    results.push_back({.device = device.name, .hook = hook, .is_planned = true});
            continue;
        }
        Child child([&](const Child::Send& send) { run_for_device(pass, device, hooks, send); });
        collect(child, head_start, results);
        if (!child.has_ended())
            slow.push_back(std::move(child));
    }
    for (Child& child : slow) {
        if (pass.caller.waits_for_end())
            collect(child, time_limit * (std::ssize(all_hooks) + 1), results);
        child.stop_listening();
        collect(child, 0, results);
    }
    return results;
}

void note_unknown_hook_versions(const Root& root, WorkRecord& record) {
    for (auto& [name, run] : record.pieces)
        if (name.starts_with(piece::hook) && run.state == WorkState::ended && run.version.empty())
            run.version = version_of(root, name.substr(std::strlen(piece::hook)));
}

std::vector<HookResult> read_hook_failures(const Root& root, const std::vector<DeviceEntry>& devices) {
    std::vector<HookResult> failures;
    Strings hooks = list_hooks(root);
    // The files of a copy belong to whoever made it.
    std::erase_if(hooks, [&](const std::string& hook) {
        const std::string refusal = root.live() ? refusal_of(root, hook) : "";
        if (!refusal.empty())
            failures.push_back({"", hook, refusal});
        return !refusal.empty();
    });
    for (const DeviceEntry& device : hooks.empty() ? std::vector<DeviceEntry>() : devices) {
        WorkRecord record = read_work_record(root, device.id).value_or(WorkRecord());
        for (const std::string& hook : hooks)
            if (const std::string& failure = record.pieces[piece::hook + hook].cause; !failure.empty())
                failures.push_back({device.name, hook, failure});
    }
    std::ranges::stable_sort(failures, {}, &HookResult::hook);
    return failures;
}

std::vector<HookResult> read_pending_hooks(const Root& root, const std::vector<DeviceEntry>& devices) {
    std::vector<HookResult> pending;
    const Strings hooks = list_hooks(root);
    for (const DeviceEntry& device : hooks.empty() ? std::vector<DeviceEntry>() : devices) {
        auto record = read_work_record(root, device.id);
        if (!record || is_smi_device(root, device.name))
            continue;
        const std::string why =
            record->pieces.contains(piece::hooks) ? record->pieces[piece::hooks].cause : "it is newer than the device";
        for (const std::string& hook : hooks) {
            const auto refusal = std::ranges::find(record->left_undone, hook, &Difference::place);
            const std::string since =
                refusal == record->left_undone.end() ? "" : ", and apply found the device " + refusal->cause;
            if (ended_run(*record, hook) == nullptr)
                pending.push_back({device.name, hook, why + since});
            else if (is_edited(root, *record, hook))
                pending.push_back({device.name, hook, "it was edited after its last run" + since});
        }
    }
    return pending;
}

} // namespace rdma_stack
