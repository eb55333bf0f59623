# SPDX-License-Identifier: GPL-2.0-only
"""User stacks as profile reports them, of programs whose stacks are known."""

import os
import subprocess
from collections import Counter

import pytest

from harness import KNOWN, WORKLOADS, kscope_json

GO_PROGRAM = """
package main

var sink int

//go:noinline
func spin() {
    for i := 0; i < 300000000; i++ {
        sink += i
    }
}

//go:noinline
func descend(depth int) {
    if depth > 1 {
        descend(depth - 1)
    } else {
        spin()
    }
}

func main() { descend(10) }
"""


def profile(*words):
    result = kscope_json("profile", "-g", "--no-kernel-callchain", *words)
    stacks = [[frame["symbol"] for frame in event["stack"]]
              for event in result.objects("event") if "stack" in event]
    return stacks, result


def share(stacks, condition):
    return sum(map(condition, stacks)) / len(stacks)


@pytest.mark.alone
def test_a_burn_has_all_its_frames_and_its_known_split():
    stacks, result = profile("-F", 1999, "--", KNOWN, "burn", 1000, 40)
    result.clean()
    assert share(stacks, lambda stack: "main" in stack and stack.count("descend") == 40) >= 0.98
    leaves = Counter(stack[0] for stack in stacks)
    assert leaves["hot"] / (leaves["hot"] + leaves["warm"]) == pytest.approx(0.75, abs=0.04)
    assert result.summary["cut_stacks"] <= len(stacks) / 100


@pytest.mark.alone
@pytest.mark.parametrize("method", ["fp", "dwarf"])
def test_frame_pointers_serve_where_there_is_no_cfi(method):
    with_frame_pointers = WORKLOADS / "frames-no-cfi"
    stacks, _ = profile(f"--user-callchain={method}", "-N", 300, "--", with_frame_pointers,
                        "generated")
    expected = ["spin", "generated", "main"]
    assert share(stacks, lambda stack: stack[:1] + stack[2:4] == expected) >= 0.95


def test_a_static_programs_signal_handler_leads_to_what_it_interrupted():
    stacks, _ = profile("-N", 300, "--", WORKLOADS / "frames-static", "signal")
    handling = [stack[stack.index("handler"):] for stack in stacks if "handler" in stack]
    assert len(handling) > 100
    for stack in handling:
        assert stack[2:5] == ["kill", "use_signal", "main"]


def test_a_small_copy_marks_and_counts_the_stacks_that_it_cuts():
    stacks, result = profile("--user-callchain=dwarf,512", "--", KNOWN, "burn", 200, 40)
    cut = [stack for stack in stacks if stack[-1] == "[truncated]"]
    deep = [stack for stack in stacks if stack[0] in ("hot", "warm")]
    assert len(deep) > 100
    for stack in deep:
        assert set(stack[1:-1]) == {"descend"} and stack[-1] == "[truncated]"
    assert result.summary["cut_stacks"] == len(cut)
    assert f"{len(cut)} of {result.summary['stacks']} stacks" in result.stderr


def test_a_goroutine_ends_at_its_first_frame(tmp_path):
    (tmp_path / "deep.go").write_text(GO_PROGRAM)
    subprocess.run(["go", "build", "deep.go"], cwd=tmp_path, check=True,
                   env={**os.environ, "GOCACHE": str(tmp_path / "cache")})
    stacks, _ = profile("--", tmp_path / "deep")
    spinning = [[name.removesuffix(".abi0") for name in stack]
                for stack in stacks if stack[:1] == ["main.spin"]]
    expected = ["main.spin", *["main.descend"] * 10, "main.main", "runtime.main", "runtime.goexit"]
    assert share(spinning, lambda stack: stack == expected) >= 0.98
