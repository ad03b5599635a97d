#include "audit/hosts.h"

#include "audit/host_ranges.h"
#include "audit/host_table.h"
#include "base/error.h"
#include "host/system/hostname.h"

#include <unistd.h>
#include <unordered_set>

namespace rdma_stack::audit {
namespace {

constexpr const char* list_source = "--hosts";

std::string comparable(std::string_view name) {
    return lower(name.substr(0, name.find_last_not_of('.') + 1));
}

} // namespace

Input host_list_input(const std::string& file_or_list) {
    if (file_or_list.find_first_of("[,") != std::string::npos && access(file_or_list.c_str(), F_OK) != 0)
        return {list_source, file_or_list};
    return read_input(file_or_list);
}

Strings read_hosts(const Input& input) {
    Strings hosts;
    std::optional<Heading> heading;
    ColumnDetector detector;
    for_each_line(input, [&](const Line& line) {
        const std::string_view text = line.text.substr(0, line.text.find('#'));
        if (trim(text).empty() || line.text.find_first_not_of(" \t,;\"") == std::string_view::npos)
            return;
        if (!heading && hosts.empty() && input.source != list_source) {
            heading = read_heading(line.text);
            if (heading)
                return;
        }
        try {
            const std::string_view list = heading ? heading->hosts_in(line.text) : text;
            append_hosts(hosts, list.substr(0, list.find('#')));
        } catch (const InputError& error) {
            throw InputError(cat(input.source, ':', line.number, ": ", error.what()));
        }
        if (!heading)
            detector.add(text);
    });
    if (detector.is_table())
        throw InputError(cat(input.source, " looks like a table; add a heading line in which the column of names is "
                                           "called host, or put one name on each line"));
    if (hosts.empty())
        throw InputError(cat(input.source, " has no host names; put one name on each line"));
    return hosts;
}

Strings absent_hosts(const Strings& hosts, const Fabric& fabric) {
    if (hosts.empty())
        return {};
    // A name with a domain is also entered as "name.", which only an expected name without a domain looks for.
    std::unordered_set<std::string> present;
    for (const Node& node : fabric.nodes) {
        if (node.kind != Kind::adapter)
            continue;
        for (const std::string_view word : words(node.description, " \t:;,/")) {
            const std::string name = comparable(word);
            present.insert(name);
            if (contains(name, '.'))
                present.insert(cat(short_name(name), '.'));
        }
    }
    Strings absent;
    std::unordered_set<std::string> listed;
    for (const std::string& host : hosts) {
        const std::string name = comparable(host);
        const std::string other = contains(name, '.') ? std::string(short_name(name)) : name + '.';
        if (!present.contains(name) && !present.contains(other) && listed.insert(name).second)
            absent.push_back(host);
    }
    return absent;
}

} // namespace rdma_stack::audit
