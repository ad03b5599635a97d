#pragma once

#include "base/root.h"

namespace rdma_stack {

// The kernel's name for the host itself. Nothing where we cannot see it, as in a container.
// From a private UTS namespace such as udev's, this moves the process into that of PID 1.
std::optional<std::string> read_hostname(const Root& root);

// The distro's DEFAULT_HOSTNAME, which means "not named yet".
Strings read_distro_placeholders(const Root& root);
// Empty, "(none)", localhost in any spelling, or a match of one of the globs in `more`. Case does not matter.
bool is_placeholder(std::string_view name, const Strings& more = {});

// Letters, digits and inner hyphens, in labels of at most 63 bytes, 253 in all (RFC 1123).
bool is_valid_hostname(std::string_view name);
// Up to the first dot.
std::string_view short_name(std::string_view name);

// Why this process does not speak for the running host, such as "a chroot". Nothing if it does, or under --root.
std::optional<std::string> foreign_environment(const Root& root = {});

} // namespace rdma_stack
