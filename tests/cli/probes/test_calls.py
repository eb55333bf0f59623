# SPDX-License-Identifier: GPL-2.0-only
"""`calls` counts exactly, names the callers, explains what it cannot count, and does no harm."""

import contextlib
import os
import platform
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from gated import status_of
from harness import (ENGINES, KNOWN, KSCOPE, ROOT, WORKLOADS, finish, interrupt, kscope,
                     kscope_json, running, started, wait_until)
from listening import listening
from test_uprobes import compile_c, definitions

CALLED = str(WORKLOADS / "called")
X86 = platform.machine() == "x86_64"
x86_only = pytest.mark.skipif(not X86, reason="it is written in x86 instructions")


def rows(result, table):
    return [{**row["key"], **row["values"], **row.get("labels", {}), "stack": row.get("stack")}
            for row in result.objects("row") if row["table"] == table]


def summed(result, table, *keys):
    totals = Counter()
    for row in rows(result, table):
        totals[" < ".join(row[key] for key in keys)] += row["hits"]
    return dict(totals)


def hits(result):
    return summed(result, "calls", "function")


def callers(result):
    return summed(result, "callers", "function", "caller")


def calls(functions, *words, **options):
    return kscope_json("calls", "--func", functions, *words, **options)


def scripted(script, functions, *words):
    with started(KSCOPE, "calls", "--format", "json", "--func", functions, *words, "--", CALLED,
                 stdin=subprocess.PIPE) as process:
        result = finish(process, script + "\n")
    assert "done\n" in result.stderr or result.status
    result.stderr = result.stderr.replace("done\n", "")
    return result


def tell(target, line):
    target.stdin.write(line + "\n")
    target.stdin.flush()
    assert target.stdout.readline() == "done\n"


@contextlib.contextmanager
def waiting(program=CALLED):
    with started(program, stdin=subprocess.PIPE) as target:
        tell(target, "nothing")
        wait_until(lambda: status_of(target.pid, "State") == ["S"], "the target to sleep")
        yield target


def watching(target, functions, *words, **options):
    return running("calls", "--format", "json", "--func", functions, *words, "-p", target.pid,
                   **options)


def addresses(program):
    listing = subprocess.run(["nm", program], check=True, capture_output=True, text=True).stdout
    return {words[2]: int(words[0], 16)
            for words in map(str.split, listing.splitlines()) if len(words) == 3}


def changed_bytes(pid, program=CALLED):
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if " r-xp " in line and program in line)
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        code = memory.read(end - start)
    return sum(a != b for a, b in zip(code, Path(program).read_bytes()[int(line.split()[2], 16):]))


@pytest.mark.parametrize("engine", ENGINES)
def test_hits_and_callers_are_exact(engine):
    result = calls("probed", "--engine", engine, "--", KNOWN, "calls", 20000).clean()
    assert hits(result) == {"probed": 20000}
    assert callers(result) == {"probed < often": 15000, "probed < seldom": 5000}
    assert (result.summary["engine"], result.summary["events"]) == (engine, 20000)
    assert rows(result, "coverage")[0]["counts"] == "exact"

    symbols, (function,) = addresses(KNOWN), rows(result, "calls")
    assert int(function["address"], 16) == symbols["probed"]
    slide = int(function["runtime_address"], 16) - symbols["probed"]
    assert len(rows(result, "call-sites")) == 2
    for site in rows(result, "call-sites"):
        assert 0 < int(site["address"], 16) - symbols[site["caller"]] < 32
        assert int(site["runtime_address"], 16) - int(site["address"], 16) == slide
        assert site["after_call"] == "yes"


def test_text_has_the_functions_and_their_callers():
    lines = kscope("calls", "--func", "probed", "--", KNOWN, "calls", 8).clean().stdout.splitlines()
    assert [line.split() for line in lines[-3:]] == [
        ["FUNCTION", "CALLER", "HITS"], ["probed", "often", "6"], ["probed", "seldom", "2"]]


def test_the_first_calls_keep_their_arguments():
    result = calls("probed", "--args", "--", KNOWN, "calls", 100).clean()
    index, tag = ("rdi", "rsi") if X86 else ("x0", "x1")
    kept = rows(result, "arguments")
    assert [(row["call"], row["of"], row[index], row[tag]) for row in kept] == [
        (i + 1, 100, hex(i), hex(3 if i % 4 else 1)) for i in range(16)]
    (function,) = rows(result, "calls")
    assert function["first_ns"] == kept[0]["time_ns"] < kept[-1]["time_ns"] < function["last_ns"]


def test_each_call_is_printed_until_the_cap():
    result = calls("probed", "--each", "-N", 5, "--", KNOWN, "calls", 100).clean()
    assert [event["stack"][1]["symbol"] for event in result.objects("event")] == [
        "seldom", "often", "often", "often", "seldom"]
    assert (hits(result), result.summary["stop"]) == ({"probed": 5}, "max-events")
    assert rows(result, "coverage")[0]["counts"] == "lower bounds"


def test_whole_stacks_have_the_direct_caller(tmp_path):
    result = calls("probed", "-g", "--", KNOWN, "calls", 100).clean()
    assert {tuple(frame["symbol"] for frame in row["stack"][:4]): row["hits"]
            for row in rows(result, "stacks")} == {("probed", "often", "calls", "main"): 75,
                                                   ("probed", "seldom", "calls", "main"): 25}
    calls("probed", "--export", tmp_path / "x.folded", "--", KNOWN, "calls", 100).clean()
    assert ";main;calls;often;probed 75\n" in (tmp_path / "x.folded").read_text()


@pytest.mark.parametrize("engine", ENGINES)
def test_globs_and_lists_probe_each_function_once(engine):
    result = calls("probed,[os]*[nm],pro*@known", "--func", "seldom", "--engine", engine, "--",
                   KNOWN, "calls", 100).clean()
    assert {name: count for name, count in hits(result).items() if count} == {
        "probed": 100, "often": 75, "seldom": 25}


@pytest.mark.parametrize("engine", ["auto", "ring"])
def test_threads_born_during_the_run_are_counted(engine):
    with waiting() as target, watching(target, "leaf", "--engine", engine) as process:
        tell(target, "threads 250")
        tell(target, "threads 5")
        target.stdin.close()
        result = finish(process).clean()
    assert (callers(result), result.summary["stop"]) == ({"leaf < in_thread": 1020}, "exited")


@pytest.mark.parametrize("engine", ["auto", "ring"])
def test_other_processes_of_the_same_program_get_no_breakpoint(engine):
    with waiting() as target, waiting() as older:
        with watching(target, "leaf", "--engine", engine) as process, waiting() as younger:
            assert changed_bytes(target.pid) > 0
            assert changed_bytes(older.pid) == changed_bytes(younger.pid) == 0
            for each in target, older, younger:
                tell(each, "threads 1")
            assert hits(interrupt(process).clean()) == {"leaf": 4}
        wait_until(lambda: changed_bytes(target.pid) == 0, "the breakpoints to go")


def test_after_kill_9_no_probe_is_left_and_a_timed_call_returns():
    with waiting() as target:
        with watching(target, "leaf,main,holds", "--latency", start_new_session=True) as process:
            tell(target, "holds")
            assert changed_bytes(target.pid) > 0 and definitions(process.pid)
            os.killpg(process.pid, signal.SIGKILL)
            wait_until(lambda: not definitions(process.pid), "the janitor")
        assert changed_bytes(target.pid) == 0
        tell(target, "release")
        tell(target, "threads 3")


def test_a_flood_of_calls_does_not_outlast_the_duration():
    result = calls("probed", "--args", "--duration", "200ms", "--", KNOWN, "calls", 10 ** 12)
    (coverage,) = rows(result, "coverage")
    assert (result.status, result.summary["stop"]) == (0, "duration")
    assert coverage["requested_ns"] == 200_000_000 < 2 * coverage["elapsed_ns"]


def test_an_exec_of_another_program_ends_the_run():
    with waiting() as target, watching(target, "leaf") as process:
        tell(target, "threads 1")
        target.stdin.write("exec 0 cat\n")
        target.stdin.flush()
        result = finish(process).clean()
    assert (hits(result), result.summary["stop"]) == ({"leaf": 4}, "process-changed")


def test_the_program_that_runs_is_probed_though_its_file_was_replaced(tmp_path):
    program = shutil.copy(CALLED, tmp_path / "a b,c")
    with waiting(program) as target:
        os.unlink(program)
        shutil.copy(KNOWN, program)
        with watching(target, "leaf") as process:
            tell(target, "threads 2")
            assert callers(interrupt(process).clean()) == {"leaf < in_thread": 8}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_library_that_is_loaded_later_is_counted_from_its_first_call(engine):
    result = scripted("loads 50 libz.so.1", "zlibVersion@libz", "--engine", engine).clean()
    assert callers(result) == {"zlibVersion < loads": 50}


def test_a_library_that_was_never_loaded_is_no_silent_zero():
    result = scripted("nothing", "zlibVersion@libz")
    assert hits(result) == {"zlibVersion": 0} and "was not loaded at the start" in result.stderr


def test_a_name_is_sought_in_the_libraries_of_a_command():
    assert hits(calls("syscall", "--", KNOWN, "syscalls", 77).clean()) == {"syscall": 77}


def test_an_ifunc_is_counted_at_the_implementation_that_it_chooses():
    assert callers(scripted("measures 123 text", "strlen"))["strlen < measures"] == 123


def test_an_ifunc_that_cannot_be_resolved_is_explained(tmp_path):
    program = compile_c(tmp_path / "chooser", """
        static void chosen(void) {}
        static void *choose(void) { return chosen; }
        void indirect(void) __attribute__((ifunc("choose")));
        int main(void) { indirect(); }
        """)
    result = calls("indirect", "--", program)
    assert result.status == 2 and "is an IFUNC" in result.stderr


def test_inlined_functions_are_explained():
    gone = calls("dissolved", "--", CALLED)
    assert gone.status == 2 and "it is inlined into solvent" in gone.stderr
    assert scripted("solvent", "half_dissolved").summary["gaps"] == [
        "half_dissolved is also inlined into solvent, and those calls are not counted"]


def test_a_stripped_program_is_explained_and_probed_by_address(tmp_path):
    program, symbols = tmp_path / "bare", addresses(KNOWN)
    subprocess.run(["strip", "-o", program, KNOWN], check=True)
    refused = calls("probed", "--", program)
    assert refused.status == 2 and "is stripped" in refused.stderr

    result = calls(hex(symbols["probed"]), "--", program, "calls", 100)
    sites = {row["hits"]: row["caller"].split("@") for row in rows(result, "callers")}
    assert {count: file for count, (_, file) in sites.items()} == {75: "bare", 25: "bare"}
    assert 0 < int(sites[75][0], 16) - symbols["often"] < 32


def test_twins_clones_and_overloads_each_get_a_row(tmp_path):
    program = compile_c(
        tmp_path / "twins",
        "static void twin(void) {} void other(void) { twin(); twin(); }",
        """static void twin(void) {} void other(void);
        void clone_(void) __asm__("twin.isra.0"); void clone_(void) {}
        void of_int(void) __asm__("_ZN2ns1fEi"); void of_int(void) {}
        void of_char(void) __asm__("_ZN2ns1fEc"); void of_char(void) {}
        int main(void) { twin(); other(); clone_(); of_int(); of_char(); }""", flags=["-no-pie"])
    result = calls("twin,ns::f", "--", program).clean()
    assert sorted((row["function"], row["hits"]) for row in rows(result, "calls")) == [
        ("ns::f", 1), ("ns::f", 1), ("twin", 1), ("twin", 2), ("twin.isra.0", 1)]
    assert "write ns::f," in calls("ns::f(int)", "--", program).stderr
    assert re.search("did you mean _ZN2ns1fE[ic]",
                     kscope("trace", "-e", f"uprobe:ns::f@{program}", "--", program).stderr)


def test_a_name_needs_no_abi_tag_and_an_operator_is_no_glob(tmp_path):
    symbols = ["_ZN4Cart5labelB5cxx11Ev", "_ZN4CartixEi", "_ZN4CartdeEv", "_ZN4CartplEi"]
    source = "".join(f"void {name}(void) {{}}" for name in symbols) + \
        "int main(void) {" + "".join(f"{name}();" for name in symbols) + "}"
    program = compile_c(tmp_path / "tagged", source)
    for label in "Cart::label", "Cart::label[abi:cxx11]":
        result = calls(f"{label},Cart::operator[],Cart::operator*", "--", program).clean()
        assert hits(result) == {"Cart::label[abi:cxx11]": 1, "Cart::operator[]": 1,
                                "Cart::operator*": 1}


def test_names_that_look_like_globs_and_all_kinds_of_copies_are_found(tmp_path):
    symbols = ["main.(*T).get", "main.(*ST).get", "main.max[int]", "main.max[uint]",
               "_ZN2ns1fEi.isra.0", "_ZN2ns1fEi.constprop.1", "local.__uniq.123"]
    source = "".join(f'void f{i}(void) __asm__("\\"{name}\\""); void f{i}(void) {{}}'
                     for i, name in enumerate(symbols))
    program = compile_c(tmp_path / "odd", source + "int main(void) {" + "".join(
        f"f{i}();" for i in range(len(symbols))) + "}", flags=["-no-pie", "-fno-pic"])
    result = calls("main.(*T).get,main.max,ns::f,local", "--", program).clean()
    assert sum(hits(result).values()) == 6 and "main.(*ST).get" not in hits(result)


@pytest.mark.parametrize("entry", ['probed@"{}"', "probed@'{}'", '"probed@{}"'])
def test_a_path_may_be_quoted(entry, tmp_path):
    program = shutil.copy(KNOWN, tmp_path / "a,b (c")
    result = calls(entry.format(program) + ",seldom", "--", program, "calls", 8).clean()
    assert hits(result) == {"probed": 8, "seldom": 2}


def test_a_template_is_named_without_its_arguments_and_idle_overloads_are_no_warning(tmp_path):
    symbols = ["_Z1tIiEvv", "_Z1tIcEvv", "_ZN1tIiE1mIcEEvv", "_Z4usedi", "_Z4usedc", "_Z4idlei",
               "_Z4idlec"]
    source = "".join(f"void {name}(void) {{}}" for name in symbols) + \
        "int main(void) { _Z1tIiEvv(); _Z1tIcEvv(); _Z4usedc(); }"
    program = compile_c(tmp_path / "templates", source, flags=["-g0"])
    result = calls("t,used,idle", "--", program)
    assert hits(result) == {"t<int>": 1, "t<char>": 1, "used": 1, "idle": 0}
    assert result.stderr.count("was not called") == result.stderr.count("idle was not called") == 1


@pytest.fixture(scope="module")
def assembled(tmp_path_factory):
    return compile_c(tmp_path_factory.mktemp("calls") / "assembled", r"""
        #define BEGIN(name) ".globl " name "; .type " name ", @function; " name ": "
        #define END(name) "; .size " name ", . - " name ";"
        __asm__(".text;"
                BEGIN("framed") ".cfi_startproc; sub $24, %rsp; .cfi_adjust_cfa_offset 24; nop;"
                "add $24, %rsp; .cfi_adjust_cfa_offset -24; ret; .cfi_endproc" END("framed")
                BEGIN("bare") "sub $24, %rsp; nop; add $24, %rsp; ret" END("bare")
                BEGIN("jumper") "lea 1f(%rip), %rax; push %rax; jmp landing; .fill 8, 1, 0x90;"
                "1: lea landing(%rip), %rax; call *%rax; ret" END("jumper")
                BEGIN("landing") "nop; ret" END("landing")
                BEGIN("locked") "lock orl $0, -8(%rsp); ret" END("locked"));
        void framed(void), bare(void), jumper(void), locked(void);
        int main(void) { framed(); bare(); jumper(); locked(); }
        """)


@x86_only
def test_inside_a_function_the_caller_takes_call_frame_information(assembled):
    result = calls("framed+4,bare,bare+4", "--", assembled)
    assert callers(result) == {"framed+0x4 < main": 1, "bare < main": 1,
                               "bare+0x4 < [unattributed]": 1}
    assert rows(result, "coverage")[0]["unattributed"] == 1


@x86_only
def test_a_return_address_that_follows_no_call_is_marked(assembled):
    sites = rows(calls("landing", "--", assembled).clean(), "call-sites")
    assert [site["after_call"] for site in sorted(sites, key=lambda site: site["address"])] == [
        "no", "yes"]


@x86_only
def test_places_that_would_crash_or_never_fire_are_refused(assembled):
    assert "no instruction starts at framed+0x2" in calls("framed+2", "--", assembled).stderr
    assert "cannot probe the instruction at locked" in calls("locked", "--", assembled).stderr
    result = calls("[lf][or][ca][km]ed,framed+4", "--latency", "--", assembled)
    assert (result.status, hits(result)) == (0, {"framed": 1, "framed+0x4": 1})
    assert [row["function"] for row in rows(result, "latency")] == ["framed"]
    assert len(result.summary["gaps"]) == 2


def test_a_return_is_matched_with_its_own_call_however_deep():
    result = scripted("descend 100", "descend", "--latency").clean()
    (timed,) = rows(result, "latency")
    assert (hits(result), timed["calls"]) == ({"descend": 100}, 100)
    assert timed["max_ns"] >= 20_000_000 and timed["max_ns"] - timed["min_ns"] >= 19_000_000


@pytest.mark.parametrize("functions", ["outer,inner", "[oi][un][tn]er"])
def test_an_exception_passes_through_timed_functions(functions, tmp_path):
    subprocess.run(["g++", "-O2", "-xc++", "-", "-o", tmp_path / "throws"], check=True, text=True,
                   input="""
        extern "C" int usleep(unsigned int);
        [[gnu::noipa]] int inner(int n) { if (n % 4 == 0) throw n; return n; }
        [[gnu::noipa]] int outer(int n) { return inner(n) + usleep(1000); }
        int main() { for (int n = 0; n < 20; n++) try { outer(n); } catch (int) {} }
        """)
    result = calls(functions, "--latency", "--", tmp_path / "throws")
    assert (result.status, hits(result)) == (0, {"outer": 20, "inner": 20})
    timed = {row["function"]: row for row in rows(result, "latency")}
    assert timed["outer"]["calls"] == timed["inner"]["calls"] == 15
    assert timed["outer"]["total_ns"] - timed["inner"]["total_ns"] >= 14 * 10**6
    assert "5 calls of outer are not timed" in result.stderr


@pytest.mark.parametrize("how", [["--engine", "ring"], ["--engine", "bpf"], ["--ptrace"]])
def test_coverage_says_how_many_threads_were_born(how):
    result = calls("main", *how, "--", KNOWN, "churn", 1, 7).clean()
    assert rows(result, "coverage")[0]["threads_born"] == 7


def test_a_call_that_is_left_by_longjmp_is_counted_but_not_timed():
    result = scripted("escapes 100", "maybe_escape,_setjmp", "--latency")
    assert hits(result)["maybe_escape"] == 100
    timed = {row["function"]: row["calls"] for row in rows(result, "latency")}
    assert timed == {"maybe_escape": 50, "_setjmp": hits(result)["_setjmp"]}
    assert "50 calls of maybe_escape are not timed" in result.stderr


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("go")
    descents = "".join(f"""
        //go:noinline
        func {name}(n int) byte {{
            var frame [{size}]byte
            frame[n%{size}] = 1
            if n > 1 {{ return {name}(n-1) + frame[0] }}
            return 0
        }}""" for name, size in [("small", 8), ("medium", 200), ("large", 2000), ("huge", 9000)])
    (directory / "main.go").write_text('package main; import ("os"; "time")' + descents + """
        var sum int
        func add(n int) { sum += n }
        var indirect = add
        //go:noinline
        func fails(n int) { if n%4 == 0 { panic(n) } }
        //go:noinline
        func wander(n int) int { huge(20); time.Sleep(5 * time.Millisecond); return n }
        func work(n int, done chan int) {
            defer func() { recover(); done <- n }()
            fails(wander(n))
        }
        func main() {
            if len(os.Args) == 1 {
                small(300); medium(300); large(300); huge(300); add(1); indirect(2)
                return
            }
            done := make(chan int)
            for n := 0; n < 40; n++ { go work(n, done) }
            for n := 0; n < 40; n++ { <-done }
        }
        """)
    subprocess.run(["go", "build", "-o", "program", "main.go"], cwd=directory, check=True,
                   env={**os.environ, "GOCACHE": str(directory / "cache")})
    return directory / "program"


@x86_only
@pytest.mark.parametrize("engine", ENGINES)
def test_a_go_call_counts_once_though_its_stack_has_to_grow(go_program, engine):
    names = ["main.small", "main.medium", "main.large", "main.huge"]
    result = calls(",".join(names), "--engine", engine, "--", go_program).clean()
    assert callers(result) == {**{f"{name} < {name}": 299 for name in names},
                               **{f"{name} < main.main": 1 for name in names}}


def test_a_glob_passes_over_a_symbol_that_is_no_code(go_program):
    assert hits(calls("[mr]*.[ae][dt][de]*", "--", go_program))["main.add"] == 1


def test_inlining_in_go_is_a_gap(go_program):
    result = calls("main.add", "--", go_program)
    assert (result.status, hits(result)) == (0, {"main.add": 1})
    assert "main.add is also inlined into main.main" in result.stderr


@x86_only
def test_go_is_timed_though_goroutines_change_threads_and_their_stacks_move(go_program):
    result = calls("main.wander,main.huge,main.fails", "--latency", "--", go_program, "wander")
    timed = {row["function"]: row for row in rows(result, "latency")}
    assert hits(result) == {"main.wander": 40, "main.huge": 800, "main.fails": 40}
    assert {name: row["calls"] for name, row in timed.items()} == {
        "main.wander": 40, "main.huge": 800, "main.fails": 30}
    assert timed["main.wander"]["min_ns"] >= 5_000_000
    assert result.status == 0 and "10 calls of main.fails are not timed" in result.stderr


@x86_only
@pytest.mark.parametrize("engine", ENGINES)
def test_go_has_return_probes_and_they_pair_by_goroutine(go_program, engine):
    place = f'main.wander@"{go_program}"'
    result = kscope_json("multi-trace", "--engine", engine, "-e", f"uprobe:{place}", "-e",
                         f"uretprobe:{place}/retval>=10/", "--", go_program, "wander")
    (row,) = rows(result, "multi-trace")
    assert (result.status, row["calls"]) == (0, 30) and row["min_ns"] >= 5_000_000


@pytest.mark.parametrize("words, message", [
    (["--func", "often,probd"], "did you mean probed?"),
    (["--func", "often,probd"], "\n  often,probd\n        ^~~~~\n"),
    (["--func", "getpid_"], "did you mean getpid"),
    (["--func", "probed@libc"], "no function probed in"),
    (["--func", "probed@knwon"], "did you mean known?"),
    (["--func", "probed@/dev/null"], "cannot read the file /dev/null"),
    (["--func", f"probed@{ROOT}/Makefile"], "is not an ELF"),
    (["--func", "libc:malloc"], "write malloc@libc"),
    (["--func", "probed,"], "a name is missing"),
    (["--func", 'probed@"known'], "a quote is not closed"),
    (["--func", "probed+4096"], "has only"),
    (["--func", "0x7fffffff"], "is not in the code"),
    (["--func", "*@libc"], "more than 1024 functions"),
    (["--func", "probed", "-g", "--user-callchain=fp"], "only DWARF stacks"),
    ([], "write --func NAME"),
])
def test_bad_input_is_refused_before_the_command_starts(words, message):
    with started(KSCOPE, "calls", *words, "--", KNOWN, "calls", 1) as process:
        _, stderr = process.communicate()
    assert process.returncode == 2 and message in stderr and "known: calls" not in stderr


def test_a_target_is_needed():
    assert "give -p PID" in calls("probed").stderr
    assert calls("probed", "--", "no-such-command").status == 127


def completions(*words, **environment):
    return kscope("calls", *words,
                  env={**os.environ, "COMP_TYPE": "63", **environment}).clean().stdout.split()


def test_names_are_completed_from_a_process():
    with waiting() as target:
        assert completions("-p", target.pid, "--func", "leaf,maybe_") == ["maybe_escape"]
        assert completions("-p", target.pid, "--func=getppi") == ["getppid"]
        assert completions("-p", target.pid, "--func", "leaf@cal") == ["called"]


def test_names_are_completed_from_the_command_after_the_cursor():
    line = f"{KSCOPE} calls --func sel"
    script = '. "$0"; COMP_LINE="$1 -- $2 calls 5" COMP_POINT=${#1} COMP_TYPE=63; _kscope; ' \
             'echo "${COMPREPLY[@]}"'
    with started("bash", "-c", script, ROOT / "completion" / "kscope", line, KNOWN) as shell:
        assert finish(shell).clean().stdout == "seldom\n"


def test_a_served_series_does_not_depend_on_where_the_code_was_loaded():
    with waiting() as target, \
            listening("calls", "--func", "leaf", "-p", target.pid, "-i", 50, "-v") as agent:
        tell(target, "threads 5")
        series = agent.wait_for(
            'kscope_calls_callers_hits_total{function="leaf",caller="in_thread"}', 20)
    served = {name: value for name, value in series.items() if "hits_total{" in name}
    assert list(served.values()) == [20] * 3 and "runtime_address" not in "".join(served)
