#include "host/net/netlink.h"

#include "base/error.h"

#include <endian.h>
#include <sys/socket.h>

namespace rdma_stack {
namespace {

constexpr std::size_t receive_size = 64 << 10;

// The kernel's own words for a refusal. They follow the error, since the socket asks for no echo of the request.
std::string explanation(const nlmsghdr& reply, std::string_view payload) {
    if (reply.nlmsg_type != NLMSG_ERROR || (reply.nlmsg_flags & NLM_F_ACK_TLVS) == 0)
        return "";
    const std::string text = Message<nlmsgerr>::parse(payload).attributes.text(NLMSGERR_ATTR_MSG);
    return text.empty() ? "" : cat(" (", text, ")");
}

} // namespace

Address address_from_bytes(std::string_view bytes) {
    if (bytes.size() <= 4)
        return {0, uint64_t{0xffff} << 32 | be32toh(from_bytes<uint32_t>(bytes))};
    return {be64toh(from_bytes<uint64_t>(bytes)), be64toh(from_bytes<uint64_t>(bytes.substr(bytes.size() / 2)))};
}

std::string address_bytes(const Address& address) {
    return (bytes_of(htobe64(address.high)) + bytes_of(htobe64(address.low))).substr(address.is_ipv4() ? 12 : 0);
}

uint16_t Attributes::Item::id() const {
    return static_cast<uint16_t>(type & NLA_TYPE_MASK);
}

Attributes Attributes::parse(std::string_view bytes) {
    // A copy, for alignment. libmnl steps over a last attribute's padding even where that is missing.
    std::vector<uint32_t> aligned(bytes.size() / sizeof(uint32_t) + 1);
    bytes.copy(reinterpret_cast<char*>(aligned.data()), bytes.size());
    Attributes result;
    const auto* attribute = reinterpret_cast<const nlattr*>(aligned.data());
    for (int left = static_cast<int>(bytes.size()); mnl_attr_ok(attribute, left);
         attribute = mnl_attr_next(attribute)) {
        const auto* value = static_cast<const char*>(mnl_attr_get_payload(attribute));
        result.items_.push_back({attribute->nla_type, {value, mnl_attr_get_payload_len(attribute)}});
        left -= MNL_ALIGN(attribute->nla_len);
    }
    return result;
}

std::string Attributes::bytes() const {
    std::string result;
    for (const Item& item : items_) {
        result += bytes_of(nlattr{static_cast<uint16_t>(sizeof(nlattr) + item.value.size()), item.type}) + item.value;
        result.resize(MNL_ALIGN(result.size()));
    }
    return result;
}

bool Attributes::has(uint16_t id) const {
    return std::ranges::any_of(items_, [&](const Item& item) { return item.id() == id; });
}

std::string Attributes::raw(uint16_t id) const {
    for (const Item& item : items_)
        if (item.id() == id)
            return item.value;
    return "";
}

std::string Attributes::text(uint16_t id) const {
    const std::string value = raw(id);
    return value.substr(0, value.find('\0'));
}

Attributes& Attributes::set_raw(uint16_t type, std::string value) {
    Item item{type, std::move(value)};
    erase(item.id());
    items_.push_back(std::move(item));
    return *this;
}

Attributes& Attributes::set_nested(uint16_t id, const Attributes& inner) {
    return set_raw(id | NLA_F_NESTED, inner.bytes());
}

Attributes& Attributes::erase(uint16_t id) {
    std::erase_if(items_, [&](const Item& item) { return item.id() == id; });
    return *this;
}

Attributes Attributes::unlike(const Attributes& other) const {
    Attributes result = *this;
    std::erase_if(result.items_,
                  [&](const Item& item) { return other.has(item.id()) && other.raw(item.id()) == item.value; });
    return result;
}

Netlink::Netlink(int family) : socket_(mnl_socket_open2(family, SOCK_CLOEXEC)) {
    if (!socket_ || mnl_socket_bind(socket_.get(), 0, MNL_SOCKET_AUTOPID) != 0)
        throw Error("cannot open a netlink socket", errno);
    int on = 1;
    for (const int option : {NETLINK_CAP_ACK, NETLINK_EXT_ACK})
        mnl_socket_setsockopt(socket_.get(), option, &on, sizeof on);
}

Strings Netlink::request(uint16_t type, uint16_t flags, std::string_view payload, const std::string& what) {
    const nlmsghdr header{.nlmsg_len = static_cast<uint32_t>(mnl_nlmsg_size(payload.size())),
                          .nlmsg_type = type,
                          .nlmsg_flags = static_cast<uint16_t>(flags | NLM_F_REQUEST | NLM_F_ACK),
                          .nlmsg_seq = ++sequence_};
    const std::string message = cat(bytes_of(header), payload);
    if (mnl_socket_sendto(socket_.get(), message.data(), message.size()) < 0)
        throw Error(what, errno);

    Strings replies;
    bool inconsistent = false;
    std::vector<nlmsghdr> buffer(receive_size / sizeof(nlmsghdr));
    for (;;) {
        int left = static_cast<int>(mnl_socket_recvfrom(socket_.get(), buffer.data(), receive_size));
        if (left < 0)
            throw Error(what, errno);
        for (const nlmsghdr* reply = buffer.data(); mnl_nlmsg_ok(reply, left); reply = mnl_nlmsg_next(reply, &left)) {
            if (reply->nlmsg_seq != sequence_)
                continue;
            const std::string_view body(static_cast<const char*>(mnl_nlmsg_get_payload(reply)),
                                        mnl_nlmsg_get_payload_len(reply));
            inconsistent |= (reply->nlmsg_flags & NLM_F_DUMP_INTR) != 0;
            if (reply->nlmsg_type != NLMSG_ERROR && reply->nlmsg_type != NLMSG_DONE)
                replies.emplace_back(body);
            else if (const int code = inconsistent ? EINTR : -from_bytes<int>(body); code > 0)
                throw Error(what + explanation(*reply, body), code);
            else
                return replies;
        }
    }
}

Strings Netlink::dump(uint16_t type, std::string_view payload, const std::string& what) {
    // A dump that a change interrupted may lack entries.
    for (int tries_left = 20;; --tries_left) {
        try {
            return request(type, NLM_F_DUMP, payload, what);
        } catch (const Error& error) {
            if (error.code() != EINTR || tries_left == 0)
                throw;
        }
    }
}

} // namespace rdma_stack
