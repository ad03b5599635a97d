#pragma once

#include "base/root.h"

namespace rdma_stack {

struct Process {
    int pid = 0;
    int parent = 0;
    // Untrusted: a process picks its own name.
    std::string command;
    std::optional<uid_t> uid;
    // The host's systemd unit, also for a process in a container. Empty if there is none.
    std::string unit;
};

std::vector<int> list_processes(const Root& root);
bool is_running(const Root& root, std::string_view command);
Process read_process(const Root& root, int pid);
// From /etc/passwd, else the number. A directory server may be behind the adapter that is stuck.
std::string user_name(const Root& root, std::optional<uid_t> uid);

struct OpenFile {
    // As /proc shows it: "/dev/infiniband/umad0", "socket:[1234]".
    std::string target;
    // "MAJOR:MINOR" for a character device on the live host.
    std::string device_number;
    // Where /proc has it, and on the live host the device of its file system, if the target is a path.
    std::string path;
    dev_t file_system = 0;
};

std::vector<OpenFile> read_open_files(const Root& root, int pid);

} // namespace rdma_stack
