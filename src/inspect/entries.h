#pragma once

#include "config/groups.h"
#include "host/rdma/hidden_devices.h"
#include "select/matcher.h"

// Which ports a group's entry has. check, wait, find --each, status and the metrics all ask here.

namespace rdma_stack {

struct Explanation {
    std::string cause;
    std::string advice;
};

// What an entry of a group, or a selector, stands for on this host.
struct GroupEntry {
    std::string text;
    std::vector<PortId> ports;
    std::vector<Uplink> uplinks;
    // Devices in other network namespaces. They count as present, and their state is unknown.
    Strings elsewhere;
    // Why it has none of these.
    Explanation absence;
    // The entry is at fault, and not the host.
    bool is_mistyped = false;

    bool is_missing() const { return ports.empty() && uplinks.empty() && elsewhere.empty(); }
};

struct GroupPorts {
    const Group* group = nullptr;
    std::vector<GroupEntry> entries;
};

// Ports by port_name(), uplinks by their interface, and devices in other namespaces as "NAME:".
using MemberNames = std::set<std::string>;
MemberNames names_in(const std::vector<GroupEntry>& entries);
MemberNames names_in(const std::vector<GroupPorts>& groups);

// Reads the host at one moment.
class EntryReader {
public:
    explicit EntryReader(const Root& root) : root_(root), matcher_(root) {}

    // For each of this machine's groups.
    std::vector<GroupPorts> groups(const Config& config);
    GroupEntry entry(const Selector& entry);
    // Only what is declared may be elsewhere: whoever names a device on the command line wants it here.
    GroupEntry selection(const Selector& selector);

    // If it names a group, a selector for each entry, with the other conditions. Else the selector itself. The entries
    // of inner groups come one by one, too.
    std::vector<Selector> each_entry(const Selector& selector);
    // For one of those: whether it has ports, and conditions that will not change rule them all out.
    bool is_ruled_out(const Selector& entry);

    Matcher& matcher() { return matcher_; }

private:
    GroupEntry read(const Selector& selector, bool is_declared);
    const std::vector<HiddenDevice>& hidden();
    void explain_absence(const Selector& selector, GroupEntry& entry);
    std::optional<Explanation> failed_condition(const Selector& selector);
    std::optional<Explanation> unusable_hardware(const Selector& selector);

    const Root& root_;
    Matcher matcher_;
    std::optional<std::vector<HiddenDevice>> hidden_;
};

} // namespace rdma_stack
