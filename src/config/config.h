#pragma once

#include "base/root.h"
#include "config/files.h"
#include "host/pci/pci.h"
#include "host/rdma/device_settings.h"
#include "host/system/uptime.h"
#include "select/selector.h"

#include <map>

namespace rdma_stack {

template <class T>
struct Setting {
    T value{};
    // "FILE:LINE", or empty for the default.
    std::string origin;
};

template <class T>
using Declared = std::optional<Setting<T>>;

// "FILE:LINE" by key.
using Origins = std::map<std::string, std::string>;

// What a [device] or a [group] section says about its devices. A group's format and name may hold %i.
struct DeviceSection {
    // For a [device] section.
    Selector selector;
    // For a [group] section: its place in Config::group_sections.
    std::optional<std::size_t> group;
    std::string origin;

    Declared<std::string> format;
    Declared<bool> manage;
    DeviceSettings settings;
    // Of the settings.
    Origins origins;
};

struct CounterLimit {
    // As sysfs spells it.
    std::string counter;
    std::uint64_t most = 0;
    // The limit is on the rise in this time. Without one, it is on the total.
    std::optional<Seconds> window;
};

struct Group {
    std::string name;
    std::string origin;
    // Product names or globs, of which one must fit. The origin is that of the first.
    Declared<Strings> machine;
    // The entries, in rail order.
    Declared<std::vector<Selector>> ports;
    Declared<std::size_t> count;
    // In Gb/s.
    Declared<double> rate;
    // See parse_firmware().
    Declared<Strings> firmware;
    // The lanes or the speed is zero if only the other was given.
    Declared<PcieLink> pcie;
    Declared<std::vector<CounterLimit>> limits;
    // The least of each port's interface.
    Declared<int> mtu;
    // It can only be declared off.
    Declared<bool> acs;
    // An error leaves it unknown which ports it has, or which machines it is for.
    bool broken = false;
};

struct SoftDevice {
    std::string name;
    // "rxe" or "siw".
    std::string type = "rxe";
    std::string netdev;
    std::string origin;
    Origins origins;
    bool broken = false;
};

// What an error puts in doubt, beside its own line.
struct ErrorCost {
    bool descriptions = false;
    bool groups = false;
    // A file, or the rest of one, was not read.
    bool unread = false;
};

struct Config {
    Setting<std::string> format{"%h %d"};
    Setting<std::string> hostname;
    Setting<Strings> placeholders;
    // In the order of the files. The last match wins: see configure_devices().
    std::vector<DeviceSection> devices;
    // As written, for all kinds of machine.
    std::vector<Group> group_sections;
    // Those for this machine, with the sections of one name laid over each other. Each has ports, and none is broken.
    std::vector<Group> groups;
    Strings broken_groups;
    // The DMI product name. It is read only if a group asks for it.
    std::optional<std::string> machine;
    // None is broken.
    std::vector<SoftDevice> soft_devices;
    Setting<Strings> extra_modules;
    Setting<Strings> skip_modules;
    // Nothing means "auto": yes, unless openibd is enabled.
    Setting<std::optional<bool>> manage_modules;
    Setting<Strings> restart_services;

    // Each is "FILE:LINE: cause". The valid lines hold.
    Strings errors;
    // Those that are about a group. What the node should look like is then unknown.
    Strings group_errors;
    // Of those, the ones that leave a file unread. It may have had any group.
    Strings unread_errors;
    // An error may hide a format or "manage = no", so no adapter should be renamed.
    bool descriptions_in_doubt = false;
    Strings warnings;
    // Only some files were read, and not for this machine.
    bool is_excerpt = false;

    void add_error(const std::string& error, ErrorCost cost);
    void add_warning(const std::string& warning);
};

// Reads the files as they are now. Never throws for their content.
Config read_config(const Root& root);
// The same, from files that have been read.
Config parse_config_files(const Root& root, const std::vector<ConfigFile>& files);
// Reads these files alone, in this order, and finds the errors that any kind of machine would have with them.
Config check_named_files(const Strings& paths);
// Lays one file's text over `config`.
void parse_config(std::string_view text, const std::string& file, Config& config);
// After the last file: works out this machine's groups, and checks what no single line can show.
void resolve_config(Config& config);

} // namespace rdma_stack
