#pragma once

#include "base/json.h"

namespace rdma_stack {

// A setting that is not known to be as declared, and what has become of that.
struct Difference {
    enum class Outcome {
        // It is yet to be set.
        planned,
        set,
        failed,
        // The device has no such setting, or someone else owns it.
        unsupported,
        // It cannot be read from here.
        unknown,
        // It is left to the pass in the background.
        deferred,
    };

    std::string device;
    // As the configuration spells it. "soft" stands for a whole [soft] section.
    std::string key;
    // A port's number or an interface. Empty for the device as a whole.
    std::string place;
    // Empty if it has no value.
    std::string found;
    std::string wanted;
    Outcome outcome = Outcome::planned;
    // For every outcome but planned and set. For those, it may say why a name that nobody declared is wanted.
    std::string cause;

    bool operator==(const Difference&) const = default;
};

using Differences = std::vector<Difference>;

inline bool is_wrong(const Difference& difference) {
    return difference.outcome == Difference::Outcome::failed || difference.outcome == Difference::Outcome::unsupported;
}

// mlx5_0: roce-tos on port 1: 0 -> 106 (CAUSE)
std::string difference_text(const Difference& difference);

Json differences_to_json(const Differences& differences);
Differences differences_from_json(const Json& json);

} // namespace rdma_stack
