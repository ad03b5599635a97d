#pragma once

#include "base/root.h"

namespace rdma_stack {

inline constexpr const char* network_manager = "NetworkManager";
inline constexpr const char* networkd = "systemd-networkd";

// The service that configured a link of the live host.
struct LinkManager {
    // One of the two above, or empty.
    std::string name;
    // The UUID of NetworkManager's connection.
    std::string profile;
};

LinkManager read_link_manager(const Root& root, const std::string& link, int index);

enum class ManagerProgress {
    // It knows no such link, or has none of its profiles on it.
    idle,
    working,
    // Also when it has given up or does not run.
    done,
};

// `index` is zero for a link that does not exist.
ManagerProgress read_manager_progress(const Root& root, const LinkManager& manager, const std::string& link, int index);
// For a profile that does not start by itself. Whether NetworkManager took the request.
bool activate_profile(const LinkManager& manager, const std::string& link);

} // namespace rdma_stack
