#include "config/values.h"

#include "base/error.h"
#include "config/format.h"
#include "config/ini.h"
#include "host/modules/modules.h"
#include "host/system/hostname.h"

namespace rdma_stack {
namespace {

bool has_only(std::string_view word, std::string_view punctuation) {
    return lower(word).find_first_not_of(cat("abcdefghijklmnopqrstuvwxyz0123456789", punctuation)) == std::string::npos;
}

void refuse_entry_code(std::string_view value) {
    if (format_uses(value, 'i'))
        throw InputError("%i is an entry's place in a group, so it can stand only in a [group] section");
}

} // namespace

void refuse_value(std::string_view expected, std::string_view found) {
    throw InputError(cat("expected ", expected, ", found ", found.empty() ? "nothing" : quote(found.substr(0, 60))));
}

std::string parse_format(const std::string& value, bool in_group) {
    if (!in_group)
        refuse_entry_code(value);
    if (const auto cause = format_error(with_entry(value, 0)))
        throw InputError(*cause);
    return value;
}

std::string parse_hostname(const std::string& value) {
    if (!value.empty() && !is_valid_hostname(value))
        throw InputError(cat(quote(value), " is no host name; use letters, digits, hyphens and dots"));
    if (!value.empty() && is_placeholder(value))
        throw InputError(cat(quote(value), " is never published; leave hostname out to use the host's own name"));
    return value;
}

bool parse_boolean(const std::string& value, std::string_view expected) {
    if (contains(words("yes true on 1"), lower(value)))
        return true;
    if (contains(words("no false off 0"), lower(value)))
        return false;
    refuse_value(expected, value);
}

std::optional<bool> parse_boolean_or_auto(const std::string& value) {
    return lower(value) == "auto" ? std::nullopt : std::optional(parse_boolean(value, "yes, no or auto"));
}

Strings parse_list(const std::string& value, std::string_view punctuation, std::string_view what) {
    Strings list;
    for (const std::string_view word : words(value, " \t,")) {
        if (word.starts_with('-') || !has_only(word, punctuation))
            throw InputError(
                cat(quote(word.substr(0, 60)), " is no ", what, "; use letters, digits and ", punctuation));
        list.emplace_back(word);
    }
    return list;
}

Strings parse_modules(const std::string& value) {
    Strings modules = parse_list(value, "_-", "module name");
    for (std::string& name : modules)
        name = module_name(name);
    return modules;
}

std::string parse_word(std::string_view value, std::string_view what, std::size_t most_size) {
    if (value.empty() || !has_only(value, "_-.") || !has_only(value.substr(0, 1), "_"))
        refuse_value(cat(what, " of letters, digits and _-."), value);
    if (value.size() > most_size)
        throw InputError(cat(quote(value.substr(0, 60)), " is longer than the ", most_size, " characters of ", what));
    return std::string(value);
}

std::string parse_device_name(std::string_view value, bool in_group) {
    if (!in_group)
        refuse_entry_code(value);
    parse_word(with_entry(value, 0), "a device name", max_device_name_size);
    return std::string(value);
}

std::string parse_soft_type(const std::string& value) {
    if (lower(value) != "rxe" && lower(value) != "siw")
        refuse_value("rxe or siw", value);
    return lower(value);
}

// Also as configfs and cma_roce_mode spell it.
RoceMode parse_roce_mode(const std::string& value) {
    const std::string mode = join(words(lower(value)), "");
    if (contains(words("v1 1 rocev1 ib/rocev1"), mode))
        return RoceMode::v1;
    if (!contains(words("v2 2 rocev2"), mode))
        refuse_value("v1 or v2", value);
    return RoceMode::v2;
}

Trust parse_trust(const std::string& value) {
    if (lower(value) != "dscp" && lower(value) != "pcp")
        refuse_value("dscp or pcp", value);
    return lower(value) == "dscp" ? Trust::dscp : Trust::pcp;
}

int parse_byte(const std::string& value) {
    const auto number = lower(value).starts_with("0x") ? parse_hex(value) : parse_number<std::uint32_t>(value);
    if (!number || *number > 255)
        refuse_value("a number from 0 to 255", value);
    return static_cast<int>(*number);
}

std::uint8_t parse_priorities(const std::string& value) {
    constexpr std::string_view expected = "priorities from 0 to 7, such as 3 or 3 4, or none";
    const auto list = words(value, " \t,");
    if (lower(value) == "none")
        return 0;
    if (list.empty())
        refuse_value(expected, value);
    unsigned mask = 0;
    for (const std::string_view word : list) {
        const auto priority = parse_number<std::uint8_t>(word);
        if (!priority || *priority > 7)
            refuse_value(expected, word);
        if ((mask >> *priority & 1) != 0)
            throw InputError(cat("priority ", word, " is listed twice; mlnx_qos's 0,0,0,1,0,0,0,0 is pfc = 3 here"));
        mask |= 1U << *priority;
    }
    return static_cast<std::uint8_t>(mask);
}

std::string parse_machine(const std::string& value) {
    if (value.empty())
        refuse_value("the text of, or a glob for, /sys/class/dmi/id/product_name", value);
    return value;
}

std::vector<Selector> parse_entries(const std::string& value) {
    const auto list = words(value);
    if (list.size() > max_entries)
        throw InputError(cat("ports has more than the limit of ", max_entries, " entries"));
    std::vector<Selector> entries;
    for (std::string_view word : list) {
        // A comma before a space only separates.
        word = without_quotes(word.substr(0, word.find_last_not_of(',') + 1));
        if (!word.empty() && is_comma_list(entries.emplace_back(parse_selector(word))))
            throw InputError(cat(quote(word.substr(0, 60)), " can never match, as commas join conditions for one port; "
                                                            "use spaces between the entries"));
    }
    if (entries.empty())
        throw InputError("ports is empty; list a selector for each rail, as in ports = 0000:18:00.0 0000:40:00.0");
    return entries;
}

std::size_t parse_count(const std::string& value) {
    const auto count = parse_number<std::uint16_t>(value);
    if (!count || *count == 0)
        refuse_value("a number of ports", value);
    return *count;
}

double parse_least_rate(const std::string& value) {
    const auto gbps = parse_gbps(value);
    if (!gbps)
        refuse_value("a rate in Gb/s, such as 400", value);
    return *gbps;
}

// Also as sysfs, lspci and check print it, and as a generation.
PcieLink parse_pcie(const std::string& value) {
    constexpr std::string_view expected = "a PCIe speed and width, such as 32GT/s x16";
    constexpr double speeds[] = {2.5, 5, 8, 16, 32, 64, 128};
    constexpr int widths[] = {1, 2, 4, 8, 12, 16, 32};
    const std::string plain = lower(value);
    auto parts = words(plain, " \t,");
    std::erase_if(parts, [](std::string_view word) { return contains(words("pcie speed width at"), word); });
    PcieLink link;
    for (std::size_t i = 0; i < parts.size(); ++i) {
        std::string word(parts[i]);
        if (i + 1 < parts.size() && (parts[i + 1] == "gt/s" || word == "gen" || word == "x"))
            word += parts[++i];
        const int lanes = word.starts_with('x') ? parse_number<int>(word.substr(1)).value_or(0) : 0;
        double speed = word.ends_with("gt/s") ? parse_decimal(word.substr(0, word.size() - 4)).value_or(0) : 0;
        if (const auto generation = parse_number<std::size_t>(word.starts_with("gen") ? word.substr(3) : ""))
            speed = *generation - 1 < std::size(speeds) ? speeds[*generation - 1] : 0;
        if (contains(widths, lanes) && link.lanes == 0)
            link.lanes = lanes;
        else if (contains(speeds, speed) && link.speed == 0)
            link.speed = speed;
        else
            refuse_value(expected, value);
    }
    if (parts.empty())
        refuse_value(expected, value);
    return link;
}

int parse_mtu(const std::string& value) {
    const auto mtu = parse_number<std::uint16_t>(value);
    if (!mtu || *mtu == 0)
        refuse_value("a number of bytes, such as 4200", value);
    return *mtu;
}

bool parse_acs(const std::string& value) {
    if (parse_boolean(value, "off"))
        throw InputError("acs can only be declared off; leave it out where ACS is needed");
    return false;
}

std::string pcie_text(const PcieLink& link) {
    const std::string speed = link.speed == 0 ? "" : format_gbps(link.speed) + "GT/s";
    return std::string(trim(link.lanes == 0 ? speed : cat(speed, " x", link.lanes)));
}

} // namespace rdma_stack
