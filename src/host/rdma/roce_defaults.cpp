#include "host/rdma/roce_defaults.h"

#include <sys/stat.h>

namespace rdma_stack {
namespace {

// configfs shows a device's settings only while it has a directory. That pins rdma_cm, so one that we make goes again.
class ConfigDirectory {
public:
    explicit ConfigDirectory(const std::string& device)
        : path_("/sys/kernel/config/rdma_cm/" + device), ours_(mkdir(path_.c_str(), 0755) == 0) {}
    ConfigDirectory(const ConfigDirectory&) = delete;
    ConfigDirectory& operator=(const ConfigDirectory&) = delete;
    ~ConfigDirectory() {
        if (ours_)
            rmdir(path_.c_str());
    }

    std::string file(const std::string& key) const { return cat(path_, "/ports/", key); }

private:
    std::string path_;
    bool ours_;
};

} // namespace

Parameters read_roce_defaults(const std::string& device) {
    const Root root;
    Parameters defaults;
    const ConfigDirectory directory(device);
    for (const std::string& port : root.list(directory.file("")))
        for (const std::string& key : {port + "/default_roce_mode", port + "/default_roce_tos"})
            if (const auto value = root.value(directory.file(key)); value && value != "0" && value != "RoCE v2")
                defaults[key] = *value;
    return defaults;
}

void write_roce_defaults(const std::string& device, const Parameters& defaults) {
    const Root root;
    for (const auto& [key, value] : defaults)
        if (const ConfigDirectory directory(device); root.value(directory.file(key)) != value)
            root.write(directory.file(key), value);
}

} // namespace rdma_stack
