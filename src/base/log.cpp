#include "base/log.h"

#include <cstdio>
#include <cstdlib>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

namespace rdma_stack {
namespace {

Level most_verbose = Level::info;
bool to_system = false;

std::string& system_prefix() {
    static std::string prefix;
    return prefix;
}

void send_to_system(Level level, const std::string& message) {
    const int priority = static_cast<int>(level);
    // sd_journal_send reports success when no journal runs.
    if (access("/run/systemd/journal/socket", W_OK) == 0 &&
        sd_journal_send("MESSAGE=%s", message.c_str(), "PRIORITY=%d", priority, "SYSLOG_IDENTIFIER=rdma-stack",
                        "SYSLOG_FACILITY=%d", LOG_FAC(LOG_DAEMON), nullptr) >= 0)
        return;
    openlog("rdma-stack", LOG_PID, LOG_DAEMON);
    syslog(priority, "%s", message.c_str());
}

} // namespace

void set_log_level(Level level) {
    most_verbose = level;
}

void log_to_system(std::string_view tag) {
    to_system = true;
    system_prefix() = tag.empty() ? "" : cat(printable(tag), ": ");
}

bool stderr_is_journal() {
    const char* stream = std::getenv("JOURNAL_STREAM");
    struct stat status {};
    return stream != nullptr && fstat(STDERR_FILENO, &status) == 0 && cat(status.st_dev, ':', status.st_ino) == stream;
}

void log_message(Level level, std::string_view message) {
    if (level > most_verbose)
        return;
    Strings lines;
    for (const std::string_view line : split(message, '\n'))
        lines.push_back(printable(line));
    const std::string text = join(lines, "\n");
    if (to_system)
        return send_to_system(level, system_prefix() + text);
    std::fflush(stdout);
    std::fputs(cat("rdma-stack: ", level == Level::warning ? "warning: " : "", text, '\n').c_str(), stderr);
}

void record_in_system_log(const std::string& line) {
    send_to_system(Level::info, line);
}

void copy_to_system_log(const std::string& line) {
    openlog("rdma-stack-restart", LOG_PID, LOG_DAEMON);
    syslog(LOG_INFO, "%s", line.c_str());
}

} // namespace rdma_stack
