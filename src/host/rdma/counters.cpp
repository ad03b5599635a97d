#include "host/rdma/counters.h"

namespace rdma_stack {
namespace {

constexpr CounterKind kinds[] = {
    // In counters/, on every InfiniBand port.
    {"symbol_error", 16, true},
    {"link_downed", 8, true},
    {"link_error_recovery", 8, true},
    {"port_rcv_errors", 16, true},
    {"local_link_integrity_errors", 4, true},
    {"excessive_buffer_overrun_errors", 4, true},
    {"port_rcv_remote_physical_errors", 16},
    {"port_rcv_switch_relay_errors", 16},
    {"port_rcv_constraint_errors", 8},
    {"port_xmit_constraint_errors", 8},
    {"port_xmit_discards", 16},
    {"VL15_dropped", 16},
    {.name = "port_xmit_wait", .harmless = true},
    // In hw_counters/, from mlx5.
    {"out_of_buffer"},
    {"out_of_sequence"},
    {"packet_seq_err"},
    {"implied_nak_seq_err"},
    {"local_ack_timeout_err"},
    {"rnr_nak_retry_err"},
    {"duplicate_request"},
    {"req_cqe_error"},
    {"resp_cqe_error"},
    {"rx_icrc_encapsulated"},
    {"roce_adp_retrans"},
    // From the PCI function's advanced error reporting.
    {.name = "pcie_correctable", .of_link = true},
    {.name = "pcie_uncorrectable", .of_link = true},
};

// Unlike Root::value, it tells a missing file from one that refuses to be read.
std::optional<Counter> read_counter_file(const Root& root, const std::string& path, std::string_view name) {
    const auto text = root.value(path);
    if (!text && !root.exists(path))
        return std::nullopt;
    return Counter{std::string(name), parse_number<std::uint64_t>(text.value_or(""))};
}

std::optional<Counter> read_standard_counter(const Root& root, const PortId& port, std::string_view name) {
    auto counter = read_counter_file(root, port_path(port.device, port.number, cat("counters/", name)), name);
    if (const CounterKind* kind = find_counter_kind(name); counter && kind != nullptr)
        counter->saturated = counter->value == kind->largest();
    return counter;
}

std::optional<Counter> read_driver_counter(const Root& root, const PortId& port, std::string_view name) {
    return read_counter_file(root, port_path(port.device, port.number, cat("hw_counters/", name)), name);
}

// Each file ends in a line such as "TOTAL_ERR_COR 4". A virtual function has the link of its physical function.
std::optional<Counter> read_pcie_counter(const Root& root, const std::string& device, std::string_view name) {
    std::string function = function_directory(root, device);
    if (root.exists(function + "/physfn"))
        function += "/physfn";
    std::uint64_t sum = 0;
    for (const std::string_view kind : words(name == "pcie_correctable" ? "correctable" : "nonfatal fatal")) {
        const auto text = root.value(cat(function, "/aer_dev_", kind));
        if (!text)
            return std::nullopt;
        const std::size_t label = text->rfind("TOTAL_ERR_");
        const auto parts = words(label == std::string::npos ? "" : std::string_view(*text).substr(label));
        const auto total = parse_number<std::uint64_t>(parts.size() == 2 ? parts[1] : "");
        if (!total)
            return Counter{std::string(name)};
        sum += *total;
    }
    return Counter{std::string(name), sum};
}

bool is_pcie_counter(std::string_view name) {
    return name == "pcie_correctable" || name == "pcie_uncorrectable";
}

void add(Counters& counters, std::optional<Counter> counter) {
    if (counter)
        counters.push_back(std::move(*counter));
}

} // namespace

std::span<const CounterKind> known_counters() {
    return kinds;
}

const CounterKind* find_counter_kind(std::string_view name) {
    const auto* found = std::ranges::find(kinds, name, &CounterKind::name);
    return found == std::end(kinds) ? nullptr : found;
}

std::string_view counter_base_name(std::string_view name) {
    return name.substr(0, name.find(':'));
}

std::optional<Counter> read_port_counter(const Root& root, const PortId& port, std::string_view name) {
    if (is_pcie_counter(name))
        return read_pcie_counter(root, port.device, name);
    if (auto counter = read_standard_counter(root, port, name))
        return counter;
    return read_driver_counter(root, port, name);
}

Counters read_narrow_link_counters(const Root& root, const PortId& port) {
    Counters counters;
    if (root.exists(port_path(port.device, port.number, "counters")))
        for (const CounterKind& kind : kinds)
            if (kind.of_link && kind.bits != 0)
                add(counters, read_standard_counter(root, port, kind.name));
    return counters;
}

Counters read_carrier_counters(const Root& root, Netdevs& netdevs, const std::string& link) {
    Counters counters;
    if (!is_bond(root, link))
        add(counters, read_counter_file(root, netdev_path(link, carrier_counter), carrier_counter));
    else
        for (const std::string& member : netdevs.lowers(link))
            add(counters, read_counter_file(root, netdev_path(member, carrier_counter),
                                            cat(carrier_counter, ':', printable(member))));
    return counters;
}

Counters read_error_counters(const Root& root, const PortId& port) {
    const Strings standard = root.list(port_path(port.device, port.number, "counters"));
    const Strings of_driver = root.list(port_path(port.device, port.number, "hw_counters"));
    Counters counters;
    for (const CounterKind& kind : kinds) {
        if (kind.harmless)
            continue;
        if (contains(standard, kind.name))
            add(counters, read_standard_counter(root, port, kind.name));
        else if (contains(of_driver, kind.name))
            add(counters, read_driver_counter(root, port, kind.name));
        else if (is_pcie_counter(kind.name))
            add(counters, read_pcie_counter(root, port.device, kind.name));
    }
    return counters;
}

} // namespace rdma_stack
