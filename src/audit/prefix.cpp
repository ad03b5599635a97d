#include "audit/prefix.h"

#include "base/error.h"
#include "base/text.h"

#include <regex.h>

namespace rdma_stack::audit {
namespace {

// An extended regular expression for the start of a line.
class Prefix {
public:
    explicit Prefix(const std::string& pattern) {
        if (regcomp(&compiled_, cat("^(", pattern, ')').c_str(), REG_EXTENDED) != 0)
            throw Error(cat("cannot compile ", pattern));
    }
    Prefix(const Prefix&) = delete;
    Prefix& operator=(const Prefix&) = delete;
    ~Prefix() { regfree(&compiled_); }

    // 0 if the line does not start so.
    std::size_t length_in(std::string_view line) const {
        constexpr std::size_t longest = 300;
        regmatch_t match{};
        if (regexec(&compiled_, std::string(line.substr(0, longest)).c_str(), 1, &match, 0) != 0)
            return 0;
        return static_cast<std::size_t>(match.rm_eo);
    }

private:
    regex_t compiled_{};
};

std::string time_stamp_pattern() {
    constexpr std::string_view numeric_day = "[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}[-T_ ]";
    constexpr std::string_view named_day = "[A-Z][a-z]{2} +[0-9]{1,2} ";
    constexpr std::string_view clock = "[0-9]{1,2}:[0-9]{2}:[0-9]{2}([.,:][0-9]+)?( [AP]M)?";
    constexpr std::string_view zone = "(Z| ?[+-][0-9]{2}:?[0-9]{2}| [A-Z]{3,4})?";
    const Strings bare{
        cat('(', numeric_day, '|', named_day, ")?", clock, zone),
        // Only date(1) puts a year last. Elsewhere such a number is a LID.
        cat("[A-Z][a-z]{2} ", named_day, clock, zone, " [0-9]{4}"),
        "[0-9]{10}([.][0-9]+)?",
    };
    constexpr std::string_view in_brackets = R"(\[[^]]*[0-9][.:][0-9][^]]*\]:?)";
    return cat(in_brackets, "|(", join(bare, "|"), ")(:| [-|])?([ \t]|$)");
}

// "CA: node01:" and "NodeDescription.....rack4: a" start like a label.
bool is_start_of_record(std::string_view label) {
    constexpr std::string_view kinds[] = {"ca", "sw", "switch", "rt", "router"};
    return contains(kinds, lower(label)) || label.find("..") != std::string_view::npos;
}

} // namespace

PrefixedLine split_prefix(std::string_view line) {
    static const Prefix time_stamp(time_stamp_pattern());
    static const Prefix host_label("[[:alnum:]][][:alnum:]_.,/[-]*:");
    static const Prefix syslog_label(R"([[:alnum:]_.-]+ [[:alnum:]_.-]+(\[[0-9]+\])?:[[:blank:]]+[^[:blank:]])");
    const auto skip = [&line](std::size_t length) {
        line.remove_prefix(std::min(line.find_first_not_of("> \t", length), line.size())); // > quotes in a mail
        return length > 0;
    };

    skip(0);
    const bool logged = skip(time_stamp.length_in(line)) && syslog_label.length_in(line) > 0;
    const std::string_view label = line.substr(0, line.find(':'));
    if (label.size() == line.size() || (!logged && host_label.length_in(line) == 0) || is_start_of_record(label))
        return {.text = line};
    skip(label.size() + 1);
    skip(time_stamp.length_in(line));
    // logger's process id may change in the middle of a record.
    return {.label = logged ? label.substr(0, label.find('[')) : label, .text = line};
}

} // namespace rdma_stack::audit
