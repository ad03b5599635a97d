#include "audit/formats.h"

#include "audit/names.h"

#include <algorithm>
#include <cstring>

// gnu::flatten keeps a line's cursor in registers.
namespace rdma_stack::audit {
namespace {

constexpr auto npos = std::string_view::npos;

// A description has 64 bytes, but a node name map can put a longer name in its place.
constexpr std::size_t max_description = 255;
// saquery fills a field's name up to this with dots. Any more belong to the value.
constexpr std::size_t field_width = 24;

// The C library's search, as string_view's goes a byte at a time.
std::size_t find_last(std::string_view text, char c) {
    const void* found = memrchr(text.data(), c, text.size());
    return found == nullptr ? npos : static_cast<const char*>(found) - text.data();
}

bool is_quote(char c) {
    return c == '"' || c == '\'';
}

// The tools pad text with spaces, and editors strip them, so those at the ends carry no meaning.
bool set_description(Mention& mention, std::string_view text) {
    while (!text.empty() && (text.front() == ' ' || text.front() == '\t'))
        text.remove_prefix(1);
    while (!text.empty() && (text.back() == ' ' || text.back() == '\t'))
        text.remove_suffix(1);
    mention.description = text;
    return text.size() <= max_description;
}

// The tools do not escape quotes, so the text runs to the last one. Without quotes it runs to what the tool prints
// next.
bool set_quoted_description(Mention& mention, std::string_view text) {
    if (text.empty())
        return false;
    if (is_quote(text.front())) {
        const std::size_t close = find_last(text, text.front());
        return close != 0 && set_description(mention, text.substr(1, close - 1));
    }
    for (const std::string_view next : {" enhanced port ", " base port ", " lid "})
        text = text.substr(0, text.rfind(next));
    return set_description(mention, text);
}

[[gnu::flatten]] Kind take_kind(Cursor& cursor) {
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

// 3    1[  ], perhaps after a port GUID
bool take_link_end(Cursor& cursor, Mention& end) {
    const auto lid_and_port = [&end](Cursor& at) {
        return at.take_number(end.lid) && at.take_number(end.port) && at.take('[') && at.take_past("]");
    };
    if (Cursor attempt = cursor; lid_and_port(attempt)) {
        cursor = attempt;
        return true;
    }
    return cursor.take_guid(end.port_guid) && lid_and_port(cursor);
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
    while (cursor.take('>')) { // quoted in a mail
    }
    if (cursor.peek() == '\0' || cursor.peek() == '#')
        return Outcome::noise;
    if (cursor.peek() == '[') {
        const Outcome outcome = topology_link(cursor);
        return outcome == Outcome::noise && has_record_marks(line) ? Outcome::unreadable : outcome;
    }
    return dispatch(cursor);
}

bool FormatParser::starts_record(std::string_view line) {
    return FormatParser().parse(line) == Outcome::read;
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
[[gnu::flatten]] Outcome FormatParser::typed_line(Cursor cursor, Kind kind) {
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
    return seen(Format::topology);
}

// [1]  "H-0002c90300000010"[1](2c90300000011)  # "node01 mlx5_0" lid 3 4xHDR
// [1](2c90300000011)  "S-0002c90300a00000"[1]  # lid 3 lmc 0 "leaf1" lid 1 4xHDR
[[gnu::flatten]] Outcome FormatParser::topology_link(Cursor cursor) {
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
        std::string_view name = rest;
        take_word(name); // width
        take_word(name); // speed
        if (Cursor(name).peek() == '-' || !set_quoted_description(near, Cursor(name).rest()))
            return Outcome::unreadable;
    } else if (between.take_past("-")) {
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
    builder_.add_record(node);
    return seen(Format::node_list);
}

// CA: node01 mlx5_0:
// Switch: 0x0002c90300a00000 leaf1:
Outcome FormatParser::links_heading(Cursor cursor, Kind kind) {
    Mention node{.kind = kind};
    if (kind == Kind::fabric_switch && !cursor.take_guid(node.node_guid))
        return Outcome::unreadable;
    const std::string_view rest = cursor.rest();
    const std::size_t colon = rest.rfind(':');
    if (colon == npos || Cursor(rest.substr(colon + 1)).peek() != '\0' || !set_description(node, rest.substr(0, colon)))
        return Outcome::unreadable;
    enter(Section::links);
    heading_.kind = kind;
    heading_text_ = node.description.value_or("");
    if (kind == Kind::fabric_switch)
        current_ = builder_.add_record(node);
    return seen(Format::links);
}

// NEAR ==( 4X 53.125 Gbps Active/  LinkUp)==>  3  1[  ] "node01 mlx5_0" ( )
// NEAR ==(                  Down/ Polling)==>      [  ] "" ( )
[[gnu::flatten]] Outcome FormatParser::link(std::string_view line, std::size_t arrow) {
    Cursor far_side(line.substr(arrow));
    // A second arrow is part of a description, and then nothing tells which is the real one.
    if (!far_side.take_past("==>") || far_side.rest().find("==(") != npos)
        return Outcome::unreadable;
    Mention far;
    const bool unconnected = far_side.peek() == '[' || is_quote(far_side.peek());
    if (!unconnected) {
        if (!take_link_end(far_side, far))
            return Outcome::unreadable;
        const std::string_view rest = far_side.rest();
        if (rest.empty() ||
            !set_quoted_description(far, is_quote(rest.front()) ? rest : rest.substr(0, rest.rfind('('))))
            return Outcome::unreadable;
    }
    const std::string_view near = line.substr(0, arrow);
    const bool named = near.find('"') != npos || near.find('\'') != npos;
    return named ? link_on_one_line(Cursor(near), far) : link_under_heading(Cursor(near), far);
}

// 0x0002c90300000011  3  1[  ]   for an adapter; a switch has no GUID here
Outcome FormatParser::link_under_heading(Cursor near_side, const Mention& far) {
    Mention near{.kind = heading_.kind, .description = heading_text_};
    if (!take_link_end(near_side, near) || near_side.peek() != '\0')
        return Outcome::unreadable;
    const bool on_switch = near.port_guid == 0;
    // Ports count up, so a lower number means that a heading was lost.
    const bool fits_heading =
        section_ == Section::links && near.port > heading_.port && on_switch == (heading_.kind == Kind::fabric_switch);
    if (!fits_heading && !on_switch)
        return Outcome::unreadable;
    if (!fits_heading)
        enter(Section::none);
    else if (current_ == no_node)
        current_ = builder_.add_record(near);
    heading_.port = near.port;
    connect(current_, near, far);
    return seen(Format::links);
}

// 0x0002c90300000011 "      node01 mlx5_0"  3  1[  ]
Outcome FormatParser::link_on_one_line(Cursor near_side, const Mention& far) {
    Mention near;
    if (!near_side.take_guid(near.port_guid) || !is_quote(near_side.peek()))
        return Outcome::unreadable;
    const std::string_view rest = near_side.rest();
    Cursor after_text(rest.substr(rest.rfind(rest.front()) + 1));
    if (!set_quoted_description(near, rest) || !take_link_end(after_text, near))
        return Outcome::unreadable;
    enter(Section::none);
    connect(builder_.add_record(near), near, far);
    return seen(Format::link_lines);
}

// node_guid...............0x0002c90300000010
[[gnu::flatten]] Outcome FormatParser::record_field(Cursor cursor) {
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
    formats_ |= 1U << static_cast<unsigned>(format);
    return Outcome::read;
}

Fabric FormatParser::finish() {
    constexpr std::array names{"ibnetdiscover", "ibnetdiscover -p",  "ibnodes",
                               "iblinkinfo",    "iblinkinfo --line", "saquery"};
    Fabric fabric = builder_.finish();
    for (std::size_t format = 0; format < names.size(); ++format)
        if ((formats_ & (1U << format)) != 0)
            fabric.formats.emplace_back(names.at(format));
    return fabric;
}

} // namespace rdma_stack::audit
