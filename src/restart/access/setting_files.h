#pragma once

#include "host/modules/loaded_modules.h"

namespace rdma_stack {

// Among settings that are compared: why some of them could not be read.
inline constexpr const char* unread_settings_key = "not all of its settings could be read";

// These add the text files that root can read and write, with keys such as "file ecn/roce_np/cnp_dscp".

// Below the directory of a link, an RDMA device or a bus device.
void add_sysfs_settings(const Root& root, const std::string& directory, Parameters& settings);
// Of the RDMA driver on a PCI function. Only the host's /sys has debugfs.
void add_debugfs_settings(const Root& root, std::string_view function, Parameters& settings);

} // namespace rdma_stack
