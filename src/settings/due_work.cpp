#include "settings/due_work.h"

#include "settings/hooks.h"

namespace rdma_stack {
namespace {

void queue_name_again(WorkRecord& record, std::string_view name_before) {
    // Until the configuration can be read, its name is not one to keep.
    if (record.state_of(piece::name) != WorkState::ended)
        return;
    record.pieces[piece::name] = {};
    if (record.given_name.empty())
        record.given_name = name_before;
}

} // namespace

DeclaredWork read_declared_work(const Root& root, const Config& config) {
    DeclaredWork declared{.names = !config.soft_devices.empty(),
                          .hooks = !list_hooks(root).empty(),
                          .unknown = !config.unread_errors.empty()};
    for (const DeviceSection& section : config.devices) {
        declared.names = declared.names || section.settings.name;
        declared.roce_settings = declared.roce_settings || section.origins.size() > section.origins.count("name");
    }
    return declared;
}

void settle_work(WorkRecord& record, DeclaredWork declared) {
    if (declared.unknown) {
        record.awaits_config = record.awaits_config || record.has_due_piece();
        // They would run once, and perhaps under the wrong name.
        if (record.is_due(piece::hooks))
            record.end(piece::hooks);
        return;
    }
    if (std::exchange(record.awaits_config, false))
        for (auto& [name, each] : record.pieces)
            each = each.state == WorkState::blocked ? Piece() : each;
    std::erase_if(record.pieces, [&](const auto& each) {
        const std::string& name = each.first;
        if (name == piece::name || name.starts_with(piece::soft_device))
            return !declared.names;
        if (name == piece::hooks)
            return !declared.hooks;
        return !name.starts_with(piece::hook) && !declared.roce_settings;
    });
}

void queue_for_event(WorkRecord& record, const UdevEvent& event) {
    if (event.action != "add")
        return;
    // What returns from another namespace keeps its id, but may not have kept its settings.
    const bool is_news = event.number > record.last_event;
    if (event.subsystem == "infiniband" && is_news)
        record = new_device_record(*event.number);
    // rdma-core renames on every "add", also on one that is replayed.
    else if (event.subsystem == "infiniband")
        queue_name_again(record, base_name(event.path));
    else if (event.subsystem == "net" && is_news)
        record.pieces[piece::link + event.link_index] = {};
    else if (event.subsystem == "module" && is_news)
        record.pieces[piece::rdma_cm] = {};
}

void queue_after_late_name(WorkRecord& record) {
    record.pieces = new_device_record(0).pieces;
}

Strings read_queued_work(const Root& root, DeclaredWork declared, const DeviceEntry& device) {
    if (!declared.any())
        return {};
    auto record = read_work_record(root, device.id);
    if (!record && !root.exists("/run/udev/queue"))
        return {};
    if (!record)
        record = new_device_record(0);
    settle_work(*record, declared);
    Strings queued;
    for (const auto& [name, each] : record->pieces) {
        const char* words = name == piece::name    ? "its name"
                            : name == piece::hooks ? "the site hooks"
                                                   : "its RoCE settings";
        if (each.state == WorkState::queued && !name.starts_with(piece::hook) && !contains(queued, words))
            queued.emplace_back(words);
    }
    return queued;
}

} // namespace rdma_stack
