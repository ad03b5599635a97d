#pragma once

#include <cstring>
#include <stdexcept>
#include <string>

namespace rdma_stack {

// Says what was tried. With an errno, its text is appended. Whoever catches it reports it, once.
class Error : public std::runtime_error {
public:
    explicit Error(const std::string& what, int code = 0)
        : std::runtime_error(code == 0 ? what : what + ": " + std::strerror(code)), code_(code) {}

    int code() const { return code_; }

private:
    int code_;
};

// Bad usage, configuration or input: exit code 2.
class InputError : public Error {
public:
    using Error::Error;
};

// For libraries that return a negative errno.
inline int check_result(int result, const char* what) {
    if (result < 0)
        throw Error(what, -result);
    return result;
}

} // namespace rdma_stack
