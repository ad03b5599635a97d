#include "host/pci/data_direct.h"

#include "base/lock.h"
#include "base/read_once.h"
#include "host/pci/pci.h"

namespace rdma_stack {
namespace {

constexpr const char* no_partner = "none";

bool is_mellanox(const Root& root, const std::string& address) {
    return root.value(function_path(address, "vendor")) == "0x15b3";
}

std::string note_path(std::string_view adapter) {
    return cat(run_directory, "/data-direct/", adapter);
}

std::size_t byte_at(std::string_view bytes, std::size_t index) {
    return static_cast<unsigned char>(bytes[index]);
}

// Each item before the end has a tag of 0x80 or more, and a length of two bytes.
std::string_view read_only_fields(std::string_view vpd) {
    while (vpd.size() >= 3 && byte_at(vpd, 0) >= 0x80) {
        const std::string_view item = vpd.substr(3, byte_at(vpd, 1) | byte_at(vpd, 2) << 8);
        if (byte_at(vpd, 0) == 0x90)
            return item;
        vpd.remove_prefix(3 + item.size());
    }
    return {};
}

} // namespace

std::string vpd_field(std::string_view vpd, std::string_view keyword) {
    // Each has a keyword of two letters, and a length of one byte.
    for (std::string_view fields = read_only_fields(vpd); fields.size() >= 3;) {
        const std::string_view value = fields.substr(3, byte_at(fields, 2));
        if (fields.starts_with(keyword))
            return std::string(trim(value));
        fields.remove_prefix(3 + value.size());
    }
    return "";
}

const Strings& DataDirect::functions() {
    if (!functions_) {
        functions_ = list_pci_functions(root_);
        std::erase_if(*functions_, [&](const std::string& address) {
            return root_.value(function_path(address, "device")) != "0x2100" || !is_mellanox(root_, address);
        });
    }
    return *functions_;
}

std::optional<std::string> DataDirect::partner_in_vpd(const std::string& adapter) {
    const auto identity = [&](const std::string& address) {
        return read_once(identities_, address, [&] {
            const std::string vpd = root_.read(function_path(address, "vpd")).value_or("");
            return vpd.empty() ? std::nullopt : std::optional(vpd_field(vpd, "V3"));
        });
    };
    if (functions().empty())
        return "";
    const auto own = identity(adapter);
    bool all_read = own.has_value();
    for (const std::string& function : functions()) {
        if (identity(function).value_or("").empty())
            all_read = false;
        else if (identity(function) == own)
            return function;
    }
    return all_read ? std::optional<std::string>("") : std::nullopt;
}

const std::optional<std::string>& DataDirect::partner_of(const std::string& adapter) {
    return read_once(partners_, adapter, [&]() -> std::optional<std::string> {
        const std::string physical = root_.link_name(function_path(adapter, "physfn")).value_or(adapter);
        if (!is_mellanox(root_, physical))
            return "";
        if (const auto noted = root_.value(note_path(physical)))
            return *noted == no_partner ? "" : *noted;
        return partner_in_vpd(physical);
    });
}

std::optional<Distance> DataDirect::distance(const std::string& gpu, const std::string& adapter) {
    const auto found = tree_.distance(gpu, partner_of(adapter).value_or(""));
    return found && *found <= Distance::pxb ? found : std::nullopt;
}

bool DataDirect::is_in_doubt(const Strings& adapters) {
    if (std::ranges::all_of(adapters, [&](const std::string& adapter) { return partner_of(adapter).has_value(); }))
        return false;
    Strings unpaired = functions();
    for (const std::string& adapter : adapters)
        std::erase(unpaired, partner_of(adapter).value_or(""));
    return !unpaired.empty();
}

void DataDirect::note(const std::string& adapter) {
    if (!is_mellanox(root_, adapter) || root_.exists(note_path(adapter)))
        return;
    if (const auto partner = partner_in_vpd(adapter)) {
        root_.make_directory(note_path(""));
        root_.replace(note_path(adapter), cat(partner->empty() ? no_partner : *partner, '\n'));
    }
}

} // namespace rdma_stack
