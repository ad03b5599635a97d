#pragma once

#include "config/config.h"
#include "restart/assess/obstacles.h"

namespace rdma_stack {

struct RestartRequest {
    Scope scope = Scope::driver;
    std::vector<Selector> selectors;
    bool stop_services = false;
    Force force;
    // Helpers of the drivers to reload although their files are the same.
    Strings outdated_modules;
};

struct Assessment {
    Job job;
    std::vector<Obstacle> obstacles;
};

// Reads the host and changes nothing. `caller` is the pid of the command that the admin started. Throws Error.
Assessment assess(const Root& root, const Config& config, const RestartRequest& request, int caller);

// What stands in the way of a job that has begun.
std::vector<Obstacle> assess_again(const Root& root, const Job& job, int caller);

// Those that --force, if it is given, does not go past.
std::vector<Obstacle> blocking(std::vector<Obstacle> obstacles, const Force& force);

} // namespace rdma_stack
