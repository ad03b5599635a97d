#pragma once

#include <memory>
#include <unistd.h>
#include <utility>

namespace rdma_stack {

template <auto Free>
struct FreeWith {
    void operator()(auto* handle) const noexcept { Free(handle); }
};

// Owns a C library's handle: Handle<sd_bus, sd_bus_unref>.
template <class T, auto Free>
using Handle = std::unique_ptr<T, FreeWith<Free>>;

// Passes an owner where C wants a T** to fill: sd_bus_new(Out(bus)). It is set when the full expression ends.
template <class Owner>
class Out {
public:
    explicit Out(Owner& owner) : owner_(owner) {}
    Out(const Out&) = delete;
    Out& operator=(const Out&) = delete;
    ~Out() { owner_.reset(raw_); }
    operator typename Owner::pointer *() { return &raw_; }

private:
    Owner& owner_;
    typename Owner::pointer raw_ = nullptr;
};

class Fd {
public:
    explicit Fd(int fd = -1) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(other.release()) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd() {
        if (fd_ >= 0)
            ::close(fd_);
    }

    explicit operator bool() const { return fd_ >= 0; }
    int get() const { return fd_; }
    int release() { return std::exchange(fd_, -1); }

private:
    int fd_;
};

} // namespace rdma_stack
