#pragma once

#include "base/root.h"
#include "restart/access/dbus_service.h"

#include <functional>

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

enum class ManagerProgress {
    // It knows no such link, or has none of its profiles on it.
    idle,
    working,
    // Also when it has given up or does not run.
    done,
};

// Asks the managers of the live host. One that does not answer counts as one that does not run.
class LinkManagers {
public:
    explicit LinkManagers(const Root& root);

    LinkManager of(const std::string& link, int index);
    // `index` is zero for a link that does not exist.
    ManagerProgress progress(const LinkManager& manager, const std::string& link, int index);
    // For a profile that does not start by itself. Whether NetworkManager took the request.
    bool activate(const LinkManager& manager, const std::string& link);

private:
    bool ask(const std::function<void(DbusService&)>& question);

    const Root& root_;
    std::optional<DbusService> network_manager_;
};

} // namespace rdma_stack
