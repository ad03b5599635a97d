#pragma once

#include "base/text.h"

#include <strings.h>

namespace rdma_stack::audit {

// Reads the tokens of a line. Any amount of white space may stand before each, or none: logs lose their tabs.
// A call that fails consumes no token.
class Cursor {
public:
    explicit Cursor(std::string_view line) : text_(line) { skip(0); }

    std::string_view rest() const { return text_; }
    // The next character, or 0 at the end.
    char peek() const { return text_.empty() ? '\0' : text_.front(); }
    bool at_digit() const { return is_digit(peek()); }
    // Matches in any case.
    bool at(std::string_view word) const {
        return text_.size() >= word.size() && strncasecmp(text_.data(), word.data(), word.size()) == 0;
    }

    bool take(char expected) { return peek() == expected && skip(1); }
    bool take(std::string_view word) { return at(word) && skip(word.size()); }

    bool take_past(std::string_view mark) {
        const std::size_t found = text_.find(mark);
        return found != std::string_view::npos && skip(found + mark.size());
    }

    // Empty at the end.
    std::string_view take_word() {
        const std::string_view word(text_.begin(), std::ranges::find_if(text_, is_blank));
        skip(word.size());
        return word;
    }

    // Hexadecimal, with or without 0x and leading zeros.
    bool take_guid(std::uint64_t& guid) { return take_digits(guid, 16); }
    // Decimal, or hexadecimal after 0x as older releases of saquery print it.
    bool take_number(std::unsigned_integral auto& number) { return take_digits(number, at("0x") ? 16 : 10); }

private:
    static bool is_blank(char c) { return static_cast<unsigned char>(c) <= ' '; }

    bool skip(std::size_t length) {
        text_ = {std::ranges::find_if_not(text_.begin() + length, text_.end(), is_blank), text_.end()};
        return true;
    }

    template <class Number>
    bool take_digits(Number& number, int base) {
        constexpr std::ptrdiff_t guid_digits = 16;
        const std::string_view digits = text_.substr(at("0x") ? 2 : 0);
        Number value = 0;
        const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
        if (error != std::errc{} || end - digits.data() > guid_digits)
            return false;
        number = value;
        return skip(static_cast<std::size_t>(end - text_.data()));
    }

    std::string_view text_;
};

} // namespace rdma_stack::audit
