#include "audit/link.h"

#include "audit/cursor.h"

#include <array>

namespace rdma_stack::audit {
namespace {

struct Speed {
    std::string_view name;
    std::string_view signalling; // how iblinkinfo's figure starts
    std::uint8_t lane_gbps;
};

// FDR10 stands before the two whose name and figure start as its own do.
constexpr std::array speeds{
    Speed{"SDR", "2.5", 2},  Speed{"DDR", "5.0", 4},    Speed{"FDR10", "10.0 Gbps (FDR10)", 10},
    Speed{"QDR", "10.0", 8}, Speed{"FDR", "14.", 14},   Speed{"EDR", "25.", 25},
    Speed{"HDR", "53.", 50}, Speed{"NDR", "106.", 100}, Speed{"XDR", "212.", 200},
};

} // namespace

bool Link::is_last_resort() const {
    return width == 1 || lane_gbps == speeds.front().lane_gbps;
}

Link read_link(Cursor cursor) {
    Link link;
    if (!cursor.take_number(link.width) || !cursor.take("x"))
        return {};
    const auto speed = std::ranges::find_if(
        speeds, [&](const Speed& known) { return cursor.at(cursor.at_digit() ? known.signalling : known.name); });
    if (speed != speeds.end())
        link.lane_gbps = speed->lane_gbps;
    return link;
}

std::string to_string(Link link) {
    const auto speed = std::ranges::find(speeds, link.lane_gbps, &Speed::lane_gbps);
    return cat(int{link.width}, 'X', speed == speeds.end() ? "" : cat(' ', speed->name));
}

bool is_slower(Link link, Link other) {
    return link.gbps() != 0 && other.gbps() != 0 ? link.gbps() < other.gbps() : link.width < other.width;
}

} // namespace rdma_stack::audit
