#include "inspect/waiting.h"

#include "base/error.h"
#include "base/log.h"
#include "config/files.h"

namespace rdma_stack {
namespace {

// sysfs announces no change of a port's state, and the interfaces that do would pin the modules.
constexpr Milliseconds poll_interval = 100;
// While an editor or a shell saves a file, it is gone or empty for a moment, and so declares nothing.
constexpr Milliseconds time_to_save_a_file = 1000;

// The configuration as the files stand now, and the request with the groups that it names.
class Declaration {
public:
    Declaration(const Root& root, const WaitRequest& request)
        : root_(root), unbound_(request), files_(read_config_files(root)) {
        parse();
    }

    Readiness look() {
        if (std::vector<ConfigFile> files = read_config_files(root_); files != files_) {
            files_ = std::move(files);
            log_debug("the files have changed");
            settles_at_ = monotonic_now() + time_to_save_a_file;
            parse();
        }
        if (!mistakes_.empty())
            return {.obstacles = mistakes_, .is_mistaken = true};
        return read_readiness(root_, config_, request_);
    }

    bool is_settled_at(Milliseconds time) const { return time >= settles_at_; }

private:
    void parse() {
        config_ = parse_config_files(root_, files_);
        request_ = unbound_;
        mistakes_ = config_.group_errors;
        try {
            if (mistakes_.empty())
                bind_groups(root_, config_, request_.selectors);
        } catch (const InputError& error) {
            mistakes_ = {error.what()};
        }
    }

    const Root& root_;
    const WaitRequest& unbound_;
    std::vector<ConfigFile> files_;
    Config config_;
    WaitRequest request_;
    // With one of these, nobody knows what the host should have.
    Strings mistakes_;
    Milliseconds settles_at_ = 0;
};

} // namespace

Readiness wait_for_ports(const Root& root, const WaitRequest& request, std::optional<Milliseconds> timeout,
                         const std::function<void(const Readiness&)>& on_change) {
    const Milliseconds deadline = timeout ? monotonic_now() + *timeout : INT64_MAX;
    Declaration declaration(root, request);
    Strings reported;
    for (;;) {
        const Milliseconds started = monotonic_now();
        Readiness seen = declaration.look();
        const bool is_decided = seen.obstacles.empty() || (seen.is_mistaken && timeout);
        if ((is_decided && declaration.is_settled_at(started)) || timeout == 0 || started >= deadline)
            return seen;
        if (!is_decided && std::exchange(reported, seen.obstacles) != seen.obstacles)
            on_change(seen);
        // With many ports a look takes long. Leave the firmware alone for most of the time.
        const Milliseconds now = monotonic_now();
        const Milliseconds pause = std::clamp<Milliseconds>(4 * (now - started), poll_interval, 10 * poll_interval);
        sleep_for(std::clamp<Milliseconds>(deadline - now, 0, pause));
    }
}

} // namespace rdma_stack
