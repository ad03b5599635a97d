#include "catch.h"

#include "base/error.h"
#include "restart/access/dcb_settings.h"
#include "restart/access/setting_files.h"
#include "restart/assess/affected.h"
#include "restart/assess/obstacles.h"
#include "restart/capture/capture.h"
#include "restart/reload/run_journal.h"
#include "restart/restore/matching.h"
#include "restart/verify/differences.h"

#include <cstdlib>
#include <filesystem>
#include <linux/rtnetlink.h>
#include <random>
#include <sys/socket.h>
#include <unistd.h>

using namespace rdma_stack;

namespace {

using Status = ChildResult::Status;
using Build = ModuleFile::Build;

Job small_job() {
    return {.units = {"opensm.service"},
            .modules = {{"mlx5_ib", {{"speed", "1"}}}, {"ib_core"}},
            .adapters = {{.name = "mlx5_0", .bus_device = "/sys/devices/a", .active_ports = {1}}},
            .links = {{.id = {0, 3}, .name = "ib0"}}};
}

std::size_t place_in_plan(Action action) {
    const std::vector<Step> plan = remaining_steps({small_job()});
    return std::find_if(plan.begin(), plan.end(), [&](const Step& step) { return step.action == action; }) -
           plan.begin();
}

// Notes each step, and fails or interrupts those that it is told to.
struct FakeMachine : Machine {
    Strings steps;
    std::vector<Journal> saved;
    std::map<std::string, Journal> saved_before;
    std::map<std::size_t, Status> faults;
    std::size_t signal_after = SIZE_MAX;
    std::size_t saves_that_work = SIZE_MAX;
    Shortfall shortfall;

    void save(const Journal& journal) override {
        if (saved.size() >= saves_that_work)
            throw Error("no space");
        saved.push_back(journal);
    }
    StepResult run(const Step& step, const Job&, bool may_wait) override {
        const auto fault = faults.find(steps.size());
        steps.push_back(
            cat(action_name(step.action), step.target.empty() ? "" : " ", step.target, may_wait ? "" : " at once"));
        saved_before.emplace(steps.back(), saved.back());
        return {step, false, fault == faults.end() ? Status::done : fault->second, "fault"};
    }
    Shortfall compare(const Job&) override { return shortfall; }
    bool interrupted() override { return steps.size() == signal_after; }

    const Journal& saved_at(const std::string& step) const { return saved_before.at(step); }
    std::size_t count(const std::string& step) const { return std::count(steps.begin(), steps.end(), step); }
};

NetEntry route(const std::vector<int>& links, uint8_t protocol = RTPROT_STATIC, const char* source = "") {
    Message<rtmsg> message{{.rtm_family = AF_INET,
                            .rtm_dst_len = 8,
                            .rtm_table = RT_TABLE_MAIN,
                            .rtm_protocol = protocol,
                            .rtm_type = RTN_UNICAST}};
    message.attributes.set_raw(RTA_DST, address_bytes(parse_address("10.0.0.0").value()));
    std::string hops;
    for (const int link : links)
        hops += bytes_of(rtnexthop{.rtnh_len = sizeof(rtnexthop), .rtnh_ifindex = link});
    if (links.size() == 1)
        message.attributes.set_u32(RTA_OIF, links[0]);
    else
        message.attributes.set_raw(RTA_MULTIPATH, hops);
    if (*source != '\0')
        message.attributes.set_raw(RTA_PREFSRC, address_bytes(parse_address(source).value()));
    return {NetEntry::Kind::route, message.bytes()};
}

NetEntry address(unsigned link, const char* text) {
    Message<ifaddrmsg> message{{.ifa_family = AF_INET, .ifa_prefixlen = 24, .ifa_index = link}};
    message.attributes.set_raw(IFA_LOCAL, address_bytes(parse_address(text).value()));
    return {NetEntry::Kind::address, message.bytes()};
}

// A vendor's stack, whose files a test then replaces.
struct Upgrade {
    Stack stack{.modules = {{"mlx5_ib"},
                            {"ib_core", {"mlx5_ib"}, 1},
                            {"mlx5_core", {"mlx5_ib"}, 1},
                            {"mlx_compat", {"mlx5_ib", "ib_core", "mlx5_core"}, 3},
                            {"nvme"},
                            {"tls", {"mlx5_ib", "nvme"}, 2}},
                .drivers = {"mlx5_ib", "mlx5_core"}};
    std::map<std::string, ModuleFile> files;

    Upgrade() {
        for (const LoadedModule& module : stack.modules)
            files[module.name] = {
                .presence = ModuleFile::Presence::present, .build = Build::same, .needs = {{"module_layout", 1}}};
        files["mlx5_ib"].depends = {"ib_core", "mlx5_core", "mlx_compat", "tls"};
    }

    std::string advice(Scope scope, bool signatures_wanted = false) {
        const Job job =
            reload_job(stack, scope, [&](const std::string& name) { return files[name].build == Build::other; });
        Strings all;
        for (const Obstacle& obstacle : return_obstacles(
                 job, stack, [&](const std::string& name) -> const ModuleFile& { return files[name]; },
                 signatures_wanted))
            all.push_back(obstacle.forceable() ? "forceable" : obstacle.advice);
        return join(all, "|");
    }
};

} // namespace

TEST_CASE("a restart journals each step before it runs, and only then") {
    FakeMachine machine;
    const RunResult result = run_journal({small_job()}, machine);
    CHECK(!result.rolled_back);
    CHECK(
        join(machine.steps, ", ") ==
        "stop opensm.service, confirm-idle, deny-modules, unload mlx5_ib, unload ib_core, allow-modules, load ib_core, "
        "load mlx5_ib, restore-devices mlx5_0, restore-links ib0, start opensm.service, apply, wait-for-ports "
        "mlx5_0:1, verify");
    CHECK(machine.saved_at("unload ib_core").phase == Phase::teardown);
    CHECK(machine.saved_at("unload ib_core").step == "unload ib_core");
    CHECK(machine.saved_at("allow-modules").phase == Phase::restore);

    FakeMachine full;
    full.saves_that_work = 0;
    CHECK_THROWS_AS(run_journal({small_job()}, full), Error);
    CHECK(full.steps.empty());
}

TEST_CASE("a failure or a signal at any step ends in a whole rollback, whatever fails in that") {
    const std::size_t rollback_length = restore_steps(small_job(), true).size();
    for (std::size_t step = 0; step < remaining_steps({small_job()}).size(); ++step) {
        FakeMachine failing, signalled;
        for (std::size_t later = step; later < 100; ++later)
            failing.faults[later] = Status::failed;
        signalled.signal_after = step;
        CHECK(run_journal({small_job()}, failing).cause.ends_with(": fault"));
        CHECK(run_journal({small_job()}, signalled).cause == "interrupted");
        CHECK(failing.steps.size() == step + 1 + rollback_length);
        CHECK(signalled.steps.size() == step + rollback_length);
        CHECK((failing.count("load-as-before mlx5_ib") == 1 && failing.saved.back().phase == Phase::rollback));
    }
}

TEST_CASE("a rollback unloads again only to take back an option, and not under a new job or a hung call") {
    const std::size_t waiting_for_ports = place_in_plan(Action::await_ports);
    FakeMachine machine;
    machine.faults[waiting_for_ports] = Status::failed;
    machine.shortfall.parameter_changes = {"mlx5_ib speed: 1 -> 2"};
    std::size_t unloads = 1, second_waits = 0;
    SECTION("a changed option") {
        unloads = 2;
        second_waits = 1;
    }
    SECTION("no change") {
        machine.shortfall = {};
    }
    SECTION("a new job") {
        machine.faults[waiting_for_ports + 1] = Status::failed;
    }
    SECTION("a hung call") {
        machine.faults[waiting_for_ports] = Status::timed_out;
    }
    const RunResult result = run_journal({small_job()}, machine);
    CHECK(machine.count("unload mlx5_ib") == unloads);
    CHECK(result.shortfall.lost.size() == machine.faults.size() - 1);
    CHECK(machine.count("wait-for-ports mlx5_0:1") == 1 + second_waits);
}

TEST_CASE("a resumed restart does not take down what has begun to come back") {
    FakeMachine machine;
    run_journal({small_job(), Phase::restore}, machine);
    CHECK((machine.count("unload mlx5_ib") == 0 && machine.count("load mlx5_ib") == 1));
}

TEST_CASE("modules are ordered holders first, however /proc/modules lists them") {
    std::mt19937 random(4);
    for (int round = 0; round < 200; ++round) {
        std::vector<LoadedModule> loaded;
        for (unsigned number = 0; number < 12; ++number) {
            loaded.push_back({cat("m", number)});
            for (unsigned holder = number + 1; holder < 12; ++holder)
                if (random() % 4 == 0)
                    loaded.back().holders.push_back(cat("m", holder));
        }
        std::shuffle(loaded.begin(), loaded.end(), random);
        Strings gone;
        for (const std::string& name : with_holders(loaded, {"m0", "m3"})) {
            for (const std::string& holder : find_module(loaded, name)->holders)
                REQUIRE(contains(gone, holder));
            gone.push_back(name);
        }
        REQUIRE((contains(gone, "m0") && contains(gone, "m3")));
    }
}

TEST_CASE("after a driver upgrade, the scope that is needed is named") {
    Upgrade host;
    host.files["ib_core"].build = Build::other;
    CHECK(host.advice(Scope::driver).empty());
    host.files["mlx5_ib"].build = Build::other;
    CHECK(host.advice(Scope::driver) == "use --scope=stack");
    CHECK(host.advice(Scope::stack).empty());
    host.files["mlx_compat"].build = Build::other;
    CHECK(host.advice(Scope::driver) == "use --scope=hardware");
    CHECK(host.advice(Scope::hardware).empty());
    host.files["tls"].build = Build::other;
    CHECK(host.advice(Scope::hardware) == "reboot, since no scope can reload tls");
}

TEST_CASE("a new file that the kernel would refuse is found") {
    Upgrade host;
    ModuleFile& driver = host.files["mlx5_ib"];
    driver.build = Build::other;
    CHECK(host.advice(Scope::driver, true) == "sign it with a key that this kernel trusts");
    driver.needs["module_layout"] = 2;
    CHECK(host.advice(Scope::driver) == "install a mlx5_ib that was built for this kernel");
    driver.needs["ib_register_device"] = 5;
    host.files["ib_core"].exports["ib_register_device"] = 6;
    CHECK(host.advice(Scope::stack) == "install a mlx5_ib that was built for this ib_core");
}

TEST_CASE("routes are saved with their link or their source, and follow it to its new index") {
    Job job = small_job();
    job.entries = affected_entries(job.links, {{0, address(3, "10.0.0.1")},
                                               {0, address(2, "10.9.0.1")},
                                               {0, route({2})},
                                               {0, route({3}, RTPROT_BGP)},
                                               {7, route({3})},
                                               {0, route({2, 3})},
                                               {0, route({2}, RTPROT_STATIC, "10.0.0.1")}});
    const std::vector<Link> now{{.id = {0, 2}, .name = "eth0"}, {.id = {0, 9}, .name = "ib0"}};
    Strings texts;
    std::vector<PlacedEntry> restored;
    for (const MissingEntry& missing : compare_entries(job, now, {}).missing) {
        texts.push_back(missing.text);
        restored.push_back({0, with_new_indexes(missing.saved->entry, {{3, 9}})});
    }
    CHECK(texts == Strings{"address 10.0.0.1/24 on ib0", "route 10.0.0.0/8 nexthop dev eth0 nexthop dev ib0",
                           "route 10.0.0.0/8 dev eth0 src 10.0.0.1"});
    CHECK(compare_entries(job, now, restored).missing.empty());
}

TEST_CASE("ports and adapters are known by their hardware, not by name or GUID") {
    const std::vector<Link> saved{{.id = {5, 3}, .name = "ib0", .bus_device = "/sys/a", .port = 1, .mtu = 4092}};
    const std::vector<Link> now{{.id = {0, 8}, .name = "ib0", .bus_device = "/sys/a", .port = 0},
                                {.id = {0, 9}, .name = "ib1", .bus_device = "/sys/a", .port = 1, .mtu = 2044}};
    CHECK(link_differences(saved, match_links(saved, now), saved[0]).missing ==
          Strings{"named ib1", "in another namespace", "MTU 2044, not 4092"});

    const std::vector<Adapter> before{{.name = "x", .bus_device = "/sys/a", .guid = "0"},
                                      {.name = "y", .bus_device = "/sys/b", .guid = "0"}};
    const std::vector<Adapter> after{{.name = "x", .bus_device = "/sys/b", .guid = "7"}};
    CHECK(match_adapter(before[0], before, after) == nullptr);
    CHECK(match_adapter(before[1], before, after) == after.data());
}

TEST_CASE("an attribute that we know nothing of is compared, and a counter is not") {
    const auto link_with = [](uint32_t novelty, uint32_t carrier_changes) {
        const Attributes reported = Attributes().set_u32(999, novelty).set_u32(IFLA_CARRIER_CHANGES, carrier_changes);
        return std::vector<Link>{{.id = {0, 3}, .name = "x", .attributes = lasting_attributes(reported, true).bytes()}};
    };
    const auto changes = [](const std::vector<Link>& saved, const std::vector<Link>& now) {
        return link_differences(saved, match_links(saved, now), saved[0]).changed;
    };
    CHECK(changes(link_with(1, 1), link_with(1, 2)).empty());
    CHECK(changes(link_with(1, 1), link_with(2, 1)) == Strings{"attribute 999: 1 -> 2"});

    std::vector<Link> from_older_journal = link_with(1, 1), with_secret = link_with(1, 1), with_other = link_with(1, 1);
    from_older_journal[0].attributes.clear();
    with_secret[0].sysctls = {{"ipv6/conf/stable_secret", "fd00::1"}};
    with_other[0].sysctls = {{"ipv6/conf/stable_secret", "fd00::2"}};
    CHECK(changes(from_older_journal, with_secret).empty());
    CHECK(changes(with_secret, with_other) == Strings{"sysctl ipv6/conf/stable_secret differs"});
}

TEST_CASE("DCB and virtual functions must return, and a driver's other settings are named") {
    const Parameters saved{{"DCB PFC", "a"},
                           {"DCB attribute 11", "1"},
                           {"ethtool features", "on: rx-gro tx-checksum"},
                           {"virtual function 0 mac", "b"},
                           {"virtual function 0 vlan", "c"}};
    const Link now{.driver_settings = {{"DCB ETS", "new"},
                                       {"DCB PFC", "other"},
                                       {"DCB attribute 11", "2"},
                                       {"ethtool features", "on: rx-lro tx-checksum"},
                                       {"virtual function 0 mac", "b"}}};
    const DriverDifferences differences = driver_differences(saved, true, now);
    CHECK(differences.not_back == Strings{"DCB PFC", "virtual function 0 vlan"});
    CHECK(differences.changed ==
          Strings{"DCB attribute 11: 1 -> 2", "ethtool features: rx-gro off, rx-lro on", "DCB ETS is new"});
    const Link silent{.driver_settings = {{unread_settings_key, "I/O error"}}};
    CHECK(driver_differences(silent.driver_settings, true, silent).changed ==
          Strings{"not all of its settings could be read (I/O error)"});
    CHECK(driver_differences({}, false, now).changed.empty());
    CHECK(driver_differences({}, true, {.bus_device = "/sys/devices/a"}).changed.size() == 1);
}

TEST_CASE("a setting that could not be read is neither gone nor new") {
    const Parameters whole{{"a", "1"}, {"b", "1"}}, part{{"a", "2"}, {unread_settings_key, "slow"}};
    CHECK(fact_differences(whole, part) == Strings{"a: 1 -> 2", "not all of its settings could be read (slow)"});
    CHECK(fact_differences(part, whole) == Strings{"a: 2 -> 1", "not all of its settings could be read (slow)"});
}

TEST_CASE("a file that refuses a read is not taken for an empty one") {
    const Root root;
    CHECK(root.read_once("/dev/null") == "");
    const bool has_text = root.read_once("/dev").has_value();
    const int code = errno;
    CHECK((!has_text && code == EISDIR));
}

TEST_CASE("of a device's files, only its own settings in text are read") {
    std::string directory = std::filesystem::temp_directory_path() / "rdma-stack-XXXXXX";
    REQUIRE(mkdtemp(directory.data()) != nullptr);
    const Root root(directory);
    const auto put = [&](const std::string& path, std::string text, mode_t mode = 0644, int size = getpagesize()) {
        root.make_directory(path.substr(0, path.rfind('/')));
        text.resize(size);
        root.replace(path, text, mode);
    };
    for (const std::string_view file :
         words("ecn/roce_np/cnp_dscp mlx4_port1 sriov/0/config config resource0 power/control mtu sriov/0/stats "
               "real_miss mr_cache/2/size ports/1/hw_counters/lifespan net/eth0/uevent net/eth0/threaded"))
        put(cat("/sys/card/", file), "1\n");
    put("/sys/card/tc/1/traffic_class", "Global tclass=106\ndst_ip=10.0.0.1,tclass=40\n");
    put("/sys/card/tc/2/traffic_class", "Global tclass=106\n");
    put("/sys/card/vendor", "1", 0444);
    put("/sys/card/reset", "1", 0200);
    put("/sys/card/binary", "1", 0600, 256);
    put("/sys/driver/new_id", "1");
    std::filesystem::create_directory_symlink("../driver", directory + "/sys/card/driver");
    for (const std::string_view file : words("a/cc_params/rp_gd a/cmd/out b/cc_params/rp_ai_rate"))
        put(cat("/sys/kernel/debug/mlx5/", file), "11", 0600, 2);
    put("/sys/kernel/debug/mlx5/a/delay_drop/num_rqs", "1", 0400, 1);
    put("/sys/kernel/debug/bnxt_re/a/cc_config/tos_dscp", "26", 0400, 2);

    Parameters settings;
    add_sysfs_settings(root, "/sys/card", settings);
    add_debugfs_settings(root, "a", settings);
    std::filesystem::remove_all(directory);
    CHECK(settings == Parameters{{"debugfs file cc_config/tos_dscp", "26"},
                                 {"debugfs file cc_params/rp_gd", "11"},
                                 {"file ecn/roce_np/cnp_dscp", "1"},
                                 {"file mlx4_port1", "1"},
                                 {"file sriov/0/config", "1"},
                                 {"file tc/1/traffic_class", "dst_ip=10.0.0.1,tclass=40"},
                                 {"file tc/2/traffic_class", ""}});
}

TEST_CASE("hooks run once, last, and neither undo a restart nor keep it pending") {
    Job job = small_job();
    job.has_hooks = true;
    FakeMachine machine;
    machine.faults[remaining_steps({job}).size() - 1] = Status::interrupted;
    const RunResult result = run_journal({job}, machine);
    CHECK((machine.steps.back() == "run-hooks" && machine.count("run-hooks") == 1 && !result.rolled_back));
    CHECK(result.shortfall.missing.empty());
    CHECK(result.shortfall.lost == Strings{"the end of the site's hooks: fault"});

    FakeMachine hanging;
    hanging.faults[place_in_plan(Action::unload)] = Status::timed_out;
    CHECK(run_journal({job}, hanging).shortfall.lost.size() == 1);
    CHECK(hanging.count("run-hooks") == 0);
}

TEST_CASE("a device is not taken for its namesake in another namespace") {
    Stack stack{.adapters = {{.name = "mlx5_0", .bus_device = "/sys/devices/a"},
                             {.name = "mlx5_0", .netns = 7, .bus_device = "/sys/devices/b"}}};
    for (const Adapter& adapter : stack.adapters)
        stack.bus.push_back({.path = adapter.bus_device, .driver = "/sys/bus/pci/drivers/mlx5_core"});
    const Job job = rebind_job(stack, Scope::hardware, {"mlx5_0"});
    REQUIRE((job.adapters.size() == 1 && job.unbound.size() == 1 && job.adapters[0].netns == 0));

    const auto count_obstacles = [&](const Adapter& held) {
        const ProcessUser with_file{.holds = {{"uverbs0", held.name, "ib_uverbs", held.bus_device}}};
        const ProcessUser with_resources{.holds = {{.what = "resources", .device = held.name, .netns = held.netns}}};
        const DeviceUsers users{{with_file, with_resources}, {{"nvme_rdma", held.name, true, held.netns}}};
        return use_obstacles(job, stack, {users}, {}).size();
    };
    CHECK(count_obstacles(stack.adapters[0]) == 3);
    CHECK(count_obstacles(stack.adapters[1]) == 0);
}

TEST_CASE("the next-hop objects and the DSCP table of a version 1 journal are read") {
    Journal journal{small_job()};
    journal.job.entries = {{0, route({3})}};
    journal.job.links[0].attachments["its DSCP table"] = "\x1a\x05";
    Json json = journal_to_json(journal);
    json.set("version", 1).set("next_hops", Json::parse(R"([{"namespace": 0, "kind": "next-hop", "message": "00"}])"));
    const Job job = journal_from_json(json).job;
    REQUIRE(job.entries.size() == 2);
    CHECK(job.entries[0].entry.kind == NetEntry::Kind::next_hop);
    CHECK(job.links[0].attachments.empty());
    CHECK(job.links[0].driver_settings ==
          Parameters{{app_table_key, app_table_bytes({{IEEE_8021QAZ_APP_SEL_DSCP, 5, 26}})}});
}

TEST_CASE("any bridge of Open vSwitch may carry the default route over any of its ports") {
    const Stack stack{.links = {{.id = {0, 1}, .name = "eth0"},
                                {.id = {0, 2}, .name = "ovs-system", .kind = "openvswitch", .beneath = {{0, 1}}},
                                {.id = {0, 3}, .name = "br0", .kind = "openvswitch"},
                                {.id = {0, 4}, .name = "vlan5", .kind = "vlan", .beneath = {{0, 3}}},
                                {.id = {0, 5}, .name = "mgmt"}}};
    const Job job{.links = {stack.links[0], stack.links[1]}};
    const auto obstacles = use_obstacles(job, stack, {.default_route_links = {"vlan5", "mgmt"}}, {});
    REQUIRE(obstacles.size() == 1);
    CHECK(obstacles[0].message ==
          "the default route runs over vlan5, which Open vSwitch may send through ovs-system over eth0");
    CHECK(use_obstacles({.links = {stack.links[4]}}, stack, {.default_route_links = {"vlan5"}}, {}).empty());
}

TEST_CASE("code points that mlx5 lists after a reload stay, unless the site maps them") {
    AppEntries listed;
    for (uint16_t dscp = 0; dscp < 64; ++dscp)
        listed.push_back({IEEE_8021QAZ_APP_SEL_DSCP, static_cast<uint8_t>(dscp / 8), dscp});
    const std::string saved = app_table_bytes({{IEEE_8021QAZ_APP_SEL_DSCP, 5, 26}}), before = app_table_bytes(listed);
    listed[26].priority = 5;
    const std::string after = app_table_bytes(listed);
    CHECK(with_listed_code_points(saved, before) == after);
    CHECK(with_listed_code_points("", before).empty());

    const auto differences = [&](const std::string& table) {
        return driver_differences({{app_table_key, saved}}, true, {.driver_settings = {{app_table_key, table}}});
    };
    CHECK(differences(before).not_back == Strings{app_table_key});
    CHECK(differences(after).not_back.empty());
    CHECK(differences(after).changed == Strings{"DCB APP table now lists every code point"});
}

TEST_CASE("the journal takes a link with two dots in its name") {
    Journal journal{small_job()};
    journal.job.adapters[0].settings["a..b/pfc"] = "3";
    CHECK(journal_from_json(journal_to_json(journal)).job.adapters.at(0).settings.contains("a..b/pfc"));
}

TEST_CASE("the journal keeps texts that are not Unicode") {
    Journal journal{small_job()};
    const std::string text("caf\xe9\n\0\"", 7);
    journal.job.adapters[0].description = journal.job.links[0].alias = journal.job.modules[0].parameters["label"] =
        text;
    const Job read = journal_from_json(Json::parse(journal_to_json(journal).dump())).job;
    CHECK((read.adapters.at(0).description == text && read.links.at(0).alias == text &&
           read.modules.at(0).parameters.at("label") == text));
}

TEST_CASE("a sub-device is an obstacle, and does not stand in for its parent") {
    const Adapter parent{.name = "storage", .bus_device = "/sys/devices/a", .guid = "1"};
    Adapter sub_device = parent, renamed = parent;
    sub_device.name = "smi0";
    sub_device.is_sub_device = true;
    renamed.name = "zz_0";
    const std::vector<Adapter> now{sub_device, renamed};
    CHECK(match_adapter(parent, {parent}, now) == &now[1]);

    const auto obstacles = use_obstacles({.adapters = now}, {.adapters = now}, {}, {});
    REQUIRE(obstacles.size() == 1);
    CHECK(obstacles[0].message == "the sub-device smi0 would vanish");
}
