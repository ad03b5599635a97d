#include "host/system/sos_report.h"

namespace rdma_stack {

std::optional<std::string> read_saved_output(const Root& root, std::string_view command) {
    return root.live() ? std::nullopt : root.read(cat("/sos_commands/sos_extras/rdma-stack/", command));
}

SavedInodes read_saved_inodes(const Root& root, std::string_view directory) {
    std::string command = cat("ls_-1i_", directory);
    std::ranges::replace(command, '/', '.');
    const std::string listing = read_saved_output(root, command).value_or("");
    SavedInodes inodes;
    for (const std::string_view line : words(listing, "\n")) {
        const auto fields = words(line);
        if (const auto inode = parse_number<std::uint64_t>(fields.size() == 2 ? fields[0] : ""))
            inodes.emplace(fields[1], *inode);
    }
    return inodes;
}

} // namespace rdma_stack
