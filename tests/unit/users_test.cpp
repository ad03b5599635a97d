#include "catch.h"

#include "settings/users.h"

#include <cstdlib>
#include <filesystem>

using namespace rdma_stack;

namespace {

// A card with the interface eth0 and two virtual functions, of which vfio has the second.
class Cards {
public:
    Cards() {
        REQUIRE(mkdtemp(directory_.data()) != nullptr);
        link("/sys/class/net/eth0/device", "/sys/devices/0000:3b:00.0");
        link("/sys/devices/0000:3b:00.0/virtfn0", "/sys/devices/0000:3b:00.2");
        link("/sys/devices/0000:3b:00.0/virtfn1", "/sys/devices/0000:3b:00.3");
        link("/sys/devices/0000:3b:00.3/driver", "/sys/bus/pci/drivers/vfio-pci");
    }
    Cards(const Cards&) = delete;
    Cards& operator=(const Cards&) = delete;
    ~Cards() { std::filesystem::remove_all(directory_); }

    void write(const std::string& path, const std::string& text) const {
        make_parent(path);
        Root(directory_).replace(path, text);
    }

    void start_job(int pid, const std::string& function) const {
        const std::string file = cat("uverbs", pid);
        write(cat("/sys/class/infiniband_verbs/", file, "/ibdev"), cat("mlx5_", pid));
        link(cat("/sys/class/infiniband_verbs/", file, "/device"), "/sys/devices/" + function);
        write(cat("/proc/", pid, "/comm"), "lmp");
        link(cat("/proc/", pid, "/fd/3"), "/dev/infiniband/" + file);
    }

    Strings users(const std::string& new_device = "") const {
        UserFinder finder(Root(directory_), {});
        if (!new_device.empty())
            finder.ignore(new_device);
        Strings names;
        for (const User& user : finder.of_card("mlx5_0", {"eth0"}))
            names.push_back(user.name);
        return names;
    }

private:
    void make_parent(const std::string& path) const {
        std::filesystem::create_directories(std::filesystem::path(directory_ + path).parent_path());
    }

    void link(const std::string& path, const std::string& target) const {
        make_parent(path);
        std::filesystem::create_directories(directory_ + target);
        std::filesystem::create_symlink(target, directory_ + path);
    }

    std::string directory_ = "/tmp/rdma-stack-test.XXXXXX";
};

} // namespace

TEST_CASE("a card's users are those of its virtual functions and sub-functions, and not another card's") {
    const Cards cards;
    cards.start_job(7, "0000:3b:00.2");
    cards.start_job(8, "0000:3b:00.0/mlx5_core.sf.2");
    cards.start_job(9, "0000:3b:00.1");
    CHECK(cards.users() == Strings{"pid 7 (lmp)", "pid 8 (lmp)"});
}

TEST_CASE("a new device's own users do not count, but those of a virtual function do") {
    const Cards cards;
    cards.write("/sys/class/scsi_host/host3/local_ib_device", "mlx5_0");
    cards.start_job(7, "0000:3b:00.2");
    CHECK(cards.users() == Strings{"pid 7 (lmp)", "ib_srp"});
    CHECK(cards.users("mlx5_0") == Strings{"pid 7 (lmp)"});
}

TEST_CASE("a virtual function that vfio has is in use only while it is enabled") {
    const Cards cards;
    cards.write("/sys/devices/0000:3b:00.3/enable", "0\n");
    CHECK(cards.users().empty());
    cards.write("/sys/devices/0000:3b:00.3/enable", "1\n");
    CHECK(cards.users() == Strings{"a virtual machine"});
}
