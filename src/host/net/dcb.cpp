#include "host/net/dcb.h"

#include "base/error.h"
#include "host/net/netlink.h"

#include <linux/rtnetlink.h>

namespace rdma_stack {
namespace {

// Returns the reply's attributes.
Attributes ask(std::uint16_t type, std::uint8_t command, const std::string& link, Attributes attributes) {
    const Message<dcbmsg> request{{.dcb_family = AF_UNSPEC, .cmd = command},
                                  attributes.set_text(DCB_ATTR_IFNAME, link)};
    const Strings replies = Netlink(NETLINK_ROUTE).request(type, 0, request.bytes(), "DCB on " + link);
    return Message<dcbmsg>::parse(replies.empty() ? "" : replies[0]).attributes;
}

void change(std::uint8_t command, const std::string& link, const Attributes& settings) {
    const Attributes reply = ask(RTM_SETDCB, command, link, Attributes().set_nested(DCB_ATTR_IEEE, settings));
    // The driver's refusal comes as one byte of its negative errno, in a reply that is otherwise a success.
    if (const auto refusal = from_bytes<std::uint8_t>(reply.raw(DCB_ATTR_IEEE)); refusal != 0)
        throw Error("DCB on " + link, 256 - refusal);
}

Attributes table_of(const std::vector<dcb_app>& entries) {
    std::string table;
    for (const dcb_app& entry : entries)
        table += Attributes().set_raw(DCB_ATTR_IEEE_APP, bytes_of(entry)).bytes();
    return Attributes().set_raw(DCB_ATTR_IEEE_APP_TABLE | NLA_F_NESTED, table);
}

} // namespace

Dcb read_dcb(const std::string& link) {
    const Attributes reply = ask(RTM_GETDCB, DCB_CMD_IEEE_GET, link, {});
    const Attributes ieee = reply.nested(DCB_ATTR_IEEE), table = ieee.nested(DCB_ATTR_IEEE_APP_TABLE);
    Dcb dcb;
    if (reply.has(DCB_ATTR_DCBX))
        dcb.negotiator = from_bytes<std::uint8_t>(reply.raw(DCB_ATTR_DCBX));
    if (ieee.has(DCB_ATTR_IEEE_PFC))
        dcb.pfc = from_bytes<ieee_pfc>(ieee.raw(DCB_ATTR_IEEE_PFC));
    for (const Attributes::Item& item : table.items())
        if (const auto entry = from_bytes<dcb_app>(item.value); entry.selector == IEEE_8021QAZ_APP_SEL_DSCP)
            dcb.dscp_entries.push_back(entry);
    return dcb;
}

void write_pfc(const std::string& link, const ieee_pfc& pfc) {
    change(DCB_CMD_IEEE_SET, link, Attributes().set_raw(DCB_ATTR_IEEE_PFC, bytes_of(pfc)));
}

void add_dscp_entries(const std::string& link, const std::vector<dcb_app>& entries) {
    change(DCB_CMD_IEEE_SET, link, table_of(entries));
}

void remove_dscp_entries(const std::string& link, const std::vector<dcb_app>& entries) {
    change(DCB_CMD_IEEE_DEL, link, table_of(entries));
}

} // namespace rdma_stack
