#pragma once

#include "base/root.h"

namespace rdma_stack {

// Devices come from sysfs: netlink would load and pin ib_core, and libibverbs omits devices that have no provider.
inline constexpr const char* devices_directory = "/sys/class/infiniband";

enum class Protocol { unknown, infiniband, opa, roce, iwarp };

// "infiniband", "opa", "roce", "iwarp" or "unknown": also the names of rdma-core's module lists.
std::string_view protocol_name(Protocol protocol);

// In natural order.
Strings list_devices(const Root& root);
// A copy of a host without /sys/class/infiniband, such as a plain sosreport, cannot show what its adapters were like.
std::optional<std::string> blind_copy_message(const Root& root);
// device_path("mlx5_0", "node_desc")
std::string device_path(std::string_view device, std::string_view file);
std::string port_path(std::string_view device, int port, std::string_view file);

std::vector<int> list_ports(const Root& root, std::string_view device);
Protocol read_protocol(const Root& root, std::string_view device, int port);
// No unique key: virtual functions may all have zero.
std::optional<std::uint64_t> read_node_guid(const Root& root, std::string_view device);
// The directory of the device's PCI function. A sub-function's device is one level below that.
std::string function_directory(const Root& root, std::string_view device);
// These give nothing for a software device.
std::optional<std::string> read_pci_address(const Root& root, std::string_view device);
std::optional<std::string> read_driver(const Root& root, std::string_view device);
std::optional<int> read_numa_node(const Root& root, std::string_view device);
// A virtual function or a sub-function. Inside a virtual machine, nothing tells.
bool is_virtual_function(const Root& root, std::string_view device);

// 0x0002c90300a1b2c3, 0002c90300a1b2c3, 0002:c903:00a1:b2c3, 00:02:c9:03:00:a1:b2:c3, in either case.
// Only with 0x may leading zeros be missing.
std::optional<std::uint64_t> parse_guid(std::string_view text);
// 0x0002c90300a1b2c3, as the fabric tools print it.
std::string format_guid(std::uint64_t guid);
// 0000:3b:00.0 in full, from that or from lspci's 3b:00.0.
std::optional<std::string> parse_pci_address(std::string_view text);

} // namespace rdma_stack
