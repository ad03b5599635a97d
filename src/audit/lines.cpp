#include "audit/lines.h"

#include "base/error.h"
#include "base/text.h"

#include <algorithm>
#include <array>
#include <utility>

namespace rdma_stack::audit {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t signature_bytes = 8;

struct Signature {
    std::string_view bytes;
    std::string_view what;
    std::string_view decoder;
};

constexpr std::array signatures{
    Signature{"\x1f\x8b", "compressed with gzip", "zcat"},
    Signature{"BZh", "compressed with bzip2", "bzcat"},
    Signature{"\xfd\x37zXZ", "compressed with xz", "xzcat"},
    Signature{"\x28\xb5\x2f\xfd", "compressed with zstd", "zstdcat"},
    Signature{"\x04\x22\x4d\x18", "compressed with lz4", "lz4cat"},
    Signature{"PK\x03\x04", "compressed with zip", "unzip -p"},
    Signature{"7z\xbc\xaf", "compressed with 7-Zip", "7z x -so"},
    Signature{"\xff\xfe\0\0"sv, "UTF-32 text", "iconv -f UTF-32"},
    Signature{"\0\0\xfe\xff"sv, "UTF-32 text", "iconv -f UTF-32"},
};

// Descriptions are ASCII, so a surrogate pair is not worth joining: each half becomes U+FFFD.
void append_utf8(std::string& text, unsigned unit) {
    if (unit >= 0xd800 && unit <= 0xdfff)
        unit = 0xfffd;
    if (unit < 0x80) {
        text += static_cast<char>(unit);
        return;
    }
    if (unit < 0x800) {
        text += static_cast<char>(0xc0U | (unit >> 6U));
    } else {
        text += static_cast<char>(0xe0U | (unit >> 12U));
        text += static_cast<char>(0x80U | ((unit >> 6U) & 0x3fU));
    }
    text += static_cast<char>(0x80U | (unit & 0x3fU));
}

} // namespace

void check_input_size(std::string_view source, std::uint64_t bytes) {
    if (bytes > max_input_bytes)
        throw InputError(cat(source, " is larger than the limit of ", max_input_bytes >> 20U, " MiB"));
}

void LineSplitter::feed(std::string_view bytes) {
    total_ += bytes.size();
    check_input_size(source_, total_);
    if (encoding_ == Encoding::undecided) {
        const std::string_view head = bytes.substr(0, signature_bytes - undecoded_.size());
        undecoded_ += head;
        bytes.remove_prefix(head.size());
        if (undecoded_.size() < signature_bytes)
            return;
        start();
    }
    decode(bytes);
}

void LineSplitter::finish() {
    if (encoding_ == Encoding::undecided)
        start();
    emit({});
}

void LineSplitter::start() {
    const std::string head = std::exchange(undecoded_, {});
    for (const Signature& signature : signatures)
        if (head.starts_with(signature.bytes))
            throw InputError(cat(source_, " is ", signature.what, "; pass it through '", signature.decoder, "' first"));
    const auto zeros_from = [&](std::size_t first) {
        return head.size() >= 4 && head[first] == '\0' && head[first + 2] == '\0' && head[1 - first] != '\0';
    };
    if (head.starts_with("\xff\xfe") || zeros_from(1))
        encoding_ = Encoding::utf16_little;
    else if (head.starts_with("\xfe\xff") || zeros_from(0))
        encoding_ = Encoding::utf16_big;
    else
        encoding_ = Encoding::utf8;
    decode(head);
}

void LineSplitter::decode(std::string_view bytes) {
    if (encoding_ == Encoding::utf8) {
        split(bytes);
        return;
    }
    undecoded_ += bytes;
    const std::size_t high = encoding_ == Encoding::utf16_little ? 1 : 0;
    const auto byte = [&](std::size_t at) -> unsigned { return static_cast<unsigned char>(undecoded_[at]); };
    std::string text;
    std::size_t at = 0;
    for (; at + 1 < undecoded_.size(); at += 2)
        append_utf8(text, (byte(at + high) << 8U) | byte(at + 1 - high));
    undecoded_.erase(0, at);
    split(text);
}

void LineSplitter::split(std::string_view text) {
    // Each is searched for again only once it has been passed, so a file with one kind is scanned once for the other.
    std::size_t line_feed = text.find('\n');
    std::size_t carriage_return = text.find('\r');
    std::size_t begin = 0;
    for (std::size_t end = 0; (end = std::min(line_feed, carriage_return)) != std::string_view::npos; begin = end + 1) {
        emit(text.substr(begin, end - begin));
        after_carriage_return_ = end == carriage_return && (after_carriage_return_ || has_text_);
        has_text_ = false;
        if (end == line_feed) {
            ++line_feeds_;
            line_feed = text.find('\n', end + 1);
        } else {
            ++carriage_returns_;
            carriage_return = text.find('\r', end + 1);
        }
    }
    if (partial_.size() + text.size() - begin > max_line_bytes)
        refuse_long_line();
    partial_ += text.substr(begin);
}

inline void LineSplitter::emit(std::string_view text) {
    if (partial_.size() + text.size() > max_line_bytes)
        refuse_long_line();
    if (!partial_.empty())
        text = partial_ += text;
    if (text.starts_with('\xef')) // not only on the first line: files get joined
        text = without_bom(text);
    has_text_ = !text.empty();
    if (has_text_)
        on_line_({.text = text, .number = line_number(), .after_carriage_return = after_carriage_return_});
    partial_.clear();
}

void LineSplitter::refuse_long_line() const {
    throw InputError(
        cat(source_, ":", line_number(), ": the line is longer than the limit of ", max_line_bytes >> 10U, " KiB"));
}

// As an editor counts: by LF, unless the file has only CR.
std::size_t LineSplitter::line_number() const {
    return 1 + (line_feeds_ > 0 ? line_feeds_ : carriage_returns_);
}

} // namespace rdma_stack::audit
