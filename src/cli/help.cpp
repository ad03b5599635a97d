#include "cli/help.h"

#include "cli/output.h"
#include "inspect/fields.h"

namespace rdma_stack {
namespace {

constexpr std::string_view selector_help = R"(
A SELECTOR says which ports you mean:
  mlx5_0  mlx5_*  mlx5_0:1        A device, the devices that fit a glob, or one port
  ib0  192.0.2.7  192.0.2.0/24    The ports beneath an interface or an IP address
  0000:3b:00.0                    The device at a PCI address
  0x0002c90300a1b2c3  fe80::2:1   The port with a GUID or a GID
  @compute                        The ports of a declared group
  infiniband  roce  iwarp  opa    The ports of a protocol
  active  state=down              The ports in a state
  gpu=PCI  near=PCI               The port for a GPU, or the ports nearest a PCI function
  KEY=VALUE  KEY!=VALUE           Other keys: port lid prefix pkey rate driver board numa role

Join conditions with commas, and a port must meet them all: infiniband,active,port=1
To name several things, give several selectors: mlx5_0 mlx5_1
)";

constexpr std::string_view exit_code_help = R"(
Exit codes:
  0  Done
  1  It failed, nothing matched, the time ran out, or problems were found
  2  The usage, the configuration or the input is bad
  3  A restart or a change was refused
)";

struct Example {
    std::string_view command;
    std::string_view arguments;
    std::string_view effect;
};

constexpr Example examples[] = {
    {"status", "infiniband", "Only the InfiniBand ports"},
    {"status", "--verbose ib0", "All about the port beneath ib0"},
    {"check", "--quiet", "One line for each error, for a health check"},
    {"check", "--quiet --fail-on link-1x", "The same, and fail on a link with one lane"},
    {"check", "--strict @compute", "A group's ports; fail on warnings too"},
    {"check", "--format prometheus", "Metrics for node_exporter"},
    {"find", "infiniband,active --join ,", "A list for NCCL or UCX"},
    {"find", "--each @compute,active", "All of a group's ports, or none"},
    {"find", "@compute,gpu=0000:19:00.0", "The best port for a GPU"},
    {"find", "192.0.2.7 --print gid-index", "The GID index of a RoCE address"},
    {"wait", "@compute", "Until every port of a group is active"},
    {"wait", "--address --timeout 300 ib0", "Until ib0 is active and has an address"},
    {"apply", "--dry-run", "See what a changed configuration would do"},
    {"apply", "@compute", "Set up only a group's devices"},
    {"restart", "--dry-run", "See what is in the way, and the plan"},
    {"restart", "ib1", "Only the adapter beneath ib1"},
    {"restart", "--scope=stack --stop-services", "After an upgrade of the whole stack"},
    {"audit", "--cabling", "Check the names and the cabling of the live fabric"},
    {"audit", "--via ib1", "Ask the subnet that ib1 is on"},
    {"audit", "--hosts 'gpu[001-008]'", "Also list the hosts that are absent"},
    {"audit", "topology.txt --format csv", "Every adapter in a saved ibnetdiscover"},
    {"config", "--quiet", "Print only the mistakes"},
    {"config", "--from-host >groups.conf", "Draft groups from a healthy node"},
    {"config", "groups.conf", "Check a file before it reaches a node"},
    {"describe", "--dry-run", "See which descriptions would change"},
    {"describe", "--force ib0", "Replace a description that was set by hand"},
    {"load", "--dry-run", "See which modules would load"},
    {"load", "--list", "The modules that an image should have"},
    {"sample", "--quiet", "From cron every minute, on a host without systemd"},
    {"watch", "--verbose", "Run in the foreground, in place of the service"},
};

void add_options(std::vector<Row>& rows, std::span<const Option> options) {
    for (const Option& option : options) {
        const std::string value =
            option.value.starts_with('[') ? cat("[=", option.value.substr(1)) : cat(' ', option.value);
        rows.push_back({cat("  --", option.name, option.value.empty() ? "" : value), cat(option.help)});
    }
}

void print_options(std::span<const Option> own) {
    std::vector<Row> rows;
    add_options(rows, own);
    add_options(rows, common_options);
    print_line("\nOptions:");
    print_table(rows);
}

void print_find_help() {
    print_line("\nA FIELD is one of:");
    std::string line;
    for (const std::string_view name : field_names()) {
        if (line.size() + name.size() > 76)
            print_line(std::exchange(line, ""));
        append(line, "  ", name);
    }
    print_line(line);
    print(selector_help);
}

} // namespace

void print_program_help() {
    print_line("Usage: rdma-stack [COMMAND] [OPTION...]\n\n"
               "Keeps this host's RDMA stack loaded, named and as declared, and says what is wrong.\n\nCommands:");
    std::vector<Row> rows;
    for (const Command* command : commands)
        rows.push_back({cat("  ", command->name, ' ', command->operands), cat(command->summary)});
    print_table(rows);
    print_options({});
    print(selector_help);
    print(exit_code_help);
    print_line("\nSee rdma-stack COMMAND --help for examples, and rdma-stack(8).");
}

void print_command_help(const Command& command) {
    print_line(trim(cat("Usage: rdma-stack ", command.name, " [OPTION...] ", command.operands)));
    print_line('\n', command.summary, '.');
    print_options(command.options);
    if (command.name == "find")
        print_find_help();
    std::vector<Row> rows;
    for (const Example& example : examples)
        if (example.command == command.name)
            rows.push_back({cat("  rdma-stack ", command.name, ' ', example.arguments), cat("# ", example.effect)});
    print_line("\nExamples:");
    print_table(rows);
    const bool has_own_page = command.name == "check" || command.name == "restart" || command.name == "audit";
    print_line("\nSee rdma-stack", has_own_page ? cat('-', command.name) : "", "(8).");
}

void print_version() {
    print_line("rdma-stack " RDMA_STACK_VERSION);
}

} // namespace rdma_stack
