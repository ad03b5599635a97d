#pragma once

#include "base/clock.h"
#include "base/root.h"
#include "config/config.h"
#include "select/selector.h"

#include <span>

namespace rdma_stack {

inline constexpr int exit_done = 0;
inline constexpr int exit_failed = 1;
inline constexpr int exit_bad_input = 2;
inline constexpr int exit_refused = 3;

struct Option {
    std::string_view name;
    // What --help calls its value. Empty for a flag. In brackets, it may be left out, and so must follow "=".
    std::string_view value;
    std::string_view help;

    constexpr bool needs_value() const { return !value.empty() && !value.starts_with('['); }
};

struct Command;

struct Invocation {
    const Command* command = nullptr;
    // As typed, without the command.
    Strings arguments;
    Root root;
    Strings operands;
    std::vector<std::pair<std::string_view, std::string>> options;

    // Names have no dashes in front: has("dry-run").
    bool has(std::string_view option) const;
    // The last one given.
    std::optional<std::string> value(std::string_view option) const;
    // These throw InputError.
    Milliseconds seconds(std::string_view option, Milliseconds fallback) const;
    std::vector<Selector> selectors() const;
    // By --format and --json: "text", "json", or the command's own third form.
    std::string format(std::string_view third) const;
};

// One row of the table that drives dispatch, argument checks and --help.
struct Command {
    std::string_view name;
    // As --help shows them. Brackets make them optional, and "..." allows many.
    std::string_view operands;
    std::string_view summary;
    std::span<const Option> options;
    int (*run)(const Invocation&);
};

inline constexpr Option dry_run_option{"dry-run", "", "Show what would change, and change nothing"};

inline constexpr Option common_options[] = {
    {"json", "", "Print the result as JSON"},
    {"quiet", "", "Print only what is wrong"},
    {"verbose", "", "Print more detail"},
    {"root", "DIR", "Work on the copy of a host in DIR, such as an sos report"},
    {"help", "", "Show this help"},
    {"version", "", "Show the version"},
};

extern const Command status_command, find_command, wait_command, check_command, audit_command, apply_command,
    describe_command, load_command, restart_command, config_command, sample_command, watch_command;

// In the order of --help: what people type most comes first.
inline constexpr const Command* commands[] = {
    &status_command, &check_command,  &find_command,     &wait_command, &apply_command,  &restart_command,
    &audit_command,  &config_command, &describe_command, &load_command, &sample_command, &watch_command,
};

// Finds the word that names a command, and removes it. Null if there is none. Both throw InputError.
const Command* take_command(Strings& arguments);
Invocation parse_arguments(const Command& command, const Strings& arguments);

// Logs each error of the configuration. Returns exit_bad_input if there is one, else `exit_code`.
int report_config_errors(const Config& config, int exit_code);

} // namespace rdma_stack
