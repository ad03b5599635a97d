#include "cli/command.h"
#include "cli/output.h"

namespace rdma_stack {
namespace {

struct Entry {
    std::string_view key;
    std::string text;
    Json value;
    std::string origin;
};

struct Section {
    std::string header;
    std::vector<Entry> entries;
};

Entry entry(std::string_view key, const Setting<std::string>& setting) {
    return {key, setting.value, text_or_null(setting.value), setting.origin};
}

Entry entry(std::string_view key, const Setting<Strings>& setting) {
    return {key, join(setting.value, " "), setting.value, setting.origin};
}

Entry entry(std::string_view key, std::optional<bool> value, const std::string& origin) {
    return {key, value ? (*value ? "yes" : "no") : "auto", value, origin};
}

std::vector<Section> sections_of(const Config& config) {
    std::vector<Section> sections{{"description",
                                   {entry("format", config.format), entry("hostname", config.hostname),
                                    entry("placeholders", config.placeholders)}}};
    for (const DeviceSection& device : config.devices) {
        Section& section = sections.emplace_back(Section{"device " + device.selector.text});
        if (device.format)
            section.entries.push_back(entry("format", *device.format));
        if (device.manage)
            section.entries.push_back(entry("manage", device.manage->value, device.manage->origin));
    }
    sections.push_back({"modules",
                        {entry("manage", config.manage_modules.value, config.manage_modules.origin),
                         entry("extra", config.extra_modules), entry("skip", config.skip_modules)}});
    sections.push_back({"restart", {entry("services", config.restart_services)}});
    return sections;
}

// The output is itself a configuration file, with the same meaning.
void print_sections(const std::vector<Section>& sections) {
    std::string_view gap;
    for (const Section& section : sections) {
        print_line(std::exchange(gap, "\n"), '[', printable(section.header), ']');
        std::vector<Row> rows;
        for (const Entry& e : section.entries) {
            const std::string_view mark = e.text.find_first_of("#;'") == std::string::npos ? "" : "\"";
            rows.push_back({cat(e.key, " = ", mark, e.text, mark), cat("# ", e.origin.empty() ? "default" : e.origin)});
        }
        print_table(rows);
    }
}

Json as_json(const std::vector<Section>& sections, const Strings& errors) {
    Json settings = Json::array();
    for (const Section& section : sections)
        for (const Entry& e : section.entries)
            settings.push(Json::object({{"section", section.header},
                                        {"key", e.key},
                                        {"value", e.value},
                                        {"origin", e.origin.empty() ? "default" : e.origin}}));
    return json_result().set("settings", settings).set("errors", errors);
}

int run(const Invocation& invocation) {
    const Config config = read_config(invocation.root);
    if (invocation.has("json"))
        print_json(as_json(sections_of(config), config.errors));
    else if (!invocation.has("quiet"))
        print_sections(sections_of(config));
    return report_config_errors(config, exit_done);
}

} // namespace

constinit const Command config_command{
    "config", "", "Check the configuration, and print it with the origin of each value", {}, run};

} // namespace rdma_stack
