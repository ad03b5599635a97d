#include "settings/users.h"

#include "base/error.h"
#include "host/net/netdevs.h"

namespace rdma_stack {
namespace {

constexpr const char* or_force = "; or add --force";

// Empty if the link leads nowhere, as for a soft device.
std::string directory_behind(const Root& root, const std::string& link) {
    return root.exists(link) ? root.resolve(link).value_or("") : "";
}

std::string function_of(const Root& root, const std::string& device) {
    return directory_behind(root, device_path(device, "device"));
}

// vfio enables a function while a virtual machine has it open.
std::optional<User> guest_on(const Root& root, const std::string& function) {
    if (root.link_name(function + "/driver").value_or("").find("vfio") == std::string::npos ||
        root.value(function + "/enable").value_or("0") == "0")
        return std::nullopt;
    return User{"virtual-functions", cat("a virtual machine has the virtual function ", base_name(function)),
                cat("take it from its guest", or_force), "a virtual machine"};
}

} // namespace

Users UserFinder::find(const Strings& devices, const Strings& functions) try {
    if (!all_) {
        DeviceUserReader reader(root_);
        reader.add_devices();
        all_ = reader.finish();
    }
    const auto is_on_functions = [&](const std::string& directory) {
        return std::ranges::any_of(functions,
                                   [&](const auto& each) { return cat(directory, '/').starts_with(each + '/'); });
    };
    const auto is_affected = [&](const std::string& device) {
        return contains(devices, device) || (!device.empty() && is_on_functions(function_of(root_, device)));
    };
    const auto matters = [&](const Hold& hold) {
        // A device in another namespace may have the name of one of ours.
        const bool is_ours = hold.function.empty() || hold.function == function_of(root_, hold.device);
        if (is_ours && hold.device == ignored_)
            return false;
        return is_on_functions(hold.function) || (is_ours && is_affected(hold.device));
    };

    Users users;
    for (const ProcessUser& user : all_->processes)
        if (const Strings holds = hold_texts(user, matters);
            !holds.empty() && !is_stack_service(user.process.unit, services_))
            users.push_back({"process", holder_text(user, user.process.unit, holds),
                             cat("wait for it to finish, or end it", or_force),
                             cat("pid ", user.process.pid, " (", printable(user.process.command), ')')});
    for (const KernelUser& user : all_->modules) {
        const User module{"kernel-user", cat("the kernel module ", user.module, " is using ", printable(user.device)),
                          release_advice(user.module) + or_force, user.module};
        if (!is_idle(user) && user.device != ignored_ && is_affected(user.device) && !contains(users, module))
            users.push_back(module);
    }
    for (const std::string& function : functions)
        if (auto guest = guest_on(root_, function))
            users.push_back(std::move(*guest));
    return users;
} catch (const Error& error) {
    return {{"process", cat("it is unknown who uses the devices: ", error.what()), cat("try again", or_force),
             "unknown users"}};
}

Users UserFinder::of_card(const std::string& device, const Strings& links) {
    Netdevs netdevs(root_);
    Strings devices{device}, functions;
    for (const std::string& link : links) {
        std::ranges::move(netdevs.devices_beneath(link), std::back_inserter(devices));
        const std::string function = directory_behind(root_, netdev_path(link, "device"));
        if (function.empty() || contains(functions, function))
            continue;
        functions.push_back(function);
        for (const std::string& name : root_.list(function))
            if (name.starts_with("virtfn"))
                functions.push_back(directory_behind(root_, cat(function, '/', name)));
    }
    std::erase(functions, "");
    return find(devices, functions);
}

std::string in_use_text(const Users& users) {
    return cat("in use by ", users.front().name, users.size() > 1 ? cat(" and ", users.size() - 1, " more") : "");
}

} // namespace rdma_stack
