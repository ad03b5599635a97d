#include "restart/capture/net_namespaces.h"

#include "base/error.h"
#include "host/system/processes.h"
#include "restart/assess/mounts.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

namespace rdma_stack {
namespace {

constexpr const char* own_network = "/proc/self/ns/net";
constexpr const char* own_mounts = "/proc/self/ns/mnt";

// Goes back to the namespace that the process was in when this was made.
class Return {
public:
    Return(const Root& root, const char* path) : home_(root.open(path, O_RDONLY)) {
        if (!home_)
            throw Error(cat("cannot open ", path), errno);
    }
    Return(const Return&) = delete;
    Return& operator=(const Return&) = delete;
    ~Return() {
        // To go on would change the wrong namespace.
        if (setns(home_.get(), 0) != 0)
            std::abort();
    }

private:
    Fd home_;
};

void enter(const Fd& target) {
    if (setns(target.get(), 0) != 0)
        throw Error("cannot enter a namespace", errno);
}

// A namespace's inode number is given to the next one as soon as it is gone. Its cookie is not.
NamespaceId identify(const Root& root, const Fd& file, ino_t inode) {
    const Return back(root, own_network);
    enter(file);
    const Fd probe(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    NamespaceId cookie = 0;
    socklen_t size = sizeof cookie;
    return getsockopt(probe.get(), SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &size) == 0 ? cookie
                                                                                     : static_cast<NamespaceId>(inode);
}

} // namespace

NetNamespaces::NetNamespaces(const Root& root) : root_(root), paths_{{0, "/proc/1/ns/net"}} {
    if (!root.live())
        return;
    Strings paths;
    for (const Mount& mount : read_mounts(root))
        if (mount.type == "nsfs" && mount.root.starts_with("net:"))
            paths.push_back(mount.point);
    for (const int pid : list_processes(root))
        paths.push_back(cat("/proc/", pid, "/ns/net"));

    struct stat status {};
    stat(own_network, &status);
    std::vector<ino_t> seen{status.st_ino};
    const dev_t namespace_files = status.st_dev;
    for (const std::string& path : paths) {
        const Fd file = root.open(path, O_RDONLY);
        if (!file || fstat(file.get(), &status) != 0 || status.st_dev != namespace_files ||
            contains(seen, status.st_ino))
            continue;
        seen.push_back(status.st_ino);
        paths_.emplace(identify(root, file, status.st_ino), path);
    }
}

std::vector<NamespaceId> NetNamespaces::ids() const {
    std::vector<NamespaceId> result;
    result.reserve(paths_.size());
    for (const auto& [id, path] : paths_)
        result.push_back(id);
    return result;
}

Fd NetNamespaces::open(NamespaceId id) const {
    Fd file = !exists(id) ? Fd() : root_.open(paths_.at(id), O_RDONLY);
    if (!file)
        throw Error("the network namespace is gone", ESRCH);
    return file;
}

std::string NetNamespaces::suffix(NamespaceId id) const {
    if (id == 0 || !exists(id))
        return id == 0 ? "" : " in a namespace that is gone";
    if (paths_.at(id).starts_with("/proc/"))
        return cat(" in the namespace of pid ", words(paths_.at(id), "/")[1]);
    return cat(" in namespace ", base_name(paths_.at(id)));
}

void NetNamespaces::visit(NamespaceId id, const std::function<void()>& work) {
    if (id == 0)
        return work();
    const Return back_to_network(root_, own_network);
    const Return back_to_mounts(root_, own_mounts);
    enter(open(id));
    if (private_mounts_) {
        enter(private_mounts_);
        umount2("/sys", MNT_DETACH);
    } else {
        if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_SLAVE | MS_REC, nullptr) != 0)
            throw Error("cannot make a private mount namespace", errno);
        private_mounts_ = root_.open(own_mounts, O_RDONLY);
    }
    if (mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0)
        throw Error("cannot see sysfs" + suffix(id), errno);
    work();
}

void NetNamespaces::visit_if_there(NamespaceId id, const std::function<void()>& work) {
    try {
        visit(id, work);
    } catch (const Error& error) {
        if (error.code() != ESRCH)
            throw;
    }
}

} // namespace rdma_stack
