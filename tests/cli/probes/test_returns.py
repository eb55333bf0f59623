# SPDX-License-Identifier: GPL-2.0-only
"""Returns are seen without a change to the stack, whichever way a function leaves."""

import re
import subprocess
from collections import Counter

import pytest

from harness import ENGINES, WORKLOADS, kscope, kscope_json
from test_calls import addresses, calls, hits, rows, x86_only
from test_uprobes import compile_c

EXITS = str(WORKLOADS / "exits")
NUMBERS = range(30)
RETURNED = {
    "direct": [n + 1000 for n in NUMBERS] * 2,
    "twice": [n + 1000 for n in NUMBERS],
    "sometimes": [n + 1000 * (n % 2) for n in NUMBERS],
    "library": [42] * 30,
    "indirect": [n + 1000 for n in NUMBERS],
    "chilly": [n if n % 5 else -1 for n in NUMBERS],
    "switches": [10, 11, 12, 13, 1004, 15] * 5,
    "drain": [7] * 30,
}


def top(engine, events, program, *arguments):
    return kscope_json("top", "--engine", engine, "-e", ",".join(events), "--", program, *arguments)


def returned(program, names, engine="ring"):
    """For each of the names, which may stand for an address, how often it gave each value."""
    result = top(engine, [f'uretprobe:{place}@"{program}"//key=(int)retval/alias={name}/'
                          for name, place in names.items()], program).clean()
    return {name: +result.totals("(int)retval", name) for name in names}


def timed(result):
    return {row["function"]: row["calls"] for row in rows(result, "latency")}


@pytest.mark.parametrize("engine", ENGINES)
def test_every_way_out_gives_one_return_with_its_value(engine):
    # Two of its breakpoints are in different files, and might by chance look the same to BPF.
    names = [name for name in RETURNED if engine == "ring" or name != "library"]
    assert returned(EXITS, {name: name for name in names}, engine) == {
        name: Counter(RETURNED[name]) for name in names}


def test_a_stripped_file_has_its_returns_found_by_its_unwind_table(tmp_path):
    stripped, symbols = tmp_path / "stripped", addresses(EXITS)
    subprocess.run(["strip", "-o", stripped, EXITS], check=True)
    assert returned(stripped, {name: hex(symbols[name]) for name in RETURNED}) == {
        name: Counter(values) for name, values in RETURNED.items()}


def test_every_way_out_is_timed():
    result = calls(",".join(RETURNED), "--latency", "--", EXITS).clean()
    assert hits(result) == timed(result) == {name: len(got) for name, got in RETURNED.items()}
    assert rows(result, "coverage")[0]["counts"] == "exact"


def test_only_calls_count_towards_the_cap():
    result = calls("twice", "--latency", "-N", 5, "--", EXITS)
    assert (hits(result), timed(result)) == ({"twice": 5}, {"twice": 4})


@pytest.mark.parametrize("engine", ENGINES)
def test_returns_that_cannot_be_followed_are_counted(engine):
    result = top(engine, [f'uretprobe:by_pointer@"{EXITS}"'], EXITS)
    assert result.summary["events"] == 15
    assert result.summary["gaps"] == ["15 calls of by_pointer were not seen to return; they may "
                                      "have done so through a jump to a computed address"]


def test_a_return_names_its_function_and_its_caller():
    names = ["sometimes", "indirect", "drain"]
    events = [f'{kind}:{name}@"{EXITS}"' for name in names for kind in ("uprobe", "uretprobe")]
    result = kscope_json("trace", "-e", ",".join(events), "--", EXITS).clean()
    listing = subprocess.run(["objdump", "-d", EXITS], check=True, capture_output=True, text=True)
    for name in names:
        (ip,) = {event["fields"]["__probe_ip"] for event in result.objects("event")
                 if event["event"] == f"uprobe:{name}"}
        call = re.search(rf"\t(?:call|bl)\s+\w+ <{name}>\n\s*(\w+):", listing.stdout)
        assert Counter((event["fields"]["__probe_func"], event["fields"]["__probe_ret_ip"])
                       for event in result.objects("event")
                       if event["event"] == f"uretprobe:{name}") == {
            (ip, int(call[1], 16) + ip - addresses(EXITS)[name]): 30}


@pytest.mark.parametrize("how", [["trace", "-g"], ["trace", "-g", "--user-callchain=fp"],
                                 ["top", "-g", "--user-callchain=fp", "--engine", "bpf"]])
def test_the_stack_of_a_return_starts_in_the_caller(how, tmp_path):
    program = compile_c(tmp_path / "framed", """
        void inner(void) {} void outer(void) { inner(); } int main(void) { outer(); }""")
    result = kscope_json(*how, "-e", f'uretprobe:inner@"{program}"', "--", program).clean()
    assert [[frame["symbol"] for frame in item["stack"][:2]]
            for item in result.objects() if "stack" in item] == [["outer", "main"]]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_loop_that_jumps_to_the_entry_is_one_call(engine):
    result = calls("drain", "--engine", engine, "--", EXITS).clean()
    assert (hits(result), rows(result, "coverage")[0]["counts"]) == ({"drain": 30}, "exact")
    assert top(engine, [f'uprobe:drain@"{EXITS}"'], EXITS).clean().summary["events"] == 30


def test_no_counter_counts_the_breakpoints_that_are_not_the_event():
    events = f'uprobe:drain@"{EXITS}",uretprobe:twice@"{EXITS}"'
    result = kscope_json("stat", "-e", events, "--", EXITS).clean()
    assert result.summary["events"] == 60
    assert "use stat" in kscope("hrcount", "-e", events, "--period", "1ms", "--", EXITS).stderr


CONDITIONS = ["o", "b", "e", "be", "s", "p", "l", "le"]


@pytest.fixture(scope="module")
def assembled(tmp_path_factory):
    # Each turn compares the next pair of bytes, and the third ends the loop.
    loops = [f"j{negation}{name}" for name in CONDITIONS for negation in ("", "n")]
    return compile_c(tmp_path_factory.mktemp("returns") / "assembled", r"""
        #define BEGIN(name) ".globl " name "; .type " name ", @function; " name ": "
        #define END(name) "; .size " name ", . - " name ";"
        __asm__(".text;" """ + "".join(f"""
            BEGIN("loop_{jump}") "dec %esi; jz 1f; add $2, %rdi; mov (%rdi), %al; cmp 1(%rdi), %al;"
            "{jump} loop_{jump}; 1: ret" END("loop_{jump}")""" for jump in loops) + r"""
            BEGIN("counted") "dec %edi; mov %edi, %ecx; loop counted; ret" END("counted")
            BEGIN("tabled") "lea 1f(%rip), %rax; movzbl 1(%rax), %eax; call nothing; ret;"
            "1: .byte 0x90, 0xc3, 0xc3" END("tabled")
            BEGIN("nothing") "ret" END("nothing")
            BEGIN("host") "mov $1, %eax; .Ltail: add $1, %eax; ret" END("host")
            BEGIN("guest") "mov $10, %eax; jmp .Ltail" END("guest")
            BEGIN("falls") "mov $20, %edi" END("falls") ".balign 16, 0x90;"
            BEGIN("catches") "mov %edi, %eax; ret" END("catches")
            BEGIN("vector") "vmovd %edi, %xmm0; vpcmpeqb %xmm0, %xmm0, %xmm1;"
            "vmovd %xmm1, %eax; nop; ret" END("vector"));
        int counted(int), tabled(void), host(void), guest(void), falls(void), catches(int);
        int vector(int), """ + ",".join(f"loop_{jump}(const char *, int)" for jump in loops) + r""";
        int main(void) {
            static const char pairs[16] = { 0, 0, 1, 1, 1, 2, 2, 1, -100, 100, 100, -100, -1, 1 };
            for (int i = 0; i < 12; i += 2) {""" + "".join(
        f"loop_{jump}(pairs + i, 3);" for jump in loops) + r"""}
            counted(5);
            return tabled() != 0xc3 || host() != 2 || guest() != 11 || falls() != 20 ||
                   catches(5) != 5 || (__builtin_cpu_supports("avx") && vector(3) != -1);
        }
        """)


@x86_only
@pytest.mark.parametrize("engine", ENGINES)
def test_a_turn_is_told_from_a_call_under_every_condition(assembled, engine):
    result = calls("loop_*", "--engine", engine, "--", assembled).clean()
    assert list(hits(result).values()) == [6] * 16


@x86_only
def test_a_count_that_includes_turns_is_not_called_exact(assembled):
    result = calls("counted", "--", assembled)
    assert "include the iterations of a loop" in result.stderr
    assert rows(result, "coverage")[0]["counts"] == "inexact"
    result = top("ring", [f'uprobe:counted@"{assembled}"'], assembled)
    assert "also counts the iterations of a loop" in result.stderr


@x86_only
def test_data_in_code_is_spared_and_a_shared_tail_returns_for_one_function(assembled):
    names = ["tabled", "host", "guest", "falls", "catches"]
    assert returned(assembled, {name: name for name in names}) == {
        "tabled": {0xc3: 1}, "host": {2: 1}, "guest": {11: 1}, "falls": {20: 1},
        "catches": {20: 1, 5: 1}}


@x86_only
def test_an_avx_instruction_that_the_kernel_would_skip_gets_no_probe(assembled):
    if "avx" not in open("/proc/cpuinfo").read().split():
        pytest.skip("this processor has no AVX")
    assert hits(calls("vector", "--", assembled).clean()) == {"vector": 1}
    refused = kscope("trace", "-e", f'uprobe:vector+4@"{assembled}"', "--", assembled)
    assert "cannot probe the instruction" in refused.stderr


@x86_only
def test_the_returns_of_a_32_bit_program_are_refused():
    program = WORKLOADS / "compat"
    result = kscope("trace", "-e", f'uretprobe:_start@"{program}"', "--", program)
    assert result.status == 2 and "is a 32-bit file" in result.stderr


@x86_only
def test_an_offset_into_an_instruction_is_refused(assembled):
    result = kscope("trace", "-e", f'uprobe:host+2@"{assembled}"', "--", assembled)
    assert result.status == 2 and "no instruction starts at host+2" in result.stderr


@x86_only
@pytest.mark.parametrize("engine", ENGINES)
def test_a_function_of_one_instruction_is_entered_before_it_returns(assembled, engine):
    result = kscope_json("multi-trace", "--engine", engine, "-e", f'uprobe:nothing@"{assembled}"',
                         "-e", f'uretprobe:nothing@"{assembled}"', "--", assembled).clean()
    assert result.summary["events"] == 1
    assert timed(calls("nothing", "--latency", "--", assembled).clean()) == {"nothing": 1}


@pytest.fixture(scope="module")
def unwinds(tmp_path_factory):
    """Its status says whether coroutines, cancellation and exceptions went as written."""
    program = tmp_path_factory.mktemp("returns") / "unwinds"
    subprocess.run(["g++", "-O2", "-xc++", "-", "-o", program], check=True, text=True, input=r"""
        #include <pthread.h>
        #include <string.h>
        #include <ucontext.h>
        #include <unistd.h>
        #define OPAQUE extern "C" [[gnu::noipa]]
        ucontext_t scheduler, contexts[2];
        char stacks[2][65536];
        int current, resumed[2];
        OPAQUE int yields() { swapcontext(&contexts[current], &scheduler); return 1; }
        OPAQUE void early() { for (;;) resumed[0] += yields(); }
        OPAQUE void late() { for (;;) resumed[1] += yields(); }
        void resume(int which) { swapcontext(&scheduler, &contexts[current = which]); }
        bool coroutines() {
            for (int i = 0; i < 2; i++) {
                getcontext(&contexts[i]);
                contexts[i].uc_stack = { stacks[i], 0, sizeof(stacks[i]) };
                makecontext(&contexts[i], i ? late : early, 0);
            }
            /* Every call waits 2 ms, though each return closely follows the other one's entry. */
            for (int round = 0; round < 11; round++) { resume(0); resume(1); usleep(2000); }
            return resumed[0] == 10 && resumed[1] == 10;
        }
        struct cleanup { bool *ran; ~cleanup() { *ran = true; } };
        OPAQUE int blocks() { pthread_cancel(pthread_self()); return pause() + 1; }
        void *cancelled(void *ran) { cleanup guard = { (bool *)ran }; blocks(); return 0; }
        /* The outer call takes 2 ms before it makes the inner one, which throws. */
        OPAQUE int recovers(bool outer) {
            if (!outer) throw 1;
            usleep(2000);
            try { recovers(false); } catch (int) { return 1; }
            return 0;
        }
        OPAQUE int throws() { throw 1; }
        OPAQUE int follows() { return 0; }
        int main() {
            try { throws(); } catch (int) { follows(); }
            bool ran = false;
            int caught = 0;
            pthread_t thread;
            pthread_create(&thread, 0, cancelled, &ran);
            pthread_join(thread, 0);
            for (int i = 0; i < 5; i++) caught += recovers(true);
            return !(coroutines() && ran && caught == 5);
        }
        """)
    return program


def test_coroutines_cancellation_and_exceptions_work_and_are_timed_right(unwinds):
    result = calls("yields,blocks,recovers", "--latency", "--", unwinds)
    assert (result.status, hits(result)) == (0, {"yields": 22, "blocks": 1, "recovers": 10})
    assert timed(result) == {"yields": 20, "recovers": 5}
    assert all(row["min_ns"] >= 2_000_000 for row in rows(result, "latency"))
    assert "5 calls of recovers are not timed" in result.stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_a_uretprobe_leaves_them_working_too(unwinds, engine):
    events = [f'uretprobe:{name}@"{unwinds}"' for name in ("yields", "blocks", "recovers")]
    assert top(engine, events, unwinds).clean().summary["events"] == 25


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name, starts", [("yields", 22), ("recovers", 10)])
def test_a_return_pairs_with_no_other_calls_entry(unwinds, engine, name, starts):
    result = kscope_json("multi-trace", "--engine", engine, "-e", f'uprobe:{name}@"{unwinds}"',
                         "-e", f'uretprobe:{name}@"{unwinds}"', "--", unwinds)
    assert result.status == 0 and all(row["min_ns"] >= 2_000_000
                                      for row in rows(result, "multi-trace"))
    assert result.summary["events"] + sum(result.summary["unpaired"].values()) == starts


def test_a_tree_gives_a_return_to_its_own_call_and_forgets_the_one_that_threw(unwinds):
    place = f'recovers@"{unwinds}"'
    result = kscope_json("nested-trace", "-e", f"uprobe:{place},uretprobe:{place}", "--", unwinds)
    (row,) = rows(result, "nested-trace")
    assert (row["path"], row["calls"]) == ("recovers", 5)
    assert result.summary["unpaired"]["discarded"] == 5
    assert row["min_ns"] >= 2_000_000


def paths(program, *names):
    groups = [word for name in names
              for word in ("-e", f'uprobe:{name}@"{program}",uretprobe:{name}@"{program}"')]
    return kscope_json("nested-trace", *groups, "--", program).clean().totals("path", "calls")


def test_a_call_that_has_thrown_is_no_caller_of_the_next(unwinds):
    assert paths(unwinds, "throws", "follows") == {"follows": 1}


@pytest.mark.parametrize("names", [("twice", "direct"), ("direct", "twice")])
def test_a_tail_call_is_inside_its_caller(names):
    assert paths(EXITS, *names) == {"direct": 30, "twice": 30, "twice;direct": 30}


@x86_only
def test_data_that_a_call_passes_over_gets_no_breakpoint(tmp_path):
    program = compile_c(tmp_path / "over", r"""
        __asm__(".text; .type constant, @function; constant: call 1f; .byte 0xc3;"
                "1: pop %rax; movzbl (%rax), %eax; ret; .size constant, . - constant");
        int constant(void);
        int main(void) { return constant() != 0xc3; }""")
    result = calls("constant", "--latency", "--", program)
    assert (result.status, hits(result)) == (0, {"constant": 1})


@x86_only
def test_a_case_in_a_stripped_cold_part_is_not_lost_in_silence(tmp_path):
    program = compile_c(tmp_path / "named", r"""
        __asm__(".text; .type pick, @function; pick: .cfi_startproc; mov %edi, %edi;"
                "lea .Ltable(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax;"
                ".Lhot: ret; .cfi_endproc; .size pick, . - pick;"
                ".Lcold: .cfi_startproc; ret; .cfi_endproc;"
                ".section .rodata; .Ltable: .long .Lhot - .Ltable, .Lcold - .Ltable; .text");
        void pick(int);
        int main(void) { pick(0); pick(1); pick(0); }""")
    subprocess.run(["strip", "-o", tmp_path / "stripped", program], check=True)
    result = top("ring", [f'uretprobe:{addresses(program)["pick"]:#x}@"{tmp_path}/stripped"'],
                 tmp_path / "stripped")
    assert result.summary["events"] == 2 and "not seen to return" in result.summary["gaps"][0]
