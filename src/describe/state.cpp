#include "describe/state.h"

#include "base/error.h"

#include <fcntl.h>

namespace rdma_stack {
namespace {

constexpr std::string_view header = "rdma-stack descriptions 1\n";
constexpr std::size_t max_file_size = 16 << 20;
constexpr std::size_t max_names = 64;
constexpr std::size_t max_gone_devices = 32;
constexpr int written_flag = 1;
constexpr int unmanaged_flag = 2;

std::string name_line(const std::string& name) {
    return cat("name\t", name, '\n');
}

std::string lease_line(const std::string& note) {
    return cat("lease\t", note, '\n');
}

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
    std::string text = cat(header, lease_line(state.lease));
    for (const std::string& name : state.names)
        text += name_line(name);
    for (const auto& [id, record] : state.records)
        append_record(text, id, record);
    return text;
}

void StateFile::refresh() {
    if (appendable_ && changes_.empty() && stamp_of(root_.status(state_path)) == stamp_)
        return;
    const Fd file = root_.open(state_path, O_RDONLY);
    changes_.clear();
    stamp_ = stamp_of(status_of(file));
    std::string text;
    try {
        text = file ? read_all(file, max_file_size, state_path) : "";
    } catch (const Error&) {
        text.clear();
    }
    auto parsed = parse_state(text);
    appendable_ = parsed && text.ends_with('\n');
    state_ = std::move(parsed).value_or(State{});
}

void StateFile::remember_name(const std::string& name) {
    if (!state_.names.empty() && state_.names.back() == name)
        return;
    state_.remember_name(name);
    changes_ += name_line(name);
}

void StateFile::set_lease(const std::string& note) {
    if (std::exchange(state_.lease, note) != note)
        changes_ += lease_line(note);
}

void StateFile::set_record(std::uint64_t id, Record record) {
    const auto [stored, is_new] = state_.records.try_emplace(id);
    if (!is_new && stored->second == record)
        return;
    append_record(changes_, id, record);
    stored->second = std::move(record);
}

void StateFile::save() {
    if (changes_.empty())
        return;
    const Fd file = appendable_ ? root_.open(state_path, O_WRONLY | O_APPEND) : Fd();
    if (file && write(file.get(), changes_.data(), changes_.size()) == static_cast<ssize_t>(changes_.size()))
        stamp_ = stamp_of(status_of(file));
    else
        rewrite();
    changes_ = {};
}

void StateFile::compact(const std::vector<DeviceEntry>& present) {
    constexpr std::size_t bytes_allowed_each = 128;
    const std::size_t most_kept = std::min(state_.records.size(), present.size() + max_gone_devices);
    if (static_cast<std::size_t>(stamp_.size) <= (most_kept + state_.names.size() + 4) * bytes_allowed_each)
        return;
    Records kept(most_kept);
    for (const DeviceEntry& device : present)
        kept.insert(state_.records.extract(device.id));
    const auto seen_earlier = [](const auto& a, const auto& b) { return a.second.first_seen < b.second.first_seen; };
    for (Records& gone = state_.records; !gone.empty() && kept.size() < most_kept;)
        kept.insert(gone.extract(std::max_element(gone.begin(), gone.end(), seen_earlier)));
    state_.records = std::move(kept);
    rewrite();
}

StateFile::Stamp StateFile::stamp_of(const std::optional<FileStatus>& status) {
    return status ? Stamp{status->st_ino, status->st_size, status->st_mtim.tv_nsec} : Stamp{};
}

void StateFile::rewrite() {
    const std::string text = format_state(state_);
    appendable_ = false;
    try {
        root_.replace(state_path, text);
    } catch (const Error&) {
        // Outdated state would make our own text look like an override. On a full /run this also makes room.
        root_.remove(state_path);
        root_.replace(state_path, text);
    }
    stamp_ = stamp_of(root_.status(state_path));
    appendable_ = true;
}

} // namespace rdma_stack
