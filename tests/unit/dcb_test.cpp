#include "catch.h"

#include "settings/dcb_drivers.h"

using namespace rdma_stack;

namespace {

Dcb card_of(const char* driver) {
    return {.driver = driver, .pfc = ieee_pfc{.pfc_cap = 1}, .ets = ieee_ets{.ets_cap = 8}};
}

} // namespace

TEST_CASE("our DSCP table is trust only when it is whole") {
    Dcb card = card_of("mlx5_core");
    const AppEntries whole = plan_trust(card, Trust::dscp).entries.value_or(AppEntries());
    REQUIRE(whole.size() == 64);
    CHECK(trust_of(card) == Trust::pcp);
    for (const dcb_app& entry : whole) {
        card.entries.push_back(entry);
        CHECK(trust_of(card) == (card.entries.size() == 64 ? std::optional(Trust::dscp) : std::nullopt));
    }
}

TEST_CASE("trust leaves entries by EtherType or port alone") {
    Dcb card = card_of("bnxt_en");
    const dcb_app roce_port{IEEE_8021QAZ_APP_SEL_DGRAM, 3, 4791};
    card.entries = {roce_port, {IEEE_8021QAZ_APP_SEL_DSCP, 3, 26}};
    const AppEntries left = plan_trust(card, Trust::pcp).entries.value_or(AppEntries());
    REQUIRE(left.size() == 1);
    CHECK(is_same_entry(left[0], roce_port));
    card.entries = left;
    CHECK(trust_of(card) == Trust::pcp);
}

TEST_CASE("on bnxt, any PFC can follow any other that we set") {
    Dcb card = card_of("bnxt_en");
    ieee_ets classes{};
    // As after a write of ETS that failed.
    std::ranges::fill(classes.prio_tc, IEEE_8021QAZ_MAX_TCS);
    for (int lossless = 1; lossless < 256; ++lossless) {
        card.ets = classes;
        const DcbPlan plan = plan_pfc(card, static_cast<std::uint8_t>(lossless));
        REQUIRE(plan.obstacle.empty());
        classes = plan.ets.value_or(classes);
        for (int priority = 0; priority < 8; ++priority)
            REQUIRE(classes.prio_tc[priority] == (lossless >> priority & 1));
    }
}

TEST_CASE("only bnxt has its ETS set") {
    for (const char* driver : {"mlx5_core", "ice", "mlx4_en", "hns3"})
        CHECK_FALSE(plan_pfc(card_of(driver), 8).ets);
}
