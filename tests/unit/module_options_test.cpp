#include "catch.h"
#include "host/modules/module_options.h"

using namespace rdma_stack;

TEST_CASE("module options are split as the kernel splits them") {
    CHECK(parse_module_options("  a=1\tb-c=\"x y\" flag a=2 \"d=e f\" ") ==
          Parameters{{"a", "2"}, {"b_c", "x y"}, {"flag", ""}, {"d", "e f"}});
}

TEST_CASE("an option is compared with sysfs by value") {
    using Pairs = std::vector<std::pair<const char*, const char*>>;
    const Pairs same{{"16", "16"},       {"0x10", "16"},
                     {"020", "16"},      {"16", "0x000010"},
                     {"-1", "-1"},       {"1", "Y"},
                     {"on", "Y"},        {"", "Y"},
                     {"0", "N"},         {"off", "N"},
                     {"n", "N"},         {"", ""},
                     {"1,0x2", "1,2,0"}, {"o2ib(ib0), tcp", "o2ib(ib0), tcp"}};
    const Pairs other{{"7", "1"}, {"010", "10"}, {"1", "N"},       {"off", "Y"},       {"", "0"},
                      {"a", "b"}, {"1,2", "1"},  {"1,3", "1,2,0"}, {"tcp", "tcp,o2ib"}};
    for (const auto& pair : same) {
        CAPTURE(pair.first, pair.second);
        CHECK(reads_as(pair.first, pair.second));
    }
    for (const auto& pair : other) {
        CAPTURE(pair.first, pair.second);
        CHECK_FALSE(reads_as(pair.first, pair.second));
    }
}
