#include "base/error.h"
#include "host/rdma/roles.h"
#include "select/selector.h"

#include <cmath>

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;
using Parsed = std::optional<Condition>;

constexpr std::size_t max_selector_size = 1024;

template <class Number>
Parsed numeric(Kind kind, const std::optional<Number>& number) {
    return number ? Parsed({.kind = kind, .number = static_cast<std::uint64_t>(*number)}) : std::nullopt;
}

// A name becomes part of a path, so it must not lead out of its directory.
template <Kind kind>
Parsed name_value(std::string_view text) {
    const bool odd = std::ranges::any_of(text, [](unsigned char c) { return c <= ' ' || c == '/'; });
    return odd || text.empty() || text == "." || text == ".." ? std::nullopt : Parsed({kind, std::string(text)});
}

template <Kind kind>
Parsed guid_value(std::string_view text) {
    return numeric(kind, parse_guid(text));
}

template <Kind kind>
Parsed any_case_value(std::string_view text) {
    return name_value<kind>(lower(text));
}

template <Kind kind>
Parsed pci_value(std::string_view text) {
    // nvidia-smi prints the domain with eight digits.
    while (text.size() > std::string_view("0000:3b:00.0").size() && text.starts_with('0'))
        text.remove_prefix(1);
    const auto address = parse_pci_address(text);
    return address ? Parsed({kind, *address}) : std::nullopt;
}

Parsed numa_value(std::string_view text) {
    return numeric(Kind::numa, parse_number<std::uint16_t>(text));
}

// In tenths.
Parsed rate_value(std::string_view text) {
    const auto gbps = parse_gbps(text);
    return gbps ? numeric(Kind::rate, std::optional(std::lround(*gbps * 10))) : std::nullopt;
}

// Decimal as ibstat prints it, or hex as sysfs does.
Parsed lid_value(std::string_view text) {
    const auto lid = lower(text).starts_with("0x") ? parse_hex(text) : parse_number<std::uint32_t>(text);
    return lid == 0U ? std::nullopt : numeric(Kind::lid, lid);
}

Parsed role_value(std::string_view text) {
    for (const Role role : all_roles)
        if (glob_matches(lower(text), std::string(role_name(role))))
            return any_case_value<Kind::role>(text);
    return std::nullopt;
}

Parsed group_value(std::string_view text) {
    return name_value<Kind::group>(text.substr(text.starts_with('@') ? 1 : 0));
}

// Port 0 is a switch's own.
Parsed port_value(std::string_view text) {
    return numeric(Kind::port, parse_number<std::uint16_t>(text));
}

Parsed protocol_value(std::string_view text) {
    for (const Protocol protocol : {Protocol::infiniband, Protocol::opa, Protocol::roce, Protocol::iwarp})
        if (protocol_name(protocol) == lower(text))
            return numeric(Kind::protocol, std::optional(protocol));
    return std::nullopt;
}

Parsed state_value(std::string_view text) {
    for (const PortState state : {PortState::down, PortState::init, PortState::armed, PortState::active})
        if (state_name(state) == lower(text))
            return numeric(Kind::state, std::optional(state));
    return std::nullopt;
}

Parsed gid_value(std::string_view text) {
    const auto gid = parse_address(text);
    return gid ? Parsed({.kind = Kind::gid, .subnet = {*gid}}) : std::nullopt;
}

Parsed prefix_value(std::string_view text) {
    if (const auto number = parse_guid(text))
        return numeric(Kind::prefix, number);
    const auto address = parse_address(text.substr(0, text.size() - (text.ends_with("/64") ? 3 : 0)));
    return address && address->low == 0 ? numeric(Kind::prefix, std::optional(address->high)) : std::nullopt;
}

Parsed pkey_value(std::string_view text) {
    const auto pkey = parse_hex(text);
    return pkey && *pkey <= 0xffff && *pkey % full_member_bit != 0 ? numeric(Kind::pkey, pkey) : std::nullopt;
}

Parsed address_value(std::string_view text) {
    const auto subnet = parse_subnet(text);
    return subnet ? Parsed({.kind = Kind::address, .subnet = *subnet}) : std::nullopt;
}

struct Key {
    std::string_view name;
    Parsed (*parse)(std::string_view);
    std::string_view expected;
};

constexpr std::string_view a_name = "a name or a glob";
constexpr std::string_view a_guid = "a GUID, such as 0x0002c90300a1b2c3 or 0002:c903:00a1:b2c3";
constexpr std::string_view a_function = "a PCI address, such as 0000:3b:00.0";
constexpr std::string_view an_address = "an IP address or subnet, such as 192.0.2.7 or 192.0.2.0/24";

constexpr Key keys[] = {
    {"name", name_value<Kind::name>, a_name},
    {"device", name_value<Kind::name>, a_name},
    {"port", port_value, "a port number"},
    {"guid", guid_value<Kind::guid>, a_guid},
    {"node-guid", guid_value<Kind::node_guid>, a_guid},
    {"port-guid", guid_value<Kind::port_guid>, a_guid},
    {"gid", gid_value, "a GID, such as fe80::2:c903:a1:b2c3"},
    {"prefix", prefix_value, "a subnet prefix, such as fe80:: or 0xfe80000000000000"},
    {"pkey", pkey_value, "a P_Key in hex that is not zero, such as 0x8001"},
    {"pci", pci_value<Kind::pci>, a_function},
    {"netdev", name_value<Kind::netdev>, a_name},
    {"interface", name_value<Kind::netdev>, a_name},
    {"ip", address_value, an_address},
    {"address", address_value, an_address},
    {"state", state_value, "active, armed, init or down"},
    {"protocol", protocol_value, "infiniband, roce, iwarp or opa"},
    {"group", group_value, "the name of a group"},
    {"rate", rate_value, "a rate in Gb/s, such as 400"},
    {"lid", lid_value, "a LID that is not zero, such as 17 or 0x11"},
    {"driver", any_case_value<Kind::driver>, a_name},
    {"board", any_case_value<Kind::board>, a_name},
    {"numa", numa_value, "the number of a NUMA node"},
    {"role", role_value, "data, management or representor"},
    {"near", pci_value<Kind::near>, a_function},
    {"gpu", pci_value<Kind::gpu>, "the GPU's PCI address, as nvidia-smi or lspci prints it"},
};

constexpr std::string_view worded_keys[] = {"state", "protocol", "role"};

[[noreturn]] void refuse(std::string_view selector, std::string_view cause) {
    throw InputError(cat("bad selector ", quote(selector), ": ", cause));
}

// For the keys that take one of a few words.
std::string likely_fix(const Key& key, std::string_view value) {
    std::vector<std::string_view> choices = words(key.expected, ", ");
    std::erase_if(choices, [&](std::string_view word) { return !contains(worded_keys, key.name) || !key.parse(word); });
    const std::string_view usual = usual_word_for(lower(value));
    const std::string_view meant = contains(choices, usual) ? usual : closest(lower(value), choices);
    return meant.empty() ? "" : cat("; did you mean ", quote(cat(key.name, '=', meant)), '?');
}

// NAME:PORT, or NAME/PORT as rdma(8) prints it.
bool add_name_and_port(Selector& selector, std::string_view text) {
    const std::size_t separator = text.find_last_of(":/");
    if (separator == std::string_view::npos)
        return false;
    const Parsed name = name_value<Kind::name>(text.substr(0, separator));
    const Parsed port = port_value(text.substr(separator + 1));
    if (!name || !port || contains(name->text, ':'))
        return false;
    selector.conditions.insert(selector.conditions.end(), {*name, *port});
    return true;
}

void add_keyed(Selector& selector, std::string_view spelled, std::string_view value) {
    const std::string name = join(split(lower(spelled), '_'), "-");
    std::vector<std::string_view> known;
    for (const Key& key : keys) {
        known.push_back(key.name);
        if (key.name != name)
            continue;
        if (key.parse == name_value<Kind::name> && add_name_and_port(selector, value))
            return;
        const Parsed condition = key.parse(value);
        if (!condition)
            refuse(selector.text, cat(name, "= takes ", key.expected, ", not ", quote(value), likely_fix(key, value)));
        return selector.conditions.push_back(*condition);
    }
    const std::string fix = suggestion(name, known);
    refuse(selector.text,
           cat("unknown key ", quote(spelled), fix.empty() ? "; the keys are " + join(known, " ") : fix));
}

void add_negated(Selector& selector, std::string_view spelled, std::string_view value) {
    Selector positive{selector.text};
    add_keyed(positive, spelled, value);
    Condition condition = positive.conditions[0];
    // NAME:PORT is two conditions, of which only one need fail. So it is a group with no name.
    if (positive.conditions.size() > 1)
        condition = {.kind = Kind::group, .entries = std::make_shared<const std::vector<Selector>>(1, positive)};
    condition.negated = true;
    selector.conditions.push_back(condition);
}

// Such a word is a mistyped number or address. Taken for a name, it would only match nothing.
bool looks_numeric(std::string_view text) {
    return lower(text).starts_with("0x") ||
           (contains(text, '.') && text.find_first_not_of("0123456789./") == std::string_view::npos);
}

void add_bare(Selector& selector, std::string_view text) {
    if (lower(text) == "active")
        return add_keyed(selector, "state", text);
    if (text.starts_with('@'))
        return add_keyed(selector, "group", text);
    if (const Parsed prefix = prefix_value(text); prefix && text.ends_with("::"))
        return selector.conditions.push_back(*prefix);
    // A GUID in eight groups is a valid IPv6 address too, so the order matters.
    for (const auto parse : {protocol_value, pci_value<Kind::pci>, guid_value<Kind::guid>, address_value})
        if (const Parsed condition = parse(text))
            return selector.conditions.push_back(*condition);
    if (!looks_numeric(text) && add_name_and_port(selector, text))
        return;
    const Parsed name = is_glob(text) ? name_value<Kind::name>(text) : name_value<Kind::word>(text);
    if (!name && words(text).size() > 1)
        refuse(selector.text, "it has a space; join conditions with commas, or give each selector as its own argument");
    if (!name || looks_numeric(text) || (contains(text, ':') && !is_glob(text)))
        refuse(selector.text, cat(quote(text), " is no name, DEVICE:PORT, GUID, GID, PCI address or IP address"));
    selector.conditions.push_back(*name);
}

} // namespace

Selector parse_selector(std::string_view text) {
    if (text.size() > max_selector_size)
        refuse(cat(text.substr(0, 20), "..."), cat("it is longer than ", max_selector_size, " bytes"));
    Selector selector{std::string(trim(text))};
    for (const std::string_view part : split(text, ',')) {
        if (trim(part).empty())
            refuse(text, "a condition is empty");
        const std::size_t before = selector.conditions.size();
        const std::size_t equals = part.find('=');
        if (equals == std::string_view::npos)
            add_bare(selector, trim(part));
        else if (part.substr(0, equals).ends_with('!'))
            add_negated(selector, trim(part.substr(0, equals - 1)), trim(part.substr(equals + 1)));
        else
            add_keyed(selector, trim(part.substr(0, equals)), trim(part.substr(equals + 1)));
        for (Condition& condition : std::span(selector.conditions).subspan(before))
            condition.spelling = trim(part);
    }
    std::stable_sort(selector.conditions.begin(), selector.conditions.end(),
                     [](const Condition& one, const Condition& other) { return one.kind < other.kind; });
    return selector;
}

Selector parse_device_selector(std::string_view text) {
    constexpr std::string_view allowed =
        "a [device] section takes a PCI address, a GUID, a protocol, a name, a glob, driver=, board=, numa= or role=";
    Selector selector;
    try {
        selector = parse_selector(text);
    } catch (const InputError& error) {
        throw InputError(cat(error.what(), " (", allowed, ')'));
    }
    for (Condition& condition : selector.conditions) {
        if (condition.kind == Kind::word)
            condition.kind = Kind::name;
        // Unless that group is declared, which resolve_config() refuses, it is a name like any other.
        if (condition.is(Kind::group) && contains(text, '@'))
            condition = {Kind::name, '@' + condition.text};
        if (!is_lasting(condition))
            throw InputError(
                cat(quote(text), " does not identify a device from the moment that it appears; ", allowed));
    }
    return selector;
}

std::optional<double> parse_gbps(std::string_view text) {
    // sysfs and status follow the rate with its width and speed.
    const std::string plain = lower(trim(text.substr(0, text.find('('))));
    const std::size_t end = std::min(plain.find_first_not_of("0123456789."), plain.size());
    const std::string_view unit = trim(std::string_view(plain).substr(end));
    const auto gbps = parse_decimal(plain.substr(0, end));
    const bool known_unit = unit.empty() || contains(words("g gb gbit gbe gbps gb/s gb/sec gbit/s"), unit);
    return known_unit && gbps > 0 ? gbps : std::nullopt;
}

std::string_view usual_word_for(std::string_view word) {
    constexpr std::pair<std::string_view, std::string_view> synonyms[] = {{"ib", "infiniband"}, {"ethernet", "roce"},
                                                                          {"rocev2", "roce"},   {"omni-path", "opa"},
                                                                          {"omnipath", "opa"},  {"up", "active"}};
    for (const auto& [other, usual] : synonyms)
        if (word == other)
            return usual;
    return {};
}

bool is_glob(std::string_view text) {
    return text.find_first_of("*?[") != std::string_view::npos;
}

} // namespace rdma_stack
