#pragma once

#include "base/json.h"
#include "restart/capture/job.h"

namespace rdma_stack {

enum class Phase { teardown, restore, rollback };

// All that a restart needs to finish, or to put things back, after it was killed.
struct Journal {
    Job job;
    Phase phase = Phase::teardown;
    // The step that was begun last. For people only.
    std::string step;
};

// Whether a journal can hold it as the name of a device, a link or a module. Those end up in paths and lists.
bool is_plain_name(std::string_view name);

// A stored format: every later release must read what a release wrote.
Json journal_to_json(const Journal& journal);
// Throws InputError, which names the member that is wrong.
Journal journal_from_json(const Json& json);

// Nothing if no restart is pending. Throws InputError for a damaged journal, with what to do.
std::optional<Journal> read_journal(const Root& root);
// Throws Error.
void write_journal(const Root& root, const Journal& journal);

} // namespace rdma_stack
