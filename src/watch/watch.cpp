#include "watch/watch.h"

#include "apply/background.h"
#include "apply/report.h"
#include "base/log.h"
#include "base/retry.h"
#include "watch/changes.h"
#include "watch/hostnamed.h"
#include "watch/loader.h"
#include "watch/udev_events.h"

#include <csignal>
#include <fcntl.h>
#include <systemd/sd-daemon.h>

namespace rdma_stack {
namespace {

// A burst of devices costs a few passes a second, and an editor gets this long to finish a file.
constexpr Milliseconds gathering_time = 250;
constexpr Milliseconds busy_delay = 1000;
constexpr Milliseconds error_delay = 5000;
constexpr std::size_t most_problems = 1000;
constexpr const char* setup_failure = "cannot set up the event loop";

constexpr auto raise_on_io = raise_flag<sd_event_source*, int, std::uint32_t>;

class Watcher {
public:
    explicit Watcher(const Root& root) : root_(root), changes_(root), loader_(root) {
        check_result(sd_event_new(Out(loop_)), setup_failure);
        listen_to_signals();
        check_result(sd_event_add_io(loop(), nullptr, changes_.fd(), EPOLLIN, raise_on_io, &files_changed_),
                     setup_failure);
        if (root.live()) {
            listen_to_kernel_name();
            check_result(
                sd_event_add_io(loop(), nullptr, udev_.emplace().fd(), EPOLLIN, raise_on_io, &udev_has_spoken_),
                setup_failure);
            hostnamed_.emplace(loop(), work_.all_descriptions);
        }
    }

    void run() {
        while (!stop_) {
            respond();
            wait_for_events();
        }
        step_down();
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
            sd_event_add_io(loop(), nullptr, hostname_file_.get(), EPOLLPRI, raise_on_io, &work_.all_descriptions) < 0)
            log_warning("cannot poll /proc/sys/kernel/hostname; only changes through hostnamectl will be noticed");
    }

    // A mount brings no inotify event, and may bring the target of a dangling link.
    void listen_to_mounts(bool wanted) {
        if (!wanted)
            mounts_source_.reset();
        if (!wanted || mounts_source_ || !root_.live())
            return;
        mounts_file_ = root_.open("/proc/self/mountinfo", O_RDONLY);
        sd_event_add_io(loop(), Out(mounts_source_), mounts_file_.get(), EPOLLPRI, raise_on_io, &work_.config_edited);
    }

    void wait_for_events() {
        if (hostnamed_)
            hostnamed_->keep_connected();
        check_result(sd_event_run(loop(), UINT64_MAX), "cannot wait for events");
    }

    void respond() {
        const bool loaded_all = std::exchange(child_ended_, false) && loader_.reap();
        is_ready_ = is_ready_ || loaded_all;
        if (std::exchange(reload_, false)) {
            logged_.clear();
            loader_.add_all();
            cover_everything();
        }
        if (loaded_all || retry_.take())
            cover_everything();
        gather_work();
        make_passes();
        if (loaded_all)
            sd_notify(0, "READY=1");
        if (!stop_)
            loader_.start_if_due();
    }

    void cover_everything() { work_.look_anew = work_.all_descriptions = true; }

    void gather_work() {
        if (std::exchange(files_changed_, false))
            changes_.take_events(work_);
        if (std::exchange(udev_has_spoken_, false))
            udev_->add_to(news_);
        if (std::exchange(news_.has_left_function, false))
            loader_.add_drivers();
        if (std::exchange(news_.has_overflowed, false)) {
            loader_.add_all();
            cover_everything();
        }
        // From now on udev must ask, until we find that there is still nothing declared.
        if (std::exchange(work_.config_edited, false)) {
            take_over_from_udev(false);
            edit_ended_.cancel();
            edit_ended_.set(loop(), monotonic_now() + gathering_time);
        }
        work_.look_anew = edit_ended_.take() || work_.look_anew;
        // Not at once, or we would refill a directory that is being removed.
        if (std::exchange(work_.state_lost, false))
            retry_.set(loop(), monotonic_now() + busy_delay);
        burst_pause_.take();
        device_due_.take();
    }

    void make_passes() {
        for (const auto& [id, due] : waiting_)
            if (due <= monotonic_now())
                work_.devices.insert(id);
        const Stages for_all{.load = false, .settings = work_.look_anew, .describe = work_.all_descriptions};
        const bool for_some = (!news_.devices.empty() || !work_.devices.empty()) && !burst_pause_.is_set();
        if (!for_all.settings && !for_all.describe && !for_some)
            return;
        if (work_.look_anew) {
            watch_errors_.clear();
            attempt(watch_errors_, [&] { changes_.watch_files(); });
        }
        const HostView view = read_host_view(root_);
        // A new device is read after its watch is in place, so no write falls in between.
        if (work_.look_anew || !news_.devices.empty())
            compare_devices(view.devices);
        DeviceIds some = std::exchange(work_, {}).devices;
        if (for_all.settings || for_all.describe)
            make_pass(view, for_all, std::nullopt);
        if (!some.empty() && !(for_all.settings && for_all.describe))
            make_pass(view, {.load = false}, std::move(some));
        if (for_all.settings) {
            const DeclaredWork declared = read_declared_work(root_, view.config);
            take_over_from_udev(is_ready_ && !declared.any() && watch_errors_.empty() && !edit_ended_.is_set());
            listen_to_mounts(declared.unknown);
        }
        device_due_.cancel();
        for (const auto& [id, due] : waiting_)
            device_due_.set(loop(), due);
    }

    void compare_devices(std::vector<DeviceEntry> devices) {
        // Until udev has reported a newcomer, its event may still rename it, or do all its work.
        std::erase_if(devices, [&](const DeviceEntry& device) {
            return !work_.look_anew && !changes_.knows(device) && !news_.devices.contains(device.name);
        });
        changes_.compare(devices, work_);
        for (const DeviceEntry& device : devices) {
            const auto reported = news_.devices.find(device.name);
            if (reported == news_.devices.end())
                continue;
            if (reported->second)
                loader_.add(device);
            // It need not wait any longer for its final name.
            if (waiting_.contains(device.id))
                work_.devices.insert(device.id);
        }
        news_.devices.clear();
        if (!work_.devices.empty())
            burst_pause_.set(loop(), monotonic_now() + gathering_time);
    }

    void make_pass(const HostView& view, Stages stages, std::optional<DeviceIds> only) {
        const ApplyRequest request{.duties = {caller::bystander, stages}, .only = std::move(only)};
        const ApplyResult result = apply(root_, view, request);
        const DescribeResult& described = result.described;
        stop_ = stop_ || result.foreign_place;
        if (stages.describe)
            std::erase_if(waiting_,
                          [&](const auto& each) { return !request.only || request.only->contains(each.first); });
        for (const Description& description : described.descriptions) {
            changes_.note_description(description);
            if (description.due)
                waiting_[description.id] = *description.due;
        }
        // The holder may be killed before it sees our note.
        if (described.deferred)
            retry_.set(loop(), monotonic_now() + busy_delay);
        if (described.state_error || !result.errors.empty() || !watch_errors_.empty())
            retry_.set(loop(), monotonic_now() + error_delay);

        Report told = report(result, request);
        for (const Strings& more : {result.config_errors, watch_errors_})
            told.errors.insert(told.errors.end(), more.begin(), more.end());
        drop_repeated_problems(told, !request.only && stages.settings && stages.describe);
        log_report(told);
    }

    // Only a pass over everything shows that a problem has ended.
    void drop_repeated_problems(Report& told, bool covers_everything) {
        const std::unordered_set<std::string> earlier = logged_;
        if (covers_everything || logged_.size() > most_problems)
            logged_.clear();
        for (Strings* problems : {&told.errors, &told.warnings}) {
            logged_.insert(problems->begin(), problems->end());
            std::erase_if(*problems, [&](const std::string& problem) { return earlier.contains(problem); });
        }
    }

    // Without the directory, nobody would remove the file if we were killed.
    void take_over_from_udev(bool wanted) {
        const std::string path = watcher_ready_path;
        if (wanted && root_.exists(path.substr(0, path.rfind('/'))))
            attempt([&] { touch(root_, path); });
        else
            attempt([&] { root_.remove(path); });
    }

    // The service sees to what udev has left to us, and we have not finished.
    void step_down() {
        const bool has_taken_over = root_.exists(watcher_ready_path);
        take_over_from_udev(false);
        const auto is_known = [&](const DeviceEntry& device) { return changes_.knows(device); };
        const bool is_idle = news_.devices.empty() && waiting_.empty() && loader_.is_idle();
        if (has_taken_over && !(is_idle && std::ranges::all_of(list_device_entries(root_), is_known)))
            start_background_pass(root_);
    }

    Root root_;
    Changes changes_;
    Loader loader_;
    Fd hostname_file_;
    Fd mounts_file_;
    EventLoop loop_;
    EventSource mounts_source_;
    std::optional<UdevEvents> udev_;
    std::optional<HostnamedListener> hostnamed_;

    // For a pass over everything.
    Alarm retry_;
    Alarm edit_ended_;
    // Until then, events about devices are only gathered.
    Alarm burst_pause_;
    // When the description of each device that had to wait is due, by id.
    std::unordered_map<std::uint64_t, Milliseconds> waiting_;
    Alarm device_due_;
    // Why notes or edits cannot be heard.
    Strings watch_errors_;
    std::unordered_set<std::string> logged_;

    Work work_;
    UdevNews news_;
    bool files_changed_ = false;
    bool udev_has_spoken_ = false;
    bool child_ended_ = false;
    // The start is the first reload.
    bool reload_ = true;
    bool is_ready_ = false;
    bool stop_ = false;
};

} // namespace

void watch(const Root& root) {
    Watcher(root).run();
}

} // namespace rdma_stack
