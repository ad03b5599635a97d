#include "audit/names.h"

#include "audit/cursor.h"
#include "base/text.h"

#include <algorithm>
#include <span>
#include <utility>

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

bool begins_with(std::string_view text, std::string_view lower) {
    return Cursor(text).take(lower);
}

inline bool is_one_of(std::string_view word, Words words) {
    for (const std::string_view known : words)
        if (word.size() == known.size() && begins_with(word, known))
            return true;
    return false;
}

bool begins_with_one_of(std::string_view word, Words words) {
    return std::ranges::any_of(words, [&](auto lower) { return begins_with(word, lower); });
}

[[gnu::flatten]] bool is_device_name(std::string_view word) {
    const auto digit =
        static_cast<std::size_t>(std::ranges::find_if(word, [](char c) { return is_digit(c); }) - word.begin());
    const std::string_view stem = word.substr(0, digit);
    // A host may be called mlx01 or ibs01, but those devices' names go on: mlx5_0, ibp59s0.
    if (is_one_of(stem, other_device_stems))
        return word.find_first_of("_sf", digit) != std::string_view::npos;
    return digit < word.size() && is_one_of(stem, numbered_device_stems);
}

// MT4123, MT25408
bool is_part_number(std::string_view word) {
    return word.size() >= 6 && word.size() <= 7 && begins_with(word, "mt") &&
           std::ranges::all_of(word.substr(2), is_digit);
}

// HCA, HCA400, DDR-HCAe, but not HCA-1.
bool is_hardware_word(std::string_view word) {
    return is_one_of(word, hardware_words) || is_one_of(word, vendors) || is_one_of(word, company_words) ||
           begins_with_one_of(word, products) || is_part_number(word) ||
           (word.find("HCA") != std::string_view::npos && !is_device_name(word));
}

} // namespace

std::string_view take_word(std::string_view& text) {
    text = Cursor(text).rest();
    std::size_t length = 0;
    while (length < text.size() && static_cast<unsigned char>(text[length]) > ' ')
        ++length;
    const std::string_view word = text.substr(0, length);
    text.remove_prefix(word.size());
    return word;
}

// A host may be called intel or bluefield, so one word proves nothing: the rest must be about hardware too.
bool is_factory_text(std::string_view description) {
    std::string_view rest = description;
    const std::string_view first = take_word(rest);
    std::string_view second = take_word(rest);
    if (!second.empty() && rest.empty() && is_device_name(second))
        return false;
    if (is_one_of(description, driver_texts))
        return true;
    if (second.empty())
        return first.starts_with("ConnectX") || (first.starts_with("MT") && is_part_number(first));

    const bool starts_like_a_product = is_part_number(first) || is_one_of(first, vendors) ||
                                       begins_with_one_of(first, products) || is_one_of(first, hardware_words);
    bool about_hardware = false;
    std::string_view before_last;
    std::string_view last = first;
    for (std::string_view word = second; !word.empty(); word = take_word(rest)) {
        about_hardware = about_hardware || is_hardware_word(word);
        before_last = std::exchange(last, word);
    }
    if (starts_like_a_product)
        return about_hardware;
    // Someone has put a host name before the factory text.
    if (is_part_number(second))
        return false;
    // A vendor or a product that is not listed here.
    const bool ends_in_kind = is_one_of(last, hardware_words) && is_one_of(before_last, hardware_words);
    return is_one_of(last, company_words) || (ends_in_kind && std::ranges::none_of(first, is_digit));
}

[[gnu::flatten]] std::string_view host_word(std::string_view description) {
    std::string_view word = take_word(description);
    if (!is_device_name(word))
        return word;
    const std::string_view second = take_word(description);
    // In "qib1 qib0" the first is a host after all.
    return is_device_name(second) ? word : second;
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
        for (std::string_view word = take_word(description); !word.empty(); word = take_word(description))
            if (begins_with_one_of(word, switch_products))
                return Kind::fabric_switch;
    return Kind::adapter;
}

} // namespace rdma_stack::audit
