#pragma once

#include "base/clock.h"
#include "base/text.h"

#include <functional>

namespace rdma_stack {

// Asks until the answer is yes or the time is up, and at least once.
bool wait_until(Milliseconds patience, const std::function<bool()>& condition);
// Adds the message of an Error that `work` throws to `errors`.
void attempt(Strings& errors, const std::function<void()>& work);
// Whether `work` threw no Error. For what may fail without a word.
bool try_to(const std::function<void()>& work);

} // namespace rdma_stack
