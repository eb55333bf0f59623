// SPDX-License-Identifier: GPL-2.0-only
#include "core/dispatcher.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "base/signals.h"
#include "base/spool.h"
#include "core/descriptors.h"
#include "expr/shell.h"
#include "http/agent.h"
#include "core/files.h"
#include "core/markers.h"
#include "core/self_usage.h"
#include "http/serve.h"
#include "core/stack_gaps.h"
#include "core/stamps.h"
#include "core/tasks.h"
#include "core/upkeep.h"
#include "perf/closer.h"
#include "report/keyboard.h"
#include "source/replay/replay.h"
#include "target/proc.h"
#include "core/monitor.h"
#include "stack/stacks.h"
#include "event/machine.h"
#include "target/target.h"

#define READER_POLL_MS 10
/* kscope's own sleeping and waking are events, which would wake it again without end. */
#define EAGER_REST_MS 1
#define PROGRESS_NS (250 * NSEC_PER_MSEC)

struct dispatcher {
	struct cmdline *cmdline;
	struct context context;
	struct exporting exporting;
	struct device *device;
	struct tasks tasks;
	struct markers markers;
	struct keyboard keyboard;
	struct agent *agent;
	struct kvmclock *kvmclock;

	struct watch signals, reader;
	struct timer duration, usage_timer, progress;
	u64 started_ns, interrupts_until_ns;
	struct self_usage usage;
};

static void dump(struct dispatcher *dispatcher)
{
	struct writer *out = dispatcher->context.output->text;

	context_drain(&dispatcher->context);
	self_usage_write(&dispatcher->usage, out);
	device_dump(dispatcher->device, out);
	tasks_dump(&dispatcher->tasks, out);
	self_usage_write_heap(out);
	if (dispatcher->context.machine->stacks)
		stacks_describe(dispatcher->context.machine->stacks, out);
}

static bool is_recorder(const struct dispatcher *dispatcher)
{
	const struct monitor *monitor = dispatcher->cmdline->monitor;

	return monitor->default_export && !monitor_makes_timeline(monitor);
}

static void signal_ready(struct watch *watch)
{
	struct dispatcher *dispatcher = container_of(watch, struct dispatcher, signals);
	struct output *output = dispatcher->context.output;
	const struct launch *launch = &dispatcher->tasks.launch;
	struct signalfd_siginfo info;

	if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
		return;
	/* The terminal gave the command one too, and how it takes that is part of the recording. */
	if (info.ssi_signo == SIGINT && is_recorder(dispatcher) && launch->pid &&
	    dispatcher->context.target.on_exec && !launch->exited) {
		dispatcher->interrupts_until_ns =
			monotonic_ns() + SIGNAL_PATIENCE_MS * NSEC_PER_MSEC;
		return;
	}
	switch (info.ssi_signo) {
	case SIGCHLD:
		tasks_reap(&dispatcher->tasks);
		break;
	case SIGUSR1:
		output_reopen(output);
		device_statistics(dispatcher->device);
		break;
	case SIGUSR2:
		dump(dispatcher);
		break;
	case SIGWINCH:
		output_measure_terminal(output);
		device_redraw(dispatcher->device);
		break;
	default:
		ending_signal_taken();
		context_stop(&dispatcher->context, "interrupted");
	}
}

/* Leaves the mask that kscope was started with in @original. */
static int open_signals(struct dispatcher *dispatcher, sigset_t *original, struct error *err)
{
	static const int others[] = { SIGUSR1, SIGUSR2, SIGWINCH, SIGCHLD };
	sigset_t set = ending_signals();
	int r;

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		sigaddset(&set, others[i]);
	/* If it was ignored, the kernel would reap the command and its status with it. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, original);

	r = watch_adopt(&dispatcher->signals, &dispatcher->context.loop,
			signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC), signal_ready);
	if (r < 0)
		return error_system(err, r, "cannot watch for signals: %s", strerror(-r));
	return 0;
}

static void duration_over(struct timer *timer, u64 periods)
{
	context_stop(&container_of(timer, struct dispatcher, duration)->context, "duration");
}

static void usage_due(struct timer *timer, u64 periods)
{
	struct dispatcher *dispatcher = container_of(timer, struct dispatcher, usage_timer);

	self_usage_write(&dispatcher->usage, dispatcher->context.output->text);
}

static void progress_due(struct timer *timer, u64 periods)
{
	struct dispatcher *dispatcher = container_of(timer, struct dispatcher, progress);
	__autofree char *text = xasprintf("recording: %" PRIu64 " s, %" PRIu64 " samples",
					  (monotonic_ns() - dispatcher->started_ns) / NSEC_PER_SEC,
					  device_events(dispatcher->device));

	output_progress(dispatcher->context.output, text);
}

static void reader_gone(struct watch *watch)
{
	context_stop(&container_of(watch, struct dispatcher, reader)->context, "interrupted");
}

static void quit_typed(struct keyboard *keyboard)
{
	ending_signal_taken();
	context_stop(&container_of(keyboard, struct dispatcher, keyboard)->context, "interrupted");
}

/* What is to be watched: a file, or this machine. */
static int open_subject(struct dispatcher *dispatcher, struct error *err)
{
	struct cmdline *cmdline = dispatcher->cmdline;
	struct context *context = &dispatcher->context;
	sigset_t original_mask;
	int r = descriptors_check_spare(err) ?: loop_open(&context->loop, err);

	r = r ?: open_signals(dispatcher, &original_mask, err);
	if (cmdline->options.input)
		return r ?: files_open_input(context, cmdline, err);
	r = r ?: proc_check_namespaces(err);
	context->clock.monotonic = cmdline->options.monotonic || perf_clock_is_coarse();
	return r ?: tasks_resolve(&dispatcher->tasks, cmdline, &original_mask, err);
}

static int open_all(struct dispatcher *dispatcher, struct error *err)
{
	const struct cmdline *cmdline = dispatcher->cmdline;
	const struct common_options *options = &cmdline->options;
	struct context *context = &dispatcher->context;
	bool live = !options->input;
	int r = open_subject(dispatcher, err);

	if (r == 0 && options->recording)
		r = files_open_recording(context, cmdline, err);
	if (r < 0)
		return r;

	/* Only now, so that the command keeps the limit that it would have had. */
	descriptors_raise_limit();
	/* Each reading of the kernel's BTF takes twice its size: more than all the rest of kscope. */
	self_usage_set_frugal(true);
	r = device_prepare(context, cmdline, &dispatcher->device, err);
	if (r == 0 && live)
		r = stamps_open(context, options, &dispatcher->kvmclock, err);
	if (r == 0)
		r = exporting_open(context->exporting, cmdline, context->machine, context->output, err) ?:
			    files_check_overlap(context, err);
	if (r == 0)
		r = agent_open(context, cmdline, dispatcher->device, &dispatcher->agent, err);
	if (r == 0 && live && is_recorder(dispatcher) && context->output->progress_columns)
		r = timer_open(&dispatcher->progress, &context->loop, progress_due, err);
	if (r == 0 && live && options->duration_ns)
		r = timer_open(&dispatcher->duration, &context->loop, duration_over, err);
	if (r == 0 && options->usage_self_ns)
		r = timer_open(&dispatcher->usage_timer, &context->loop, usage_due, err);
	if (r == 0 && live)
		r = tasks_watch(&dispatcher->tasks, dispatcher->device, options->target.pause, err);
	if (r == 0)
		r = device_open(dispatcher->device, err);
	if (r == 0 && context->target.ptrace)
		r = context_hold_target(context, err);
	self_usage_set_frugal(false);
	return r ?: descriptors_check_spare(err);
}

static int start(struct dispatcher *dispatcher, struct error *err)
{
	const struct common_options *options = &dispatcher->cmdline->options;
	struct context *context = &dispatcher->context;

	/* A pipe polls as an error once its reader is gone, so `| head` ends even a quiet run. */
	watch_add(&dispatcher->reader, &context->loop, context->output->results.fd, 0, reader_gone);
	timer_start(&dispatcher->usage_timer, options->usage_self_ns);
	if (context->replay)
		return files_play(context, dispatcher->device, err);
	if (options->markers || (!dispatcher->cmdline->command.len && !isatty(STDIN_FILENO)))
		markers_open(&dispatcher->markers, context, dispatcher->device);
	else if (dispatcher->cmdline->monitor->flags & MONITOR_SCREEN &&
		 !dispatcher->cmdline->command.len)
		keyboard_open(&dispatcher->keyboard, &context->loop, context->output, quit_typed);

	dispatcher->started_ns = monotonic_ns();
	if (options->duration_ns)
		context->deadline_ns = dispatcher->started_ns + options->duration_ns;
	device_enable(dispatcher->device);
	timer_start(&dispatcher->duration, options->duration_ns);
	timer_start(&dispatcher->progress, PROGRESS_NS);
	agent_announce(dispatcher->agent);
	/* What kscope has to say comes before anything that the command prints. */
	output_flush(context->output);
	/* But a target that is held must not wait for the reader. It may be the reader. */
	if (!context->target.paused || context->target.on_exec)
		writer_sync(&context->output->results);
	tasks_release(&dispatcher->tasks);
	return 0;
}

/*
 * While the reader is behind, serve only what must not wait for it: signals, and with them ptrace
 * stops, and --duration. The kernel counts what the rings cannot hold, and intervals merge.
 */
static void wait_for_reader(struct dispatcher *dispatcher)
{
	struct context *context = &dispatcher->context;

	if (poll(&(struct pollfd){ dispatcher->signals.fd, POLLIN }, 1, READER_POLL_MS) > 0)
		signal_ready(&dispatcher->signals);
	if (context->deadline_ns && monotonic_ns() >= context->deadline_ns)
		context_stop(context, "duration");
	context_drain(context);
}

static void run(struct dispatcher *dispatcher)
{
	struct context *context = &dispatcher->context;

	/* A replay loses no samples by waiting for a slow disk or a download. */
	upkeep_set_flowing(context, !context->replay);
	while (!context->stop) {
		if (spool_congested(context->order.output))
			wait_for_reader(dispatcher);
		else
			loop_step(&context->loop);
		context_stop(context, device_reap(dispatcher->device));
		output_flush(context->output);
		if (output_broken(context->output))
			context_stop(context, "error");
		upkeep(context, dispatcher->device);
		closer_tend(context->machine->closer);
		if (context->woken_eagerly)
			poll(&(struct pollfd){ dispatcher->signals.fd, POLLIN }, 1, EAGER_REST_MS);
		context->woken_eagerly = false;
	}
	upkeep_set_flowing(context, false);
	/* A Ctrl-C that was left to the command has ended the run after all. */
	if (monotonic_ns() < dispatcher->interrupts_until_ns)
		ending_signal_taken();
}

/* Returns the exit status, or fails as the run did. */
static int finish(struct dispatcher *dispatcher, struct error *err)
{
	struct context *context = &dispatcher->context;
	const struct launch *launch = &dispatcher->tasks.launch;
	bool command_decides =
		launch->exited && (streq(context->stop, "exited") || is_recorder(dispatcher));
	int status = command_decides ? launch->status : 0;
	struct summary summary = {};

	if (dispatcher->progress.watch.loop)
		output_progress(context->output, "");
	output_flush(context->output);
	if (context->replay)
		replay_finish(context->replay);
	device_disable(dispatcher->device);
	context_drain(context);
	/* Release the target before waiting for the reader of the output. */
	tasks_close(&dispatcher->tasks);
	device_flush(dispatcher->device);
	/* The last flush may be what reaches -N. */
	summary.stop = device_reap(dispatcher->device) ?: context->stop;
	device_close(dispatcher->device, &summary);
	files_finish_recording(context, dispatcher->device, summary.stop);
	context_finish_stacks(context, &summary);
	if (context->machine->env.shell->abandoned)
		output_gap(context->output,
			   "the run was interrupted before %" PRIu64
			   " commands of system() had run",
			   context->machine->env.shell->abandoned);
	if (context->order.strict && context->order.late)
		output_notice(context->output, "fixed the times of %" PRIu64 " late events",
			      context->order.late);
	if (context->failure.text)
		summary.stop = "error";
	output_summary(context->output, &summary);

	if (!context->failure.text)
		return status;
	error_set(err, context->failure.status, "%s", context->failure.text);
	return -EIO;
}

static void close_all(struct dispatcher *dispatcher)
{
	struct context *context = &dispatcher->context;

	tasks_close(&dispatcher->tasks);
	markers_close(&dispatcher->markers);
	agent_free(dispatcher->agent);
	kvmclock_free(dispatcher->kvmclock);
	if (dispatcher->device)
		device_free(dispatcher->device);
	files_close(context);
	timer_close(&dispatcher->duration);
	timer_close(&dispatcher->usage_timer);
	timer_close(&dispatcher->progress);
	exporting_free(context->exporting);
	watch_remove(&dispatcher->signals);
	loop_close(&context->loop);
	order_free(&context->order);
	target_free(&context->target);
	machine_free(context->machine);
	error_clear(&context->failure);
}

int dispatcher_run(struct cmdline *cmdline, struct error *err)
{
	const struct common_options *options = &cmdline->options;
	struct dispatcher dispatcher = { .cmdline = cmdline, .usage = self_usage_now() };
	struct context *context = &dispatcher.context;
	__autoerror struct error ignored = {};
	int r = output_open(&options->output, &context->output, err), closed;

	if (r < 0)
		return r;
	context->output->shared = options->usage_self_ns || options->output.verbosity > 0;
	context->machine = machine_new(context->output->text);
	context->order.output = context->output->results.spool;
	context->program = cmdline->command.len ? cmdline->command.at[0] : NULL;
	context->has_exports = exporting_wanted(cmdline);
	context->lines_unwanted =
		options->output.format == FORMAT_TEXT &&
		(options->flame_graph ? !*options->flame_graph && options->interval_ns :
					context->has_exports);
	context->exporting = &dispatcher.exporting;
	dispatcher.tasks.context = context;

	r = open_all(&dispatcher, err) ?: start(&dispatcher, err);
	if (r == 0) {
		run(&dispatcher);
		keyboard_close(&dispatcher.keyboard);
		r = finish(&dispatcher, err);
	}
	close_all(&dispatcher);
	if (r >= 0 && context->exporting->served)
		r = serve_profile(context->exporting->served, context->output->text, err) ?: r;
	closed = output_close(context->output, r < 0 ? &ignored : err);
	return r >= 0 && closed < 0 ? closed : r;
}
