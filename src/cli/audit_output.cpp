#include "cli/audit_output.h"

#include "audit/csv.h"
#include "cli/output.h"
#include "host/rdma/devices.h"

namespace rdma_stack {
namespace {

using namespace audit;

// Where a port is plugged in.
struct Place {
    std::optional<std::string_view> name;
    std::uint64_t guid = 0;
    int port = 0;
};

Place place_of(const Fabric& fabric, const NodePort& port) {
    if (port.peer == no_node)
        return {};
    const Node& peer = fabric.nodes[port.peer];
    if (peer.kind == Kind::repeat) // one of several switches that the input does not tell apart
        return {peer.description, 0, port.peer_port};
    return peer.kind == Kind::fabric_switch ? Place{peer.description, peer.guid, port.peer_port} : Place{};
}

Place place_of(const Fabric& fabric, const Node& node) {
    for (const NodePort& port : node.ports)
        if (const Place place = place_of(fabric, port); place.name)
            return place;
    return {};
}

std::vector<Adapter> in_guid_order(const Verdict& verdict) {
    std::vector<Adapter> adapters = verdict.adapters;
    std::ranges::sort(adapters, {},
                      [](const Adapter& adapter) { return std::pair(adapter.node->best_guid(), adapter.node); });
    return adapters;
}

std::string guid_or(std::uint64_t guid, const char* unknown) {
    return guid != 0 ? format_guid(guid) : unknown;
}

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
    return cat(count, ' ', count == 1 ? one : many);
}

struct Advice {
    std::string_view meaning;
    std::string_view fix;
};

Advice advice_for(Problem problem) {
    constexpr std::string_view name_it = "install rdma-stack on each host, or run 'rdma-stack describe --force' there.";
    switch (problem) {
    case Problem::empty:
        return {"no description", name_it};
    case Problem::firmware:
        return {"the factory's text", name_it};
    case Problem::placeholder:
        return {"no real host name", "set each host's name, then run 'rdma-stack describe --force' there."};
    case Problem::duplicate:
        return {"the same text as another adapter",
                "give each host a name of its own; on a host with several adapters, keep %d in the format."};
    case Problem::unexpected:
        return {"a text that fits no --expect",
                "set the format on each host, then run 'rdma-stack describe --force' there."};
    default:
        return {"a newer text than the fabric holds",
                "run 'rdma-stack describe --force' on each host, or 'update_desc' in OpenSM's console."};
    }
}

struct Listed {
    const Node* node;
    Place place;
};

void print_group(Problem problem, std::vector<Listed> group) {
    // By switch and port, as one walks along the racks. Duplicates stay together.
    std::ranges::sort(group, [&](const Listed& a, const Listed& b) {
        if (problem == Problem::duplicate && a.node->description != b.node->description)
            return natural_less(a.node->description, b.node->description);
        if (a.place.name.value_or("") != b.place.name.value_or(""))
            return natural_less(a.place.name.value_or(""), b.place.name.value_or(""));
        return std::tuple(a.place.guid, a.place.port, a.node->best_guid(), a.node) <
               std::tuple(b.place.guid, b.place.port, b.node->best_guid(), b.node);
    });
    const bool any_place = std::ranges::any_of(group, [](const Listed& row) { return row.place.port != 0; });
    const bool any_current =
        std::ranges::any_of(group, [](const Listed& row) { return row.node->current_description.has_value(); });

    std::vector<Row> rows{{"  GUID", "DESCRIPTION"}};
    if (any_place)
        rows[0].insert(rows[0].end(), {"SWITCH", "SWITCH GUID", "PORT"});
    if (any_current)
        rows[0].emplace_back("NOW SAYS");
    for (const auto& [node, place] : group) {
        Row& row = rows.emplace_back(Row{"  " + guid_or(node->best_guid(), "-"), cat('"', node->description, '"')});
        if (any_place) {
            row.emplace_back(place.name.value_or("").empty() ? "-" : cat(*place.name));
            row.emplace_back(guid_or(place.guid, "-"));
            row.emplace_back(place.port != 0 ? cat(place.port) : "-");
        }
        if (node->current_description)
            row.emplace_back(cat('"', *node->current_description, '"'));
    }

    const Advice advice = advice_for(problem);
    print_line('\n', coloured(Colour::bold, to_string(problem)), ": ",
               counted(group.size(), "adapter has ", "adapters have "), advice.meaning);
    print_line("  Fix: ", advice.fix);
    if (any_current && problem != Problem::stale)
        print_line("  Where an adapter now says something else, the subnet manager is behind: ",
                   advice_for(Problem::stale).fix);
    print_table(rows);
}

void print_absent_hosts(const Verdict& verdict) {
    print_line('\n', coloured(Colour::bold, "absent"), ": ",
               counted(verdict.absent_hosts.size(), "expected host is", "expected hosts are"), " in no description");
    print_line("  Fix: check that each is up and cabled.",
               verdict.with_problem > 0 ? " It may be one of the adapters above." : "");
    for (const std::string& host : verdict.absent_hosts)
        print_line("  ", printable(host));
}

void print_cabling(const Cabling& cabling) {
    std::string lines;
    std::size_t hosts = 0;
    const CablingProblem* last = nullptr;
    for (const CablingProblem& found : cabling.problems) {
        const bool new_host = last == nullptr || last->host != found.host;
        hosts += new_host ? 1 : 0;
        if (new_host || last->message != found.message)
            append(lines, "  ", printable(found.host), ": ", printable(found.message), '\n');
        last = &found;
    }
    const std::string heading = cat('\n', coloured(Colour::bold, "cabling"), ": ");
    if (hosts == 0 && cabling.rails_compared == 0) {
        print_line(heading, "no verdict on ", counted(cabling.hosts, "host", "hosts"));
        return;
    }
    print_line(heading, hosts, " of ", cabling.hosts, hosts == 1 ? " hosts has" : " hosts have", " a problem");
    print_line("  Compared: the rails of ", counted(cabling.rails_compared, "host", "hosts"), ", the leaves of ",
               cabling.leaves_compared, ", the links of ", cabling.links_compared, '.');
    print(lines);
}

Json json_guid(std::uint64_t guid) {
    return guid != 0 ? Json(format_guid(guid)) : Json();
}

Json json_number(int number) {
    return number != 0 ? Json(number) : Json();
}

Json json_numbers(const ReportedLines& lines) {
    Json numbers = Json::array();
    for (const ReportedLine& line : lines.first)
        numbers.push(line.number);
    return numbers;
}

void set_place(Json& object, const Place& place) {
    object.set("switch", place.name);
    object.set("switch_guid", json_guid(place.guid)).set("switch_port", json_number(place.port));
}

Json json_adapter(const Fabric& fabric, const Adapter& adapter) {
    const Node& node = *adapter.node;
    Json row = Json::object({
        {"guid", json_guid(node.best_guid())},
        {"node_guid", json_guid(node.guid)},
        {"description", node.description},
        {"problem", text_or_null(to_string(adapter.problem))},
        {"current_description", node.current_description},
    });
    set_place(row, place_of(fabric, node));
    Json ports = Json::array();
    for (const NodePort& port : node.ports) {
        Json object = Json::object(
            {{"number", json_number(port.number)}, {"guid", json_guid(port.guid)}, {"lid", json_number(port.lid)}});
        set_place(object, place_of(fabric, port));
        ports.push(object);
    }
    return row.set("ports", ports);
}

std::uint64_t guid_of(const Cable& cable) {
    return cable.adapter != nullptr ? cable.adapter->best_guid() : 0;
}

void set_cabling(Json& result, const Fabric& fabric, const Cabling& cabling) {
    Json problems = Json::array();
    for (const auto& [problem, host, cable, message] : cabling.problems) {
        Json row = Json::object({{"problem", to_string(problem)},
                                 {"host", host},
                                 {"rail", text_or_null(cable.rail)},
                                 {"guid", json_guid(guid_of(cable))}});
        set_place(row, place_of(fabric, cable.port));
        problems.push(row.set("message", message));
    }
    result.set("cabling_summary", Json::object({{"hosts", cabling.hosts},
                                                {"rails_compared", cabling.rails_compared},
                                                {"leaves_compared", cabling.leaves_compared},
                                                {"links_compared", cabling.links_compared},
                                                {"notes", cabling.notes}}));
    result.set("cabling", problems);
}

std::string csv_place(const Place& place) {
    return cat(csv_field(place.name.value_or("")), ',', guid_or(place.guid, ""), ',',
               place.port != 0 ? cat(place.port) : "");
}

} // namespace

void print_audit_text(const Fabric& fabric, const Verdict& verdict) {
    const std::string summary =
        cat(verdict.with_problem, " of ", counted(verdict.adapters.size(), "adapter", "adapters"),
            verdict.with_problem == 1 || verdict.adapters.size() == 1 ? " needs" : " need", " a name");
    print_line(coloured(verdict.with_problem == 0 ? Colour::green : Colour::red, summary));
    print_line("Not counted: ", counted(verdict.switches, "switch", "switches"), ", ",
               counted(verdict.routers, "router", "routers"), ", ",
               counted(verdict.aggregation_nodes, "aggregation node", "aggregation nodes"),
               ". Format: ", join(fabric.formats, ", "), '.');
    if (fabric.unreadable.count > 0)
        print_line(counted(fabric.unreadable.count, "line", "lines"),
                   " could not be read, so adapters may be missing.");
    if (fabric.failed_queries.count > 0)
        print_line("Nodes may be missing: ", counted(fabric.failed_queries.count, "line says", "lines say"),
                   " that a query failed.");

    for (const Problem problem : all_problems) {
        std::vector<Listed> group;
        for (const Adapter& adapter : verdict.adapters)
            if (adapter.problem == problem)
                group.push_back({adapter.node, place_of(fabric, *adapter.node)});
        if (!group.empty())
            print_group(problem, std::move(group));
    }
    if (!verdict.absent_hosts.empty())
        print_absent_hosts(verdict);
    if (verdict.cabling)
        print_cabling(*verdict.cabling);
}

void print_audit_json(const Fabric& fabric, const Verdict& verdict) {
    Json result = json_result();
    result.set("formats", fabric.formats);
    result.set("summary", Json::object({{"adapters", verdict.adapters.size()},
                                        {"problems", verdict.with_problem},
                                        {"switches", verdict.switches},
                                        {"routers", verdict.routers},
                                        {"aggregation_nodes", verdict.aggregation_nodes},
                                        {"unreadable_lines", fabric.unreadable.count},
                                        {"failed_queries", fabric.failed_queries.count}}));
    result.set("absent_hosts", verdict.absent_hosts).set("unreadable_lines", json_numbers(fabric.unreadable));
    result.set("failed_queries", json_numbers(fabric.failed_queries));
    if (verdict.cabling)
        set_cabling(result, fabric, *verdict.cabling);
    const std::vector<Adapter> adapters = in_guid_order(verdict);
    print_json_rows(result, "adapters", adapters.size(),
                    [&](std::size_t i) { return json_adapter(fabric, adapters[i]); });
}

void print_audit_csv(const Fabric& fabric, const Verdict& verdict) {
    const std::string_view no_cabling = verdict.cabling ? ",,," : "";
    print_line("guid,description,problem,switch,switch_guid,switch_port,current_description",
               verdict.cabling ? ",host,rail,message" : "");
    for (const auto& [node, problem] : in_guid_order(verdict))
        print_line(guid_or(node->best_guid(), ""), ',', csv_field(node->description), ',', to_string(problem), ',',
                   csv_place(place_of(fabric, *node)), ',', csv_field(node->current_description.value_or("")),
                   no_cabling);
    for (const std::string& host : verdict.absent_hosts)
        print_line(',', csv_field(host), ",absent,,,,", no_cabling);
    if (!verdict.cabling)
        return;
    for (const auto& [problem, host, cable, message] : verdict.cabling->problems)
        print_line(guid_or(guid_of(cable), ""), ',',
                   csv_field(cable.adapter != nullptr ? cable.adapter->description : std::string()), ',',
                   to_string(problem), ',', csv_place(place_of(fabric, cable.port)), ",,", csv_field(host), ',',
                   csv_field(cable.rail), ',', csv_field(message));
}

} // namespace rdma_stack
