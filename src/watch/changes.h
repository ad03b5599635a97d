#pragma once

#include "base/lock.h"
#include "host/rdma/node_descriptions.h"
#include "watch/file_events.h"

#include <unordered_map>
#include <unordered_set>

namespace rdma_stack {

// What the next pass must cover.
struct Work {
    bool everything = false;
    std::unordered_set<std::uint64_t> devices;
    // Until a pass has recorded the devices again, a description set by hand would count as found at first sight.
    bool state_lost = false;
};

// Finds the devices that came, were renamed or were written to, and the notes that hooks leave.
class Changes {
public:
    explicit Changes(const Root& root) : root_(root), events_(root) {}

    int fd() const { return events_.fd(); }
    // When fd() is readable.
    void take_events(Work& work);
    // Compares with the last listing and not with udev's events, so that a lost event does no harm.
    // Returns whether a device came or was renamed.
    bool compare(const std::vector<DeviceEntry>& devices, Work& work);
    // These directories may come and go. Call it before a pass over everything. Throws Error.
    void watch_directories();

private:
    struct Watched {
        std::string name;
        int watch = -1;
    };

    int watch_description(const std::string& device);

    Root root_;
    FileEvents events_;
    std::unordered_map<std::uint64_t, Watched> devices_;
    std::unordered_map<int, std::uint64_t> ids_by_watch_;
    int run_watch_ = -1;
    // Tells hooks that their notes are heard.
    std::optional<Lock> listening_;
    std::vector<int> copy_watches_;
    std::vector<int> config_watches_;
    bool warned_ = false;
};

} // namespace rdma_stack
