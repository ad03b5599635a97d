#pragma once

#include "base/lock.h"
#include "host/rdma/node_descriptions.h"
#include "settings/difference.h"

#include <functional>
#include <map>

namespace rdma_stack {

enum class WorkState {
    // It will be done without anyone's help, or is being done.
    queued,
    // It waits for something else, such as a module.
    blocked,
    // It is done, or has failed for good.
    ended,
};

struct Piece {
    WorkState state = WorkState::queued;
    // Why it is blocked, or has failed.
    std::string cause;
    // How often a hook has been started.
    int starts = 0;
    // A digest of the hook's file when it ran. Empty if that is unknown.
    std::string version;

    bool operator==(const Piece&) const = default;
};

// The names of the pieces of work. The last three are followed by an interface's index, a hook or an interface.
namespace piece {
inline constexpr const char* name = "name";
// The RoCE settings that rdma_cm keeps, and all the others.
inline constexpr const char* rdma_cm = "rdma_cm";
inline constexpr const char* settings = "settings";
// Running those that have no ended piece of their own.
inline constexpr const char* hooks = "hooks";
// The settings of an interface that came later than its device.
inline constexpr const char* link = "link ";
inline constexpr const char* hook = "hook ";
inline constexpr const char* soft_device = "soft ";

inline bool is_about_hooks(const std::string& piece) {
    return piece == hooks || piece.starts_with(hook);
}
} // namespace piece

// What is due and what has ended, since the kernel created a device.
struct WorkRecord {
    std::map<std::string, Piece> pieces;
    // The number of the kernel's last event before its settings were read.
    std::uint64_t last_event = 0;
    // The configuration could not be read whole, so what is done now must be done again.
    bool awaits_config = false;
    // It has yet to get its first name, settings or hooks, which none of its own users keeps from it.
    bool is_new = false;
    // The name that it was last given. No user keeps that from being put back, either.
    std::string given_name;
    // What was refused or turned out to be unsupported when it was last tried. Reading alone would not show that.
    Differences left_undone;

    bool operator==(const WorkRecord&) const = default;
    // A piece that it does not have counts as ended.
    WorkState state_of(const std::string& piece) const;
    // What is blocked is tried again, unless it has been done and only awaits the configuration.
    bool is_due(const std::string& piece) const;
    bool has_due_piece() const;
    void end(const std::string& piece, const std::string& failure = "");
    void block(const std::string& piece, const std::string& cause);
    // Replaces what is left undone for that key and place.
    void note_try(const std::string& key, const std::string& place, const std::optional<Difference>& undone);
};

// Everything is queued.
WorkRecord new_device_record(std::uint64_t last_event);
std::uint64_t last_kernel_event(const Root& root);

// In place of a device's id: the record of the soft devices that are yet to be made.
inline constexpr std::uint64_t host_record = 0;

// Nothing if no pass has seen the device, or the record is lost. Needs no root.
std::optional<WorkRecord> read_work_record(const Root& root, std::uint64_t id);
// The one writer. It starts from a new record if there is none, and may call `change` twice. The work matters more
// than our memory of it, so it throws nothing: a record that cannot be stored is known only to this process, and to
// the next its work is due again.
WorkRecord change_work_record(const Root& root, std::uint64_t id, const std::function<void(WorkRecord&)>& change);
// Throws Error if no record could be stored now.
void require_room_for_records(const Root& root);
void forget_gone_devices(const Root& root, const std::vector<DeviceEntry>& present);

// The file to lock while working on the device's "settings" or "hooks".
std::string work_lock_path(const DeviceEntry& device, std::string_view work);

} // namespace rdma_stack
