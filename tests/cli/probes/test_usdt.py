# SPDX-License-Identifier: GPL-2.0-only
"""Static probes: listed as readelf does, traced with their arguments, and left as they were."""

import os
import random
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import (ENGINES, KNOWN, WORKLOADS, finish, kscope, kscope_json, running, started,
                     wait_until)
from test_uprobes import DYNAMIC_EVENTS, definitions

MARKED = str(WORKLOADS / "marked")


def fields(event, rounds, program=MARKED):
    result = kscope_json("trace", "-e", event, "--", program, rounds).clean()
    return [{name: value for name, value in event["fields"].items() if name != "__probe_ip"}
            for event in result.objects("event")]


def renamed(directory, provider):
    """A copy of the workload with another provider, of the same length."""
    program = shutil.copy(MARKED, directory / "a b@c")
    program.write_bytes(program.read_bytes().replace(b"marked\0", provider.encode() + b"\0"))
    return program


@pytest.fixture
def own(tmp_path):
    """A program and its provider, which no other run on this machine has."""
    provider = f"k{os.getpid() % 0x100000:05x}"
    program = renamed(tmp_path, provider)
    yield program, provider
    kscope("usdt", "del", program)


def defined(provider):
    return [line for line in DYNAMIC_EVENTS.read_text().splitlines() if f":{provider}/" in line]


def test_the_list_agrees_with_readelf():
    notes = subprocess.run(["readelf", "-n", MARKED], check=True, capture_output=True, text=True)
    expected = re.findall(r"Provider: (\w+)\s+Name: (\w+)\s+Location: (\w+), Base: (\w+), "
                          r"Semaphore: (\w+)\s+Arguments: (.*)", notes.stdout)
    assert len(expected) >= 6
    listed = [(*row["key"].values(), *row["labels"].values())
              for row in kscope_json("usdt", "list", MARKED).clean().objects("row")]
    assert sorted(row[:-1] for row in listed) == sorted(
        (provider, name, MARKED, *(hex(int(number, 16)) for number in numbers), arguments)
        for provider, name, *numbers, arguments in expected)


def test_each_part_of_a_spec_narrows_the_list():
    places = kscope_json("usdt", "list", f"twice@{MARKED}").clean().objects("row")
    assert len(places) > 1 and {row["key"]["name"] for row in places} == {"twice"}
    spec = f"marked:twice@{MARKED}@{places[1]['labels']['address']}"
    assert kscope("usdt", "list", spec).clean().stdout == f"marked:twice@{MARKED}\n"


def test_arguments_have_their_size_and_sign():
    assert fields(f"usdt:marked:widths@{MARKED}", 2) == [
        {"arg1": -1, "arg2": 65535, "arg3": -70000, "arg4": i << 32, "arg5": -5} for i in range(2)]


@pytest.mark.parametrize("path", [MARKED, f'"{MARKED}"'], ids=["bare", "quoted"])
def test_strings_are_read_behind_a_semaphore_and_filtered(path):
    assert fields(f"usdt:marked:request(string,int)@{path}/arg2>=3/", 5) == [
        {"arg1": "/often", "arg2": 3}, {"arg1": "/seldom\x1b[2J", "arg2": 4}]


def test_every_place_of_a_probe_fires_one_event():
    assert Counter(each["arg1"] for each in fields(f"usdt:twice@{MARKED}", 3)) == {-70000: 3, 7: 3}


def test_an_argument_whose_type_differs_between_places_is_widened():
    assert fields(f"usdt:mixed@{MARKED}", 2)[2:] == [{"arg1": -70000, "arg2": 1},
                                                     {"arg1": 1, "arg2": 1}]


@pytest.mark.parametrize("engine", ENGINES)
def test_both_engines_count_every_hit(engine):
    result = kscope_json("top", "--engine", engine, "-e", f"usdt:request@{MARKED}", "--", MARKED,
                         1000).clean()
    assert sum(result.totals("pid", "request").values()) == 1000


def semaphore(target):
    target.stdin.write("\n")
    target.stdin.flush()
    return int(target.stdout.readline())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["sigint", "sigkill"])
def test_the_semaphore_is_raised_only_in_the_target_and_only_meanwhile(ending):
    with started(MARKED, "wait", stdin=subprocess.PIPE) as target, \
            started(MARKED, "wait", stdin=subprocess.PIPE) as other:
        assert (semaphore(target), semaphore(other)) == (0, 0)
        with running("trace", "-e", f"usdt:request@{MARKED}", "-p", target.pid) as process:
            assert (semaphore(target), semaphore(other)) == (1, 0)
            assert definitions(process.pid)
            process.send_signal(ending)
            finish(process)
        wait_until(lambda: not definitions(process.pid), "the definition to go")
        assert semaphore(target) == 0


def test_an_added_tracepoint_lasts_until_it_is_deleted(own):
    program, provider = own
    specs = [f"{provider}:request@{program} url=+0(%s):string", f"twice@{program}"]
    assert f"{provider}:request@{program}\n" in kscope("usdt", "add", *specs).clean().stdout
    assert fields(f"{provider}:request", 2, program)[1] == {"url": "/often"}
    assert fields(f"{provider}:twice", 1, program) == [{"arg1": -70000}, {"arg1": 7}]

    kscope("usdt", "del", *specs).clean()
    assert defined(provider) == []
    again = kscope("usdt", "del", specs[0])
    assert again.status == 1 and "was not added" in again.stderr


@pytest.mark.parametrize("second, message", [("request@{} x=%s:nonsense", "the kernel refuses"),
                                             ("widths@{}", "exists")])
def test_a_failed_add_changes_nothing(own, second, message):
    program, provider = own
    kscope("usdt", "add", f"widths@{program}").clean()
    before = defined(provider)
    result = kscope("usdt", "add", f"twice@{program}", second.format(program))
    assert (result.status, result.stdout) == (1, "") and message in result.stderr
    assert defined(provider) == before != []


def test_a_name_in_the_file_cannot_end_a_command_to_tracefs(tmp_path):
    result = kscope("usdt", "list", renamed(tmp_path, "ma\nked"))
    assert result.status == 2 and "has no static probes" in result.stderr


def test_damaged_notes_give_a_list_or_a_message(tmp_path):
    original, generator = Path(MARKED).read_bytes(), random.Random(5)
    notes, lengths = original.index(b"stapsdt\0") - 12, set()
    for _ in range(25):
        damaged = bytearray(original)
        for _ in range(12):
            damaged[notes + generator.randrange(500)] = generator.choice(b"\0\xff@[ \n-8%(")
        (tmp_path / "damaged").write_bytes(damaged)
        result = kscope_json("usdt", "list", tmp_path / "damaged")
        assert result.status == 0 or (result.status == 2 and "no static probes" in result.stderr)
        lengths.add(len(result.objects("row")))
    assert len(lengths) > 1


@pytest.mark.parametrize("words, message", [
    (["usdt", "lsit", MARKED], "did you mean list?"),
    (["usdt", "list"], "SPEC"),
    (["usdt", "list", KNOWN], "has no static probes"),
    (["usdt", "list", "/no/such/file"], "cannot read the file /no/such/file"),
    (["usdt", "add", f"marked:reqest@{MARKED}"], "did you mean marked:request?"),
    (["usdt", "list", f"{MARKED}@0x1"], "at 0x1"),
    (["trace", "-e", f"usdt:reqest@{MARKED}"], "did you mean request?"),
    (["trace", "-e", f"usdt:request(str)@{MARKED}"], "'str' is not one of string or int"),
    (["trace", "-e", f"usdt:twice(string)@{MARKED}"], "argument 1 of twice is no pointer"),
    (["trace", "-e", f"usdt:twice(int,string)@{MARKED}"], "argument 2 of twice is no pointer"),
    (["trace", "-e", "usdt:marked:request"], "usdt:PROVIDER:NAME@PATH"),
    (["trace", "-e", f"usdt:twice@{MARKED}/arg2==1/"], "arg2"),
])
def test_bad_input_is_explained(words, message):
    result = kscope(*words)
    assert result.status == 2 and message in result.stderr
