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
        // It would disturb a job, and waits for the next `apply`.
        refused,
    };

    std::string device;
    // As the configuration spells it. "soft" stands for a whole [soft] section, and "hook" for a site hook.
    std::string key;
    // A port's number, an interface or a hook. Empty for the device as a whole.
    std::string place;
    // Empty if it has no value.
    std::string found;
    std::string wanted;
    Outcome outcome = Outcome::planned;
    // For every outcome but planned and set. For those, it may say what else the change does, or is for.
    std::string cause;

    bool operator==(const Difference&) const = default;
};

using Differences = std::vector<Difference>;

// A job or storage that a change would disturb. The first three are as for an obstacle of the restart.
struct User {
    std::string id;
    std::string message;
    std::string advice;
    // Such as "pid 70 (lmp)".
    std::string name;

    bool operator==(const User& other) const { return message == other.message; }
};

using Users = std::vector<User>;

inline bool is_wrong(const Difference& difference) {
    return difference.outcome == Difference::Outcome::failed || difference.outcome == Difference::Outcome::unsupported;
}

// mlx5_0: roce-tos on port 1: 0 -> 106 (CAUSE)
std::string difference_text(const Difference& difference);

Json differences_to_json(const Differences& differences);
Differences differences_from_json(const Json& json);
// Without their names.
Json users_to_json(const Users& users);
Users users_from_json(const Json& json);

// Those of `more` that are not there yet.
void add_users(Users& users, const Users& more);

} // namespace rdma_stack
