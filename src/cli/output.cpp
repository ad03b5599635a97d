#include "cli/output.h"

#include <cstdio>
#include <cstdlib>
#include <unistd.h>

namespace rdma_stack {
namespace {

bool wants_colour() {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);
        return std::string_view(value == nullptr ? "" : value);
    };
    return variable("NO_COLOR").empty() && variable("TERM") != "dumb" && isatty(STDOUT_FILENO) == 1;
}

} // namespace

void print(std::string_view text) {
    if (!text.empty())
        std::fwrite(text.data(), 1, text.size(), stdout);
}

bool flush_output() {
    return std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
}

std::string coloured(Colour colour, std::string_view text) {
    static const bool enabled = wants_colour();
    constexpr int codes[] = {0, 1, 31, 33, 32};
    if (!enabled || colour == Colour::none)
        return std::string(text);
    return cat("\033[", codes[static_cast<int>(colour)], 'm', text, "\033[0m");
}

void print_table(const std::vector<Row>& rows) {
    std::vector<std::size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t i = 0; i + 1 < row.size(); ++i)
            widths[i] = std::max(widths[i], printable(row[i].text).size());
    }
    for (const Row& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < row.size(); ++i) {
            const std::string text = printable(row[i].text);
            line += coloured(row[i].colour, text);
            if (i + 1 < row.size())
                line.append(widths[i] - text.size() + 2, ' ');
        }
        print_line(line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

Json json_result() {
    return Json::object({{"version", 1}});
}

void print_json(const Json& result) {
    print_line(result.dump());
}

void print_json_rows(const Json& result, const char* key, std::size_t count,
                     const std::function<Json(std::size_t)>& row) {
    const std::string head = result.dump();
    print(cat(head.substr(0, head.rfind('\n')), ",\n  ", Json(key).dump(), ": ["));
    for (std::size_t i = 0; i < count; ++i)
        print(cat(i == 0 ? "\n    " : ",\n    ", row(i).dump(false)));
    print(count == 0 ? "]\n}\n" : "\n  ]\n}\n");
}

} // namespace rdma_stack
