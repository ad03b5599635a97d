#include "describe/survey.h"

#include "base/error.h"
#include "config/format.h"
#include "describe/notes.h"
#include "host/rdma/devices.h"
#include "host/system/hostname.h"
#include "host/system/udev.h"

#include <unordered_set>

namespace rdma_stack {
namespace {

constexpr Milliseconds udev_patience = 10'000;
constexpr Milliseconds udev_recheck = 250;

std::string without_final_dot(std::string name) {
    if (name.ends_with('.'))
        name.pop_back();
    return name;
}

// The kernel's name if it is a real one, else the last real name of this boot.
std::optional<std::string> learn_name(const Root& root, const std::optional<std::string>& own_lease,
                                      const Strings& placeholders, StateFile& state) {
    const auto kernel_name = read_hostname(root);
    if (!kernel_name)
        return std::nullopt;
    std::optional<std::string> lease = own_lease;
    const std::string note = root.value(lease_note_path).value_or("");
    if (const auto name = name_in_lease_note(note); name && note != state.state().lease) {
        state.set_lease(note);
        lease = lease.value_or(*name);
    }
    for (const auto& name : {kernel_name, lease}) {
        if (name && !is_placeholder(*name, placeholders)) {
            state.remember_name(as_word(without_final_dot(*name)));
            return state.state().names.back();
        }
    }
    const Strings& names = state.state().names;
    const auto last = std::find_if(names.rbegin(), names.rend(),
                                   [&](const std::string& name) { return !is_placeholder(name, placeholders); });
    return last == names.rend() ? std::nullopt : std::optional(as_word(*last));
}

Circumstances read_circumstances(Workspace& workspace, const Config& config, const DescribeRequest& request) {
    Circumstances circumstances{.placeholders = config.placeholders.value,
                                .config_valid = config.errors.empty(),
                                .caller = request.caller,
                                .now = monotonic_now()};
    for (const std::string& name : workspace.distro_placeholders)
        circumstances.placeholders.push_back(name);
    if (!config.hostname.value.empty())
        circumstances.current_names.push_back(without_final_dot(config.hostname.value));
    if (const auto name = learn_name(workspace.root, request.lease_name, circumstances.placeholders, workspace.state))
        circumstances.current_names.push_back(*name);
    circumstances.names = workspace.state.state().names;
    return circumstances;
}

bool numbers_devices(const Config& config) {
    return format_uses(config.format.value, 'n') ||
           std::any_of(config.devices.begin(), config.devices.end(), [](const DeviceSection& section) {
               return section.format && format_uses(section.format->value, 'n');
           });
}

Strings names_of(const std::vector<DeviceEntry>& devices) {
    Strings names;
    for (const DeviceEntry& device : devices)
        names.push_back(device.name);
    return names;
}

std::unordered_set<std::string> matching(const Root& root, const std::vector<DeviceEntry>& devices,
                                         std::span<const Selector> selectors) {
    const Strings names = select_devices(root, names_of(devices), selectors);
    return {names.begin(), names.end()};
}

// With %n one new device can renumber the others, so then the pass covers all, in openibd's order.
void narrow(const Root& root, const Config& config, const DescribeRequest& request, std::vector<DeviceEntry>& devices) {
    if (numbers_devices(config)) {
        std::sort(devices.begin(), devices.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
    } else if (request.only) {
        std::erase_if(devices, [&](const DeviceEntry& device) { return !request.only->contains(device.id); });
    } else if (!request.selectors.empty()) {
        const auto selected = matching(root, devices, request.selectors);
        std::erase_if(devices, [&](const DeviceEntry& device) { return !selected.contains(device.name); });
    }
}

struct DeviceSettings {
    std::string_view format;
    bool manage = true;
};

std::vector<DeviceSettings> settings_for(const Root& root, const Config& config,
                                         const std::vector<DeviceEntry>& devices) {
    std::vector<DeviceSettings> settings(devices.size(), {config.format.value});
    for (const DeviceSection& section : config.devices) {
        const auto selected = matching(root, devices, {&section.selector, 1});
        for (std::size_t i = 0; i < devices.size(); ++i) {
            if (section.format && selected.contains(devices[i].name))
                settings[i].format = section.format->value;
            if (section.manage && selected.contains(devices[i].name))
                settings[i].manage = section.manage->value;
        }
    }
    return settings;
}

// Where a device has no address or GUID, its name keeps the text unique and the words in their places.
Formatted wanted_text(const Root& root, std::string_view format, std::string_view host, const std::string& device,
                      std::size_t number) {
    std::string address;
    std::string guid;
    if (format_uses(format, 'p'))
        address = read_pci_address(root, device).value_or(as_word(device));
    if (format_uses(format, 'g')) {
        const auto node_guid = read_node_guid(root, device);
        guid = node_guid ? format_guid(*node_guid) : as_word(device);
    }
    return expand_format(format, {host, device, address, guid, number});
}

// `written` is filled for the first new device of a pass. Most passes have none.
void record_if_new(const SurveyedDevice& device, Milliseconds now, std::optional<Texts>& written, StateFile& state) {
    if (state.state().records.contains(device.entry.id))
        return;
    if (!written)
        written = texts_written(state.state().records);
    state.set_record(device.entry.id, first_sight(*device.description.text, now, *written));
}

void decide_on(SurveyedDevice& device, bool manage, const Circumstances& circumstances, Workspace& workspace) {
    const std::string& text = *device.description.text;
    const Record& record = workspace.state.state().records.at(device.entry.id);
    Decision decision = manage ? decide(device.entry.name, text, device.description.wanted, record, circumstances)
                               : Decision{Reason::unmanaged, record};
    decision.record.unmanaged = decision.reason == Reason::unmanaged;
    // A write under the name from before udev's rename is a needless trap, and would miss a [device] section.
    if (decision.write && circumstances.caller != Caller::person && !record.written &&
        circumstances.now < record.first_seen + udev_patience && udev_is_handling(workspace.root, device.entry.name))
        decision = {Reason::pending, record, false, circumstances.now + udev_recheck};
    device.description.reason = decision.reason;
    device.write = decision.write;
    device.due = decision.due;
    workspace.state.set_record(device.entry.id, std::move(decision.record));
}

} // namespace

std::vector<SurveyedDevice> survey(Workspace& workspace, const Config& config, const DescribeRequest& request,
                                   std::vector<DeviceEntry> devices) {
    const Root& root = workspace.root;
    workspace.state.refresh();
    Circumstances circumstances = read_circumstances(workspace, config, request);
    narrow(root, config, request, devices);
    const std::vector<DeviceSettings> settings = settings_for(root, config, devices);
    // Even where %n widens the pass, --force is for the selected devices alone.
    const auto forced = request.force ? matching(root, devices, request.selectors) : std::unordered_set<std::string>();

    std::optional<Texts> written;
    std::vector<SurveyedDevice> surveyed(devices.size());
    for (std::size_t i = 0; i < devices.size(); ++i) {
        surveyed[i].entry = std::move(devices[i]);
        const std::string& name = surveyed[i].entry.name;
        Description& description = surveyed[i].description;
        description.device = name;
        try {
            description.text = workspace.files.read(surveyed[i].entry);
        } catch (const Error& error) {
            description.error = settings[i].manage ? error.what() : "";
        }
        if (!settings[i].manage)
            description.reason = Reason::unmanaged;
        if (!description.text)
            continue;
        if (settings[i].manage && !circumstances.current_names.empty()) {
            Formatted wanted = wanted_text(root, settings[i].format, circumstances.current_names[0], name, i + 1);
            description.wanted = std::move(wanted.text);
            description.shortened = wanted.shortened;
        }
        circumstances.force = request.force && forced.contains(name);
        record_if_new(surveyed[i], circumstances.now, written, workspace.state);
        decide_on(surveyed[i], settings[i].manage, circumstances, workspace);
    }
    return surveyed;
}

} // namespace rdma_stack
