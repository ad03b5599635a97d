#include "base/error.h"
#include "catch.h"
#include "inspect/findings.h"

#include <random>

using namespace rdma_stack;

namespace {

using Kind = Condition::Kind;

std::string error_of(Selector (*parse)(std::string_view), std::string_view text) {
    try {
        parse(text);
    } catch (const InputError& error) {
        return error.what();
    }
    return "";
}

Facts host_with_one_port() {
    PortFacts port{{{"mlx5_0", 1}, PortState::active, Protocol::infiniband}};
    return {.devices = {{.status = {"mlx5_0"}, .ports = {port}}}};
}

std::string ids_of(const Facts& facts) {
    Strings ids;
    for (const Finding& finding : find_problems(facts))
        ids.emplace_back(finding.id);
    return join(ids, " ");
}

} // namespace

TEST_CASE("a bare condition is known by its spelling") {
    const std::pair<const char*, Kind> cases[] = {
        {"mlx5_0", Kind::word},
        {"eth0.100", Kind::word},
        {"mlx5_[01]", Kind::name},
        {"00:02:c9:03:00:a1:b2:c3", Kind::guid},
        {"0002:c903:00a1:b2c3", Kind::guid},
        {"0:2:c9:3:0:a1:b2:c3", Kind::address},
        {"3b:00.0", Kind::pci},
        {"fe80::", Kind::prefix},
        {"fe80::1", Kind::address},
        {"10.0.0.0/8", Kind::address},
        {"ACTIVE", Kind::state},
        {"opa", Kind::protocol},
    };
    for (const auto& [text, kind] : cases) {
        INFO(text);
        const Selector selector = parse_selector(text);
        REQUIRE(selector.conditions.size() == 1);
        CHECK(selector.conditions[0].kind == kind);
    }
}

TEST_CASE("a malformed selector is refused, not taken for a name") {
    for (const char* text : {"",
                             "a,,b",
                             "a,",
                             "=1",
                             "port=",
                             "port=-1",
                             "port=99999",
                             "mlx5_0:",
                             "mlx5_0:x",
                             "a b",
                             "..",
                             "../lo",
                             "netdev=../lo",
                             "0xZZ",
                             "0002:c903:00a1",
                             "3b:00.8",
                             "10.0.0.256",
                             "10.0.0.1/33",
                             "pkey=0x8000",
                             "pkey=10000",
                             "prefix=fe80::1",
                             "state=up",
                             "protocol=ethernet"}) {
        INFO(text);
        const std::string error = error_of(parse_selector, text);
        CHECK((error.starts_with("bad selector") && !contains(error, '\n')));
    }
    CHECK(error_of(parse_selector, std::string(1024, 'a')).empty());
    CHECK(error_of(parse_selector, std::string(1025, 'a')).find("longer than") != std::string::npos);
}

TEST_CASE("a device section takes only what holds from the start") {
    for (const char* text : {"mlx5_0", "mlx5_*", "3b:00.0", "0x2c903", "roce,name=mlx*"})
        CHECK(error_of(parse_device_selector, text).empty());
    for (const char* text : {"active", "mlx5_0:1", "netdev=ib0", "192.0.2.7", "pkey=1", "fe80::", "bogus=1"}) {
        const std::string error = error_of(parse_device_selector, text);
        CHECK((!error.empty() && !contains(error, '\n')));
    }
}

TEST_CASE("only a lone PCI address stands for a function") {
    CHECK(names_function(parse_selector("pci=3B:00.0"), "0000:3b:00.0"));
    CHECK(!names_function(parse_selector("3b:00.0,active"), "0000:3b:00.0"));
    CHECK(!names_function(parse_selector("mlx5_0"), "0000:3b:00.0"));
}

TEST_CASE("a subnet holds an address that differs only past its length") {
    std::mt19937_64 random(5); // NOLINT(bugprone-random-generator-seed)
    for (int round = 0; round < 2000; ++round) {
        const Subnet subnet{{random(), random()}, static_cast<int>(random() % 129)};
        const int bit = static_cast<int>(random() % 128);
        Address other = subnet.address;
        (bit < 64 ? other.high : other.low) ^= std::uint64_t{1} << (63 - bit % 64);
        REQUIRE(subnet.holds(other) == (bit >= subnet.length));
        REQUIRE(parse_subnet(format_subnet(subnet)) == subnet);
    }
}

// The rules below rest on facts that only a live host gives. tests/cli/test_check.py has the others.

TEST_CASE("the watcher is missed only when it is known not to run") {
    Facts facts = host_with_one_port();
    CHECK(ids_of(facts).empty());
    facts.watcher_running = true;
    CHECK(ids_of(facts).empty());
    facts.watcher_running = false;
    CHECK(ids_of(facts) == "watcher-not-running");
}

TEST_CASE("a missing verbs library or provider is found") {
    Facts facts = host_with_one_port();
    facts.modules = {{{"ib_uverbs"}, false, ModuleState::loaded}};
    facts.devices[0].has_verbs_provider = true;
    CHECK(ids_of(facts).empty());
    facts.devices[0].has_verbs_provider = false;
    CHECK(ids_of(facts) == "verbs-provider-missing");
    facts.devices[0].has_verbs_provider.reset();
    facts.verbs_library_missing = true;
    CHECK(ids_of(facts) == "verbs-library-missing");
}

TEST_CASE("a declared port that libibverbs does not list is an error, unless there is no libibverbs") {
    Facts facts = host_with_one_port();
    facts.devices[0].ports[0].groups = {{"compute", 0, "mlx5_0"}};
    facts.verbs_library_missing = true;
    CHECK(find_problems(facts).at(0).severity == Severity::info);
    facts.verbs_library_missing = false;
    facts.devices[0].has_verbs_provider = false;
    const Finding finding = find_problems(facts).at(0);
    CHECK(
        (finding.id == "verbs-provider-missing" && finding.severity == Severity::error && finding.group == "compute"));
}

TEST_CASE("an IPoIB datagram must fit the active MTU with its header") {
    Facts facts = host_with_one_port();
    PortFacts& port = facts.devices[0].ports[0];
    port.mtu.active = 2048;
    port.ipoib = {{.name = "ib0", .mtu = 2044, .datagram_mode = true}};
    CHECK(ids_of(facts).empty());
    port.ipoib[0].mtu = 2045;
    CHECK(ids_of(facts) == "ipoib-mtu-too-large");
    port.protocol = Protocol::opa;
    CHECK(ids_of(facts).empty());
}
