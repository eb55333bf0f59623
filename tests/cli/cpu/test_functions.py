# SPDX-License-Identifier: GPL-2.0-only
"""The tables of functions, callers and lines, against known programs and pprof."""

import os
import re
import subprocess
from collections import Counter

import pexpect
import pytest

from harness import KNOWN, KSCOPE, TIMEOUT, kscope, kscope_json, started
from listening import listening

# Three quarters of leaf()'s time is for often(), and all of it is on the line that loops.
PROGRAM = r"""#include <time.h>
#define KEEP __attribute__((noinline))
volatile long sink;
KEEP void leaf(void) {
TABfor (int i = 0; i < 200000; i++) sink++; /* ESCAPE[2J */
}
KEEP void often(int depth) { if (depth) often(depth - 1); else { leaf(); leaf(); leaf(); } sink++; }
KEEP void seldom(void) { leaf(); sink++; }
int main(void) {
    while (clock() < CLOCKS_PER_SEC * 4 / 10) {
        often(5);
        seldom();
    }
}
""".replace("ESCAPE", "\033").replace("TAB", "\t")

TEMPLATES = """#include <ctime>
#include <map>
#include <string>
volatile long sink;
namespace shop {
template <class T> struct Shelf {
    __attribute__((noipa)) static void count() { for (int i = 0; i < 200000; i++) sink = i; }
};
}
int main() {
    while (clock() < CLOCKS_PER_SEC / 10) {
        shop::Shelf<std::map<std::string, std::string>>::count();
        shop::Shelf<int>::count();
    }
}
"""


def build(directory, text=PROGRAM, *flags, name="app.c"):
    (directory / name).write_text(text)
    subprocess.run(["c++" if name.endswith(".cc") else "cc", "-O1", "-g", *flags, name, "-o",
                    "app"], cwd=directory, check=True)
    return directory / "app"


def rows(result, table):
    return [row for row in result.objects("row") if row["table"] == table]


def samples(result, table="functions"):
    return sum(row["values"]["self"] for row in rows(result, table))


def by_function(result, table="functions"):
    return {row["key"]["function"]: row["values"] for row in rows(result, table)}


@pytest.fixture(name="run", scope="module")
def run_fixture(tmp_path_factory):
    """One run with every table, and pprof's view of its export."""
    directory = tmp_path_factory.mktemp("functions")
    result = kscope_json("profile", "--exclude-kernel", "--functions", "all", "--callers", "leaf",
                         "--lines", "main", "--export", directory / "p.pb.gz", "--",
                         build(directory))
    assert result.status == 0

    def pprof(*words):
        return subprocess.run(["go", "tool", "pprof", "-symbolize=none", "-nodefraction=0",
                               "-edgefraction=0", "-sample_index=samples", *words,
                               directory / "p.pb.gz"], check=True, capture_output=True,
                              encoding="utf-8").stdout

    return result, pprof


def test_functions_have_their_known_shares_and_recursion_counts_once(run):
    result, _ = run
    functions = by_function(result)
    assert not result.objects("event") and next(iter(functions)) == "leaf"
    assert samples(result) == result.summary["events"]
    assert functions["leaf"]["self_share"] > 0.9
    assert functions["often"]["total_share"] == pytest.approx(0.75, abs=0.15)
    assert functions["often"]["total_ns"] == functions["often"]["total"] * 10**6


def test_functions_equal_pprofs_top(run):
    result, pprof = run
    top = {name: (int(flat), int(cum)) for flat, cum, name in re.findall(
        r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(\S+)", pprof("-top"), re.M)}
    ours = by_function(result)
    for name in "leaf", "often", "seldom", "main", "__libc_start_main":
        assert (ours[name]["self"], ours[name]["total"]) == top[name]


def test_callers_equal_pprofs_peek(run):
    result, pprof = run
    above = re.split(r"\| leaf\b", pprof("-peek", "^leaf$"))[0]
    peeked = {name: int(count) for count, name in re.findall(r"(\d+) +\S+% \|   (\w+)", above)}
    tree = rows(result, "caller-tree")
    assert tree[0]["labels"]["parent"] is None and tree[0]["key"]["function"] == "leaf"

    def callers(node):
        return {row["key"]["function"]: row for row in tree
                if row["labels"]["parent"] == node["key"]["node"]}

    direct = callers(tree[0])
    assert {name: row["values"]["total"] for name, row in direct.items()} == peeked
    assert list(direct) == ["often", "seldom"]
    assert [list(callers(row)) for row in direct.values()] == [["main"], ["main"]]


def test_lines_equal_pprofs_list(run):
    result, pprof = run
    listed = {int(line): (int(flat.strip(".") or 0), int(cum)) for flat, cum, line in re.findall(
        r"^ +([\d.]+) +(\d+) +(\d+):", pprof("-list", "^main$"), re.M)}
    lines = {row["key"]["line"]: row for row in rows(result, "lines")}
    assert {line: (row["values"]["self"], row["values"]["total"]) for line, row in lines.items()
            if row["values"]["total"]} == listed
    assert {11, 12} <= set(listed)
    assert all(row["labels"]["source"] == PROGRAM.split("\n")[line - 1]
               for line, row in lines.items())


def test_record_ends_with_a_short_table_only_in_text(tmp_path):
    words = ["--", KNOWN, "burn", 100, 3]
    text = kscope("record", "-i", 30, *words, cwd=tmp_path).clean().stdout
    [table] = re.findall(r"unctions, on the CPU: (\d+) ms.*\n.*FUNCTION\n((?:.+\n)+)", text)
    assert int(table[0]) == sum(map(int, re.findall(r"user\+kernel +(\d+)", text)))
    assert re.search(r" known +hot$", table[1], re.M) and table[1].count("\n") <= 10
    assert "--callers FUNCTION" in text
    assert "FUNCTION" not in kscope("record", "--functions", 0, *words, cwd=tmp_path).stdout
    assert [row["table"] for row in kscope_json("record", *words, cwd=tmp_path).objects("row")] \
        == ["record"]


def test_time_off_the_cpu_has_its_own_table_and_no_kernel_frames(tmp_path):
    result = kscope_json("record", "--functions", "all", "--", KNOWN, "sleeps", 5, 20_000,
                         cwd=tmp_path).clean()
    [counts] = [row["values"] for row in rows(result, "record")]
    asleep = by_function(result, "functions-off-cpu")
    assert samples(result, "functions-off-cpu") == counts["off_cpu"]
    assert samples(result) == counts["on_cpu"]
    assert asleep["nap"]["total"] >= 95 and asleep["clock_nanosleep"]["self"] >= 95
    assert not {"schedule", "[off-cpu]"} & set(asleep)


def test_intervals_add_up_and_a_limit_keeps_the_top():
    words = ["-i", 40, "--", KNOWN, "burn", 200, 3]
    result = kscope_json("profile", "--functions=all", *words).clean()
    assert samples(result) == result.summary["events"]
    limited = Counter(row["interval"] for row in
                      kscope_json("profile", "--functions", 2, *words).objects("row"))
    assert len(limited) > 1 and set(limited.values()) == {2}


def test_metrics_cover_every_function_and_hold_no_source_text():
    with started(KNOWN, "burn", 100_000, 3) as target, \
            listening("profile", "-p", target.pid, "-i", 50, "--functions", 1, "--lines",
                      "descend") as agent:
        agent.wait_for(f'kscope_profile_functions_total{{function="main",module="{KNOWN}"}}', 20)
        text = agent.text()
    assert 'function="descend"' in text and "line=" in text and "depth" not in text


def test_code_without_names_is_one_row_for_its_module(tmp_path):
    result = kscope_json("profile", "--functions", "--", build(tmp_path, PROGRAM, "-s"))
    first = rows(result, "functions")[0]
    assert first["key"] == {"function": "[app]", "module": str(tmp_path / "app")}
    assert first["values"]["self"] <= first["values"]["total"] <= result.summary["events"]


def test_an_unknown_function_gets_the_nearest_name():
    result = kscope("profile", "--callers", "decsend", "--", KNOWN, "burn", 50, 3)
    assert result.status == 0 and "did you mean descend?" in result.stderr


def test_long_names_fit_a_terminal_and_can_be_named_in_short(tmp_path):
    app = build(tmp_path, TEMPLATES, name="app.cc")
    shown = pexpect.run(f"{KSCOPE} profile --functions 2 -- {app}", dimensions=(24, 80),
                        encoding="utf-8", timeout=TIMEOUT)
    assert all(len(line) <= 80 for line in shown.splitlines() if not line.startswith("kscope:"))
    assert "shop::Shelf<std::map<...> >::count" in shown and "shop::Shelf<int>::count" in shown

    def roots(name):
        result = kscope_json("profile", "--callers", name, "--", app)
        return result.stderr, sorted((row["key"]["function"] for row in rows(result, "caller-tree")
                                      if row["labels"]["parent"] is None), key=len)

    warning, (short, long) = roots("Shelf::count")
    assert "several functions" in warning and f"'{short}@{app}'" in warning
    assert len(long) > 200 and "..." not in long
    warning, names = roots(f"{short}@app")
    assert "several" not in warning and names == ["shop::Shelf<int>::count"]


def test_source_text_is_escaped(tmp_path):
    text = kscope("profile", "--lines", "leaf", "--", build(tmp_path)).stdout
    assert re.search(r"\d +5 {6}for \(int i .* /\* \\x1b\[2J \*/\n", text) and "\033" not in text


@pytest.mark.parametrize("kind, why", [
    ("missing", "not here"), ("private", "not named as source"), ("link", "not named as source"),
    ("fifo", "regular file")])
def test_a_program_cannot_have_any_file_shown_as_its_source(kind, why, tmp_path):
    (tmp_path / "private").write_text("secret\n" * 20)
    path = tmp_path / ("private" if kind == "private" else "named.c")
    app = build(tmp_path, f'#line 1 "{path}"\n' + PROGRAM.replace("4 / 10", "1 / 20"))
    if kind == "link":
        path.symlink_to("private")
    elif kind == "fifo":
        os.mkfifo(path)
    text = kscope("profile", "--lines", "leaf", "--", app).stdout
    assert why in text and "secret" not in text and re.search(r"\d +5\n", text)


@pytest.mark.parametrize("name", ["JS:*fib /f.js:1:13", "py::fib:/f.py", "int App.fib(int)"])
def test_a_jits_function_can_be_named_without_its_trimmings(name, tmp_path):
    app = build(tmp_path, PROGRAM.replace("4 / 10", "1 / 20"))
    subprocess.run(["objcopy", "--redefine-sym", f"leaf={name}", app], check=True)
    tree = rows(kscope_json("profile", "--callers", "fib", "--", app), "caller-tree")
    assert tree[0]["key"]["function"] == name


def test_a_name_after_functions_gets_the_options_that_take_one():
    result = kscope("record", "--input", "run.ks", "--functions", "leaf")
    assert result.status == 2 and "--callers leaf or --lines leaf" in result.stderr
