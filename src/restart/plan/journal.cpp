#include "restart/plan/journal.h"

#include "base/error.h"
#include "host/system/restart_files.h"
#include "restart/access/dcb_settings.h"

namespace rdma_stack {
namespace {

// Releases 0.1 and 0.2 wrote version 1.
constexpr int journal_version = 2;
constexpr std::size_t journal_limit = 64 << 20;
// A parsed value takes far more memory than its text. A journal of the largest size has fewer than these.
constexpr std::ptrdiff_t most_values = 2'000'000;
constexpr std::string_view phase_names[] = {"teardown", "restore", "rollback"};
constexpr std::string_view entry_kinds[] = {"address", "route", "neighbour", "next-hop"};

// One list of members for each type serves both ways, so that reading and writing cannot drift apart.
// A `name` or a `path` is a string that ends up in a path, and is checked for that.

void members(auto& io, LinkId& id) {
    io.value("namespace", id.netns);
    io.value("index", id.index);
}

void members(auto& io, SavedModule& module) {
    io.name("name", module.name);
    io.value("parameters", module.parameters);
}

void members(auto& io, BusDevice& device) {
    io.path("path", device.path);
    io.path("driver", device.driver);
    io.value("virtual_functions", device.virtual_functions);
    io.optional("facts", device.facts);
}

void members(auto& io, Adapter& adapter) {
    io.name("name", adapter.name);
    io.value("namespace", adapter.netns);
    io.value("bus_device", adapter.bus_device);
    io.value("guid", adapter.guid);
    io.value("software_type", adapter.software_type);
    io.value("software_link", adapter.software_link);
    io.value("active_ports", adapter.active_ports);
    io.value("description", adapter.description);
    io.value("overridden", adapter.overridden);
    io.value("roce_defaults", adapter.settings);
    io.optional("our_description", adapter.our_description);
    io.optional("facts", adapter.facts);
    io.optional("setting_files", adapter.setting_files);
    io.optional("declared_name", adapter.declared_name);
    io.optional("declared_settings", adapter.declared_settings);
}

void members(auto& io, Link& link) {
    io.value("id", link.id);
    io.name("name", link.name);
    io.value("alternative_names", link.alternative_names);
    io.value("kind", link.kind);
    io.bytes("kind_data", link.kind_data);
    io.value("lower", link.lower);
    io.value("master", link.master);
    io.value("bus_device", link.bus_device);
    io.value("port", link.port);
    io.value("port_name", link.port_name);
    io.value("legacy_child", link.legacy_child);
    io.value("up", link.up);
    io.value("mtu", link.mtu);
    io.value("queue_length", link.queue_length);
    io.bytes("ethernet_address", link.ethernet_address);
    io.value("alias", link.alias);
    io.value("manager", link.manager.name);
    io.value("profile", link.manager.profile);
    io.value("sysctls", link.sysctls);
    io.optional("flags", link.flags);
    io.optional("attributes", link.attributes);
    io.optional("member_data", link.member_data);
    io.optional("attachments", link.attachments);
    io.optional("driver_settings", link.driver_settings);
    io.optional("has_all_driver_settings", link.has_all_driver_settings);
}

void members(auto& io, PlacedEntry& placed) {
    io.value("namespace", placed.netns);
    io.choice("kind", placed.entry.kind, entry_kinds);
    io.bytes("message", placed.entry.message);
    io.optional("leads", placed.entry.is_first_in_row);
}

void members(auto& io, Journal& journal) {
    io.choice("phase", journal.phase, phase_names);
    io.value("step", journal.step);
    Job& job = journal.job;
    io.choice("scope", job.scope, scope_names);
    io.value("force", job.force.all);
    io.optional("forced", job.force.ids);
    io.value("by_device", job.by_device);
    io.value("units", job.units);
    io.value("bound_units", job.bound_units);
    io.value("modules", job.modules);
    io.value("unbound", job.unbound);
    io.value("devices", job.adapters);
    io.value("links", job.links);
    io.value("entries", job.entries);
    io.value("storage", job.storage);
}

std::string from_hex(std::string_view digits) {
    std::string bytes;
    for (; !digits.empty(); digits.remove_prefix(2)) {
        const auto byte = digits.size() < 2 ? std::nullopt : parse_number<std::uint8_t>(digits.substr(0, 2), 16);
        if (!byte)
            throw InputError("expected pairs of hexadecimal digits");
        bytes += static_cast<char>(*byte);
    }
    return bytes;
}

std::string to_hex(std::string_view bytes) {
    std::string digits;
    for (const char byte : bytes)
        digits += hex(static_cast<unsigned char>(byte), 2);
    return digits;
}

bool is_within_limits(std::string_view text) {
    const auto begins_value = [](char c) { return c == ',' || c == '{' || c == '['; };
    return text.size() <= journal_limit && std::ranges::count_if(text, begins_value) <= most_values;
}

std::string over_limit() {
    return cat("over the limit of ", journal_limit >> 20, " MiB or ", most_values, " values");
}

class Writer {
public:
    Json object = Json::object();

    void value(const char* key, auto& item) { object.set(key, write(item)); }
    void optional(const char* key, auto& item) { value(key, item); }
    void name(const char* key, std::string& text) { value(key, text); }
    void path(const char* key, std::string& text) { value(key, text); }
    void bytes(const char* key, const std::string& data) { object.set(key, to_hex(data)); }
    void choice(const char* key, auto item, const auto& names) { object.set(key, names[static_cast<int>(item)]); }

private:
    // JSON holds only Unicode, and the kernel's texts may be any bytes.
    static Json write(std::string& text) {
        return printable(text) == text ? Json(text) : Json::object({{"hex", to_hex(text)}});
    }
    static Json write(std::optional<std::string>& text) { return text ? write(*text) : Json(); }
    static Json write(Parameters& settings) {
        Json list = Json::array();
        for (auto& [key, setting] : settings)
            list.push(Json::object({{"name", key}, {"value", write(setting)}}));
        return list;
    }
    template <class T>
    static Json write(std::vector<T>& items) {
        Json list = Json::array();
        for (T& item : items)
            list.push(write(item));
        return list;
    }
    template <class T>
    static Json write(T& item) {
        if constexpr (std::is_integral_v<T>) {
            return item;
        } else {
            Writer inner;
            members(inner, item);
            return inner.object;
        }
    }
};

class Reader {
public:
    explicit Reader(const Json& object) : object_(object) {}

    void value(const char* key, auto& item) {
        member(key, [&](const Json& json) { read(json, item); });
    }
    void optional(const char* key, auto& item) {
        member(key, [&](const Json& json) {
            if (!json.is_null())
                read(json, item);
        });
    }
    void name(const char* key, std::string& text) {
        member(key, [&](const Json& json) {
            read(json, text);
            if (!is_plain_name(text))
                throw InputError(quote(text) + " is no name");
        });
    }
    void path(const char* key, std::string& text) {
        member(key, [&](const Json& json) {
            read(json, text);
            if (!text.starts_with("/sys/") || contains(words(text, "/"), ".."))
                throw InputError(quote(text) + " is not in /sys");
        });
    }
    void bytes(const char* key, std::string& data) {
        member(key, [&](const Json& json) { data = from_hex(json.string()); });
    }
    template <class Enum>
    void choice(const char* key, Enum& item, const auto& names) {
        member(key, [&](const Json& json) {
            const auto found = std::ranges::find(names, json.string());
            if (found == std::end(names))
                throw InputError(cat(quote(json.string()), " is none of ", join(names, ", ")));
            item = static_cast<Enum>(found - std::begin(names));
        });
    }

private:
    void member(const char* key, const std::function<void(const Json&)>& read_it) {
        try {
            read_it(object_[key]);
        } catch (const InputError& error) {
            throw InputError(cat(key, ": ", error.what()));
        }
    }

    static void read(const Json& json, bool& flag) { flag = json.boolean(); }
    static void read(const Json& json, std::int64_t& number) { number = json.integer(); }
    static void read(const Json& json, int& number) {
        if (!std::in_range<int>(json.integer()))
            throw InputError(cat(json.integer(), " is out of range"));
        number = static_cast<int>(json.integer());
    }
    static void read(const Json& json, std::string& text) {
        text = json["hex"].is_null() ? json.string() : from_hex(json["hex"].string());
    }
    static void read(const Json& json, std::optional<std::string>& text) {
        if (!json.is_null())
            read(json, text.emplace());
    }
    static void read(const Json& json, Parameters& settings) {
        for (const Json& item : json.items()) {
            const std::string key = item["name"].string();
            if (contains(words(key, "/"), ".."))
                throw InputError(quote(key) + " is no name");
            read(item["value"], settings[key]);
        }
    }
    template <class T>
    static void read(const Json& json, std::vector<T>& items) {
        for (const Json& item : json.items())
            read(item, items.emplace_back());
    }
    static void read(const Json& json, auto& item) {
        Reader inner(json);
        members(inner, item);
    }

    Json object_;
};

// Release 0.2 kept the DSCP entries of the APP table, as pairs of a code point and a priority.
void upgrade_dscp_table(Link& link) {
    const auto table = link.attachments.extract("its DSCP table");
    if (table.empty())
        return;
    AppEntries entries;
    for (std::string_view rest = table.mapped(); rest.size() >= 2; rest.remove_prefix(2))
        entries.push_back({IEEE_8021QAZ_APP_SEL_DSCP, static_cast<uint8_t>(rest[1]), static_cast<uint8_t>(rest[0])});
    link.driver_settings[app_table_key] = app_table_bytes(entries);
}

} // namespace

bool is_plain_name(std::string_view name) {
    return !name.empty() && name != "." && name != ".." && name.find_first_of("/\n\0", 0, 3) == std::string::npos;
}

Json journal_to_json(const Journal& journal) {
    Writer writer;
    writer.object.set("version", journal_version);
    Journal copy = journal;
    members(writer, copy);
    return writer.object;
}

Journal journal_from_json(const Json& json) {
    Reader reader(json);
    int version = 0;
    reader.value("version", version);
    if (version < 1 || version > journal_version)
        throw InputError(
            cat("it has version ", version, ", and this release of rdma-stack reads up to ", journal_version));
    Journal journal;
    if (version == 1)
        reader.optional("next_hops", journal.job.entries);
    members(reader, journal);
    std::ranges::for_each(journal.job.links, upgrade_dscp_table);
    return journal;
}

std::optional<Journal> read_journal(const Root& root) {
    try {
        const auto text = root.read_or_throw(restart_journal_path, journal_limit);
        if (text && !is_within_limits(*text))
            throw Error("", EFBIG);
        return text ? std::optional(journal_from_json(Json::parse(*text))) : std::nullopt;
    } catch (const Error& error) {
        if (error.code() == EACCES)
            throw;
        throw InputError(cat("cannot use the restart journal ", root.outside(restart_journal_path), ": ",
                             error.code() == EFBIG ? "it is " + over_limit() : error.what(),
                             "\nNothing was changed. Keep a copy, run rdma-stack-restart --discard, and then check the "
                             "host's links and addresses, or reboot."));
    }
}

void write_journal(const Root& root, const Journal& journal) {
    const std::string text = journal_to_json(journal).dump() + '\n';
    if (!is_within_limits(text))
        throw Error("the state to put back is too large for the restart journal: " + over_limit());
    root.replace(restart_journal_path, text, 0600);
}

} // namespace rdma_stack
