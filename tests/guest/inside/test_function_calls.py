# SPDX-License-Identifier: GPL-2.0-only
"""What of `calls` and static probes depends on the kernel."""

from harness import KNOWN
from test_calls import callers, calls
from test_calls import (  # noqa: F401
    test_a_return_is_matched_with_its_own_call_however_deep,
    test_after_kill_9_no_probe_is_left_and_a_timed_call_returns,
    test_other_processes_of_the_same_program_get_no_breakpoint,
    test_threads_born_during_the_run_are_counted)
from test_usdt import (  # noqa: F401
    test_arguments_have_their_size_and_sign,
    test_the_semaphore_is_raised_only_in_the_target_and_only_meanwhile)


def test_callers_are_counted_in_bpf():
    result = calls("probed,seldom", "--engine", "bpf", "--no-inherit", "--", KNOWN, "calls", 200)
    assert callers(result.clean()) == {"probed < often": 150, "probed < seldom": 50,
                                       "seldom < calls": 50}
