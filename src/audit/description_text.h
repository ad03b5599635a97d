#pragma once

#include "audit/builder.h"
#include "base/text.h"

// How every format carries a description.
namespace rdma_stack::audit {

inline constexpr auto npos = std::string_view::npos;

// A description has 64 bytes, but a node name map can put a longer name in its place.
inline constexpr std::size_t max_description = 255;

inline bool is_quote(char c) {
    return c == '"' || c == '\'';
}

// The tools pad text with spaces, and editors strip them, so those at the ends carry no meaning.
inline bool set_description(Mention& mention, std::string_view text) {
    mention.description = trim(text);
    return mention.description->size() <= max_description;
}

// The tools do not escape quotes, so the text runs to the last one. Without quotes it runs to what the tool prints
// next.
inline bool set_quoted_description(Mention& mention, std::string_view text) {
    if (text.empty())
        return false;
    if (is_quote(text.front())) {
        const std::size_t close = text.rfind(text.front());
        return close != 0 && set_description(mention, text.substr(1, close - 1));
    }
    for (const std::string_view next : {" enhanced port ", " base port ", " lid "})
        text = text.substr(0, text.rfind(next));
    return set_description(mention, text);
}

} // namespace rdma_stack::audit
