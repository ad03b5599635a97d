#pragma once

#include "base/error.h"
#include "base/root.h"

#include <libkmod.h>

namespace rdma_stack {

using KmodContext = Handle<kmod_ctx, kmod_unref>;
using KmodModule = Handle<kmod_module, kmod_module_unref>;
using KmodModuleList = Handle<kmod_list, kmod_module_unref_list>;

// With the root's modules and modprobe.d. Under --root, never ask it about the running kernel. Throws Error.
KmodContext open_kmod(const Root& root);
// The entries of a list of modules.
std::vector<KmodModule> kmod_modules(const KmodModuleList& list);
// The modules that a name or an alias stands for.
std::vector<KmodModule> look_up_module(const KmodContext& context, const std::string& name);
// By its real name. Null if libkmod's index has no file for it.
KmodModule indexed_module(const KmodContext& context, const std::string& name);

} // namespace rdma_stack
