#pragma once

#include <cstdint>
#include <string>

namespace rdma_stack::audit {

class Cursor;

// What a link runs at. A number of 0 is one that the input did not give.
struct Link {
    std::uint8_t width = 0;
    std::uint8_t lane_gbps = 0; // of data, so that QDR and FDR10 differ

    int gbps() const { return width * lane_gbps; }
    bool narrow() const { return width == 1 || width == 2; }
    // What a link comes up at when it cannot train: one lane, or SDR.
    bool is_last_resort() const;
    bool operator==(const Link&) const = default;
};

// "4xHDR", "4x HDR" or "4X 53.125 Gbps".
Link read_link(Cursor cursor);

// "4X HDR"
std::string to_string(Link link);

// By what they carry in all, so 2X HDR is as good as 4X EDR.
bool is_slower(Link link, Link other);

} // namespace rdma_stack::audit
