#include "audit/input.h"

#include "base/error.h"
#include "base/root.h"

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <iconv.h>

namespace rdma_stack::audit {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t max_input_bytes = std::size_t{256} << 20U;
constexpr std::size_t max_line_bytes = std::size_t{64} << 10U;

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

// Nothing for UTF-8.
const char* utf16_encoding(std::string_view bytes) {
    const auto zeros_from = [&](std::size_t first) {
        return bytes.size() >= 4 && bytes[first] == '\0' && bytes[first + 2] == '\0' && bytes[1 - first] != '\0';
    };
    if (bytes.starts_with("\xff\xfe") || zeros_from(1))
        return "UTF-16LE";
    return bytes.starts_with("\xfe\xff") || zeros_from(0) ? "UTF-16BE" : nullptr;
}

std::string to_utf8(Input input, const char* encoding) {
    std::string text(input.bytes.size() / 2 * 3, '\0');
    char* from = input.bytes.data();
    char* to = text.data();
    std::size_t unread = input.bytes.size();
    std::size_t room = text.size();
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(converter) == -1)
        throw Error(cat("cannot convert ", input.source, " from ", encoding), errno);
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
    if (unread >= 4) // less is a last character that was cut
        throw InputError(cat(input.source, " is not valid ", encoding, " at byte ", input.bytes.size() - unread));
    text.resize(text.size() - room);
    return text;
}

} // namespace

void check_input_size(std::string_view source, std::size_t bytes) {
    if (bytes > max_input_bytes)
        throw InputError(cat(source, " is larger than the limit of ", max_input_bytes >> 20U, " MiB"));
}

Input read_input(const std::string& path) {
    const std::string name = path == "-" ? "standard input" : path;
    const Fd file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
    if (const int error = errno; !file)
        throw InputError(cat("cannot open ", name), error);
    const auto status = status_of(file);
    const auto file_size = static_cast<std::size_t>(status ? status->st_size : 0);
    check_input_size(name, file_size);

    // A file fits in the first. For a pipe, one growing string would take up to three times the limit before it met it.
    Strings chunks(1);
    chunks[0].reserve(file_size);
    std::string buffer(max_line_bytes, '\0');
    std::size_t size = 0;
    while (const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), buffer.data(), buffer.size()))) {
        if (const int error = errno; count < 0)
            throw InputError(cat("cannot read ", name), error);
        size += static_cast<std::size_t>(count);
        check_input_size(name, size);
        (size <= file_size ? chunks[0] : chunks.emplace_back()).append(buffer, 0, static_cast<std::size_t>(count));
    }
    return {name, chunks.size() == 1 ? std::move(chunks[0]) : join(chunks, "")};
}

void for_each_line(const Input& input, const std::function<void(const Line&)>& on_line) {
    for (const auto& [bytes, what, decoder] : signatures)
        if (input.bytes.starts_with(bytes))
            throw InputError(cat(input.source, " is ", what, "; pass it through '", decoder, "' first"));
    std::string converted;
    std::string_view text = input.bytes;
    if (const char* encoding = utf16_encoding(text))
        text = converted = to_utf8(input, encoding);

    std::size_t line_feeds = 0;
    std::size_t carriage_returns = 0;
    for (Line line; !text.empty();) {
        const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
        const auto length = static_cast<std::size_t>(std::ranges::find_if(text, ends_line) - text.begin());
        // As an editor counts: by LF, unless the file has only CR.
        line.number = 1 + (line_feeds > 0 ? line_feeds : carriage_returns);
        if (length > max_line_bytes)
            throw InputError(cat(input.source, ':', line.number, ": the line is longer than the limit of ",
                                 max_line_bytes >> 10U, " KiB"));
        line.text = without_bom(text.substr(0, length)); // not only on the first line: files get joined
        if (!line.text.empty())
            on_line(line);
        const bool carriage_return = text.substr(length).starts_with('\r');
        line.after_carriage_return = carriage_return && (line.after_carriage_return || !line.text.empty());
        ++(carriage_return ? carriage_returns : line_feeds);
        text.remove_prefix(std::min(length + 1, text.size()));
    }
}

} // namespace rdma_stack::audit
