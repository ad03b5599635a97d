#include "inspect/from_host.h"

#include "base/error.h"
#include "config/groups.h"
#include "config/values.h"
#include "host/pci/path.h"
#include "inspect/link_details.h"
#include "inspect/port_counters.h"

namespace rdma_stack {
namespace {

// Ports that are alike in all of this form a group.
struct PortKind {
    Protocol protocol = Protocol::unknown;
    std::optional<std::string> board;
    std::optional<double> gbps;
    // It tells compute rails from storage ports on the same model of card.
    bool beside_gpu = false;
    bool is_uplink = false;
    bool is_for_pods = false;

    bool operator==(const PortKind&) const = default;
};

struct Rail {
    std::string name;
    std::string entry;
    std::optional<std::string> firmware;
    // The adapter's own, and the degraded ones above it.
    std::vector<PcieLink> pcie;
    std::optional<int> mtu;
    bool is_ethernet = false;
    // Whether a limit over a time on each could be checked.
    bool counts_flaps = false;
    bool counts_symbol_errors = false;
    // Nothing for a device that is not on the PCI bus.
    std::optional<AcsState> acs;
    std::vector<FoundSetting> settings;
};
using Rails = std::vector<Rail>;

struct Draft {
    PortKind kind;
    Rails rails;
};

// A glob that fits the text, and that no rule of the file's syntax can take for something else.
std::string as_glob(std::string text, std::string_view also_unsafe = "") {
    for (char& c : text)
        if (!is_printable(c) || contains(std::string_view("*[]\\\"'#;"), c) || contains(also_unsafe, c))
            c = '?';
    return text;
}

// The plainest selector that finds just this port. An address outlasts a rename, and the loss of another card.
std::string entry_for(Matcher& matcher, const PortId& port) {
    const std::string address = matcher.pci_address(port.device);
    const std::string name = "name=" + as_glob(port.device, " ,:=");
    if (!address.empty())
        for (const std::string& entry : {address, address + ",role=data", cat(address, ",port=", port.number)})
            if (const Selector selector = parse_selector(entry);
                matcher.ports(selector) == std::vector{port} && matcher.uplinks(selector).empty())
                return entry;
    return cat(name, ':', port.number);
}

std::string entry_for(const Root& root, Matcher& matcher, const Uplink& uplink) {
    if (const auto address = read_uplink_function(root, uplink))
        if (const Selector selector = parse_selector(*address);
            matcher.uplinks(selector) == std::vector{uplink} && matcher.ports(selector).empty())
            return *address;
    return "netdev=" + as_glob(uplink.link, " ,:=");
}

// Pods take a virtual function away, and hand it back with its interface down.
bool is_for_pods(const Root& root, const DeviceStatus& device) {
    if (!device.parent)
        return false;
    const bool is_in_a_pool = root.exists(function_path(*device.parent, "virtfn1"));
    return is_in_a_pool || read_namespace_mode(root) == "exclusive" || root.exists("/var/lib/kubelet");
}

bool is_beside_gpu(PciTree& tree, const std::string& address) {
    return std::ranges::any_of(tree.gpus(), [&](const Gpu& gpu) {
        return tree.distance(gpu.address, address).value_or(Distance::sys) <= Distance::pxb;
    });
}

std::vector<PcieLink> read_pcie_links(const Root& root, PciTree& tree, const DeviceStatus& device) {
    if (!device.pcie)
        return {};
    std::vector<PcieLink> links{device.pcie->now};
    if (const auto& place = tree.place(device.pci_address.value_or("")))
        for (const UpperLink& link : read_degraded_upper_links(root, *place))
            links.push_back(link.now);
    return links;
}

Rail read_rail(const Root& root, Matcher& matcher, const DeviceStatus& device, const PortStatus& port) {
    const auto can_count = [&](const char* name) {
        const Counters counters = read_limited_counters(root, matcher.netdevs(), port, {name, 0, one_hour});
        return !counters.empty() &&
               std::ranges::all_of(counters, [](const Counter& each) { return each.value && !each.saturated; });
    };
    const auto& place = matcher.tree().place(device.pci_address.value_or(""));
    return {.name = port.name(),
            .entry =
                port.is_uplink ? entry_for(root, matcher, {device.name, port.name()}) : entry_for(matcher, port.id),
            .firmware = device.firmware,
            .pcie = read_pcie_links(root, matcher.tree(), device),
            .mtu = read_interface_mtu(root, port),
            .is_ethernet = port.is_ethernet(),
            .counts_flaps = can_count("link_downed"),
            .counts_symbol_errors = can_count("symbol_error"),
            .acs = place ? std::optional(read_acs(root, *place)) : std::nullopt,
            .settings = read_found_settings(root, device)};
}

std::vector<Draft> read_drafts(const Root& root, Strings& left_out) {
    Matcher matcher(root);
    std::vector<PortId> ports = matcher.ports({});
    matcher.sort_by_address(ports);
    Netdevs& netdevs = matcher.netdevs();
    std::vector<Draft> drafts;
    const auto add = [&](const DeviceStatus& device, const PortStatus& port) {
        if (!is_active(port.state))
            return left_out.push_back(cat(port.name(), " (", state_name(port.state), ')'));
        const PortKind kind{port.protocol,
                            device.board_id,
                            port.rate ? std::optional(port.rate->gbps) : std::nullopt,
                            is_beside_gpu(matcher.tree(), device.pci_address.value_or("")),
                            port.is_uplink,
                            is_for_pods(root, device)};
        auto draft = std::ranges::find(drafts, kind, &Draft::kind);
        if (draft == drafts.end())
            draft = drafts.insert(draft, {kind});
        draft->rails.push_back(read_rail(root, matcher, device, port));
    };
    for (const PortId& id : ports) {
        const DeviceStatus device = read_device(root, netdevs, {id.device, {id.number}}, Detail::identity);
        add(device, device.ports[0]);
    }
    std::vector<Uplink> uplinks = read_uplinks(root, netdevs, matcher.all_devices());
    std::ranges::stable_sort(uplinks, pci_less,
                             [&](const Uplink& uplink) { return matcher.pci_address(uplink.device); });
    for (const Uplink& uplink : uplinks)
        add(read_device(root, netdevs, {uplink.device}, Detail::identity), read_uplink(root, uplink));
    return drafts;
}

// These give nothing unless every rail shows a value, since check does not pass an unknown one.
std::optional<std::string> all_firmware(const Rails& rails) {
    Strings versions;
    for (const Rail& rail : rails) {
        if (!rail.firmware)
            return std::nullopt;
        // A plain word that starts with no digit would be refused.
        const std::string version = as_glob(*rail.firmware, " ,<>=") + (is_digit(rail.firmware->front()) ? "" : "*");
        if (!contains(versions, version))
            versions.push_back(version);
    }
    return join(versions, " ");
}

std::optional<std::string> least_pcie(const Rails& rails) {
    std::optional<PcieLink> least;
    for (const Rail& rail : rails) {
        if (rail.pcie.empty())
            return std::nullopt;
        for (const PcieLink& now : rail.pcie)
            least = {std::min(now.lanes, least.value_or(now).lanes), std::min(now.speed, least.value_or(now).speed)};
    }
    return least ? std::optional(pcie_text(*least)) : std::nullopt;
}

std::string mtu_text(const Rails& rails) {
    // An unknown one is the least.
    const auto least = std::ranges::min_element(rails, {}, &Rail::mtu)->mtu;
    return least ? cat("# Each port's interface has at least this MTU.\nmtu = ", *least, '\n') : "";
}

std::string limits_text(const Rails& rails) {
    const bool has_flaps = std::ranges::all_of(rails, &Rail::counts_flaps);
    Strings limits;
    if (has_flaps)
        limits.emplace_back("link_downed:3/1h");
    if (std::ranges::all_of(rails, &Rail::counts_symbol_errors))
        limits.emplace_back("symbol_error:120/1h");
    std::string offer;
    if (has_flaps && rails[0].is_ethernet) {
        offer = cat("# This line would count flaps. On Ethernet, a change of MTU or rings looks like one.\n#limits = ",
                    join(limits, " "), '\n');
        limits.erase(limits.begin());
    }
    if (limits.empty())
        return offer;
    return cat("# At most this rise in an hour. Run rdma-stack apply, which starts a sample every minute.\nlimits = ",
               join(limits, " "), '\n', offer);
}

std::string acs_text(const Rails& rails) {
    bool is_on = false;
    bool is_known = true;
    for (const Rail& rail : rails) {
        if (!rail.acs)
            return "";
        is_on = is_on || !rail.acs->redirecting.empty();
        is_known = is_known && rail.acs->hidden.empty() && rail.acs->unreadable.empty();
    }
    const char* now = is_on ? "It is on now." : is_known ? "It is off now." : "It could not be read.";
    return cat("# ACS slows GPUDirect, but virtual machines and Data Direct need it. ", now, "\n#acs = off\n");
}

// Those that have one value on all rails.
std::string settings_text(const Rails& rails) {
    std::string lines;
    Strings seen;
    for (const FoundSetting& first : rails[0].settings) {
        const auto agrees = [&](const FoundSetting& each) {
            return each.key != first.key || each.value == first.value;
        };
        const auto has_it = [&](const Rail& rail) {
            return std::ranges::count(rail.settings, first.key, &FoundSetting::key) > 0 &&
                   std::ranges::all_of(rail.settings, agrees);
        };
        if (!contains(seen, first.key) && std::ranges::all_of(rails, has_it))
            append(lines, '#', seen.emplace_back(first.key), " = ", first.value, '\n');
    }
    return lines.empty() ? ""
                         : "# The RoCE settings as they are now. Once declared, they are set at every boot.\n" + lines;
}

std::string group_text(const Draft& draft, const std::string& name, const std::optional<std::string>& machine) {
    Strings ports;
    Strings entries;
    for (const Rail& rail : draft.rails) {
        ports.push_back(printable(rail.name));
        entries.push_back(rail.entry);
    }
    std::string text =
        cat("\n# ", join(ports, " "), draft.kind.board ? ", on board " : "", printable(draft.kind.board.value_or("")),
            draft.kind.beside_gpu ? ", each beside a GPU" : "", "\n[group ", name, "]\n");
    const auto add = [&](std::string_view key, const std::optional<std::string>& value, std::string_view comment) {
        if (value)
            append(text, "# ", comment, '\n', key, " = ", *value, '\n');
    };
    add("machine", machine ? std::optional(as_glob(*machine)) : std::nullopt,
        "Only on this kind of machine. Loosen it with a glob, or remove it to hold every node to the group.");
    add("ports", join(entries, " "), "In PCI order. Reorder them to match your rails, and remove any that is a spare.");
    add("rate", draft.kind.gbps ? std::optional(format_gbps(*draft.kind.gbps)) : std::nullopt,
        "At least this many Gb/s. Loosen it if some nodes have slower links by design.");
    add("firmware", all_firmware(draft.rails),
        "Loosen it with >=VERSION, globs or more versions before you update the firmware.");
    add("pcie", least_pcie(draft.rails), "At least this speed and width. Loosen it if some nodes have slower slots.");
    return cat(text, mtu_text(draft.rails), limits_text(draft.rails), acs_text(draft.rails),
               settings_text(draft.rails));
}

std::string as_comment(const std::string& group) {
    std::string text =
        "\n# Virtual functions that pods may take. Declare them only if they are always up on the host.\n";
    for (const std::string_view line : words(group, "\n"))
        append(text, line.starts_with('#') ? "" : "#", line, '\n');
    return text;
}

} // namespace

std::string config_from_host(const Root& root) {
    Strings left_out;
    const std::vector<Draft> drafts = read_drafts(root, left_out);
    if (drafts.empty())
        throw Error(blind_copy_message(root).value_or("this host has no active data port; run this on a healthy node"));
    std::string text =
        "# What this node looks like now. Save it in /etc/rdma/rdma-stack.conf.d/ as a .conf file, and\n"
        "# rdma-stack check holds each node to it. Rename the groups as you like. See rdma-stack.conf(5).\n";
    if (!left_out.empty())
        append(text, "# Left out, as they are not active: ", printable(join(left_out, ", ")), '\n');
    std::map<std::string, int> uses;
    for (const Draft& draft : drafts) {
        const std::string name =
            cat(draft.kind.is_uplink ? "uplink" : known(protocol_name(draft.kind.protocol)).value_or("rdma"),
                draft.kind.gbps ? format_gbps(*draft.kind.gbps) : "");
        const int use = ++uses[name];
        const std::string group = group_text(draft, use == 1 ? name : cat(name, '_', use), read_machine(root));
        text += draft.kind.is_for_pods ? as_comment(group) : group;
    }
    return text;
}

} // namespace rdma_stack
