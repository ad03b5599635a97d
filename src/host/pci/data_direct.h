#pragma once

#include "host/pci/topology.h"

namespace rdma_stack {

// With Data Direct, an adapter has a second PCI function on a GPU's own switch, and the GPU's traffic goes through
// that. Only the VPD of the two tells that they are one adapter. It keeps what it has read.
class DataDirect {
public:
    explicit DataDirect(Root root) : root_(root), tree_(std::move(root)) {}

    // From a GPU to an adapter's Data Direct function. Nothing unless that is beside the GPU.
    std::optional<Distance> distance(const std::string& gpu, const std::string& adapter);
    // Whether one of these adapters may have a Data Direct function that we cannot tell.
    bool is_in_doubt(const Strings& adapters);
    // Only root can read VPD, and slowly. This notes an adapter's Data Direct function for all users, once in a boot.
    // Throws Error.
    void note(const std::string& adapter);

private:
    const Strings& functions();
    // Empty if it has none, and nothing if that is unknown.
    const std::optional<std::string>& partner_of(const std::string& adapter);
    std::optional<std::string> partner_in_vpd(const std::string& adapter);

    Root root_;
    PciTree tree_;
    std::optional<Strings> functions_;
    std::map<std::string, std::optional<std::string>> partners_;
    std::map<std::string, std::optional<std::string>> identities_;
};

// The value of a read-only field, such as V3. Empty if there is none.
std::string vpd_field(std::string_view vpd, std::string_view keyword);

} // namespace rdma_stack
