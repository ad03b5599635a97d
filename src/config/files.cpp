#include "config/files.h"

#include "base/error.h"

#include <dirent.h>
#include <fcntl.h>

namespace rdma_stack {
namespace {

constexpr std::size_t max_file_size = 1 << 20;
constexpr std::size_t max_drop_ins_size = 4 << 20;

// A link's target may be on a file system that is not mounted yet, and the defaults would rename every adapter.
void require_truly_absent(const Root& root, std::string path) {
    for (; !path.empty() && !root.exists(path); path.resize(path.rfind('/')))
        // A link to /dev/null masks a file, and a copy of a host has no /dev. sos makes the link relative.
        if (const auto target = root.link_target(path); target && !target->ends_with("/dev/null"))
            throw Error(cat(root.outside(path), ": a link to ", quote(*target), ", which does not exist"));
}

ConfigFile read_file(const Root& root, const std::string& path, bool must_exist = false) {
    ConfigFile file{printable(root.outside(path))};
    try {
        if (auto text = root.read_or_throw(path, max_file_size))
            file.text = std::move(*text);
        else if (must_exist)
            throw Error("cannot read " + path, ENOENT);
        else
            require_truly_absent(root, path);
    } catch (const Error& error) {
        file.error = error.code() == EFBIG ? file.name + ": larger than the limit of 1 MiB" : printable(error.what());
    }
    return file;
}

// Unlike Root::list, it tells an empty directory from one that cannot be read.
Strings list_drop_ins(const Root& root) {
    const Fd fd = root.open(drop_in_directory, O_RDONLY | O_DIRECTORY);
    const int copy = fd ? dup(fd.get()) : -1;
    const Handle<DIR, closedir> directory(copy >= 0 ? fdopendir(copy) : nullptr);
    if (!directory && errno == ENOENT) {
        require_truly_absent(root, drop_in_directory);
        return {};
    }
    Strings paths;
    while (const dirent* entry = directory ? (errno = 0, readdir(directory.get())) : nullptr)
        if (const std::string_view name = entry->d_name; name.ends_with(".conf") && !name.starts_with('.'))
            paths.push_back(cat(drop_in_directory, '/', name));
    if (const int code = errno; code != 0)
        throw Error(cat("cannot read ", root.outside(drop_in_directory)), code);
    std::sort(paths.begin(), paths.end());
    return paths;
}

} // namespace

std::vector<ConfigFile> read_config_files(const Root& root) {
    std::vector<ConfigFile> files{read_file(root, main_config_file)};
    try {
        std::size_t size = 0;
        for (const std::string& path : list_drop_ins(root))
            if (size += files.emplace_back(read_file(root, path)).text.size(); size > max_drop_ins_size)
                throw Error(root.outside(drop_in_directory) + ": its files are larger than the total limit of 4 MiB");
    } catch (const Error& error) {
        files.resize(1);
        if (files[0].error != printable(error.what()))
            files.push_back({.error = printable(error.what())});
    }
    return files;
}

ConfigFile read_named_file(const std::string& path) {
    return read_file(Root(), path, true);
}

} // namespace rdma_stack
