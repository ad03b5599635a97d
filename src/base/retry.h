#pragma once

#include "base/clock.h"
#include "base/text.h"

#include <functional>

namespace rdma_stack {

// Asks until the answer is yes or the time is up, and at least once.
bool wait_until(Milliseconds patience, const std::function<bool()>& condition);
// Whether `work` threw no Error. The message of one is added to `errors`.
bool attempt(Strings& errors, const std::function<void()>& work);
// For what may fail without a word.
inline bool attempt(const std::function<void()>& work) {
    Strings ignored;
    return attempt(ignored, work);
}

} // namespace rdma_stack
