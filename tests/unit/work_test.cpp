#include "catch.h"

#include "apply/duties.h"
#include "settings/due_work.h"

using namespace rdma_stack;

namespace {

constexpr DeclaredWork all_kinds{.names = true, .roce_settings = true, .hooks = true};

// A blocked piece is in brackets.
std::string due_in(const WorkRecord& record) {
    Strings due;
    for (const auto& [name, piece] : record.pieces)
        if (piece.state != WorkState::ended)
            due.push_back(piece.state == WorkState::blocked ? cat('(', name, ')') : name);
    return join(due, " ");
}

} // namespace

TEST_CASE("who does what") {
    constexpr Stages all, settings{false, true, false}, no_settings{true, false, true};
    struct Row {
        const char *hook, *subsystem, *action;
        Duties duties;
    };
    const Row rows[] = {
        {"udev", "infiniband", "add", {caller::udev, all}},
        {"udev", "infiniband", "move", {caller::udev, all}},
        {"udev", "infiniband", "remove", {caller::bystander, settings}},
        {"udev", "net", "add", {caller::udev, settings}},
        {"udev", "module", "add", {caller::bystander, settings}},
        {"udev", "pci", "bind", {caller::udev, no_settings}},
        {"background", "", "", {caller::service, all}},
        {"dhclient", "", "", {caller::bystander, all}},
        {"ifup", "", "", {caller::bystander, all}},
        {"package", "", "", {caller::bystander, all}},
    };
    for (const Row& row : rows) {
        CAPTURE(row.hook, row.subsystem, row.action);
        const Duties duties = duties_of_hook(row.hook, {row.action, row.subsystem});
        CHECK(duties == row.duties);
        CHECK_FALSE(duties.caller.does_everything);
    }
}

TEST_CASE("a readable configuration settles what a new device is due") {
    const std::pair<DeclaredWork, std::string> rows[] = {
        {{}, ""},
        {{.names = true}, "name"},
        {{.roce_settings = true}, "rdma_cm settings"},
        {{.hooks = true}, "hooks"},
    };
    for (const auto& [declared, due] : rows) {
        WorkRecord record = new_device_record(7);
        settle_work(record, declared);
        CHECK(due_in(record) == due);
        settle_work(record, all_kinds);
        CHECK(due_in(record) == due);
    }
}

TEST_CASE("what is done while the configuration cannot be read is done again") {
    WorkRecord record = new_device_record(7);
    settle_work(record, {.unknown = true});
    for (const char* done : {piece::name, piece::rdma_cm, piece::settings})
        record.end(done);
    CHECK(due_in(record) == "(hooks) (name) (rdma_cm) (settings)");
    settle_work(record, {.unknown = true});
    CHECK_FALSE(record.has_due_piece());
    settle_work(record, all_kinds);
    CHECK(due_in(record) == "hooks name rdma_cm settings");
}

TEST_CASE("an event queues what it has undone") {
    struct Row {
        const char *subsystem, *action;
        std::optional<std::uint64_t> number;
        const char* due;
    };
    const Row rows[] = {
        {"infiniband", "add", 8, "hooks name rdma_cm settings"},
        {"infiniband", "add", 7, "name"},
        {"infiniband", "add", std::nullopt, "name"},
        {"infiniband", "move", 8, ""},
        {"net", "add", 8, "link 3"},
        {"net", "add", 7, ""},
        {"net", "add", std::nullopt, ""},
        {"net", "move", 8, ""},
        {"module", "add", 8, "rdma_cm"},
        {"module", "add", 7, ""},
    };
    for (const Row& row : rows) {
        CAPTURE(row.subsystem, row.action, row.number.value_or(0));
        WorkRecord record{.last_event = 7};
        queue_for_event(record,
                        {.action = row.action, .subsystem = row.subsystem, .link_index = "3", .number = row.number});
        CHECK(due_in(record) == row.due);
    }
}

TEST_CASE("a replayed event puts back the earlier name, but not one from before the configuration could be read") {
    const UdevEvent replayed{.action = "add", .subsystem = "infiniband", .path = "/devices/x/infiniband/ibp0s6"};
    WorkRecord named{.last_event = 7};
    queue_for_event(named, replayed);
    CHECK((named.is_due(piece::name) && named.given_name == "ibp0s6"));

    WorkRecord waiting = new_device_record(7);
    settle_work(waiting, {.unknown = true});
    waiting.end(piece::name);
    queue_for_event(waiting, replayed);
    settle_work(waiting, {.names = true});
    CHECK((waiting.is_due(piece::name) && waiting.given_name.empty()));
}
