#include "host/rdma/roles.h"

#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/read_once.h"
#include "host/pci/data_direct.h"
#include "host/rdma/rdma_netlink.h"

namespace rdma_stack {
namespace {

constexpr int functions_on_a_card = 8;
// In cap_mask. No SMI port has it.
constexpr std::uint32_t connection_manager_bit = 0x10000;

bool is_infiniband(const Root& root, const std::string& device) {
    return read_protocol(root, device, 1) == Protocol::infiniband;
}

std::uint32_t read_capabilities(const Root& root, const PortId& port) {
    return parse_hex(root.value(port_path(port.device, port.number, "cap_mask")).value_or("")).value_or(0);
}

// A table of zeros is one too: the interface is then in another network namespace.
bool has_gid_table(const Root& root, const PortId& port, Protocol protocol) {
    const auto path = [&](std::string_view file) { return port_path(port.device, port.number, file); };
    if (root.exists(path("gids/0")))
        return true;
    if (root.exists(path("gids")))
        return !root.entries(path("gids")).empty();
    // A copy may leave the tables out. An Ethernet port without RoCE claims no capability.
    if (protocol != Protocol::roce || read_capabilities(root, port) != 0)
        return true;
    // If it lacks that file too, all that is left to go by is that a switchdev device has many ports.
    return !root.exists(path("cap_mask")) && !root.exists(port_path(port.device, 2, ""));
}

// It has more ports than another with its PCI function and GUID: one for each plane of that one's port.
bool outnumbers_twin(const Root& root, const std::string& device) {
    const std::uint64_t guid = read_node_guid(root, device).value_or(0);
    const std::size_t ports = list_ports(root, device).size();
    for (const std::string& other : root.list(device_path(device, "..")))
        if (other != device && guid != 0 && read_node_guid(root, other) == guid && is_infiniband(root, other) &&
            list_ports(root, other).size() < ports)
            return true;
    return false;
}

// This also finds a parent in another network namespace. A device exists, so asking loads no module.
bool has_parent(const Root& root, const std::string& device) {
    try {
        for (const ListedDevice& listed : root.live() ? RdmaNetlink().list() : std::vector<ListedDevice>())
            if (listed.name == device)
                return listed.is_sub_device;
    } catch (const Error& error) {
        log_debug(error.what());
    }
    return false;
}

// The PCI address without its function. Nothing for a virtual function, whose VPD is not its own.
std::optional<std::string> card_of(const Root& root, const std::string& device) {
    const auto address = read_pci_address(root, device);
    if (!address || is_virtual_function(root, device))
        return std::nullopt;
    return address->substr(0, address->rfind('.'));
}

// Some firmware marks only two of the card's four functions. Nothing if no VPD can be read.
std::optional<Role> role_in_vpd(const Root& root, const std::string& device, const std::string& card) {
    const auto own = root.read(device_path(device, "device/vpd"));
    if (!own)
        return std::nullopt;
    const auto is_marked = [](const std::string& vpd) { return vpd.find("SMDL=SW_MNG") != std::string::npos; };
    const auto own_address = read_pci_address(root, device);
    bool marked = is_marked(*own);
    for (int function = 0; function < functions_on_a_card && !marked; ++function)
        if (const std::string address = cat(card, '.', function); address != own_address)
            marked = is_marked(root.read(device_path(device, cat("device/../", address, "/vpd"))).value_or(""));
    return marked ? Role::management : Role::data;
}

std::string note_path(std::string_view card) {
    return cat(run_directory, "/cards/", card);
}

bool manages_switches(const Root& root, const std::string& device) {
    const auto card = card_of(root, device);
    if (!card)
        return false;
    if (const auto noted = root.value(note_path(*card)))
        return noted == role_name(Role::management);
    return role_in_vpd(root, device, *card) == Role::management;
}

} // namespace

std::string_view role_name(Role role) {
    constexpr std::string_view names[] = {"data", "management", "representor"};
    return names[static_cast<int>(role)];
}

bool Roles::is_switchdev(const std::string& device) {
    return read_once(switchdev_devices_, device, [&] {
        // The ports of a dual-port card may differ.
        return root_.exists(port_path(device, 3, "")) && read_protocol(root_, device, 1) == Protocol::roce &&
               !has_gid_table(root_, {device, 1}, Protocol::roce);
    });
}

Role Roles::of(const PortId& port) {
    if (is_switchdev(port.device))
        return Role::representor;
    const Protocol protocol = read_protocol(root_, port.device, port.number);
    const auto only_manages = [&] { return is_smi_device(root_, port.device) || manages_switches(root_, port.device); };
    if (protocol == Protocol::infiniband && read_once(management_devices_, port.device, only_manages))
        return Role::management;
    // Early versions of mana leave their Ethernet ports claiming to be InfiniBand.
    const bool needs_gids = protocol == Protocol::roce || protocol == Protocol::infiniband;
    return needs_gids && !has_gid_table(root_, port, protocol) ? Role::representor : Role::data;
}

bool is_smi_device(const Root& root, const std::string& device) {
    if (!root.exists(port_path(device, 2, "")) || !is_infiniband(root, device))
        return false;
    return outnumbers_twin(root, device) ||
           ((read_capabilities(root, {device, 1}) & connection_manager_bit) == 0 && has_parent(root, device));
}

void note_card_role(const Root& root, const std::string& device) {
    const auto card = card_of(root, device);
    if (!card)
        return;
    try {
        DataDirect(root).note(read_pci_address(root, device).value_or(""));
        if (!is_infiniband(root, device) || root.exists(note_path(*card)))
            return;
        if (const auto role = role_in_vpd(root, device, *card)) {
            root.make_directory(note_path(""));
            root.replace(note_path(*card), cat(role_name(*role), '\n'));
        }
    } catch (const Error& error) {
        log_debug(error.what());
    }
}

} // namespace rdma_stack
