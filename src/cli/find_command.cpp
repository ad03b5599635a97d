#include "base/log.h"
#include "cli/command.h"
#include "cli/output.h"
#include "inspect/fields.h"
#include "inspect/gaps.h"

#include <set>

namespace rdma_stack {
namespace {

constexpr Option options[] = {
    {"first", "", "Print only the first match"},
    {"each", "", "Print nothing unless every selector and every group entry has a port"},
    {"print", "FIELD,...", "Print these fields in place of device:port"},
    {"join", "SEPARATOR", "Print the matches on one line"},
};

// One match, both ways.
struct Result {
    Json json;
    Strings values;
};

Json number_in(const std::string& text) {
    return contains(text, '.') ? Json(parse_decimal(text)) : Json(parse_number<std::int64_t>(text));
}

Result read_fields(const FoundPort& port, const std::vector<Field>& fields) {
    Result result{Json::object({{"device", port.id.device}, {"port", port.id.number}})};
    for (const Field& field : fields) {
        const auto value = field.read(port);
        if (value)
            result.values.push_back(printable(*value));
        else
            log_error(port_name(port.id), " has no ", field.name, " for ", quote(port.selector.text));
        if (field.name != "device:port")
            result.json.set(join(split(field.name, '-'), "_").c_str(),
                            field.numeric ? number_in(value.value_or("")) : Json(value));
    }
    return result;
}

int run(const Invocation& invocation) {
    const auto fields = parse_fields(invocation.value("print").value_or("device:port"));
    const auto selectors = invocation.selectors();
    std::vector<Match> matches = find_ports(invocation.root, selectors);
    const Strings gaps = invocation.has("each") ? find_gaps(invocation.root, selectors) : Strings();
    for (const std::string& gap : gaps)
        log_error(gap);
    if (matches.empty() && gaps.empty())
        log_error(no_match_message(invocation.root, selectors));
    // A script that ignores the exit code must not start a job on part of its rails.
    if (!gaps.empty())
        matches.clear();
    if (invocation.has("first") && !matches.empty())
        matches.resize(1);

    const bool per_device = std::ranges::all_of(fields, [](const Field& field) { return field.of_device; });
    Netdevs netdevs(invocation.root);
    Json ports = Json::array();
    Strings lines;
    bool complete = !matches.empty();
    std::set<std::string> devices;
    for (const Match& match : matches) {
        const Result result = read_fields({invocation.root, netdevs, match.port, *match.selector}, fields);
        const bool repeated = per_device && !devices.insert(match.port.device).second;
        ports.push(result.json);
        if (result.values.size() < fields.size())
            complete = false;
        else if (!repeated)
            lines.push_back(join(result.values, " "));
    }
    if (invocation.has("json"))
        print_json(json_result().set("ports", ports));
    else if (!lines.empty() && !invocation.has("quiet"))
        print_line(join(lines, invocation.value("join").value_or("\n")));
    return complete ? exit_done : exit_failed;
}

} // namespace

constinit const Command find_command{"find", "SELECTOR...", "Print the ports that match and that a job can use",
                                     options, run};

} // namespace rdma_stack
