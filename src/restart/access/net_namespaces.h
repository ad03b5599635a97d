#pragma once

#include "base/root.h"

#include <functional>
#include <map>

namespace rdma_stack {

// Zero is the host's own network namespace. No other id is used twice in a boot, from kernel 5.14 on.
using NamespaceId = std::int64_t;

// The network namespaces that a process or a mount of the host keeps alive. Under --root there is only the host's.
// They are looked for when another than the host's is first asked about, which most steps of a restart never do.
class NetNamespaces {
public:
    explicit NetNamespaces(const Root& root);

    // Adds those that only a thread, an open file or a container's mount keeps alive. It reads much of /proc.
    void search_everywhere();

    // The files of the host, or of its copy.
    const Root& root() const { return root_; }
    // The host's comes first.
    std::vector<NamespaceId> ids();
    bool exists(NamespaceId id);
    Fd open(NamespaceId id);
    // The namespace that the one we are in knows by that number.
    std::optional<NamespaceId> peer(int number);
    // For messages: nothing for the host's, else " in namespace blue" or " in the namespace of pid 7".
    std::string suffix(NamespaceId id);

    // While `work` runs, new sockets, /sys and /proc/sys/net are those of that namespace.
    void visit(NamespaceId id, const std::function<void()>& work);
    // The same, but a namespace that has ended meanwhile, as containers do, is no error.
    void visit_if_there(NamespaceId id, const std::function<void()>& work);

private:
    // Holding every namespace open would keep containers alive, and pass the limit on open files.
    struct Way {
        std::string path;
        ino_t inode = 0;
    };
    void search_once();
    void add(const Strings& paths);
    Fd open_as_found(NamespaceId id);

    Root root_;
    std::map<NamespaceId, Way> ways_;
    bool searched_ = false;
    // The device of their file system. Zero for a copy of a host.
    dev_t namespace_files_ = 0;
    // A mount namespace of our own, in which another sysfs can be laid over /sys.
    Fd private_mounts_;
};

} // namespace rdma_stack
