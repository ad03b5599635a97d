#pragma once

#include "base/bus_handle.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace rdma_stack {

// A connection to one D-Bus service. A restart is for hosts that are unwell, so nothing here waits long.
// Everything throws Error.
class DbusService {
public:
    using Reply = Handle<sd_bus_message, sd_bus_message_unref>;

    // Through the socket that systemctl uses as root, which needs no D-Bus daemon.
    static DbusService to_systemd();
    static DbusService to_network_manager();

    // `interface` is what follows the service's name, such as ".Unit". Texts and object paths are the only arguments.
    Reply call(const std::string& object, const char* interface, const char* method, std::string_view types,
               const Strings& arguments);
    // The reply is ready for the value to be read.
    Reply property(const std::string& object, const char* interface, const char* name);

    static std::string text_in(const Reply& reply);

private:
    DbusService(const char* service, const char* address, bool through_daemon, Milliseconds patience);
    Reply send(const std::string& object, const std::string& interface, const char* method, std::string_view types,
               const Strings& arguments);

    const char* service_;
    Milliseconds patience_;
    BusHandle bus_;
};

} // namespace rdma_stack
