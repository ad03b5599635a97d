#include "host/system/udev.h"

#include "base/program.h"

namespace rdma_stack {
namespace {

void run_udevadm(const char* verb, const char* option) {
    if (const auto program = find_program("udevadm", {"/usr/bin", "/bin"}))
        run_program({*program, verb, option}, 20'000, [](std::string_view) {});
}

std::optional<std::string> read_entry(const Root& root, const std::string& device) {
    return root.read("/run/udev/data/+infiniband:" + device);
}

// udev trims an attribute, and replaces some of its other characters.
std::string letters_and_digits(std::string_view text) {
    std::string kept = lower(text);
    std::erase_if(kept, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
    return kept;
}

} // namespace

bool udev_is_handling(const Root& root, const std::string& device) {
    if (!root.exists("/run/udev/queue"))
        return false;
    const auto entry = read_entry(root, device);
    // Our rule marks an entry that was left behind by a rename.
    return !entry || contains(words(*entry, "\n"), "E:RDMA_STACK_RENAMED=1");
}

bool udev_found_other_description(const Root& root, const std::string& device, std::string_view text) {
    constexpr std::string_view key = "E:RDMA_STACK_FOUND=";
    const std::string entry = read_entry(root, device).value_or("");
    for (std::string_view line : words(entry, "\n")) {
        if (!line.starts_with(key))
            continue;
        line.remove_prefix(key.size());
        const std::string_view path = line.substr(0, line.find(' '));
        // The entry may be that of a device which had this name before.
        return root.exists(cat("/sys", path)) &&
               letters_and_digits(line.substr(path.size())) != letters_and_digits(text);
    }
    return false;
}

void settle_udev() {
    run_udevadm("settle", "--timeout=15");
}

void reload_udev() {
    run_udevadm("control", "--reload");
}

} // namespace rdma_stack
