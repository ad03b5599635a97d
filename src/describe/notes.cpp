#include "describe/notes.h"

#include "base/error.h"
#include "base/lock.h"
#include "host/system/hostname.h"

#include <fcntl.h>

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

void leave_pending_mark(const Root& root) {
    // Empty, so that it fits on a full /run.
    const Fd file = root.open(pending_mark_path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600);
    if (const int code = errno; !file)
        throw Error(cat("cannot create ", root.outside(pending_mark_path)), code);
}

} // namespace rdma_stack
