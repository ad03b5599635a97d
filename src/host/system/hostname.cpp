#include "host/system/hostname.h"

#include <cstdlib>
#include <fcntl.h>
#include <sched.h>
#include <sys/utsname.h>

namespace rdma_stack {
namespace {

// The kernel gives its first namespaces fixed inode numbers.
constexpr const char* host_uts_namespace = "uts:[4026531838]";
constexpr const char* host_pid_namespace = "pid:[4026531836]";

bool in_host_uts_namespace(const Root& root) {
    const auto own = root.link_target("/proc/self/ns/uts");
    if (own == host_uts_namespace)
        return true;
    if (!own)
        return root.exists("/proc/self"); // a kernel without namespaces
    if (root.link_target("/proc/1/ns/uts") != host_uts_namespace)
        return false;
    return setns(root.open("/proc/1/ns/uts", O_RDONLY).get(), CLONE_NEWUTS) == 0;
}

// False when either is hidden from us.
bool differ(const char* one, const char* other) {
    const auto a = Root().status(one), b = Root().status(other);
    return a && b && (a->st_dev != b->st_dev || a->st_ino != b->st_ino);
}

bool is_valid_label(std::string_view label) {
    return !label.empty() && label.size() <= 63 && label.front() != '-' && label.back() != '-' &&
           lower(label).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

std::optional<std::string> read_foreign_environment(const Root& root) {
    const char* offline = std::getenv("SYSTEMD_OFFLINE");
    if (offline != nullptr && contains(words("1 yes true on"), offline))
        return "an image build";
    if (!root.exists("/proc/self") || differ("/proc/1/root", "/"))
        return "a chroot";
    if (root.link_target("/proc/self/ns/pid").value_or(host_pid_namespace) != host_pid_namespace)
        return "a container";
    // Its sysfs has other entries for the same devices, which would all look new.
    // By the links' text: where a sandbox may not follow PID 1's, stat() on Debian 11's kernel succeeds all the same.
    if (const auto first = root.link_target("/proc/1/ns/net"); first && first != root.link_target("/proc/self/ns/net"))
        return "another network namespace";
    return std::nullopt;
}

} // namespace

std::optional<std::string> read_hostname(const Root& root) {
    if (!root.live())
        return root.value("/proc/sys/kernel/hostname").value_or("");
    // We never leave the namespace once we are in it.
    static const bool visible = in_host_uts_namespace(root);
    utsname names{};
    if (!visible || uname(&names) != 0)
        return std::nullopt;
    return std::string(trim(names.nodename));
}

Strings read_distro_placeholders(const Root& root) {
    auto release = root.read("/etc/os-release");
    if (!release)
        release = root.read("/usr/lib/os-release").value_or("");
    Strings placeholders;
    constexpr std::string_view key = "DEFAULT_HOSTNAME=";
    for (const std::string_view line : split(without_bom(*release), '\n'))
        if (trim(line).starts_with(key))
            for (const std::string_view name : words(trim(line).substr(key.size()), "\"'"))
                placeholders.emplace_back(name);
    return placeholders;
}

bool is_placeholder(std::string_view name, const Strings& more) {
    constexpr std::string_view built_in[] = {"",           "(none)",        "localhost",   "localhost4",
                                             "localhost6", "ip6-localhost", "ip6-loopback"};
    const std::string full = lower(name);
    const std::string_view host = short_name(full);
    return contains(built_in, host) || std::any_of(more.begin(), more.end(), [&](const std::string& pattern) {
               return glob_matches(lower(pattern), full) || glob_matches(lower(pattern), cat(host));
           });
}

bool is_valid_hostname(std::string_view name) {
    if (name.ends_with('.'))
        name.remove_suffix(1);
    const auto labels = split(name, '.');
    // An IP address would give every node of a subnet the same short name.
    const bool is_address = labels.size() > 1 && name.find_first_not_of("0123456789.") == std::string_view::npos;
    return name.size() <= 253 && !is_address && std::all_of(labels.begin(), labels.end(), is_valid_label);
}

std::string_view short_name(std::string_view name) {
    return name.substr(0, name.find('.'));
}

std::optional<std::string> foreign_environment(const Root& root) {
    if (!root.live())
        return std::nullopt;
    static const auto place = read_foreign_environment(root);
    return place;
}

} // namespace rdma_stack
