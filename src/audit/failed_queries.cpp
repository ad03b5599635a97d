#include "audit/failed_queries.h"

#include "base/text.h"

#include <initializer_list>

namespace rdma_stack::audit {

bool tells_of_failed_query(std::string_view line) {
    const std::string text = lower(line);
    const auto says = [&](std::initializer_list<std::string_view> phrases) {
        return std::ranges::any_of(phrases, [&](auto phrase) { return text.find(phrase) != std::string::npos; });
    };
    // The walk goes on without SwitchInfo and without Mellanox's extended PortInfo, and iblinkinfo has ways round.
    if (says({"attr 0x12:", "attr 0xff90:", "attempting full scan", "using resolved portid"}))
        return false;
    // The libraries mark their debugging output in the same way as their errors.
    if (says({"ibwarn: ", "query_smp.c:", "ibnetdisc.c:"}))
        return says({"failed", "bad status", "error status", "timeout after", "can't ", "no sm", "internal error"});
    // A program gave up: any of them, saquery, iblinkinfo, or one under clush or pdsh.
    return says({"ibpanic: ", "iberror: "}) ||
           says({"query sa failed", "failed to query sa", "query result returned 0x"}) ||
           says({"discover failed", "failed to get local node info"}) || says({"exited with exit code"});
}

} // namespace rdma_stack::audit
