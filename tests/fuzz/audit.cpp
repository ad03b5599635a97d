// Fabric dumps and host lists: any bytes are read or refused, and where the chunks end makes no difference.

#include "audit/csv.h"
#include "audit/dump.h"
#include "audit/hosts.h"
#include "audit/rules.h"
#include "base/error.h"

#include <cstdlib>

namespace {

using namespace rdma_stack;
using namespace rdma_stack::audit;

void require(bool condition) {
    if (!condition)
        std::abort();
}

std::string outcome(std::string_view input, std::size_t chunk) {
    DumpReader reader("input");
    for (std::size_t at = 0; at < input.size(); at += chunk)
        reader.feed(input.substr(at, chunk));
    const Fabric fabric = reader.finish();
    const Expectations expected{.hosts = {"node01"}};

    std::string text;
    for (const Adapter& adapter : judge(fabric, expected).adapters) {
        const std::string field = csv_field(adapter.node->description);
        require(printable(field) == field && field.find_first_of("=+-@") != 0);
        text += cat(adapter.node->best_guid(), field, to_string(adapter.problem));
        for (const NodePort& port : adapter.node->ports.all())
            if (port.peer != no_node)
                text += fabric.nodes.at(port.peer).description;
    }
    for (const UnreadableLine& line : fabric.unreadable)
        text += cat(line.number, line.excerpt);
    return text;
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view input(reinterpret_cast<const char*>(data), size);
    try {
        require(outcome(input, size) == outcome(input, 1 + size % 61));
        HostListReader hosts("hosts");
        hosts.feed(input);
        hosts.finish();
    } catch (const InputError&) {
        return 0; // refusing is fine
    }
    return 0;
}
