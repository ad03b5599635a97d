#include "settings/settings.h"

#include "base/child.h"
#include "base/error.h"
#include "base/log.h"
#include "host/system/restart_files.h"
#include "host/system/unfinished.h"
#include "settings/renaming.h"
#include "settings/roce_work.h"
#include "settings/soft.h"

namespace rdma_stack {
namespace {

struct Due {
    std::vector<DeviceEntry> devices;
    // Of those.
    DeviceIds names;
    bool roce_settings = false;
    bool soft_devices = false;
};

Due record_due_work(const SettingsPass& pass, const std::vector<DeviceEntry>& covered) {
    UdevEvent event = pass.event;
    // With several, it is not known which of them the event is about.
    if (event.subsystem == "infiniband" && covered.size() != 1)
        event.number.reset();
    Due due;
    for (const DeviceEntry& device : covered) {
        const WorkRecord record = pass.change_record(device.id, [&](WorkRecord& each) {
            queue_for_event(each, event);
            settle_work(each, pass.declared);
            note_unknown_hook_versions(pass.root, each);
        });
        if (record.has_due_piece() || pass.caller.does_everything)
            due.devices.push_back(device);
        if (record.is_due(piece::name))
            due.names.insert(device.id);
        due.roce_settings = due.roce_settings || has_due_roce_settings(record);
    }
    due.soft_devices = queue_soft_devices(pass);
    return due;
}

std::string to_answer(const StepOutcome& outcome) {
    return Json::object({{"differences", differences_to_json(outcome.differences)},
                         {"config_errors", outcome.config_errors},
                         {"unfinished", outcome.unfinished},
                         {"users", users_to_json(outcome.users)}})
        .dump(false);
}

void add_answer(StepOutcome& outcome, const std::string& answer) {
    const Json json = Json::parse(answer);
    std::ranges::move(differences_from_json(json["differences"]), std::back_inserter(outcome.differences));
    for (const Json& error : json["config_errors"].items())
        outcome.config_errors.push_back(error.string());
    outcome.unfinished = outcome.unfinished || json["unfinished"].boolean();
    add_users(outcome.users, users_from_json(json["users"]));
}

void finish_late(const SettingsPass& pass, const Due& due, const std::string& answer) {
    StepOutcome outcome;
    add_answer(outcome, answer);
    for (const Difference& difference : outcome.differences)
        log_message(is_wrong(difference) ? Level::error : Level::info, difference_text(difference));
    // What had to wait for this step, such as a device's hooks, can now go on. Unless the driver is still stuck.
    const auto has_queued_work = [&](const DeviceEntry& device) {
        return !read_queued_work(pass.root, pass.declared, device).empty();
    };
    if (outcome.unfinished ||
        (std::ranges::none_of(outcome.differences, is_unanswered) && std::ranges::any_of(due.devices, has_queued_work)))
        leave_unfinished(pass.root);
}

// So that what cannot be done holds up neither the rest of a device's work nor the gate.
StepOutcome give_up(const SettingsPass& pass, std::span<const DeviceEntry> devices, bool is_of_names,
                    const Error& error) {
    for (const DeviceEntry& device : pass.has_last_word() ? devices : devices.first(0))
        pass.change_record(device.id, [&](WorkRecord& record) {
            for (auto& [name, each] : record.pieces)
                if (!piece::is_about_hooks(name) && (name == piece::name) == is_of_names)
                    each = {WorkState::blocked, error.what()};
        });
    return {{{.device = is_of_names ? "all devices" : devices[0].name,
              .key = is_of_names ? "name" : "settings",
              .outcome = Difference::Outcome::failed,
              .cause = error.what()}}};
}

// The first step is for the whole host, and each of the others for one device.
void do_due_work(const SettingsPass& pass, const Due& due, SettingsResult& result) {
    RoceWork roce(pass, due.devices);
    const auto step = [&](std::size_t i) {
        StepOutcome outcome;
        try {
            outcome = i == 0 ? set_names(pass, due.devices, due.names) : roce.set(i - 1);
        } catch (const Error& error) {
            outcome = give_up(pass, i == 0 ? std::span(due.devices) : std::span(due.devices).subspan(i - 1, 1), i == 0,
                              error);
        }
        if (i == 0)
            make_soft_devices(pass, outcome);
        return to_answer(outcome);
    };
    const bool sets_roce =
        due.roce_settings || (pass.declared.roce_settings && (pass.caller.does_everything || !due.names.empty()));
    const auto answers =
        call_past_stalls({1 + (sets_roce ? due.devices.size() : 0), step,
                          [&](std::size_t, const std::string& answer) { finish_late(pass, due, answer); }},
                         pass.caller.patience);
    for (std::size_t i = 0; i < answers.size(); ++i) {
        if (answers[i])
            add_answer(result, *answers[i]);
        else
            result.differences.push_back(unanswered(pass, i == 0 ? "all devices" : due.devices[i - 1].name));
    }
    result.has_worked = true;
}

} // namespace

SettingsResult apply_settings(const SettingsPass& pass, const std::vector<DeviceEntry>& covered) {
    if (!pass.declared.any() && !pass.acts())
        return {};
    const Due due = record_due_work(pass, covered);
    if (!pass.declared.any())
        return {};
    SettingsResult result;
    if (Lock::holder(pass.root, restart_lock_path) == Lock::Holder::other_process) {
        result.skipped_for_restart = true;
        result.awaiting_name = due.names;
        return result;
    }
    if (pass.caller.patience > 0 && (pass.caller.does_everything || !due.names.empty() || due.roce_settings ||
                                     due.soft_devices || frees_a_declared_name(pass)))
        do_due_work(pass, due, result);
    if (pass.has_last_word())
        return result;
    // A device that has gone may have held a name, or the place of a soft device.
    result.unfinished = result.unfinished || pass.event.action == "remove" || (due.soft_devices && !result.has_worked);
    for (const DeviceEntry& device : due.devices) {
        const WorkRecord record = pass.record(device.id);
        result.unfinished = result.unfinished || record.has_due_piece();
        if (record.state_of(piece::name) == WorkState::queued)
            result.awaiting_name.insert(device.id);
    }
    return result;
}

} // namespace rdma_stack
