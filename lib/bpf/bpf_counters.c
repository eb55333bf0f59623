// SPDX-License-Identifier: GPL-2.0-only
/* Loads bpf/task_counters.bpf.c, and turns its totals into rows. */
#include "bpf/bpf_counters.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>

#include "bpf/bpf_attach.h"
#include "bpf/task_counters.h"
#include "perf/counters.h"
#include "task_counters.skel.h"

/* Those that have exited leave at each report. */
#define MAX_THREADS 65536

struct bpf_counters {
	struct counters *counters;
	const struct target *target;
	struct task_counters_bpf *skeleton;
	u32 *supported;	    /* by CPU, a bit for each column */
	struct hash totals; /* by the key of a row, as last read */
};

DEFINE_CLEANUP(struct bpf_counters *, bpf_counters_free)

static void add_row(struct bpf_counters *reader, int key, u32 supported)
{
	struct bpf_perf_event_value now[TASK_COUNTERS_MAX] = {};
	struct bpf_perf_event_value *last = hash_insert(&reader->totals, &key);
	struct count *counts = hash_insert(&reader->counters->rows, &key);

	bpf_map_lookup_elem(bpf_map__fd(reader->skeleton->maps.rows), &key, now);
	for (unsigned int i = 0; i < reader->counters->nr_columns; i++) {
		u64 running_ns = now[i].running - last[i].running;

		if (reader->skeleton->rodata->setting.values_only)
			running_ns *= count_coverage(&reader->counters->on_cpus[i]);
		counts[i].supported = supported >> i & 1;
		counts[i].value += now[i].counter - last[i].counter;
		counts[i].enabled_ns += now[i].enabled - last[i].enabled;
		counts[i].running_ns += running_ns;
		last[i] = now[i];
	}
}

static void add_threads(struct bpf_counters *reader, u32 supported)
{
	int rows = bpf_map__fd(reader->skeleton->maps.rows);
	__autovec pid_vec tids = {};
	pid_t next;

	while (!bpf_map_get_next_key(rows, tids.len ? vec_last(&tids) : NULL, &next))
		vec_push(&tids, next);
	vec_for_each(tid, &tids) {
		bool alive = proc_alive(*tid);

		add_row(reader, *tid, supported);
		if (alive)
			continue;
		bpf_map_delete_elem(rows, tid);
		hash_remove(&reader->totals, tid);
	}
}

static void flush_runs(struct bpf_counters *reader)
{
	int program = bpf_program__fd(reader->skeleton->progs.kscope_count_now), i;
	struct perf_cpu cpu;

	perf_cpu_map__for_each_cpu(cpu, i, reader->target->cpus) {
		LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU,
			    .cpu = cpu.cpu);

		bpf_prog_test_run_opts(program, &options);
	}
}

static void read_rows(void *arg)
{
	struct bpf_counters *reader = arg;
	u32 anywhere = 0;

	flush_runs(reader);
	for (int cpu = 0; cpu < cpus_end(reader->target->cpus); cpu++) {
		anywhere |= reader->supported[cpu];
		if (!reader->counters->by_thread && reader->supported[cpu])
			add_row(reader, cpu, reader->supported[cpu]);
	}
	if (reader->counters->by_thread)
		add_threads(reader, anywhere);
}

static int switch_column(const struct counters *counters)
{
	vec_for_each(counter, &counters->all)
		if (!counter->event && counter->encoding.type == PERF_TYPE_SOFTWARE &&
		    counter->encoding.config == PERF_COUNT_SW_CONTEXT_SWITCHES)
			return counter->column;
	return -1;
}

static size_t row_bytes(const struct counters *counters)
{
	return counters->nr_columns * sizeof(struct bpf_perf_event_value);
}

static int load(struct bpf_counters *reader, const struct bpf_members *members, bool values_only,
		struct error *err)
{
	const struct counters *counters = reader->counters;
	struct task_counters_bpf *skeleton;
	int ret;

	task_counters_bpf__destroy(reader->skeleton);
	reader->skeleton = skeleton = task_counters_bpf__open();
	ret = bpf_check_open(skeleton, err);
	if (ret)
		return ret;
	skeleton->rodata->setting = (struct task_counters_setting){
		.nr_columns = counters->nr_columns,
		.switch_column = switch_column(counters),
		.by_thread = counters->by_thread,
		.values_only = values_only,
	};
	bpf_map__set_max_entries(skeleton->maps.counters,
				 cpus_end(reader->target->cpus) * counters->nr_columns);
	bpf_map__set_max_entries(skeleton->maps.rows,
				 counters->by_thread ? MAX_THREADS : libbpf_num_possible_cpus());
	bpf_map__set_value_size(skeleton->maps.rows, row_bytes(counters));
	return bpf_members_share(members, skeleton->maps.members, err) ?:
		       bpf_load_skeleton(skeleton->skeleton, "the programs that read counters",
					 values_only ? err : NULL);
}

int bpf_counters_open(struct counters *counters, const struct target *target,
		      const struct bpf_members *members, struct bpf_counters **result,
		      struct error *err)
{
	__cleanup(bpf_counters_freep) struct bpf_counters *reader = NEW(struct bpf_counters);
	int ret;

	reader->counters = counters;
	reader->target = target;
	reader->supported = xcalloc(cpus_end(target->cpus), sizeof(u32));
	hash_init(&reader->totals, sizeof(int), row_bytes(counters));
	if (counters->nr_columns > TASK_COUNTERS_MAX)
		return error_system(err, -E2BIG, "BPF reads at most %d counters",
				    TASK_COUNTERS_MAX);
	/* Debian's 6.12 offers bpf_perf_event_read_value() to no program. */
	ret = load(reader, members, false, err);
	if (ret)
		ret = load(reader, members, true, err);
	if (ret)
		return ret;
	counters->fill_rows = read_rows;
	counters->filler = reader;
	*result = TAKE(reader);
	return 0;
}

void bpf_counters_free(struct bpf_counters *reader)
{
	if (!reader)
		return;
	reader->counters->fill_rows = NULL;
	task_counters_bpf__destroy(reader->skeleton);
	hash_free(&reader->totals);
	free(reader->supported);
	free(reader);
}

int bpf_counters_connect(struct bpf_counters *reader, const struct counter_set *set, int cpu)
{
	unsigned int nr_columns = reader->counters->nr_columns;
	int ret = 0;

	for (unsigned int column = 0; !ret && column < nr_columns; column++) {
		int fd = counter_set_fd(set, column);

		if (fd < 0)
			continue;
		reader->supported[cpu] |= 1U << column;
		ret = bpf_map_update_elem(bpf_map__fd(reader->skeleton->maps.counters),
					  &(u32){ cpu * nr_columns + column }, &fd, BPF_ANY);
	}
	return ret;
}

int bpf_counters_start(struct bpf_counters *reader)
{
	return task_counters_bpf__attach(reader->skeleton);
}

u64 bpf_counters_dropped(const struct bpf_counters *reader)
{
	return reader->skeleton->bss->nr_dropped;
}
