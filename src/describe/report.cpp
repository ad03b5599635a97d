#include "describe/report.h"

#include "base/log.h"
#include "config/format.h"

namespace rdma_stack {
namespace {

constexpr std::pair<std::string_view, std::string_view> reasons[] = {
    {"ours", "ours"},
    {"override", "override"},
    {"waiting", "waiting for a host name"},
    {"unmanaged", "unmanaged"},
    {"unsupported", "not supported by the driver"},
    {"pending", "not set yet"},
    {"failed", "write failed"},
    {"unknown", "unreadable"},
};

} // namespace

std::string_view reason_name(Reason reason) {
    return reasons[static_cast<int>(reason)].first;
}

std::string_view reason_text(Reason reason) {
    return reasons[static_cast<int>(reason)].second;
}

Strings report(const DescribeResult& result) {
    for (const std::string& warning : result.warnings)
        log_warning(warning);
    Strings changes;
    for (const Description& d : result.descriptions) {
        if (!d.error.empty())
            log_error(d.device, ": ", d.error, "; the kernel log may say why");
        if (!d.replaced || !d.text)
            continue;
        if (d.shortened)
            log_warning(d.device, ": the text is longer than ", max_description_size, " bytes and was shortened to ",
                        quote(*d.text), "; to choose, set hostname in [description]");
        changes.push_back(cat(printable(d.device), ": ", quote(*d.replaced), " -> ", quote(*d.text)));
    }
    return changes;
}

} // namespace rdma_stack
