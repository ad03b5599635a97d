#include "catch.h"

#include "base/child.h"
#include "config/format.h"
#include "describe/rules.h"

#include <cerrno>
#include <random>
#include <sys/wait.h>

using namespace rdma_stack;

namespace {

const std::string wanted = "node07 mlx5_0";

Circumstances at(Milliseconds now, bool unattended = true) {
    return {.names = {"node07"}, .current_names = {"node07"}, .unattended = unattended, .now = now};
}

Record named() {
    return {.known = wanted, .written = true};
}

} // namespace

TEST_CASE("against a tool that always writes back, repairs thin out to one an hour") {
    Record record = named();
    std::vector<Milliseconds> seconds;
    for (Milliseconds now = 0; seconds.size() < 15;) {
        const Decision decision = decide("mlx5_0", "node07 HCA-1", wanted, record, at(now));
        record = decision.write ? after_write(decision.record, 0, now) : decision.record;
        if (decision.write)
            seconds.push_back(now / 1000);
        now = decision.due.value_or(now);
    }
    CHECK(seconds == std::vector<Milliseconds>{0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 1023, 2047, 4095, 7695, 11295});

    const Milliseconds soon = seconds.back() * 1000 + 1;
    CHECK_FALSE(decide("mlx5_0", "node07 HCA-1", wanted, record, at(soon)).write);
    CHECK(decide("mlx5_0", "node07 HCA-1", wanted, record, at(soon, false)).write);
    CHECK(decide("mlx5_0", "node07 HCA-1", "node08 mlx5_0", record, at(soon)).write);
    const Milliseconds next_day = soon + 86'400'000;
    CHECK(decide("mlx5_0", "node07 HCA-1", wanted, record, at(next_day)).record.not_before == next_day + 1000);
}

TEST_CASE("a failed write is retried, also where the driver shows the text all the same") {
    for (const std::string shown : {"firmware", "node07 mlx5_0"}) {
        const Record failed =
            after_write(decide("mlx5_0", "firmware", wanted, first_sight("firmware", 0), at(0)).record, EIO, 0);
        const Decision early = decide("mlx5_0", shown, wanted, failed, at(10));
        CHECK(early.reason == Reason::failed);
        CHECK(early.write);
        CHECK(failed.not_before == 1000);
        CHECK(decide("mlx5_0", shown, "node08 mlx5_0", early.record, at(10)).write);
        CHECK(after_write(early.record, EIO, 10).not_before == 1000);
        CHECK(after_write(early.record, EIO, 1000).not_before == 3000);
        const Decision retry = decide("mlx5_0", shown, wanted, early.record, at(1000));
        CHECK(retry.write);
        CHECK_FALSE(decide("mlx5_0", wanted, wanted, after_write(retry.record, 0, 1000), at(1001)).write);
    }
}

TEST_CASE("a driver that takes no description is asked once") {
    const Record refused = after_write({.known = "firmware", .intended = wanted}, EOPNOTSUPP, 0);
    const Decision decision = decide("mlx5_0", "firmware", "node08 mlx5_0", refused, at(1'000'000));
    CHECK(decision.reason == Reason::unsupported);
    CHECK_FALSE(decision.write);
    CHECK_FALSE(decision.due);
}

TEST_CASE("an old kernel's EIO is a refusal, unless the driver has been seen to take a description") {
    for (const char* old : {"4.18.0-553.el8_10.x86_64", "5.4.0-216-generic"}) {
        CHECK(is_refusal(EIO, old, {}, false));
        CHECK_FALSE(is_refusal(EIO, old, {}, true));
        CHECK_FALSE(is_refusal(EIO, old, named(), false));
        CHECK_FALSE(is_refusal(ETIMEDOUT, old, {}, false));
    }
    for (const char* later : {"5.5.0", "5.14.0-427.el9", "6.1.0", ""})
        CHECK_FALSE(is_refusal(EIO, later, {}, false));
}

TEST_CASE("wherever passes are killed, our own text never becomes an override") {
    std::mt19937 random(1);
    for (int run = 0; run < 200; ++run) {
        std::string text = "firmware";
        Record stored = first_sight(text, 0);
        for (int pass = 0; pass < 20; ++pass) {
            const std::string target = cat("node07 format", random() % 4);
            const Decision decision = decide("mlx5_0", text, target, stored, at(pass));
            REQUIRE(decision.reason != Reason::overridden);
            const auto steps = random() % 4;
            if (steps > 0)
                stored = decision.record;
            if (steps > 1 && decision.write)
                text = target;
            if (steps > 2 && decision.write)
                stored = after_write(stored, 0, pass);
            REQUIRE((steps < 2 || text == target));
        }
    }
}

TEST_CASE("any host name gives a text that fits and keeps the device and the host's end") {
    std::mt19937 random(2);
    for (int run = 0; run < 2000; ++run) {
        std::string host;
        for (auto size = random() % 100; size > 0; --size)
            host += static_cast<char>(random() % 200 + 47);
        const std::string device(random() % 40 + 1, 'd');
        for (const char* format : {"%h %d", "%H %d"}) {
            const std::string text = expand_format(format, {host + "042.cluster.example.com", device}).text;
            CAPTURE(text);
            REQUIRE(text.size() <= max_description_size);
            REQUIRE(printable(text) == text);
            REQUIRE(words(text).size() == 2);
            REQUIRE(text.ends_with(" " + device));
            REQUIRE(words(text, ". ")[0].ends_with("042"));
        }
    }
}

TEST_CASE("state in the first format opens whole") {
    const State state = parse_state("rdma-stack descriptions 1\nlease\t5.9 node07\nname\tnode07\nname\told\n"
                                    "device\t42\t0\t0\t0\t0\t10\t0\tfirmware\tnode07 mlx5_0\nname\tnode07\n"
                                    "device\t42\t1\t5\t2\t3\t10\t20\tnode07 mlx5_0\tnext\ndevice\t42\t0")
                            .value();
    const Record expected{wanted, "next", true, 5, 2, 3, 10, 20};
    CHECK(state.names == Strings{"old", "node07"});
    CHECK(state.lease == "5.9 node07");
    CHECK(state.records.at(42) == expected);
    CHECK(parse_state(format_state(state)).value().records == state.records);
}

TEST_CASE("a call that blocks is left behind, and finishes by itself") {
    int gate[2], late[2];
    REQUIRE((pipe(gate) == 0 && pipe(late) == 0));
    const auto call = [&](std::size_t i) {
        char byte = 0;
        return i == 1 && read(gate[0], &byte, 1) != 1 ? "no gate" : cat("answer ", i);
    };
    const auto finish_late = [&](std::size_t i, const std::string& answer) {
        if (i == 1 && write(late[1], answer.data(), answer.size()) < 0)
            std::abort();
    };
    const std::vector<std::optional<std::string>> expected{"answer 0", std::nullopt, "answer 2"};
    CHECK(call_past_stalls({3, call, finish_late}, 1500) == expected);

    REQUIRE(write(gate[1], "x", 1) == 1);
    std::string answer(8, ' ');
    REQUIRE(read(late[0], answer.data(), answer.size()) == 8);
    CHECK(answer == "answer 1");
    wait(nullptr);
    for (const int end : {gate[0], gate[1], late[0], late[1]})
        close(end);
}

TEST_CASE("natural order") {
    Strings names{"mlx5_10", "mlx5_2", "mlx5_bond_0", "ibp3s0f1", "mlx5_02", "ibp129s0", "mlx5_", "mlx4_11"};
    std::sort(names.begin(), names.end(), natural_less);
    CHECK(names == Strings{"ibp3s0f1", "ibp129s0", "mlx4_11", "mlx5_", "mlx5_02", "mlx5_2", "mlx5_10", "mlx5_bond_0"});
}
