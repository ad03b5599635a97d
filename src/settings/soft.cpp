#include "settings/soft.h"

#include "base/error.h"
#include "base/read_once.h"
#include "base/retry.h"
#include "host/rdma/rdma_netlink.h"

namespace rdma_stack {
namespace {

using Outcome = Difference::Outcome;

// Only soft RoCE names a parent, and an iWARP device with no hardware is siw.
std::string_view soft_type_of(const Root& root, const std::string& device) {
    if (root.exists(device_path(device, "parent")))
        return "rxe";
    return !root.link_target(device_path(device, "device")) && read_protocol(root, device, 1) == Protocol::iwarp ? "siw"
                                                                                                                 : "";
}

} // namespace

// While a program holds it, a device outlives its interface in sysfs, and goes on naming that.
bool SoftDevices::is_leaving(const std::string& device) {
    if (root_.live() && !registered_)
        attempt([&] { registered_ = RdmaNetlink().devices(); });
    return registered_ && !contains(*registered_, device);
}

std::optional<std::string> SoftDevices::declared_name(const std::string& device) {
    const std::string_view type = config_.soft_devices.empty() ? "" : soft_type_of(root_, device);
    if (type.empty())
        return std::nullopt;
    const auto link = netdevs_.main_link({device, 1});
    for (const SoftDevice& soft : config_.soft_devices)
        if (soft.type == type && soft.netdev == link && !is_leaving(device))
            return soft.name;
    return std::nullopt;
}

bool SoftDevices::exists(const SoftDevice& soft) {
    if (declared_name(soft.name) == soft.name)
        return true;
    if (!present_) {
        present_.emplace();
        for (const std::string& device : list_devices(root_))
            present_->insert(declared_name(device).value_or(""));
    }
    return present_->contains(soft.name);
}

std::string SoftDevices::obstacle_to(const SoftDevice& soft) {
    const std::string module = soft.type == "rxe" ? "rdma_rxe" : soft.type;
    if (!root_.exists(netdev_path(soft.netdev, "")))
        return cat("there is no interface ", soft.netdev);
    if (root_.exists(device_path(soft.name, "")))
        return "another device has that name, and we delete none";
    const ModuleState state = read_once(modules_, module, [&] { return read_module_state(root_, module); });
    if (state == ModuleState::not_found)
        return cat("this kernel has no module ", module);
    if (state == ModuleState::deny_listed ||
        (state == ModuleState::available && contains(config_.skip_modules.value, module)))
        return cat(module, " is deny-listed or skipped");
    return "";
}

std::optional<Difference> SoftDevices::make(const SoftDevice& soft, bool act) {
    if (exists(soft))
        return std::nullopt;
    Difference difference{soft.name, "soft", soft.netdev, "absent", soft.type};
    try {
        difference.cause = obstacle_to(soft);
        if (!difference.cause.empty()) {
            difference.outcome = Outcome::unsupported;
        } else if (act) {
            // The kernel loads the module.
            RdmaNetlink().add_software_device(soft.name, soft.type, soft.netdev);
            difference.outcome = Outcome::set;
        }
    } catch (const Error& error) {
        difference.outcome = Outcome::failed;
        difference.cause = error.what();
    }
    return difference;
}

bool queue_soft_devices(const SettingsPass& pass) {
    const bool is_of_link = pass.event.subsystem == "net";
    const std::string link(base_name(pass.event.path));
    const bool is_wanted = is_of_link && (pass.declared.unknown ||
                                          std::ranges::count(pass.config.soft_devices, link, &SoftDevice::netdev) > 0);
    // What is due for another interface is not this event's business.
    if (!is_wanted && !pass.event.subsystem.empty())
        return false;
    const auto queue = [&](WorkRecord& record) {
        std::erase_if(record.pieces, [&](const auto& each) {
            return !pass.root.exists(netdev_path(each.first.substr(std::strlen(piece::soft_device)), ""));
        });
        if (is_wanted)
            record.pieces[piece::soft_device + link] = {};
        settle_work(record, pass.declared);
    };
    return pass.change_record(host_record, queue).has_due_piece();
}

void make_soft_devices(const SettingsPass& pass, StepOutcome& outcome) {
    const auto read_record = [&] { return pass.record(host_record); };
    const bool is_of_link = pass.event.subsystem == "net";
    if (!pass.caller.does_everything && !is_of_link && (!pass.has_last_word() || !read_record().has_due_piece()))
        return;
    // The interface's event, the service and a person might each make the same one.
    const Turn turn = pass.acts() ? take_turn(pass.root, "/run/rdma-stack/soft.lock", long_patience) : Turn();
    WorkRecord due = read_record();
    if (is_of_link)
        due.pieces = {{cat(piece::soft_device, base_name(pass.event.path)), {}}};
    SoftDevices soft_devices(pass.root, pass.config);
    std::map<std::string, std::string> obstacles;
    for (const SoftDevice& soft : pass.config.soft_devices) {
        const std::string name = piece::soft_device + soft.netdev;
        auto difference =
            pass.caller.does_everything || due.is_due(name) ? soft_devices.make(soft, pass.acts()) : std::nullopt;
        // An interface that is missing brings an event of its own.
        if (difference && is_wrong(*difference) && pass.root.exists(netdev_path(soft.netdev, "")))
            obstacles[name] = difference->cause;
        if (difference)
            outcome.differences.push_back(std::move(*difference));
    }
    pass.change_record(host_record, [&](WorkRecord& record) {
        for (const auto& [name, each] : due.pieces)
            if (record.is_due(name))
                record.end(name);
        for (const auto& [name, cause] : obstacles)
            record.block(name, cause);
    });
    // An old device may have gone since we looked, and its event found nothing on record.
    outcome.unfinished = outcome.unfinished || (!obstacles.empty() && !pass.has_last_word());
}

} // namespace rdma_stack
