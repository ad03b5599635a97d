#include "watch/watch.h"

#include "base/log.h"
#include "describe/report.h"
#include "describe/workspace.h"
#include "load/load.h"
#include "watch/changes.h"
#include "watch/hostnamed.h"

#include <csignal>
#include <fcntl.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-device.h>

namespace rdma_stack {
namespace {

constexpr Milliseconds busy_delay = 1000;
constexpr Milliseconds error_delay = 5000;
// Events that are queued together share a pass, but a storm must not put it off for ever.
constexpr int most_events_per_pass = 256;
constexpr const char* setup_failure = "cannot set up the event loop";

constexpr auto raise_on_io = raise_flag<sd_event_source*, int, std::uint32_t>;

[[noreturn]] void load_and_exit(const Root& root) {
    try {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, nullptr);
        for (const std::string& change : report(load(root, read_config(root), {}, false)))
            log_info(change);
    } catch (const std::exception& error) {
        log_error(error.what());
    }
    _exit(0);
}

class Watcher {
public:
    explicit Watcher(const Root& root) : root_(root), workspace_(root, true), changes_(root) {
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
        sigset_t signals;
        sigemptyset(&signals);
        for (const int signal : {SIGHUP, SIGINT, SIGTERM, SIGCHLD})
            sigaddset(&signals, signal);
        sigprocmask(SIG_BLOCK, &signals, nullptr);
        for (const int signal : {SIGHUP, SIGINT, SIGTERM})
            check_result(sd_event_add_signal(loop(), nullptr, signal,
                                             raise_flag<sd_event_source*, const signalfd_siginfo*>,
                                             signal == SIGHUP ? &reload_ : &stop_),
                         setup_failure);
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
        check_result(sd_device_monitor_new(Out(udev_)), failure);
        check_result(sd_device_monitor_filter_add_match_subsystem_devtype(udev_.get(), "infiniband", nullptr), failure);
        check_result(sd_device_monitor_attach_event(udev_.get(), loop()), failure);
        check_result(
            sd_device_monitor_start(udev_.get(), raise_flag<sd_device_monitor*, sd_device*>, &devices_changed_),
            failure);
    }

    void wait_for_events() {
        if (hostnamed_)
            hostnamed_->keep_connected();
        int dispatched = check_result(sd_event_run(loop(), UINT64_MAX), "cannot wait for events");
        for (int count = 1; dispatched > 0 && !work_.everything && count < most_events_per_pass; ++count)
            dispatched = sd_event_run(loop(), 0);
    }

    void respond() {
        const bool loaded = std::exchange(loader_done_, false);
        work_.everything = work_.everything || reload_ || loaded;
        if (reload_)
            logged_.clear();
        try {
            make_passes();
        } catch (const Error& error) {
            log_unless_repeated({error.what()});
            retry_at(monotonic_now() + error_delay);
        }
        if (loaded) {
            loader_.reset();
            sd_notify(0, "READY=1");
        }
        if (reload_ && !loader_)
            start_loader();
    }

    void make_passes() {
        if (std::exchange(files_changed_, false))
            changes_.take_events(work_);
        // Not at once, or we would refill a directory that is being removed.
        if (std::exchange(work_.state_lost, false))
            retry_at(monotonic_now() + busy_delay);
        if (std::exchange(work_.everything, false)) {
            changes_.watch_directories();
            work_.devices.clear();
            retry_timer_.reset();
            make_pass({.caller = Caller::watcher});
            devices_changed_ = true;
        }
        // A device is read once more after its watch is in place, so no write falls in between.
        if (std::exchange(devices_changed_, false))
            changes_.compare(workspace_.files.list(), work_);
        if (!work_.devices.empty())
            make_pass({.caller = Caller::watcher, .only = std::exchange(work_.devices, {})});
    }

    void make_pass(DescribeRequest request) {
        DescribeResult result = describe(workspace_, std::move(request));
        // The holder may be killed before it sees our mark.
        if (result.deferred)
            return retry_at(monotonic_now() + busy_delay);
        if (result.retry_at)
            retry_at(*result.retry_at);
        if (!result.warnings.empty())
            retry_at(monotonic_now() + error_delay);
        Strings problems = std::move(result.config_errors);
        for (std::string& warning : std::exchange(result.warnings, {}))
            problems.push_back(std::move(warning));
        log_unless_repeated(problems);
        for (const std::string& change : report(result))
            log_info(change);
    }

    void log_unless_repeated(const Strings& problems) {
        for (const std::string& problem : problems)
            if (!contains(logged_, problem))
                log_error(problem);
        logged_ = problems;
    }

    void retry_at(Milliseconds time) {
        if (retry_timer_ && retry_time_ <= time)
            return;
        retry_time_ = time;
        retry_timer_ = raise_at(loop(), time, work_.everything);
    }

    // In a child, so that libkmod never weighs on the watcher, and a slow module does not hold up a name.
    void start_loader() {
        reload_ = false;
        const pid_t child = fork();
        if (child == 0)
            load_and_exit(root_);
        if (const int code = errno; child < 0)
            throw Error("cannot start loading the modules", code);
        check_result(sd_event_add_child(loop(), Out(loader_), child, WEXITED,
                                        raise_flag<sd_event_source*, const siginfo_t*>, &loader_done_),
                     "cannot wait for the modules");
    }

    Root root_;
    Workspace workspace_;
    Changes changes_;
    Fd hostname_file_;
    EventLoop loop_;
    Handle<sd_device_monitor, sd_device_monitor_unref> udev_;
    std::optional<HostnamedListener> hostnamed_;
    EventSource loader_;
    EventSource retry_timer_;
    Milliseconds retry_time_ = 0;
    Strings logged_;

    Work work_;
    bool files_changed_ = false;
    bool devices_changed_ = false;
    bool loader_done_ = false;
    // The start is the first reload.
    bool reload_ = true;
    bool stop_ = false;
};

} // namespace

void watch(const Root& root) {
    Watcher(root).run();
}

} // namespace rdma_stack
