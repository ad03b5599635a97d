#include "base/input_file.h"

#include "base/error.h"
#include "base/root.h"

#include <cerrno>
#include <fcntl.h>

namespace rdma_stack {

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "standard input" : path), buffer_(std::size_t{64} << 10U, '\0'),
      file_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY)) {
    if (!file_) {
        const int error = errno;
        throw InputError(cat("cannot open ", name_), error);
    }
}

std::uint64_t InputFile::size() const {
    const auto status = status_of(file_);
    return status && S_ISREG(status->st_mode) ? status->st_size : 0;
}

std::string_view InputFile::read() {
    while (true) {
        const ssize_t count = ::read(file_.get(), buffer_.data(), buffer_.size());
        if (count >= 0)
            return {buffer_.data(), static_cast<std::size_t>(count)};
        if (const int error = errno; error != EINTR)
            throw InputError(cat("cannot read ", name_), error);
    }
}

} // namespace rdma_stack
