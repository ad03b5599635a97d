#include "host/system/udev.h"
#include "settings/names.h"
#include "settings/records.h"
#include "settings/soft.h"
#include "settings/steps.h"

#include <set>

namespace rdma_stack {
namespace {

constexpr const char* names_lock_path = "/run/rdma-stack/names.lock";
// While it is there, the names may be halfway, and any event finishes them.
constexpr const char* renaming_mark_path = "/run/rdma-stack/renaming";
// A unit that is ordered after the device needs its name, so an event waits longer for this than for a setting.
constexpr Milliseconds event_patience = 5000;
constexpr Milliseconds long_patience = 60'000;

// A device that is moved aside before rdma-core's rule has seen it never gets that rule's name.
enum class UdevsDevices { spare, move };

RenamePlan read_and_plan(const SettingsPass& pass, UdevsDevices udevs, Strings& config_errors) {
    std::map<std::string, bool> is_covered;
    if (pass.by_hand())
        for (const DeviceEntry& device : list_device_entries(pass.root))
            is_covered[device.name] = pass.covers(device);
    std::vector<NamedDevice> devices = read_named_devices(pass.root, pass.config, config_errors);
    std::set<std::optional<std::string>> wanted;
    for (const NamedDevice& device : devices)
        wanted.insert(device.wanted);
    for (NamedDevice& device : devices) {
        device.covered = !pass.by_hand() || is_covered[device.name];
        device.held_by_udev =
            udevs == UdevsDevices::spare && wanted.contains(device.name) && udev_is_handling(pass.root, device.name);
    }
    return plan_renames(std::move(devices));
}

// Returns whether a name waits for udev.
bool set_names(const SettingsPass& pass, UdevsDevices udevs, SettingsResult& result) {
    // A device that probes meanwhile may take a name that was free.
    for (int tries_left = 3;; --tries_left) {
        const RenamePlan plan = read_and_plan(pass, udevs, result.config_errors);
        if (pass.acts() && !plan.steps.empty())
            set_mark(pass.root, renaming_mark_path, true);
        Differences done = rename_devices(plan.steps, pass.acts());
        const bool again = tries_left > 0 && std::erase_if(done, is_wrong) > 0;
        std::ranges::move(done, std::back_inserter(result.differences));
        if (!again && pass.acts())
            set_mark(pass.root, renaming_mark_path, plan.waits_for_udev);
        if (!again)
            return plan.waits_for_udev;
    }
}

struct Turn {
    // A pass that cannot open the lock goes on without it.
    std::optional<Lock> lock;
    bool missed = false;
};

Turn take_turn(const SettingsPass& pass) {
    Turn turn;
    if (pass.acts())
        remember([&] {
            turn.lock = Lock::take(pass.root, names_lock_path, pass.in_event() ? event_patience : long_patience);
            turn.missed = !turn.lock;
        });
    return turn;
}

void set_names_in_turn(const SettingsPass& pass, Turn& turn, SettingsResult& result) {
    for (int waits_left = 2;; --waits_left) {
        if (turn.missed) {
            set_mark(pass.root, renaming_mark_path, true);
            result.unfinished = true;
            return;
        }
        const UdevsDevices udevs = pass.acts() && waits_left > 0 ? UdevsDevices::spare : UdevsDevices::move;
        // An event leaves the rest to the holder's own event. Any other pass waits for that, which needs the lock.
        if (!set_names(pass, udevs, result) || pass.in_event())
            return;
        turn.lock.reset();
        settle_udev();
        turn = take_turn(pass);
    }
}

} // namespace

void set_names_and_soft_devices(const SettingsPass& pass, bool any_new, SettingsResult& result) {
    const UdevEvent& event = pass.request.event;
    // rdma-core renames on every "add", and finds the device by a name that may be another's by then.
    const bool renames = pass.by_hand() || any_new || (event.action == "add" && event.subsystem == "infiniband") ||
                         pass.root.exists(renaming_mark_path);
    std::vector<SoftDevice> soft_devices = pass.config.soft_devices;
    if (!pass.by_hand() && pass.request.occasion != Occasion::restart)
        std::erase_if(soft_devices, [&](const SoftDevice& soft) {
            return event.subsystem != "net" || base_name(event.path) != soft.netdev;
        });

    Turn turn = renames || !soft_devices.empty() ? take_turn(pass) : Turn();
    if (renames)
        set_names_in_turn(pass, turn, result);
    // Without the lock, the worst is that the kernel refuses a second one.
    for (const SoftDevice& soft : soft_devices)
        if (auto difference = make_soft_device(pass.root, pass.config, soft, pass.acts()))
            result.differences.push_back(std::move(*difference));
}

} // namespace rdma_stack
