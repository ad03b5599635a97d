#include "audit/hosts.h"

#include "base/error.h"
#include "host/system/hostname.h"

#include <set>

namespace rdma_stack::audit {
namespace {

constexpr std::size_t max_hosts = 1'000'000;

// Sites have underscores in their names, whatever the RFC says.
bool is_usable_name(std::string name) {
    std::ranges::replace(name, '_', 'x');
    return is_valid_hostname(name);
}

std::string comparable(std::string_view name) {
    return lower(name.substr(0, name.find_last_not_of('.') + 1));
}

} // namespace

Strings read_hosts(const Input& input) {
    Strings hosts;
    for_each_line(input, [&](const Line& line) {
        const std::string name(trim(line.text.substr(0, line.text.find('#'))));
        if (name.empty())
            return;
        if (!is_usable_name(name))
            throw InputError(cat(input.source, ':', line.number, ": ", quote(name.substr(0, 80)),
                                 " is not a host name; put one name on each line",
                                 contains(name, '[') ? ", as 'scontrol show hostnames' prints them" : ""));
        if (hosts.size() == max_hosts)
            throw InputError(cat(input.source, " has more than the limit of ", max_hosts, " names"));
        hosts.push_back(name);
    });
    if (hosts.empty())
        throw InputError(cat(input.source, " has no host names; put one name on each line"));
    return hosts;
}

Strings absent_hosts(const Strings& hosts, const Fabric& fabric) {
    if (hosts.empty())
        return {};
    // A name with a domain is also entered as "name.", which only an expected name without a domain looks for.
    std::set<std::string> present;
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
    std::set<std::string> listed;
    for (const std::string& host : hosts) {
        const std::string name = comparable(host);
        const std::string other = contains(name, '.') ? std::string(short_name(name)) : name + '.';
        if (!present.contains(name) && !present.contains(other) && listed.insert(name).second)
            absent.push_back(host);
    }
    return absent;
}

} // namespace rdma_stack::audit
