#include "inspect/from_host.h"

#include "base/error.h"
#include "config/groups.h"
#include "config/values.h"
#include "inspect/link_drafts.h"
#include "select/matcher.h"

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
};

struct Draft {
    PortKind kind;
    std::vector<Rail> rails;
    std::vector<LinkDraft> links;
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
    return std::any_of(tree.gpus().begin(), tree.gpus().end(), [&](const Gpu& gpu) {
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

std::vector<Draft> read_drafts(const Root& root, Strings& left_out) {
    Matcher matcher(root);
    std::vector<PortId> ports = matcher.ports({});
    matcher.sort_by_address(ports);
    Netdevs& netdevs = matcher.netdevs();
    PciTree& tree = matcher.tree();
    std::vector<Draft> drafts;
    const auto add = [&](const DeviceStatus& device, const PortStatus& port, const Rail& rail) {
        if (!is_active(port.state))
            return left_out.push_back(cat(rail.name, " (", state_name(port.state), ')'));
        const PortKind kind{port.protocol,
                            device.board_id,
                            port.rate ? std::optional(port.rate->gbps) : std::nullopt,
                            is_beside_gpu(tree, device.pci_address.value_or("")),
                            port.is_uplink,
                            is_for_pods(root, device)};
        auto draft = std::ranges::find(drafts, kind, &Draft::kind);
        if (draft == drafts.end())
            draft = drafts.insert(draft, {kind});
        draft->rails.push_back(rail);
        draft->links.push_back(read_link_draft(root, netdevs, tree, device, port));
    };
    for (const PortId& id : ports) {
        const DeviceStatus device = read_device(root, netdevs, {id.device, {id.number}}, Detail::identity);
        add(device, device.ports[0],
            {port_name(id), entry_for(matcher, id), device.firmware, read_pcie_links(root, tree, device)});
    }
    std::vector<Uplink> uplinks = read_uplinks(root, netdevs, matcher.all_devices());
    std::ranges::stable_sort(uplinks, pci_less,
                             [&](const Uplink& uplink) { return matcher.pci_address(uplink.device); });
    for (const Uplink& uplink : uplinks) {
        const DeviceStatus device = read_device(root, netdevs, {uplink.device}, Detail::identity);
        add(device, read_uplink(root, uplink),
            {uplink.link, entry_for(root, matcher, uplink), device.firmware, read_pcie_links(root, tree, device)});
    }
    return drafts;
}

// These give nothing unless every rail shows a value, since check does not pass an unknown one.
std::optional<std::string> all_firmware(const std::vector<Rail>& rails) {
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

std::optional<std::string> least_pcie(const std::vector<Rail>& rails) {
    std::optional<PcieLink> least;
    for (const Rail& rail : rails) {
        if (rail.pcie.empty())
            return std::nullopt;
        for (const PcieLink& now : rail.pcie)
            least = {std::min(now.lanes, least.value_or(now).lanes), std::min(now.speed, least.value_or(now).speed)};
    }
    return least ? std::optional(pcie_text(*least)) : std::nullopt;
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
    return text + link_draft_text(draft.links);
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
