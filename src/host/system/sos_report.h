#pragma once

#include "base/root.h"

// The output of the commands in data/sos-extras, where --root is an unpacked sos report.
namespace rdma_stack {

// `command` as sos spells it in a file's name: "ip_-o_addr".
std::optional<std::string> read_saved_output(const Root& root, std::string_view command);

// The inode number that the file had on the host. Nothing if it was not there, or its directory was not listed.
std::optional<std::uint64_t> read_saved_inode(const Root& root, std::string_view path);

} // namespace rdma_stack
