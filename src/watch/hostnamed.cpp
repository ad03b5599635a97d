#include "watch/hostnamed.h"

#include "base/log.h"

namespace rdma_stack {
namespace {

constexpr Milliseconds shortest_delay = 500;
constexpr Milliseconds longest_delay = 5 * 60'000;

int raise_bus_flag(sd_bus_message*, void* flag, sd_bus_error*) noexcept {
    return raise_flag<>(flag);
}

} // namespace

void HostnamedListener::connect() {
    constexpr const char* failure = "cannot listen to systemd-hostnamed";
    connected_at_ = monotonic_now();
    check_result(sd_bus_new(Out(bus_)), failure);
    sd_bus* bus = bus_.get();
    check_result(sd_bus_set_address(bus, "unix:path=/run/dbus/system_bus_socket"), failure);
    check_result(sd_bus_set_bus_client(bus, 1), failure);
    // Early in boot there is no socket yet. sd-bus then waits for it with inotify.
    check_result(sd_bus_set_watch_bind(bus, 1), failure);
    check_result(sd_bus_attach_event(bus, loop_, SD_EVENT_PRIORITY_NORMAL), failure);
    check_result(sd_bus_start(bus), failure);
    check_result(sd_bus_match_signal_async(bus, nullptr, "org.freedesktop.DBus.Local", nullptr,
                                           "org.freedesktop.DBus.Local", "Disconnected", raise_bus_flag, nullptr,
                                           &lost_),
                 failure);
    // The flag is also raised once the match is in place, for a change that came while we were away.
    check_result(sd_bus_match_signal_async(bus, nullptr, "org.freedesktop.hostname1", "/org/freedesktop/hostname1",
                                           "org.freedesktop.DBus.Properties", "PropertiesChanged", raise_bus_flag,
                                           raise_bus_flag, &changed_),
                 failure);
}

void HostnamedListener::keep_connected() {
    try {
        if (std::exchange(connect_now_, false))
            connect();
    } catch (const Error& error) {
        log_debug(error.what());
        lost_ = true;
    }
    if (!std::exchange(lost_, false))
        return;
    bus_.reset();
    // The delay grows only while connections fail at once.
    const Milliseconds now = monotonic_now();
    delay_ = std::clamp(now - connected_at_ < shortest_delay ? delay_ * 2 : 0, shortest_delay, longest_delay);
    timer_ = raise_at(loop_, now + delay_, connect_now_);
}

} // namespace rdma_stack
