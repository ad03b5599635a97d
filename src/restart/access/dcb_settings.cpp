#include "restart/access/dcb_settings.h"

#include "base/error.h"
#include "base/retry.h"
#include "restart/access/generic_netlink.h"
#include "settings/dcb_drivers.h"

namespace rdma_stack {
namespace {

constexpr const char* mode_key = "DCB DCBX mode";
constexpr const char* ets_key = "DCB ETS";
constexpr const char* pfc_key = "DCB PFC";
constexpr const char* buffers_key = "DCB buffers";

// In the order to write them. ice changes ETS and PFC with its APP table, bnxt takes PFC only after ETS, and mlx5
// sizes its buffers by PFC.
constexpr std::pair<uint16_t, const char*> writable_parts[] = {
    {DCB_ATTR_IEEE_APP_TABLE, app_table_key}, {DCB_ATTR_IEEE_ETS, ets_key}, {DCB_ATTR_IEEE_MAXRATE, "DCB maxrate"},
    {DCB_ATTR_IEEE_QCN, "DCB QCN"},           {DCB_ATTR_IEEE_PFC, pfc_key}, {DCB_ATTR_DCB_BUFFER, buffers_key}};
constexpr uint16_t passing_parts[] = {DCB_ATTR_IEEE_PEER_ETS, DCB_ATTR_IEEE_PEER_PFC, DCB_ATTR_IEEE_PEER_APP,
                                      DCB_ATTR_IEEE_QCN_STATS};

// These three leave out counters, padding, and what the card can do, which a new driver may see otherwise.
std::string lasting_bytes(ieee_ets ets) {
    ets.ets_cap = 0;
    return bytes_of(ets);
}

std::string lasting_bytes(const ieee_pfc& pfc) {
    std::string bytes(sizeof pfc, '\0');
    bytes[offsetof(ieee_pfc, pfc_en)] = static_cast<char>(pfc.pfc_en);
    bytes[offsetof(ieee_pfc, mbc)] = static_cast<char>(pfc.mbc);
    return bytes.replace(offsetof(ieee_pfc, delay), sizeof pfc.delay, bytes_of(pfc.delay));
}

std::string lasting_bytes(dcbnl_buffer buffers) {
    buffers.total_size = 0;
    return bytes_of(buffers);
}

AppEntries app_entries(std::string_view bytes) {
    AppEntries entries;
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(dcb_app))
        entries.push_back(from_bytes<dcb_app>(bytes.substr(at)));
    return entries;
}

Parameters read_dcb_settings(const std::string& link) {
    const Dcb dcb = read_dcb(link);
    Parameters settings;
    for (const Attributes::Item& item : dcb.all.items()) {
        const auto known = std::ranges::find(writable_parts, item.id(), &std::pair<uint16_t, const char*>::first);
        if (known != std::end(writable_parts))
            settings[known->second] = item.value;
        else if (!contains(passing_parts, item.id()))
            settings[cat(dcb_key_prefix, "attribute ", item.id())] = item.value;
    }
    settings[app_table_key] = app_table_bytes(dcb.entries);
    if (dcb.ets)
        settings[ets_key] = lasting_bytes(*dcb.ets);
    if (dcb.pfc)
        settings[pfc_key] = lasting_bytes(*dcb.pfc);
    if (settings.contains(buffers_key))
        settings[buffers_key] = lasting_bytes(from_bytes<dcbnl_buffer>(settings[buffers_key]));
    if (dcb.negotiator)
        settings[mode_key] = cat(int{*dcb.negotiator});
    return settings;
}

std::optional<uint8_t> negotiator_in(const Parameters& settings) {
    return settings.contains(mode_key) ? parse_number<uint8_t>(settings.at(mode_key)) : std::nullopt;
}

void lay_over(const DcbPlan& plan, Parameters& settings) {
    if (plan.entries)
        settings[app_table_key] = app_table_bytes(*plan.entries);
    if (plan.ets)
        settings[ets_key] = lasting_bytes(*plan.ets);
    if (plan.pfc)
        settings[pfc_key] = lasting_bytes(*plan.pfc);
}

} // namespace

std::string app_table_bytes(const AppEntries& entries) {
    Strings parts;
    for (const dcb_app& entry : entries)
        parts.push_back(bytes_of(entry));
    std::ranges::sort(parts);
    return join(parts, "");
}

std::string with_listed_code_points(const std::string& saved_table, const std::string& table_now) {
    constexpr std::size_t code_points = 64;
    const auto is_other = [](const dcb_app& entry) { return entry.selector != IEEE_8021QAZ_APP_SEL_DSCP; };
    AppEntries entries = app_entries(saved_table), mapped = entries, listed = app_entries(table_now);
    std::erase_if(mapped, is_other);
    std::erase_if(listed, is_other);
    if (mapped.empty() || listed.size() != code_points)
        return saved_table;
    for (const dcb_app& entry : listed)
        if (std::ranges::count(mapped, entry.protocol, &dcb_app::protocol) == 0)
            entries.push_back(entry);
    return app_table_bytes(entries);
}

void add_dcb_settings(Link& port) {
    try {
        port.driver_settings.merge(read_dcb_settings(port.name));
    } catch (const Error& error) {
        if (error.code() != EOPNOTSUPP)
            throw;
    }
}

Parameters with_declared_dcb(const Link& port, Parameters saved, const DeviceSettings& declared) {
    if (!saved.contains(app_table_key) || (!declared.trust && !declared.pfc))
        return saved;
    // The card as it would be with all that was saved.
    Dcb dcb = read_dcb(port.name);
    dcb.entries = app_entries(saved[app_table_key]);
    std::ranges::sort(dcb.entries, {}, &dcb_app::protocol);
    if (dcb.ets && saved.contains(ets_key)) {
        const uint8_t classes = dcb.ets->ets_cap;
        dcb.ets = from_bytes<ieee_ets>(saved[ets_key]);
        dcb.ets->ets_cap = classes;
    }
    if (dcb.pfc && saved.contains(pfc_key)) {
        const uint8_t lossless_classes = dcb.pfc->pfc_cap;
        dcb.pfc = from_bytes<ieee_pfc>(saved[pfc_key]);
        dcb.pfc->pfc_cap = lossless_classes;
    }
    if (declared.trust && trust_of(dcb) != declared.trust && other_owner_of_trust(dcb).empty())
        lay_over(plan_trust(dcb, *declared.trust), saved);
    if (declared.pfc && dcb.pfc && dcb.pfc->pfc_en != *declared.pfc && other_owner_of_pfc(dcb).empty()) {
        lay_over(plan_pfc(dcb, static_cast<uint8_t>(*declared.pfc)), saved);
        // mlx5 sizes them by PFC, and the old ones might leave a lossless priority no headroom.
        if (dcb.all.has(DCB_ATTR_DCB_BUFFER))
            saved[buffers_key] = lasting_bytes(from_bytes<dcbnl_buffer>(dcb.all.raw(DCB_ATTR_DCB_BUFFER)));
    }
    return saved;
}

bool is_negotiated_by_firmware(const Parameters& settings, std::string_view key) {
    const Dcb dcb{.negotiator = negotiator_in(settings)};
    if (key == app_table_key)
        return !other_owner_of_trust(dcb).empty();
    return (key == ets_key || key == pfc_key || key == buffers_key) && !other_owner_of_pfc(dcb).empty();
}

void write_dcb_settings(const Link& port, const Parameters& wanted, Strings& errors) {
    if (!wanted.contains(app_table_key))
        return;
    Parameters now = read_dcb_settings(port.name);
    const bool is_mlx5 = read_dcb(port.name).driver.starts_with("mlx5");
    // One write may change another part.
    const auto write_if_wrong = [&](const char* key, const std::function<void(const std::string&)>& write) {
        if (!wanted.contains(key) || now[key] == wanted.at(key) || is_negotiated_by_firmware(now, key))
            return;
        attempt(errors, [&] { write(wanted.at(key)); });
        now = read_dcb_settings(port.name);
    };
    write_if_wrong(mode_key,
                   [&](const std::string&) { write_negotiator(port.name, negotiator_in(wanted).value_or(0)); });
    for (const auto& part : writable_parts) {
        write_if_wrong(part.second, [&](const std::string& value) {
            if (part.first == DCB_ATTR_IEEE_APP_TABLE)
                set_app_entries(port.name,
                                app_entries(is_mlx5 ? with_listed_code_points(value, now[app_table_key]) : value));
            else
                write_dcb(port.name, Attributes().set_raw(part.first, value));
        });
    }
}

} // namespace rdma_stack
