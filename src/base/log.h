#pragma once

#include "base/text.h"

namespace rdma_stack {

// The values are syslog's priorities.
enum class Level { error = 3, warning = 4, info = 6, debug = 7 };

void set_log_level(Level level);
// From now on messages go to the journal, or to syslog without one, and start with "TAG: " if there is a tag.
void log_to_system(std::string_view tag);
// Whether systemd connected our stderr to the journal.
bool stderr_is_journal();

// Control characters other than newlines are escaped, so that a message may quote untrusted text.
void log_message(Level level, std::string_view message);
// A change that a person made and was shown, so that it can be traced later.
void record_in_system_log(const std::string& line);
// A line of a restart's progress, for an admin who lost the terminal.
void copy_to_system_log(const std::string& line);

void log_error(const auto&... parts) {
    log_message(Level::error, cat(parts...));
}
void log_warning(const auto&... parts) {
    log_message(Level::warning, cat(parts...));
}
void log_info(const auto&... parts) {
    log_message(Level::info, cat(parts...));
}
void log_debug(const auto&... parts) {
    log_message(Level::debug, cat(parts...));
}

} // namespace rdma_stack
