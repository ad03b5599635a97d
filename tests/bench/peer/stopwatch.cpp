// Times what a script would drown in its own overhead. Prints microseconds, one sample a line.
// Usage: stopwatch COUNT. It times from sethostname to the last description written, by whichever daemon runs.
#include <chrono>
#include <cstdio>
#include <err.h>
#include <filesystem>
#include <fstream>
#include <poll.h>
#include <sched.h>
#include <string>
#include <sys/inotify.h>
#include <unistd.h>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

struct Device {
    std::string name;
    std::string file;
};

std::vector<Device> list_devices() {
    std::vector<Device> devices;
    for (const auto& entry : std::filesystem::directory_iterator("/sys/class/infiniband"))
        devices.push_back({entry.path().filename(), entry.path() / "node_desc"});
    return devices;
}

void set_hostname(const std::string& name) {
    if (sethostname(name.data(), name.size()) != 0)
        err(1, "sethostname");
}

// Returns the watch that fired.
int wait_for_write(int inotify) {
    pollfd ready{inotify, POLLIN, 0};
    inotify_event event{};
    if (poll(&ready, 1, 60'000) != 1 || read(inotify, &event, sizeof event) < 0)
        errx(1, "no description was written");
    return event.wd;
}

// Watching only the device that is written last keeps our own wake-ups out of the measurement.
void watch_last_written(int inotify, const std::vector<Device>& devices, const std::string& host) {
    for (const Device& device : devices)
        inotify_add_watch(inotify, device.file.c_str(), IN_MODIFY | IN_ONESHOT);
    set_hostname(host);
    int last = 0;
    for (std::size_t i = 0; i < 2 * devices.size(); ++i) // each write, and the end of its watch
        last = wait_for_write(inotify);
    inotify_add_watch(inotify, devices.at(last - 1).file.c_str(), IN_MODIFY);
}

// Called at real-time priority on the daemon's CPU, so a write that was still to come would show here.
void check_all(const std::vector<Device>& devices, const std::string& host) {
    for (const Device& device : devices)
        if (std::string text; !std::getline(std::ifstream(device.file), text) || text != host + " " + device.name)
            errx(1, "%s reads \"%s\" after the clock stopped", device.name.c_str(), text.c_str());
}

} // namespace

int main(int argc, char** argv) { // NOLINT(bugprone-exception-escape)
    if (argc != 2)
        errx(2, "usage: stopwatch COUNT");
    const std::vector<Device> devices = list_devices();
    const std::string prefix = "n" + std::to_string(getpid()) + "-";
    const sched_param priority{1};
    if (sched_setscheduler(0, SCHED_FIFO, &priority) != 0)
        err(1, "sched_setscheduler");
    const int inotify = inotify_init();
    watch_last_written(inotify, devices, prefix + "first");

    for (int sample = 0; sample < std::stoi(argv[1]); ++sample) {
        usleep(static_cast<useconds_t>(100'000 + 4000 * devices.size())); // for the daemon and the journal to go idle
        const std::string host = prefix + std::to_string(sample);
        const Clock::time_point start = Clock::now();
        set_hostname(host);
        wait_for_write(inotify);
        const std::chrono::duration<double, std::micro> taken = Clock::now() - start;
        check_all(devices, host);
        std::printf("%.0f\n", taken.count());
    }
}
