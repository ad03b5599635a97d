#include "host/rdma/disturbances.h"

#include "base/error.h"
#include "base/log.h"
#include "host/rdma/devices.h"

namespace rdma_stack {
namespace {

constexpr const char* notes_directory = "/run/rdma-stack/disturbed/";
constexpr const char* all_devices = "all";

std::string note_of(const Root& root, const std::string& device) {
    return read_pci_address(root, device).value_or("software");
}

void write_note(const Root& root, const std::string& name) {
    try {
        if (const auto now = read_uptime(root)) {
            root.make_directory(notes_directory);
            root.replace(notes_directory + name, cat(*now, '\n'));
        }
    } catch (const Error& error) {
        log_debug(error.what());
    }
}

} // namespace

void note_disturbance(const Root& root, const std::string& device) {
    write_note(root, note_of(root, device));
}

void note_disturbance_of_all(const Root& root) {
    write_note(root, all_devices);
}

Seconds read_last_disturbance(const Root& root, const std::string& device) {
    if (!root.exists(notes_directory))
        return 0;
    Strings notes{all_devices, note_of(root, device)};
    if (auto parent = root.link_name(device_path(device, "device/physfn")))
        notes.push_back(std::move(*parent));
    Seconds last = 0;
    for (const std::string& note : notes)
        last = std::max<Seconds>(
            last, parse_number<std::uint32_t>(root.value(notes_directory + note).value_or("")).value_or(0));
    return last;
}

} // namespace rdma_stack
