#include "config/named_files.h"

#include <set>

namespace rdma_stack {

Config check_named_files(const Strings& paths) {
    Config written;
    written.is_excerpt = true;
    for (const std::string& path : paths)
        add_config_file(read_named_file(path), written);

    std::set<std::string> machines;
    for (const Group& section : written.group_sections)
        if (section.machine)
            machines.insert(section.machine->value.begin(), section.machine->value.end());

    Config checked = written;
    resolve_config(checked);
    // Some errors, such as two adapters with one name, show only among the sections that apply together.
    for (const std::string& machine : machines) {
        Config there = written;
        there.machine = machine;
        resolve_config(there);
        for (const std::string& error : there.errors)
            if (!contains(checked.errors, error))
                checked.add_error(error, {});
    }
    return checked;
}

} // namespace rdma_stack
