# SPDX-License-Identifier: GPL-2.0-only
"""Stacks are taken in BPF on Debian's kernels too, for kprobes, and on the whole machine."""

import pytest

from nested import ENTER, TAKEN, Truth, nested, watching
from test_whole_stacks import check_events, check_rows, check_samples, times

SCENARIOS = {
    "two-callers": ["left,descend", "right,descend"],
    "stale-frames": ["small,level:4096", "level:4096"],
    "400-KB": [f"left,touched,untouched,{times(2, 'touched')}"],
    "switches": ["signal_stack:0,left,signalled", "coroutine:1,left", "threads:1,switched:0"],
    "dlopen": ["library:1", "library:2"],
    "fork": ["left,forked,repeat:2"],
}


@pytest.mark.parametrize("words, check, spin", [
    ("profile -F 199 --monotonic -p {pid}", check_samples, 4_000_000),
    ("trace -e kprobe:ksys_readahead --user-callchain -p {pid}", check_events, 0),
    (f"top --engine bpf -e {ENTER}//key=offset/ -p {{pid}}", check_rows, 0),
    (f"trace -e {ENTER}", check_events, 0),
    pytest.param("profile -F 199 --monotonic", check_samples, 4_000_000, marks=pytest.mark.wide),
    pytest.param("top --engine bpf -e kprobe:ksys_readahead//key=arg2/ --user-callchain",
                 check_rows, 0, marks=pytest.mark.wide),
], ids=["samples", "kprobe", "bpf-keys", "machine-tracepoint", "machine-samples",
        "machine-bpf-kprobe"])
def test_stacks_are_whole_and_exact(words, check, spin, tmp_path):
    with nested(tmp_path, spin=spin) as target, \
            watching(tmp_path / "output", *words.format(pid=target.pid).split(), "-g",
                     "-m", 2048) as tool:
        for _ in range(2):
            target.run_all(SCENARIOS)
            tool.catch_up()
        result = tool.finish()
    check(Truth(target.log), result)
    assert TAKEN in result.stderr
