#include "catch.h"

#include "base/retry.h"
#include "base/root.h"
#include "settings/hooks.h"
#include "settings/rename_plan.h"
#include "settings/roce.h"
#include "settings/snapshot.h"

#include <csignal>
#include <cstdlib>
#include <random>

using namespace rdma_stack;

namespace {

// As the kernel does it: a name that is in use is refused.
void carry_out(std::vector<NamedDevice>& devices, const Rename& step) {
    REQUIRE(std::ranges::count(devices, step.to, &NamedDevice::name) == 0);
    REQUIRE(step.to.size() <= 19);
    REQUIRE(devices[step.index].name == step.from);
    devices[step.index].name = step.to;
}

class Script {
public:
    explicit Script(const std::string& body) {
        REQUIRE(mkdtemp(directory_.data()) != nullptr);
        Root().replace(path(), "#!/bin/sh\n" + body, 0755);
    }
    ~Script() {
        unlink(path().c_str());
        rmdir(directory_.c_str());
    }

    HookResult run(Milliseconds limit = 60'000) const {
        return run_hook(path(), {"PATH=/usr/bin:/bin", "A=$(b)"}, limit);
    }
    std::string path() const { return directory_ + "/hook"; }

private:
    std::string directory_ = "/tmp/rdma-stack-test.XXXXXX";
};

} // namespace

TEST_CASE("a swap goes through a free name with the same prefix") {
    const std::vector<Rename> steps{{0, "mlx5_0", "mlx5_3", true}, {1, "mlx5_1", "mlx5_0"}, {0, "mlx5_3", "mlx5_1"}};
    CHECK(plan_renames({{0, "mlx5_0", "mlx5_1"}, {1, "mlx5_1", "mlx5_0"}, {2, "mlx5_2"}}).steps == steps);
}

TEST_CASE("an undeclared holder makes room, but not while udev is about to rename it") {
    std::vector<NamedDevice> devices{{0, "ibp1s0", "mlx5_0"}, {1, "mlx5_0"}};
    const std::vector<Rename> steps{{1, "mlx5_0", "mlx5_1", true}, {0, "ibp1s0", "mlx5_0"}};
    CHECK(plan_renames(devices).steps == steps);
    devices[1].held_by_udev = true;
    CHECK(plan_renames(devices).steps.empty());
    CHECK(plan_renames(devices).waits_for_udev);
}

TEST_CASE("no device is renamed before udev has finished with it") {
    for (const std::size_t held : {0, 1}) {
        std::vector<NamedDevice> devices{{0, "mlx5_0", "mlx5_1"}, {1, "mlx5_1", "mlx5_0"}, {2, "mlx5_2", "rail2"}};
        devices[held].held_by_udev = true;
        CHECK(plan_renames(devices).steps == std::vector<Rename>{{2, "mlx5_2", "rail2"}});
        CHECK(plan_renames(devices).waits_for_udev);
    }
}

TEST_CASE("a device in use makes room only for one that has the right of way") {
    std::vector<NamedDevice> devices{{0, "a0", "a1"}, {1, "a1"}, {2, "a2", "b0"}};
    devices[1].in_use = true;
    CHECK(plan_renames(devices).refused == std::vector<RefusedRename>{{0, "a1"}});
    CHECK(plan_renames(devices).steps == std::vector<Rename>{{2, "a2", "b0"}});
    devices[0].has_right_of_way = true;
    CHECK(plan_renames(devices).refused.empty());
    CHECK(plan_renames(devices).steps.size() == 3);
}

TEST_CASE("wherever passes are killed, every device ends with its declared name") {
    std::mt19937 random(3);
    Strings names;
    for (int number = 0; number < 10; ++number)
        names.push_back(cat(number % 2 == 0 ? "mlx5_" : "a_very_long_prefix", number));
    for (int run = 0; run < 300; ++run) {
        std::vector<NamedDevice> devices(random() % 9 + 1);
        Strings wanted = names;
        std::shuffle(wanted.begin(), wanted.end(), random);
        for (std::uint32_t i = 0; i < devices.size(); ++i)
            devices[i] = {i, names[i], random() % 4 != 0 ? std::optional(wanted[i]) : std::nullopt};
        for (int pass = 0; pass < 4; ++pass) {
            const std::vector<Rename> steps = plan_renames(devices).steps;
            for (const Rename& step : std::span(steps).first(pass < 3 ? random() % (steps.size() + 1) : steps.size()))
                carry_out(devices, step);
        }
        for (const NamedDevice& device : devices) {
            const bool in_the_way = std::ranges::count(devices, names[device.index], &NamedDevice::wanted) > 0;
            if (device.wanted || !in_the_way)
                REQUIRE(device.name == device.wanted.value_or(names[device.index]));
        }
        REQUIRE(plan_renames(devices).steps.empty());
    }
}

TEST_CASE("only what is declared and differs is changed") {
    const std::vector<RoceSetting> found{
        {RoceKey::tos, "1", 106}, {RoceKey::tos, "2", 0}, {RoceKey::traffic_class, "1"}, {RoceKey::pfc, "eth0", 8}};
    Strings changes;
    for (const RoceChange& change : roce_changes(found, {.roce_tos = 106, .traffic_class = 0}))
        changes.push_back(cat(key_name(change.setting.key), ' ', change.setting.place, ' ', change.wanted));
    CHECK(changes == Strings{"roce-tos 2 106", "traffic-class 1 0"});
}

TEST_CASE("the configuration wins over a restart's snapshot") {
    const SettingsSnapshot saved{{"1/default_roce_mode", "RoCE v2"}, {"1/default_roce_tos", "4"}, {"eth0/pfc", "none"}};
    const SettingsSnapshot laid{
        {"1/default_roce_mode", "IB/RoCE v1"}, {"1/default_roce_tos", "4"}, {"eth0/pfc", "3,4"}};
    CHECK(with_declared(saved, {.roce_mode = RoceMode::v1, .pfc = 0x18}) == laid);
}

TEST_CASE("a hook gets only its own environment, as text") {
    const HookResult run = Script("echo \"$A ${HOME-none}\"; echo oops >&2; exit 3").run();
    CHECK(run.output == "$(b) none\noops\n");
    CHECK(run.failure == "exited with 3");
}

TEST_CASE("a hook that floods its output is killed") {
    const HookResult run = Script("yes >&2").run();
    CHECK(run.failure == "printed more than 1 MiB, and was killed");
    CHECK(run.output.size() == 2048);
}

TEST_CASE("a hook that hangs is killed with what it started") {
    const HookResult run = Script("sleep 600 & echo $!; wait").run(2000);
    CHECK(run.failure == "ran for more than 2 s, and was killed");
    const std::string command_line = cat("/proc/", trim(run.output), "/cmdline");
    for (int tries = 0; tries < 1000 && Root().value(command_line); ++tries)
        sleep_for(10);
    CHECK_FALSE(Root().value(command_line));
}

TEST_CASE("a hook may leave a daemon running, which may go on printing") {
    const Script script("(until [ -e $0.go ]; do sleep 0.01; done; seq 100000 && rm $0.go) &");
    CHECK(script.run().failure.empty());
    Root().replace(script.path() + ".go", "");
    CHECK(wait_until(20'000, [&] { return !Root().exists(script.path() + ".go"); }));
}
