// SPDX-License-Identifier: GPL-2.0-only
#include "target/target.h"

#include "target/proc.h"

static int compare_threads(const void *a, const void *b)
{
	return COMPARE(((const struct thread *)a)->tid, ((const struct thread *)b)->tid);
}

void target_list_threads(const struct target *target, thread_vec *threads)
{
	vec_for_each(pid, &target->pids)
		proc_list_threads(*pid, threads);
	vec_for_each(tid, &target->tids) {
		long pid = proc_status(*tid, "Tgid");

		if (pid > 0 && proc_alive(*tid))
			vec_push(threads, { pid, *tid });
	}
	vec_sort(threads, compare_threads);
}
