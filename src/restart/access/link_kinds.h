#pragma once

#include "host/net/netlink.h"

namespace rdma_stack {

// What becomes of a link when the one beneath it goes, and so how it is put back.
enum class WhenLowerGoes {
    // It vanishes too, and is made anew.
    vanishes,
    // A tunnel: it stays, bound to a dead index, and is bound anew.
    dangles,
    // A bond or a bridge: it loses a member, and takes it back.
    loses_member,
    // We do not know, or it holds what the kernel does not show, such as MACsec's keys.
    unknown,
};

WhenLowerGoes when_lower_goes(std::string_view kind);
// The one of a kind's settings that names the link beneath it. Zero where IFLA_LINK does.
uint16_t lower_setting(std::string_view kind);

// The whole list of what is not compared about a link: counters, timers, negotiated state, indexes, and what Link has
// a member for. These give all the rest.
Attributes lasting_attributes(Attributes link, bool up);
Attributes lasting_settings(std::string_view kind, Attributes settings);
Attributes lasting_member_settings(std::string_view master_kind, Attributes settings);

// The kernel reports some of a kind's settings in a form that it refuses to be given.
Attributes settings_to_create(std::string_view kind, Attributes settings);

} // namespace rdma_stack
