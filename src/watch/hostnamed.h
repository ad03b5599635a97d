#pragma once

#include "base/bus_handle.h"
#include "watch/event_loop.h"

namespace rdma_stack {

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
    BusHandle bus_;
    EventSource timer_;
    bool connect_now_ = true;
    bool lost_ = false;
    Milliseconds connected_at_ = 0;
    Milliseconds delay_ = 0;
};

} // namespace rdma_stack
