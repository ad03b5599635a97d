#include "inspect/gaps.h"

#include "host/rdma/device_files.h"
#include "inspect/entries.h"

namespace rdma_stack {
namespace {

using Kind = Condition::Kind;

class GapFinder {
public:
    explicit GapFinder(const Root& root)
        : root_(root), reader_(root), missing_files_(read_missing_device_files(root)) {}

    void examine(const Selector& selector, Strings& gaps) {
        const std::size_t before = gaps.size();
        for (const Selector& entry : reader_.each_entry(selector))
            if (const auto gap = gap_in(entry))
                gaps.push_back(*gap);
        // These choose among the ports, and find no fault with the rest.
        Selector whole = selector;
        std::erase_if(whole.conditions, [](const Condition& condition) { return condition.chooses_by_distance(); });
        if (gaps.size() == before)
            examine_counts(whole, gaps);
        if (gaps.size() == before)
            examine_states(whole, gaps);
    }

private:
    // A group is whole with a bond's standby or an uplink in it, though a job is given neither.
    std::size_t count_usable(const Selector& selector) {
        if (selector.find(Kind::group) == nullptr)
            return reader_.matcher().ports(selector, Ports::usable).size();
        const auto has_its_file = [&](const PortId& port) { return !missing_files_.contains(port.device); };
        const GroupEntry found = reader_.selection(selector);
        return std::ranges::count_if(found.ports, has_its_file) + found.uplinks.size();
    }

    std::optional<std::string> gap_in(const Selector& entry) {
        const GroupEntry found = reader_.selection(entry);
        if (!found.elsewhere.empty())
            return cat(quote(entry.text), " has ", found.elsewhere[0], ", which is in another network namespace");
        if (count_usable(entry) > 0)
            return std::nullopt;
        return no_match_message(root_, {&entry, 1});
    }

    // Of the group that the selector names, and of those in it.
    void examine_counts(const Selector& selector, Strings& gaps) {
        const Condition* group = selector.find(Kind::group);
        if (group == nullptr || !group->entries)
            return;
        if (const std::size_t found = count_usable(selector); found < group->number)
            gaps.push_back(cat(quote(selector.text), " gives ", found, " of the ", group->number, " ports of group ",
                               group->text));
        for (const Selector& entry : *group->entries) {
            if (const Condition* inner = entry.find(Kind::group)) {
                Selector of_inner = selector;
                of_inner.conditions[group - selector.conditions.data()] = *inner;
                examine_counts(of_inner, gaps);
            }
        }
    }

    // An entry may have several ports, and a group needs all of them active.
    void examine_states(const Selector& selector, Strings& gaps) {
        Selector in_any_state = selector;
        const auto asks_for_active = [](const Condition& condition) {
            return condition.is(Kind::state) && static_cast<PortState>(condition.number) == PortState::active;
        };
        if (selector.find(Kind::group) == nullptr || std::erase_if(in_any_state.conditions, asks_for_active) == 0)
            return;
        const GroupEntry active = reader_.selection(selector);
        const GroupEntry all = reader_.selection(in_any_state);
        for (const PortId& port : all.ports)
            if (!contains(active.ports, port))
                gaps.push_back(cat(quote(selector.text), " lacks ", port_name(port), ", which is not active"));
        for (const Uplink& uplink : all.uplinks)
            if (!contains(active.uplinks, uplink))
                gaps.push_back(cat(quote(selector.text), " lacks ", uplink.link, ", which has no carrier"));
    }

    const Root& root_;
    EntryReader reader_;
    std::map<std::string, std::string> missing_files_;
};

} // namespace

Strings find_gaps(const Root& root, std::span<const Selector> selectors) {
    Strings gaps;
    // A file that was not read may give a group other ports.
    if (names_a_group(selectors))
        gaps = read_config(root).unread_errors;
    GapFinder finder(root);
    for (const Selector& selector : selectors)
        finder.examine(selector, gaps);
    return gaps;
}

} // namespace rdma_stack
