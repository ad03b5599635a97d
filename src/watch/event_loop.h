#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/handle.h"

#include <systemd/sd-event.h>

namespace rdma_stack {

using EventLoop = Handle<sd_event, sd_event_unref>;
using EventSource = Handle<sd_event_source, sd_event_source_unref>;

// The callbacks of all sources only raise flags. The work is done outside them, where it may throw.
template <class... Arguments>
int raise_flag(Arguments..., void* flag) noexcept {
    *static_cast<bool*>(flag) = true;
    return 0;
}

// Raises the flag once, at that time.
inline EventSource raise_at(sd_event* loop, Milliseconds time, bool& flag) {
    constexpr std::uint64_t accuracy_us = 10'000;
    EventSource timer;
    check_result(sd_event_add_time(loop, Out(timer), CLOCK_MONOTONIC, time * 1000, accuracy_us,
                                   raise_flag<sd_event_source*, std::uint64_t>, &flag),
                 "cannot set a timer");
    return timer;
}

} // namespace rdma_stack
