#include "catch.h"
#include "config/config.h"

using namespace rdma_stack;

TEST_CASE("an error costs only what it puts in doubt") {
    constexpr ErrorCost itself;
    constexpr ErrorCost descriptions{.descriptions = true};
    constexpr ErrorCost groups{.groups = true};
    constexpr ErrorCost both{.descriptions = true, .groups = true};
    const std::pair<const char*, ErrorCost> cases[] = {
        {"[description]\nfromat = %h", descriptions},
        {"[device mlx5_0]\nmanage = maybe", descriptions},
        {"[device mlx5_0]\nwhatever = 1", descriptions},
        {"[device active]\nmanage = no", descriptions},
        {"[modules]\nformat = %h", descriptions},
        {"[modules]\ndevice mlx5_0]", descriptions},
        {"[device 3b:00.0]\nformat = %h\nroce-tos = 300", itself},
        {"[device 3b:00.0]\nroce-toss = 3", itself},
        {"[device mlx5_0]\nname = rail", itself},
        {"[device active]\npfc = 3", itself},
        {"[modules]\nextra = ../evil", itself},
        {"[soft rxe0]", itself},
        {"[group a]\nports = 3b:00.0\npfc = 9", itself},
        {"[group a]\nports = 3b:00.0\nformat = %h\nrate = fast", groups},
        {"[group a]\nports = @b", groups},
        {"[gruop a]\nports = ib0", groups},
        {"[group a]\nmachine = other\nports = @b\nformat = %h", groups},
        {"[group a]\nports = @b\nformat = %h", both},
        {"[group a]\nports = 3b:00.9\n[group b]\nports = @a\nmanage = no", both},
        {"[gruop a]\nports = ib0\nformat = %h", both},
        {"[group a]\nports = ib0\nformat = %x", both},
    };
    for (const auto& [text, cost] : cases) {
        INFO(text);
        Config config;
        parse_config(text, "test.conf", config);
        resolve_config(config);
        CHECK(!config.errors.empty());
        CHECK(config.descriptions_in_doubt == cost.descriptions);
        CHECK(config.group_errors.empty() != cost.groups);
    }
}

TEST_CASE("an error past the last one shown still has its cost") {
    Config config;
    for (int i = 0; i < 30; ++i)
        parse_config("[modules]\nmanage = maybe", "test.conf", config);
    parse_config("[group a]\nformat = %x", "test.conf", config);
    CHECK(config.errors.size() == 21);
    CHECK(config.descriptions_in_doubt);
    CHECK(config.group_errors.size() == 1);
}
