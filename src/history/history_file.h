#pragma once

#include "history/history.h"

namespace rdma_stack {

inline constexpr const char* history_path = "/run/rdma-stack/history";

struct StoredHistory {
    // Empty unless the state is `sound`.
    History history;
    enum class State { sound, missing, other_boot, damaged } state = State::missing;
};

// Why there is no history, as a clause. Empty if there is one.
std::string_view state_text(StoredHistory::State state);

std::string format_history(const History& history, std::string_view boot_id);
// With `only`, it leaves out the other counters, which takes far less time.
StoredHistory parse_history(std::string_view text, std::string_view boot_id, const Strings* only = nullptr);

// Call it before reading the counters and the time. A sample that came in between would look like a reset.
StoredHistory read_history(const Root& root, const Strings* only = nullptr);
// Throws Error.
void write_history(const Root& root, const History& history);

} // namespace rdma_stack
