#include "audit/live.h"

#include "audit/dump.h"
#include "audit/local_port.h"
#include "base/error.h"
#include "base/log.h"
#include "base/program.h"
#include "host/rdma/devices.h"
#include "host/rdma/roles.h"

#include <map>

namespace rdma_stack::audit {
namespace {

struct Answer {
    std::optional<Fabric> fabric;
    std::string failure;
};

// One program of infiniband-diags, aimed at one port.
class Tool {
public:
    Tool(const Root& root, std::string name, const std::optional<PortId>& port, Milliseconds timeout)
        : name_(std::move(name)), port_(port), timeout_(timeout),
          // A user's PATH often lacks sbin.
          path_(find_program(name_, root.live() ? Strings{"/usr/sbin", "/sbin"} : Strings{})) {}

    bool installed() const { return path_.has_value(); }

    // Runs it once for each list of arguments, all within the timeout, and reads the outputs as one.
    Answer ask(const std::vector<Strings>& runs) const {
        if (!path_)
            return {.failure = cat(name_, " is not installed; it is in the package infiniband-diags")};
        const Milliseconds deadline = monotonic_now() + timeout_;
        Input output{.source = cat("the output of ", name_)};
        std::string last_message;
        for (const Strings& arguments : runs) {
            Strings command{*path_};
            if (port_)
                command.insert(command.end(), {"-C", port_->device, "-P", cat(port_->number)});
            command.insert(command.end(), arguments.begin(), arguments.end());
            log_debug("running ", join(command, " "));
            const ProgramResult result = run_program(command, deadline - monotonic_now(), [&](std::string_view text) {
                output.bytes += text;
                check_input_size(output.source, output.bytes.size());
            });
            if (!result.succeeded())
                return {.failure = explain(result)};
            append(output.bytes, '\n', result.messages, '\n');
            if (!trim(result.messages).empty())
                last_message = last_line(result.messages);
        }
        Fabric fabric = read_dump(output);
        if (!last_message.empty() && fabric.failed_queries.count == 0)
            log_warning(name_, " may have missed nodes; it ended with ", quote(last_message));
        if (fabric.nodes.empty())
            return {.failure = cat(name_, " printed no node", where())};
        return {.fabric = std::move(fabric)};
    }

private:
    static std::string_view last_line(std::string_view messages) {
        messages = trim(messages);
        return messages.substr(messages.rfind('\n') + 1);
    }

    std::string where() const { return port_ ? cat(" on ", port_name(*port_)) : ""; }

    std::string explain(const ProgramResult& result) const {
        const auto said = [&](std::string_view text) { return result.messages.find(text) != std::string::npos; };
        if (result.timed_out)
            return cat(name_, " timed out", where(), "; on a large fabric, raise --timeout");
        if (result.signal != 0)
            return cat(name_, " was ended by signal ", result.signal);
        const std::string detail = cat(" (", name_, ": ", quote(last_line(result.messages)), ')');
        if (said("ib_umad"))
            return cat("the module ib_umad is not loaded", detail, "; run 'rdma-stack load'");
        if (said("Permission denied") || said("UMAD port") || said("umad_open_port"))
            return cat(name_, " cannot open the port", where(), detail, "; it needs root, and the module ib_umad");
        if (said("No SM") || said("Query SA failed") || said("bind to the SA"))
            return cat("no subnet manager answers", where(), detail, "; check that one runs, with sminfo");
        return cat(name_, " failed with exit code ", result.exit_code, where(), detail);
    }

    std::string name_;
    std::optional<PortId> port_;
    Milliseconds timeout_;
    std::optional<std::string> path_;
};

// A node name map would hide the descriptions. ibnetdiscover needs no such care: it maps only switches and link lines.
Strings node_records(std::optional<std::uint16_t> lid = {}) {
    Strings arguments{"--node-name-map", "/dev/null", "NodeRecord"};
    if (lid)
        arguments.push_back(cat(*lid));
    return arguments;
}

// A transport that cannot join packets, as ibsim's, cuts the table to its first record. Then ask for each adapter.
Answer ask_manager(const Tool& saquery, const std::optional<Fabric>& walk) {
    Answer table = saquery.ask({node_records()});
    if (!table.fabric || table.fabric->nodes.size() > 1 || !walk)
        return table;
    std::vector<Strings> runs;
    for (const Node& node : walk->nodes)
        if (node.kind == Kind::adapter && node.first_port().lid != 0)
            runs.push_back(node_records(node.first_port().lid));
    return runs.empty() ? std::move(table) : saquery.ask(runs);
}

void add_lines(ReportedLines& lines, const ReportedLines& more) {
    lines.count += more.count;
    lines.first.insert(lines.first.end(), more.first.begin(), more.first.end());
}

// The manager's text replaces what the walk found. Returns the number of adapters that the manager did not list.
std::size_t lay_over(Fabric& fabric, Fabric manager) {
    std::map<std::uint64_t, Node*> unmatched;
    for (Node& node : manager.nodes)
        unmatched.emplace(node.guid, &node);
    std::size_t unlisted = 0;
    for (Node& node : fabric.nodes) {
        const auto match = unmatched.extract(node.guid);
        if (node.kind != Kind::adapter)
            continue;
        if (!match) {
            ++unlisted;
            continue;
        }
        // The walk also shows no text when its question was lost.
        if (!node.description.empty() && node.description != match.mapped()->description)
            node.current_description = node.description;
        node.description = match.mapped()->description;
    }
    for (const auto& [guid, node] : unmatched) {
        for (NodePort& port : node->ports)
            port.peer = no_node;
        fabric.nodes.push_back(std::move(*node));
    }
    fabric.formats.insert(fabric.formats.end(), manager.formats.begin(), manager.formats.end());
    add_lines(fabric.unreadable, manager.unreadable);
    add_lines(fabric.failed_queries, manager.failed_queries);
    return unlisted;
}

// As the tools print it: what is not printable becomes a space.
std::string as_on_the_fabric(std::string text) {
    std::ranges::replace_if(text, std::not_fn(is_printable), ' ');
    return std::string(trim(text));
}

void compare_with_sysfs(const Root& root, Fabric& fabric) {
    for (const std::string& device : list_devices(root)) {
        const std::uint64_t guid = read_node_guid(root, device).value_or(0);
        const auto node = std::ranges::find(fabric.nodes, guid, &Node::guid);
        const auto text = root.read(device_path(device, "node_desc"));
        if (guid == 0 || node == fabric.nodes.end() || !text || is_smi_device(root, device))
            continue;
        node->current_description = as_on_the_fabric(*text);
        if (node->current_description == node->description)
            node->current_description.reset();
    }
}

} // namespace

Fabric ask_fabric(const Root& root, std::span<const Selector> via, Milliseconds timeout) {
    const std::optional<PortId> port = choose_local_port(root, via);
    const Tool ibnetdiscover(root, "ibnetdiscover", port, timeout);
    const Tool saquery(root, "saquery", port, timeout);
    constexpr std::string_view no_port = "this host has no InfiniBand port";
    constexpr std::string_view or_file = "; or give a saved dump as FILE";
    if (!ibnetdiscover.installed() && !saquery.installed())
        throw Error(cat(port ? "" : cat(no_port, ", and "),
                        "the programs saquery and ibnetdiscover are not installed; install infiniband-diags", or_file));

    Answer walk = ibnetdiscover.ask({{}});
    Answer manager = ask_manager(saquery, walk.fabric);
    if (!walk.fabric && !manager.fabric) {
        if (!port)
            throw Error(cat(no_port, "; run the audit on a host that has one", or_file));
        throw Error(walk.failure == manager.failure ? walk.failure : cat(manager.failure, '\n', walk.failure));
    }

    if (!walk.fabric)
        log_warning(walk.failure, "\nswitches and ports are unknown");
    Fabric fabric = std::move(walk.fabric).value_or(Fabric{});
    fabric.source = "the fabric's answer";
    fabric.walk_failed = !walk.failure.empty();
    fabric.manager_failed = !manager.fabric;
    if (!manager.fabric)
        log_error(manager.failure, "\nthe descriptions are the adapters' own; the subnet manager may hold others");
    else if (const std::size_t unlisted = lay_over(fabric, std::move(*manager.fabric)); unlisted > 0)
        log_warning("the subnet manager did not list ", unlisted,
                    " of the adapters, so their own descriptions are used; it hides those in other partitions");
    compare_with_sysfs(root, fabric);
    return fabric;
}

} // namespace rdma_stack::audit
