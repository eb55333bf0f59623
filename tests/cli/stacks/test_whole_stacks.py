# SPDX-License-Identifier: GPL-2.0-only
"""Every stack is the one that libunwind found in the workload, however it reaches kscope."""

import contextlib
import os
import random
import re
import subprocess
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from harness import ENGINES, WORKLOADS, kscope_json, started
from nested import (COPIED, ENTER, EXIT, TAKEN, TRUNCATED, Truth, environment, nested, user_frames,
                    watching, x86_only)
from test_bystanders import WHOLE_CPUS, few_descriptors

pytestmark = x86_only
wide, alone = pytest.mark.wide, pytest.mark.alone


def times(count, step):
    return ",".join([step] * count)


def varied(middle):
    """The outer and the inner end change in turn."""
    return [f"{outer},{middle},{inner}" for outer, inner in
            [("left", "left"), ("left", "right"), ("right", "right"), ("right", "left")]]


# Those that fit into perf's copy.
NEAR = {
    "two-callers": ["left,descend", "right,descend"] * 10,
    "recursion": [times(depth, "descend") for depth in (1, 2, 3, 40, 39, 3)],
    "alloca": [f"grow:{size},left,grow:{4096 - size}" for size in (16, 32, 2048, 4000, 16)],
    # The second path leaves the first's frames intact in its alloca(). Only rbp tells them apart.
    "stale-frames": ["small,level:4096", "level:4096", "small,small,level:4096", "level:4096",
                     "medium,level:4096,left", "level:4096,left"],
    "stale-returns": [times(100, "descend"), "roomy,left", times(20, "small"), "roomy,right"],
    "realigned": varied("realigned:100") + ["realigned:8,realigned:900"],
    "callback": varied("sorting"),
    "signals": varied("signalled") + ["signalled,left,signalled", "signalled,realigned:8"],
    "timer": ["left,interrupted", "right,interrupted"] * 3,
    "threads": ["threads:12,left,repeat:2", "threads:12,right,repeat:2"],
    "fork": ["left,forked,repeat:2", "right,forked,repeat:2", "forked,left,forked",
             "threads:1,left,forked"],
    "brief-processes": ["spawned,left,repeat:2", "spawned,right,repeat:2"],
}
FAR = {
    "400-KB": varied(times(4, "touched")),
    "400-KB-untouched": varied(times(4, "untouched")) + ["untouched,left,touched,untouched"],
    "1000-frames": varied(times(1000, "descend"))
    + [f"{times(500, 'descend')},{each},{times(500, 'descend')}" for each in ("left", "right")],
    "deep-thread": varied(f"threads:1,touched,untouched,{times(100, 'small')}"),
    "deep-fork-of-thread": varied("threads:1,forked,touched")
    + ["threads:1,forked,untouched"],
    "sigaltstack": varied("signal_stack:0,small,signalled") + [
        "signal_stack:1,left,signalled", "signal_stack:1,right,signalled",
        "signal_stack:0,signalled,left,signalled", "signal_stack:0,touched,left,interrupted"],
    "sigaltstack-above": varied("threads:1,signal_stack:0,signalled"),
    "sigaltstack-within": varied("local_signal_stack,small,signalled"),
    "makecontext": varied("coroutine:0") + varied("coroutine:1")
    + ["threads:1,coroutine:0,left", "coroutine:1,left,signalled", "coroutine:0,grow:30000"],
    "switched": varied("switched:0") + varied("switched:1")
    + ["touched,left,switched:0", "touched,right,switched:0"],
    "switched-upwards": ["threads:1,left,switched:0,repeat:2", "threads:1,right,switched:0"],
}


def repeatedly(target, tool, scenarios):
    """Before user space has answered, while it does, and after."""
    if target.spin:
        # Each sample is a copy, and no ring could hold them all.
        for label, paths in 2 * list(scenarios.items()):
            for first in range(0, len(paths), 50):
                target.run(label, paths[first:first + 50])
                tool.catch_up()
        return
    with tool.stopped():
        target.run_all(scenarios, 2)
    target.run_all(scenarios)
    tool.catch_up()
    target.run_all(scenarios, 2)


def replace_code(target, tool):
    """Libraries, and then programs, take each other's place while kscope cannot see it."""
    def load(twin):
        target.run("dlopen", [f"library:{twin},left"], 2)

    def become(twin, is_new=True):
        if is_new:
            target.run("exec", [f"become:{twin}"])
        target.run("exec", ["linked,left"], 2)

    for replace, stay in (load, load), (become, lambda twin: become(twin, False)):
        with tool.stopped():
            for twin in 1, 2, 1:
                replace(twin)
        # The kernel then knows the stacks of the first twin.
        tool.catch_up()
        stay(1)
        tool.catch_up()
        with tool.stopped():
            stay(1)
            replace(2)
            replace(1)


def libc_of(target):
    return re.search(r"/\S*/libc\.so\S*", Path(f"/proc/{target.pid}/maps").read_text())[0]


def check_events(truth, result):
    truth.check(truth.in_order(result.objects("event")))


def check_filtered(truth, result):
    truth.check(truth.in_order(result.objects("event"), lambda hit: hit.turn != 1))


def check_returns(truth, result):
    truth.check(truth.in_order(result.objects("event")), leaf=None)


def check_rows(truth, result):
    truth.check(truth.by_key(result.objects("row")))


def check_outliers(truth, result):
    for name in ENTER, EXIT:
        truth.check(truth.in_order(each for each in result.objects("event")
                                   if each["event"] == name))


def check_samples(truth, result):
    pairs = truth.by_time(result.objects("event"))
    truth.check(pairs, leaf=None)
    assert {truth.stacks[number].label for number, _ in pairs} == \
        {stack.label for stack in truth.stacks.values()}


# A sampler's workload spins for a few periods at each hit.
Route = namedtuple("Route", "words check spin", defaults=[0])
BY_ID = f"{ENTER}//key=offset/"
PAIRS = f"multi-trace -e {ENTER} -e {EXIT} --than 1ns --user-callchain"
ROUTES = {
    "tracepoint": Route(f"trace -e {ENTER}", check_events),
    "filter": Route(f"trace -e {ENTER}/count!=1/", check_filtered),
    "uprobe": Route('trace -e uprobe:readahead@"{libc}"', check_events),
    "uretprobe": Route('trace -e uretprobe:readahead@"{libc}"', check_returns),
    "bpf-keys": Route(f"top --engine bpf -e {BY_ID}", check_rows),
    "bpf-keys-and-kernel": Route(f"top --engine bpf -e {BY_ID} --kernel-callchain", check_rows),
    "bpf-uprobe": Route('top --engine bpf -e uprobe:readahead@"{libc}"//key=arg2/', check_rows),
    "ring-keys": Route(f"top --engine ring -e {BY_ID}", check_rows),
    "bpf-outliers": Route(f"{PAIRS} --engine bpf", check_outliers),
    "ring-outliers": Route(f"{PAIRS} --engine ring", check_outliers),
    "samples": Route("profile -F 1999 --monotonic", check_samples, 800_000),
}


def watch(folder, route, target, *words, pages=16384, **options):
    """By default the rings hold all that comes while kscope is stopped."""
    command = route.words.format(libc=libc_of(target)).split()
    return watching(folder / "output", *command, "-g", "-m", pages, *words, **options)


def verify(route, target, result, in_bpf=True):
    truth = Truth(target.log)
    assert result.summary["lost"] == 0, result.stderr
    route.check(truth, result)
    assert (TAKEN in result.stderr) == in_bpf
    return truth


def run_everything(route, target, tool):
    repeatedly(target, tool, NEAR | FAR)
    replace_code(target, tool)
    result = tool.finish()
    truth = verify(route, target, result)
    assert truth.has_twins("dlopen") and truth.has_twins("exec")
    return result


def cases(usual, further, *marks):
    return [pytest.param(name, marks=[*marks, *[wide] * (name in further)])
            for name in (*usual, *further)]


@pytest.mark.parametrize("name", cases(
    ["tracepoint", "filter", "uprobe", "uretprobe", "bpf-keys", "bpf-outliers", "samples"],
    ["bpf-keys-and-kernel", "bpf-uprobe", "ring-keys", "ring-outliers"]))
def test_each_route_gives_whole_stacks(name, tmp_path):
    route = ROUTES[name]
    with nested(tmp_path, spin=route.spin) as target, \
            watch(tmp_path, route, target, "-p", target.pid) as tool:
        run_everything(route, target, tool)


@pytest.mark.parametrize("name", cases(["bpf-keys"], ["tracepoint", "samples"]))
def test_so_it_is_with_frame_pointers(name, tmp_path):
    route = ROUTES[name]
    with nested(tmp_path, "nested-fp", route.spin) as target, \
            watch(tmp_path, route, target, "-p", target.pid) as tool:
        run_everything(route, target, tool)


@pytest.mark.parametrize("name", cases(["tracepoint"], ["bpf-keys", "samples"]))
def test_a_deep_stack_is_not_taken_for_the_last_one_whose_words_it_still_holds(name, tmp_path):
    """One smaller frame shifts all below it, so that each holds a return address from before."""
    route, half = ROUTES[name], times(500, "descend")
    with nested(tmp_path, spin=route.spin) as target, \
            watch(tmp_path, route, target, "-p", target.pid) as tool:
        for middle in "descend", "left", "descend", "small", "left":
            target.run("shifted", [f"{half},{middle},{half}"], 2)
            tool.catch_up()
        verify(route, target, tool.finish())


def test_a_deep_coroutine_is_whole_once_kscope_has_seen_it_cut(tmp_path):
    route = ROUTES["tracepoint"]
    with nested(tmp_path) as target, watch(tmp_path, route, target, "-p", target.pid) as tool:
        for label in "first", "later":
            target.run(label, ["coroutine:0,left,grow:70000,right"], 10)
            tool.catch_up()
        result = tool.finish()
    truth = Truth(target.log)
    pairs = truth.in_order(result.objects("event"))
    truth.check(pairs[10:])
    truth.check_so_far(pairs[:10])


@contextlib.contextmanager
def own_cgroup():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    if any("perf_event" in each[3].split(",") for each in mounts):
        pytest.skip("the perf_event controller is in a version 1 hierarchy")
    group = Path(next(each[1] for each in mounts if each[2] == "cgroup2"),
                 f"kscope-stacks-{os.getpid()}")
    group.mkdir()
    try:
        yield group
    finally:
        group.rmdir()


@pytest.mark.parametrize("name", cases(["tracepoint"], ["bpf-keys", "samples"]))
def test_so_it_is_for_a_cgroup(name, tmp_path):
    route = ROUTES[name]
    with own_cgroup() as group, nested(tmp_path, spin=route.spin) as target:
        (group / "cgroup.procs").write_text(str(target.pid))
        with watch(tmp_path, route, target, "--cgroups", group.name) as tool:
            run_everything(route, target, tool)


@pytest.mark.parametrize("name", cases(["tracepoint", "uprobe"], ["filter", "samples"], alone))
def test_so_it_is_for_a_target_with_too_many_threads_to_watch_each(name, tmp_path):
    route = ROUTES[name]
    with nested(tmp_path, spin=route.spin) as target:
        target.run("crowd", ["crowd:150"])
        with watch(tmp_path, route, target, "-p", target.pid, preexec_fn=few_descriptors) as tool:
            result = run_everything(route, target, tool)
    assert name == "uprobe" or WHOLE_CPUS in result.stderr


NO_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin", "--inh-caps=-all"]


@pytest.mark.parametrize("name, words, launcher", [
    ("tracepoint", [], NO_BPF),
    pytest.param("samples", [], NO_BPF, marks=wide),
    pytest.param("tracepoint", ["--user-callchain=dwarf,32000"], [], marks=wide),
], ids=["without-bpf", "samples-without-bpf", "on-request"])
def test_perfs_copy_gives_those_that_fit_into_it(name, words, launcher, tmp_path):
    route = ROUTES[name]
    with nested(tmp_path, spin=route.spin) as target, \
            watch(tmp_path, route, target, "-p", target.pid, *words, launcher=launcher) as tool:
        for _ in range(3):
            target.run_all(NEAR)
            tool.catch_up()
        replace_code(target, tool)
        result = tool.finish()
    verify(route, target, result, in_bpf=False)
    assert not launcher or re.search(f"{COPIED}: .*CAP_BPF", result.stderr)


def launch(folder, rounds, paths, profiler, *words):
    """With the default rings, and from the program's first instruction."""
    result = kscope_json(profiler, "-g", *words, "--", WORKLOADS / "nested",
                         f"launched {rounds} {' '.join(paths)}", env=environment(folder / "log"))
    assert result.status == 0, result.stderr
    return Truth(folder / "log"), result


def counts_by_stack(truth, result):
    found = Counter()
    for row in result.objects("row"):
        found[tuple(frame[:2] for frame in user_frames(row)[2:])] += sum(row["values"].values())
    return found, Counter(tuple(frame[:2] for frame in truth.stacks[hit.id].frames)
                          for hits in truth.hits.values() for hit in hits)


@pytest.mark.parametrize("rounds, paths", [
    (10000, ["left,descend", "right,descend", "small,level:4096", "level:4096"]),
    (1, ["threads:8,left,repeat:2000", "threads:8,right,repeat:2000"]),
    (200, [f"left,{times(4, 'touched')}", f"right,{times(4, 'touched')}"]),
], ids=["hot-loop", "threads", "400-KB"])
def test_the_bpf_engine_counts_each_stack_exactly_from_the_first_hit(rounds, paths, tmp_path):
    truth, result = launch(tmp_path, rounds, paths, "top", "--engine", "bpf", "-e", ENTER, "-i", 20)
    found, wanted = counts_by_stack(truth, result.clean())
    assert found == wanted


def random_paths(rng, count):
    """The leaves of a call tree. Its levels bring different paths to one stack pointer."""
    def step():
        return rng.choice([
            "left", "right", "descend", "small", "medium", "roomy", "sorting", "signalled",
            f"grow:{rng.randrange(1, 6000)}", f"realigned:{rng.randrange(300)}",
            *[f"level:{16384 * rng.randint(1, 3)}"] * 3])

    paths = [[]]
    for _ in range(count):
        parent = rng.choice(paths)
        if parent and rng.random() < 0.4:
            # The same inner frames, under another caller.
            at = rng.randrange(len(parent))
            paths.append([*parent[:at], step(), *parent[at + 1:]])
        else:
            paths.append(parent[:rng.randint(0, 24)] + [step() for _ in range(rng.randint(1, 4))])
    return [",".join(path) for path in paths[1:]]


@pytest.mark.parametrize("name, program, seed", [
    ("tracepoint", "nested", 1), ("bpf-keys", "nested", 2),
    *(pytest.param(name, program, seed, marks=wide) for seed, (name, program) in enumerate(
        [(name, program) for name in ("tracepoint", "bpf-keys", "uprobe", "samples")
         for program in ("nested", "nested-fp")], 3))])
def test_random_call_trees(name, program, seed, tmp_path):
    route, rng = ROUTES[name], random.Random(seed)
    paths = random_paths(rng, 300)
    with nested(tmp_path, program, route.spin) as target, \
            watch(tmp_path, route, target, "-p", target.pid) as tool:
        repeatedly(target, tool, {"tree": paths})
        target.run("tree", rng.choices(paths, k=50 if route.spin else 1000))
        verify(route, target, tool.finish())


@pytest.mark.parametrize("name", cases(["tracepoint", "bpf-keys"], ["bpf-outliers", "ring-keys"]))
def test_a_full_ring_gives_no_hit_the_stack_of_another(name, tmp_path):
    paths = random_paths(random.Random(0), 200)
    with nested(tmp_path) as target, \
            watch(tmp_path, ROUTES[name], target, "-p", target.pid, pages=64) as tool:
        for _ in range(3):
            with tool.stopped():
                target.run("flood", paths)
            target.run("flood", paths)
            tool.catch_up()
        target.run("calm", ["left", "right"])
        result = tool.finish()
    truth = Truth(target.log)
    pairs = [(number, item) for item in result.objects()
             if (number := item.get("key", item.get("fields", {})).get("offset"))]
    assert all("stack" in item for _, item in pairs) or "a stack missing" in result.stderr
    truth.check_so_far(pair for pair in pairs if "stack" in pair[1])
    truth.check([pair for pair in pairs if truth.stacks[pair[0]].label == "calm"])
    assert "raise -m" in result.stderr


def test_a_deep_hot_loop_is_whole_before_kscope_has_read_a_sample(tmp_path):
    """Half of the ring holds 40 of these stacks of 200 KB."""
    with started("sh", "-c", 'read _; exec "$0" 600 50', WORKLOADS / "tall",
                 stdin=subprocess.PIPE) as target, \
            watching(tmp_path / "output", "profile", "-F", 999, "-g", "-m", 4096,
                     "-p", target.pid) as tool:
        with tool.stopped():
            target.communicate("\n")
        result = tool.finish()
    stacks = [[frame.name for frame in user_frames(each)] for each in result.objects("event")]
    deep = [names for names in stacks if "descend" in names]
    assert len(deep) > 50 and all(names[-1] == "_start" for names in deep)


@wide
@pytest.mark.parametrize("name", ["tracepoint", "bpf-keys"])
def test_stacks_stay_right_when_the_kernel_has_forgotten_the_oldest(name, tmp_path):
    """These have more words than the log of known stacks holds, so it comes full circle."""
    route, rng = ROUTES[name], random.Random(0)
    paths = [",".join(rng.choices(["left", "right"], k=900)) for _ in range(700)]
    with nested(tmp_path) as target, watch(tmp_path, route, target, "-p", target.pid) as tool:
        for first in range(0, len(paths), 100):
            target.run("new", paths[first:first + 100])
            target.run("old", paths[:first:20])
            tool.catch_up()
        verify(route, target, tool.finish())


@pytest.mark.parametrize("engine", cases(ENGINES[1:], ENGINES[:1]))
@pytest.mark.parametrize("path, least_frames, advice", [
    (times(12, "touched"), 10, r"1 MB"),
    (f"threads:1,{times(12, 'touched')}", 10, r"1 MB"),
    (times(5000, "descend"), 4000, r"more frames than kscope keeps|4,?096 frames"),
    ("left,opaque,right", 3, r"without unwind tables \(install .*\), as in /.*/nested$"),
    ("coroutine:1,signal_stack:0,signalled,left", 4, "switched stacks"),
], ids=["too-deep", "too-deep-thread", "too-many-frames", "no-cfi", "third-stack"])
def test_a_walk_that_ends_early_is_right_so_far_and_says_why(path, least_frames, advice, engine,
                                                             tmp_path):
    with nested(tmp_path) as target, \
            watch(tmp_path, ROUTES[f"{engine}-keys"], target, "-p", target.pid) as tool:
        repeatedly(target, tool, {"cut": [path] * 2})
        result = tool.finish()
    truth = Truth(target.log)
    pairs = truth.by_key(result.objects("row"))
    truth.check_so_far(pairs)
    for _, row in pairs:
        *frames, last = user_frames(row)[2:]
        assert last.name == TRUNCATED and least_frames <= len(frames) <= 4096
    [gap] = result.summary["gaps"]
    assert re.search(advice, gap) and "--user-callchain" not in gap and ";" not in gap


COMPAT = """
#define CALL(number) asm volatile("int $0x80" :: "a"(number), "b"(0) : "memory")
void inner(void) { CALL(64); }
void outer(void) { inner(); }
void _start(void) { for (int i = 0; i < 10; i++) outer(); CALL(1); }
"""


@pytest.mark.parametrize("profiler, words", [("trace", []), ("top", ["--engine", "bpf"])],
                         ids=ENGINES)
@pytest.mark.parametrize("flag, callers", [
    ("-fno-omit-frame-pointer", ["outer", "_start"]),
    pytest.param("-fomit-frame-pointer", [], marks=wide)], ids=["frame-pointers", "none"])
def test_a_32_bit_program_has_the_callers_that_its_frame_pointers_give(profiler, words, flag,
                                                                       callers, tmp_path):
    subprocess.run(["cc", "-m32", "-O1", flag, "-fno-inline", "-fno-pie", "-nostdlib", "-static",
                    "-x", "c", "-", "-o", tmp_path / "compat"], input=COMPAT, text=True, check=True)
    result = kscope_json(profiler, *words, "-e", "raw_syscalls:sys_enter/id==64/", "-g",
                         "--user-callchain", "--", tmp_path / "compat")
    items = result.objects("event") + result.objects("row")
    assert sum(sum(item.get("values", {"hits": 1}).values()) for item in items) == 10
    for item in items:
        assert [frame.name for frame in user_frames(item)] == ["inner", *callers, TRUNCATED]
    assert "in 32-bit code" in result.stderr
