#include "catch.h"
#include "history/history_file.h"

#include <random>

using namespace rdma_stack;

namespace {

constexpr Seconds minute = 60;
constexpr const char* key = "0000:18:00.0/1";

PortSample sample_of(std::uint64_t value, std::uint64_t device_id = 1, Seconds disturbed = 0) {
    return {key, device_id, 0, disturbed, {{"link_downed", value}}, "mlx5_0:1", "active"};
}

// As check does it: the present is one more sample, which is not kept.
Measure measure(History history, const PortSample& present, Seconds now, Seconds window) {
    add_samples(history, {present}, now, FirstTotal::in_doubt);
    return measure_rise(history.ports.at(key).counters.at("link_downed"), now, window);
}

// It keeps every sample, and follows the manual's sentences one by one.
class Model {
public:
    void add(Seconds time, std::uint64_t value, Seconds disturbed) { samples_.push_back({time, value, disturbed}); }

    Measure measure(Seconds now, std::uint64_t value, Seconds disturbed, Seconds window) const {
        std::vector<Sample> all = samples_;
        all.push_back({now, value, disturbed});
        std::size_t base = 0;
        for (std::size_t i = 0; i < all.size(); ++i)
            if (now - all[i].time >= window)
                base = i;
        Measure measure;
        for (std::size_t i = base + 1; i < all.size(); ++i) {
            const Sample& before = all[i - 1];
            const Sample& after = all[i];
            const bool began_unsettled = before.time < after.disturbed + 5 * minute;
            const bool only_around_it =
                before.time >= after.disturbed - 5 * minute && after.time <= after.disturbed + 7 * minute;
            if (began_unsettled && only_around_it)
                continue;
            const std::uint64_t rise = after.value < before.value ? after.value : after.value - before.value;
            measure.possible += rise;
            if (!began_unsettled && now - before.time <= window + 2 * minute)
                measure.certain += rise;
        }
        return measure;
    }

private:
    struct Sample {
        Seconds time;
        std::uint64_t value;
        Seconds disturbed;
    };
    std::vector<Sample> samples_;
};

// A port with an 8-bit counter, to which things happen at random.
struct RandomPort {
    std::mt19937 random;
    // One minute in this many has a flap.
    unsigned calm = 1;
    Seconds now = 1000;
    std::uint64_t value = 0;
    std::uint64_t device_id = 1;
    Seconds noted = 0;
    int renames = 0;

    bool one_in(unsigned count) { return random() % count == 0; }

    void pass_time() {
        now += one_in(60) ? 3 * minute + static_cast<Seconds>(random() % 20'000) : minute;
        if (one_in(calm))
            value = std::min<std::uint64_t>(value + 1 + random() % (one_in(20) ? 300 : 3), 255);
        if (one_in(40))
            value = 0;
        renames += one_in(30) ? 1 : 0;
        if (one_in(100))
            noted = now - static_cast<Seconds>(random() % minute);
    }

    PortSample sample() const {
        PortSample sample = sample_of(value, device_id, noted);
        sample.label = cat("name", renames, ":1");
        return sample;
    }
};

// Calls `compare` with our measure, and with a function that gives the model's for a window that is so much longer.
// Returns how many rises were kept at most.
template <class Compare>
std::size_t follow(unsigned seed, unsigned calm, int steps, const Compare& compare) {
    constexpr Seconds windows[] = {minute, 10 * minute, one_hour, 24 * one_hour, longest_window};
    RandomPort port{std::mt19937(seed), calm};
    History history;
    Model model;
    Seconds disturbed = 0;
    std::size_t most_rises = 0;
    for (int step = 0; step < steps; ++step) {
        port.pass_time();
        // A restart, after which the hardware may or may not have kept the counter.
        if (step > 0 && port.one_in(80)) {
            ++port.device_id;
            port.value = port.one_in(2) ? 1 : std::min<std::uint64_t>(port.value + 1, 255);
            disturbed = port.now;
        }
        disturbed = std::max(disturbed, port.noted);
        const Seconds window = windows[port.random() % std::size(windows)];
        INFO("seed " << seed << ", step " << step << ", window " << window);
        if (step > 0)
            compare(measure(history, port.sample(), port.now, window),
                    [&](Seconds more) { return model.measure(port.now, port.value, disturbed, window + more); });
        add_samples(history, {port.sample()}, port.now, FirstTotal::starting_point);
        model.add(port.now, port.value, disturbed);
        if (port.one_in(10)) {
            const StoredHistory stored = parse_history(format_history(history, "boot"), "boot");
            REQUIRE(stored.history == history);
        }
        most_rises = std::max(most_rises, history.ports.at(key).counters.at("link_downed").rises.size());
    }
    return most_rises;
}

} // namespace

TEST_CASE("a rise is what a model that keeps every sample says") {
    int certain = 0;
    int in_doubt = 0;
    for (unsigned seed = 0; seed < 20; ++seed) {
        follow(seed, 8, 300, [&](const Measure& ours, const auto& of_model) {
            const Measure model = of_model(0);
            REQUIRE(std::pair(ours.certain, ours.possible) == std::pair(model.certain, model.possible));
            certain += model.certain > 0 ? 1 : 0;
            in_doubt += model.possible > model.certain ? 1 : 0;
        });
    }
    CHECK(certain > 1000);
    CHECK(in_doubt > 50);
}

TEST_CASE("a history that was thinned out may doubt, but is never wrong") {
    int exact = 0;
    const std::size_t most_rises = follow(1, 1, 1500, [&](const Measure& ours, const auto& of_model) {
        const Measure model = of_model(0);
        // As without thinning, the sample that a rise starts from may be up to a step older than the window.
        REQUIRE(ours.certain <= of_model(longest_step).certain);
        REQUIRE(ours.possible >= model.possible);
        exact += ours.certain == model.certain && ours.possible == model.possible ? 1 : 0;
    });
    CHECK(most_rises > 64);
    CHECK(exact > 1200);
}

TEST_CASE("a counter that rises every minute for two weeks takes bounded room and few lines") {
    History history;
    std::size_t lines = 0;
    std::size_t largest = 0;
    constexpr Seconds minutes = 2 * longest_window / minute;
    for (Seconds step = 10; step <= minutes; ++step) {
        add_samples(history, {sample_of(step * 100)}, step * minute, FirstTotal::starting_point);
        lines += take_untold_rises(history).size();
        if (step % 500 == 0)
            largest = std::max(largest, format_history(history, "").size());
    }
    // 16 ports with 16 such counters stay under 1 MiB.
    CHECK(largest < 4096);
    CHECK(lines <= 5 + minutes / 60);
    const Series& series = history.ports.at(key).counters.at("link_downed");
    CHECK(measure_rise(series, minutes * minute, one_hour).certain == 6000);
    const Measure day = measure_rise(series, minutes * minute, 24 * one_hour);
    CHECK(day.certain >= 144'000 * 29 / 30);
    CHECK(day.possible <= 144'000 * 31 / 30);
}

TEST_CASE("no damage to the history goes unnoticed") {
    History history;
    for (Seconds step = 10; step < 14; ++step)
        add_samples(history, {sample_of(step)}, step * minute, FirstTotal::starting_point);
    const std::string text = format_history(history, "boot");
    REQUIRE(parse_history(text, "boot").state == StoredHistory::State::sound);
    CHECK(parse_history(text, "another").state == StoredHistory::State::other_boot);
    for (std::size_t at = 0; at < text.size(); ++at) {
        std::string changed = text;
        changed[at] = changed[at] == '7' ? '8' : '7';
        REQUIRE(parse_history(changed, "boot").state == StoredHistory::State::damaged);
        REQUIRE(parse_history(text.substr(0, at), "boot").state == StoredHistory::State::damaged);
    }
}
