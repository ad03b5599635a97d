#include "host/rdma/rdma_netlink.h"

#include "base/error.h"

#include <rdma/rdma_netlink.h>

namespace rdma_stack {
namespace {

// RDMA_CM_LISTEN, of an enum that the kernel reports but does not publish.
constexpr uint8_t listening_state = 8;
// RDMA_NLDEV_ATTR_PARENT_NAME, which headers before Linux 6.11 lack.
constexpr uint16_t parent_name = 100;

uint16_t message_type(int command) {
    return static_cast<uint16_t>(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command));
}

} // namespace

RdmaNetlink::RdmaNetlink() : kernel_(NETLINK_RDMA) {}

std::vector<Attributes> RdmaNetlink::dump(int command, const Attributes& question) {
    std::vector<Attributes> replies;
    for (const std::string& payload : kernel_.dump(message_type(command), question.bytes(), "cannot ask the RDMA core"))
        replies.push_back(Attributes::parse(payload));
    return replies;
}

Strings RdmaNetlink::send(int command, const Attributes& attributes, const std::string& what) {
    return kernel_.request(message_type(command), 0, attributes.bytes(), what);
}

Attributes RdmaNetlink::handle(const std::string& device) {
    for (const Attributes& reply : dump(RDMA_NLDEV_CMD_GET, {}))
        if (reply.text(RDMA_NLDEV_ATTR_DEV_NAME) == device)
            return Attributes().set_u32(RDMA_NLDEV_ATTR_DEV_INDEX, reply.u32(RDMA_NLDEV_ATTR_DEV_INDEX));
    throw Error("cannot find " + device, ENODEV);
}

std::vector<ListedDevice> RdmaNetlink::list() {
    std::vector<ListedDevice> listed;
    for (const Attributes& reply : dump(RDMA_NLDEV_CMD_GET, {}))
        listed.push_back(
            {reply.text(RDMA_NLDEV_ATTR_DEV_NAME), reply.has(parent_name), reply.u32(RDMA_NLDEV_ATTR_DEV_INDEX)});
    return listed;
}

Strings RdmaNetlink::devices() {
    Strings names;
    for (ListedDevice& device : list())
        names.push_back(std::move(device.name));
    return names;
}

Strings RdmaNetlink::links(const std::string& device) {
    Strings names;
    for (const auto& [port, link] : port_links(device))
        names.push_back(link);
    return names;
}

std::map<int, std::string> RdmaNetlink::port_links(const std::string& device) {
    std::map<int, std::string> names;
    for (const Attributes& port : dump(RDMA_NLDEV_CMD_PORT_GET, handle(device)))
        if (port.has(RDMA_NLDEV_ATTR_NDEV_NAME))
            names[static_cast<int>(port.u32(RDMA_NLDEV_ATTR_PORT_INDEX))] = port.text(RDMA_NLDEV_ATTR_NDEV_NAME);
    return names;
}

std::vector<ResourceOwner> RdmaNetlink::owners(const std::string& device) {
    // Not queue pairs: the kernel queries the firmware for each, and every one has a protection domain anyway.
    constexpr std::pair<int, uint16_t> tables[] = {{RDMA_NLDEV_CMD_RES_PD_GET, RDMA_NLDEV_ATTR_RES_PD},
                                                   {RDMA_NLDEV_CMD_RES_CM_ID_GET, RDMA_NLDEV_ATTR_RES_CM_ID}};
    std::vector<ResourceOwner> owners;
    for (const auto& [command, table] : tables) {
        for (const Attributes& reply : dump(command, handle(device))) {
            const Attributes rows = reply.nested(table);
            for (const Attributes::Item& row : rows.items()) {
                const Attributes resource = Attributes::parse(row.value);
                const ResourceOwner owner{
                    static_cast<int>(resource.u32(RDMA_NLDEV_ATTR_RES_PID)),
                    resource.text(RDMA_NLDEV_ATTR_RES_KERN_NAME), table == RDMA_NLDEV_ATTR_RES_CM_ID,
                    from_bytes<uint8_t>(resource.raw(RDMA_NLDEV_ATTR_RES_STATE)) == listening_state};
                if (!contains(owners, owner))
                    owners.push_back(owner);
            }
        }
    }
    return owners;
}

bool RdmaNetlink::is_shared() {
    const Strings replies = send(RDMA_NLDEV_CMD_SYS_GET, {}, "cannot read the RDMA namespace mode");
    return from_bytes<uint8_t>(Attributes::parse(replies.at(0)).raw(RDMA_NLDEV_SYS_ATTR_NETNS_MODE)) != 0;
}

void RdmaNetlink::rename(std::uint32_t index, const std::string& name) {
    send(RDMA_NLDEV_CMD_SET,
         Attributes().set_u32(RDMA_NLDEV_ATTR_DEV_INDEX, index).set_text(RDMA_NLDEV_ATTR_DEV_NAME, name),
         cat("cannot name a device ", name));
}

void RdmaNetlink::move(const std::string& device, const Fd& netns) {
    send(RDMA_NLDEV_CMD_SET, handle(device).set_u32(RDMA_NLDEV_NET_NS_FD, netns.get()),
         cat("cannot move ", device, " to its namespace"));
}

void RdmaNetlink::add_software_device(const std::string& name, const std::string& type, const std::string& link) {
    Attributes device;
    device.set_text(RDMA_NLDEV_ATTR_DEV_NAME, name).set_text(RDMA_NLDEV_ATTR_LINK_TYPE, type);
    send(RDMA_NLDEV_CMD_NEWLINK, device.set_text(RDMA_NLDEV_ATTR_NDEV_NAME, link),
         cat("cannot add ", name, " on ", link));
}

void RdmaNetlink::remove_software_device(const std::string& name) {
    send(RDMA_NLDEV_CMD_DELLINK, handle(name), "cannot remove " + name);
}

} // namespace rdma_stack
