#include "settings/difference.h"

namespace rdma_stack {
namespace {

constexpr std::string_view outcome_names[] = {"planned", "set",      "failed", "unsupported",
                                              "unknown", "deferred", "refused"};

std::string or_empty(const Json& text) {
    return text.is_null() ? "" : text.string();
}

} // namespace

std::string difference_text(const Difference& d) {
    if (d.key == "hook")
        return printable(cat(d.device, ": the hook ", d.place, " (", d.cause, ')'));
    const std::string place = d.place.empty() ? "" : cat(" on ", parse_number<int>(d.place) ? "port " : "", d.place);
    return printable(cat(d.device, ": ", d.key, place, d.found.empty() ? "" : cat(": ", d.found),
                         d.wanted.empty() ? "" : " -> " + d.wanted, d.cause.empty() ? "" : cat(" (", d.cause, ')')));
}

Json differences_to_json(const Differences& differences) {
    Json list = Json::array();
    for (const Difference& d : differences)
        list.push(Json::object({{"device", d.device},
                                {"key", d.key},
                                {"place", text_or_null(d.place)},
                                {"found", text_or_null(d.found)},
                                {"wanted", text_or_null(d.wanted)},
                                {"outcome", outcome_names[static_cast<int>(d.outcome)]},
                                {"cause", text_or_null(d.cause)}}));
    return list;
}

Differences differences_from_json(const Json& json) {
    Differences differences;
    for (const Json& d : json.items()) {
        const auto outcome = std::ranges::find(outcome_names, d["outcome"].string()) - std::begin(outcome_names);
        differences.push_back({d["device"].string(), d["key"].string(), or_empty(d["place"]), or_empty(d["found"]),
                               or_empty(d["wanted"]), static_cast<Difference::Outcome>(outcome), or_empty(d["cause"])});
    }
    return differences;
}

Json users_to_json(const Users& users) {
    Json list = Json::array();
    for (const User& user : users)
        list.push(
            Json::object({{"id", user.id}, {"message", user.message}, {"advice", user.advice}, {"forceable", true}}));
    return list;
}

Users users_from_json(const Json& json) {
    Users users;
    for (const Json& user : json.items())
        users.push_back({user["id"].string(), user["message"].string(), user["advice"].string()});
    return users;
}

void add_users(Users& users, const Users& more) {
    for (const User& user : more)
        if (!contains(users, user))
            users.push_back(user);
}

} // namespace rdma_stack
