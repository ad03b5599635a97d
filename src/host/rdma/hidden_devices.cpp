#include "host/rdma/hidden_devices.h"

#include "host/rdma/devices.h"

namespace rdma_stack {
namespace {

// The kernel hides /sys/class/infiniband by namespace, but not these.
constexpr const char* device_file_classes[] = {"/sys/class/infiniband_verbs", "/sys/class/infiniband_mad"};

bool shows_a_device(const Root& root, const std::string& hardware) {
    return std::ranges::any_of(root.list(hardware + "/infiniband"),
                               [&](const std::string& name) { return root.exists(device_path(name, "")); });
}

// A sub-function is one level below its PCI function.
std::optional<std::string> address_of(const Root& root, const std::string& hardware) {
    for (const std::string& directory : {hardware, hardware + "/.."})
        if (auto address = parse_pci_address(base_name(root.resolve(directory).value_or(""))))
            return address;
    return std::nullopt;
}

std::optional<HiddenDevice> read_if_hidden(const Root& root, const std::string& device_file) {
    const std::string hardware = device_file + "/device";
    if (shows_a_device(root, hardware))
        return std::nullopt;
    const auto name = root.value(device_file + "/ibdev");
    const auto address = name ? address_of(root, hardware) : std::nullopt;
    // The second look is for a device that its driver registered, or udev renamed, since the first.
    if (!name || !address || shows_a_device(root, hardware))
        return std::nullopt;
    return HiddenDevice{*name, *address, root.link_name(hardware + "/driver").value_or("")};
}

} // namespace

std::vector<HiddenDevice> read_hidden_devices(const Root& root) {
    std::vector<HiddenDevice> hidden;
    if (read_namespace_mode(root) == "shared")
        return hidden;
    for (const char* directory : device_file_classes) {
        for (const std::string& file : root.list(directory)) {
            const auto device = read_if_hidden(root, cat(directory, '/', file));
            const auto is_the_same = [&](const HiddenDevice& known) {
                return device && known.name == device->name && known.pci_address == device->pci_address;
            };
            if (device && std::ranges::none_of(hidden, is_the_same))
                hidden.push_back(*device);
        }
    }
    return hidden;
}

std::optional<std::string> read_namespace_mode(const Root& root) {
    // It follows `rdma system set netns`.
    const auto is_shared = root.value("/sys/module/ib_core/parameters/netns_mode");
    if (is_shared != "Y" && is_shared != "N")
        return std::nullopt;
    return is_shared == "Y" ? "shared" : "exclusive";
}

} // namespace rdma_stack
