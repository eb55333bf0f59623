# SPDX-License-Identifier: GPL-2.0-only
"""The programs that time waits pass the verifier in each of their forms, and tell stacks apart."""

from test_wait_stacks import (  # noqa: F401
    deep, in_scratch, test_a_preempted_thread_has_the_stack_that_it_was_running_in,
    test_callers_at_one_depth_keep_their_own_sleeps, test_each_interval_has_its_part_of_a_long_wait,
    test_every_wait_that_is_counted_is_printed, test_why_has_stacks_by_the_other_methods,
    test_one_call_that_sleeps_in_two_places_of_the_kernel_has_both)
