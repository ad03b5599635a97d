#pragma once

#include "base/root.h"
#include "base/shared_library.h"

#include <libkmod.h>

// libkmod brings libcrypto along, and most runs load nothing, so it is opened on first use: KMOD(kmod_new)(...).
#define KMOD(function) LIBRARY_FUNCTION("libkmod.so.2", function)

namespace rdma_stack {

void release_kmod_context(kmod_ctx* context);
void release_kmod_module(kmod_module* module);
void release_kmod_modules(kmod_list* list);

using KmodContext = Handle<kmod_ctx, release_kmod_context>;
using KmodModule = Handle<kmod_module, release_kmod_module>;
using KmodModuleList = Handle<kmod_list, release_kmod_modules>;

// With the root's modules and modprobe.d. Under --root, never ask it about the running kernel. Throws Error.
KmodContext open_kmod(const Root& root);
// The entries of a list of modules.
std::vector<KmodModule> kmod_modules(const KmodModuleList& list);
// The modules that a name or an alias stands for.
std::vector<KmodModule> look_up_module(const KmodContext& context, const std::string& name);
// By its real name. Null if libkmod's index has no file for it.
KmodModule indexed_module(const KmodContext& context, const std::string& name);

} // namespace rdma_stack
