#include "host/selector.h"

#include "host/devices.h"

namespace rdma_stack {

Selector parse_selector(std::string_view text) {
    return {std::string(text)};
}

Selector parse_device_selector(std::string_view text) {
    return parse_selector(text);
}

Strings select_devices(const Root& root, const Strings& devices, std::span<const Selector> selectors) {
    Strings selected = devices;
    for (const std::string& device : devices) {
        const auto matches = [&](const Selector& selector) {
            if (const auto guid = parse_guid(selector.text))
                return read_node_guid(root, device) == guid;
            if (const auto address = parse_pci_address(selector.text))
                return read_pci_address(root, device) == address;
            return glob_matches(selector.text, device);
        };
        if (!selectors.empty() && std::none_of(selectors.begin(), selectors.end(), matches))
            std::erase(selected, device);
    }
    return selected;
}

std::string no_match_message(const Root& root, std::span<const Selector> selectors) {
    return cat("nothing matches ", quote(selectors.front().text), "; devices: ", join(list_devices(root), " "));
}

} // namespace rdma_stack
