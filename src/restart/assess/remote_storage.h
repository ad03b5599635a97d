#pragma once

#include "host/net/addresses.h"

namespace rdma_stack {

// A mount or a disk that is reached over a network.
struct RemoteStorage {
    // Such as "NFS mount /home" or "NVMe-oF controller nvme1".
    std::string name;
    // How to let go of it.
    std::string advice;
    // The module that does its RDMA. Empty for storage over TCP.
    std::string module;
    // Its RDMA device, where the kernel tells.
    std::string device;
    // Its servers.
    std::vector<Address> peers;
    // The root file system, /usr or the kernel's modules are on it.
    bool carries_system = false;
    // It has servers that are not in `peers`, so any TCP connection may be one of its own.
    bool hides_peers = false;
    // It does not wait for its link to return, but fails reads and writes after a time.
    bool gives_up = false;
    // Any link with an address may carry it.
    bool uses_any_link = false;
};

std::vector<RemoteStorage> read_remote_storage(const Root& root);

} // namespace rdma_stack
