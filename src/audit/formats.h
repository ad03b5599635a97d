#pragma once

#include "audit/builder.h"
#include "audit/cursor.h"

#include <utility>

namespace rdma_stack::audit {

enum class Outcome : std::uint8_t { noise, read, unreadable };

// The line formats of infiniband-diags. Each line shows its own format, so one log may hold several.
class FormatParser {
public:
    explicit FormatParser(FabricBuilder& builder) : builder_(builder) {}

    // An unreadable line changes nothing, so that the caller may repair it and try again.
    Outcome parse(std::string_view line);

    // False for what can only be the tail of a line.
    static bool starts_record(std::string_view line);

    // After an unreadable line, what follows must not be put down to the record before it.
    void leave_record();

    // True from the start of a saquery record until its description.
    bool in_node_record() const { return section_ == Section::node_record; }
    // True when the last line began a record and so cut a saquery record short.
    bool take_cut_record() { return std::exchange(cut_record_, false); }

private:
    enum class Section : std::uint8_t { none, topology, links, node_record, other_record };

    Outcome dispatch(Cursor cursor);
    Outcome typed_line(Cursor cursor, Kind kind);
    Outcome topology_node(Cursor cursor, Kind kind);
    Outcome topology_link(Cursor cursor);
    Outcome port_line(Cursor cursor, Kind kind);
    Outcome listed_node(Cursor cursor, Kind kind);
    Outcome links_heading(Cursor cursor, Kind kind);
    Outcome link(std::string_view line, std::size_t arrow);
    Outcome link_under_heading(Cursor near_side, const Mention& far);
    Outcome link_on_one_line(Cursor near_side, const Mention& far);
    Outcome record_field(Cursor cursor);

    void enter(Section section);
    void connect(NodeId near_id, const Mention& near, const Mention& far);
    Outcome seen(Format format);

    FabricBuilder& builder_;
    Section section_ = Section::none;
    bool cut_record_ = false;
    NodeId current_ = no_node;
    Mention heading_; // the record that is being read
};

} // namespace rdma_stack::audit
