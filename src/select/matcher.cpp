#include "select/matcher.h"

#include "base/log.h"
#include "base/read_once.h"
#include "host/net/ethernet_ports.h"
#include "host/rdma/device_files.h"
#include "select/gpu_ports.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;

bool is_device(const Root& root, const std::string& name) {
    return root.exists(device_path(name, ""));
}

bool fits(const std::string& pattern, const std::optional<std::string>& value) {
    return value && glob_matches(pattern, lower(*value));
}

bool has_pkey(const Root& root, const PortId& port, std::uint16_t pkey) {
    const auto table = read_pkeys(root, port);
    return std::ranges::any_of(table, [&](PkeyEntry entry) { return same_partition(entry.pkey, pkey); });
}

// With an LMC, a port answers to several LIDs from its base on.
bool has_lid(const Root& root, const PortId& port, std::uint64_t lid) {
    const std::uint32_t base = read_lid(root, port, "lid").value_or(0);
    if (base == 0 || lid <= base)
        return lid == base;
    const auto lmc = root.value(port_path(port.device, port.number, "lid_mask_count"));
    return (lid - base) >> (parse_number<unsigned>(lmc.value_or("")).value_or(0) & 7) == 0;
}

// Once, however often a command matches its selectors.
void warn_of_unknown_pairs() {
    static bool warned = false;
    if (!std::exchange(warned, true))
        log_warning("cannot tell which adapter has each GPU's Data Direct function, so gpu= goes by distance and may "
                    "give a slower port. Run rdma-stack apply as root, and let containers read /run/rdma-stack.");
}

std::vector<PortId> port_by_port(const std::vector<SelectedDevice>& devices) {
    std::vector<PortId> ports;
    for (const SelectedDevice& device : devices)
        for (const int number : device.ports)
            ports.push_back({device.name, number});
    return ports;
}

} // namespace

Matcher::Matcher(const Root& root, Strings devices)
    : root_(root), devices_(std::move(devices)), netdevs_(root), tree_(root), data_direct_(root) {}

std::vector<SelectedDevice> Matcher::match(const Selector& selector, Ports which) {
    return run(selector, which, true);
}

std::vector<PortId> Matcher::ports(const Selector& selector, Ports which) {
    return port_by_port(match(selector, which));
}

std::set<std::string> Matcher::devices(const Selector& selector) {
    std::set<std::string> names;
    for (SelectedDevice& device : run(selector, Ports::all, false))
        names.insert(std::move(device.name));
    return names;
}

const std::string& Matcher::pci_address(const std::string& device) {
    return read_once(pci_addresses_, device, [&] { return read_pci_address(root_, device).value_or(""); });
}

std::optional<std::uint64_t> Matcher::node_guid(const std::string& device) {
    const auto guid = read_once(node_guids_, device, [&] { return read_node_guid(root_, device); });
    // Virtual functions may all have zero.
    return guid == 0U ? std::nullopt : guid;
}

void Matcher::sort_by_address(std::vector<PortId>& ports) {
    std::stable_sort(ports.begin(), ports.end(), [&](const PortId& a, const PortId& b) {
        return pci_less(pci_address(a.device), pci_address(b.device));
    });
}

Matcher::Admits Matcher::admitted_by(const std::vector<Test>& tests, Ports which) {
    // A group's entries have each been judged by this rule already.
    const auto decides_the_role = [](const Condition& c) { return c.kind == Kind::role || c.is(Kind::group); };
    if (which == Ports::all || std::ranges::any_of(tests, decides_the_role))
        return Admits::all_ports;
    if (std::ranges::none_of(tests, is_exact_name))
        return Admits::data_ports;
    const bool names_a_port = std::ranges::any_of(tests, [](const Test& test) { return test.is(Kind::port); });
    return which == Ports::declared && !names_a_port ? Admits::all_but_representors : Admits::all_ports;
}

std::vector<SelectedDevice> Matcher::run(const Selector& selector, Ports which, bool with_ports) {
    // Every command must agree on which port a GPU gets.
    const bool for_job = which == Ports::usable || selector.find(Kind::gpu) != nullptr;
    std::vector<Test> tests;
    for (const Condition& condition : selector.conditions)
        if (!condition.chooses_by_distance())
            tests.push_back(prepare(condition, for_job));
    // Every command must agree on which ports are the nearest.
    const bool by_distance = tests.size() < selector.conditions.size();
    const Admits admits = admitted_by(tests, which == Ports::all && by_distance ? Ports::data : which);

    const Condition* group = selector.find(Kind::group);
    std::vector<SelectedDevice> found;
    const auto consider = [&](SelectedDevice device) {
        if (narrow(device, tests, admits, with_ports || by_distance))
            found.push_back(std::move(device));
    };
    if (group != nullptr)
        std::ranges::for_each(members_of(*group).in_order, consider);
    else
        for (const std::string& name : devices_)
            consider({name});
    if (for_job)
        keep_usable(found);
    for (const Condition& condition : selector.conditions)
        if (condition.chooses_by_distance())
            keep_nearest(found, condition, group != nullptr);
    return found;
}

Matcher::Test Matcher::prepare(const Condition& condition, bool for_job) {
    Test test{condition};
    if (test.kind == Kind::group)
        test.members = &members_of(condition);
    if (test.kind == Kind::word && (contains(devices_, test.text) || is_device(root_, test.text)))
        return test;
    if (test.kind == Kind::word)
        test.kind = Kind::netdev;
    for (const std::string& top : links_named_by(root_, condition))
        for (std::string& link : for_job && !test.negated ? netdevs_.carrying(top) : netdevs_.beneath(top))
            test.links.push_back(std::move(link));
    return test;
}

const Matcher::Members& Matcher::members_of(const Condition& group) {
    const auto [known, is_new] = groups_.try_emplace(group.entries);
    Members& members = known->second;
    if (!is_new || !group.entries)
        return members;
    for (const Selector& entry : *group.entries) {
        for (SelectedDevice& device : match(entry, Ports::declared)) {
            const bool is_first = !members.by_device.contains(device.name);
            std::set<int>& seen = members.by_device[device.name];
            std::erase_if(device.ports, [&](int number) { return !seen.insert(number).second; });
            if (is_first || !device.ports.empty())
                members.in_order.push_back(std::move(device));
        }
    }
    return members;
}

// Leaves the ports that pass. Returns whether the device matches.
bool Matcher::narrow(SelectedDevice& device, const std::vector<Test>& tests, Admits admits, bool with_ports) {
    std::vector<const Test*> open;
    for (const Test& test : tests) {
        const std::optional<bool> verdict = decide_for_device(test, device.name);
        if (!verdict)
            open.push_back(&test);
        else if (*verdict == test.negated)
            return false;
    }
    if (open.empty() && !with_ports)
        return true;
    // A group brings its own ports.
    if (std::ranges::none_of(tests, [](const Test& test) { return test.is(Kind::group); }))
        device.ports = read_once(ports_, device.name, [&] { return list_ports(root_, device.name); });
    if (device.ports.empty())
        return open.empty();
    std::erase_if(device.ports, [&](int number) {
        const PortId port{device.name, number};
        const auto fails = [&](const Test* test) { return holds(*test, port) == test->negated; };
        if (admits == Admits::all_ports)
            return std::ranges::any_of(open, fails);
        const auto has_other_role = [&] {
            const Role role = read_once(roles_, port_name(port), [&] { return netdevs_.role_of(port); });
            return admits == Admits::data_ports ? role != Role::data : role == Role::representor;
        };
        // The role of an InfiniBand port may take reading VPD. That of another is cheaper than asking the firmware.
        if (!netdevs_.is_switchdev(device.name) && protocol_of(port) == Protocol::infiniband)
            return std::ranges::any_of(open, fails) || has_other_role();
        return has_other_role() || std::ranges::any_of(open, fails);
    });
    // The uplink of a card in switchdev mode belongs to the device, but to no port that a job can use.
    const auto names_own_link = [&](const Test* test) {
        return !test->negated && !test->links.empty() && overlap(test->links, own_links_of(device.name));
    };
    return !device.ports.empty() || (!open.empty() && std::ranges::all_of(open, names_own_link));
}

// Nothing if it depends on the port.
std::optional<bool> Matcher::decide_for_device(const Test& test, const std::string& device) {
    switch (test.kind) {
    case Kind::word:
        return test.text == device;
    case Kind::name:
        return test.text == device || glob_matches(test.text, device);
    case Kind::group:
        if (const auto member = test.members->by_device.find(device); member != test.members->by_device.end())
            return member->second.empty() ? std::optional(true) : std::nullopt;
        return false;
    case Kind::pci:
        return pci_address(device) == test.text;
    case Kind::driver:
        return fits(test.text, read_driver(root_, device));
    case Kind::board:
        return fits(test.text, root_.value(device_path(device, "board_id")));
    case Kind::numa:
        return read_numa_node(root_, device) == static_cast<int>(test.number);
    case Kind::node_guid:
        return node_guid(device) == test.number;
    case Kind::guid:
        return node_guid(device) == test.number ? std::optional(true) : std::nullopt;
    case Kind::netdev:
        return test.links.empty() || !overlap(test.links, all_links_of(device)) ? std::optional(false) : std::nullopt;
    default:
        return std::nullopt;
    }
}

bool Matcher::holds(const Test& test, const PortId& port) {
    const auto carries_link = [&] { return !test.links.empty() && overlap(links_of(port), test.links); };
    switch (test.kind) {
    case Kind::group:
        return test.members->by_device.at(port.device).contains(port.number);
    case Kind::guid:
    case Kind::port_guid:
        // An empty GID table also reads as zero.
        return test.number != 0 &&
               read_once(port_guids_, port_name(port), [&] { return read_port_guid(root_, port); }) == test.number;
    case Kind::port:
        return port.number == static_cast<int>(test.number);
    case Kind::protocol:
        return protocol_of(port) == static_cast<Protocol>(test.number);
    case Kind::state: {
        const PortState state = peek_port_state(root_, netdevs_, port);
        return (is_active(state) ? PortState::active : state) == static_cast<PortState>(test.number);
    }
    case Kind::rate:
        return test.is_rate(peek_rate(root_, netdevs_, port));
    case Kind::lid:
        return has_lid(root_, port, test.number);
    case Kind::role:
        return fits(test.text, std::string(role_name(netdevs_.role_of(port))));
    case Kind::gid:
        return has_gid_in(port, test.subnet);
    case Kind::prefix:
        return has_gid_in(port, {{test.number, 0}, 64});
    case Kind::pkey:
        return has_pkey(root_, port, static_cast<std::uint16_t>(test.number));
    case Kind::netdev:
        return carries_link();
    case Kind::address:
        return carries_link() || has_gid_in(port, test.subnet);
    default:
        return false;
    }
}

const Strings& Matcher::links_of(const PortId& port) {
    return read_once(port_links_, port_name(port), [&] { return netdevs_.links_of(port); });
}

const Strings& Matcher::own_links_of(const std::string& device) {
    return read_once(own_links_, device, [&] { return netdevs_.device_links(device); });
}

const Strings& Matcher::all_links_of(const std::string& device) {
    return read_once(all_links_, device, [&] {
        Strings links = own_links_of(device);
        for (const int number : read_once(ports_, device, [&] { return list_ports(root_, device); }))
            std::ranges::copy(links_of({device, number}), std::back_inserter(links));
        return links;
    });
}

Protocol Matcher::protocol_of(const PortId& port) {
    return read_once(protocols_, port_name(port), [&] { return read_protocol(root_, port.device, port.number); });
}

bool Matcher::has_gid_in(const PortId& port, const Subnet& subnet) {
    return std::ranges::any_of(read_once(gids_, port_name(port), [&] { return read_gids(root_, port); }),
                               [&](const GidEntry& entry) { return subnet.holds(entry.gid); });
}

void Matcher::keep_usable(std::vector<SelectedDevice>& found) {
    const auto missing_files = read_missing_device_files(root_);
    for (SelectedDevice& device : found)
        std::erase_if(device.ports, [&](int number) {
            return missing_files.contains(device.name) || read_standby_bond(root_, netdevs_, {device.name, number});
        });
}

// A GPU's Data Direct adapter comes first. A software device has no distance, and comes last.
PortIndexes Matcher::nearest(const std::vector<PortId>& candidates, const std::string& function, bool is_gpu) {
    enum class Path { direct, ordinary, none };
    std::map<std::pair<Path, Distance>, PortIndexes> by_distance;
    for (std::size_t index = 0; index < candidates.size() && tree_.place(function); ++index) {
        const std::string& adapter = pci_address(candidates[index].device);
        const auto direct = is_gpu ? data_direct_.distance(function, adapter) : std::nullopt;
        const auto distance = direct ? direct : tree_.distance(function, adapter);
        const Path path = direct ? Path::direct : distance ? Path::ordinary : Path::none;
        by_distance[{path, distance.value_or(Distance::sys)}].push_back(index);
    }
    return by_distance.empty() ? PortIndexes() : by_distance.begin()->second;
}

// It depends only on the host, so that ranks that ask separately still get different ports.
std::vector<PortId> Matcher::port_for_gpu(const std::vector<PortId>& candidates, const std::string& gpu) {
    Strings gpus = tree_.gpus_like(gpu);
    std::erase_if(gpus, [&](const std::string& each) { return !tree_.place(each); });
    const auto place = static_cast<std::size_t>(std::ranges::find(gpus, gpu) - gpus.begin());
    if (candidates.empty() || place == gpus.size())
        return {};
    std::vector<PortIndexes> choices;
    choices.reserve(gpus.size());
    for (const std::string& each : gpus)
        choices.push_back(nearest(candidates, each, true));
    Strings adapters;
    Strings cards;
    for (const PortId& port : candidates) {
        const std::string& address = adapters.emplace_back(pci_address(port.device));
        cards.push_back(address.substr(0, address.rfind('.')));
    }
    if (data_direct_.is_in_doubt(adapters))
        warn_of_unknown_pairs();
    return {candidates[assign_ports(choices, cards)[place]]};
}

void Matcher::keep_nearest(std::vector<SelectedDevice>& found, const Condition& condition, bool in_group_order) {
    std::vector<PortId> candidates = port_by_port(found);
    if (!in_group_order)
        sort_by_address(candidates);
    std::vector<PortId> chosen;
    if (condition.kind == Kind::gpu)
        chosen = port_for_gpu(candidates, condition.text);
    else
        for (const std::size_t index : nearest(candidates, condition.text, false))
            chosen.push_back(candidates[index]);
    for (SelectedDevice& device : found)
        std::erase_if(device.ports, [&](int number) {
            return contains(chosen, PortId{device.name, number}) == condition.negated;
        });
    std::erase_if(found, [](const SelectedDevice& device) { return device.ports.empty(); });
}

Strings links_named_by(const Root& root, const Condition& condition) {
    Strings links;
    if (condition.kind == Kind::word) {
        if (!is_device(root, condition.text) && root.exists(netdev_path(condition.text, "")))
            links.push_back(condition.text);
    } else if (condition.kind == Kind::netdev && !is_glob(condition.text)) {
        if (root.exists(netdev_path(condition.text, "")))
            links.push_back(condition.text);
    } else if (condition.kind == Kind::netdev) {
        links = list_netdevs(root);
        std::erase_if(links, [&](const std::string& link) { return !glob_matches(condition.text, link); });
    } else if (condition.kind == Kind::address) {
        for (const LinkAddress& address : read_link_addresses(root))
            if (condition.subnet.holds(address.subnet.address))
                links.push_back(address.link);
    }
    return links;
}

} // namespace rdma_stack
