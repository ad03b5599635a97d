#include "describe/survey.h"

#include "base/error.h"
#include "config/devices.h"
#include "config/format.h"
#include "describe/notes.h"
#include "describe/writes.h"
#include "host/system/hostname.h"
#include "host/system/udev.h"

namespace rdma_stack {
namespace {

constexpr Milliseconds udev_patience = 10'000;
// The device's own event usually comes sooner.
constexpr Milliseconds udev_recheck = 2000;
constexpr Milliseconds stall_recheck = 30'000;

std::string without_final_dot(std::string name) {
    if (name.ends_with('.'))
        name.pop_back();
    return name;
}

// The kernel's name if it is a real one, else the last real name of this boot.
std::optional<std::string> learn_name(const Root& root, const std::optional<std::string>& own_lease,
                                      const Strings& placeholders, State& state) {
    const auto kernel_name = read_hostname(root);
    if (!kernel_name)
        return std::nullopt;
    std::optional<std::string> lease = own_lease;
    const std::string note = root.value(lease_note_path).value_or("");
    if (const auto name = name_in_lease_note(note); name && note != state.lease) {
        state.lease = note;
        lease = lease.value_or(*name);
    }
    for (const auto& name : {kernel_name, lease}) {
        if (name && !is_placeholder(*name, placeholders)) {
            state.remember_name(as_word(without_final_dot(*name)));
            return state.names.back();
        }
    }
    const Strings& names = state.names;
    const auto last = std::find_if(names.rbegin(), names.rend(),
                                   [&](const std::string& name) { return !is_placeholder(name, placeholders); });
    return last == names.rend() ? std::nullopt : std::optional(as_word(*last));
}

Circumstances read_circumstances(const Root& root, const Config& config, const DescribeRequest& request, State& state) {
    Circumstances circumstances{.placeholders = read_placeholders(root, config),
                                .config_valid = !config.descriptions_in_doubt,
                                .unattended = request.unattended,
                                .now = monotonic_now()};
    if (!config.hostname.value.empty())
        circumstances.current_names.push_back(without_final_dot(config.hostname.value));
    if (const auto name = learn_name(root, request.lease_name, circumstances.placeholders, state))
        circumstances.current_names.push_back(*name);
    circumstances.names = state.names;
    return circumstances;
}

// Where a device has no address or GUID, its name keeps the text unique and the words in their places.
Formatted wanted_text(const Root& root, std::string_view format, std::string_view host, const std::string& device,
                      std::string_view shown_as, std::size_t number) {
    std::string address;
    std::string guid;
    if (format_uses(format, 'p'))
        address = read_pci_address(root, device).value_or(as_word(device));
    if (format_uses(format, 'g')) {
        const auto node_guid = read_node_guid(root, device);
        guid = node_guid ? format_guid(*node_guid) : as_word(device);
    }
    return expand_format(format, {host, shown_as, address, guid, number});
}

Record record_new_device(const Root& root, const std::string& device, std::string_view text, Milliseconds now,
                         const Texts& written) {
    Record record = first_sight(text, now, written);
    // Someone was quicker than the watcher. Text with the device's name is rather our own, whose record was lost.
    if (!contains(words(text), device) && udev_found_other_description(root, device, text))
        record.known.clear();
    return record;
}

// A write under the name from before a rename is a needless trap, and would miss a [device] section.
bool is_about_to_be_renamed(const Root& root, const Config& config, const DescribeRequest& request,
                            const DeviceEntry& device, const Record& record) {
    const bool is_new = !record.written && monotonic_now() < record.first_seen + udev_patience;
    if (is_new && request.awaiting_name.contains(device.id))
        return true;
    // On a replayed event, rdma-core renames a device and we give it its declared name back.
    const auto has_name = [](const DeviceSection& section) { return section.settings.name.has_value(); };
    return (is_new || std::ranges::any_of(config.devices, has_name)) && udev_is_handling(root, device.name);
}

void take_decision(SurveyedDevice& device, Decision decision, Record& record) {
    device.description.reason = decision.reason;
    device.description.due = decision.due;
    device.write = decision.write;
    if (decision.write)
        device.description.wanted = decision.record.intended;
    record = std::move(decision.record);
    record.unmanaged = decision.reason == Reason::unmanaged;
}

} // namespace

Strings read_placeholders(const Root& root, const Config& config) {
    Strings placeholders = read_distro_placeholders(root);
    placeholders.insert(placeholders.end(), config.placeholders.value.begin(), config.placeholders.value.end());
    return placeholders;
}

void show_as_stalled(SurveyedDevice& device) {
    device.description.reason = Reason::failed;
    device.description.error = "a write of the description hangs in the driver, and is left to end by itself";
    device.description.due = monotonic_now() + stall_recheck;
}

std::vector<DeviceEntry> covered_by(const DescribeRequest& request, const Config& config,
                                    std::vector<DeviceEntry> devices) {
    if (any_format_uses(config, 'n'))
        std::ranges::sort(devices, {}, &DeviceEntry::name);
    else if (request.only)
        std::erase_if(devices, [&](const DeviceEntry& device) { return !request.only->contains(device.id); });
    return devices;
}

std::vector<SurveyedDevice> survey(const Root& root, const Config& config, const DescribeRequest& request,
                                   const std::vector<DeviceEntry>& devices, const std::vector<DeviceFormat>& formats,
                                   State& state) {
    Circumstances circumstances = read_circumstances(root, config, request, state);
    const Texts written = texts_written(state.records);
    std::vector<SurveyedDevice> surveyed;
    for (std::size_t i = 0; i < devices.size(); ++i) {
        const auto& [name, id] = devices[i];
        const auto& [format, manage, stuck] = formats[i];
        SurveyedDevice& device = surveyed.emplace_back(SurveyedDevice{devices[i], {.device = name, .id = id}});
        Description& description = device.description;
        try {
            description.text = read_node_description(root, name);
        } catch (const Error& error) {
            description.error = manage ? error.what() : "";
        }
        if (stuck || !manage)
            description.reason = stuck ? Reason::failed : Reason::unmanaged;
        if (stuck)
            description.error = "a query of its port hangs in the driver, and is left to end by itself";
        if (!description.text || stuck)
            continue;
        if (manage && !circumstances.current_names.empty()) {
            const auto planned = request.planned_names.find(name);
            Formatted wanted = wanted_text(root, format, circumstances.current_names[0], name,
                                           planned == request.planned_names.end() ? name : planned->second, i + 1);
            description.wanted = std::move(wanted.text);
            description.shortened = wanted.shortened;
        }
        // Even where %n widens the pass, --force is for the selected devices alone.
        circumstances.force = request.force && (!request.only || request.only->contains(id));
        const auto [known, is_new] = state.records.try_emplace(id);
        Record& record = known->second;
        if (is_new)
            record = record_new_device(root, name, *description.text, circumstances.now, written);
        // Its intent must stay on record, or the text would look like an override when it lands.
        if (!record.intended.empty() && is_being_written(root, devices[i])) {
            show_as_stalled(device);
            continue;
        }
        Decision decision = manage ? decide(name, *description.text, description.wanted, record, circumstances)
                                   : Decision{Reason::unmanaged, record};
        if (decision.write && request.unattended && is_about_to_be_renamed(root, config, request, devices[i], record))
            decision = {Reason::pending, record, false, circumstances.now + udev_recheck};
        take_decision(device, std::move(decision), record);
    }
    return surveyed;
}

} // namespace rdma_stack
