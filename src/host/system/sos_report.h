#pragma once

#include "base/root.h"

#include <map>

// The output of the commands in data/sos-extras, where --root is an unpacked sos report.
namespace rdma_stack {

// `command` as sos spells it in a file's name: "ip_-o_addr".
std::optional<std::string> read_saved_output(const Root& root, std::string_view command);

using SavedInodes = std::map<std::string, std::uint64_t>;

// The files that a directory had on the host, with their inode numbers. Empty if it was not listed.
SavedInodes read_saved_inodes(const Root& root, std::string_view directory);

} // namespace rdma_stack
