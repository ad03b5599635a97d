#include "restart/access/ethtool.h"

#include "base/retry.h"
#include "host/net/dcb.h"
#include "restart/access/generic_netlink.h"

#include <linux/ethtool.h>

namespace rdma_stack {
namespace {

// Of <linux/ethtool_netlink.h>, which came with Linux 5.6.
constexpr uint16_t message_header = 1, header_link_index = 1;
constexpr uint16_t bitset_no_mask = 1, bitset_bits = 3, bit_name = 2, bit_value = 3;

struct Group {
    uint8_t command;
    const char* name;
    // Its attributes from number 2 on, for the wording. "-" is a limit or is negotiated, and is left out. "=" goes by
    // the group's name. Those past the end are compared all the same, and called by their number.
    const char* attributes;
};

constexpr Group features{11, "features", "- - = -"};
// Any other link has these from the port beneath it, or not at all.
constexpr Group port_groups[] = {
    {2, "link", "- - - mdix -"},
    {4, "link", "autoneg advertise - speed duplex master-slave - lanes -"},
    {7, "msglvl", "="},
    {9, "wol", "= secret"},
    {13, "priv-flags", "="},
    {15, "ring", "- - - - rx rx-mini rx-jumbo tx rx-buf-len tcp-data-split cqe-size tx-push"},
    {17, "channels", "- - - - rx tx other combined"},
    {19, "coalesce",
     "rx-usecs rx-frames rx-usecs-irq rx-frames-irq tx-usecs tx-frames tx-usecs-irq tx-frames-irq stats-block-usecs "
     "adaptive-rx adaptive-tx"},
    {21, "pause", "autoneg rx tx"},
    {23, "eee", "advertise - - = tx-lpi tx-timer"},
    {29, "fec", "encoding auto -"},
    {34, "module", "power-mode-policy -"},
};

std::string value_text(const Attributes::Item& item) {
    const Attributes bitset = Attributes::parse((item.type & NLA_F_NESTED) != 0 ? item.value : "");
    if (!bitset.has(bitset_bits))
        return attribute_text(item);
    std::string text(flags_prefix);
    const Attributes bits = bitset.nested(bitset_bits);
    for (const Attributes::Item& each : bits.items())
        if (const Attributes bit = Attributes::parse(each.value); bitset.has(bitset_no_mask) || bit.has(bit_value))
            append(text, ' ', bit.text(bit_name));
    return text;
}

// A driver refuses the groups that it does not have.
void add_group(GenericNetlink& kernel, const Group& group, Link& link) {
    Attributes question, reply;
    question.set_nested(message_header, Attributes().set_u32(header_link_index, link.id.index));
    attempt([&] { reply = kernel.ask(group.command, question).erase(message_header); });
    const auto names = words(group.attributes);
    for (const Attributes::Item& item : reply.items()) {
        const std::size_t place = item.id() - 2U;
        const std::string name = place < names.size() ? cat(names[place]) : cat("attribute ", item.id());
        if (name != "-")
            link.driver_settings[cat("ethtool ", group.name, name == "=" ? "" : ' ' + name)] = value_text(item);
    }
}

// These follow the carrier unless someone has forced them, which IPoIB does not allow.
void drop_negotiated(Link& link) {
    Parameters& settings = link.driver_settings;
    const auto autoneg = settings.find("ethtool link autoneg");
    if (autoneg == settings.end() || (autoneg->second == "0" && link.kind != "ipoib"))
        return;
    if (link.kind == "ipoib")
        settings.erase(autoneg);
    for (const char* name : {"speed", "duplex", "lanes"})
        settings.erase(cat("ethtool link ", name));
}

// For what Linux 6.1 has not yet moved to netlink. The answer has `more` bytes after its head, or is empty if the
// driver refuses.
std::string ask(const Link& link, const auto& head, std::size_t more = 0) {
    std::string answer;
    attempt([&] { answer = ask_ethtool(link.name, bytes_of(head) + std::string(more, '\0')); });
    return answer;
}

void add_receive_scaling(const Root& root, Link& link) {
    const auto sizes = from_bytes<ethtool_rxfh>(ask(link, ethtool_rxfh{.cmd = ETHTOOL_GRSSH}));
    const std::size_t table_size = sizes.indir_size * sizeof(uint32_t);
    const std::string answer =
        ask(link, ethtool_rxfh{.cmd = ETHTOOL_GRSSH, .indir_size = sizes.indir_size, .key_size = sizes.key_size},
            table_size + sizes.key_size);
    if (answer.empty())
        return;
    link.driver_settings["ethtool rxfh hfunc"] = cat(int{from_bytes<ethtool_rxfh>(answer).hfunc});
    link.driver_settings["ethtool rxfh table"] = answer.substr(sizeof(ethtool_rxfh), table_size);
    // Most drivers take the kernel's key. The others draw a new one with each probe, so only the kind can be compared.
    Strings key;
    for (const char byte : answer.substr(sizeof(ethtool_rxfh) + table_size))
        key.push_back(hex(static_cast<unsigned char>(byte), 2));
    const bool is_kernels = root.value("/proc/sys/net/core/netdev_rss_key").value_or("").starts_with(join(key, ":"));
    link.driver_settings["ethtool rxfh hkey"] = is_kernels ? "the kernel's" : "its own";
}

void add_flow_steering(Link& link) {
    const std::map<uint32_t, const char*> flows{
        {TCP_V4_FLOW, "tcp4"}, {UDP_V4_FLOW, "udp4"}, {TCP_V6_FLOW, "tcp6"}, {UDP_V6_FLOW, "udp6"}};
    for (const auto& [flow, name] : flows)
        if (const auto answer = ask(link, ethtool_rxnfc{.cmd = ETHTOOL_GRXFH, .flow_type = flow}); !answer.empty())
            link.driver_settings[cat("ethtool rx-flow-hash ", name)] = cat(from_bytes<ethtool_rxnfc>(answer).data);
    if (const std::string answer = ask(link, ethtool_rxnfc{.cmd = ETHTOOL_GRXCLSRLCNT}); !answer.empty())
        link.driver_settings["ethtool ntuple rules"] = cat(from_bytes<ethtool_rxnfc>(answer).rule_cnt);
}

void add_tunables(Link& link) {
    const auto add = [&](const char* name, uint32_t id, uint32_t type, uint32_t size) {
        const std::string answer = ask(link, ethtool_tunable{ETHTOOL_GTUNABLE, id, type, size}, size);
        if (!answer.empty())
            link.driver_settings[cat("ethtool ", name)] = attribute_text({0, answer.substr(sizeof(ethtool_tunable))});
    };
    add("rx-copybreak", ETHTOOL_RX_COPYBREAK, ETHTOOL_TUNABLE_U32, 4);
    add("tx-copybreak", ETHTOOL_TX_COPYBREAK, ETHTOOL_TUNABLE_U32, 4);
    add("pfc-prevention-tout", ETHTOOL_PFC_PREVENTION_TOUT, ETHTOOL_TUNABLE_U16, 2);
}

} // namespace

void add_ethtool_settings(const Root& root, const std::vector<Link*>& links) {
    std::optional<GenericNetlink> kernel;
    if (!attempt([&] { kernel.emplace("ethtool"); }))
        return;
    for (Link* link : links) {
        add_group(*kernel, features, *link);
        if (!link->is_port() && link->kind != "ipoib")
            continue;
        for (const Group& group : port_groups)
            add_group(*kernel, group, *link);
        drop_negotiated(*link);
        add_receive_scaling(root, *link);
        add_flow_steering(*link);
        add_tunables(*link);
    }
}

bool has_feature(const Link& link, std::string_view name) {
    const auto found = link.driver_settings.find(ethtool_features_key);
    return found != link.driver_settings.end() && contains(words(found->second), name);
}

} // namespace rdma_stack
