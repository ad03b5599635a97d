#include "describe/description.h"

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

std::string change_text(const Description& description) {
    if (description.replaced == description.text)
        return cat(printable(description.device), ": ", quote(description.text.value_or("")), " again");
    return cat(printable(description.device), ": ", quote(description.replaced.value_or("")), " -> ",
               quote(description.text.value_or("")));
}

} // namespace rdma_stack
