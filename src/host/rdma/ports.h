#pragma once

#include "host/net/addresses.h"
#include "host/rdma/devices.h"

namespace rdma_stack {

struct PortId {
    std::string device;
    int number = 0;

    bool operator==(const PortId&) const = default;
};

// mlx5_0:1
std::string port_name(const PortId& port);

// The values are the kernel's.
enum class PortState { unknown, down, init, armed, active, active_defer };
enum class PhysicalState { unknown, sleep, polling, disabled, training, link_up, error_recovery, phy_test };

// As spelled above.
std::string_view state_name(PortState state);
std::string_view state_name(PhysicalState state);
// ACTIVE_DEFER is an active port that is riding out a link error.
bool is_active(PortState state);

struct Rate {
    double gbps = 0;
    std::optional<int> lanes;
    // "EDR". Empty if unknown.
    std::string speed;
    // Of several bonded links together.
    bool of_bond = false;
};

struct GidEntry {
    int index = 0;
    Address gid;
    // "ib", "roce-v1", "roce-v2" or "iwarp".
    std::optional<std::string> type;
    std::optional<std::string> netdev;
};

inline constexpr std::uint16_t full_member_bit = 0x8000;

struct PkeyEntry {
    int index = 0;
    std::uint16_t pkey = 0;
};

// Whether two P_Keys name one partition, whatever their membership.
bool same_partition(std::uint16_t one, std::uint16_t other);
std::string format_pkey(std::uint16_t pkey);

// "2.5" or "100"
std::string format_gbps(double gbps);

bool is_ethernet(const Root& root, const PortId& port);
// Each reads only its own files, since most of them cost a call to the firmware.
PortState read_port_state(const Root& root, const PortId& port);
PhysicalState read_physical_state(const Root& root, const PortId& port);
// As the port's file claims it. See read_true_rate().
std::optional<Rate> read_rate(const Root& root, const PortId& port);
// The second half of GID 0. It may be zero.
std::optional<std::uint64_t> read_port_guid(const Root& root, const PortId& port);
// `file` is "lid" or "sm_lid". Zero on Ethernet. Nothing for the permissive LID, which some ports have in INIT.
std::optional<std::uint32_t> read_lid(const Root& root, const PortId& port, std::string_view file);
// Stops at the first, as a table has hundreds of slots. Nothing if the table cannot be read.
std::optional<bool> has_gid(const Root& root, const PortId& port, bool routable);
// The slots in use, by index. The table has gaps.
std::vector<GidEntry> read_gids(const Root& root, const PortId& port);
std::vector<PkeyEntry> read_pkeys(const Root& root, const PortId& port);

} // namespace rdma_stack
