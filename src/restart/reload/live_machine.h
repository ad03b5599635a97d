#pragma once

#include "restart/assess/obstacles.h"
#include "restart/reload/run_journal.h"

namespace rdma_stack {

// Each step's child holds this, so that one which is stuck in the kernel can be found later.
inline constexpr const char* step_slot_path = "/run/rdma-stack/restart-step.lock";

struct Timeouts {
    // For ports and network managers.
    Milliseconds wait = 0;
    // For one step, on top of what it may wait.
    Milliseconds step = 0;
};

// Is told how a restart goes.
class Progress {
public:
    virtual ~Progress() = default;
    virtual void forced(const Obstacle& obstacle) = 0;
    virtual void begins(const Step& step) = 0;
    virtual void ended(const StepResult& result) = 0;
    virtual void rolls_back() = 0;
};

// The running host. Each step and each look at it is made in a child, since a kernel call may hang.
class LiveMachine : public Machine {
public:
    LiveMachine(const Root& root, Timeouts timeouts, Progress& progress)
        : root_(root), timeouts_(timeouts), progress_(progress) {}

    void save(const Journal& journal) override;
    StepResult run(const Step& step, const Job& job, bool may_wait) override;
    Shortfall compare(const Job& job) override;
    bool interrupted() override { return interruptions_.take(); }

private:
    const Root& root_;
    Timeouts timeouts_;
    Progress& progress_;
    Interruptions interruptions_;
    bool rolling_back_ = false;
    // What the last step found, if it compared the host.
    std::optional<Shortfall> verdict_;
};

// Even reading a stuck adapter can hang. Throws Error.
Json ask_child(const std::function<Json()>& question, Milliseconds patience);

} // namespace rdma_stack
