# SPDX-License-Identifier: GPL-2.0-only
"""sql, against known workloads and Python's own SQLite."""

import contextlib
import ipaddress
import random
import shutil
import signal
import sqlite3
import subprocess
import uuid
from pathlib import Path

import pytest
from gated import gated, release
from harness import (GETPPID, KNOWN, KSCOPE, ROOT, SANITIZED, finish, kscope, kscope_json, running,
                     started)

CALL = "syscalls:sys_enter_getppid"
COUNT = "select count(*) n from sys_enter_getppid"


def calls(count):
    return ["--", KNOWN, "syscalls", count]


def rows(result, statement=None):
    return [row["values"] for row in result.objects("row")
            if statement in (None, row["key"]["statement"])]


def ask(events, query, *words):
    return rows(kscope_json("sql", "-e", events, "--query", query, *words).clean())


def stored(path, query):
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as database:
        return database.execute(query).fetchall()


@pytest.fixture(name="old")
def old_database(tmp_path):
    path = tmp_path / "old.db"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("create table notes(text); insert into notes values('mine');"
                               "create table sys_enter_getppid(x);"
                               "insert into sys_enter_getppid values('old');")
    return path


def test_every_event_is_in_exactly_one_interval():
    result = kscope_json("sql", "-e", CALL, "-i", 10, "--query", COUNT, *calls(50_000)).clean()
    assert sum(row["n"] for row in rows(result)) == result.summary["events"] == 50_000


def test_columns_have_the_formats_types():
    [row] = ask(f"raw_syscalls:sys_enter/id=={GETPPID}/alias=s/",
                "select *, syscall(id) name from s", *calls(1))
    assert list(row) == ["_pid", "_tid", "_time", "_cpu", "_period", "common_flags",
                         "common_preempt_count", "common_pid", "id", "args", "name"]
    assert (row["id"], row["name"], len(bytes.fromhex(row["args"]))) == (GETPPID, "getppid", 48)
    assert row["_pid"] == row["_tid"] and row["_period"] == 1


def test_text_output():
    result = kscope("sql", "-e", CALL, "--query", f"{COUNT};\nselect 1.5 a,\n null b, x'0102' c;",
                    *calls(12)).clean()
    assert result.stdout.splitlines()[1:] == [
        f"=== {COUNT} ===", " n", "12", "=== select 1.5 a, null b, x'0102' c ===",
        "       a | b    | c", "1.500000 | NULL | [BLOB:2]"]


def test_traced_text_and_aliases_stay_text(tmp_path):
    program = tmp_path / "x'); drop table t; --\"\033[2J"
    shutil.copy("/bin/true", program)
    words = ["-e", "sched:sched_process_exec//alias=a-b.c/", "--output2", tmp_path / "db",
             "--verify", "--query", 'select filename from "a-b.c"', "--", program]
    assert rows(kscope_json("sql", *words).clean()) == [{"filename": str(program)}]
    assert stored(tmp_path / "db", 'select filename from "a-b.c"') == [(str(program),)]
    assert "\033" not in kscope("sql", *words).clean().stdout


def test_functions_agree_with_pythons():
    data = random.Random(1).randbytes(16)
    start, _, name = next(line.split()[:3] for line in Path("/proc/kallsyms").open()
                          if line.endswith(" T schedule\n"))
    cases = {
        f"ipv4_str(x'{data[:4].hex()}')": str(ipaddress.ip_address(data[:4])),
        "ipv4_hstr(x'0100007f')": "127.0.0.1",
        "ipv4_hstr(0x7f000001)": "127.0.0.1",
        f"ipv6_str(x'{data.hex()}')": str(ipaddress.ip_address(data)),
        f"ipsa_str(x'02001f907f000001{'00' * 8}')": "127.0.0.1:8080",
        f"ipsa_hstr(x'02001f900100007f{'00' * 8}')": "127.0.0.1:8080",
        f"ipsa_str(x'0a000050{'00' * 19}0100000000')": "[::1]:80",
        f"uuid_str(x'{data.hex()}')": str(uuid.UUID(bytes=data)),
        f"guid_str(x'{data.hex()}')": str(uuid.UUID(bytes_le=data)),
        f"mac_str(x'{data[:6].hex()}')": data[:6].hex(":"),
        f"ksymbol(0x{start} + 1)": name,
        "symbolic(1)": "TIMER", "symbolic('vec', 3)": "NET_RX",
        "symbolic('softirq_exit.vec', 99)": "UNKNOWN",
        **{f"{function}({bad})": "??" for bad in ["null", "x'01'", "'text'"] for function in
           "ksymbol syscall ipv4_str ipv6_str ipsa_str uuid_str guid_str mac_str".split()},
    }
    query = f"select {', '.join(cases)}"
    assert ask("irq:softirq_entry,irq:softirq_exit", query, "true") == [cases]


def test_joins_agree_with_another_sqlite(tmp_path):
    chance = random.Random(7)
    tests = ["a.id = b.id", "a.id < b.id", "a.id >= b.id", "a._time > b._time", "a.id = b.ret",
             "a._time <= b._time", "a.id = cast(b.id as text)", "a.id = b.id + 0.0",
             "a.id = nullif(b.id, 9)", "a.id between b.id - 1 and b.id + 1", "a.id in (b.id, 3)",
             "a.id > b.id + 0.5", "(a.id = b.id or a._time = b._time)", "a.args = a.args"]
    queries = [f"select count(*), total(a._time % 997) from b {chance.choice(['cross', 'left'])} "
               f"join a on {' and '.join(chance.sample(tests, chance.randint(1, 3)))}"
               for _ in range(80)]
    queries += ["select count(*), 0 from x cross join x y on x.filename = y.filename"]
    got = ask("raw_syscalls:sys_enter//alias=a/index=id/,raw_syscalls:sys_exit//alias=b/,"
              "sched:sched_process_exec//alias=x/", ";".join(queries), "--verify",
              "--output2", tmp_path / "db", "--", "sh", "-c", "/bin/true; /bin/true")
    assert [tuple(row.values()) for row in got] == [
        stored(tmp_path / "db", query)[0] for query in queries]
    assert stored(tmp_path / "db", "select tbl_name from sqlite_master where sql like '%INDEX%'"
                  ) == [("a",)]


def test_groups_agree_with_another_sqlite(tmp_path):
    queries = [f"select hex({column}), count(*), min(_time) from {table} group by {column}{order}"
               for table, column in [("a", "id"), ("a", "args"), ("a", "_time"), ("b", "ret"),
                                     ("x", "filename"), ("x", "filename collate nocase")]
               for order in ["", f" order by {column} desc"]]
    got = ask("raw_syscalls:sys_enter//alias=a/,raw_syscalls:sys_exit//alias=b/,"
              "sched:sched_process_exec//alias=x/", ";".join(queries), "--output2", tmp_path / "db",
              "--", "/bin/sh", "-c", "/bin/true; /bin/sleep 0; /bin/true")
    assert [tuple(row.values()) for row in got] == [
        row for query in queries for row in stored(tmp_path / "db", query)]


def test_a_large_join_is_not_quadratic():
    assert ask(f"{CALL}//alias=t/", "select count(distinct a.rowid) n from t a join t b "
               "using (_time)", *calls(100_000)) == [{"n": 100_000}]


def test_verify_reports_a_difference():
    result = kscope_json("sql", "-e", CALL, "--verify", "--query", f"{COUNT}; select random()",
                         *calls(5))
    [gap] = result.summary["gaps"]
    assert "--verify: statement 2" in gap


def test_a_table_of_the_users_lasts_between_intervals():
    found = ask(CALL, f"create table if not exists sums(n); insert into sums {COUNT};"
                "select sum(n) n from sums", "--verify", "-i", 20, *calls(20_000))
    assert found[-1] == {"n": 20_000}


def test_probes_have_arguments_and_stacks():
    [row] = ask(f'uprobe:main@"{KNOWN}"//stack/', "select arg1, _stack from main", *calls(1))
    assert row["arg1"] == 3 and row["_stack"].split(";")[-1] == "main"


def test_a_query_does_not_empty_the_file(tmp_path):
    path = tmp_path / "db"
    ask(f"{CALL}/common_pid>0/", COUNT, "-i", 10, "--output2", path, *calls(40_000))
    [(count, first, last)] = stored(
        path, "select count(*), min(_time), max(_time) from sys_enter_getppid")
    assert count == 40_000
    assert stored(path, "select event_system, event_name, filter_expression, sample_count, "
                  "first_sample_time, last_sample_time from event_metadata") == [
        ("syscalls", "sys_enter_getppid", "common_pid>0", count, first, last)]


def test_only_tables_of_the_same_name_are_replaced(old):
    kscope("sql", "-e", f"{CALL}//alias=first/", "--output2", old, *calls(3)).clean()
    result = kscope("sql", "-e", CALL, "--output2", old, "--max-memory", 1, *calls(30_000)).clean()
    assert result.stdout == "Total Inserts: 30000\n"
    assert stored(old, f"select * from notes union all {COUNT}") == [("mine",), (30_000,)]
    assert stored(old, "select table_name, sample_count from event_metadata order by 1") == [
        ("first", 3), ("sys_enter_getppid", 30_000)]


@pytest.mark.parametrize("words", [
    ["--query", "delete from notes; select nothing", "true"],
    ["--query", "delete from notes; commit", "true"],
    ["--", "/no/such/command"],
    ["-e", "sched:sched_switch//index=nothing/", "true"],
])
def test_a_run_that_never_starts_changes_no_file(old, words):
    before = old.read_bytes()
    for path in old, old.with_name("new.db"):
        assert kscope("sql", "-e", CALL, "--output2", path, *words).status != 0
    assert old.read_bytes() == before and list(old.parent.iterdir()) == [old]


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "text").write_text("precious\n" * 100)
    result = kscope("sql", "-e", CALL, "--output2", tmp_path / "text", "true")
    assert result.status == 1 and "not a database" in result.stderr
    assert (tmp_path / "text").read_text() == "precious\n" * 100


def test_a_reader_of_the_file_costs_no_rows(old):
    with gated("family", 10_000, 1) as target, contextlib.closing(sqlite3.connect(old)) as reader:
        with running("sql", "-e", CALL, "--output2", old, "-i", 10, "-p", target.pid) as tool:
            reader.executescript("begin; select * from notes")
            made = release(target)
            reader.rollback()
            tool.send_signal(signal.SIGINT)
            assert finish(tool).clean().stdout == f"Total Inserts: {made}\n"


def test_what_does_not_fit_is_counted():
    result = kscope_json("sql", "-e", CALL, "--max-memory", 1, "--query", COUNT, *calls(50_000))
    [row], [gap] = rows(result), result.summary["gaps"]
    assert row["n"] > 0 and gap.startswith(f"{50_000 - row['n']} events did not fit")


def test_a_signal_ends_an_endless_query():
    with started("sleep", 1000) as target, started(
            KSCOPE, "sql", "-e", CALL, "-p", target.pid, "-i", 1, "--query", "with recursive c(x) "
            "as (select 1 union all select x + 1 from c) select x from c where x < 99999") as tool:
        assert tool.stdout.readline()
        tool.send_signal(signal.SIGTERM)
        result = finish(tool)
    assert result.status == 1 and "interrupted" in result.stderr


@pytest.mark.parametrize("query, advice", [
    ("select 1;\nselect comn from sched_wakeup", "line 2: no such column: comn; did you mean comm"),
    ("select 1;\n\nselect * from sched_wakup", "line 3: no such table: sched_wakup; did you mean"),
    ("select\nksymbl(1)", "line 2: no such function: ksymbl; did you mean ksymbol?"),
    ("selct 1", 'line 1: near "selct": syntax error'),
    ("select 'open", "line 1: unrecognized token"),
    (" ; ", "no statement"),
    ("select $pid", "nothing gives a value"),
    ("create view v as select 1", "write IF NOT EXISTS"),
    ("delete from sched_wakeup", "copy it first"),
    ("drop table sched_wakeup", "not authorized"),
    ("select symbolic('pid', pid) from sched_wakeup", "no names for their values"),
])
def test_a_wrong_query_fails_before_tracing(query, advice, tmp_path):
    result = kscope("sql", "-e", "sched:sched_wakeup", "-i", 1000, "--query", query,
                    "--", "touch", tmp_path / "ran")
    assert (result.status, result.stdout) == (2, "") and advice in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("words, advice", [
    (["-e", CALL], "needs --query"),
    (["-e", f"{CALL},{CALL}", "--query", COUNT], "alias=NAME"),
    (["-e", "sched:sched_wakeup//index=pidd/", "--query", "select 1"], "did you mean pid?"),
])
def test_a_wrong_command_line_names_the_remedy(words, advice):
    result = kscope("sql", *words, "true")
    assert result.status == 2 and advice in result.stderr


@pytest.mark.parametrize("words, package", [(["sql", "--query", "select 1"], "libsqlite3-dev"),
                                            (["python", "script.py"], "libpython3-dev")])
def test_a_build_without_the_library_says_so(words, package):
    bare = ROOT / "build" / ("sanitize" if SANITIZED else "release") / "bare"
    with started(bare, *words, "-e", CALL, "--", "true") as tool:
        result = finish(tool)
    assert result.status == 1 and "built without" in result.stderr and package in result.stderr


def test_other_profilers_load_neither_library():
    with running("trace", "-e", CALL, "--", "cat", stdin=subprocess.PIPE) as tool:
        maps = Path(f"/proc/{tool.pid}/maps").read_text()
        finish(tool).clean()
    assert "libtraceevent" in maps and "libsqlite" not in maps and "libpython" not in maps
