# SPDX-License-Identifier: GPL-2.0-only
"""nested-trace, on call trees that are known."""

import pytest

from harness import WORKLOADS, kscope, kscope_json

PLANTED = WORKLOADS / "planted"
TREE = {"outer": 10, "outer;middle": 10, "outer;middle;leaf": 20, "outer;leaf": 10, "leaf": 1}


def probes(*functions):
    return [word for name in functions
            for word in ("-e", f'uprobe:{name}@"{PLANTED}",uretprobe:{name}@"{PLANTED}"')]


def tree(*options, run=kscope_json):
    return run("nested-trace", *probes("leaf", "outer", "middle"), *options, "--",
               PLANTED, "tree", 10).clean()


@pytest.mark.parametrize("options", [[], ["--impl", "call"], ["--perins"], ["-k", "common_pid"]])
def test_each_call_path_has_its_row_in_the_order_first_seen(options):
    assert list(tree(*options).totals("path", "calls").items()) == list(TREE.items())


def test_times_include_the_callees():
    total = tree().totals("path", "total_ns")
    assert total["outer"] >= total["outer;middle"] + total["outer;leaf"] + 10 * 100_000
    assert total["outer;middle"] > total["outer;middle;leaf"] > 0


def test_text_indents_the_tree():
    assert tree("--impl", "call", run=kscope).stdout.split("\n")[1:] == [
        "function", "outer", "|- middle", "|  |- leaf", "|- leaf", "leaf", ""]


def test_the_flat_table_and_the_heat_maps_go_by_function(tmp_path):
    calls = tree("--impl", "delay").totals("start", "calls")
    assert list(calls.items()) == [("uprobe:leaf", 31), ("uprobe:outer", 10), ("uprobe:middle", 10)]
    tree("--heatmap", tmp_path / "map")
    assert sorted(len(path.read_text().splitlines()) for path in tmp_path.glob("*.lat")) == [
        10, 10, 31]


def test_recursion_has_one_more_row_however_deep():
    result = kscope_json("nested-trace", *probes("descend", "leaf"), "--",
                         PLANTED, "recursion", 40).clean()
    assert [(row["key"]["path"], row["values"]["calls"], row["labels"]["recursive"])
            for row in result.objects("row")] == [
        ("descend", 1, 0), ("descend;descend", 39, 1), ("descend;descend;leaf", 1, 0)]


def test_every_call_of_a_deep_recursion_is_timed():
    result = kscope_json("nested-trace", *probes("descend"), "--", PLANTED, "recursion", 100)
    assert result.clean().totals("path", "calls") == {"descend": 1, "descend;descend": 99}


def test_a_full_tree_still_counts_every_call():
    groups = [word for n in range(8) for word in (
        "-e", f'uprobe:begin@"{PLANTED}"/arg1=={n}/alias=f{n}/,uprobe:end@"{PLANTED}"/arg1=={n}/')]
    result = kscope_json("nested-trace", *groups, "-m", 4096, "--", PLANTED, "maze", 2000)
    calls = result.totals("path", "calls")
    unplaced = sum(count for path, count in calls.items() if path.startswith("...;"))
    assert sum(not path.startswith("...;") for path in calls) == 4096
    assert (sum(calls.values()), calls["f1"]) == (10000, 250)
    assert f"so {unplaced} calls are listed without their callers" in result.stderr


def test_a_missed_return_is_discarded_and_spoils_no_later_path():
    result = kscope_json("nested-trace", *probes("catcher", "thrower", "leaf"), "--",
                         PLANTED, "throws", 10).clean()
    assert result.totals("path", "calls") == {"catcher": 10, "leaf": 10}
    assert result.summary["unpaired"]["discarded"] == 10


@pytest.mark.alone
def test_a_caller_that_has_not_returned_stands_above_its_callees():
    result = kscope_json("nested-trace", *probes("stuck", "leaf"), "--duration", "700ms", "--",
                         PLANTED, "stuck", 0).clean()
    rows = [row for row in result.objects("row") if row["table"] == "nested-trace"]
    assert [(row["key"]["path"], row["values"]["calls"]) for row in rows] == [
        ("stuck", 0), ("stuck;leaf", 1)]


def test_detail_shows_the_calls_inside_a_slow_one():
    events = tree("--than", "100us", "--detail=samekey").objects("event")
    ends = {event["event"]: event["outlier"] for event in events if event["part"] == "end"}
    last = [event["event"] for event in events if event["outlier"] == ends["uretprobe:outer"]]
    leaf = ["uprobe:leaf", "uretprobe:leaf"]
    assert last == ["uprobe:outer", "uprobe:middle", *leaf, *leaf, "uretprobe:middle", *leaf,
                    "uretprobe:outer"]


@pytest.mark.parametrize("events, message", [
    ("irq:softirq_entry", "has 1 traced event"),
    ("irq:softirq_*", "has 3 traced events"),
    ("irq:softirq_entry//untraced/", "every event is untraced"),
    ("irq:softirq_entry//key=vec/,irq:softirq_exit", "has none"),
    (f'uretprobe:leaf@"{PLANTED}",uprobe:leaf@"{PLANTED}"', "put the entry first"),
])
def test_a_group_that_is_no_function_is_refused(events, message):
    result = kscope("nested-trace", "-e", events, "--", "true")
    assert result.status == 2 and message in result.stderr
