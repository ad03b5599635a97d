#include "catch.h"
#include "config/ini.h"

using namespace rdma_stack;

namespace {

// "NUMBER [section]", "NUMBER key=value" or "NUMBER bad", joined by bars.
std::string parsed(const std::string& text) {
    Strings lines;
    for (const IniLine& line : parse_ini(text, {"format", "rate", "ports"}, {"ports"})) {
        if (line.kind == IniLine::Kind::section)
            lines.push_back(cat(line.number, " [", line.name, ']'));
        else if (line.kind == IniLine::Kind::setting)
            lines.push_back(cat(line.number, ' ', line.name, '=', line.value));
        else
            lines.push_back(cat(line.number, " bad"));
    }
    return join(lines, "|");
}

} // namespace

TEST_CASE("what inih alone would misread is read right") {
    const std::pair<const char*, const char*> cases[] = {
        {"[device mlx5_[01]]", "1 [device mlx5_[01]]"},
        {"[group a] rate = 1", "1 bad"},
        {"[group a]\n[group b]", "1 [group a]|2 [group b]"},
        {"format = %h\n  rate = 1", "1 format=%h|2 rate=1"},
        {"format = %h\n  %d", "1 format=%h|2 bad"},
        {"ports = a\n  b ; c\n  rate = 1", "1 ports=a b|3 rate=1"},
        {"ports = a \\\nb", "1 ports=a  b"},
        {"ports = a \\\nrate=400", "1 ports=a |2 rate=400"},
        {"ports = a \\\nrate=400,roce", "1 ports=a  rate=400,roce"},
        {"ports = a\n  rate 400", "1 ports=a|2 bad"},
        {"format = \"a ; b\" ; c", "1 format=a ; b"},
        {"format = a ; b", "1 format=a"},
        {"format = %h #%n # b", "1 format=%h #%n"},
        {"one\ntwo\n= 3\nRate: 4", "1 bad|2 bad|3 bad|4 rate=4"},
    };
    for (const auto& [text, expected] : cases) {
        INFO(text);
        CHECK(parsed(text) == expected);
    }
}

TEST_CASE("no length of line is cut or split") {
    for (std::size_t size = 1; size < 450; ++size) {
        const std::string word(size, 'x');
        const std::string gap(size, ' ');
        CHECK(parsed(cat('[', word, "]\n#", word, "\nports = ", word, "\n ", word, "\nrate", gap, "= 1")) ==
              cat("1 [", word, "]|3 ports=", word, ' ', word, "|5 rate=1"));
        CHECK(parsed(cat("rate", gap, "x = 1")) != "1 rate=1");
    }
}
