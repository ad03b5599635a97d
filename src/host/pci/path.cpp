#include "host/pci/path.h"

#include <endian.h>
#include <fcntl.h>
#include <linux/pci_regs.h>
#include <span>
#include <unistd.h>

namespace rdma_stack {
namespace {

std::string bridge_directory(const PciPlace& place, std::size_t index) {
    return cat(place.host_bridge, '/', join(std::span(place.bridges).first(index + 1), "/"));
}

std::optional<std::uint32_t> read_register(const Fd& config, std::uint32_t offset) {
    std::uint32_t bytes = 0;
    if (pread(config.get(), &bytes, sizeof bytes, offset) != sizeof bytes)
        return std::nullopt;
    return le32toh(bytes);
}

// It follows the list of extended capabilities, since each register that is read costs a transaction on the bus.
// Nothing if the file ends before the answer.
std::optional<bool> redirects(const Fd& config) {
    constexpr std::uint32_t first = PCI_CFG_SPACE_SIZE;
    // A bridge that is not PCI Express has no extended capabilities.
    if (!read_register(config, first))
        return read_register(config, first - 4) ? std::optional(false) : std::nullopt;
    std::uint32_t offset = first;
    for (int room = (PCI_CFG_SPACE_EXP_SIZE - first) / 4; offset >= first && room > 0; --room) {
        const auto header = read_register(config, offset);
        if (!header)
            return std::nullopt;
        if (PCI_EXT_CAP_ID(*header) == PCI_EXT_CAP_ID_ACS) {
            // What the bridge can do is in the lower half, and what is switched on in the upper.
            const auto flags = read_register(config, offset + PCI_ACS_CAP);
            return flags ? std::optional((*flags >> 16 & (PCI_ACS_RR | PCI_ACS_CR)) != 0) : std::nullopt;
        }
        offset = *header == UINT32_MAX ? 0 : PCI_EXT_CAP_NEXT(*header);
    }
    return false;
}

} // namespace

std::vector<UpperLink> read_degraded_upper_links(const Root& root, const PciPlace& place) {
    std::vector<UpperLink> links;
    // From the function up, bridges take turns as downstream and upstream ports. Only the link from an upstream port
    // to the bridge above it is real: the others are inside a switch.
    for (std::size_t count = place.bridges.size(); count >= 3; count -= 2) {
        const auto status = read_pcie_status(root, bridge_directory(place, count - 2));
        if (!status || !status->slot)
            continue;
        const PcieLink best{std::min(status->card.lanes, status->slot->lanes),
                            std::min(status->card.speed, status->slot->speed)};
        if (status->now.lanes < best.lanes || status->now.speed < best.speed)
            links.push_back({place.bridges[count - 2], status->now, best});
    }
    std::sort(links.begin(), links.end(),
              [](const UpperLink& one, const UpperLink& other) { return one.now.gbps() < other.now.gbps(); });
    return links;
}

AcsState read_acs(const Root& root, const PciPlace& place) {
    AcsState state;
    for (std::size_t index = 0; index < place.bridges.size(); ++index) {
        const std::string& bridge = place.bridges[index];
        const Fd config = root.open(bridge_directory(place, index) + "/config", O_RDONLY);
        // A bridge that does not answer reads as all ones.
        if (!config || read_register(config, PCI_VENDOR_ID).value_or(UINT32_MAX) == UINT32_MAX)
            state.unreadable.push_back(bridge);
        else if (const auto is_on = redirects(config); !is_on)
            state.hidden.push_back(bridge);
        else if (*is_on)
            state.redirecting.push_back(bridge);
    }
    return state;
}

} // namespace rdma_stack
