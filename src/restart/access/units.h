#pragma once

#include "restart/access/dbus_service.h"

namespace rdma_stack {

// systemd's units. Everything throws Error.
class Units {
public:
    bool is_active(const std::string& unit);
    // These and the active units that would start them again or stop with them, in the order to stop them.
    Strings with_companions(const Strings& units);
    // The active units that systemd stops when these links go, and does not start when they return. In the same order.
    Strings bound_to_links(const Strings& links);
    // Both return when systemd has finished.
    void stop(const std::string& unit);
    void start(const std::string& unit);

private:
    bool is_active_or_starting(const std::string& unit);
    void add_with_companions(const std::string& unit, Strings& seen, Strings& order);
    void run_job(const char* method, const std::string& unit);

    DbusService bus_ = DbusService::to_systemd();
};

} // namespace rdma_stack
