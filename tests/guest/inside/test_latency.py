# SPDX-License-Identifier: GPL-2.0-only
"""The latency profilers' known answers that depend on the kernel."""

from test_multi_trace import test_a_second_start_replaces_the_first_and_is_counted
from test_syscalls import (test_32_bit_calls_have_their_own_names,
                           test_an_execve_that_changes_the_threads_id_is_paired,
                           test_failing_calls_give_exact_errors,
                           test_sigreturn_is_counted_and_does_not_fail)

__all__ = [
    "test_32_bit_calls_have_their_own_names",
    "test_a_second_start_replaces_the_first_and_is_counted",
    "test_an_execve_that_changes_the_threads_id_is_paired",
    "test_failing_calls_give_exact_errors",
    "test_sigreturn_is_counted_and_does_not_fail",
]
