#include "describe/rules.h"

#include "config/format.h"
#include "host/system/hostname.h"

#include <cerrno>

namespace rdma_stack {
namespace {

constexpr Milliseconds longest_retry_delay = 5 * 60'000;
constexpr Milliseconds longest_repair_delay = 60 * 60'000;
// After this long without a repair, the next one is no longer part of a fight.
constexpr Milliseconds peace = 10 * 60'000;
constexpr int most_counted = 30;

// One second, then twice as long each time.
Milliseconds back_off(int attempts, Milliseconds longest) {
    return std::min(Milliseconds{1000} << std::min(attempts, most_counted), longest);
}

bool is_one_of(std::string_view word, const Strings& hosts) {
    const std::string name = lower(short_name(word));
    return std::any_of(hosts.begin(), hosts.end(), [&](const auto& host) { return lower(short_name(host)) == name; });
}

bool is_adapter_word(std::string_view word, std::string_view device) {
    return word == device || (word.starts_with("HCA-") && parse_number<unsigned>(word.substr(4)));
}

bool mentions_host(std::string_view text, const Strings& hosts) {
    const auto parts = words(text);
    return std::any_of(parts.begin(), parts.end(), [&](std::string_view word) { return is_one_of(word, hosts); });
}

// Whether the text is what another boot script leaves, rather than someone's choice.
bool is_boot_script_text(std::string_view text, std::string_view device, const Circumstances& circumstances) {
    const auto parts = words(text);
    if (parts.empty() || parts[0] == "@" || is_placeholder(parts[0], circumstances.placeholders))
        return true;
    // What a script makes of an empty host name.
    if (parts.size() == 1 && is_adapter_word(parts[0], device))
        return true;
    const std::string_view second = parts.size() == 2 ? parts[1] : "";
    // Behind a long host name, the other tools lose some or all of the second word.
    const bool cut = text.size() >= max_description_size &&
                     (device.starts_with(second) || std::string_view("HCA-").starts_with(second));
    return parts.size() <= 2 && (cut || is_adapter_word(second, device)) &&
           (is_one_of(parts[0], circumstances.names) || is_one_of(parts[0], circumstances.current_names));
}

} // namespace

Texts texts_written(const Records& records) {
    Texts texts;
    for (const auto& [id, record] : records)
        if (record.written)
            texts.insert(record.known);
    return texts;
}

Record first_sight(std::string_view text, Milliseconds now, const Texts& written) {
    Record record{.known = printable(text), .first_seen = now};
    // mlx5's firmware keeps our text while the device is registered anew, perhaps under another name.
    if (written.contains(record.known))
        record.intended = record.known;
    return record;
}

Decision decide(std::string_view device, std::string_view text, std::optional<std::string> wanted, Record record,
                const Circumstances& circumstances) {
    if (record.unmanaged && !circumstances.config_valid)
        return {Reason::unmanaged, std::move(record)};
    const bool force = circumstances.force && circumstances.config_valid;
    if (record.error == EOPNOTSUPP && !force)
        return {Reason::unsupported, std::move(record)};

    const std::string seen = printable(text);
    // We were killed right after the write, or it failed and the driver shows the text all the same.
    if (!record.intended.empty() && seen == record.intended && seen != record.known) {
        record.known = seen;
        record.written = record.written || record.error == 0;
    }
    if (!circumstances.config_valid && record.written && !record.known.empty())
        wanted = record.known;
    if (seen == wanted)
        record.known = seen;

    const auto is_replaceable = [&] {
        return trim(text) == wanted || is_boot_script_text(text, device, circumstances);
    };
    // Text from before our time that has the host's name in it was set with care, and is never ours.
    if (!record.written && record.intended.empty() && seen == record.known &&
        mentions_host(text, circumstances.current_names) && !is_replaceable())
        record.known.clear();
    const bool foreign = seen != record.known;
    if (foreign && !force && !is_replaceable())
        return {Reason::overridden, std::move(record)};
    if (!wanted)
        return {Reason::waiting_for_name, std::move(record)};

    const bool failing = record.error != 0;
    const Reason reason = failing ? Reason::failed : (seen == wanted ? Reason::ours : Reason::pending);
    if (reason == Reason::ours && record.written && !force)
        return {reason, std::move(record)};

    const bool is_repair = !failing && foreign && record.written && record.known == wanted;
    if (const Milliseconds due = record.not_before; is_repair && circumstances.unattended && circumstances.now < due)
        return {reason, std::move(record), false, due};
    if (is_repair) {
        if (circumstances.now > record.not_before + peace)
            record.repairs = 0;
        record.not_before = circumstances.now + back_off(record.repairs, longest_repair_delay);
        record.repairs = std::min(record.repairs + 1, most_counted);
    }
    record.intended = std::move(*wanted);
    return {reason, std::move(record), true};
}

bool is_refusal(int error, std::string_view kernel_release, const Record& record, bool text_shows) {
    return error == EOPNOTSUPP || (error == EIO && !record.written && !text_shows && !kernel_release.empty() &&
                                   natural_less(kernel_release, "5.5"));
}

Record after_write(Record record, int error, Milliseconds now) {
    // Any event tries again out of turn, which must not push the watcher's own retry further off.
    if (error != 0 && (record.error == 0 || now >= record.not_before)) {
        record.not_before = now + back_off(record.failures, longest_retry_delay);
        record.failures = std::min(record.failures + 1, most_counted);
    } else if (error == 0) {
        if (record.error != 0)
            record.not_before = now;
        record.known = std::exchange(record.intended, "");
        record.written = true;
        record.failures = 0;
    }
    record.error = error;
    return record;
}

} // namespace rdma_stack
