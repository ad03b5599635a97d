#pragma once

#include "base/root.h"
#include "select/selector.h"

namespace rdma_stack {

template <class T>
struct Setting {
    T value{};
    // "FILE:LINE", or empty for the default.
    std::string origin;
};

struct DeviceSection {
    Selector selector;
    std::optional<Setting<std::string>> format;
    std::optional<Setting<bool>> manage;
};

struct Config {
    Setting<std::string> format{"%h %d"};
    Setting<std::string> hostname;
    Setting<Strings> placeholders;
    // In the order of the files. The last match wins.
    std::vector<DeviceSection> devices;
    Setting<Strings> extra_modules;
    Setting<Strings> skip_modules;
    // Nothing means "auto": yes, unless openibd is enabled.
    Setting<std::optional<bool>> manage_modules;
    Setting<Strings> restart_services;

    // Each is "FILE:LINE: cause". The valid lines hold.
    Strings errors;
};

// Reads the files as they are now. Never throws for their content.
Config read_config(const Root& root);
// Lays one file's text over `config`.
void parse_config(std::string_view text, const std::string& file, Config& config);

} // namespace rdma_stack
