#include "describe/survey.h"

#include "base/error.h"
#include "config/devices.h"
#include "config/format.h"
#include "describe/notes.h"
#include "describe/writes.h"
#include "host/rdma/roles.h"
#include "host/system/hostname.h"
#include "host/system/udev.h"

#include <unordered_set>

namespace rdma_stack {
namespace {

constexpr Milliseconds udev_patience = 10'000;
constexpr Milliseconds udev_recheck = 250;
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
                                .caller = request.caller,
                                .now = monotonic_now()};
    if (!config.hostname.value.empty())
        circumstances.current_names.push_back(without_final_dot(config.hostname.value));
    if (const auto name = learn_name(root, request.lease_name, circumstances.placeholders, state))
        circumstances.current_names.push_back(*name);
    circumstances.names = state.names;
    return circumstances;
}

std::unordered_set<std::string> matching(const Root& root, const std::vector<DeviceEntry>& devices,
                                         std::span<const Selector> selectors) {
    const Strings names = select_devices(root, names_of(devices), selectors);
    return {names.begin(), names.end()};
}

// With %n one new device can renumber the others, so then the pass covers all, in openibd's order.
void narrow(const Root& root, const Config& config, const DescribeRequest& request, std::vector<DeviceEntry>& devices) {
    if (any_format_uses(config, 'n')) {
        std::sort(devices.begin(), devices.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
    } else if (request.only) {
        std::erase_if(devices, [&](const DeviceEntry& device) { return !request.only->contains(device.id); });
    } else if (!request.selectors.empty()) {
        const auto selected = matching(root, devices, request.selectors);
        std::erase_if(devices, [&](const DeviceEntry& device) { return !selected.contains(device.name); });
    }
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

void decide_on(const Root& root, SurveyedDevice& device, const DeviceConfig& configured,
               const Circumstances& circumstances, Record& record) {
    Decision decision = configured.manage ? decide(device.entry.name, *device.description.text,
                                                   device.description.wanted, record, circumstances)
                                          : Decision{Reason::unmanaged, record};
    decision.record.unmanaged = decision.reason == Reason::unmanaged;
    // Its intent must stay on record, or the text would look like an override when it lands.
    if (!record.intended.empty() && is_being_written(root, device.entry))
        return show_as_stalled(device);
    // A write under the name from before udev's rename is a needless trap, and would miss a [device] section.
    const bool is_new = !record.written && circumstances.now < record.first_seen + udev_patience;
    const bool awaits_name = configured.settings.name.value_or(device.entry.name) != device.entry.name;
    if (decision.write && is_event(circumstances.caller) &&
        ((is_new && awaits_name) || ((is_new || awaits_name) && udev_is_handling(root, device.entry.name))))
        decision = {Reason::pending, record, false, circumstances.now + udev_recheck};
    device.description.reason = decision.reason;
    device.write = decision.write;
    if (decision.write)
        device.description.wanted = decision.record.intended;
    device.due = decision.due;
    record = std::move(decision.record);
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
    device.due = monotonic_now() + stall_recheck;
}

std::vector<SurveyedDevice> survey(const Root& root, const Config& config, const DescribeRequest& request,
                                   std::vector<DeviceEntry> devices, State& state) {
    Circumstances circumstances = read_circumstances(root, config, request, state);
    narrow(root, config, request, devices);
    std::vector<DeviceConfig> settings = configure_devices(root, config, names_of(devices)).devices;
    // Even where %n widens the pass, --force is for the selected devices alone.
    const auto forced = request.force ? matching(root, devices, request.selectors) : std::unordered_set<std::string>();

    const Texts written = texts_written(state.records);
    std::vector<SurveyedDevice> surveyed(devices.size());
    for (std::size_t i = 0; i < devices.size(); ++i) {
        surveyed[i].entry = std::move(devices[i]);
        const std::string& name = surveyed[i].entry.name;
        Description& description = surveyed[i].description;
        description.device = name;
        // It shows its parent's description, and a write would change that.
        settings[i].manage = settings[i].manage && !is_smi_device(root, name);
        try {
            description.text = read_node_description(root, name);
        } catch (const Error& error) {
            description.error = settings[i].manage ? error.what() : "";
        }
        if (!settings[i].manage)
            description.reason = Reason::unmanaged;
        if (!description.text)
            continue;
        if (settings[i].manage && !circumstances.current_names.empty()) {
            const auto planned = request.planned_names.find(name);
            Formatted wanted = wanted_text(root, settings[i].format, circumstances.current_names[0], name,
                                           planned == request.planned_names.end() ? name : planned->second, i + 1);
            description.wanted = std::move(wanted.text);
            description.shortened = wanted.shortened;
        }
        circumstances.force = request.force && forced.contains(name);
        const auto [record, is_new] = state.records.try_emplace(surveyed[i].entry.id);
        if (is_new)
            record->second = record_new_device(root, name, *description.text, circumstances.now, written);
        decide_on(root, surveyed[i], settings[i], circumstances, record->second);
    }
    return surveyed;
}

} // namespace rdma_stack
