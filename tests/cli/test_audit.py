"""audit FILE: saved dumps, as the programs print them and as people save them."""
import bz2
import csv
import gzip
import io
import json
import lzma
import random
import re
import subprocess

import pytest

import fabrics
from conftest import BINARY

PLANTED = fabrics.planted()
BANNER = ("Last login: Mon Jan  5 09:14:02 from 192.0.2.7\n*** Authorised use only ***\n"
          "\x1b[?2004h[root@sm1 ~]# ibtool | tee fabric.txt\n\x1b[?2004l\r")
WARNINGS = [
    "ibwarn: [4242] _do_madrpc: recv failed: Connection timed out",
    "src/query_smp.c:197; umad (DR path slid 0; dlid 0; 0,1,7 Attr 0x11:0) bad status 110; Connection timed out",
    "DR path slid 0; dlid 0; 0,1 -> new remote switch {0002c90400000000} portnum 0 base lid 1",
    "",
]


def with_warnings(text):
    return "".join(f"{line}\n{WARNINGS[index % len(WARNINGS)]}\n" for index, line in enumerate(text.split("\n")))


SAVED_AS = {
    "printed": lambda text: text,
    "terminal log": lambda text: BANNER + text + "[root@sm1 ~]# exit\n",
    "warnings": with_warnings,
    "tabs as spaces": lambda text: text.expandtabs(),
    "tabs lost": lambda text: text.replace("\t", ""),
    "indented": lambda text: re.sub(r"(?m)^", "    ", text),
    "quoted in a mail": lambda text: re.sub(r"(?m)^", "> ", text),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "short GUIDs": lambda text: re.sub(r"(0x|(?<=[HSR]-))000(?=2c9)", "", text),
    "upper-case GUIDs": lambda text: re.sub(r"2c90[0-9a-f]{9}", lambda guid: guid[0].upper(), text),
    "coloured by grep": lambda text: re.sub("localhost|Ca|SW", "\x1b[01;31m\x1b[K\\g<0>\x1b[m\x1b[K", text),
    "from clush": lambda text: re.sub(r"(?m)^", "sm1: ", text),
    "run twice": lambda text: text + "\n" + text,
    "no final newline": lambda text: text.rstrip("\n"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "stray CRs": lambda text: text.replace("\n", "\r\r\n\r"),
    "CR only": lambda text: text.replace("\n", "\r"),
}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


def audit(host, data, *arguments, code=1):
    return host.json("audit", "-", *arguments, input=data, code=code)


def ibhosts(*descriptions):
    return "".join(f'Ca\t: {index + 1:#018x} ports 1 "{text}"\n' for index, text in enumerate(descriptions))


@pytest.mark.parametrize("program", fabrics.WRITERS)
@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_each_format_reads_the_same_however_it_was_saved(host, program, saved_as):
    report = audit(host, SAVED_AS[saved_as](fabrics.dump(PLANTED, program)).encode())
    assert fabrics.found_rows(report) == fabrics.expected_rows(PLANTED, program)
    assert report["formats"] == ["ibnodes" if program == "ibhosts" else program]
    assert report["summary"] == {
        "adapters": 14, "problems": 9, "switches": 0 if program == "ibhosts" else 2,
        "routers": 0 if program in ("ibhosts", "ibnodes") else 1, "aggregation_nodes": 1, "unreadable_lines": 0,
        "failed_queries": with_warnings(fabrics.dump(PLANTED, program)).count("timed out") * (saved_as == "warnings")}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings(host, encoding):
    rows = fabrics.found_rows(audit(host, ibhosts("a", "é€").encode(encoding), code=0))
    assert [row[1] for row in rows] == ["a", "é€"]


@pytest.mark.parametrize("first", fabrics.WRITERS)
def test_a_log_with_two_formats_lists_each_adapter_once(host, first):
    for second in fabrics.WRITERS:
        report = audit(host, fabrics.dump(PLANTED, first) + fabrics.dump(PLANTED, second))
        assert [row[1:3] for row in fabrics.found_rows(report)] == [
            row[1:3] for row in fabrics.expected_rows(PLANTED, first)], second
        assert report["summary"]["switches"] == (0 if first == second == "ibhosts" else 2), second


def links_of(fabric, switch):
    """What iblinkinfo -S prints."""
    alone = fabrics.Fabric()
    alone.nodes = [switch]
    return fabrics.dump(alone, "iblinkinfo")


@pytest.mark.parametrize("program", fabrics.WRITERS)
def test_the_links_of_one_switch_add_no_adapter_and_no_switch(host, program):
    whole = fabrics.dump(PLANTED, program)
    for switch in PLANTED.nodes[:2]:
        for log in [whole + links_of(PLANTED, switch), links_of(PLANTED, switch) + whole]:
            report = audit(host, log)
            assert [row[:3] for row in fabrics.found_rows(report)] == [
                row[:3] for row in fabrics.expected_rows(PLANTED, program)]
            assert report["summary"]["switches"] == 2


def test_the_links_of_a_switch_show_where_listed_adapters_are_and_hide_no_twin(host):
    fabric = fabrics.Fabric()
    leaf = fabric.switch("leaf")
    for text in ["a mlx5_0", "twin mlx5_0", "twin mlx5_0"]:
        fabric.adapter(text, leaf)
    rows = audit(host, ibhosts("a mlx5_0", "twin mlx5_0") + links_of(fabric, leaf))["adapters"]
    assert sorted((row["description"], row["problem"], row["switch_port"]) for row in rows) == [
        ("a mlx5_0", None, 1), ("twin mlx5_0", "duplicate", 2), ("twin mlx5_0", "duplicate", 3)]


@pytest.mark.parametrize("program", sorted(fabrics.WITH_SWITCHES))
def test_a_fabric_without_a_manager_has_no_lids(host, program):
    fabric = fabrics.planted()
    for node in fabric.nodes:
        node.lids = dict.fromkeys(node.lids, 0)
    assert fabrics.found_rows(audit(host, fabrics.dump(fabric, program))) == fabrics.expected_rows(fabric, program)


def random_fabric(rng):
    fabric = fabrics.Fabric()
    switches = [fabric.switch(rng.choice([f"leaf {index}", "Quantum Mellanox Technologies"]), 64)
                for index in range(rng.randint(1, 4))]
    for near, far in zip(switches, switches[1:]):
        fabric.cable(near, far)
    bad = [("", "empty"), ("MT4129 ConnectX7   Mellanox Technologies", "firmware"), ("localhost HCA-1", "placeholder")]
    for index in range(rng.randint(1, 12)):
        odd = "".join(rng.choices("ab #'\"[]():-.\\,=", k=rng.randint(0, 12)))
        text, problem = rng.choice(bad + [(f"n{index} {odd}", None)] * 3 + [(f"twin{index} mlx5_0", "duplicate")])
        for _ in range(2 if problem == "duplicate" else 1):
            fabric.adapter(text, *rng.choices(switches, k=rng.randint(1, 2)), problem=problem)
    rng.shuffle(fabric.nodes)
    return fabric


@pytest.mark.parametrize("seed", range(12))
def test_any_fabric_is_read_back_from_any_format(host, seed):
    rng = random.Random(seed)
    fabric = random_fabric(rng)
    for program in fabrics.WRITERS:
        text, ways = fabrics.dump(fabric, program), rng.sample(list(SAVED_AS), 3)
        for way in SAVED_AS:
            text = SAVED_AS[way](text) if way in ways else text
        report = audit(host, text.encode(rng.choice(ENCODINGS)), code=None)
        assert fabrics.found_rows(report) == sorted(fabrics.expected_rows(fabric, program)), (program, ways)
        assert report["unreadable_lines"] == [], (program, ways)


def test_text_leads_with_the_summary_and_groups_by_problem(host, tmp_path):
    (tmp_path / "dump").write_text(fabrics.dump(PLANTED, "ibnetdiscover"))
    summary, *groups = host.run("audit", tmp_path / "dump", code=1).stdout.split("\n\n")
    assert summary.splitlines() == ["9 of 14 adapters need a name",
                                    "Not counted: 2 switches, 1 router, 1 aggregation node. Format: ibnetdiscover."]
    assert [group.split(" adapter")[0] for group in groups] == [
        "empty: 1", "firmware: 4", "placeholder: 2", "duplicate: 2"]
    assert all(group.splitlines()[1].startswith("  Fix: ") for group in groups)
    assert groups[3].splitlines()[2:] == [
        "  GUID                DESCRIPTION      SWITCH                         SWITCH GUID         PORT",
        '  0x0002c903000000e0  "node07 mlx5_0"  MF0;leaf1:MQM8700/U1           0x0002c90400000000  10',
        '  0x0002c903000000f0  "node07 mlx5_0"  Quantum Mellanox Technologies  0x0002c90400000010  8']


def test_a_clean_fabric_is_exit_0(host):
    healthy = host.run("audit", "-", input=ibhosts("a HCA-1", "a HCA-2"))
    assert healthy.stdout.startswith("0 of 2 adapters need a name\n")
    assert host.run("audit", "--quiet", "-", input=ibhosts("a")).stdout == ""
    assert host.run("audit", "--quiet", "-", input=ibhosts(""), code=1).stdout.startswith("1 of 1 adapter needs a name")


def test_json_and_csv_give_every_adapter(host):
    dump = fabrics.dump(PLANTED, "ibnetdiscover")
    adapters = audit(host, dump)["adapters"]
    place = {"switch": "MF0;leaf1:MQM8700/U1", "switch_guid": "0x0002c90400000000", "switch_port": 2}
    assert adapters[0] == {
        "guid": "0x0002c90300000020", "node_guid": "0x0002c90300000020", "description": "node01 mlx5_0",
        "problem": None,
        "current_description": None, **place, "ports": [{"number": 1, "guid": "0x0002c90300000021", "lid": 3, **place}]}
    rows = list(csv.DictReader(io.StringIO(host.run("audit", "--format=csv", "-", input=dump, code=1).stdout)))
    assert rows == [{key: str(adapter[key] or "") for key in rows[0]} for adapter in adapters]


def test_descriptions_stay_text(host):
    dump = b'Ca : 0x1 ports 1 "=cmd()\x1b]0;x\x07\x9b"\n'
    dump += dump.replace(b"0x1", b"0x2") + b'Ca : 0x3 ports 1 "\x1b[2J'
    results = {form: host.run("audit", "--format", form, "-", input=dump, code=1) for form in ("text", "json", "csv")}
    for result in results.values():
        assert re.fullmatch(rb"[ -~\n]+", result.stdout + result.stderr)
    assert rb'"=cmd()\x1b]0;x\x07\x9b"' in results["text"].stdout
    assert rb'''"'=cmd()\x1b]0;x''' in results["csv"].stdout
    assert json.loads(results["json"].stdout)["adapters"][0]["description"] == "=cmd()\x1b]0;x\x07\ufffd"


def test_configured_placeholders(host):
    assert audit(host, ibhosts("ubuntu mlx5_0"), code=0)["adapters"][0]["problem"] is None
    host.configure("[description]\nplaceholders = ubuntu\n")
    assert audit(host, ibhosts("ubuntu mlx5_0"))["adapters"][0]["problem"] == "placeholder"
    host.configure("[description]\nplaceholder = ubuntu\n")
    assert "rdma-stack.conf:2" in host.run("audit", "-", input=ibhosts("a"), code=2).stderr


def test_expect_lists_who_has_another_format(host):
    dump = ibhosts("a mlx5_0", "b HCA-1", "c ibp3s0", "localhost HCA-1", "d HCA-1", "d HCA-1")
    assert [row["problem"] for row in audit(host, dump, "--expect", "* mlx5_*", "--expect=* ibp*")["adapters"]] == [
        None, "unexpected", None, "placeholder", "duplicate", "duplicate"]
    text = host.run("audit", "-", "--expect", "* mlx5_?", input=ibhosts("a mlx5_0", "b HCA-1"), code=1).stdout
    assert "unexpected: 1 adapter has a text that fits no --expect" in text and '"b HCA-1"' in text
    assert audit(host, ibhosts("a mlx5_0"), "--expect", "* mlx5_?", code=0)["summary"]["problems"] == 0


@pytest.mark.parametrize("table", [
    "Hostname\nnode1\nnode3\n",
    "NODELIST\nnode[1,3]\n",
    "host,rack\r\nnode1,r1\r\n,\r\nnode3,r2\r\n",
    '\ufeff"Rack";"Host name";"Note"\n"r1";"node1";"a; b"\n;;\nr2;;empty slot\n# spare\nRack #2;node3;\n',
    "name\tHost_Name\nfirst\tnode1\nsecond one\tnode3\n",
    'Rack #,node,note\n1,node1,"new, ""fast"""\n2, node3 ,\n',
])
def test_hosts_from_a_spreadsheet(host, tmp_path, table):
    (tmp_path / "hosts").write_text(table)
    assert audit(host, ibhosts("node1 mlx5_0"), "--hosts", tmp_path / "hosts")["absent_hosts"] == ["node3"]


@pytest.mark.parametrize("table, code, message", [
    ("node1,rack1\nnode3,rack1\n", 2, "hosts looks like a table; add a heading line"),
    ("1,node1\n2,node3\n", 2, "hosts looks like a table"),
    ("Rechner,Schrank\nnode1,r1\nnode3,r1\n", 2, "hosts looks like a table"),
    ("host,rack\nnode1\n", 2, "hosts:2: the heading has 2 columns, but this line has 1"),
    ("Rechner\nnode1\n", 1, '--hosts starts with "Rechner"; if that is a heading'),
])
def test_a_table_that_cannot_be_read_is_named(host, tmp_path, table, code, message):
    (tmp_path / "hosts").write_text(table)
    result = host.run("audit", "-", "--hosts", tmp_path / "hosts", input=ibhosts("node1 mlx5_0"), code=code)
    assert message in result.stderr


def test_several_names_on_each_line_are_no_table(host, tmp_path):
    (tmp_path / "hosts").write_text("node1,node2\nnode3,login1\n")
    assert audit(host, ibhosts("node1"), "--hosts", tmp_path / "hosts")["absent_hosts"] == ["node2", "node3", "login1"]
    assert audit(host, ibhosts("node1"), "--hosts", "node,node1")["absent_hosts"] == ["node"]


def test_expected_hosts(host, tmp_path):
    hosts, dump = tmp_path / "hosts", ibhosts("node1 mlx5_0", "node2 mlx5_0")
    hosts.write_bytes(b"\xef\xbb\xbfNODE1.example \r\n\r\n# spare\r\n node3 # new\r\nnode2")
    assert audit(host, dump, "--hosts", hosts)["absent_hosts"] == ["node3"]
    assert host.run("audit", "-", "--hosts", hosts, input=dump, code=1).stdout.endswith("\n  node3\n")
    as_csv = host.run("audit", "-", "--hosts", hosts, "--format=csv", input=dump, code=1).stdout
    assert as_csv.endswith("\n,node3,absent,,,,\n")
    hosts.write_text("node1\n")
    assert audit(host, dump, "--hosts", hosts, code=0)["absent_hosts"] == []
    for text, message in [("a\nnode 4\n", 'hosts:2: "node 4" is not a host name'), ("# none\n", "no host names")]:
        hosts.write_text(text)
        assert message in host.run("audit", "-", "--hosts", hosts, input=dump, code=2).stderr


@pytest.mark.parametrize("hosts, names", [
    ("gpu[0001-2000]", [f"gpu{number:04}" for number in range(1, 2001)]),
    ("n[8-10,007],login1, n[9, 12]-ib.lab,", ["n8", "n9", "n10", "n007", "login1", "n9-ib.lab", "n12-ib.lab"]),
    ("r[1-2]n[09-10]", ["r1n09", "r1n10", "r2n09", "r2n10"]),
    ("n[1-6/2]", ["n1", "n3", "n5"]),
    ("x,y", ["x", "y"]),
])
def test_host_ranges_are_expanded_in_a_file_or_in_its_place(host, tmp_path, hosts, names):
    (tmp_path / "hosts[1]").write_text(f"a\n{hosts} # note\n")
    assert audit(host, ibhosts("a"), "--hosts", tmp_path / "hosts[1]")["absent_hosts"] == names
    assert audit(host, ibhosts("a"), "--hosts", hosts)["absent_hosts"] == names


@pytest.mark.parametrize("hosts, message", [
    ("n[1-4", "lacks a ']'"),
    ("n1],n2", '"n1]" is not a host name'),
    *((f"n[{text}]", f'"{text}" is not a range') for text in ("", "4-1", "a-c", "1-", "1-2-3", "1-4/0")),
    (f"n[{'0' * 9999}-999999]", "is not a range"),
    ("n[1-9]!n3", "nodeset -f"),
    ("n[0-1000000]", "limit of 1000000 names"),
    ("n[0-4294967295]", "limit of 1000000 names"),
    ("a,r[1-1000]n[1-1000]", "limit of 1000000 names"),
    ("n" + "[0-255]" * 8, "limit of 1000000 names"),
], ids=lambda value: value[:20])
def test_a_bad_host_range_is_named(host, hosts, message):
    assert message in host.run("audit", "-", "--hosts", hosts, input=ibhosts("a"), code=2).stderr


@pytest.mark.parametrize("message", [
    WARNINGS[0], WARNINGS[1],
    "./libibnetdisc/query_smp.c:193; mad (DR path slid 0; dlid 0; 0,2,2 Attr 0x15:3) bad status 0x1c",
    "src/ibnetdisc.c:134; add port 3 to DR path failed; DR path slid 0; dlid 0; 0,1",
    "ibwarn: [77] discover: NodeInfo on DR path slid 0; dlid 0; 0,1,4 port 4 failed, skipping port",
    "ibwarn: [77] sa_get_handle: No SM/SA found on port :0",
    "ibpanic: [77] madrpc_init: can't open UMAD port (mlx5_0:1): Permission denied",
    "/usr/sbin/ibnetdiscover: iberror: failed: discover failed",
    "discover failed",
    "Query SA failed: Connection timed out",
    "ERROR: Query result returned 0x0100, SA(SA_ERR_NO_RESOURCES)",
    "sm2: ibwarn: [77] mad_rpc: _do_madrpc failed; dport (Lid 4)",
    "clush: sm2: exited with exit code 255",
])
def test_a_failed_query_is_never_a_clean_result(host, message):
    dump = ibhosts("a") + message + "\n"
    result = host.run("audit", "--quiet", "-", input=dump, code=1)
    assert "Nodes may be missing: 1 line says that a query failed.\n" in result.stdout
    assert f"line 2 says that a query failed, so nodes may be missing: {message}\n" in result.stderr
    report = audit(host, dump)
    assert (report["failed_queries"], report["summary"]["failed_queries"], report["unreadable_lines"]) == ([2], 1, [])


def test_a_message_that_costs_no_node_is_passed_over(host):
    harmless = ("src/query_smp.c:193; mad (DR path slid 0; dlid 0; 0,1 Attr 0xff90:2) bad status 0xc\n"
                "src/query_smp.c:186; umad (DR path slid 0; dlid 0; 0,1 Attr 0x12:0) bad status 110; timed out\n"
                "ibwarn: [77] main: Partial fabric scan failed; attempting full scan\n"
                "ibwarn: [77] umad_init: umad_init\nLast failed login: Mon Jan  5 09:14:02\n")
    assert audit(host, harmless + ibhosts("iberror: discover failed"), code=0)["failed_queries"] == []


PREFIXES = [
    "sw1.example: ", "\x1b[34msm1: \x1b[0m", "sm[1-2,4]: ", " 0: ", "dumps/monday.txt:", "> sm1: ",
    "09:14:{:02} ", "Jan 05 09:14:{:02} ", "2026-01-05T09:14:{:02}.123456Z ", "2026-01-05 09:14:{:02},120 +0100 | ",
    "01/05/2026 9:14:{:02} AM\t", "Mon Jan  5 09:14:{:02} UTC 2026: ", "[2026-01-05 09:14:{:02}] ", "[  12.0000{:02}]",
    "17676044{:02} ", "Jan  5 09:14:02 sm1 fabric[42{}]: ", "09:14:{:02} sm1: ", "sm1: 09:14:{:02} ",
    "9:14:{:02} PM-05:00 - ", "09:14:{:02} HPC-login: ",
]


@pytest.mark.parametrize("program", fabrics.WRITERS)
def test_what_stands_before_every_line_is_passed_over(host, program):
    fabric = fabrics.planted()
    fabric.nodes[0].lids[0] = 2026
    fabric.adapter("rack4: 09:14:02 a", fabric.nodes[1])
    clean = fabrics.dump(fabric, program)
    report = audit(host, clean)
    assert fabrics.found_rows(report) == fabrics.expected_rows(fabric, program)
    for prefix in PREFIXES:
        logged = "".join(prefix.format(index % 60) + line for index, line in enumerate(clean.splitlines(True)))
        assert audit(host, logged) == report, prefix


@pytest.mark.parametrize("program", fabrics.WRITERS)
def test_the_mixed_lines_of_two_hosts_are_kept_apart(host, program):
    other = fabrics.Fabric()
    leaf = other.switch("other leaf")
    for index in range(9):
        other.adapter(f"other{index} mlx5_0", leaf)
    for node in other.nodes:
        node.guid += 1 << 48
    lines = {"sm1": fabrics.dump(PLANTED, program).splitlines(), "sm2": fabrics.dump(other, program).splitlines()}
    turns = [name for name in lines for _ in lines[name]]
    random.Random(1).shuffle(turns)
    report = audit(host, "".join(f"{name}: {lines[name].pop(0)}\n" for name in turns))
    expected = fabrics.expected_rows(PLANTED, program) + fabrics.expected_rows(other, program)
    assert fabrics.found_rows(report) == expected
    assert report["unreadable_lines"] == []


def test_too_many_labels_are_refused(host):
    dump = "".join(f"n{index}:\n" for index in range(100_001))
    assert "limit of 100000 hosts" in host.run("audit", "-", input=dump, code=2).stderr


def multi_plane_fabric():
    fabric = fabrics.Fabric()
    planes = [fabric.switch(f"MF0;leaf1:Q3400_RA/U{plane}", 145) for plane in range(1, 5)]
    for text, problem in [("gpu1 mlx5_0", None), ("gpu2 mlx5_0", "duplicate"), ("gpu2 mlx5_0", "duplicate"),
                          ("MT4131 ConnectX8   Mellanox Technologies", "firmware")]:
        fabric.adapter(text, *planes, problem=problem, has_planes=True)
    return fabric


@pytest.mark.parametrize("program", fabrics.WRITERS)
def test_the_planes_of_an_adapter_are_one_adapter(host, program):
    fabric = multi_plane_fabric()
    assert fabrics.found_rows(audit(host, fabrics.dump(fabric, program))) == fabrics.expected_rows(fabric, program)


def test_planes_that_are_seen_only_from_their_switches_are_one_adapter(host):
    fabric = multi_plane_fabric()
    report = audit(host, fabrics.dump(fabric, "iblinkinfo").split("CA: ")[0])
    assert [row[1:] for row in fabrics.found_rows(report)] == [
        row[1:] for row in fabrics.expected_rows(fabric, "iblinkinfo")]


def test_unreadable_lines_are_counted_and_never_a_clean_result(host):
    dump = ibhosts("a") + 'Ca\t: 0x2 ports 1 "cut\n' * 12
    result = host.run("audit", "-", input=dump, code=1)
    assert "12 lines could not be read" in result.stdout
    assert "line 2 looks like a record" in result.stderr and "2 more lines" in result.stderr
    assert audit(host, dump)["unreadable_lines"] == list(range(2, 14))


@pytest.mark.parametrize("data, message", [
    (b"", "no fabric record; expected the output of ibnetdiscover, ibnetdiscover -p, ibhosts, ibnodes, iblinkinfo"),
    (BANNER.encode() + WARNINGS[0].encode(), "no fabric record"),
    (b'Switch : 0x1 ports 8 "leaf" base port 0 lid 1 lmc 0\n', "no host adapter"),
    (gzip.compress(b"x"), "gzip; pass it through 'zcat'"),
    (bz2.compress(b"x"), "bzip2"),
    (lzma.compress(b"x"), "xz"),
    (b"\x28\xb5\x2f\xfd\0", "zstd"),
    (ibhosts("a").encode("utf-32"), "UTF-32"),
    (ibhosts("a\ud800").encode("utf-16", "surrogatepass"), "not valid UTF-16LE at byte 70"),
    (ibhosts("a").encode() + b"x" * 65537, "standard input:2: the line is longer than the limit of 64 KiB"),
], ids=lambda value: value[:16] if isinstance(value, str) else "")
def test_bad_input_is_named(host, data, message):
    result = host.run("audit", "-", input=data, code=2)
    assert message in result.stderr.decode()
    assert result.stdout == b""


def test_more_than_256_mib_is_refused(host, tmp_path):
    with open(tmp_path / "sparse", "wb") as file:
        file.truncate((256 << 20) + 1)
    assert "256 MiB" in host.run("audit", tmp_path / "sparse", code=2).stderr


@pytest.mark.parametrize("option, line", [([], 'Ca : 0x1 ports 1 "a"'), (["--hosts"], "")], ids=["dump", "hosts"])
def test_endless_input_is_refused_before_any_of_it_is_parsed(host, option, line):
    # Parsing would stumble over the first line.
    with subprocess.Popen(["sh", "-c", 'printf BZh; exec yes "$0"', line], stdout=subprocess.PIPE) as endless:
        result = host.run("audit", *option, "-", stdin=endless.stdout, code=2)
    assert "standard input is larger than the limit of 256 MiB" in result.stderr


@pytest.mark.parametrize("form", ["text", "json", "csv"])
def test_a_result_that_cannot_be_written_is_an_error_beside_the_bad_names(host, form):
    with open("/dev/full", "w") as full:
        result = subprocess.run([BINARY, "--root", host.root, "audit", "--format", form, "-"], text=True, timeout=120,
                                input=ibhosts("localhost"), stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, "rdma-stack: cannot write the result to stdout\n")


@pytest.mark.parametrize("arguments, message", [
    (["missing"], "cannot open missing: No such file"),
    (["."], "cannot read .: Is a directory"),
    (["-", "--format=xml"], "text, json or csv"),
    (["-", "--format=csv", "--json"], "--json and --format=csv contradict"),
    (["-", "--via", "mlx5_0"], "--via is for the live fabric"),
    (["-", "--hosts", "-"], "cannot both"),
    (["-", "--expect="], "--expect needs a glob"),
])
def test_bad_usage(host, tmp_path, arguments, message):
    assert message in host.run("audit", *arguments, input="", code=2, cwd=tmp_path).stderr
