// SPDX-License-Identifier: GPL-2.0-only
/* Follows processes from fork to exit. */
#include "stack/spaces.h"

#include <kscope/machine.h>
#include "base/errand.h"
#include "symbol/modules.h"
#include "stack/space.h"
#include "target/proc.h"
#include "symbol/module.h"

#define MAX_SPACES 32768
#define MAX_EXITED 4096
/* How much further apart a file's segments may be in memory than in the file. */
#define SEGMENT_GAPS_BYTES (8 << 20)
#define FIRST_RESCAN_PAUSE_NS (10 * NSEC_PER_MSEC)
#define MAX_RESCAN_PAUSE_NS (10 * NSEC_PER_SEC)
/* A very slow filesystem times out and recovers repeatedly, and each timeout blocks the loop. */
#define RETRY_PAUSE_NS (10 * NSEC_PER_SEC)
#define RELEASE_PERIOD_NS (2 * NSEC_PER_SEC)
#define ROOT_LOOK_PERIOD_NS NSEC_PER_SEC
#define ROOT_LOOK_BURST 100

struct spaces {
	struct modules modules;
	struct hash by_pid; /* of struct space * */
	u64 last_generation, nr_created;

	/* Exit number N is at N % MAX_EXITED, until its space is dropped. */
	pid_t exited[MAX_EXITED];
	u64 nr_exited, nr_dropped;

	u64 recoveries, next_retry_ns;
	u64 next_release_ns, exited_by_then;
	u64 root_looks_paid_ns; /* when the looks so far will have had a period each */
};

struct spaces *spaces_new(struct kallsyms *kallsyms)
{
	struct spaces *spaces = NEW(struct spaces);

	modules_init(&spaces->modules, kallsyms);
	hash_init(&spaces->by_pid, sizeof(pid_t), sizeof(struct space *));
	return spaces;
}

void spaces_free(struct spaces *spaces)
{
	struct space **space;

	if (!spaces)
		return;
	hash_for_each(space, &spaces->by_pid) {
		runtimes_detach(*space);
		vec_free(&(*space)->mappings);
		free(*space);
	}
	hash_free(&spaces->by_pid);
	modules_free(&spaces->modules);
	free(spaces);
}

struct modules *spaces_modules(struct spaces *spaces)
{
	return &spaces->modules;
}

static bool is_offline(const struct spaces *spaces)
{
	return spaces->modules.roots.offline;
}

static struct space *lookup(const struct spaces *spaces, pid_t pid)
{
	struct space **space = hash_find(&spaces->by_pid, &pid);

	return space ? *space : NULL;
}

static void drop(struct spaces *spaces, pid_t pid)
{
	struct space *space = lookup(spaces, pid);

	hash_remove(&spaces->by_pid, &pid);
	runtimes_detach(space);
	space_clear(space);
	free(space);
}

static void drop_oldest_exited(struct spaces *spaces)
{
	u64 exit_number = ++spaces->nr_dropped;
	pid_t pid = spaces->exited[exit_number % MAX_EXITED];
	struct space *space = lookup(spaces, pid);

	if (space && space->exit_number == exit_number)
		drop(spaces, pid);
}

/* Exit records can be lost. A process that is dropped while it runs is read again from /proc. */
static void drop_old(struct spaces *spaces)
{
	__autovec pid_vec old = {};
	struct space **space;

	hash_for_each(space, &spaces->by_pid)
		if (spaces->nr_created - (*space)->serial >= MAX_SPACES / 2)
			vec_push(&old, *(const pid_t *)hash_key(&spaces->by_pid, space));
	vec_for_each(pid, &old)
		drop(spaces, *pid);
}

/* The space of @pid, emptied. */
static struct space *reset(struct spaces *spaces, pid_t pid)
{
	struct space *space = lookup(spaces, pid);

	if (!space) {
		space = NEW(struct space);
		*(struct space **)hash_insert(&spaces->by_pid, &pid) = space;
	}
	runtimes_detach(space);
	space_clear(space);
	space->generation = 0;
	space->serial = ++spaces->nr_created;
	space->exit_number = 0;
	return space;
}

static void make_room(struct spaces *spaces)
{
	if (spaces->by_pid.len >= MAX_SPACES)
		drop_old(spaces);
	while (spaces->nr_dropped < spaces->nr_exited && modules_full(&spaces->modules))
		drop_oldest_exited(spaces);
}

/* Memory that the kernel backs with a nameless file is anonymous too. */
static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (skip_prefix(path, prefixes[i]))
			return true;
	return path[0] != '/';
}

/* NULL for generated code, which runtimes that never map it writable keep in a memfd. */
static struct module *get_file(struct spaces *spaces, const struct mmap_event *event)
{
	struct module *module;

	if (streq(event->path, "[vdso]") || skip_prefix(event->path, "[uprobes"))
		return modules_get_vdso(&spaces->modules, event);
	if (is_anonymous(event->path))
		return NULL;
	module = modules_get_file(&spaces->modules, event);
	if (skip_prefix(event->path, "/memfd:") && !module->build_id.len && !module_elf(module))
		module_put(TAKE(module));
	return module;
}

static void map_generated(struct spaces *spaces, struct space *space, pid_t pid, u64 start, u64 end)
{
	if (!space->generated)
		space->generated = modules_get_jit(&spaces->modules, pid, NULL);
	if (space_map_anonymous(space, start, end))
		space->generation = ++spaces->last_generation;
	runtimes_map(space, &(struct mapping){ start, end, start, .module = space->generated });
}

static void map(struct spaces *spaces, struct space *space, const struct mmap_event *event)
{
	struct mapping mapping = { event->start, event->start + event->size, event->file_offset };

	/* [vsyscall] is in every process, and the kernel emulates it. */
	if (mapping.end <= mapping.start || (s64)mapping.start < 0)
		return;
	space->pid = is_offline(spaces) ? 0 : event->pid;
	mapping.module = get_file(spaces, event);
	if (!mapping.module) {
		map_generated(spaces, space, event->pid, mapping.start, mapping.end);
		return;
	}
	if (space->just_executed)
		space->program = mapping.module;
	space->just_executed = false;
	if (space_map(space, &mapping))
		space->generation = ++spaces->last_generation;
	runtimes_map(space, &mapping);
	module_put(mapping.module);
}

static void map_unreadable(struct spaces *spaces, struct space *space, pid_t pid)
{
	struct mapping all = { .end = INT64_MAX };

	all.module = modules_get_unread(&spaces->modules, pid);
	space_map(space, &all);
	space->generation = ++spaces->last_generation;
	module_put(all.module);
}

/* @next maps a later part of a file. Anonymous code at @start may be a copy of an earlier part. */
static void map_copy(struct spaces *spaces, struct space *space, const struct mmap_event *next,
		     u64 start, u64 end)
{
	struct mapping copy = { start, end, next->file_offset - (next->start - start),
				.copied = true };

	if (!next->file_offset || next->start - start > next->file_offset + SEGMENT_GAPS_BYTES)
		return;
	copy.module = get_file(spaces, next);
	if (!copy.module)
		return;
	if (space_map(space, &copy))
		space->generation = ++spaces->last_generation;
	module_put(copy.module);
}

static void map_line(struct spaces *spaces, struct space *space, pid_t tid, char *line,
		     struct mapping *anonymous)
{
	struct mmap_event event = { .pid = tid };
	bool is_code;

	if (!parse_mapping(line, &event, &is_code) || space->mappings.len >= MAX_MAPPINGS)
		return;
	if (!is_anonymous(event.path)) {
		if (anonymous->end)
			map_copy(spaces, space, &event, anonymous->start, anonymous->end);
		anonymous->end = 0;
	} else if (is_code && event.path[0] != '[') {
		if (event.start != anonymous->end)
			anonymous->start = event.start;
		anonymous->end = event.start + event.size;
	}
	if (is_code)
		map(spaces, space, &event);
}

/* Whether @tid has an address space. */
static bool read_maps(struct spaces *spaces, struct space *space, pid_t tid)
{
	__autofree char *line = NULL;
	__cleanup(fclosep) FILE *file = proc_fopen(tid, "maps");
	struct mapping anonymous = {}; /* the last such code since a file was mapped */
	bool any = false;
	size_t size = 0;

	if (!file && errno == ETIMEDOUT && !space->mappings.len)
		map_unreadable(spaces, space, tid);
	for (; file && getline(&line, &size, file) > 0; any = true)
		map_line(spaces, space, tid, line, &anonymous);
	if (any)
		roots_remember(&spaces->modules.roots, tid);
	return any;
}

static void read_process(struct spaces *spaces, struct space *space, pid_t pid)
{
	__autovec thread_vec threads = {};

	if (is_offline(spaces) || read_maps(spaces, space, pid) || proc_state(pid) != 'Z')
		return;
	/* A leader that exits before the other threads leaves its files in /proc empty. */
	proc_list_threads(pid, &threads);
	vec_for_each(thread, &threads)
		if (read_maps(spaces, space, thread->tid))
			return;
}

void spaces_load(struct spaces *spaces, pid_t pid)
{
	make_room(spaces);
	read_process(spaces, lookup(spaces, pid) ?: reset(spaces, pid), pid);
}

struct space *spaces_find(struct spaces *spaces, pid_t pid)
{
	struct space *space = lookup(spaces, pid);

	if (likely(space))
		return space;
	spaces_load(spaces, pid);
	return lookup(spaces, pid);
}

struct space *spaces_find_at(struct spaces *spaces, pid_t pid, u64 time_ns)
{
	struct space *space = spaces_find(spaces, pid);

	if (unlikely(space->runtimes.len) && runtimes_refresh(space, time_ns))
		space->generation = ++spaces->last_generation;
	return space;
}

/* Nothing reports munmap(), so mappings that are gone pile up. */
static void reload(struct spaces *spaces, struct space *space, pid_t pid)
{
	struct module *generated = TAKE(space->generated);

	space_clear(space);
	space->generated = generated;
	space->generation = 0;
	read_process(spaces, space, pid);
}

static bool has_stalled_module(const struct space *space)
{
	vec_for_each(mapping, &space->mappings)
		if (module_stall(mapping->module))
			return true;
	return false;
}

void spaces_retry_stalled(struct spaces *spaces)
{
	struct space **space;

	if (is_offline(spaces) || errand_recoveries() == spaces->recoveries ||
	    monotonic_ns() < spaces->next_retry_ns)
		return;
	spaces->recoveries = errand_recoveries();
	modules_disown_stalled(&spaces->modules);
	hash_for_each(space, &spaces->by_pid) {
		pid_t pid = *(const pid_t *)hash_key(&spaces->by_pid, space);

		if (!(*space)->exit_number && has_stalled_module(*space) && proc_alive(pid))
			reload(spaces, *space, pid);
	}
	spaces->next_retry_ns = monotonic_ns() + RETRY_PAUSE_NS;
}

/* /proc may be ahead of the records, so only the mapping that was missed is taken from it. */
static void read_generated_mapping(struct spaces *spaces, struct space *space, u64 address)
{
	__cleanup(fclosep) FILE *file = proc_fopen(space->pid, "maps");
	__autofree char *line = NULL;
	struct mmap_event event;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0)
		if (parse_code_mapping(line, &event) && address - event.start < event.size &&
		    (is_anonymous(event.path) || skip_prefix(event.path, "/memfd:")))
			map_generated(spaces, space, space->pid, event.start,
				      event.start + event.size);
}

bool spaces_find_moved_code(struct spaces *spaces, pid_t pid, u64 address, bool is_running)
{
	struct space *space = lookup(spaces, pid);
	u64 page = address & -(u64)getpagesize(), now_ns;

	if (!space || !space->generated || (s64)address < 0 || space->mappings.len >= MAX_MAPPINGS)
		return false;
	now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
	/* A bad frame pointer yields any number of addresses, so failed scans back off. */
	if (space->pid && now_ns >= space->next_rescan_ns) {
		read_generated_mapping(spaces, space, address);
		space->rescan_pause_ns =
			space_find(space, address) ?
				0 :
				MIN(2 * space->rescan_pause_ns + FIRST_RESCAN_PAUSE_NS,
				    MAX_RESCAN_PAUSE_NS);
		space->next_rescan_ns = now_ns + space->rescan_pause_ns;
	}
	if (is_running && !space_find(space, address))
		map_generated(spaces, space, pid, page, page + getpagesize());
	return space_find(space, address);
}

void spaces_release_mounts(struct spaces *spaces)
{
	u64 now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);

	if (is_offline(spaces) || now_ns < spaces->next_release_ns)
		return;
	while (spaces->nr_dropped < spaces->exited_by_then)
		drop_oldest_exited(spaces);
	modules_release_mounts(&spaces->modules);
	spaces->exited_by_then = spaces->nr_exited;
	spaces->next_release_ns = now_ns + RELEASE_PERIOD_NS;
}

bool spaces_mmap(struct spaces *spaces, const struct mmap_event *event)
{
	struct space *space;
	u64 generation;
	bool overlaps;

	make_room(spaces);
	space = spaces_find(spaces, event->pid);
	/* Twice the number that are read from /proc, so that this stays rare. */
	if (space->mappings.len >= 2 * MAX_MAPPINGS)
		reload(spaces, space, event->pid);
	generation = space->generation;
	overlaps = space_overlaps(space, event->start, event->start + event->size);
	map(spaces, space, event);
	return overlaps && space->generation != generation;
}

void spaces_fork(struct spaces *spaces, struct thread parent_thread, struct thread thread)
{
	struct space *parent, *child;
	pid_t pid = thread.pid;

	if (pid != thread.tid || pid == parent_thread.pid)
		return;
	make_room(spaces);
	parent = spaces_find(spaces, parent_thread.pid);
	child = reset(spaces, pid);
	runtimes_fork(child, parent, parent_thread.tid, thread.tid);
	/* A parent that is gone, or outside kscope's PID namespace, says nothing of its child. */
	if (!parent->mappings.len) {
		read_process(spaces, child, pid);
		return;
	}

	child->pid = is_offline(spaces) ? 0 : pid;
	child->program = parent->program;
	child->generation = parent->generated ? ++spaces->last_generation : parent->generation;
	if (parent->generated)
		child->generated = modules_get_jit(&spaces->modules, pid, parent->generated);
	vec_for_each(mapping, &parent->mappings) {
		struct mapping copy = *mapping;

		if (copy.module == parent->generated) {
			copy.module = child->generated;
			copy.has_bias = false;
		}
		module_get(copy.module);
		vec_push(&child->mappings, copy);
	}
}

/*
 * In case a later process of its container is gone before its files are opened. In a storm of
 * programs whose files are all known, this would cost more than the rest of their records.
 */
static void look_at_root(struct spaces *spaces, pid_t pid)
{
	u64 now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);

	if (spaces->root_looks_paid_ns > now_ns + ROOT_LOOK_BURST * ROOT_LOOK_PERIOD_NS)
		return;
	spaces->root_looks_paid_ns = MAX(spaces->root_looks_paid_ns, now_ns) + ROOT_LOOK_PERIOD_NS;
	roots_remember(&spaces->modules.roots, pid);
}

void spaces_exec(struct spaces *spaces, pid_t pid)
{
	make_room(spaces);
	reset(spaces, pid)->just_executed = true;
	look_at_root(spaces, pid);
}

/* If other threads outlive the leader for long, spaces_find() reads their mappings again. */
void spaces_exit(struct spaces *spaces, pid_t pid, pid_t tid)
{
	struct space *space = lookup(spaces, pid);

	if (space)
		runtimes_exit(space, tid);
	if (pid != tid || !space || space->exit_number)
		return;
	if (spaces->nr_exited - spaces->nr_dropped == MAX_EXITED)
		drop_oldest_exited(spaces);
	space->exit_number = ++spaces->nr_exited;
	spaces->exited[space->exit_number % MAX_EXITED] = pid;
}

void spaces_lose(struct spaces *spaces)
{
	struct space **space;

	hash_for_each(space, &spaces->by_pid)
		runtimes_lose(*space);
}

void spaces_hold_frames(struct spaces *spaces, struct stacks *stacks)
{
	struct space **space;

	hash_for_each(space, &spaces->by_pid)
		runtimes_hold_frames(*space, stacks);
}
