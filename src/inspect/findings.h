#pragma once

#include "inspect/facts.h"

namespace rdma_stack {

enum class Severity { error, warning, info };

inline constexpr Severity severities[] = {Severity::error, Severity::warning, Severity::info};

std::string_view severity_name(Severity severity);

struct Finding {
    Severity severity = Severity::info;
    // The evidence, on one line. It may hold untrusted text.
    std::string message;
    // The next step.
    std::string advice;
    std::optional<std::string> device;
    std::optional<int> port;
    std::optional<std::string> group;
    std::optional<std::size_t> entry;
    // That of its rule, unless it has one already.
    std::string_view id;
    // It is about something declared that was neither passed nor failed.
    bool not_checked = false;
};

// The id of every finding there is.
std::vector<std::string_view> finding_ids();
// Errors first. Within a severity, causes come before their effects.
std::vector<Finding> find_problems(const Facts& facts);
// A mistake in a group cannot be ignored, since the host would then pass with no expectation held.
void drop_ignored(std::vector<Finding>& findings, const Strings& ids, const Facts& facts);
// Whether a group's entry has ports, all of them active, and none of the errors is about it or a group in it.
bool is_entry_sound(const Facts& facts, const std::vector<Finding>& findings, const GroupFacts& group,
                    std::size_t entry);

} // namespace rdma_stack
