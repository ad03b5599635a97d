#include "audit/description_text.h"
#include "audit/formats.h"

namespace rdma_stack::audit {
namespace {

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

} // namespace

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
    heading_ = {.kind = kind, .description = node.description};
    if (kind == Kind::fabric_switch)
        current_ = builder_.add_record(node);
    return seen(Format::links);
}

// NEAR ==( 4X 53.125 Gbps Active/  LinkUp)==>  3  1[  ] "node01 mlx5_0" ( )
// NEAR ==(                  Down/ Polling)==>      [  ] "" ( )
Outcome FormatParser::link(std::string_view line, std::size_t arrow) {
    Cursor far_side(line.substr(arrow));
    far_side.take("==(");
    Mention far{.link = read_link(far_side)};
    // A second arrow is part of a description, and then nothing tells which is the real one.
    if (!far_side.take_past("==>") || far_side.rest().find("==(") != npos)
        return Outcome::unreadable;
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
    Mention near{.kind = heading_.kind, .link = far.link, .description = heading_.description};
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
    Mention near{.link = far.link};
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

} // namespace rdma_stack::audit
