#include "restart/access/dbus_service.h"

namespace rdma_stack {

DbusService DbusService::to_systemd() {
    // It does not answer while it reloads its units.
    return {"org.freedesktop.systemd1", "unix:path=/run/systemd/private", false, 20'000};
}

DbusService DbusService::to_network_manager() {
    return {"org.freedesktop.NetworkManager", "unix:path=/run/dbus/system_bus_socket", true, 5'000};
}

DbusService::DbusService(const char* service, const char* address, bool through_daemon, Milliseconds patience)
    : service_(service), patience_(patience) {
    const std::string what = cat("cannot reach ", service);
    check_result(sd_bus_new(Out(bus_)), what.c_str());
    check_result(sd_bus_set_address(bus_.get(), address), what.c_str());
    check_result(sd_bus_set_bus_client(bus_.get(), static_cast<int>(through_daemon)), what.c_str());
    check_result(sd_bus_start(bus_.get()), what.c_str());
    // The first call would wait 90 s for the greeting, whatever its own limit.
    for (const Milliseconds deadline = monotonic_now() + patience; sd_bus_is_ready(bus_.get()) <= 0;) {
        if (monotonic_now() >= deadline)
            throw Error(what, ETIMEDOUT);
        if (check_result(sd_bus_process(bus_.get(), nullptr), what.c_str()) == 0 && sd_bus_is_ready(bus_.get()) <= 0)
            sd_bus_wait(bus_.get(), 100'000);
    }
}

DbusService::Reply DbusService::send(const std::string& object, const std::string& interface, const char* method,
                                     std::string_view types, const Strings& arguments) {
    const std::string what = cat(service_, " refused ", method, ' ', join(arguments, " "));
    Reply question, reply;
    check_result(
        sd_bus_message_new_method_call(bus_.get(), Out(question), service_, object.c_str(), interface.c_str(), method),
        what.c_str());
    for (std::size_t i = 0; i < arguments.size(); ++i)
        check_result(sd_bus_message_append_basic(question.get(), types[i], arguments[i].c_str()), what.c_str());
    const int result = sd_bus_call(bus_.get(), question.get(), patience_ * 1000, nullptr, Out(reply));
    check_result(result, what.c_str());
    return reply;
}

DbusService::Reply DbusService::call(const std::string& object, const char* interface, const char* method,
                                     std::string_view types, const Strings& arguments) {
    return send(object, cat(service_, interface), method, types, arguments);
}

DbusService::Reply DbusService::property(const std::string& object, const char* interface, const char* name) {
    Reply reply = send(object, "org.freedesktop.DBus.Properties", "Get", "ss", {cat(service_, interface), name});
    sd_bus_message_enter_container(reply.get(), 'v', nullptr);
    return reply;
}

std::string DbusService::text_in(const Reply& reply) {
    char type = 0;
    const char* text = "";
    if (sd_bus_message_peek_type(reply.get(), &type, nullptr) > 0 && (type == 's' || type == 'o'))
        sd_bus_message_read_basic(reply.get(), type, static_cast<void*>(&text));
    return text;
}

} // namespace rdma_stack
