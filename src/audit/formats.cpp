#include "audit/formats.h"

#include "audit/description_text.h"

#include <algorithm>
#include <array>

namespace rdma_stack::audit {
namespace {

// saquery fills a field's name up to this with dots. Any more belong to the value.
constexpr std::size_t field_width = 24;

Kind take_kind(Cursor& cursor) {
    if (cursor.take("ca"))
        return Kind::adapter;
    if (cursor.take("switch") || cursor.take("sw"))
        return Kind::fabric_switch;
    return cursor.take("router") || cursor.take("rt") ? Kind::router : Kind::unknown;
}

bool take_node_letter(Cursor& cursor, Kind& kind) {
    if (cursor.take("h-"))
        kind = Kind::adapter;
    else if (cursor.take("s-"))
        kind = Kind::fabric_switch;
    else if (cursor.take("r-"))
        kind = Kind::router;
    else
        return false;
    return true;
}

// "H-0002c90300000010"
bool take_node_id(Cursor& cursor, Mention& node) {
    const char quote = cursor.peek();
    const bool quoted = is_quote(quote) && cursor.take(quote);
    return take_node_letter(cursor, node.kind) && cursor.take_guid(node.node_guid) && (!quoted || cursor.take(quote));
}

// [1], then [ext 7] under --grouping, then an adapter's (2c90300000011)
bool take_topology_port(Cursor& cursor, Mention& end) {
    return cursor.take('[') && cursor.take_number(end.port) && cursor.take(']') &&
           (!cursor.take('[') || cursor.take_past("]")) &&
           (!cursor.take('(') || (cursor.take_guid(end.port_guid) && cursor.take(')')));
}

// 3  1 0x0002c90300000011
bool take_listed_port(Cursor& cursor, Mention& end) {
    return cursor.take_number(end.lid) && cursor.take_number(end.port) && cursor.take_guid(end.port_guid);
}

// What follows a description: [base port 0] lid 3 4xHDR. Leaves the cursor after the LID.
std::uint16_t take_trailing_lid(Cursor& cursor) {
    const std::size_t found = cursor.rest().rfind(" lid ");
    const bool in_description = found == npos || std::ranges::any_of(cursor.rest().substr(found), is_quote);
    cursor = Cursor(in_description ? "" : cursor.rest().substr(found));
    std::uint16_t lid = 0;
    return cursor.take("lid") && cursor.take_number(lid) ? lid : 0;
}

bool take_field(Cursor& cursor, std::string_view name) {
    Cursor attempt = cursor;
    if (!attempt.take(name) || attempt.peek() != '.')
        return false;
    cursor = Cursor(cursor.rest().substr(field_width));
    return true;
}

// What is left of a record whose start is damaged.
bool has_record_marks(std::string_view line) {
    constexpr std::array<std::string_view, 7> marks{
        "\"H-", "\"S-", "\"R-", ")==>", "] ==(", "' - '", "NodeDescription.."};
    if (const std::size_t ports = line.find(" ports "); ports != npos && line.substr(0, ports).find("0x") != npos)
        return line.find('"', ports) != npos;
    return std::ranges::any_of(marks, [&](std::string_view mark) { return line.find(mark) != npos; });
}

} // namespace

Outcome FormatParser::parse(std::string_view line) {
    Cursor cursor(line);
    if (cursor.peek() == '\0' || cursor.peek() == '#')
        return Outcome::noise;
    // These announce the next record of a topology file, even if its heading is lost.
    if (cursor.at("vendid=") || cursor.at("devid=") || cursor.at("sysimgguid=") || cursor.at("caguid="))
        current_ = no_node;
    if (cursor.peek() == '[') {
        const Outcome outcome = topology_link(cursor);
        return outcome == Outcome::noise && has_record_marks(line) ? Outcome::unreadable : outcome;
    }
    return dispatch(cursor);
}

bool FormatParser::starts_record(std::string_view line) {
    FabricBuilder scratch;
    return FormatParser(scratch).parse(line) == Outcome::read;
}

Outcome FormatParser::dispatch(Cursor cursor) {
    const std::string_view line = cursor.rest();
    Outcome outcome = Outcome::noise;
    if (line.size() >= field_width && line[field_width - 1] == '.' && line[field_width - 2] == '.' &&
        line.find(' ') >= field_width)
        return record_field(cursor);
    Cursor after_kind = cursor;
    if (const Kind kind = take_kind(after_kind); kind != Kind::unknown)
        outcome = typed_line(after_kind, kind);
    if (outcome != Outcome::noise)
        return outcome;

    if (const std::size_t arrow = line.find("==("); arrow != npos)
        return link(line, arrow);
    if (cursor.take("noderecord dump"))
        enter(Section::node_record);
    else if (line.find(" dump:") != npos)
        enter(Section::other_record);
    else
        return has_record_marks(line) ? Outcome::unreadable : Outcome::noise;
    return Outcome::read;
}

// A line that starts with Ca, Switch or the like.
Outcome FormatParser::typed_line(Cursor cursor, Kind kind) {
    const bool colon = cursor.take(':');
    Cursor ahead = cursor;
    std::uint64_t guid = 0;
    if (colon) {
        const bool listed = ahead.take_guid(guid) && ahead.take("ports") && ahead.at_digit();
        return listed && !ahead.rest().ends_with(':') ? listed_node(cursor, kind) : links_heading(cursor, kind);
    }
    if (ahead.take("0x"))
        return kind == Kind::fabric_switch ? links_heading(cursor, kind) : Outcome::unreadable;

    std::uint16_t number = 0;
    if (!ahead.take_number(number))
        return Outcome::noise;
    if (ahead.at_digit())
        return port_line(cursor, kind);
    Kind letter = Kind::unknown;
    const bool node_id = is_quote(ahead.peek()) || ahead.peek() == '\0' || take_node_letter(ahead, letter);
    return node_id ? topology_node(cursor, kind) : Outcome::noise;
}

// Ca  2 "H-0002c90300000010"  # "node01 mlx5_0"
Outcome FormatParser::topology_node(Cursor cursor, Kind kind) {
    Mention node;
    std::uint8_t ports = 0;
    if (!cursor.take_number(ports) || !take_node_id(cursor, node) || node.kind != kind || !cursor.take('#') ||
        !set_quoted_description(node, cursor.rest()))
        return Outcome::unreadable;
    enter(Section::topology);
    heading_.kind = kind;
    current_ = builder_.add_record(node);
    if (kind == Kind::fabric_switch)
        builder_.add_port(current_, {.lid = take_trailing_lid(cursor)});
    return seen(Format::topology);
}

// [1]  "H-0002c90300000010"[1](2c90300000011)  # "node01 mlx5_0" lid 3 4xHDR
// [1](2c90300000011)  "S-0002c90300a00000"[1]  # lid 3 lmc 0 "leaf1" lid 1 4xHDR
Outcome FormatParser::topology_link(Cursor cursor) {
    Mention near;
    Mention far;
    if (!take_topology_port(cursor, near))
        return near.port_guid != 0 ? Outcome::unreadable : Outcome::noise;
    const bool quoted = is_quote(cursor.peek());
    if (!take_node_id(cursor, far) || !take_topology_port(cursor, far))
        return quoted || near.port_guid != 0 || far.kind != Kind::unknown ? Outcome::unreadable : Outcome::noise;

    if (cursor.take('#')) {
        Cursor after_lid = cursor;
        std::uint8_t lmc = 0;
        if (after_lid.take("lid") && after_lid.take_number(near.lid) && after_lid.take("lmc") &&
            after_lid.take_number(lmc))
            cursor = after_lid;
        if (cursor.peek() != '\0' && !set_quoted_description(far, cursor.rest()))
            return Outcome::unreadable;
        take_trailing_lid(cursor);
        near.link = far.link = read_link(cursor);
    }
    if (far.kind == Kind::adapter && !far.description)
        return Outcome::unreadable;

    const bool fits_heading =
        section_ == Section::topology && (near.port_guid == 0 || heading_.kind != Kind::fabric_switch);
    if (far.node_guid != 0)
        connect(fits_heading ? current_ : no_node, near, far);
    return seen(Format::topology);
}

// CA  3  1 0x0002c90300000011 4x HDR - SW  1  1 0x0002c90300a00000 ( 'node01 mlx5_0' - 'leaf1' )
// SW  1  7 0x0002c90300a00000 4x ???                               'leaf1'
Outcome FormatParser::port_line(Cursor cursor, Kind kind) {
    Mention near{.kind = kind};
    Mention far;
    if (!take_listed_port(cursor, near))
        return Outcome::unreadable;
    const std::string_view rest = cursor.rest();
    const std::size_t open = std::min(rest.find('\''), rest.find('"'));
    Cursor between(rest.substr(0, open));
    if (open == npos) {
        cursor.take_word(); // width
        cursor.take_word(); // speed
        if (cursor.peek() == '-' || !set_quoted_description(near, cursor.rest()))
            return Outcome::unreadable;
    } else if (between.take_past("-")) {
        near.link = far.link = read_link(cursor);
        const char quote = rest[open];
        const std::array<char, 5> mark{quote, ' ', '-', ' ', quote};
        const std::string_view separator(mark.data(), mark.size());
        const std::size_t close = rest.rfind(quote);
        const std::string_view names = rest.substr(open + 1, std::max(close, open + 1) - open - 1);
        // If a name holds the separator, believe the switch's.
        std::size_t split = names.find(separator);
        if (kind != Kind::fabric_switch && split != npos && names.find(separator, split + 1) != npos)
            split = names.rfind(separator);
        far.kind = take_kind(between);
        if (far.kind == Kind::unknown || !take_listed_port(between, far) || split == npos ||
            !set_description(near, names.substr(0, split)) || !set_description(far, names.substr(split + mark.size())))
            return Outcome::unreadable;
    } else if (!set_quoted_description(near, rest.substr(open))) {
        return Outcome::unreadable;
    }
    enter(Section::none);
    connect(builder_.add_record(near), near, far);
    return seen(Format::ports);
}

// Ca : 0x0002c90300000010 ports 2 "node01 mlx5_0"
Outcome FormatParser::listed_node(Cursor cursor, Kind kind) {
    Mention node{.kind = kind};
    std::uint8_t ports = 0;
    std::uint64_t id = 0;
    if (!cursor.take_guid(node.node_guid) || !cursor.take("ports") || !cursor.take_number(ports))
        return Outcome::unreadable;
    if (Cursor ids = cursor; ids.take("devid") && ids.take_guid(id) && ids.take("vendid") && ids.take_guid(id))
        cursor = ids; // ibnetdiscover --list
    if (!set_quoted_description(node, cursor.rest()))
        return Outcome::unreadable;
    enter(Section::none);
    const NodeId listed = builder_.add_record(node);
    if (kind == Kind::fabric_switch)
        builder_.add_port(listed, {.lid = take_trailing_lid(cursor)});
    return seen(Format::node_list);
}

// node_guid...............0x0002c90300000010
Outcome FormatParser::record_field(Cursor cursor) {
    if (section_ == Section::other_record) // multicast records have a NodeDescription too
        return Outcome::noise;
    bool valid = true;
    if (take_field(cursor, "lid")) {
        valid = cursor.take_number(heading_.lid);
    } else if (take_field(cursor, "port_num")) {
        valid = cursor.take_number(heading_.port);
    } else if (take_field(cursor, "port_guid")) {
        valid = cursor.take_guid(heading_.port_guid) && cursor.peek() == '\0';
    } else if (take_field(cursor, "node_guid")) {
        valid = cursor.take_guid(heading_.node_guid) && cursor.peek() == '\0';
    } else if (take_field(cursor, "node_type")) {
        heading_.kind = cursor.take("channel") ? Kind::adapter : take_kind(cursor);
    } else if (take_field(cursor, "nodedescription")) {
        Mention node = heading_;
        if ((node.node_guid == 0 && node.port_guid == 0) || !set_description(node, cursor.rest()))
            return Outcome::unreadable;
        builder_.add_port(builder_.add_record(node), node);
        leave_record();
        return seen(Format::node_records);
    }
    return valid ? Outcome::read : Outcome::unreadable;
}

void FormatParser::connect(NodeId near_id, const Mention& near, const Mention& far) {
    const bool connected = far.description || far.node_guid != 0;
    const NodeId far_id = connected ? builder_.add_far_end(far) : no_node;
    if (near_id != no_node)
        builder_.add_port(near_id, near, far_id, far.port);
    if (far_id != no_node)
        builder_.add_port(far_id, far, near_id, near.port);
}

void FormatParser::enter(Section section) {
    cut_record_ = section_ == Section::node_record;
    leave_record();
    section_ = section;
}

void FormatParser::leave_record() {
    section_ = Section::none;
    current_ = no_node;
    heading_ = {};
}

Outcome FormatParser::seen(Format format) {
    builder_.add_format(format);
    return Outcome::read;
}

} // namespace rdma_stack::audit
