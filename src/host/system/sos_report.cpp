#include "host/system/sos_report.h"

namespace rdma_stack {

std::optional<std::string> read_saved_output(const Root& root, std::string_view command) {
    return root.live() ? std::nullopt : root.read(cat("/sos_commands/sos_extras/rdma-stack/", command));
}

std::optional<std::uint64_t> read_saved_inode(const Root& root, std::string_view path) {
    std::string command = cat("ls_-1i_", path.substr(0, path.rfind('/')));
    std::ranges::replace(command, '/', '.');
    const std::string listing = read_saved_output(root, command).value_or("");
    for (const std::string_view line : words(listing, "\n"))
        if (const auto fields = words(line); fields.size() == 2 && fields[1] == base_name(path))
            return parse_number<std::uint64_t>(fields[0]);
    return std::nullopt;
}

} // namespace rdma_stack
