#pragma once

#include "base/handle.h"
#include "base/text.h"

namespace rdma_stack {

// A file that the user named, or stdin for "-", read a chunk at a time. It is never under --root. Throws InputError.
class InputFile {
public:
    explicit InputFile(const std::string& path);

    const std::string& name() const { return name_; }
    // 0 for a pipe.
    std::uint64_t size() const;
    // Empty at the end. Valid until the next call.
    std::string_view read();

private:
    std::string name_;
    std::string buffer_;
    Fd file_;
};

} // namespace rdma_stack
