// SPDX-License-Identifier: GPL-2.0-only
/* Knows each task's process, parent and command line, and describes it before it is used. */
#include "export/perfetto/perfetto_private.h"

#include "target/proc.h"

#define CMDLINE_MAX_BYTES 512

struct task {
	pid_t pid; /* 0 until it is first seen */
	pid_t parent;
	u64 epoch; /* in which it was last described */
	char name[COMM_BYTES];
	char *cmdline;
	size_t cmdline_bytes;
};

void trace_tasks_init(struct perfetto *perfetto)
{
	hash_init(&perfetto->tasks, sizeof(pid_t), sizeof(struct task));
}

static void forget_all(struct hash *tasks)
{
	struct task *task;

	hash_for_each(task, tasks)
		free(task->cmdline);
	hash_clear(tasks);
}

void trace_tasks_free(struct perfetto *perfetto)
{
	forget_all(&perfetto->tasks);
	hash_free(&perfetto->tasks);
}

static struct task *find_or_add(struct hash *tasks, pid_t tid)
{
	if (tasks->len >= MAX_TASKS && !hash_find(tasks, &tid))
		forget_all(tasks);
	return hash_insert(tasks, &tid);
}

static void set_cmdline(struct task *task, const char *words, size_t len)
{
	free(task->cmdline);
	task->cmdline_bytes = len + (words[len - 1] != '\0');
	task->cmdline = memcpy(xcalloc(task->cmdline_bytes, 1), words, len);
}

static bool read_words(void *arg, u64 pid, struct writer *answer)
{
	ssize_t len = proc_read((pid_t)pid, "cmdline", writer_reserve(answer, CMDLINE_MAX_BYTES),
				CMDLINE_MAX_BYTES);

	answer->len += MAX(len, 0);
	return len > 0;
}

static s64 read_parent(u64 pid)
{
	return proc_status((pid_t)pid, "PPid");
}

static const struct fact cmdline_fact = { "command-line", .bytes = read_words };
static const struct fact parent_fact = { "task-parent", .number = read_parent };

/* A kernel thread has none, nor has a process that is gone by now. */
static bool read_cmdline(struct perfetto *perfetto, struct task *task)
{
	size_t len;
	const char *words =
		facts_bytes(perfetto->spec.machine->facts, &cmdline_fact, NULL, task->pid, &len);

	if (words && len)
		set_cmdline(task, words, MIN(len, CMDLINE_MAX_BYTES));
	return words && len;
}

static void describe(struct perfetto *perfetto, pid_t pid, pid_t tid, const char *name)
{
	struct entry head = { .kind = ENTRY_TASK, .pid = pid, .tid = tid };
	struct task *task = find_or_add(&perfetto->tasks, tid);
	struct task_entry entry = {};
	struct writer *out;

	if (task->pid != pid) {
		task->pid = pid;
		if (pid == tid) {
			s64 parent = task->parent ?:
						    facts_number(perfetto->spec.machine->facts,
								 &parent_fact, pid);

			task->parent = MAX(parent, 0);
			read_cmdline(perfetto, task);
		}
	}
	task->epoch = perfetto->epoch;
	memcpy(task->name, name, COMM_BYTES);
	memcpy(entry.name, name, COMM_BYTES);
	entry.parent = task->parent;

	out = entry_begin(perfetto, &head);
	writer_bytes(out, &entry, sizeof(entry));
	if (pid == tid && task->cmdline)
		writer_bytes(out, task->cmdline, task->cmdline_bytes);
	entry_submit(perfetto);
}

pid_t trace_tasks_see(struct perfetto *perfetto, pid_t pid, pid_t tid)
{
	struct comms *comms = perfetto->spec.machine->comms;
	const struct task *task;

	if (tid <= 0)
		return 0;
	task = hash_find(&perfetto->tasks, &tid);
	/* perf no longer knows the process of a task that has been reaped. */
	if (unlikely(pid <= 0))
		pid = task ? task->pid : 0;
	if (likely(task && task->pid == pid && task->epoch == perfetto->epoch &&
		   !memcmp(task->name, comms_get(comms, tid, -1), COMM_BYTES)))
		return pid;
	if (pid && pid != tid)
		describe(perfetto, pid, pid, comms_get(comms, pid, -1));
	if (pid)
		describe(perfetto, pid, tid, comms_get(comms, tid, -1));
	return pid;
}

void trace_tasks_fork(struct perfetto *perfetto, pid_t parent, pid_t child)
{
	struct task *task = find_or_add(&perfetto->tasks, child);

	free(task->cmdline);
	*task = (struct task){ .parent = parent };
}

void trace_tasks_exec(struct perfetto *perfetto, pid_t pid, const char *path, size_t len)
{
	struct task *task = hash_find(&perfetto->tasks, &pid);

	if (!task)
		return;
	if (!read_cmdline(perfetto, task) && len)
		set_cmdline(task, path, MIN(len, CMDLINE_MAX_BYTES));
	describe(perfetto, pid, pid, comms_get(perfetto->spec.machine->comms, pid, -1));
}

#define THREADS_IN_PART (FACT_MAX_BYTES / sizeof(struct thread))

static bool read_threads(void *arg, u64 part, struct writer *answer)
{
	thread_vec *threads = arg;
	size_t first = part * THREADS_IN_PART;

	if (!part)
		proc_list_all_threads(threads);
	if (first < threads->len)
		writer_bytes(answer, threads->at + first,
			     MIN(threads->len - first, THREADS_IN_PART) * sizeof(*threads->at));
	return answer->len;
}

/* Whatever the target. A file that does not list them all has at least the target's. */
static void list_all_threads(struct machine *machine, thread_vec *threads)
{
	static const struct fact fact = { "all-threads", .bytes = read_threads };
	__autovec thread_vec live = {};
	const char *bytes;
	size_t len;

	for (u64 part = 0; (bytes = facts_bytes(machine->facts, &fact, &live, part, &len)); part++)
		for (size_t i = 0; i < len / sizeof(*threads->at); i++)
			vec_push(threads, ((const struct thread *)bytes)[i]);
	if (!threads->len)
		machine_list_threads(machine, threads);
}

void perfetto_add_all_tasks(struct perfetto *perfetto)
{
	__autovec thread_vec threads = {};

	list_all_threads(perfetto->spec.machine, &threads);
	vec_for_each(thread, &threads)
		trace_tasks_see(perfetto, thread->pid, thread->tid);
}

void perfetto_ask_about_tasks(struct machine *machine)
{
	__autovec thread_vec threads = {};

	list_all_threads(machine, &threads);
	vec_for_each(thread, &threads) {
		comms_get(machine->comms, thread->tid, -1);
		if (thread->pid == thread->tid)
			facts_number(machine->facts, &parent_fact, thread->pid);
	}
}
