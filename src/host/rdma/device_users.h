#pragma once

#include "host/system/processes.h"

#include <functional>
#include <map>

namespace rdma_stack {

// One way in which a process holds the RDMA stack.
struct Hold {
    // "uverbs0", "umad0", "issm0", "rdma_cm", "an RDMA netlink socket" or "resources".
    std::string what;
    // Empty where it is not tied to one device.
    std::string device;
    // The module that it keeps from unloading.
    std::string module;
    // For a device file, the directory of its PCI function or sub-function. Unlike a name, no namespace repeats it.
    std::string function;
    // For resources, the network namespace in which the device has that name.
    std::optional<std::int64_t> netns;

    bool operator==(const Hold&) const = default;
};

struct ProcessUser {
    Process process;
    std::string user;
    std::vector<Hold> holds;
};

// A module that has resources on a device.
struct KernelUser {
    std::string module;
    std::string device;
    // It has a connection, not merely a listener or a protection domain.
    bool connected = false;
    // The network namespace in which the device has that name, if that is known.
    std::optional<std::int64_t> netns;
};

struct DeviceUsers {
    std::vector<ProcessUser> processes;
    std::vector<KernelUser> modules;
};

// Open files and the kernel's own records each miss users that the other shows, so both are read.
class DeviceUserReader {
public:
    explicit DeviceUserReader(Root root) : root_(std::move(root)) {}

    // These two add what the network namespace that we are in shows. The files of all namespaces' devices show in each.
    // Throws Error.
    void add_devices(std::int64_t netns = 0);
    void add_netlink_sockets();
    // Looks through the open files of every process.
    DeviceUsers finish();

private:
    void add_device_files();
    void add_resource_owners(std::int64_t netns);

    Root root_;
    // By device number, by name, and for a socket by "socket:[INODE]".
    std::map<std::string, Hold> files_;
    std::map<int, std::vector<Hold>> holds_by_pid_;
    std::vector<KernelUser> modules_;
};

// Whether the unit only serves the stack, and runs no jobs. `configured` is [restart] services.
bool is_stack_service(const std::string& unit, const Strings& configured);
// Whether it only has what it allocates on every device, and lets go of that when the device is removed.
bool is_idle(const KernelUser& user);

// "uverbs0 on mlx5_0", for each hold that `matters`.
Strings hold_texts(const ProcessUser& user, const std::function<bool(const Hold&)>& matters);
// "pid 7 (app, user root, unit job.scope) holds uverbs0 on mlx5_0"
std::string holder_text(const ProcessUser& user, const std::string& unit, const Strings& holds);
// How to make a kernel module let go of its devices.
std::string release_advice(const std::string& module);

} // namespace rdma_stack
