#include "restart/access/net_namespaces.h"

#include "base/error.h"
#include "host/net/netlink.h"
#include "host/system/processes.h"
#include "restart/assess/mounts.h"

#include <fcntl.h>
#include <linux/net_namespace.h>
#include <linux/nsfs.h>
#include <linux/rtnetlink.h>
#include <sched.h>
#include <set>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

namespace rdma_stack {
namespace {

constexpr const char* own_network = "/proc/self/ns/net";
constexpr const char* own_mounts = "/proc/self/ns/mnt";
// SO_NETNS_COOKIE, which headers before Linux 5.14 lack.
constexpr int netns_cookie = 71;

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
    return getsockopt(probe.get(), SOL_SOCKET, netns_cookie, &cookie, &size) == 0 ? cookie
                                                                                  : static_cast<NamespaceId>(inode);
}

void add_mounted(const std::vector<Mount>& mounts, const std::string& top, Strings& paths) {
    for (const Mount& mount : mounts)
        if (mount.type == "nsfs" && mount.root.starts_with("net:"))
            paths.push_back(top + mount.point);
}

Strings usual_paths(const Root& root) {
    Strings paths;
    add_mounted(read_mounts(root), "", paths);
    for (const int pid : list_processes(root))
        paths.push_back(cat("/proc/", pid, "/ns/net"));
    return paths;
}

} // namespace

NetNamespaces::NetNamespaces(const Root& root) : root_(root), ways_{{0, {"/proc/1/ns/net"}}} {
    if (!root.live())
        return;
    const FileStatus own = root.status(own_network).value_or(FileStatus());
    ways_[0].inode = own.st_ino;
    namespace_files_ = own.st_dev;
}

void NetNamespaces::search_once() {
    if (namespace_files_ != 0 && !std::exchange(searched_, true))
        add(usual_paths(root_));
}

bool NetNamespaces::exists(NamespaceId id) {
    if (id != 0)
        search_once();
    return ways_.contains(id);
}

void NetNamespaces::search_everywhere() {
    if (namespace_files_ == 0)
        return;
    search_once();
    Strings paths;
    std::set<std::optional<std::string>> mount_namespaces{root_.link_target(own_mounts)};
    for (const int pid : list_processes(root_)) {
        const std::string process = cat("/proc/", pid);
        for (const DirectoryEntry& thread : root_.entries(process + "/task"))
            if (thread.name != cat(pid))
                paths.push_back(cat(process, "/task/", thread.name, "/ns/net"));
        // One that was opened through a mount shows that path, also once the mount is gone.
        for (OpenFile& file : read_open_files(root_, pid))
            if (file.target.starts_with("net:[") || file.file_system == namespace_files_)
                paths.push_back(std::move(file.path));
        if (mount_namespaces.insert(root_.link_target(process + "/ns/mnt")).second)
            add_mounted(read_mounts(root_, process), process + "/root", paths);
    }
    add(paths);
}

void NetNamespaces::add(const Strings& paths) {
    std::set<ino_t> seen;
    for (const auto& [id, way] : ways_)
        seen.insert(way.inode);
    for (const std::string& path : paths) {
        // Nearly all lead to the host's.
        if (const auto status = root_.status(path); !status || seen.contains(status->st_ino))
            continue;
        const Fd file = root_.open(path, O_RDONLY);
        if (const auto status = status_of(file); status && status->st_dev == namespace_files_ &&
                                                 ioctl(file.get(), NS_GET_NSTYPE) == CLONE_NEWNET &&
                                                 seen.insert(status->st_ino).second)
            ways_[identify(root_, file, status->st_ino)] = {path, status->st_ino};
    }
}

std::vector<NamespaceId> NetNamespaces::ids() {
    search_once();
    std::vector<NamespaceId> result;
    result.reserve(ways_.size());
    for (const auto& [id, way] : ways_)
        result.push_back(id);
    return result;
}

Fd NetNamespaces::open_as_found(NamespaceId id) {
    Fd file = exists(id) ? root_.open(ways_.at(id).path, O_RDONLY) : Fd();
    const auto status = status_of(file);
    return status && status->st_ino == ways_.at(id).inode ? std::move(file) : Fd();
}

Fd NetNamespaces::open(NamespaceId id) {
    if (Fd file = open_as_found(id))
        return file;
    // The process through which it was found has ended or left, but others may still be in it.
    if (id != 0 && ways_.erase(id) > 0) {
        add(usual_paths(root_));
        if (!exists(id))
            search_everywhere();
    }
    if (Fd file = open_as_found(id))
        return file;
    throw Error("the network namespace is gone", ESRCH);
}

std::optional<NamespaceId> NetNamespaces::peer(int number) {
    const auto is_peer = [&](NamespaceId id) {
        const Fd file = open_as_found(id);
        if (!file)
            return false;
        // Its header is one byte, padded.
        Message<uint32_t> question;
        question.attributes.set_u32(NETNSA_FD, file.get());
        const Strings replies =
            Netlink(NETLINK_ROUTE).request(RTM_GETNSID, 0, question.bytes(), "cannot identify a namespace");
        return std::cmp_equal(Message<uint32_t>::parse(replies.at(0)).attributes.u32(NETNSA_NSID), number);
    };
    search_once();
    for (const auto& [id, way] : ways_)
        if (is_peer(id))
            return id;
    return std::nullopt;
}

std::string NetNamespaces::suffix(NamespaceId id) {
    if (id == 0 || !exists(id))
        return id == 0 ? "" : " in a namespace that is gone";
    if (ways_.at(id).path.starts_with("/proc/"))
        return cat(" in the namespace of pid ", words(ways_.at(id).path, "/")[1]);
    return cat(" in namespace ", base_name(ways_.at(id).path));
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
