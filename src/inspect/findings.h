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
    std::string_view id;
};

// The id of every finding there is.
std::vector<std::string_view> finding_ids();
// Errors first. Within a severity, causes come before their effects.
std::vector<Finding> find_problems(const Facts& facts);

} // namespace rdma_stack
