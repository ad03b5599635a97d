#include "base/path_walk.h"

namespace rdma_stack {

Strings paths_on_way_to(const Root& root, const std::string& path) {
    // Ends a loop of links.
    constexpr std::size_t most_steps = 256;
    Strings passed;
    std::string directory;
    for (std::string rest = path; !rest.empty() && passed.size() < most_steps;) {
        const std::string part = rest.substr(0, rest.find('/'));
        rest.erase(0, part.size() + 1);
        if (part.empty())
            continue;
        const std::string& step = passed.emplace_back(cat(directory, '/', part));
        if (const auto target = root.link_target(step)) {
            rest = cat(*target, '/', rest);
            directory = target->starts_with('/') ? "" : directory;
        } else {
            directory = step;
        }
    }
    return passed;
}

} // namespace rdma_stack
