#include "host/net/dcb.h"

#include "base/error.h"
#include "base/handle.h"
#include "base/retry.h"

#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <tuple>

namespace rdma_stack {
namespace {

// The kernel's own ENOTSUPP, which bnxt answers.
constexpr int not_supported = 524;
// Intel's drivers answer these in place of an errno.
constexpr std::uint8_t intel_not_changed = 1;
constexpr std::uint8_t intel_changed = 2;

std::string read_driver_name(const std::string& link) {
    return from_bytes<ethtool_drvinfo>(ask_ethtool(link, bytes_of(ethtool_drvinfo{.cmd = ETHTOOL_GDRVINFO}))).driver;
}

// Returns the reply's attributes.
Attributes ask(std::uint16_t type, std::uint8_t command, const std::string& link, Attributes attributes) {
    const Message<dcbmsg> request{{.dcb_family = AF_UNSPEC, .cmd = command},
                                  attributes.set_text(DCB_ATTR_IFNAME, link)};
    const Strings replies = Netlink(NETLINK_ROUTE).request(type, 0, request.bytes(), "DCB on " + link);
    return Message<dcbmsg>::parse(replies.empty() ? "" : replies[0]).attributes;
}

void change(std::uint8_t command, const std::string& link, const Attributes& settings) {
    const Attributes reply = ask(RTM_SETDCB, command, link, Attributes().set_nested(DCB_ATTR_IEEE, settings));
    // The driver's answer comes as the low byte of its negative errno, in a reply that is otherwise a success.
    const auto answer = from_bytes<std::uint8_t>(reply.raw(DCB_ATTR_IEEE));
    if (answer == 0 || answer == intel_changed)
        return;
    if (answer == intel_not_changed)
        throw Error(cat("DCB on ", link, ": the card did not take the change"));
    const bool is_cut = answer == static_cast<std::uint8_t>(-not_supported) && read_driver_name(link) == "bnxt_en";
    throw Error("DCB on " + link, is_cut ? EOPNOTSUPP : 256 - answer);
}

Attributes table_of(const AppEntries& entries) {
    std::string table;
    for (const dcb_app& entry : entries)
        table += Attributes().set_raw(DCB_ATTR_IEEE_APP, bytes_of(entry)).bytes();
    return Attributes().set_raw(DCB_ATTR_IEEE_APP_TABLE | NLA_F_NESTED, table);
}

AppEntries without(AppEntries entries, const AppEntries& others) {
    std::erase_if(entries, [&](const dcb_app& entry) {
        return std::ranges::any_of(others, [&](const dcb_app& other) { return is_same_entry(entry, other); });
    });
    return entries;
}

void add_entries(const std::string& link, const AppEntries& entries) {
    try {
        change(DCB_CMD_IEEE_SET, link, table_of(entries));
    } catch (const Error&) {
        // ice and bnxt store an entry before they tell the card, and keep it if that fails. It would read back as set.
        attempt([&] {
            const AppEntries stored = without(entries, without(entries, read_dcb(link).entries));
            if (!stored.empty())
                change(DCB_CMD_IEEE_DEL, link, table_of({stored.back()}));
        });
        throw;
    }
}

auto order_of(const dcb_app& entry) {
    return std::tuple(entry.selector, entry.protocol, entry.priority);
}

} // namespace

std::string ask_ethtool(const std::string& link, std::string buffer) {
    ifreq request{};
    link.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = buffer.data();
    const Fd any_socket(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    if (ioctl(any_socket.get(), SIOCETHTOOL, &request) != 0)
        throw Error("cannot ask the driver of " + link, errno);
    return buffer;
}

bool is_same_entry(const dcb_app& one, const dcb_app& other) {
    return order_of(one) == order_of(other);
}

Dcb read_dcb(const std::string& link) {
    const Attributes reply = ask(RTM_GETDCB, DCB_CMD_IEEE_GET, link, {});
    Dcb dcb{.driver = read_driver_name(link), .all = reply.nested(DCB_ATTR_IEEE)};
    if (reply.has(DCB_ATTR_DCBX))
        dcb.negotiator = from_bytes<std::uint8_t>(reply.raw(DCB_ATTR_DCBX));
    if (dcb.all.has(DCB_ATTR_IEEE_PFC))
        dcb.pfc = from_bytes<ieee_pfc>(dcb.all.raw(DCB_ATTR_IEEE_PFC));
    if (dcb.all.has(DCB_ATTR_IEEE_ETS))
        dcb.ets = from_bytes<ieee_ets>(dcb.all.raw(DCB_ATTR_IEEE_ETS));
    const Attributes table = dcb.all.nested(DCB_ATTR_IEEE_APP_TABLE);
    for (const Attributes::Item& item : table.items())
        dcb.entries.push_back(from_bytes<dcb_app>(item.value));
    std::ranges::sort(dcb.entries, {}, order_of);
    return dcb;
}

void write_dcb(const std::string& link, const Attributes& settings) {
    change(DCB_CMD_IEEE_SET, link, settings);
}

// Each driver has its own codes for the answer, so that is left to reading back.
void write_negotiator(const std::string& link, std::uint8_t negotiator) {
    ask(RTM_SETDCB, DCB_CMD_SDCBX, link, Attributes().set_raw(DCB_ATTR_DCBX, bytes_of(negotiator)));
}

void write_pfc(const std::string& link, const ieee_pfc& pfc) {
    write_dcb(link, Attributes().set_raw(DCB_ATTR_IEEE_PFC, bytes_of(pfc)));
}

void write_ets(const std::string& link, const ieee_ets& ets) {
    write_dcb(link, Attributes().set_raw(DCB_ATTR_IEEE_ETS, bytes_of(ets)));
}

void set_app_entries(const std::string& link, const AppEntries& wanted) {
    // The kernel ends a request at any answer but 0, also at `intel_changed`. So ask again while that gets further.
    for (std::size_t wrong_before = SIZE_MAX;;) {
        const AppEntries found = read_dcb(link).entries;
        const AppEntries extra = without(found, wanted), missing = without(wanted, found);
        const std::size_t wrong = extra.size() + missing.size();
        if (wrong == 0)
            return;
        if (wrong >= std::exchange(wrong_before, wrong))
            throw Error(cat("DCB on ", link, ": ", wrong, " entries of the APP table do not read back"));
        // Removals come first, since ice refuses a second entry for a code point. They go from the end, so that a kill
        // leaves the beginning of a table, whether it was being removed or added.
        if (!extra.empty())
            change(DCB_CMD_IEEE_DEL, link, table_of({extra.rbegin(), extra.rend()}));
        else
            add_entries(link, missing);
    }
}

} // namespace rdma_stack
