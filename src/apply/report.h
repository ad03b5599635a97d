#pragma once

#include "apply/apply.h"

namespace rdma_stack {

// A pass in words, but for the configuration's errors. Untrusted text is escaped.
struct Report {
    // What was done, or would be.
    Strings changes;
    Strings warnings;
    // The pass failed if there is one.
    Strings errors;
    // What was not done for a job's sake, and who was in the way.
    Strings refusals;
    // Why something was left as it is, where a person would wonder.
    Strings notes;
    Strings details;
};

Report report(const ApplyResult& result, const ApplyRequest& request);

// The warnings, errors and refusals.
void log_problems(const Report& report);
// Those and the changes, for a pass that no person waits for.
void log_report(const Report& report);

} // namespace rdma_stack
