#pragma once

#include "describe/describe.h"
#include "describe/state.h"

#include <unordered_set>

namespace rdma_stack {

// What holds for every device of one pass.
struct Circumstances {
    // Every name that this host has had in this boot.
    Strings names;
    // What it is called now: in the configuration, and by the kernel or a lease.
    Strings current_names;
    Strings placeholders;
    bool config_valid = true;
    bool force = false;
    bool unattended = false;
    Milliseconds now = 0;
};

struct Decision {
    Reason reason = Reason::unknown;
    // To be stored before the write. Its `intended` is the text.
    Record record;
    bool write = false;
    // When a write that has to wait is due.
    std::optional<Milliseconds> due;
};

using Texts = std::unordered_set<std::string>;

// What we last wrote to each device of this boot, also to those that are gone.
Texts texts_written(const Records& records);
Record first_sight(std::string_view text, Milliseconds now, const Texts& written = {});

// `wanted` is nothing while the host has no name. For a device that the configuration leaves to us.
Decision decide(std::string_view device, std::string_view text, std::optional<std::string> wanted, Record record,
                const Circumstances& circumstances);

// Before Linux 5.5, a driver that takes no description gives EIO too. One that does take it shows the text even if its
// firmware fails.
bool is_refusal(int error, std::string_view kernel_release, const Record& record, bool text_shows);

// `error` is the write's errno, or zero.
Record after_write(Record record, int error, Milliseconds now);

} // namespace rdma_stack
