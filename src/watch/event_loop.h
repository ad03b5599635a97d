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

// Goes off at the earliest time that it is set to.
class Alarm {
public:
    void set(sd_event* loop, Milliseconds time) {
        if (timer_ && time_ <= time)
            return;
        time_ = time;
        timer_ = raise_at(loop, time, gone_off_);
    }
    void cancel() { timer_.reset(); }
    bool is_set() const { return timer_ != nullptr; }
    // Whether it went off since the last call.
    bool take() {
        if (gone_off_)
            cancel();
        return std::exchange(gone_off_, false);
    }

private:
    EventSource timer_;
    Milliseconds time_ = 0;
    bool gone_off_ = false;
};

} // namespace rdma_stack
