#include "watch/watch.h"

#include "apply/report.h"
#include "base/log.h"
#include "base/retry.h"
#include "watch/changes.h"
#include "watch/hostnamed.h"

#include <csignal>
#include <fcntl.h>
#include <libudev.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

namespace rdma_stack {
namespace {

// Events about devices wait for a pass that is due within this time.
constexpr Milliseconds gathering_time = 250;
constexpr Milliseconds busy_delay = 1000;
constexpr Milliseconds error_delay = 5000;
constexpr const char* setup_failure = "cannot set up the event loop";

constexpr auto raise_on_io = raise_flag<sd_event_source*, int, std::uint32_t>;

ApplyRequest request_for(Stages stages) {
    return {{.caller = Caller::watcher}, stages};
}

[[noreturn]] void load_and_exit(const Root& root) noexcept {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    const ApplyRequest request = request_for({.settings = false, .describe = false});
    log_report(report(apply(root, request), request));
    _exit(0);
}

class Watcher {
public:
    explicit Watcher(const Root& root) : root_(root), changes_(root) {
        check_result(sd_event_new(Out(loop_)), setup_failure);
        listen_to_signals();
        check_result(sd_event_add_io(loop(), nullptr, changes_.fd(), EPOLLIN, raise_on_io, &files_changed_),
                     setup_failure);
        if (root.live()) {
            listen_to_kernel_name();
            listen_to_udev();
            hostnamed_.emplace(loop(), work_.everything);
        }
    }

    void run() {
        while (!stop_) {
            respond();
            wait_for_events();
        }
    }

private:
    sd_event* loop() const { return loop_.get(); }

    void listen_to_signals() {
        const std::pair<int, bool*> flags[] = {
            {SIGHUP, &reload_}, {SIGINT, &stop_}, {SIGTERM, &stop_}, {SIGCHLD, &child_ended_}};
        sigset_t signals;
        sigemptyset(&signals);
        for (const auto& [signal, flag] : flags) {
            sigaddset(&signals, signal);
            sigprocmask(SIG_BLOCK, &signals, nullptr);
            check_result(sd_event_add_signal(loop(), nullptr, signal,
                                             raise_flag<sd_event_source*, const signalfd_siginfo*>, flag),
                         setup_failure);
        }
    }

    // The file is always readable, so EPOLLIN would spin. An event before this point is lost: the first pass covers it.
    void listen_to_kernel_name() {
        hostname_file_ = root_.open("/proc/sys/kernel/hostname", O_RDONLY);
        if (!hostname_file_ ||
            sd_event_add_io(loop(), nullptr, hostname_file_.get(), EPOLLPRI, raise_on_io, &work_.everything) < 0)
            log_warning("cannot poll /proc/sys/kernel/hostname; only changes through hostnamectl will be noticed");
    }

    void listen_to_udev() {
        constexpr const char* failure = "cannot listen to udev";
        udev_.reset(udev_new());
        monitor_.reset(udev_monitor_new_from_netlink(udev_.get(), "udev"));
        if (!monitor_)
            throw Error(failure, errno);
        check_result(udev_monitor_filter_add_match_subsystem_devtype(monitor_.get(), "infiniband", nullptr), failure);
        check_result(udev_monitor_enable_receiving(monitor_.get()), failure);
        check_result(sd_event_add_io(loop(), nullptr, udev_monitor_get_fd(monitor_.get()), EPOLLIN, raise_on_io,
                                     &devices_changed_),
                     failure);
    }

    void wait_for_events() {
        if (hostnamed_)
            hostnamed_->keep_connected();
        check_result(sd_event_run(loop(), UINT64_MAX), "cannot wait for events");
    }

    // Returns whether the loader was among them. The others are writers that a pass left behind.
    bool reap_children() {
        bool loaded = false;
        for (pid_t child = 0; (child = waitpid(-1, nullptr, WNOHANG)) > 0;)
            loaded = loaded || child == loader_;
        return loaded;
    }

    void respond() {
        const bool loaded = std::exchange(child_ended_, false) && reap_children();
        work_.everything = work_.everything || reload_ || loaded;
        if (reload_)
            logged_.clear();
        gather_work();
        make_passes();
        if (loaded) {
            loader_ = 0;
            sd_notify(0, "READY=1");
        }
        if (reload_ && loader_ == 0 && !stop_)
            start_loader();
    }

    void gather_work() {
        if (std::exchange(files_changed_, false))
            changes_.take_events(work_);
        while (devices_changed_ && monitor_ &&
               Handle<udev_device, udev_device_unref>(udev_monitor_receive_device(monitor_.get()))) {
        }
        // Without state there is no back-off, and the echo of a failed write would bring the next one at once.
        if (stateless_)
            work_.devices.clear();
        // Not at once, or we would refill a directory that is being removed.
        if (std::exchange(work_.state_lost, false))
            retry_.set(loop(), monotonic_now() + busy_delay);
        work_.everything = retry_.take() || work_.everything;
        if (next_look_.take())
            work_.devices.merge(std::exchange(waiting_, {}));
    }

    void make_passes() {
        if (!work_.everything && next_look_.is_due_within(gathering_time))
            return;
        if (std::exchange(work_.everything, false)) {
            work_.devices.clear();
            waiting_.clear();
            retry_.cancel();
            next_look_.cancel();
            deafness_.clear();
            attempt(deafness_, [&] { changes_.watch_directories(); });
            make_pass(std::nullopt);
            devices_changed_ = true;
        }
        // A device is read once more after its watch is in place, so no write falls in between.
        const bool any_new =
            std::exchange(devices_changed_, false) && changes_.compare(list_device_entries(root_), work_);
        if (!work_.devices.empty())
            make_pass(std::exchange(work_.devices, {}));
        // So a burst of devices costs a few passes a second, and not one for each.
        if (any_new)
            next_look_.set(loop(), monotonic_now() + gathering_time);
    }

    void make_pass(std::optional<std::unordered_set<std::uint64_t>> only) {
        ApplyRequest request = request_for({.load = false});
        request.only = std::move(only);
        ApplyResult result = apply(root_, request);
        const DescribeResult& described = result.described;
        stop_ = stop_ || result.foreign_place;
        stateless_ = described.state_error.has_value();
        waiting_.insert(described.waiting.begin(), described.waiting.end());
        if (described.retry_at)
            next_look_.set(loop(), *described.retry_at);
        // The holder may be killed before it sees our mark.
        if (described.deferred)
            retry_.set(loop(), monotonic_now() + busy_delay);
        if (stateless_ || !result.errors.empty() || !deafness_.empty())
            retry_.set(loop(), monotonic_now() + error_delay);

        Report told = report(result, request);
        for (const Strings& more : {result.config_errors, deafness_})
            told.errors.insert(told.errors.end(), more.begin(), more.end());
        drop_repeated_problems(told);
        log_report(told);
    }

    void drop_repeated_problems(Report& told) {
        const std::unordered_set<std::string> earlier = std::exchange(logged_, {});
        for (Strings* problems : {&told.errors, &told.warnings}) {
            logged_.insert(problems->begin(), problems->end());
            std::erase_if(*problems, [&](const std::string& problem) { return earlier.contains(problem); });
        }
    }

    // In a child, so that a slow module does not hold up a name.
    void start_loader() {
        reload_ = false;
        loader_ = fork();
        if (loader_ == 0)
            load_and_exit(root_);
        if (const int code = errno; loader_ < 0)
            throw Error("cannot start loading the modules", code);
    }

    Root root_;
    Changes changes_;
    Fd hostname_file_;
    EventLoop loop_;
    Handle<udev, udev_unref> udev_;
    Handle<udev_monitor, udev_monitor_unref> monitor_;
    std::optional<HostnamedListener> hostnamed_;
    pid_t loader_ = 0;
    // For a pass over all devices.
    Alarm retry_;
    // For a pass over the devices that had to wait, and those that events have named meanwhile.
    Alarm next_look_;
    std::unordered_set<std::uint64_t> waiting_;
    // Why notes in /run cannot be heard.
    Strings deafness_;
    bool stateless_ = false;
    std::unordered_set<std::string> logged_;

    Work work_;
    bool files_changed_ = false;
    bool devices_changed_ = false;
    bool child_ended_ = false;
    // The start is the first reload.
    bool reload_ = true;
    bool stop_ = false;
};

} // namespace

void watch(const Root& root) {
    Watcher(root).run();
}

} // namespace rdma_stack
