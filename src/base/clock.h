#pragma once

#include <cstdint>
#include <ctime>

namespace rdma_stack {

// Milliseconds since boot, or a span of them. Every process reads the same clock.
using Milliseconds = std::int64_t;

inline Milliseconds monotonic_now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return Milliseconds{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
}

// A signal ends the sleep early.
inline void sleep_for(Milliseconds span) {
    const timespec time{static_cast<time_t>(span / 1000), static_cast<long>(span % 1000 * 1'000'000)};
    nanosleep(&time, nullptr);
}

} // namespace rdma_stack
