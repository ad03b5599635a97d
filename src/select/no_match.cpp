#include "host/net/ethernet_ports.h"
#include "host/rdma/device_files.h"
#include "select/matcher.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;
using Hint = std::optional<std::string>;

// A message may become a drain reason.
constexpr std::size_t most_message_size = 200;
constexpr std::size_t most_quoted_size = 60;

std::string shortened(std::string text, std::size_t size) {
    return text.size() <= size ? text : text.replace(size - 3, std::string::npos, "...");
}

Hint meant(std::string_view spelling) {
    return cat("did you mean ", quote(spelling), '?');
}

std::string without_digits(std::string text) {
    std::erase_if(text, is_digit);
    return text;
}

bool exclude_each_other(const Condition& one, const Condition& other) {
    constexpr Kind with_one_value[] = {Kind::pci,   Kind::numa, Kind::node_guid, Kind::port_guid, Kind::protocol,
                                       Kind::state, Kind::port, Kind::rate,      Kind::lid};
    if (one.text == other.text && one.number == other.number)
        return false;
    // Of two unlike words, one may be the device and the other its interface.
    if (is_exact_name(one) && is_exact_name(other))
        return (one.kind == Kind::name && other.kind == Kind::name) ||
               without_digits(one.text) == without_digits(other.text);
    return !one.negated && other.is(one.kind) && contains(with_one_value, one.kind);
}

// Each part matches by itself, and they name several devices or groups.
bool lists_what_exists(Matcher& matcher, const Selector& selector) {
    const auto identifies = [&](const Condition& condition) {
        return condition.is_one_of({Kind::word, Kind::name, Kind::group, Kind::pci, Kind::guid}) &&
               !matcher.devices({"", {condition}}).empty();
    };
    return selector.conditions.size() > 1 && std::ranges::all_of(selector.conditions, identifies);
}

Hint keyword_hint(const std::string& word) {
    const std::string plain = lower(word);
    if (const std::string_view usual = usual_word_for(plain); !usual.empty())
        return meant(usual);
    if (contains(words("down init armed"), plain))
        return meant("state=" + plain);
    if (contains(words("data management representor"), plain))
        return meant("role=" + plain);
    // A name that is yet to appear nearly always has a number.
    if (word != without_digits(word) || word.size() <= 3)
        return std::nullopt;
    const std::string_view close = closest(plain, {"infiniband", "roce", "iwarp", "active"});
    return close.empty() ? Hint() : meant(close);
}

Hint name_hint(const Root& root, const Strings& devices, const Condition& condition) {
    const bool is_device =
        std::ranges::any_of(devices, [&](const std::string& name) { return glob_matches(condition.text, name); });
    const Strings links = links_named_by(root, {Kind::netdev, condition.text});
    if (condition.kind == Kind::netdev)
        return is_device && links.empty() ? meant("name=" + condition.text) : Hint();
    if (is_device || (condition.kind == Kind::word && !links.empty()))
        return std::nullopt;
    if (!links.empty())
        return meant("netdev=" + condition.text);
    for (const std::string& device : devices)
        if (words(lower(device), "_-") == words(lower(condition.text), "_-"))
            return meant(device);
    return keyword_hint(condition.text);
}

Hint port_hint(const Root& root, const Strings& devices, const Selector& selector) {
    const Condition* port = selector.find(Kind::port);
    for (const Condition& name : selector.conditions) {
        if (port == nullptr || !is_exact_name(name) || !contains(devices, name.text))
            continue;
        const std::vector<int> ports = list_ports(root, name.text);
        if (!ports.empty() && !contains(ports, static_cast<int>(port->number)))
            return cat(printable(name.text), " has no port ", port->number, "; ",
                       *meant(cat(name.text, ':', ports[0])));
    }
    return std::nullopt;
}

Hint condition_hint(Matcher& matcher, const Condition& condition) {
    if (condition.is_one_of({Kind::word, Kind::name, Kind::netdev}))
        return name_hint(matcher.root(), matcher.all_devices(), condition);
    if (condition.is_guid() && condition.number == 0)
        return "a GUID of zero identifies nothing";
    if (condition.is(Kind::group) && !condition.entries)
        return cat("group ", condition.text, " is for another kind of machine");
    if (condition.is_one_of({Kind::near, Kind::gpu}) && !matcher.tree().place(condition.text))
        return "this host has no PCI function " + condition.text;
    if (condition.is(Kind::gpu) && matcher.tree().gpus_like(condition.text).empty())
        return cat(condition.text, " is no GPU; ", *meant("near=" + condition.text));
    return std::nullopt;
}

// For a selector that matches only ports which no job can use.
Hint role_hint(const Root& root, const Selector& selector) {
    for (const SelectedDevice& device : select_ports(root, {&selector, 1}, Ports::all)) {
        if (device.ports.empty())
            return cat(printable(device.name), " has no port for it that a job can use");
        const PortId port{device.name, device.ports[0]};
        if (const Role role = Roles(root).of(port); role != Role::data)
            return cat(printable(port_name(port)), " is a ", role_name(role),
                       " port, which takes role=", role_name(role));
    }
    return std::nullopt;
}

// For a selector that matches only data ports which this caller cannot use.
Hint unusable_hint(Matcher& matcher, Selector selector) {
    std::erase_if(selector.conditions, [](const Condition& condition) { return condition.kind == Kind::gpu; });
    const std::vector<PortId> ports = matcher.ports(selector);
    if (ports.empty() || !matcher.ports(selector, Ports::usable).empty())
        return std::nullopt;
    const auto missing_files = read_missing_device_files(matcher.root());
    if (const auto file = missing_files.find(ports[0].device); file != missing_files.end())
        return printable(cat(file->first, " cannot be opened, as ", file->second, " is missing"));
    const auto bond = read_standby_bond(matcher.root(), matcher.netdevs(), ports[0]);
    return printable(cat(port_name(ports[0]), " is the standby of ", bond.value_or("a bond")));
}

// As many as fit, and those that are not active first: they are the likeliest to have been meant.
std::string list_of_ports(const Root& root, Matcher& matcher, std::size_t size) {
    std::vector<PortId> ports = matcher.ports({});
    std::map<std::string, PortState> states;
    for (const PortId& port : ports)
        states[port_name(port)] = peek_port_state(root, matcher.netdevs(), port);
    std::stable_partition(ports.begin(), ports.end(),
                          [&](const PortId& port) { return !is_active(states[port_name(port)]); });
    Strings listed;
    for (const PortId& port : ports) {
        const auto link = matcher.netdevs().main_link(port);
        listed.push_back(
            printable(cat(port_name(port), " (", protocol_name(read_protocol(root, port.device, port.number)), ", ",
                          state_name(states[port_name(port)]), link ? ", " : "", link.value_or(""), ')')));
        const std::string rest = cat(" and ", ports.size() - listed.size() + 1, " more");
        if (listed.size() > 1 && join(listed, ", ").size() + rest.size() > size)
            return join(std::span(listed).first(listed.size() - 1), ", ") + rest;
    }
    return ports.empty() ? "no data port" : join(listed, ", ");
}

} // namespace

bool is_comma_list(const Selector& selector) {
    const auto& all = selector.conditions;
    for (auto one = all.begin(); one != all.end(); ++one)
        if (std::any_of(one + 1, all.end(), [&](const Condition& other) { return exclude_each_other(*one, other); }))
            return true;
    return false;
}

std::optional<std::string> selector_hint(Matcher& matcher, const Selector& selector) {
    if (!matcher.devices(selector).empty())
        return std::nullopt;
    if (is_comma_list(selector) || lists_what_exists(matcher, selector))
        return cat("commas join conditions for one port; use spaces between selectors: ",
                   shortened(printable(join(words(selector.text, ", "), " ")), most_quoted_size));
    if (!selector.hint.empty())
        return selector.hint;
    for (const Condition& condition : selector.conditions)
        if (auto hint = condition_hint(matcher, condition))
            return hint;
    return port_hint(matcher.root(), matcher.all_devices(), selector);
}

bool is_mistyped(Matcher& matcher, const Selector& selector) {
    const bool names_other_role = !selector.find(Kind::state) && !matcher.match(selector, Ports::all).empty();
    return names_other_role || selector_hint(matcher, selector);
}

std::string no_match_message(const Root& root, std::span<const Selector> selectors) {
    Matcher matcher(root);
    Strings asked;
    Hint hint;
    for (const Selector& selector : selectors) {
        asked.push_back(quote(selector.text));
        if (!hint)
            hint = selector_hint(matcher, selector);
    }
    const std::string head =
        cat("nothing matches", asked.empty() ? "" : " ", shortened(join(asked, " or "), most_quoted_size), "; ");
    if (hint)
        return head + *hint;
    if (selectors.size() == 1 && names_a_group(selectors) && !matcher.uplinks(selectors[0]).empty())
        return head + "it has only switchdev uplinks, and jobs use the cards' virtual functions";
    if (matcher.all_devices().empty())
        return head + blind_copy_message(root).value_or("this host has no RDMA device");
    for (const Selector& selector : selectors)
        if (const Hint unusable = unusable_hint(matcher, selector))
            return head + *unusable;
    // With a state, an unusable port that happens to be in it is beside the point.
    if (selectors.size() == 1 && selectors[0].find(Kind::state) == nullptr)
        if (const Hint role = role_hint(root, selectors[0]))
            return head + *role;
    const std::string message = head + "this host has: ";
    return message + list_of_ports(root, matcher, most_message_size - message.size());
}

} // namespace rdma_stack
