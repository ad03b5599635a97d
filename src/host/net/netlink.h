#pragma once

#include "host/net/addresses.h"

#include <libmnl/libmnl.h>

namespace rdma_stack {

template <typename T>
std::string bytes_of(const T& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

// What is too short is filled with zeros: a message may come from a damaged journal.
template <typename T>
T from_bytes(std::string_view bytes) {
    T value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

// An IP address as the kernel passes it, in 4 or 16 bytes, and back.
Address address_from_bytes(std::string_view bytes);
std::string address_bytes(const Address& address);

// Netlink attributes as a value that can be edited and sent back.
class Attributes {
public:
    struct Item {
        uint16_t type; // with the kernel's flag bits
        std::string value;
        bool operator==(const Item&) const = default;
        uint16_t id() const;
    };

    static Attributes parse(std::string_view bytes);
    std::string bytes() const;
    const std::vector<Item>& items() const { return items_; }

    bool has(uint16_t id) const;
    std::string raw(uint16_t id) const; // empty if absent
    std::string text(uint16_t id) const;
    uint32_t u32(uint16_t id) const { return from_bytes<uint32_t>(raw(id)); }
    Attributes nested(uint16_t id) const { return parse(raw(id)); }

    Attributes& set_raw(uint16_t type, std::string value);
    Attributes& set_text(uint16_t id, const std::string& text) { return set_raw(id, text + '\0'); }
    Attributes& set_u32(uint16_t id, uint32_t value) { return set_raw(id, bytes_of(value)); }
    Attributes& set_nested(uint16_t id, const Attributes& inner);
    Attributes& erase(uint16_t id);
    // Those that `other` lacks, or has with another value.
    Attributes unlike(const Attributes& other) const;

private:
    std::vector<Item> items_;
};

// The payload of an rtnetlink message. Every such header is a multiple of four bytes long.
template <typename Header>
struct Message {
    Header header{};
    Attributes attributes;

    static Message parse(std::string_view payload) {
        return {from_bytes<Header>(payload),
                Attributes::parse(payload.substr(std::min(sizeof(Header), payload.size())))};
    }
    std::string bytes() const { return bytes_of(header) + attributes.bytes(); }
};

// A socket in the network namespace that the process is in when it is opened.
class Netlink {
public:
    explicit Netlink(int family);

    // Both return the payloads of the replies. A refusal is an Error that begins with `what`.
    Strings request(uint16_t type, uint16_t flags, std::string_view payload, const std::string& what);
    Strings dump(uint16_t type, std::string_view payload, const std::string& what);

private:
    Handle<mnl_socket, mnl_socket_close> socket_;
    uint32_t sequence_ = 0;
};

} // namespace rdma_stack
