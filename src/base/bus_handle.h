#pragma once

#include "base/handle.h"

#include <systemd/sd-bus.h>

namespace rdma_stack {

// Without a flush, which would wait for a peer that has not answered yet.
inline void close_bus(sd_bus* bus) {
    sd_bus_close(bus);
    sd_bus_unref(bus);
}

using BusHandle = Handle<sd_bus, close_bus>;

} // namespace rdma_stack
