#pragma once

#include "base/root.h"

#include <map>

namespace rdma_stack {

// What lies between two PCI functions: one PCIe switch, several, a host bridge, a NUMA node, or more.
enum class Distance { pix, pxb, phb, node, sys };

// In capitals, as nvidia-smi and NCCL print it.
std::string_view distance_name(Distance distance);

struct PciPlace {
    // The directory of the host bridge in sysfs.
    std::string host_bridge;
    // The bridges from the root port down to the function.
    Strings bridges;
    std::optional<int> numa_node;
};

struct Gpu {
    std::string address;
    std::string vendor;
    // Without its programming interface: "0x0302".
    std::string pci_class;
    bool virtual_function = false;
};

// It keeps what it has read.
class PciTree {
public:
    explicit PciTree(Root root) : root_(std::move(root)) {}

    // Nothing if there is no such function.
    const std::optional<PciPlace>& place(const std::string& address);
    std::optional<Distance> distance(const std::string& one, const std::string& other);
    // In PCI order. Other accelerators count too, but co-processors do not: most of those only encrypt or compress.
    const std::vector<Gpu>& gpus();
    // The GPUs that one job may use together with this one, and itself, in PCI order. Empty if it can be no GPU.
    Strings gpus_like(const std::string& address);

private:
    std::vector<Gpu> read_gpus() const;

    Root root_;
    std::map<std::string, std::optional<PciPlace>> places_;
    std::optional<std::vector<Gpu>> gpus_;
};

// For full addresses, whose domains may differ in length.
bool pci_less(const std::string& one, const std::string& other);

} // namespace rdma_stack
