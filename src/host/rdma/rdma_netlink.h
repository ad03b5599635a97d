#pragma once

#include "host/net/netlink.h"

#include <map>

namespace rdma_stack {

// Who owns a protection domain or a connection on a device: a process, or else a kernel module.
struct ResourceOwner {
    int pid = 0;
    std::string module;
    // For a connection or a listener. A protection domain alone may be idle.
    bool connection = false;
    bool listening = false;

    bool operator==(const ResourceOwner&) const = default;
};

struct ListedDevice {
    std::string name;
    bool is_sub_device = false;
    std::uint32_t index = 0;
};

// The RDMA devices of the namespace that the process is in. While this lives, ib_core is loaded and cannot unload.
// Everything throws Error.
class RdmaNetlink {
public:
    RdmaNetlink();

    // Unlike sysfs, these omit a device whose removal has begun.
    std::vector<ListedDevice> list();
    Strings devices();
    // The links beneath its ports.
    Strings links(const std::string& device);
    std::map<int, std::string> port_links(const std::string& device);
    std::vector<ResourceOwner> owners(const std::string& device);
    // Whether every namespace sees every device.
    bool is_shared();

    void rename(std::uint32_t index, const std::string& name);
    void move(const std::string& device, const Fd& netns);
    void add_software_device(const std::string& name, const std::string& type, const std::string& link);
    void remove_software_device(const std::string& name);

private:
    Attributes handle(const std::string& device);
    std::vector<Attributes> dump(int command, const Attributes& question);
    Strings send(int command, const Attributes& attributes, const std::string& what);

    Netlink kernel_;
};

} // namespace rdma_stack
