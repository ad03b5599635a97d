#pragma once

#include "describe/description.h"
#include "host/rdma/node_descriptions.h"
#include "watch/file_events.h"

#include <unordered_map>

namespace rdma_stack {

// What the next passes must cover.
struct Work {
    // As at the start: set up the watches, and look at the configuration and the records of all devices.
    bool look_anew = false;
    bool all_descriptions = false;
    DeviceIds devices;
    bool config_edited = false;
    // Until a pass has recorded the devices again, a description set by hand would count as found at first sight.
    bool state_lost = false;
};

// Finds the devices that came, were renamed or were written to, the notes that hooks leave, and edits of the
// configuration.
class Changes {
public:
    explicit Changes(const Root& root) : root_(root), events_(root) {}

    int fd() const { return events_.fd(); }
    // When fd() is readable.
    void take_events(Work& work);
    // Compares with the last listing, and adds those that came or were renamed to `work`.
    void compare(const std::vector<DeviceEntry>& devices, Work& work);
    bool knows(const DeviceEntry& device) const { return devices_.contains(device.id); }
    // As a pass has left it, so that the echo of our own write is no change.
    void note_description(const Description& description);
    // These files may come and go. Call it before reading them. Throws Error.
    void watch_files();

private:
    struct Watched {
        std::string name;
        int watch = -1;
        // A driver may show a text that its firmware has refused.
        std::optional<std::string> text, refused_text;
    };

    int watch_description(const std::string& device);
    bool has_other_text(const Watched& device) const;
    void watch_configuration();

    Root root_;
    FileEvents events_;
    std::unordered_map<std::uint64_t, Watched> devices_;
    std::unordered_map<int, std::uint64_t> ids_by_watch_;
    int run_watch_ = -1;
    // Tells hooks that their notes are heard, and `check` that we run.
    Fd presence_;
    std::vector<int> copy_watches_;
    std::unordered_set<int> config_watches_;
    bool warned_ = false;
};

} // namespace rdma_stack
