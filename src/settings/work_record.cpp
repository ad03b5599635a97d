#include "settings/work_record.h"

#include "base/json.h"
#include "base/retry.h"

namespace rdma_stack {
namespace {

constexpr const char* records_directory = "/run/rdma-stack/devices";
// Between reading a record and replacing it. An event and the settings service may change different pieces at once.
constexpr const char* records_lock_path = "/run/rdma-stack/records.lock";
constexpr std::string_view state_names[] = {"queued", "blocked", "ended"};

std::string path_of(std::uint64_t id, std::string_view suffix) {
    return cat(records_directory, '/', id, '.', suffix);
}

std::string format_record(const WorkRecord& record) {
    Json pieces = Json::array();
    for (const auto& [name, piece] : record.pieces)
        pieces.push(Json::object({{"name", name},
                                  {"state", state_names[static_cast<int>(piece.state)]},
                                  {"cause", piece.cause},
                                  {"starts", piece.starts},
                                  {"version", piece.version}}));
    return Json::object({{"last_event", record.last_event},
                         {"awaits_config", record.awaits_config},
                         {"is_new", record.is_new},
                         {"given_name", record.given_name},
                         {"left_undone", differences_to_json(record.left_undone)},
                         {"pieces", pieces}})
        .dump(false);
}

WorkRecord parse_record(const std::string& text) {
    const Json json = Json::parse(text);
    WorkRecord record{.last_event = static_cast<std::uint64_t>(json["last_event"].integer()),
                      .awaits_config = json["awaits_config"].boolean(),
                      .is_new = json["is_new"].boolean(),
                      .given_name = json["given_name"].string(),
                      .left_undone = differences_from_json(json["left_undone"])};
    for (const Json& piece : json["pieces"].items()) {
        const auto state = std::ranges::find(state_names, piece["state"].string()) - std::begin(state_names);
        record.pieces[piece["name"].string()] = {static_cast<WorkState>(state % std::ssize(state_names)),
                                                 piece["cause"].string(), static_cast<int>(piece["starts"].integer()),
                                                 piece["version"].string()};
    }
    return record;
}

// Release 0.2 kept a file for each fact.
std::optional<WorkRecord> read_released_facts(const Root& root, std::uint64_t id) {
    const auto applied = root.read(path_of(id, "applied"));
    if (!applied)
        return std::nullopt;
    WorkRecord record{.last_event = parse_number<std::uint64_t>(*applied).value_or(last_kernel_event(root))};
    if (root.exists(path_of(id, "hooks-due")))
        record.pieces[piece::hooks] = {};
    const std::string prefix = cat(id, ".hook-");
    for (const DirectoryEntry& file : root.entries(records_directory)) {
        if (!file.name.starts_with(prefix))
            continue;
        const std::string failure = root.read(cat(records_directory, '/', file.name)).value_or("");
        const std::string hook = piece::hook + file.name.substr(prefix.size());
        if (failure == "has not finished")
            record.pieces[hook].starts = 1;
        else
            record.end(hook, failure);
    }
    return record;
}

WorkRecord changed(const Root& root, std::uint64_t id, std::optional<WorkRecord> record,
                   const std::function<void(WorkRecord&)>& change) {
    if (!record)
        record = id == host_record ? WorkRecord() : new_device_record(last_kernel_event(root));
    change(*record);
    // Work that is blocked may be done days later, under a job.
    const auto is_queued = [&](const char* name) { return record->state_of(name) == WorkState::queued; };
    record->is_new =
        record->is_new && (is_queued(piece::name) || is_queued(piece::settings) || is_queued(piece::hooks));
    return std::move(*record);
}

} // namespace

WorkState WorkRecord::state_of(const std::string& piece) const {
    const auto found = pieces.find(piece);
    return found == pieces.end() ? WorkState::ended : found->second.state;
}

bool WorkRecord::is_due(const std::string& piece) const {
    return state_of(piece) == WorkState::queued || (state_of(piece) == WorkState::blocked && !awaits_config);
}

bool WorkRecord::has_due_piece() const {
    // A hook's own piece is only due through piece::hooks.
    return std::ranges::any_of(
        pieces, [&](const auto& each) { return is_due(each.first) && !each.first.starts_with(piece::hook); });
}

void WorkRecord::end(const std::string& piece, const std::string& failure) {
    if (awaits_config)
        block(piece, "the configuration cannot be read");
    else if (piece.starts_with(piece::hook))
        pieces[piece] = {WorkState::ended, failure};
    else
        pieces.erase(piece);
}

void WorkRecord::block(const std::string& piece, const std::string& cause) {
    pieces[piece] = {WorkState::blocked, cause};
}

void WorkRecord::note_try(const std::string& key, const std::string& place, const std::optional<Difference>& undone) {
    std::erase_if(left_undone, [&](const Difference& each) { return each.key == key && each.place == place; });
    if (undone)
        left_undone.push_back(*undone);
}

WorkRecord new_device_record(std::uint64_t last_event) {
    return {.pieces = {{piece::name, {}}, {piece::rdma_cm, {}}, {piece::settings, {}}, {piece::hooks, {}}},
            .last_event = last_event,
            .is_new = true};
}

std::uint64_t last_kernel_event(const Root& root) {
    return parse_number<std::uint64_t>(root.value("/sys/kernel/uevent_seqnum").value_or("")).value_or(0);
}

std::optional<WorkRecord> read_work_record(const Root& root, std::uint64_t id) {
    const auto text = root.read(path_of(id, "json"));
    if (!text)
        return read_released_facts(root, id);
    std::optional<WorkRecord> record;
    attempt([&] { record = parse_record(*text); });
    return record;
}

WorkRecord change_work_record(const Root& root, std::uint64_t id, const std::function<void(WorkRecord&)>& change) {
    static std::map<std::uint64_t, std::optional<WorkRecord>> unstored;
    const auto stored = read_work_record(root, id);
    WorkRecord record = changed(root, id, stored ? stored : unstored[id], change);
    if (record == stored || (id == host_record && !stored && record.pieces.empty()))
        return record;
    const bool is_stored = attempt([&] {
        const auto lock = Lock::take(root, records_lock_path, 2000);
        if (auto latest = read_work_record(root, id); latest && latest != stored)
            record = changed(root, id, std::move(latest), change);
        root.make_directory(records_directory);
        replace_or_remove(root, path_of(id, "json"), format_record(record));
    });
    if (is_stored)
        unstored.erase(id);
    else
        unstored[id] = record;
    return record;
}

void require_room_for_records(const Root& root) {
    root.make_directory(records_directory);
    root.replace(path_of(host_record, "trial"), "room");
    root.remove(path_of(host_record, "trial"));
}

void forget_gone_devices(const Root& root, const std::vector<DeviceEntry>& present) {
    std::vector<DirectoryEntry> files = root.entries(records_directory);
    const auto keep_those_of = [&](const std::vector<DeviceEntry>& devices) {
        const DeviceIds ids = ids_of(devices);
        std::erase_if(files, [&](const DirectoryEntry& file) {
            const std::uint64_t id = parse_number<std::uint64_t>(split(file.name, '.')[0]).value_or(host_record);
            return id == host_record || ids.contains(id);
        });
    };
    keep_those_of(present);
    // Another event may have recorded a device that came after our listing.
    if (!files.empty())
        keep_those_of(list_device_entries(root));
    for (const DirectoryEntry& file : files)
        attempt([&] { root.remove(cat(records_directory, '/', file.name)); });
}

std::string work_lock_path(const DeviceEntry& device, std::string_view work) {
    return path_of(device.id, cat(work, ".lock"));
}

} // namespace rdma_stack
