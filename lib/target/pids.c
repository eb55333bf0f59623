// SPDX-License-Identifier: GPL-2.0-only
#include <kscope/target.h>

bool pid_vec_has(const pid_vec *pids, pid_t wanted)
{
	vec_for_each(pid, pids)
		if (*pid == wanted)
			return true;
	return false;
}

int compare_pids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

void write_ranges(struct writer *out, pid_vec *pids)
{
	vec_sort(pids, compare_pids);
	for (size_t first = 0, last; first < pids->len; first = last + 1) {
		last = first;
		while (last + 1 < pids->len && pids->at[last + 1] == pids->at[last] + 1)
			last++;
		writer_printf(out, "%s%d", first ? "," : "", pids->at[first]);
		if (last > first)
			writer_printf(out, "-%d", pids->at[last]);
	}
	writer_char(out, '\n');
}

int compare_threads(const void *a, const void *b)
{
	return COMPARE(((const struct thread *)a)->tid, ((const struct thread *)b)->tid);
}
