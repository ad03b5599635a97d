#include "restart/access/units.h"

#include "base/clock.h"
#include "base/error.h"

#include <cctype>

namespace rdma_stack {
namespace {

DbusService::Reply property(DbusService& bus, const std::string& unit, const char* name) {
    Handle<char, free> path;
    check_result(sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit.c_str(), Out(path)), "bad unit name");
    return bus.property(path.get(), ".Unit", name);
}

Strings list_property(DbusService& bus, const std::string& unit, const char* name) {
    Strings items;
    try {
        const DbusService::Reply reply = property(bus, unit, name);
        sd_bus_message_enter_container(reply.get(), 'a', "s");
        for (const char* item = nullptr; sd_bus_message_read(reply.get(), "s", &item) > 0;)
            items.emplace_back(item);
    } catch (const Error& error) {
        // A systemd that does not know a relation, as before 249 PropagatesStopTo, has no units in it.
        if (error.code() != ENOENT)
            throw;
    }
    return items;
}

std::string text_property(DbusService& bus, const std::string& unit, const char* name) {
    return DbusService::text_in(property(bus, unit, name));
}

bool is_up(std::string_view active_state) {
    return contains(words("active reloading refreshing"), active_state);
}

std::string device_unit_of_link(std::string_view link) {
    std::string unit = "sys-subsystem-net-devices-";
    for (const char c : link)
        unit += std::isalnum(static_cast<unsigned char>(c)) != 0 || contains(std::string_view(":_."), c)
                    ? cat(c)
                    : "\\x" + hex(static_cast<unsigned char>(c), 2);
    return unit + ".device";
}

bool has_job(DbusService& bus, const std::string& unit) {
    uint32_t job = 0;
    sd_bus_message_read(property(bus, unit, "Job").get(), "(uo)", &job, nullptr);
    return job != 0;
}

} // namespace

bool Units::is_active(const std::string& unit) {
    return is_up(text_property(bus_, unit, "ActiveState"));
}

// A service that failed is "activating" too, while it waits to be restarted.
bool Units::is_active_or_starting(const std::string& unit) {
    const std::string state = text_property(bus_, unit, "ActiveState");
    return is_up(state) || state == "activating";
}

void Units::add_with_companions(const std::string& unit, Strings& seen, Strings& order) {
    if (contains(seen, unit) || !is_active_or_starting(unit))
        return;
    seen.push_back(unit);
    for (const char* relation : {"RequiredBy", "RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo"})
        for (const std::string& other : list_property(bus_, unit, relation))
            if (is_active(other))
                add_with_companions(other, seen, order);
    order.push_back(unit);
    // A socket cannot be started while its service runs, so it stops later and starts earlier.
    for (const std::string& trigger : list_property(bus_, unit, "TriggeredBy"))
        add_with_companions(trigger, seen, order);
}

Strings Units::with_companions(const Strings& units) {
    Strings seen, order;
    for (const std::string& unit : units)
        add_with_companions(unit, seen, order);
    return order;
}

Strings Units::bound_to_links(const Strings& links) {
    Strings units;
    for (const std::string& link : links)
        for (const char* relation : {"BoundBy", "PropagatesStopTo"})
            for (std::string& unit : list_property(bus_, device_unit_of_link(link), relation))
                if (is_active(unit) && !unit.starts_with("ifup@")) // udev starts that for each new link
                    units.push_back(std::move(unit));
    return with_companions(units);
}

void Units::run_job(const char* method, const std::string& unit) {
    bus_.call("/org/freedesktop/systemd1", ".Manager", method, "ss", {unit, "replace"});
    while (has_job(bus_, unit))
        sleep_for(100);
}

void Units::stop(const std::string& unit) {
    if (!is_active_or_starting(unit))
        return;
    run_job("StopUnit", unit);
    // A client may have started a socket's service again since that was stopped.
    if (unit.ends_with(".socket"))
        for (const std::string& service : list_property(bus_, unit, "Triggers"))
            run_job("StopUnit", service);
}

void Units::start(const std::string& unit) {
    // A plain start would wait out RestartSec=.
    run_job(text_property(bus_, unit, "SubState").starts_with("auto-restart") ? "RestartUnit" : "StartUnit", unit);
    if (!is_active(unit))
        throw Error(cat(unit, " did not start; see systemctl status ", unit));
}

} // namespace rdma_stack
