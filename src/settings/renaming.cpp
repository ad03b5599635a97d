#include "settings/renaming.h"

#include "base/error.h"
#include "config/devices.h"
#include "config/names.h"
#include "host/rdma/stuck_devices.h"
#include "host/system/udev.h"
#include "settings/named_devices.h"
#include "settings/soft.h"
#include "settings/users.h"

#include <set>

namespace rdma_stack {
namespace {

using Outcome = Difference::Outcome;

// Two events at once would each plan with names that the other is about to take.
constexpr const char* names_lock_path = "/run/rdma-stack/names.lock";

class Renaming {
public:
    Renaming(const SettingsPass& pass, const std::vector<DeviceEntry>& devices, const DeviceIds& due)
        : pass_(pass), own_(ids_of(devices)), due_(pass.caller.does_everything ? own_ : due) {}

    StepOutcome run() {
        stuck_ = find_stuck_devices(pass_.root, list_device_entries(pass_.root), pass_.query_patience());
        // An event leaves a device of udev's to that device's own event. Any other pass waits for that, twice.
        for (int waits_left = 2; rename_in_turn(waits_left > 0) && pass_.has_last_word(); --waits_left)
            settle_udev();
        return std::move(outcome_);
    }

private:
    // rdma-core's rule finds a device by the name in its event. If we were quicker, it would rename none, or another.
    void choose_devices(std::vector<NamedDevice>& devices, bool spare_udevs) const {
        std::set<std::optional<std::string>> wanted;
        for (const NamedDevice& device : devices)
            wanted.insert(device.wanted);
        for (NamedDevice& device : devices) {
            // If we have given the event's name to this device since, rdma-core has just renamed this one by mistake.
            const bool is_mistaken = pass_.event.action == "add" && device.wanted == base_name(pass_.event.path);
            device.covered = due_.contains(device.id) || is_mistaken;
            if (device.wanted && !device.covered && !pass_.caller.does_everything)
                device.covered = read_work_record(pass_.root, device.id).value_or(WorkRecord()).is_due(piece::name);
            const bool is_in_play = device.wanted != device.name && (device.wanted || wanted.contains(device.name));
            const bool is_of_event = pass_.event.subsystem == "infiniband" && own_.contains(device.id);
            device.held_by_udev =
                spare_udevs && pass_.acts() && is_in_play && !is_of_event && udev_is_handling(pass_.root, device.name);
        }
    }

    // For the devices that `steps` would rename.
    void find_those_in_use(std::vector<NamedDevice>& devices, const std::vector<Rename>& steps,
                           UserFinder& users) const {
        for (NamedDevice& device : devices) {
            if (std::ranges::find(steps, device.index, &Rename::index) == steps.end())
                continue;
            const WorkRecord record = pass_.record(device.id);
            const bool is_first = record.is_new && record.is_due(piece::name);
            // rdma-core has renamed it in a replayed event, and a name that was declared since is left to `apply`.
            if (!is_first && !pass_.caller.does_everything && device.wanted && !record.given_name.empty() &&
                std::ranges::count(devices, record.given_name, &NamedDevice::wanted) == 0)
                device.wanted = record.given_name;
            device.has_right_of_way = device.wanted && (is_first || device.wanted == record.given_name);
            device.in_use = !device.has_right_of_way && !users.of_devices({device.name}).empty();
        }
    }

    RenamePlan plan_around_users(std::vector<NamedDevice>& devices, UserFinder& users) const {
        RenamePlan plan = plan_renames(devices);
        if (plan.steps.empty() || pass_.force)
            return plan;
        find_those_in_use(devices, plan.steps, users);
        return plan_renames(devices);
    }

    // The name waits for the next `apply`. One that was blocked stays so, and also comes once the device is found idle.
    void refuse(const RenamePlan& plan, std::vector<NamedDevice>& devices, UserFinder& users) {
        Strings in_use;
        for (const RefusedRename& refused : plan.refused) {
            NamedDevice& device = *std::ranges::find(devices, refused.index, &NamedDevice::index);
            const std::string room =
                refused.in_use == device.name ? "" : refused.in_use + " would have to make room, and is ";
            const Difference difference{device.name,
                                        "name",
                                        "",
                                        device.name,
                                        device.wanted.value_or(""),
                                        Outcome::refused,
                                        room + in_use_text(users.of_devices({refused.in_use}))};
            pass_.change_record(device.id, [&](WorkRecord& record) {
                if (record.state_of(piece::name) != WorkState::blocked)
                    record.end(piece::name);
                record.note_try("name", "", difference);
            });
            device.covered = false;
            outcome_.differences.push_back(difference);
            in_use.push_back(refused.in_use);
        }
        if (!in_use.empty())
            add_users(outcome_.users, users.of_devices(in_use));
    }

    Differences carry_out(const RenamePlan& plan, std::vector<NamedDevice>& devices) {
        std::map<std::uint32_t, NamedDevice*> by_index;
        for (NamedDevice& device : devices)
            by_index[device.index] = &device;
        // If we are killed halfway, the event of our last rename finds the rest on record.
        for (const Rename& step : plan.steps) {
            NamedDevice& device = *by_index[step.index];
            device.covered = true;
            pass_.change_record(device.id, [&](WorkRecord& record) {
                record.pieces.try_emplace(piece::name);
                record.given_name = device.wanted.value_or("");
            });
        }
        Differences done = rename_devices(plan.steps, pass_.acts());
        for (std::size_t i = 0; i < done.size(); ++i) {
            if (is_wrong(done[i]))
                continue;
            by_index[plan.steps[i].index]->name = done[i].wanted;
            renamed_.insert(by_index[plan.steps[i].index]->id);
        }
        return done;
    }

    void record_name(const NamedDevice& device, bool waits_for_udev) {
        const bool has_it = device.wanted.value_or(device.name) == device.name && !stuck_.contains(device.id);
        if (!has_it && (waits_for_udev || !pass_.has_last_word())) {
            outcome_.unfinished = outcome_.unfinished || !pass_.has_last_word();
            return;
        }
        pass_.change_record(device.id, [&](WorkRecord& record) {
            if (pass_.caller.does_everything)
                record.note_try("name", "", std::nullopt);
            record.given_name = has_it ? device.wanted.value_or("") : "";
            if (!has_it)
                return record.block(piece::name, "it cannot be given its declared name yet");
            if (record.state_of(piece::name) == WorkState::blocked && renamed_.contains(device.id)) {
                queue_after_late_name(record);
                outcome_.unfinished = true;
            }
            record.end(piece::name);
        });
    }

    // Returns whether a name waits for udev.
    bool rename_in_turn(bool spare_udevs) {
        const Turn turn = pass_.acts() ? take_turn(pass_.root, names_lock_path, long_patience) : Turn();
        if (turn.missed)
            throw Error("another pass is stuck in a rename");
        // A device that probes meanwhile may take a name that was free.
        for (int tries_left = 3;; --tries_left) {
            std::vector<NamedDevice> devices =
                read_named_devices(pass_.root, pass_.config, outcome_.config_errors, stuck_);
            choose_devices(devices, spare_udevs);
            UserFinder users(pass_.root, pass_.config.restart_services.value);
            const RenamePlan plan = plan_around_users(devices, users);
            Differences done = carry_out(plan, devices);
            const bool again = tries_left > 0 && std::erase_if(done, is_wrong) > 0;
            std::ranges::move(done, std::back_inserter(outcome_.differences));
            if (again)
                continue;
            refuse(plan, devices, users);
            for (const NamedDevice& device : devices)
                if (device.covered)
                    record_name(device, plan.waits_for_udev);
            return plan.waits_for_udev;
        }
    }

    const SettingsPass& pass_;
    DeviceIds own_;
    DeviceIds due_;
    DeviceIds stuck_;
    DeviceIds renamed_;
    StepOutcome outcome_;
};

// In a burst, most devices get no name. Such a one costs the same however many others there are.
bool end_if_nameless(const SettingsPass& pass, const DeviceEntry& device) {
    if (configure_among(pass.root, pass.config, {device.name}).devices[0].settings.name ||
        SoftDevices(pass.root, pass.config).declared_name(device.name) || name_now(pass.root, device) != device.name)
        return false;
    pass.change_record(device.id, [](WorkRecord& record) { record.end(piece::name); });
    return true;
}

} // namespace

bool frees_a_declared_name(const SettingsPass& pass) {
    const auto is_of_event = [&](const std::string& name) {
        return name == base_name(pass.event.path) || name == base_name(pass.event.old_path);
    };
    return pass.event.subsystem == "infiniband" &&
           std::ranges::any_of(declared_names(pass.config), is_of_event, &Setting<std::string>::value);
}

StepOutcome set_names(const SettingsPass& pass, const std::vector<DeviceEntry>& devices, const DeviceIds& due) {
    const bool has_names = pass.declared.names || pass.declared.unknown;
    const bool is_settled = due.empty() || (devices.size() == 1 && end_if_nameless(pass, devices[0]));
    if (!has_names || (is_settled && !pass.caller.does_everything && !frees_a_declared_name(pass)))
        return {};
    return Renaming(pass, devices, due).run();
}

} // namespace rdma_stack
