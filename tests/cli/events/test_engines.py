# SPDX-License-Identifier: GPL-2.0-only
"""The BPF engine gives the known answers and those of the ring engine, or says why it cannot."""

import contextlib
import operator
import os
import platform
import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from gated import status_of
from harness import (ENGINES, GETPPID, IN_GUEST, KNOWN, KSCOPE, WORKLOADS, finish, interrupt,
                     kscope, kscope_json, running, started, wait_until)

SEEDED = str(WORKLOADS / "seeded")
MASK = 2**64 - 1
CALLS = f"raw_syscalls:sys_enter/id=={GETPPID}/"
PROBED = f'uprobe:probed@"{SEEDED}"'
ONE_INTERVAL = ("-i", "1000000")
WAITING = {"stdin": subprocess.PIPE, "env": {**os.environ, "SEEDED_WAIT": "1"}}
KERNEL = tuple(map(int, re.match(r"(\d+)\.(\d+)", platform.release()).groups()))

both_engines = pytest.mark.parametrize("engine", ENGINES)
follows_uprobes = pytest.mark.skipif(KERNEL < (6, 12), reason="BPF declines before Linux 6.12")


def splitmix(state):
    """The numbers that the workload draws."""
    while True:
        z = state = state + 0x9e3779b97f4a7c15 & MASK
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9 & MASK
        z = (z ^ z >> 27) * 0x94d049bb133111eb & MASK
        yield z ^ z >> 31


def signed(number):
    return number - 2**64 if number >> 63 else number


def seeded_arguments(count, seed):
    draw = splitmix(seed).__next__
    return [[draw() % 8] + [signed(draw()) >> draw() % 64 & MASK for _ in range(5)]
            for _ in range(count)]


def seeded_names(count, seed):
    draw = splitmix(seed).__next__
    return ["".join("ab"[draw() % 2] for _ in range(draw() % 15 + 1)) for _ in range(count)]


def profile(engine, events, *words, profiler="top"):
    result = kscope_json(profiler, "--engine", engine, *ONE_INTERVAL, "-e", events, *words)
    assert result.status == 0, result.stderr
    assert result.summary["engine"] == engine
    return result


def watching(engine, events, *words):
    return running("top", "--format", "json", "--engine", engine, "-e", events, *words)


def columns(result):
    """{column: {key: total}}, for a table with one key, without zeroes."""
    table = defaultdict(Counter)
    for row in result.objects("row"):
        key, = row["key"].values()
        for name, value in row["values"].items():
            if value and isinstance(value, int):
                table[name][key] += value
    return table


def column(result):
    only, = columns(result).values()
    return only


def count_in_gaps(result, pattern):
    return sum(int(match[1]) for gap in result.summary["gaps"]
               if (match := re.search(pattern, gap)))


def asleep(process):
    wait_until(lambda: "pipe" in Path(f"/proc/{process.pid}/wchan").read_text(), "the workload")
    return process.pid


OPERATORS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv,
    "%": operator.mod, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<": operator.lt, ">=": operator.ge, "!=": operator.ne,
}


def generate(rng, depth):
    """An unsigned expression over args[], and a function that computes it or raises."""
    if not depth:
        index, constant = rng.randrange(6), rng.getrandbits(rng.choice([3, 20, 62]))
        if rng.random() < 0.75:
            return f"args[{index}]", lambda args: args[index]
        return f"(unsigned long){constant}", lambda args: constant
    (a, f), (b, g), (c, h) = (generate(rng, rng.randrange(depth)) for _ in range(3))
    symbol = rng.choice(list(OPERATORS))
    text, compute = rng.choice([
        *[(f"{a} {symbol} {b}", lambda x: OPERATORS[symbol](f(x), g(x)))] * 6,
        (f"{a} << ({b} & 63)", lambda x: f(x) << (g(x) & 63)),
        (f"(long){a} >> (long)({b} & 63)", lambda x: signed(f(x)) >> (g(x) & 63)),
        (f"(long){a} < (long){b}", lambda x: signed(f(x)) < signed(g(x))),
        (f"{a} & 1 ? {b} : {c}", lambda x: g(x) if f(x) & 1 else h(x)),
        (f"{a} && {b}", lambda x: f(x) and g(x)),
        (f"args[args[0]] + {a}", lambda x: x[x[0]] + f(x)),
    ])
    return f"(unsigned long)({text})", lambda args: int(compute(args)) & MASK


@both_engines
@pytest.mark.parametrize("seed", range(4))
def test_generated_filters_keys_and_sums_give_the_computed_answer(engine, seed):
    rng = random.Random(seed)
    calls = seeded_arguments(300, seed)
    events, expected, faults = [], {}, 0
    for name in (f"e{number}" for number in range(12)):
        (test, passes), (key, key_of), (add, amount) = (generate(rng, 3) for _ in range(3))
        events.append(f'raw_syscalls:sys_enter/"id=={GETPPID} && {test}"/key="{key} % 61"/'
                      f'top-add="{add}"/alias={name}/')
        sums = Counter()
        for args in calls:
            try:
                if passes(args):
                    sums[key_of(args) % 61] += amount(args)
            except (ZeroDivisionError, IndexError):
                faults += 1
        if sums := {key: signed(total & MASK) for key, total in sums.items() if total & MASK}:
            expected[name] = sums

    result = profile(engine, ",".join(events), "--", SEEDED, "numbers", 300, seed)
    assert columns(result) == expected
    assert count_in_gaps(result, r"no value for (\d+)") == faults


@pytest.mark.parametrize("number, value_of", [
    ("args[1]", lambda args: args[1]),
    ("(long)args[2]", lambda args: signed(args[2])),
    ("(long)args[3] % 300", lambda args: abs(signed(args[3])) % 300 * (-1) ** (args[3] >> 63)),
    ("(long)(args[0] << 63)", lambda args: signed(args[0] << 63 & MASK)),
])
def test_distributions_are_exact_at_the_ends_and_alike_in_both_engines(number, value_of):
    values = sorted(map(value_of, seeded_arguments(5000, 7)))
    ring, bpf = (profile(engine, f'{CALLS}num="{number}"/', "--", SEEDED, "numbers", 5000, 7,
                         profiler="num-dist").objects("row") for engine in ENGINES)
    assert bpf == ring
    figures = bpf[0]["values"]
    assert (figures["calls"], figures["min"], figures["max"]) == (5000, values[0], values[-1])
    assert figures["total"] & MASK == sum(values) & MASK
    assert figures["p95"] == pytest.approx(values[4749], rel=0.01)


@both_engines
def test_text_keys_from_a_record_follow_the_filter(engine):
    result = profile(engine, 'task:task_rename/newcomm~"a*b"/key=newcomm/', "--",
                     SEEDED, "names", 2000, 3).clean()
    assert column(result) == Counter(name for name in seeded_names(2000, 3)
                                     if re.fullmatch("a.*b", name))


def test_a_thread_is_counted_under_the_name_that_it_has_at_the_hit():
    result = profile("bpf", CALLS, "--only-comm", "--", SEEDED, "names", 2000, 4).clean()
    assert column(result) == Counter(seeded_names(2000, 4))


@both_engines
@pytest.mark.parametrize("others", ["", ",syscalls:sys_enter_getpid"])
def test_a_row_keeps_its_first_label(engine, others):
    result = profile(engine, f"syscalls:sys_enter_getppid//comm=_comm/{others}", "--", SEEDED,
                     "names", 50, 5)
    row, = result.objects("row")
    assert seeded_names(1, 5)[0] in [*row["values"].values(), *row.get("labels", {}).values()]


@both_engines
def test_a_threads_row_has_its_last_name(engine):
    result = profile(engine, "syscalls:sys_enter_getppid", "--", SEEDED, "names", 50, 5)
    assert [row["labels"]["comm"] for row in result.objects("row")] == seeded_names(50, 5)[-1:]


@both_engines
def test_names_that_only_user_space_knows_serve_as_keys(engine):
    result = profile(engine, f"{CALLS}key=syscall_name(id + (args[0] & 1) * (9000 + args[1]%9))/",
                     "--", SEEDED, "numbers", 500, 6).clean()
    assert column(result) == Counter("Unknown" if args[0] & 1 else "getppid"
                                     for args in seeded_arguments(500, 6))


@both_engines
def test_a_key_that_is_too_long_is_cut_and_counted(engine, tmp_path):
    program = tmp_path / ("x" * 250)
    program.symlink_to(shutil.which("true"))
    result = profile(engine, "sched:sched_process_exec//key=filename/", "--", program)
    assert column(result) == {str(program)[:255]: 1}
    assert count_in_gaps(result, r"cut the keys of (\d+)") == 1


@both_engines
def test_each_parameter_of_a_single_call_is_found(engine):
    names = ["fd_in", "off_in", "fd_out", "off_out", "len", "flags"]
    draw = splitmix(8).__next__
    calls = [[draw() % 1000 + 1 for _ in range(5)] + [0x100] for _ in range(100)]
    sums = "".join(f"top-add={name}/" for name in names)
    result = profile(engine, f"syscalls:sys_enter_splice//{sums},syscalls:sys_exit_splice//"
                     "top-add=ret/,raw_syscalls:sys_exit/ret==-22/top-add=id/",
                     "-k", "1", "--", SEEDED, "parameters", 100, 8).clean()
    number = {"x86_64": 275, "aarch64": 76}[platform.machine()]
    assert columns(result) == {"ret": {1: -2200}, "id": {1: 100 * number}, **{
        name: {1: sum(values)} for name, values in zip(names, zip(*calls))}}


def test_every_call_of_a_glob_has_the_number_that_the_kernel_gives_it():
    """ls makes calls whose events have other names; the newest are not in every header."""
    script = f"ls -l / >/dev/null; uname >/dev/null; exec {SEEDED} recent 19 451"
    found = {}
    for engine, events in ("bpf", "syscalls:sys_enter_*"), ("ring", None):
        # A perf event for each of 350 calls would take many seconds to close.
        events = events or ",".join(f"syscalls:{name}" for name in found["bpf"]
                                    if re.search("new|futex_|mount|attr|mseal", name))
        found[engine] = columns(profile(engine, events, "-k", "__syscall_nr", "--",
                                        "sh", "-c", script).clean())
    assert "sys_enter_newuname" in found["ring"]
    assert found["ring"].items() <= found["bpf"].items()


def test_a_glob_of_distributions_adds_up_to_the_calls_made():
    result = profile("bpf", "syscalls:sys_exit_*//num=ret/", "--", SEEDED, "parameters", 100, 1,
                     profiler="num-dist").clean()
    splice, = (row["values"] for row in result.objects("row") if "splice" in row["key"]["event"])
    assert (splice["calls"], splice["min"], splice["max"]) == (100, -22, -22)


@both_engines
def test_32_bit_calls_have_their_own_registers_and_no_event_of_their_own(engine):
    if platform.machine() != "x86_64" or subprocess.run([SEEDED, "compat", "1", "0"]).returncode:
        pytest.skip("no 32-bit system calls from a 64-bit process")
    digits = "+".join(f"args[{index}]*{10**index}" for index in range(5))
    result = profile(engine, f"raw_syscalls:sys_enter/id==64/key={digits}/,"
                     "syscalls:sys_enter_semget//key=0/,syscalls:sys_exit_semget//key=0/",
                     "--", SEEDED, "compat", 10, 0).clean()
    assert columns(result) == {"sys_enter": {54321: 10}}


@pytest.mark.alone
@pytest.mark.parametrize("switch, wakeup", [
    (["prev_pid", "prev_prio", "next_pid", "next_prio", "common_type",
      # A zombie (32) can be reaped (16) between the two engines' looks at it.
      "prev_state>>(prev_state==32)"],
     ["pid", "prio", "target_cpu", "common_pid"]),
    (["prev_comm", "next_comm"], ["comm"]),
])
def test_the_scheduler_fields_of_the_raw_path_are_those_of_the_record(switch, wakeup, tmp_path):
    name = f"sched{os.getpid()}"
    (tmp_path / name).symlink_to(SEEDED)
    keys = {"sched_switch": switch,
            **dict.fromkeys(["sched_waking", "sched_wakeup", "sched_wakeup_new"], wakeup)}
    events = [f'sched:{event}/{"prev_" * (event == "sched_switch")}comm=="{name}"/key={key}/'
              f"alias={event}.{key}/" for event in keys for key in keys[event]]
    with contextlib.ExitStack() as stack:
        tools = [stack.enter_context(watching(engine, ",".join(events))) for engine in ENGINES]
        subprocess.run([tmp_path / name, "family", "200", "0"], check=True)
        time.sleep(0.2)  # A process is reaped before its last switch.
        ring, bpf = (columns(interrupt(tool).clean()) for tool in tools)
    assert len(ring) == len(events)
    # Some kernels keep a few hits from perf. The guests' do not.
    assert bpf == ring if IN_GUEST else all(ring[event] <= bpf[event] for event in ring)


@pytest.mark.parametrize("events, raw, perf", [
    ("raw_syscalls:*,syscalls:sys_*_newuname,sched:sched_switch,sched:sched_wakeup*", 7, 0),
    ("signal:signal_generate,sched:sched_waking", 1, 1),
])
def test_the_hottest_events_take_the_raw_path(events, raw, perf):
    with watching("bpf", events, "-p", os.getpid()) as tool:
        tool.send_signal(signal.SIGUSR2)
        wait_until(lambda: status_of(tool.pid, "ShdPnd")[0] == 16 * "0", "SIGUSR2 to be taken")
        result = interrupt(tool)
    assert f"{raw} on raw tracepoints, {perf} through perf" in result.stdout + result.stderr


def test_perf_stat_beside_a_program_still_counts():
    event = "signal:signal_generate"
    with started("sleep", "100") as idle, watching("bpf", f"{event}/sig==1/", "-p", idle.pid):
        report = subprocess.run(["perf", "stat", "-x,", "-e", event, "--filter",
                                 f"sig=={signal.SIGURG:d}", SEEDED, "signals", "5000", "0"],
                                capture_output=True, text=True, check=True).stderr
    assert report.split(",")[0] == "5000"


@both_engines
def test_a_full_table_keeps_its_first_rows_and_counts_the_rest(engine):
    result = profile(engine, f"{CALLS}key=args[0]%100/", "--max-keys", 40, "--",
                     "taskset", "-c", min(os.sched_getaffinity(0)), SEEDED, "keys", 1000, 0)
    assert column(result) == dict.fromkeys(range(40), 10)
    assert (result.summary["events"], result.summary["lost"]) == (400, 600)
    assert "--max-keys" in result.stderr


def test_more_keys_than_a_cache_holds_are_all_counted():
    result = profile("bpf", f"{CALLS}key=args[0]%20000/", "--", SEEDED, "keys", 60000, 0).clean()
    assert column(result) == dict.fromkeys(range(20000), 3)


@pytest.mark.alone
def test_short_intervals_lose_nothing():
    result = kscope_json("top", "--engine", "bpf", "-i", 5, "-e", f"{CALLS}key=id/top-add=3/",
                         "--", KNOWN, "syscalls", 250000, 4).clean()
    assert column(result) == {GETPPID: 3000000}
    assert result.summary["events"] == 1000000
    assert len(result.objects("row")) > 1


def test_a_thread_that_execs_stays_in_the_target():
    result = profile("bpf", f"{CALLS}key=id/", "--", SEEDED, "thread-exec", 500, 0).clean()
    assert column(result) == {GETPPID: 500}


def test_threads_born_during_the_attach_are_counted():
    with started(SEEDED, "breed", 10, 0, stdin=subprocess.PIPE) as workload:
        with watching("bpf", f"{CALLS}key=id/", "-p", workload.pid) as tool:
            threads = int(finish(workload, "\n").stdout)
            assert column(finish(tool).clean()) == {GETPPID: 10 * threads}


@both_engines
@pytest.mark.parametrize("options, tags", [
    pytest.param(["-p"], range(1, 8), marks=follows_uprobes),
    (["--no-inherit", "-p"], [1]),
    (["-t"], [1]),
])
def test_uprobes_cover_the_threads_and_children_of_the_target_alone(engine, options, tags):
    with started(SEEDED, "family", 400, 0, **WAITING) as workload:
        with watching(engine, f"{PROBED}//key=arg2/", *options, asleep(workload)) as tool:
            subprocess.run([SEEDED, "family", "50", "0"], check=True)
            assert finish(workload, "\n").status == 0
            assert column(finish(tool).clean()) == dict.fromkeys(tags, 400)


@follows_uprobes
def test_uretprobes_follow_a_launched_command_whose_children_share_a_cpu():
    result = profile("bpf", f'uretprobe:probed@"{SEEDED}"//key=retval/', "--", "taskset", "-c",
                     min(os.sched_getaffinity(0)), SEEDED, "family", 1000, 0).clean()
    assert column(result) == dict.fromkeys(range(2, 16, 2), 1000)


def test_wakeups_by_and_about_the_target_count_once():
    # No calls, so no sleeps: a timer's wake-up is put down to whichever task it interrupts.
    with started(SEEDED, "family", 0, 0, **WAITING) as workload:
        pid = asleep(workload)
        with watching("bpf", f"sched:sched_wakeup_new//key=0/,sched:sched_waking/common_pid=="
                      f"{os.getpid()} && pid=={pid}/key=0/", "-p", pid) as tool:
            os.write(workload.stdin.fileno(), b"\n")
            assert columns(finish(tool)) == {"sched_wakeup_new": {0: 6}, "sched_waking": {0: 1}}


@pytest.mark.parametrize("restrict", ["-C", "cpus="])
def test_only_the_chosen_cpus_count(restrict):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    unused_number = 2**22 + os.getpid()
    event = f"raw_syscalls:sys_enter/id=={unused_number}/key=_cpu/"
    words = [event, "-C", cpus[1]] if restrict == "-C" else [f"{event}cpus={cpus[1]}/"]
    with watching("bpf", *words) as tool:
        for cpu in cpus[:3]:
            subprocess.run(["taskset", "-c", str(cpu), SEEDED, "recent", "1",
                            str(unused_number)], check=True)
        assert column(interrupt(tool).clean()) == {cpus[1]: 1}


def test_nothing_stays_in_the_kernel_after_sigkill():
    def loaded(kind):
        return set(re.findall(r"^(\d+):", subprocess.run(
            [shutil.which("bpftool", path="/usr/sbin:/usr/bin"), kind], capture_output=True,
            text=True).stdout, re.MULTILINE))

    with watching("bpf", f"{CALLS},signal:signal_generate", "-p", os.getpid()) as tool:
        held = "".join(path.read_text() for path in Path(f"/proc/{tool.pid}/fdinfo").iterdir())
    for kind in "prog", "map":
        ours = set(re.findall(rf"^{kind}_id:\s*(\d+)", held, re.MULTILINE))
        assert ours
        wait_until(lambda: not ours & loaded(kind), f"each {kind} to go")


@pytest.mark.parametrize("wrapper, events, reason", [
    ([], f'{CALLS}key=printf("")/', "printf()"),
    ([], f"{CALLS}key=comm_get(args[0])/", "comm_get"),
    ([], f"{CALLS}key=common_flags/", "cannot read 'common_flags'"),
    ([], f"{PROBED}//key=__probe_ip/", "cannot read '__probe_ip'"),
    ([], 'syscalls:sys_enter_openat/filename.ustring=="x"/', "only ftrace can evaluate"),
    ([], "sched:sched_process_exec//key=filename/comm=filename/", "bytes of stack"),
    (["unshare", "--pid", "--fork", "--mount-proc"], CALLS, "PID namespace"),
])
def test_declining_gives_the_reason_and_leaves_the_plan_to_the_ring(wrapper, events, reason):
    def run(*options):
        with started(*wrapper, KSCOPE, "top", "--format", "json", *options, "-e", events, "--",
                     "sh", "-c", "echo started >&2") as process:
            return finish(process)

    forced, chosen = run("--engine", "bpf"), run("-v")
    assert forced.status == 1 and reason in forced.stderr and "started" not in forced.stderr
    assert chosen.status == 0 and reason in chosen.stderr and chosen.summary["engine"] == "ring"


def test_the_text_that_a_system_call_points_to_is_left_to_the_ring():
    if "__filename_val" not in kscope("top", "-e", "syscalls:sys_enter_openat", "help").stdout:
        pytest.skip("this kernel does not record it")
    result = kscope("top", "--engine", "bpf", "-e", "syscalls:sys_enter_openat", "-k",
                    "__filename_val", "--", "true")
    assert result.status == 1 and "cannot read '__filename_val'" in result.stderr


def test_the_missing_capability_is_named():
    with started("setpriv", "--bounding-set=-bpf,-sys_admin", KSCOPE, "top", "--engine", "bpf",
                 "-e", CALLS, "--", "true") as process:
        result = finish(process)
    assert result.status == 1 and "CAP_BPF" in result.stderr


def test_too_many_programs_are_declined():
    result = kscope("top", "--engine", "bpf", "-e", ",".join(["signal:*"] * 33), "--", "true")
    assert result.status == 1 and "66 events need a program each" in result.stderr
