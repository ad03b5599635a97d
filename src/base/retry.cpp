#include "base/retry.h"

#include "base/error.h"

namespace rdma_stack {

bool wait_until(Milliseconds patience, const std::function<bool()>& condition) {
    const Milliseconds deadline = monotonic_now() + patience;
    for (Milliseconds pause = 20; !condition(); pause = std::min<Milliseconds>(pause * 2, 500)) {
        if (monotonic_now() >= deadline)
            return false;
        sleep_for(pause);
    }
    return true;
}

bool attempt(Strings& errors, const std::function<void()>& work) {
    try {
        work();
        return true;
    } catch (const Error& error) {
        errors.emplace_back(error.what());
        return false;
    }
}

} // namespace rdma_stack
