#include "host/pci/topology.h"

#include "base/read_once.h"
#include "host/pci/pci.h"

namespace rdma_stack {
namespace {

std::optional<PciPlace> read_place(const Root& root, const std::string& address) {
    const auto path = root.resolve(function_path(address, ""));
    if (!path || !root.exists(*path))
        return std::nullopt;
    // The last host bridge counts: one behind Intel's VMD is itself below a function.
    const std::size_t end = std::min(path->find('/', path->rfind("/pci") + 1), path->size());
    PciPlace place{path->substr(0, end)};
    for (const std::string_view part : words(std::string_view(*path).substr(end), "/"))
        if (part != address)
            place.bridges.emplace_back(part);
    place.numa_node = parse_number<std::uint16_t>(root.value(*path + "/numa_node").value_or(""));
    // Firmware names no node on a machine that has only one.
    if (!place.numa_node && root.value("/sys/devices/system/node/online") == "0")
        place.numa_node = 0;
    return place;
}

constexpr std::string_view coprocessor_class = "0x0b40";

// NVIDIA's are 3D controllers, AMD's are "other" displays or accelerators, and some vendors' are co-processors. A BMC's
// or a hypervisor's display is a VGA controller, as are the workstation cards of NVIDIA, AMD and Intel.
std::optional<Gpu> read_gpu(const Root& root, const std::string& address) {
    const std::string code = root.value(function_path(address, "class")).value_or("");
    if (!code.starts_with("0x03") && !code.starts_with("0x12") && !code.starts_with(coprocessor_class))
        return std::nullopt;
    const std::string vendor = root.value(function_path(address, "vendor")).value_or("");
    if (code.starts_with("0x0300") && !contains(words("0x10de 0x1002 0x8086"), vendor))
        return std::nullopt;
    return Gpu{address, vendor, code.substr(0, 6), root.link_target(function_path(address, "physfn")).has_value()};
}

Distance distance_between(const PciPlace& one, const PciPlace& other) {
    if (one.host_bridge != other.host_bridge)
        return one.numa_node && one.numa_node == other.numa_node ? Distance::node : Distance::sys;
    const auto [left, right] =
        std::mismatch(one.bridges.begin(), one.bridges.end(), other.bridges.begin(), other.bridges.end());
    if (left == one.bridges.begin())
        return Distance::phb;
    // A switch is two levels of bridges: the upstream port that both share, and a downstream port for each.
    return one.bridges.end() - left <= 1 && other.bridges.end() - right <= 1 ? Distance::pix : Distance::pxb;
}

} // namespace

std::string_view distance_name(Distance distance) {
    constexpr std::string_view names[] = {"PIX", "PXB", "PHB", "NODE", "SYS"};
    return names[static_cast<int>(distance)];
}

const std::optional<PciPlace>& PciTree::place(const std::string& address) {
    return read_once(places_, address, [&] { return address.empty() ? std::nullopt : read_place(root_, address); });
}

std::optional<Distance> PciTree::distance(const std::string& one, const std::string& other) {
    const auto& from = place(one);
    const auto& to = place(other);
    return from && to ? std::optional(distance_between(*from, *to)) : std::nullopt;
}

std::vector<Gpu> PciTree::read_gpus() const {
    std::vector<Gpu> found;
    for (const std::string& address : list_pci_functions(root_))
        if (auto gpu = read_gpu(root_, address))
            found.push_back(std::move(*gpu));
    std::sort(found.begin(), found.end(), [](const Gpu& a, const Gpu& b) { return pci_less(a.address, b.address); });
    return found;
}

const std::vector<Gpu>& PciTree::gpus() {
    if (!gpus_) {
        gpus_ = read_gpus();
        std::erase_if(*gpus_, [](const Gpu& gpu) { return gpu.pci_class == coprocessor_class; });
    }
    return *gpus_;
}

Strings PciTree::gpus_like(const std::string& address) {
    Strings like;
    if (const auto own = read_gpu(root_, address))
        for (const Gpu& gpu : read_gpus())
            if (gpu.vendor == own->vendor && gpu.pci_class == own->pci_class &&
                gpu.virtual_function == own->virtual_function)
                like.push_back(gpu.address);
    return like;
}

bool pci_less(const std::string& one, const std::string& other) {
    return one.size() == other.size() ? one < other : one.size() < other.size();
}

} // namespace rdma_stack
