// SPDX-License-Identifier: GPL-2.0-only
/* The tasks and CPUs that perf watched. Recent versions list them; older ones leave only hints. */
#include "source/perf_data/perf_data.h"
#include "target/cpus.h"

#define THREADS_MAX 65536
/* If a file does not say. */
#define PRESUMED_CPUS 1024

enum { CPU_MAP_LIST, CPU_MAP_MASK, CPU_MAP_RANGE };

static void list_cpu(struct perf_data *file, unsigned int cpu)
{
	if (cpu < PERF_DATA_CPUS_MAX)
		vec_push(&file->listed_cpus, (pid_t)cpu);
}

static void take_mask(struct perf_data *file, struct bytes map)
{
	unsigned int count = bytes_u16(&map), bits = bytes_u16(&map) == sizeof(u32) ? 32 : 64;

	bytes_take(&map, bits == 64 ? sizeof(u32) : 0);
	for (unsigned int i = 0; i < count && !map.overran; i++) {
		u64 word = bits == 64 ? bytes_u64(&map) : bytes_u32(&map);

		for (; word; word &= word - 1)
			list_cpu(file, i * bits + __builtin_ctzll(word));
	}
}

void perf_watched_take_cpus(struct perf_data *file, struct bytes map)
{
	u16 type = bytes_u16(&map);

	if (file->listed_cpus.len)
		return;
	if (type == CPU_MAP_MASK) {
		take_mask(file, map);
	} else if (type == CPU_MAP_LIST) {
		for (u16 count = bytes_u16(&map); count && bytes_left(&map) >= sizeof(u16); count--)
			list_cpu(file, bytes_u16(&map));
	} else if (type == CPU_MAP_RANGE && bytes_left(&map) >= 3 * sizeof(u16)) {
		bool any = *bytes_take(&map, sizeof(u16));
		unsigned int first = bytes_u16(&map), last = bytes_u16(&map);

		while (!any && first <= MIN(last, PERF_DATA_CPUS_MAX))
			list_cpu(file, first++);
	}
}

void perf_watched_take_threads(struct perf_data *file, struct bytes map)
{
	for (u64 count = bytes_u64(&map); count && file->listed_tids.len < THREADS_MAX; count--) {
		pid_t tid = (pid_t)bytes_u64(&map);

		if (!bytes_take(&map, COMM_BYTES))
			return;
		vec_push(&file->listed_tids, tid);
	}
}

static struct perf_cpu_map *make_cpus(const struct perf_data *file, bool listed)
{
	__cleanup(writer_free) struct writer list = {};
	__autoerror struct error checked = {};
	struct perf_cpu_map *cpus = NULL;

	for (size_t i = 0; listed && i < file->listed_cpus.len; i++)
		writer_printf(&list, "%s%d", i ? "," : "", file->listed_cpus.at[i]);
	if (!list.len)
		writer_printf(&list, "0-%u", (file->nr_cpus ?: PRESUMED_CPUS) - 1);
	return cpus_parse(writer_text(&list), &cpus, &checked) < 0 ? cpus_single(0) : cpus;
}

/* The value of one of perf's options, which come before "--". NULL if it was not given. */
static const char *find_option(const struct perf_data *file, const char *letter, const char *name)
{
	vec_for_each(word, &file->command) {
		const char *next = word == vec_last(&file->command) ? "" : word[1];
		const char *rest = letter ? skip_prefix(*word, letter) : NULL;

		if (streq(*word, "--"))
			break;
		if (rest)
			return *rest ? rest : next;
		rest = skip_prefix(*word, name);
		if (rest && (!*rest || *rest == '='))
			return *rest ? rest + 1 : next;
	}
	return NULL;
}

static void take_cgroups(struct target *target, const char *list)
{
	for (size_t len; list && *list; list += len + (list[len] == ',')) {
		len = strcspn(list, ",");
		if (!len || target->cgroups.len == EVENTS_MAX)
			continue;
		vec_push(&target->cgroups,
			 { xasprintf("%s%.*s", *list == '/' ? "" : "/", (int)len, list), -1 });
		target->kind = TARGET_CGROUPS;
	}
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const pid_t *)a, *(const pid_t *)b);
}

/* perf names the tasks that it watches, before their samples; and with -p, its own command too. */
static void find_processes(struct perf_data *file, pid_vec *pids)
{
	pid_vec *tids = &file->listed_tids;
	pid_t previous = 0;

	vec_sort(tids, compare_ids);
	vec_for_each(thread, &file->present)
		if (!tids->len ||
		    bsearch(&thread->tid, tids->at, tids->len, sizeof(pid_t), compare_ids))
			vec_push(pids, thread->pid);
	vec_sort(pids, compare_ids);
	vec_keep_if(pid, pids, *pid > previous && (previous = *pid));
}

static void find_tasks(struct perf_data *file, struct target *target)
{
	bool listed = file->listed_tids.len, launched = false, inherits = false;

	vec_for_each(event, &file->events) {
		launched |= event->attr.enable_on_exec;
		inherits |= event->stored && event->attr.inherit;
	}
	vec_for_each(tid, &file->listed_tids)
		if (*tid <= 0)
			return;
	if (listed && !inherits && !launched) {
		vec_for_each(tid, &file->listed_tids)
			vec_push(&target->tids, *tid);
	} else if (listed && launched) {
		vec_push(&target->pids, file->listed_tids.at[0]);
	} else {
		find_processes(file, &target->pids);
		if (!listed && target->pids.len > 1 && !find_option(file, "-p", "--pid"))
			target->pids.len = 0;
		else if (!target->pids.len && (listed || (launched && file->first_pid > 0)))
			vec_push(&target->pids, listed ? file->listed_tids.at[0] : file->first_pid);
	}
	if (!target->pids.len && !target->tids.len)
		return;
	target->kind = TARGET_TASKS;
	target->follow = inherits;
	target->on_exec = launched;
}

void perf_watched_resolve(struct perf_data *file)
{
	struct target *target = &file->input->target;
	bool some_cpus = file->listed_cpus.len && file->listed_cpus.len < file->nr_online;

	find_tasks(file, target);
	if (target->kind == TARGET_CPUS)
		take_cgroups(target, find_option(file, "-G", "--cgroup"));
	target->cpus = make_cpus(file, target->kind != TARGET_TASKS || !file->nr_cpus);
	target->chosen = some_cpus ? make_cpus(file, true) : NULL;
	if (find_option(file, NULL, "--filter"))
		perf_data_gap(file, "has only the samples that passed perf's --filter");
}
