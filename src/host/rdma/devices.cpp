#include "host/rdma/devices.h"

namespace rdma_stack {
namespace {

std::string parent_name(const Root& root, std::string_view device) {
    return root.link_name(device_path(device, "device")).value_or("");
}

// As in mlx5_core.sf.2.
bool is_sub_function(const std::string& name) {
    return glob_matches("*.sf.[0-9]*", name);
}

} // namespace

std::string_view protocol_name(Protocol protocol) {
    constexpr std::string_view names[] = {"unknown", "infiniband", "opa", "roce", "iwarp"};
    return names[static_cast<int>(protocol)];
}

Strings list_devices(const Root& root) {
    return root.list(devices_directory);
}

std::optional<std::string> blind_copy_message(const Root& root) {
    if (root.live() || root.exists(devices_directory))
        return std::nullopt;
    return cat(root.outside(devices_directory), " is missing, so no RDMA device was examined");
}

std::string device_path(std::string_view device, std::string_view file) {
    return cat(devices_directory, '/', device, '/', file);
}

std::string port_path(std::string_view device, int port, std::string_view file) {
    return cat(devices_directory, '/', device, "/ports/", port, '/', file);
}

std::vector<int> list_ports(const Root& root, std::string_view device) {
    std::vector<int> ports;
    for (const std::string& name : root.list(device_path(device, "ports")))
        if (const auto number = parse_number<int>(name))
            ports.push_back(*number);
    return ports;
}

Protocol read_protocol(const Root& root, std::string_view device, int port) {
    const auto link_layer = root.value(port_path(device, port, "link_layer"));
    // Omni-Path says "InfiniBand" too. Only its ports have service channels.
    if (link_layer == "InfiniBand")
        return root.exists(port_path(device, port, "sc2vl")) ? Protocol::opa : Protocol::infiniband;
    if (link_layer != "Ethernet")
        return Protocol::unknown;
    const std::string node_type = root.value(device_path(device, "node_type")).value_or("");
    if (node_type.find("usNIC") != std::string::npos)
        return Protocol::unknown;
    return node_type.ends_with("RNIC") ? Protocol::iwarp : Protocol::roce;
}

std::optional<std::uint64_t> read_node_guid(const Root& root, std::string_view device) {
    return parse_guid(root.value(device_path(device, "node_guid")).value_or(""));
}

std::string function_directory(const Root& root, std::string_view device) {
    return device_path(device, is_sub_function(parent_name(root, device)) ? "device/.." : "device");
}

std::optional<std::string> read_pci_address(const Root& root, std::string_view device) {
    const std::string parent = parent_name(root, device);
    if (!is_sub_function(parent))
        return parse_pci_address(parent);
    return parse_pci_address(base_name(root.resolve(device_path(device, "device/..")).value_or("")));
}

std::optional<std::string> read_driver(const Root& root, std::string_view device) {
    return root.link_name(device_path(device, "device/driver"));
}

std::optional<int> read_numa_node(const Root& root, std::string_view device) {
    // It reads -1 on a machine with one node.
    return parse_number<std::uint16_t>(root.value(function_directory(root, device) + "/numa_node").value_or(""));
}

bool is_virtual_function(const Root& root, std::string_view device) {
    return root.link_target(device_path(device, "device/physfn")) || is_sub_function(parent_name(root, device));
}

std::optional<std::uint64_t> parse_guid(std::string_view text) {
    if (text.starts_with("0x") || text.starts_with("0X"))
        return text.size() <= 18 ? parse_number<std::uint64_t>(text.substr(2), 16) : std::nullopt;
    const auto groups = split(text, contains(text, '-') ? '-' : ':');
    for (const std::string_view group : groups)
        if (group.size() * groups.size() != 16)
            return std::nullopt;
    return parse_number<std::uint64_t>(join(groups, ""), 16);
}

std::string format_guid(std::uint64_t guid) {
    return cat("0x", hex(guid, 16));
}

std::optional<std::string> parse_pci_address(std::string_view text) {
    const std::string address = cat(text.size() == 7 ? "0000:" : "", lower(text));
    // A domain has four digits, or five behind Intel's VMD.
    const auto parts = split(address, ':');
    if (parts.size() != 3 || parts[0].size() < 4 || !parse_number<std::uint32_t>(parts[0], 16) ||
        !glob_matches("*:[0-9a-f][0-9a-f]:[01][0-9a-f].[0-7]", address))
        return std::nullopt;
    return address;
}

} // namespace rdma_stack
