#include "audit/csv.h"
#include "audit/dump.h"
#include "audit/hosts.h"
#include "audit/names.h"
#include "audit/rules.h"
#include "base/error.h"
#include "catch.h"

using namespace rdma_stack;
using namespace rdma_stack::audit;

namespace {

Fabric fabric_of(std::string_view text) {
    return read_dump({"the input", std::string(text)});
}

// "GUID|description|problem|switch:port ..." for each adapter, then "line N" for each unreadable line.
Strings audit_of(std::string_view dump, const Expectations& expected = {}) {
    const Fabric fabric = fabric_of(dump);
    Strings rows;
    for (const Adapter& adapter : judge(fabric, expected).adapters) {
        Strings places;
        for (const NodePort& port : adapter.node->ports)
            if (port.peer != no_node)
                places.push_back(cat(fabric.nodes[port.peer].description, ':', int{port.peer_port}));
        rows.push_back(cat(hex(adapter.node->best_guid(), 2), '|', adapter.node->description, '|',
                           to_string(adapter.problem), '|', join(places, " ")));
    }
    for (const ReportedLine& line : fabric.unreadable.first)
        rows.push_back(cat("line ", line.number));
    return rows;
}

std::string ibhosts(const Strings& descriptions) {
    std::string dump;
    int guid = 0;
    for (const std::string& description : descriptions)
        dump += cat("Ca : 0x", ++guid, " ports 1 \"", description, "\"\n");
    return dump;
}

Strings problems_of(const Strings& descriptions, const Expectations& expected = {}) {
    Strings problems;
    for (const std::string& row : audit_of(ibhosts(descriptions), expected))
        problems.emplace_back(split(row, '|').at(2));
    return problems;
}

} // namespace

TEST_CASE("factory texts are told from hosts with a vendor's name") {
    for (const char* text : {"MT4123 ConnectX6 Mellanox Technologies",
                             "MT4119 ConnectX5   Mellanox Technologies",
                             "MT25408",
                             "MT25218 InfiniHostEx Mellanox Technologies",
                             "MT41692 BlueField3 Mellanox Technologies",
                             "MT4131 ConnectX8",
                             "ConnectX-7",
                             "NVIDIA ConnectX-8 SuperNIC",
                             "Mellanox Technologies",
                             "QLogic Infiniband HCA",
                             "Intel Infiniband HCA qib0",
                             "Cornelis Omni-Path HFI",
                             "Voltaire HCA400",
                             "Topspin DDR-HCAe LX x8",
                             "HP Lion Cub DDR 128MB",
                             "IBM G2 Logical HCA",
                             "cxgb4 Chelsio Communications",
                             "Emulex OneConnect RoCE HCA",
                             "Broadcom NetXtreme-C/E RoCE Driver HCA",
                             "Software iWARP stack",
                             "rxe",
                             "Newvendor InfiniBand Adapter"}) {
        CAPTURE(text);
        CHECK(is_factory_text(text));
    }
    for (const char* text :
         {"node01 mlx5_0", "node01 HCA-1", "node01", "mellanox01 mlx5_0", "mellanox HCA-2", "intel storage", "nvidia",
          "bluefield mlx5_0", "connectx-test ibp59s0", "mt4123 mlx5_0", "mt4123", "ib qib0", "hp node 7", "node01 HCA",
          "node01 ib hca", "db01 S 192.0.2.1 HCA-1", "node01 MT4119 ConnectX5 Mellanox Technologies"}) {
        CAPTURE(text);
        CHECK_FALSE(is_factory_text(text));
    }
}

TEST_CASE("an adapter gets the first problem that fits") {
    CHECK(problems_of({"", "  ", "QLogic Infiniband HCA", "QLogic Infiniband HCA", "localhost HCA-1", "localhost HCA-1",
                       "a HCA-1", "a HCA-2", "a HCA-1 "}) == Strings{"empty", "empty", "firmware", "firmware",
                                                                     "placeholder", "placeholder", "duplicate", "",
                                                                     "duplicate"});
    Fabric renamed = fabric_of(ibhosts({"localhost", "a", "a", "b"}));
    for (Node& node : renamed.nodes)
        node.current_description = "new";
    Strings problems;
    for (const Adapter& adapter : judge(renamed, {}).adapters)
        problems.emplace_back(to_string(adapter.problem));
    CHECK(problems == Strings{"placeholder", "duplicate", "duplicate", "stale"});
}

TEST_CASE("a placeholder is judged by the host's word") {
    const Expectations expected{.placeholders = {"ubuntu"}};
    CHECK(problems_of({"LOCALHOST.localdomain mlx5_0", "(none) qib0", "@ HCA-1", " HCA-1", " mlx5_0",
                       "mlx5_0 localhost", "ubuntu ibp3s0", "localhost:mlx5_0", "localhost_mlx5_0"},
                      expected) == Strings(9, "placeholder"));
    CHECK(problems_of({"localhost2 mlx5_0", "node01 ubuntu", "HCA-1 node01", "ibs01", "qib1 qib0"}, expected) ==
          Strings(5, ""));
}

TEST_CASE("an adapter's own record wins over a mapped name, and a later run over an earlier one") {
    CHECK(audit_of("Ca 1 \"H-10\" # \"localhost\"\n"
                   "Switch 8 \"S-a0\" # \"leaf\" base port 0 lid 1 lmc 0\n"
                   "[3][ext 9] \"H-10\"[1](11) # \"mapped\" lid 2 4xEDR\n") ==
          Strings{"10|localhost|placeholder|leaf:3"});
    CHECK(audit_of(ibhosts({"localhost"}) + ibhosts({"node01"})) == Strings{"01|node01||"});
}

TEST_CASE("GUIDs and quotes come in any spelling") {
    CHECK(audit_of("Ca : 0x00000000000000aB ports 1 \"a\"\n"
                   "Ca : AB ports 1 'a'\n"
                   "Ca : 0Xac ports 1 b #2  \n"
                   "Ca 1 H-ad # c d\n"
                   "Ca : 0xae ports 1 devid 0x1017 vendid 0x2c9 \"say \"hi\" # now\"\n") ==
          Strings{"ab|a||", "ac|b #2||", "ad|c d||", "ae|say \"hi\" # now||"});
}

TEST_CASE("an unconnected port has one name, with or without quotes") {
    const Fabric fabric = fabric_of("SW 1 7 0xa0 4x ???      'leaf-1'\nSW 2 7 0xb0 4x QDR      leaf-2 \n");
    REQUIRE(fabric.nodes.size() == 2);
    CHECK(fabric.nodes[0].description == "leaf-1");
    CHECK(fabric.nodes[1].description == "leaf-2");
    CHECK(audit_of("SW 1 7 0xa0 4x QDR - CA 3 1") == Strings{"line 1"});
}

TEST_CASE("records with a zero GUID stay apart") {
    CHECK(audit_of("Ca : 0x0 ports 1 \"a\"\nCa : 0x0 ports 1 \"b\"\n") == Strings{"00|a||", "00|b||"});
}

TEST_CASE("ports are joined only where their GUIDs and numbers fit one adapter") {
    const auto two = [](std::string_view first, std::string_view second) {
        return audit_of(cat("CA 2 ", first, " 4x FDR - SW 1 1 0xa0 ( 'n' - 'leaf' )\n", //
                            "CA 3 ", second, " 4x FDR - SW 1 2 0xa0 ( 'n' - 'leaf' )\n"));
    };
    CHECK(two("2 0x12", "1 0x11") == Strings{"11|n||leaf:2 leaf:1"});
    CHECK(two("1 0x10", "2 0x18") == Strings{"10|n||leaf:1 leaf:2"});
    CHECK(two("1 0x11", "1 0x12") == Strings{"11|n|duplicate|leaf:1", "12|n|duplicate|leaf:2"});
    CHECK(two("1 0x11", "2 0x22") == Strings{"11|n|duplicate|leaf:1", "22|n|duplicate|leaf:2"});
}

TEST_CASE("a description cannot forge the other end of its line") {
    CHECK(audit_of("CA 2 1 0x11 4x FDR - SW 1 1 0xa0 ( 'a' - 'b' - 'leaf' )\n"
                   "SW 1 1 0xa0 4x FDR - CA 2 1 0x11 ( 'leaf' - 'a' - 'b' )\n") == Strings{"11|a' - 'b||leaf:1"});
    CHECK(audit_of("0x11 \"\" 1 1[] ==()==> 0x66 1 1[] \"x\" 2 1[ ] ==( 4X )==> 0xa0 1 1[ ] \"leaf\" ( )\n") ==
          Strings{"line 1"});
}

TEST_CASE("an old iblinkinfo lists adapters only from their switch") {
    CHECK(audit_of("Switch 0xa0 leaf:\n"
                   "  1 1[  ] ==( 4X 10.0 Gbps Active/  LinkUp)==>  2  1[  ] \"localhost HCA-1\" ( )\n"
                   "  1 2[  ] ==( 4X 10.0 Gbps Active/  LinkUp)==>  3 19[  ] \"spine\" ( )\n"
                   "  1 3[  ] ==(               Down/ Polling)==>       [  ] \"\" ( )\n"
                   "  1 4[  ] ==( 4X 10.0 Gbps   Init/  LinkUp)==>    \"Port not available\"\n"
                   "  1 5[  ] ==( 4X 10.0 Gbps Active/  LinkUp)==>  4  1[  ] \"two\" ( )\n"
                   "  1 6[  ] ==( 4X 10.0 Gbps Active/  LinkUp)==>  5  2[  ] \"two\" ( )\n") ==
          Strings{"00|localhost HCA-1|placeholder|leaf:1", "00|two||leaf:5", "00|two||leaf:6"});
}

TEST_CASE("lines after a broken heading are not put down to the record before") {
    CHECK(audit_of("CA: a:\n"
                   "  0x11 2 1[  ] ==( 4X Active)==> 1 11[  ] \"leaf\" ( )\n"
                   "CA: b\n"
                   "  0x22 3 2[  ] ==( 4X Active)==> 1 12[  ] \"leaf\" ( )\n") ==
          Strings{"11|a||leaf:11", "line 3", "line 4"});
}

TEST_CASE("links are not put down to the record before a lost heading") {
    CHECK(audit_of("Ca 1 \"H-10\" # \"a\"\ncaguid=0x20\n[1](21) \"S-a0\"[3] # lid 2 lmc 0 \"leaf\"\n") ==
          Strings{"10|a||"});
}

TEST_CASE("a damaged record is reported, and other text is not") {
    for (const char* line :
         {"Ca : 0x10 ports 1 \"cut", "Ca : 0xZZ ports 1 \"a\"", "Ca : 0x11112222333344445 ports 1 \"a\"", "Ca : 0x0002",
          "Ca 2 \"H-10\"", "Ca 2 \"H-1", "a 2 \"H-10\" # \"a\"", "[1] \"H-10\"[1](11)", "[999] \"H-10\"[1] # \"a\"",
          "CA 2 1 0x11 4x FDR - SW 1 1 0xa0 ( 'a' - ", "CA 2 1", "1 1[ ] ==( 4X", "NodeRecord dump:",
          "NodeDescription.........a", "node_guid...............0x1g", "on sm1 Ca : 0x10 ports 1 \"a\""}) {
        CAPTURE(line);
        CHECK(audit_of(cat("banner\n", line, "\n")) == Strings{"line 2"});
    }
    CHECK(audit_of("CA 'mlx5_0'\n\tCA type: MT4123\nSwitch 3 was replaced\n[1]+  Done  ibhosts\n[1] 4242\ncat topo\n"
                   "[root@sm1 ~]# ibhosts\nWait...\nibwarn: [77] mad_rpc: _do_madrpc failed; dport (DR path 0,1)\n"
                   "MCMember member dump:\n\t\tNodeDescription.........a\n")
              .empty());
}

TEST_CASE("a saquery record that is cut short is reported") {
    CHECK(audit_of("NodeRecord dump:\n\tnode_guid...............0x10\n"
                   "NodeRecord dump:\n\tlid.....................0x1F\n\tnode_type...............Channel Adapter\n"
                   "\tnode_guid...............0x20\n\tNodeDescription..........localhost\n") ==
          Strings{"20|.localhost|placeholder|", "line 1"});
}

TEST_CASE("a stray CR may end a line or fall inside one") {
    CHECK(audit_of(
              "10%\r90%\rCa : 0x1 ports 1 \"a\"\r\r\nCa : 0x2 por\rts 1 \"b\r c\"\nCa : 0x3\rCa : 0x4 ports 1 \"d\"") ==
          Strings{"01|a||", "02|b c||", "04|d||", "line 3"});
    CHECK(audit_of("banner\rCa : 0x1\rCa : 0x2\rCa : 0x3 ports 1 \"c\"\r") == Strings{"03|c||", "line 2", "line 3"});
}

TEST_CASE("a line pasted from a terminal or a web page is read") {
    CHECK(audit_of("\x1b[0m\x1b[KCa\xc2\xa0: 0x1 ports 1 \"a\"\n") == Strings{"01|a||"});
}

TEST_CASE("input past a limit is refused") {
    const std::string longest(64 << 10, 'x');
    CHECK(audit_of(longest + "\n" + longest).empty());
    CHECK_THROWS_AS(fabric_of(longest + "x\n"), InputError);
    CHECK_NOTHROW(check_input_size("file", 256 << 20));
    CHECK_THROWS_AS(check_input_size("file", (256 << 20) + 1), InputError);
}

TEST_CASE("an expected host is a whole word, and its domain counts only against another") {
    const Fabric fabric = fabric_of(ibhosts({"Node1 mlx5_0", "node2.a.example HCA-1", "rack4 node3", "node10 mlx5_0"}));
    CHECK(absent_hosts({"NODE1", "node1.a.example.", "node2", "node2.a.example", "node3"}, fabric).empty());
    CHECK(absent_hosts({"node2.b.example", "node", "node100", "NODE100"}, fabric) ==
          Strings{"node2.b.example", "node", "node100"});
}

TEST_CASE("a CSV field is only text") {
    CHECK(csv_field("node01 HCA-1") == "node01 HCA-1");
    CHECK(csv_field("a,\"b\"") == "\"a,\"\"b\"\"\"");
    CHECK(csv_field("=1+1") == "'=1+1");
    CHECK(csv_field("a;@b") == "\"a;'@b\"");
    CHECK(csv_field("\x1b[2J\n") == "\\x1b[2J\\x0a");
}
