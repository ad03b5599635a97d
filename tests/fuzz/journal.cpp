#include "restart/plan/journal.h"
#include "base/error.h"
#include "restart/reload/run_journal.h"
#include "restart/verify/differences.h"

#include <cstdlib>

using namespace rdma_stack;

namespace {

// All that a resumed restart works out from a journal before it asks the kernel.
void use(const Journal& journal) {
    const Job& job = journal.job;
    for (const Step& step : remaining_steps(journal))
        step_text(step);
    for (const Adapter& adapter : job.adapters)
        match_adapter(adapter, job.adapters, job.adapters);
    const LinkMatches matches = match_links(job.links, job.links);
    for (const Link& link : job.links)
        if (matches.contains(link.id))
            link_differences(job.links, matches, link);
    for (const MissingEntry& missing : compare_entries(job, job.links, {}).missing) {
        same_details(missing.saved->entry, missing.saved->entry);
        next_hop_ids_used(missing.saved->entry);
        is_leased(missing.saved->entry);
        with_new_indexes(missing.saved->entry, {{1, 2}});
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view text(reinterpret_cast<const char*>(data), size);
    Journal journal;
    try {
        journal = journal_from_json(Json::parse(text));
    } catch (const InputError&) {
        // Few changes to the text reach the netlink messages in it, so the bytes also serve as each kind of those.
        for (const auto kind :
             {NetEntry::Kind::address, NetEntry::Kind::route, NetEntry::Kind::neighbour, NetEntry::Kind::next_hop})
            journal.job.entries.push_back({0, {kind, std::string(text.substr(0, 256))}});
    }
    use(journal);
    // What was read must be written as something that reads the same.
    const std::string written = journal_to_json(journal).dump(false);
    if (journal_to_json(journal_from_json(Json::parse(written))).dump(false) != written)
        std::abort();
    return 0;
}
