// SPDX-License-Identifier: GPL-2.0-only
#include "core/tasks.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include <kscope/files.h>
#include "cli/cmdline.h"
#include "probe/probe.h"
#include "target/target.h"
#include "target/tracer.h"

#define MAX_LISTED_CHILDREN 64
#define POLL_NS (100 * NSEC_PER_MSEC)
/* A storm of forks must not keep the loop from its other work. */
#define REAP_BUDGET_NS (10 * NSEC_PER_MSEC)

struct exit_watch {
	struct watch watch;
	struct tasks *tasks;
};

static void warn_of_ignored(const struct target_options *options, const struct context *context)
{
	const struct target *target = &context->target;
	const char *winner = options->pids.len ? "-p" : options->tids.len ? "-t" : "the command";
	const char *hint = target->on_exec ? "; to time a wider run, use --duration" : "";

	if (target->kind == TARGET_TASKS && options->cpus)
		output_warn(context->output, "-C is ignored: %s is watched on every CPU%s", winner,
			    hint);
	if (target->kind == TARGET_TASKS && options->cgroups)
		output_warn(context->output, "--cgroups is ignored: only %s is watched%s", winner,
			    hint);
	if (options->pids.len && options->tids.len)
		output_warn(context->output, "-t is ignored: only -p is watched");
	if (options->ptrace && !target->ptrace)
		output_warn(
			context->output,
			"--ptrace is ignored: it follows -p or a command, without --no-inherit");
	if (options->pause && target->kind != TARGET_TASKS)
		output_warn(context->output, "--pause is ignored: it needs -p or -t");
}

/* A server's workers are there before kscope is, and its master alone looks idle. */
static void warn_of_unwatched(struct context *context)
{
	__cleanup(writer_free) struct writer ids = {};
	struct target *target = &context->target;
	size_t count;

	target_find_unwatched(target);
	count = target->unwatched.len;
	if (!count)
		return;
	vec_for_each(pid, &target->pids)
		writer_printf(&ids, "%s%d", ids.len ? "," : "-p ", *pid);
	vec_for_each(pid, &target->unwatched)
		writer_printf(&ids, ",%d", *pid);
	output_warn(context->output,
		    "%zu child process%s from before the run %s not watched; for all, give %s",
		    count, count == 1 ? "" : "es", count == 1 ? "is" : "are",
		    count <= MAX_LISTED_CHILDREN ? writer_text(&ids) : "each id, or --cgroups");
}

int tasks_resolve(struct tasks *tasks, const struct cmdline *cmdline, const sigset_t *signal_mask,
		  struct error *err)
{
	const struct common_options *options = &cmdline->options;
	struct launch_options launch = {
		.argv = (char *const *)cmdline->command.at,
		.signal_mask = signal_mask,
		.stdout_to_stderr = options->output.format == FORMAT_JSON && !options->output.path,
		.no_stdin = options->markers,
	};
	int r = cmdline->command.len ? launch_fork(&tasks->launch, &launch, err) : 0;

	tasks->context->launch = &tasks->launch;
	tasks->context->machine->target = &tasks->context->target;
	tasks->context->machine->program = cmdline->command.len ? cmdline->command.at[0] : NULL;
	tasks->has_script = cmdline->monitor->skeleton;
	tasks->outlast_command = cmdline->monitor->flags & MONITOR_OUTLASTS;
	if (r == 0)
		r = target_resolve(&tasks->context->target, &options->target, tasks->launch.pid,
				   err);
	if (r < 0)
		return r;
	warn_of_ignored(&options->target, tasks->context);
	warn_of_unwatched(tasks->context);
	return 0;
}

static void poll_target(struct timer *timer, u64 periods)
{
	struct tasks *tasks = container_of(timer, struct tasks, poll);

	if (!device_has_tasks(tasks->device))
		context_stop(tasks->context, "exited");
}

/* The processes that were named have exited, but children that were followed may live on. */
static void wait_for_the_rest(struct tasks *tasks)
{
	timer_start(&tasks->poll, POLL_NS);
	poll_target(&tasks->poll, 1);
}

static void task_born(void *arg, struct thread thread)
{
	device_clone(((struct tasks *)arg)->device, thread);
}

static void task_gone(void *arg, pid_t tid)
{
	device_close_clone(((struct tasks *)arg)->device, tid);
}

/* A word that was meant for an option becomes the command. */
static void explain_stray_word(const char *word, struct error *err)
{
	if (streq(word, "dwarf") || streq(word, "fp"))
		error_append(err, "; for stacks, write --user-callchain=%s", word);
	else if (strchr(word, ':'))
		error_append(err, "; if it is an event, put a comma before it");
	else if (!word[strspn(word, "0123456789")])
		error_append(err, "; for a process, write -p %s", word);
	else
		explain_sample_file(word, err);
}

/* Many commands leave something running, but whoever gave --duration expected to watch it. */
static void mention_daemon(struct tasks *tasks)
{
	struct context *context = tasks->context;

	if (!context->deadline_ns && !output_shows_hints(context->output))
		return;
	if (context->target.on_exec && context->target.follow && device_has_tasks(tasks->device))
		(context->deadline_ns ? output_warn : output_hint)(
			context->output,
			"the run ends with the command, which has left processes running; watch "
			"those with -p, or keep them in the foreground");
}

static void task_reaped(void *arg, pid_t pid, int wait_status)
{
	__autoerror struct error err = {};
	struct tasks *tasks = arg;
	const struct target *target = &tasks->context->target;

	if (pid != tasks->launch.pid)
		return;
	if (launch_exited(&tasks->launch, wait_status, &err) < 0) {
		explain_stray_word(tasks->launch.name, &err);
		context_fail(tasks->context, &err);
	} else if (!target->on_exec || !(target->ptrace || tasks->outlast_command)) {
		mention_daemon(tasks);
		context_stop(tasks->context, "exited");
	} else if (!target->ptrace) {
		wait_for_the_rest(tasks);
	}
}

static pid_t wait_for_next(const struct tasks *tasks, int *status)
{
	if (tasks->tracer || !tasks->has_script)
		return tracer_wait(status);
	if (!tasks->launch.pid || tasks->launch.exited)
		return 0;
	return waitpid(tasks->launch.pid, status, WNOHANG | __WALL);
}

void tasks_reap(struct tasks *tasks)
{
	u64 until_ns = monotonic_ns() + REAP_BUDGET_NS;
	int status;
	pid_t pid;

	while ((pid = wait_for_next(tasks, &status)) > 0) {
		if (tasks->tracer)
			tracer_handle(tasks->tracer, pid, status);
		else if (WIFSTOPPED(status)) /* by its own PTRACE_TRACEME */
			tracer_detach(pid, status);
		else
			task_reaped(tasks, pid, status);
		if (monotonic_ns() > until_ns) {
			raise(SIGCHLD);
			break;
		}
	}
	if (tasks->context->target.ptrace && !tracer_count(tasks->tracer))
		context_stop(tasks->context, "exited");
}

static void process_exited(struct watch *watch)
{
	struct tasks *tasks = container_of(watch, struct exit_watch, watch)->tasks;

	watch_remove(watch);
	if (!--tasks->running)
		wait_for_the_rest(tasks);
}

/* A pidfd costs nothing while its process lives; single threads have to be polled. */
static int watch_exits(struct tasks *tasks, struct error *err)
{
	struct context *context = tasks->context;
	const pid_vec *pids = &context->target.pids;
	int r = timer_open(&tasks->poll, &context->loop, poll_target, err);

	if (r < 0 || !context->target.follow || context->target.on_exec)
		return r;
	tasks->exits = xcalloc(pids->len, sizeof(*tasks->exits));
	vec_for_each(pid, pids) {
		struct exit_watch *exit = &tasks->exits[tasks->nr_exits++];

		exit->tasks = tasks;
		r = watch_adopt(&exit->watch, &context->loop, pidfd_open(*pid, 0), process_exited);
		if (r < 0)
			return error_system(err, r, "cannot watch process %d: %s", *pid,
					    strerror(-r));
		tasks->running++;
	}
	return 0;
}

static int hold_target(void *arg, struct error *err)
{
	struct tracer_hooks hooks = { task_born, task_gone, task_reaped, .arg = arg };
	struct tasks *tasks = arg;
	size_t skipped = 0;
	int r = tracer_pause(&tasks->context->target, &hooks, &tasks->tracer, &skipped, err);

	if (r == 0 && skipped)
		output_gap(
			tasks->context->output,
			"%zu threads could not be ptraced, so the tasks that they create are missed; "
			"leave out --ptrace",
			skipped);
	return r;
}

static int get_past_set_uid(struct tasks *tasks, struct error *err)
{
	__autofree char *path = probe_find_command(tasks->launch.name);
	struct stat status;
	int r = guarded_stat(path, &status) < 0 ? 0 :
						  launch_change_ids(&tasks->launch, &status, err);

	tasks->context->target.loaded = tasks->launch.loaded;
	return r;
}

int tasks_watch(struct tasks *tasks, struct device *device, bool pause, struct error *err)
{
	struct context *context = tasks->context;
	struct target *target = &context->target;

	tasks->device = device;
	if (target->kind != TARGET_TASKS)
		return 0;
	if (target->on_exec) {
		int r = get_past_set_uid(tasks, err);

		if (r < 0)
			return r;
	}
	target->paused = target->ptrace || (pause && !target->on_exec);
	context->hold_target = target->paused ? hold_target : NULL;
	context->hold_arg = tasks;
	/* Only the tracer knows of a child that is still held at its birth. */
	return target->ptrace ? 0 : watch_exits(tasks, err);
}

static bool program_loaded(void *arg, pid_t pid)
{
	return device_program_loaded(((struct tasks *)arg)->device, pid);
}

void tasks_release(struct tasks *tasks)
{
	const struct tracer_hooks hooks = {
		.born = task_born,
		.gone = task_gone,
		.reaped = task_reaped,
		.loaded = program_loaded,
		.arg = tasks,
	};

	if (!tasks->tracer && device_follows_programs(tasks->device))
		tasks->tracer =
			tracer_follow_programs(&tasks->context->target, tasks->launch.pid, &hooks);
	if (tasks->tracer)
		tracer_resume(tasks->tracer);
	launch_release(&tasks->launch);
	/* If the target went before it was seized, no SIGCHLD will say so. */
	if (tasks->context->target.ptrace)
		tasks_reap(tasks);
	else if (!tasks->running && !tasks->context->target.on_exec)
		timer_start(&tasks->poll, POLL_NS);
}

void tasks_dump(const struct tasks *tasks, struct writer *out)
{
	__autovec pid_vec tids = {};

	if (tasks->launch.pid)
		writer_printf(out, "workload: pid %d\n", tasks->launch.pid);
	if (tasks->tracer)
		tracer_list(tasks->tracer, &tids);
	if (tids.len) {
		writer_string(out, "ptraced: ");
		write_ranges(out, &tids);
	}
}

void tasks_close(struct tasks *tasks)
{
	bool all_detached = true;

	if (tasks->tracer) {
		__autovec pid_vec tids = {};

		/* What the command started ends with it. A tracee's id cannot have been reused. */
		if (tasks->context->target.on_exec && tasks->context->target.ptrace)
			tracer_list(tasks->tracer, &tids);
		vec_for_each(tid, &tids)
			kill(*tid, SIGTERM);
		all_detached = tracer_free(TAKE(tasks->tracer));
	}
	launch_end(&tasks->launch);
	if (!all_detached)
		tracer_detach_later();
	for (size_t i = 0; i < tasks->nr_exits; i++)
		watch_remove(&tasks->exits[i].watch);
	free(TAKE(tasks->exits));
	tasks->nr_exits = 0;
	timer_close(&tasks->poll);
}
