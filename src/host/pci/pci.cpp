#include "host/pci/pci.h"

#include "host/rdma/ports.h"

namespace rdma_stack {
namespace {

constexpr const char* functions_directory = "/sys/bus/pci/devices";

// `which` is "current" or "max". An unknown link reads as width 0, 63 or 255, and speed "Unknown".
std::optional<PcieLink> read_link(const Root& root, const std::string& directory, std::string_view which) {
    const auto lanes = parse_number<int>(root.value(cat(directory, '/', which, "_link_width")).value_or(""));
    const std::string speed_text = root.value(cat(directory, '/', which, "_link_speed")).value_or("");
    const auto speed = parse_decimal(split(speed_text, ' ')[0]);
    if (!lanes || *lanes < 1 || *lanes > 32 || !speed)
        return std::nullopt;
    return PcieLink{*lanes, *speed};
}

bool is_fabric_adapter(const Root& root, const std::string& address) {
    const std::string code = root.value(function_path(address, "class")).value_or("");
    if (code.starts_with("0x0207") || code.starts_with("0x0c06"))
        return true;
    // Other interconnects are "fabric controllers" too. These vendors are Intel and Cornelis.
    return code.starts_with("0x0208") && contains(words("0x8086 0x434e"), root.value(function_path(address, "vendor")));
}

} // namespace

std::string function_path(std::string_view address, std::string_view file) {
    return cat(functions_directory, '/', address, '/', file);
}

std::string format_pcie(const PcieLink& link) {
    const std::string lanes = cat('x', link.lanes);
    const std::string speed = format_gbps(link.speed) + " GT/s";
    return link.lanes == 0 ? speed : link.speed == 0 ? lanes : cat(lanes, " at ", speed);
}

std::optional<PcieStatus> read_pcie_status(const Root& root, const std::string& function) {
    const std::string directory = root.exists(function + "/physfn") ? function + "/physfn" : function;
    const auto now = read_link(root, directory, "current");
    const auto card = now ? read_link(root, directory, "max") : std::nullopt;
    if (!now || !card)
        return std::nullopt;
    return PcieStatus{*now, *card, read_link(root, directory + "/..", "max")};
}

Strings list_pci_functions(const Root& root) {
    return root.list(functions_directory);
}

Strings functions_bound_to(const Root& root, std::string_view driver) {
    Strings addresses = root.list(cat("/sys/bus/pci/drivers/", driver));
    std::erase_if(addresses, [](const std::string& name) { return !parse_pci_address(name); });
    return addresses;
}

PciFunction read_pci_function(const Root& root, const std::string& address) {
    return {address, root.link_name(function_path(address, "driver")), is_fabric_adapter(root, address),
            root.link_target(function_path(address, "physfn")).has_value()};
}

} // namespace rdma_stack
