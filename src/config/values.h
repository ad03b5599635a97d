#pragma once

#include "config/config.h"

// The values of the configuration's keys. Each parser throws InputError with the cause.
namespace rdma_stack {

// Of one group, with those of the groups in it, which could otherwise multiply without bound.
inline constexpr std::size_t max_entries = 4096;

[[noreturn]] void refuse_value(std::string_view expected, std::string_view found);

std::string parse_format(const std::string& value, bool in_group);
std::string parse_hostname(const std::string& value);
bool parse_boolean(const std::string& value, std::string_view expected = "yes or no");
std::optional<bool> parse_boolean_or_auto(const std::string& value);
// Words of letters, digits and the given punctuation.
Strings parse_list(const std::string& value, std::string_view punctuation, std::string_view what);
Strings parse_modules(const std::string& value);

// Of a group or a network interface.
std::string parse_word(std::string_view value, std::string_view what, std::size_t most_size);
// In a group it may hold %i.
std::string parse_device_name(std::string_view value, bool in_group);
std::string parse_soft_type(const std::string& value);
RoceMode parse_roce_mode(const std::string& value);
Trust parse_trust(const std::string& value);
int parse_byte(const std::string& value);
std::uint8_t parse_priorities(const std::string& value);

std::string parse_machine(const std::string& value);
std::vector<Selector> parse_entries(const std::string& value);
std::size_t parse_count(const std::string& value);
double parse_least_rate(const std::string& value);
PcieLink parse_pcie(const std::string& value);
int parse_mtu(const std::string& value);
bool parse_acs(const std::string& value);

// As parse_pcie() reads it: 32GT/s x16
std::string pcie_text(const PcieLink& link);

} // namespace rdma_stack
