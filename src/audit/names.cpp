#include "audit/names.h"

#include "audit/cursor.h"
#include "base/text.h"

#include <algorithm>
#include <array>
#include <span>

namespace rdma_stack::audit {
namespace {

using Words = std::span<const std::string_view>;

constexpr auto vendors = std::to_array<std::string_view>(
    {"mellanox", "nvidia",   "qlogic", "pathscale", "silverstorm", "intel", "cornelis", "voltaire",
     "topspin",  "cisco",    "hp",     "hpe",       "ibm",         "sun",   "oracle",   "bull",
     "huawei",   "broadcom", "emulex", "chelsio",   "marvell",     "amd"});

// A generation may follow: ConnectX6, ConnectX-7, InfiniHostEx.
constexpr auto products = std::to_array<std::string_view>(
    {"connectx", "connectib", "connect-ib", "infinihost", "bluefield", "infinipath", "truescale", "omni-path"});

constexpr auto hardware_words = std::to_array<std::string_view>(
    {"hca", "hfi", "infiniband", "ib", "opa", "adapter", "roce", "sdr", "ddr", "qdr", "fdr", "edr", "hdr", "ndr"});

constexpr auto company_words =
    std::to_array<std::string_view>({"technologies", "corporation", "communications", "networks", "inc."});

// The defaults of drivers that name no vendor.
constexpr auto driver_texts =
    std::to_array<std::string_view>({"rxe", "software iwarp stack", "elastic rdma(iwarp) stack"});

constexpr auto switch_products =
    std::to_array<std::string_view>({"infiniscale", "switchx", "switchib", "switch-ib", "quantum"});

// What the kernel's drivers, udev and openibd call a device, up to its first digit.
constexpr auto numbered_device_stems = std::to_array<std::string_view>({"hca-", "mthca", "qib", "ipath"});
constexpr auto other_device_stems = std::to_array<std::string_view>({"mlx", "hfi", "ibp", "ibs", "opap"});

bool is_one_of(std::string_view word, Words words) {
    return contains(words, lower(word));
}

bool begins_with_one_of(std::string_view word, Words words) {
    return std::ranges::any_of(words, [&](std::string_view start) { return Cursor(word).at(start); });
}

bool is_device_name(std::string_view word) {
    const std::size_t digit = word.find_first_of("0123456789");
    const std::string_view stem = word.substr(0, digit);
    // A host may be called mlx01 or ibs01, but those devices' names go on: mlx5_0, ibp59s0.
    if (is_one_of(stem, other_device_stems))
        return word.find_first_of("_sf", digit) != std::string_view::npos;
    return digit < word.size() && is_one_of(stem, numbered_device_stems);
}

// MT4123, MT25408
bool is_part_number(std::string_view word) {
    return word.size() >= 6 && word.size() <= 7 && Cursor(word).at("mt") &&
           std::ranges::all_of(word.substr(2), is_digit);
}

// HCA, HCA400, DDR-HCAe, but not HCA-1.
bool is_hardware_word(std::string_view word) {
    return is_one_of(word, hardware_words) || is_one_of(word, vendors) || is_one_of(word, company_words) ||
           begins_with_one_of(word, products) || is_part_number(word) ||
           (word.find("HCA") != std::string_view::npos && !is_device_name(word));
}

} // namespace

// A host may be called intel or bluefield, so one word proves nothing: the rest must be about hardware too.
bool is_factory_text(std::string_view description) {
    const auto all = words(description);
    if (all.empty() || (all.size() == 2 && is_device_name(all[1])))
        return false;
    if (is_one_of(description, driver_texts))
        return true;
    const std::string_view first = all.front();
    if (all.size() == 1)
        return first.starts_with("ConnectX") || (first.starts_with("MT") && is_part_number(first));

    if (is_part_number(first) || is_one_of(first, vendors) || begins_with_one_of(first, products) ||
        is_one_of(first, hardware_words))
        return std::any_of(all.begin() + 1, all.end(), is_hardware_word);
    // Someone has put a host name before the factory text.
    if (is_part_number(all[1]))
        return false;
    // A vendor or a product that is not listed here.
    const bool ends_in_kind = is_one_of(all.back(), hardware_words) && is_one_of(all[all.size() - 2], hardware_words);
    return is_one_of(all.back(), company_words) || (ends_in_kind && std::ranges::none_of(first, is_digit));
}

std::string_view host_word(std::string_view description) {
    Cursor rest(description);
    const std::string_view first = rest.take_word();
    const std::string_view second = rest.take_word();
    // In "qib1 qib0" the first is a host after all.
    return is_device_name(first) && !is_device_name(second) ? second : first;
}

std::string_view rail_word(std::string_view description, std::string_view host) {
    const std::size_t gap = description.find_last_of(" \t");
    if (gap == std::string_view::npos)
        return {};
    const std::string_view last = description.substr(gap + 1);
    return last == host ? Cursor(description).take_word() : last;
}

bool is_aggregation_node(std::string_view description) {
    return description.find("Aggregation Node") != std::string_view::npos;
}

Kind kind_from_description(std::string_view description) {
    // NVIDIA's managed switches: MF0;NAME:MODEL/U1, with /RT for the router in one and /GW for the gateway.
    if (description.starts_with("MF0;")) {
        if (description.ends_with("/RT"))
            return Kind::router;
        return description.ends_with("/GW") ? Kind::adapter : Kind::fabric_switch;
    }
    if (description.ends_with("Technologies"))
        for (const std::string_view word : words(description))
            if (begins_with_one_of(word, switch_products))
                return Kind::fabric_switch;
    return Kind::adapter;
}

} // namespace rdma_stack::audit
