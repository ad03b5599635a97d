// The file is text, with tabs between the fields:
//
//   history  1  CHECKSUM                                     of all that follows this line
//   boot     ID  TIME
//   port     KEY  DEVICE-ID  DISTURBED  CONDITION  LABEL
//   counter  NAME  VALUE  FIRST-READ  LAST-READ  UNTOLD  LAST-TOLD  RISES
//
// A rise is three numbers: the time from the end of the one before it to its own end, its span, and its amount.
#include "history/history_file.h"

#include "base/error.h"

namespace rdma_stack {
namespace {

using State = StoredHistory::State;
using Fields = std::vector<std::string_view>;

constexpr std::size_t size_limit = 64 << 20;

std::string read_boot_id(const Root& root) {
    return printable(root.value("/proc/sys/kernel/random/boot_id").value_or(""));
}

std::string heading_for(std::string_view body) {
    return cat("history\t1\t", hex(std::hash<std::string_view>()(body), 16));
}

template <class Number>
Number take_number(std::string_view& text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{})
        throw Error("expected a number");
    text.remove_prefix(std::min<std::size_t>(end - text.data() + 1, text.size()));
    return number;
}

std::uint64_t to_count(std::string_view field) {
    return take_number<std::uint64_t>(field);
}

Seconds to_time(std::string_view field) {
    return take_number<std::uint32_t>(field);
}

Series parse_series(const Fields& fields) {
    Series series{to_count(fields[2]), to_time(fields[3]), to_time(fields[4]), to_count(fields[5]), to_time(fields[6])};
    Seconds end = 0;
    for (std::string_view rest = fields[7]; !rest.empty();) {
        end += take_number<std::uint32_t>(rest);
        const Seconds span = take_number<std::uint32_t>(rest);
        series.rises.push_back({end - span, end, take_number<std::uint64_t>(rest)});
    }
    return series;
}

StoredHistory parse_body(std::string_view body, std::string_view boot_id, const Strings* only) {
    History history;
    PortHistory* port = nullptr;
    for (const std::string_view line : split(body, '\n')) {
        const Fields fields = split(line, '\t');
        if (fields[0] == "boot" && fields.size() == 3) {
            if (fields[1] != boot_id)
                return {.state = State::other_boot};
            history.time = to_time(fields[2]);
        } else if (fields[0] == "port" && fields.size() == 6) {
            port = &history.ports[std::string(fields[1])];
            *port = {std::string(fields[5]), std::string(fields[4]), to_count(fields[2]), to_time(fields[3])};
        } else if (fields[0] == "counter" && fields.size() == 8 && port != nullptr) {
            if (only == nullptr || contains(*only, counter_base_name(fields[1])))
                port->counters[std::string(fields[1])] = parse_series(fields);
        } else if (!line.empty()) {
            throw Error("unknown line");
        }
    }
    return {std::move(history), State::sound};
}

} // namespace

std::string_view state_text(State state) {
    constexpr std::string_view texts[] = {"", "there is no history yet", "the history is from another boot",
                                          "the history is damaged"};
    return texts[static_cast<int>(state)];
}

std::string format_history(const History& history, std::string_view boot_id) {
    std::string body = cat("boot\t", boot_id, '\t', history.time.value_or(0), '\n');
    for (const auto& [key, port] : history.ports) {
        append(body, "port\t", key, '\t', port.device_id, '\t', port.disturbed, '\t', port.condition, '\t', port.label,
               '\n');
        for (const auto& [name, series] : port.counters) {
            append(body, "counter\t", name, '\t', series.value, '\t', series.first_read, '\t', series.last_read, '\t',
                   series.untold, '\t', series.last_told, '\t');
            Seconds end = 0;
            for (const Rise& rise : series.rises)
                append(body, rise.to - std::exchange(end, rise.to), ',', rise.to - rise.from, ',', rise.amount, ' ');
            body += '\n';
        }
    }
    return cat(heading_for(body), '\n', body);
}

StoredHistory parse_history(std::string_view text, std::string_view boot_id, const Strings* only) {
    const std::size_t end = text.find('\n');
    if (end == std::string_view::npos || text.substr(0, end) != heading_for(text.substr(end + 1)))
        return {.state = State::damaged};
    return parse_body(text.substr(end + 1), boot_id, only);
}

StoredHistory read_history(const Root& root, const Strings* only) {
    try {
        const auto text = root.read_or_throw(history_path, size_limit);
        if (!text)
            return {};
        StoredHistory stored = parse_history(*text, read_boot_id(root), only);
        if (const auto now = read_uptime(root); now && stored.history.time > *now)
            return {.state = State::other_boot};
        return stored;
    } catch (const Error&) {
        return {.state = State::damaged};
    }
}

void write_history(const Root& root, const History& history) {
    root.replace(history_path, format_history(history, read_boot_id(root)));
}

} // namespace rdma_stack
