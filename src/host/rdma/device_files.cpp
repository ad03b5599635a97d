#include "host/rdma/device_files.h"

namespace rdma_stack {

std::map<std::string, std::string> read_missing_device_files(const Root& root) {
    std::map<std::string, std::string> missing;
    const Strings present = root.list("/dev/infiniband");
    if (std::ranges::none_of(present, [](const std::string& file) { return file.starts_with("uverbs"); }))
        return missing;
    for (const std::string& file : root.list("/sys/class/infiniband_verbs"))
        if (!contains(present, file))
            if (const auto device = root.value(cat("/sys/class/infiniband_verbs/", file, "/ibdev")))
                missing[*device] = "/dev/infiniband/" + file;
    return missing;
}

} // namespace rdma_stack
