#include "host/system/udev.h"

#include "base/program.h"

namespace rdma_stack {
namespace {

void run_udevadm(const char* verb, const char* option) {
    if (const auto program = find_program("udevadm", {"/usr/bin", "/bin"}))
        run_program({*program, verb, option}, 20'000, [](std::string_view) {});
}

} // namespace

bool udev_is_handling(const Root& root, const std::string& device) {
    if (!root.exists("/run/udev/queue"))
        return false;
    const auto entry = root.read("/run/udev/data/+infiniband:" + device);
    // Our rule marks an entry that was left behind by a rename.
    return !entry || contains(words(*entry, "\n"), "E:RDMA_STACK_RENAMED=1");
}

void settle_udev() {
    run_udevadm("settle", "--timeout=15");
}

void reload_udev() {
    run_udevadm("control", "--reload");
}

} // namespace rdma_stack
