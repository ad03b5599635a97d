#include "cli/help.h"

#include "cli/output.h"

namespace rdma_stack {
namespace {

constexpr std::string_view selector_help = R"(
A SELECTOR is a device name or glob, DEVICE:PORT, a GUID, a GID, a PCI address, a network
interface, an IP address, @GROUP, active, infiniband, roce, iwarp, opa, KEY=VALUE or KEY!=VALUE.
The keys include port, prefix, pkey, rate, driver, board, numa, role, near and gpu.
Commas join conditions: infiniband,active,port=1. Several selectors are alternatives;
for wait, check and restart, each must match.
)";

constexpr std::string_view exit_code_help = R"(
Exit codes: 0 done; 1 failed, no match, timed out or problems found; 2 bad usage, configuration
or input; 3 restart refused, nothing changed.
)";

void add_options(std::vector<Row>& rows, std::span<const Option> options) {
    for (const Option& option : options) {
        const std::string value =
            option.value.starts_with('[') ? cat("[=", option.value.substr(1)) : cat(' ', option.value);
        rows.push_back({cat("  --", option.name, option.value.empty() ? "" : value), cat(option.help)});
    }
}

} // namespace

void print_version() {
    print_line("rdma-stack " RDMA_STACK_VERSION);
}

void print_help(const Command* command) {
    std::vector<Row> options;
    if (command != nullptr) {
        print_line(trim(cat("Usage: rdma-stack ", command->name, " [OPTION...] ", command->operands)));
        print_line('\n', command->summary, '.');
        add_options(options, command->options);
    } else {
        print_line("Usage: rdma-stack [COMMAND] [OPTION...]\n\n"
                   "Names this host's RDMA adapters, loads their modules, and says what is wrong.\n\nCommands:");
        std::vector<Row> rows;
        for (const Command* each : commands)
            rows.push_back({cat("  ", each->name, ' ', each->operands), cat(each->summary)});
        print_table(rows);
    }
    add_options(options, common_options);
    print_line("\nOptions:");
    print_table(options);
    if (command == nullptr || command->operands.find("SELECTOR") != std::string_view::npos)
        print(selector_help);
    print(exit_code_help);
    print_line("\nSee ", command == nullptr ? "rdma-stack COMMAND --help and " : "",
               command == &restart_command ? "rdma-stack-restart(8)." : "rdma-stack(8).");
}

} // namespace rdma_stack
