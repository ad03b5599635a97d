#pragma once

#include "watch/event_loop.h"

#include <systemd/sd-bus.h>

namespace rdma_stack {

// Without a flush, which would wait for a bus that is not there yet.
inline void close_bus(sd_bus* bus) {
    sd_bus_close(bus);
    sd_bus_unref(bus);
}

// Raises a flag at each signal of systemd-hostnamed. It only listens, since a call would start hostnamed.
class HostnamedListener {
public:
    HostnamedListener(sd_event* loop, bool& changed) : loop_(loop), changed_(changed) {}

    // Call after each turn of the loop. Connects at first and after D-Bus went away, without waiting for it.
    void keep_connected();

private:
    void connect();

    sd_event* loop_;
    bool& changed_;
    Handle<sd_bus, close_bus> bus_;
    EventSource timer_;
    bool connect_now_ = true;
    bool lost_ = false;
    Milliseconds connected_at_ = 0;
    Milliseconds delay_ = 0;
};

} // namespace rdma_stack
