#pragma once

#include "base/lock.h"
#include "host/rdma/device_settings.h"

namespace rdma_stack {

// The RoCE version and the type of service that the connection manager uses on a device's ports. configfs shows them
// only while the device has a directory there. That pins rdma_cm, so one that we make goes again with this object.
class CmDefaults {
public:
    CmDefaults(Root root, const std::string& device);
    CmDefaults(const CmDefaults&) = delete;
    CmDefaults& operator=(const CmDefaults&) = delete;
    ~CmDefaults();

    // These give nothing without rdma_cm, configfs or root.
    Strings ports() const;
    std::optional<RoceMode> mode(const std::string& port) const;
    std::optional<int> tos(const std::string& port) const;
    // These throw Error.
    void set_mode(const std::string& port, RoceMode mode) const;
    void set_tos(const std::string& port, int tos) const;

private:
    std::string file(const std::string& port, std::string_view name) const;

    Root root_;
    std::string directory_;
    // Keeps another of our processes from removing the directory while we use it.
    std::optional<Lock> turn_;
    bool ours_ = false;
};

// As configfs spells them, in the order of RoceMode.
inline constexpr std::string_view kernel_mode_names[] = {"IB/RoCE v1", "RoCE v2"};

} // namespace rdma_stack
