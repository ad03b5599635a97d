#include "host/rdma/cm_defaults.h"

#include "base/retry.h"

#include <sys/stat.h>

namespace rdma_stack {

CmDefaults::CmDefaults(Root root, const std::string& device)
    : root_(std::move(root)), directory_("/sys/kernel/config/rdma_cm/" + device) {
    if (!root_.live())
        return;
    // Without the lock, a race costs one failed access.
    attempt([&] { turn_ = Lock::take(root_, "/run/rdma-stack/configfs.lock", 5000); });
    ours_ = mkdir(directory_.c_str(), 0755) == 0;
}

CmDefaults::~CmDefaults() {
    if (ours_)
        rmdir(directory_.c_str());
}

std::string CmDefaults::file(const std::string& port, std::string_view name) const {
    return cat(directory_, "/ports/", port, "/default_roce_", name);
}

Strings CmDefaults::ports() const {
    return root_.list(directory_ + "/ports");
}

std::optional<RoceMode> CmDefaults::mode(const std::string& port) const {
    const auto text = root_.value(file(port, "mode"));
    if (!contains(kernel_mode_names, text))
        return std::nullopt;
    return text == kernel_mode_names[0] ? RoceMode::v1 : RoceMode::v2;
}

std::optional<int> CmDefaults::tos(const std::string& port) const {
    return parse_number<int>(root_.value(file(port, "tos")).value_or(""));
}

void CmDefaults::set_mode(const std::string& port, RoceMode mode) const {
    root_.write(file(port, "mode"), kernel_mode_names[static_cast<int>(mode)]);
}

void CmDefaults::set_tos(const std::string& port, int tos) const {
    root_.write(file(port, "tos"), cat(tos));
}

} // namespace rdma_stack
