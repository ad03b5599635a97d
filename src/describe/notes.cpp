#include "describe/notes.h"

#include "base/lock.h"
#include "host/system/hostname.h"

namespace rdma_stack {

std::optional<std::string> name_in_lease_note(std::string_view note) {
    const auto parts = split(note, ' ');
    if (parts.size() != 2 || printable(note) != note || !is_valid_hostname(parts[1]))
        return std::nullopt;
    return std::string(parts[1]);
}

void leave_lease_note(const Root& root, const std::string& name) {
    root.make_directory(run_directory);
    root.replace(lease_note_path, cat(monotonic_now(), '.', getpid(), ' ', name));
}

} // namespace rdma_stack
