#include "host/rdma/cards.h"

#include "base/read_once.h"
#include "host/pci/data_direct.h"
#include "host/pci/pci.h"
#include "host/rdma/devices.h"

namespace rdma_stack {

std::optional<std::string> Cards::driver_version(const std::string& device) const {
    const std::string driver = function_directory(root_, device) + "/driver";
    if (auto version = root_.value(driver + "/module/version"))
        return version;
    const bool is_out_of_tree = contains(root_.value(driver + "/module/taint").value_or(""), 'O');
    return root_.link_target(driver) && !is_out_of_tree ? root_.value("/proc/sys/kernel/osrelease") : std::nullopt;
}

std::optional<std::string> Cards::serial_number(const std::string& device) {
    const auto address = read_pci_address(root_, device);
    if (!address)
        return std::nullopt;
    const std::string physical = root_.link_name(function_path(*address, "physfn")).value_or(*address);
    const std::string& number = read_once(serial_numbers_, physical, [&] {
        return vpd_field(root_.read(function_path(physical, "vpd")).value_or(""), "SN");
    });
    return number.empty() ? std::nullopt : std::optional(number);
}

} // namespace rdma_stack
