#pragma once

#include "base/error.h"
#include "base/text.h"

#include <dlfcn.h>

namespace rdma_stack {

// A function of a library that is opened on first use and then stays open. Throws Error if either is missing.
inline void* library_symbol(const char* soname, const char* name) {
    void* library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    void* symbol = library == nullptr ? nullptr : dlsym(library, name);
    if (symbol == nullptr)
        throw Error(cat("cannot use ", soname, " (", dlerror(), "); install the package that provides it"));
    return symbol;
}

} // namespace rdma_stack

// The function with the type that its header declares, looked up once: LIBRARY_FUNCTION("libz.so.1", crc32)(0, p, n).
#define LIBRARY_FUNCTION(soname, name)                                                                                 \
    ([] {                                                                                                              \
        static const auto function = reinterpret_cast<decltype(&(name))>(::rdma_stack::library_symbol(soname, #name)); \
        return function;                                                                                               \
    }())
