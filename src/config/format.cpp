#include "config/format.h"

#include "host/system/hostname.h"

namespace rdma_stack {
namespace {

constexpr std::string_view codes = "hHdpgn%";
constexpr std::size_t shortest_host = 8;

// A double quote would break ibnetdiscover's output.
bool is_allowed(char c) {
    return is_printable(c) && c != '"';
}

// Hosts of one cluster mostly differ at the end. No dots mark the cut, since readers take a dot for the domain's start.
std::string without_middle(std::string_view text, std::size_t size) {
    if (text.size() <= size)
        return std::string(text);
    const std::size_t tail = size / 2;
    return cat(text.substr(0, size - tail - 1), '~', text.substr(text.size() - tail));
}

// A full name keeps as much of the host as it can: that is the part that tells machines apart.
std::string fit_host(std::string_view host, std::size_t size) {
    if (host.size() <= size)
        return std::string(host);
    const std::string_view name = short_name(host);
    if (name.size() + 3 > size)
        return without_middle(name, size);
    return cat(name, without_middle(host.substr(name.size()), size - name.size()));
}

std::string expand(std::string_view format, const FormatFields& fields, std::size_t host_size) {
    std::string text;
    for (std::size_t i = 0; i < format.size(); ++i) {
        if (format[i] != '%' || i + 1 == format.size()) {
            text += format[i];
            continue;
        }
        switch (format[++i]) {
        case 'h':
            text += as_word(fit_host(short_name(fields.host), host_size));
            break;
        case 'H':
            text += as_word(fit_host(fields.host, host_size));
            break;
        case 'd':
            text += as_word(std::string(fields.device));
            break;
        case 'p':
            text += fields.pci_address;
            break;
        case 'g':
            text += fields.guid;
            break;
        case 'n':
            text += std::to_string(fields.number);
            break;
        default:
            text += format[i];
        }
    }
    return text;
}

} // namespace

std::optional<std::string> format_error(std::string_view format) {
    if (trim(format).empty())
        return "the format is empty; the default is %h %d";
    std::size_t least_size = 0;
    for (std::size_t i = 0; i < format.size(); ++i, ++least_size) {
        if (!is_allowed(format[i]))
            return cat("the format has ", quote(format.substr(i, 1)), "; use printable ASCII without double quotes");
        if (format[i] == '%' && (++i == format.size() || !contains(codes, format[i])))
            return cat("unknown code ", quote(format.substr(i - 1, 2)),
                       "; the codes are %h %H %d %p %g %n and %%, and %i in a group");
    }
    if (least_size > max_description_size)
        return cat("the format is longer than the ", max_description_size, " bytes that a description can hold");
    return std::nullopt;
}

bool format_uses(std::string_view format, char code) {
    for (std::size_t i = 0; i + 1 < format.size(); ++i)
        if (format[i] == '%' && format[++i] == code)
            return true;
    return false;
}

std::string with_entry(std::string_view format, std::size_t entry) {
    std::string text;
    for (std::size_t i = 0; i < format.size(); ++i) {
        const std::string_view part = format.substr(i, format[i] == '%' ? 2 : 1);
        text += part == "%i" ? cat(entry) : std::string(part);
        i += part.size() - 1;
    }
    return text;
}

Formatted expand_format(std::string_view format, const FormatFields& fields) {
    std::size_t host_size = fields.host.size();
    Formatted result{expand(format, fields, host_size)};
    result.shortened = result.text.size() > max_description_size;
    while (result.text.size() > max_description_size && host_size > shortest_host)
        result.text = expand(format, fields, host_size = std::min(host_size - 1, max_description_size));
    if (result.text.size() > max_description_size)
        result.text = without_middle(result.text, max_description_size);
    return result;
}

std::string as_word(std::string name) {
    for (char& c : name)
        if (!is_allowed(c) || c == ' ')
            c = '_';
    return name;
}

} // namespace rdma_stack
