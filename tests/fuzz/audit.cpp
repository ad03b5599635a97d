// Fabric dumps and host lists: any bytes are read or refused, and what is read stays text.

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

void check_dump(const Input& input) {
    const Fabric fabric = read_dump(input);
    for (const Adapter& adapter : judge(fabric, {.hosts = {"node01"}, .globs = {"n*"}, .cabling = true}).adapters) {
        const std::string field = csv_field(adapter.node->description);
        require(printable(field) == field && field.find_first_of("=+-@") != 0);
        for (const NodePort& port : adapter.node->ports)
            require(port.peer == no_node || port.peer < fabric.nodes.size());
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const Input input{"input", std::string(reinterpret_cast<const char*>(data), size)};
    try {
        check_dump(input);
        read_hosts(input);
    } catch (const InputError&) {
        return 0; // refusing is fine
    }
    return 0;
}
