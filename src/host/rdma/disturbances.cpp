#include "host/rdma/disturbances.h"

#include "base/error.h"
#include "base/log.h"
#include "host/rdma/devices.h"

namespace rdma_stack {
namespace {

constexpr const char* notes_directory = "/run/rdma-stack/disturbed/";

std::string note_path(std::string_view function) {
    return cat(notes_directory, function.empty() ? "software" : base_name(function));
}

std::string function_of(const Root& root, const std::string& device) {
    return root.link_name(device_path(device, "device")).value_or("");
}

} // namespace

void note_disturbance(const Root& root, const std::string& device) {
    note_disturbance_of_function(root, function_of(root, device));
}

void note_disturbance_of_function(const Root& root, std::string_view function) {
    try {
        if (const auto now = read_uptime(root)) {
            root.make_directory(notes_directory);
            root.replace(note_path(function), cat(*now, '\n'));
        }
    } catch (const Error& error) {
        log_debug(error.what());
    }
}

Seconds read_last_disturbance(const Root& root, const std::string& device) {
    if (!root.exists(notes_directory))
        return 0;
    const auto time_of = [&](const std::string& function) -> Seconds {
        return parse_number<std::uint32_t>(root.value(note_path(function)).value_or("")).value_or(0);
    };
    auto parent = root.link_name(device_path(device, "device/physfn"));
    if (!parent)
        parent = read_pci_address(root, device);
    return std::max(time_of(function_of(root, device)), parent ? time_of(*parent) : 0);
}

} // namespace rdma_stack
