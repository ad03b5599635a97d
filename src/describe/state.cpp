#include "describe/state.h"

#include "base/lock.h"

namespace rdma_stack {
namespace {

constexpr std::string_view header = "rdma-stack descriptions 1\n";
constexpr std::size_t max_file_size = 16 << 20;
constexpr std::size_t max_names = 64;
constexpr std::size_t max_gone_devices = 32;
constexpr int written_flag = 1;
constexpr int unmanaged_flag = 2;

void append_record(std::string& text, std::uint64_t id, const Record& r) {
    append(text, "device\t", id, '\t', (r.written ? written_flag : 0) | (r.unmanaged ? unmanaged_flag : 0), '\t',
           r.error, '\t', r.failures, '\t', r.repairs, '\t', r.first_seen, '\t', r.not_before, '\t', r.known, '\t',
           r.intended, '\n');
}

// Takes the text up to the separator off the front.
std::string_view take(std::string_view& text, char separator) {
    const std::string_view field = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(field.size() + 1, text.size()));
    return field;
}

// The limit keeps damaged numbers from overflowing when we add to them.
template <class Number>
bool take_number(std::string_view& text, Number& number, Number limit) {
    const auto parsed = parse_number<Number>(take(text, '\t'));
    number = parsed.value_or(0);
    return parsed && std::clamp<Number>(number, 0, limit) == number;
}

bool parse_record(std::string_view line, State& state) {
    constexpr int most = 1 << 30;
    constexpr Milliseconds latest = Milliseconds{1} << 60;
    std::uint64_t id = 0;
    int flags = 0;
    Record r;
    if (!take_number(line, id, ~std::uint64_t{0}) || !take_number(line, flags, most) ||
        !take_number(line, r.error, most) || !take_number(line, r.failures, most) ||
        !take_number(line, r.repairs, most) || !take_number(line, r.first_seen, latest) ||
        !take_number(line, r.not_before, latest) || !contains(line, '\t'))
        return false;
    r.written = (flags & written_flag) != 0;
    r.unmanaged = (flags & unmanaged_flag) != 0;
    r.known = take(line, '\t');
    r.intended = take(line, '\t');
    state.records[id] = std::move(r);
    return line.empty();
}

} // namespace

void State::remember_name(const std::string& name) {
    std::erase(names, name);
    if (names.size() == max_names)
        names.erase(names.begin());
    names.push_back(name);
}

void State::forget_old_devices(const std::vector<DeviceEntry>& present) {
    Records gone = std::exchange(records, {});
    for (const DeviceEntry& device : present)
        records.insert(gone.extract(device.id));
    const auto first_seen = [](const auto& each) { return each.second.first_seen; };
    for (std::size_t kept = 0; kept < max_gone_devices && !gone.empty(); ++kept)
        records.insert(gone.extract(std::ranges::max_element(gone, {}, first_seen)));
}

std::optional<State> parse_state(std::string_view text) {
    const auto is_damage = [](char c) { return !is_printable(c) && c != '\t' && c != '\n'; };
    if (!text.starts_with(header) || std::any_of(text.begin(), text.end(), is_damage))
        return std::nullopt;
    text = text.substr(header.size(), text.rfind('\n') + 1 - header.size());
    State state;
    while (!text.empty()) {
        std::string_view line = take(text, '\n');
        const std::string_view subject = take(line, '\t');
        if (subject == "name")
            state.remember_name(std::string(line));
        else if (subject == "lease")
            state.lease = line;
        else if (subject != "device" || !parse_record(line, state))
            return std::nullopt;
    }
    return state;
}

std::string format_state(const State& state) {
    std::string text = cat(header, "lease\t", state.lease, '\n');
    for (const std::string& name : state.names)
        append(text, "name\t", name, '\n');
    for (const auto& [id, record] : state.records)
        append_record(text, id, record);
    return text;
}

State read_state(const Root& root) {
    return parse_state(root.read(state_path, max_file_size).value_or("")).value_or(State{});
}

void write_state(const Root& root, const State& state) {
    // Outdated state would make our own text look like an override.
    replace_or_remove(root, state_path, format_state(state));
}

} // namespace rdma_stack
