#include "restart/assess/mounts.h"

namespace rdma_stack {
namespace {

constexpr std::size_t table_limit = 64 << 20;

// The kernel writes a space as \040.
std::string unescape(std::string_view text) {
    std::string result;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const auto code = text[at] == '\\' ? parse_number<unsigned char>(text.substr(at + 1, 3), 8) : std::nullopt;
        result += code ? static_cast<char>(*code) : text[at];
        at += code ? 3 : 0;
    }
    return result;
}

} // namespace

std::string Mount::option(std::string_view name) const {
    const Strings all = values(name);
    return all.empty() ? "" : all.front();
}

Strings Mount::values(std::string_view name) const {
    Strings all;
    for (const std::string_view word : words(options, ","))
        if (word.starts_with(cat(name, '=')))
            all.push_back(unescape(word.substr(name.size() + 1)));
    return all;
}

std::vector<Mount> read_mounts(const Root& root, const std::string& process) {
    std::vector<Mount> mounts;
    const auto detailed = root.read(process + "/mountinfo", table_limit);
    const std::string table = detailed ? *detailed : root.read("/proc/mounts", table_limit).value_or("");
    for (const std::string_view line : words(table, "\n")) {
        const auto field = split(line, ' ');
        const auto dash = std::find(field.begin(), field.end(), "-");
        if (!detailed && field.size() >= 4)
            mounts.push_back({"", "/", unescape(field[1]), cat(field[2]), unescape(field[0]), cat(field[3])});
        else if (dash - field.begin() >= 6 && field.end() - dash >= 4)
            mounts.push_back(
                {cat(field[2]), unescape(field[3]), unescape(field[4]), cat(dash[1]), unescape(dash[2]), cat(dash[3])});
    }
    return mounts;
}

const Mount* mount_of(const std::vector<Mount>& mounts, std::string_view path, const Mount* ignored) {
    const Mount* best = nullptr;
    for (const Mount& mount : mounts)
        if (&mount != ignored && (mount.point == "/" || cat(path, '/').starts_with(mount.point + '/')) &&
            (best == nullptr || mount.point.size() >= best->point.size()))
            best = &mount;
    return best;
}

} // namespace rdma_stack
