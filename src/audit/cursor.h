#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <endian.h>
#include <limits>
#include <string_view>

namespace rdma_stack::audit {

// Reads the tokens of a line. Any amount of white space may stand before each, or none: logs lose their tabs.
// A call that fails consumes no token. All inline, as this is the inner loop.
class Cursor {
public:
    explicit Cursor(std::string_view line) : at_(line.data()), end_(line.data() + line.size()) {}

    // The next character, or 0 at the end.
    char peek() {
        for (; at_ != end_; ++at_)
            if (static_cast<unsigned char>(*at_) > ' ')
                return *at_;
        return '\0';
    }

    bool at_digit() { return digit(peek()) < 10; }

    bool take(char expected) {
        if (peek() != expected)
            return false;
        ++at_;
        return true;
    }

    // Matches in any case.
    bool take(std::string_view word) {
        if (rest().size() < word.size())
            return false;
        for (std::size_t i = 0; i < word.size(); ++i)
            if ((at_[i] | case_bit) != (word[i] | case_bit))
                return false;
        at_ += word.size();
        return true;
    }

    bool take_past(std::string_view mark) {
        const std::size_t found = rest().find(mark);
        if (found == std::string_view::npos)
            return false;
        at_ += found + mark.size();
        return true;
    }

    // Hexadecimal, with or without 0x and leading zeros.
    bool take_guid(std::uint64_t& guid) {
        peek();
        const char* const first = at_ + (at_hex_prefix() ? 2 : 0);
        const char* next = first;
        std::uint64_t value = 0;
        while (end_ - next >= 8 && append_eight_digits(next, value))
            next += 8;
        for (; next != end_ && digit(*next) < 16; ++next)
            value = value * 16 + digit(*next);
        if (next == first || next - first > 16)
            return false;
        guid = value;
        at_ = next;
        return true;
    }

    // Decimal, or hexadecimal after 0x as older releases of saquery print it.
    template <typename Number>
    bool take_number(Number& number) {
        peek();
        const unsigned base = at_hex_prefix() ? 16 : 10;
        const char* const first = at_ + (base == 16 ? 2 : 0);
        const char* next = first;
        unsigned value = 0;
        for (; next != end_ && digit(*next) < base; ++next) {
            value = value * base + digit(*next);
            if (value > std::numeric_limits<Number>::max())
                return false;
        }
        if (next == first)
            return false;
        number = static_cast<Number>(value);
        at_ = next;
        return true;
    }

    std::string_view rest() {
        peek();
        return {at_, static_cast<std::size_t>(end_ - at_)};
    }

private:
    static constexpr char case_bit = 'a' - 'A';
    static constexpr std::array<std::uint8_t, 256> digits = [] {
        std::array<std::uint8_t, 256> table{};
        table.fill(UINT8_MAX);
        for (std::uint8_t value = 0; value < 16; ++value) {
            table.at(static_cast<std::size_t>("0123456789abcdef"[value])) = value;
            table.at(static_cast<std::size_t>("0123456789ABCDEF"[value])) = value;
        }
        return table;
    }();

    // A third of a dump is GUIDs, so this works on eight characters in one word. False unless all are hexadecimal.
    static bool append_eight_digits(const char* text, std::uint64_t& value) {
        constexpr std::uint64_t each = 0x0101010101010101;
        std::uint64_t word = 0;
        std::memcpy(&word, text, sizeof word);
        word = be64toh(word);
        // Sets the top bit of each ASCII byte that lies in the range.
        const auto within = [](std::uint64_t bytes, unsigned low, unsigned high) {
            return (bytes + each * (0x80 - low)) & ~(bytes + each * (0x7f - high)) & (each * 0x80);
        };
        const std::uint64_t letters = within(word | (each * case_bit), 'a', 'f');
        if (((letters | within(word, '0', '9')) & ~word) != each * 0x80)
            return false;
        word = (word & (each * 0x0f)) + (letters >> 7U) * 9;
        word = (word | (word >> 4U)) & 0x00ff00ff00ff00ff;
        word = (word | (word >> 8U)) & 0x0000ffff0000ffff;
        value = (value << 32U) | ((word | (word >> 16U)) & 0xffffffff);
        return true;
    }

    static unsigned digit(char c) { return digits[static_cast<unsigned char>(c)]; }
    bool at_hex_prefix() const { return end_ - at_ >= 2 && at_[0] == '0' && (at_[1] == 'x' || at_[1] == 'X'); }

    const char* at_;
    const char* end_;
};

} // namespace rdma_stack::audit
