#include "restart/access/generic_netlink.h"

#include <linux/genetlink.h>

namespace rdma_stack {
namespace {

using Request = Message<genlmsghdr>;

std::string request_bytes(uint8_t command, const Attributes& question) {
    return Request{{.cmd = command, .version = 1}, question}.bytes();
}

} // namespace

GenericNetlink::GenericNetlink(const char* family) : what_(cat("cannot ask ", family)), family_(GENL_ID_CTRL) {
    const Attributes found = ask(CTRL_CMD_GETFAMILY, Attributes().set_text(CTRL_ATTR_FAMILY_NAME, family));
    family_ = from_bytes<uint16_t>(found.raw(CTRL_ATTR_FAMILY_ID));
}

Attributes GenericNetlink::ask(uint8_t command, const Attributes& question) {
    const Strings replies = socket_.request(family_, 0, request_bytes(command, question), what_);
    return Request::parse(replies.empty() ? "" : replies[0]).attributes;
}

std::vector<Attributes> GenericNetlink::dump(uint8_t command) {
    std::vector<Attributes> replies;
    for (const std::string& payload : socket_.dump(family_, request_bytes(command, {}), what_))
        replies.push_back(Request::parse(payload).attributes);
    return replies;
}

std::string attribute_text(const Attributes::Item& item) {
    switch (item.value.size()) {
    case 1:
        return cat(int{from_bytes<uint8_t>(item.value)});
    case 2:
        return cat(from_bytes<uint16_t>(item.value));
    case 4:
        return cat(from_bytes<uint32_t>(item.value));
    case 8:
        return cat(from_bytes<uint64_t>(item.value));
    default:
        return item.value;
    }
}

} // namespace rdma_stack
