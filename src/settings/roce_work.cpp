#include "settings/roce_work.h"

#include "host/net/netdevs.h"
#include "host/rdma/stuck_devices.h"
#include "settings/roce.h"
#include "settings/users.h"

namespace rdma_stack {
namespace {

using Outcome = Difference::Outcome;

bool is_roce_piece(const std::string& name) {
    return name == piece::rdma_cm || name == piece::settings || name.starts_with(piece::link);
}

std::string link_piece(const Root& root, std::string_view link) {
    return piece::link + root.value(netdev_path(link, "ifindex")).value_or("");
}

bool is_of_rdma_cm(RoceKey key) {
    return key == RoceKey::mode || key == RoceKey::tos;
}

bool is_due(const Root& root, const WorkRecord& record, const RoceSetting& setting) {
    return record.is_due(is_of_rdma_cm(setting.key) ? piece::rdma_cm : piece::settings) ||
           (is_of_link(setting.key) && record.is_due(link_piece(root, setting.place)));
}

// `begun` is the record as it was before the work. An event may have queued another interface since.
void record_outcome(WorkRecord& record, const WorkRecord& begun, const std::string& rdma_cm_obstacle) {
    for (const auto& [name, each] : begun.pieces)
        if (is_roce_piece(name))
            record.end(name);
    if (!rdma_cm_obstacle.empty())
        record.block(piece::rdma_cm, rdma_cm_obstacle);
}

// Makes one device's changes, but none that would take a link down under a job.
class GuardedChanges {
public:
    GuardedChanges(const SettingsPass& pass, const WorkRecord& begun, std::string device,
                   const std::vector<RoceSetting>& found)
        : pass_(pass), begun_(begun), device_(std::move(device)), found_(found) {}

    Difference make(const RoceChange& change) {
        Difference difference = change_roce_setting(pass_.root, device_, change, false);
        if (difference.outcome != Outcome::planned)
            return difference;
        if (could_disturb(change.setting) && !users_of_card().empty()) {
            difference.outcome = Outcome::refused;
            difference.cause = in_use_text(users_of_card());
        } else if (!pass_.dry_run) {
            difference = change_roce_setting(pass_.root, device_, change, true);
        }
        if (difference.outcome == Outcome::refused || difference.outcome == Outcome::unsupported)
            undone_.push_back(difference);
        return difference;
    }

    void note_in(WorkRecord& record) const {
        for (const RoceSetting& setting : found_)
            record.note_try(cat(key_name(setting.key)), setting.place, std::nullopt);
        std::ranges::copy(undone_, std::back_inserter(record.left_undone));
    }

    Users users_in_the_way() const { return users_.value_or(Users()); }

private:
    bool could_disturb(const RoceSetting& setting) const {
        return !pass_.force && is_of_link(setting.key) && !begun_.is_due(link_piece(pass_.root, setting.place));
    }

    const Users& users_of_card() {
        if (users_)
            return *users_;
        Strings links;
        for (const RoceSetting& setting : found_)
            if (is_of_link(setting.key) && !contains(links, setting.place))
                links.push_back(setting.place);
        UserFinder finder(pass_.root, pass_.config.restart_services.value);
        // The link may be older than the device, and carry the jobs of others.
        if (begun_.is_new && begun_.is_due(piece::settings))
            finder.ignore(device_);
        return users_.emplace(finder.of_card(device_, links));
    }

    const SettingsPass& pass_;
    const WorkRecord& begun_;
    std::string device_;
    const std::vector<RoceSetting>& found_;
    std::optional<Users> users_;
    Differences undone_;
};

StepOutcome set_on_device(const SettingsPass& pass, const DeviceEntry& device, const DeviceSettings& declared) {
    const Root& root = pass.root;
    const Turn turn =
        pass.acts() ? take_turn(root, work_lock_path(device, "settings"), pass.has_last_word() ? long_patience : 0)
                    : Turn();
    if (turn.missed)
        return {{unanswered(pass, device.name)}};
    const WorkRecord begun = pass.record(device.id);
    // A section may choose the device by the name that it is about to get.
    if (!pass.caller.does_everything &&
        (begun.state_of(piece::name) == WorkState::queued || !has_due_roce_settings(begun)))
        return {};

    const std::uint64_t last_event = last_kernel_event(root);
    std::vector<RoceSetting> found = read_roce_settings(root, device.name, declared);
    if (!pass.caller.does_everything)
        std::erase_if(found, [&](const RoceSetting& setting) { return !is_due(root, begun, setting); });
    // The settings are found by the device's name, which udev or a person may give to another meanwhile.
    const auto has_its_name = [&] { return name_now(root, device) == device.name; };
    GuardedChanges changes(pass, begun, device.name, found);
    Differences outcomes;
    std::string rdma_cm_obstacle;
    for (const RoceChange& change : roce_changes(found, declared)) {
        if (!has_its_name())
            break;
        outcomes.push_back(changes.make(change));
        if (is_of_rdma_cm(change.setting.key) && !change.setting.value && !change.setting.place.empty())
            rdma_cm_obstacle = change.setting.obstacle;
    }
    if (!has_its_name()) {
        outcomes.push_back(unanswered(pass, device.name));
        outcomes.back().cause = "it was renamed meanwhile";
    } else if (!pass.has_last_word() && std::ranges::any_of(outcomes, is_wrong)) {
        for (Difference& each : outcomes)
            each.outcome = is_wrong(each) ? Outcome::deferred : each.outcome;
    } else {
        pass.change_record(device.id, [&](WorkRecord& record) {
            record_outcome(record, begun, rdma_cm_obstacle);
            changes.note_in(record);
            if (begun.is_due(piece::settings))
                record.last_event = last_event;
        });
    }
    return {.differences = outcomes, .users = changes.users_in_the_way()};
}

} // namespace

bool has_due_roce_settings(const WorkRecord& record) {
    return std::ranges::any_of(
        record.pieces, [&](const auto& each) { return is_roce_piece(each.first) && record.is_due(each.first); });
}

void RoceWork::read_declared() {
    for (DeviceEntry& device : devices_)
        device.name = name_now(pass_.root, device).value_or("");
    std::vector<DeviceEntry> asked = devices_;
    std::erase_if(asked, [](const DeviceEntry& device) { return device.name.empty(); });
    // One alone can hold up no other.
    const DeviceIds stuck =
        asked.size() > 1 ? find_stuck_devices(pass_.root, asked, pass_.query_patience()) : DeviceIds();
    std::erase_if(asked, [&](const DeviceEntry& device) { return stuck.contains(device.id); });
    const DeviceConfigs configured = configure_among(pass_.root, pass_.config, names_of(asked));
    declared_.emplace();
    for (std::size_t i = 0; i < asked.size(); ++i)
        (*declared_)[asked[i].id] = configured.devices[i].settings;
}

StepOutcome RoceWork::set(std::size_t index) {
    if (!declared_)
        read_declared();
    const DeviceEntry& device = devices_[index];
    if (device.name.empty())
        return {};
    const auto declared = declared_->find(device.id);
    if (declared == declared_->end())
        return {{unanswered(pass_, device.name)}};
    return set_on_device(pass_, device, declared->second);
}

} // namespace rdma_stack
