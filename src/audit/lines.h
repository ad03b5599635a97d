#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace rdma_stack::audit {

inline constexpr std::size_t max_input_bytes = std::size_t{256} << 20U;
inline constexpr std::size_t max_line_bytes = std::size_t{64} << 10U;

// Throws InputError past the limit.
void check_input_size(std::string_view source, std::uint64_t bytes);

struct Line {
    std::string_view text;
    std::size_t number = 0;
    bool after_carriage_return = false; // so it may be the rest of the line before
};

// Cuts a stream into lines at LF and CR, wherever its chunks end. Reads UTF-8 and UTF-16. Throws on compressed or
// oversized input. Empty lines are counted and not passed on.
class LineSplitter {
public:
    LineSplitter(std::string source, std::function<void(const Line&)> on_line)
        : source_(std::move(source)), on_line_(std::move(on_line)) {}

    void feed(std::string_view bytes);
    void finish();

private:
    enum class Encoding : std::uint8_t { undecided, utf8, utf16_little, utf16_big };

    void start();
    void decode(std::string_view bytes);
    void split(std::string_view text);
    void emit(std::string_view text);
    [[noreturn]] void refuse_long_line() const;
    std::size_t line_number() const;

    std::string source_;
    std::function<void(const Line&)> on_line_;
    Encoding encoding_ = Encoding::undecided;
    std::string undecoded_;
    std::string partial_;
    std::size_t total_ = 0;
    std::size_t line_feeds_ = 0;
    std::size_t carriage_returns_ = 0;
    bool after_carriage_return_ = false;
    bool has_text_ = false; // the last line was not empty
};

} // namespace rdma_stack::audit
