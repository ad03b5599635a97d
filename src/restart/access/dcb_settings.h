#pragma once

#include "host/net/dcb.h"
#include "host/rdma/device_settings.h"
#include "restart/access/links.h"

namespace rdma_stack {

// All of a port's DCB, as the kernel reports it. This works in the network namespace that the process is in.

inline constexpr std::string_view dcb_key_prefix = "DCB ";
inline constexpr const char* app_table_key = "DCB APP table";

// Adds to its driver settings, with keys such as "DCB PFC". Nothing for a port without DCB. Throws Error.
void add_dcb_settings(Link& port);
// `saved`, with what the declared `pfc` and `trust` would make of it. Throws Error.
Parameters with_declared_dcb(const Link& port, Parameters saved, const DeviceSettings& declared);
// Writes the parts among `wanted` that differ, unless the firmware has them from the switch. Adds refusals to `errors`.
void write_dcb_settings(const Link& port, const Parameters& wanted, Strings& errors);
// Whether that part comes from the switch, by what `settings` say of who negotiates.
bool is_negotiated_by_firmware(const Parameters& settings, std::string_view key);

// mlx5's firmware may keep trusting DSCP over a reload. The driver then lists all 64 code points, and would give
// priority 0 to each one that is deleted. So those that `saved` does not map stay.
std::string with_listed_code_points(const std::string& saved_table, const std::string& table_now);

std::string app_table_bytes(const AppEntries& entries);

} // namespace rdma_stack
