// SPDX-License-Identifier: GPL-2.0-only
#include "core/contents.h"

#include <inttypes.h>

#include "cli/cmdline.h"
#include "core/files.h"
#include "event/machine.h"
#include "probe/probe.h"
#include "report/report.h"
#include "source/replay/replay.h"
#include "target/cpus.h"
#include "target/target.h"

#define COUNTED_MAX 65536
#define LISTED_MAX 10

struct share {
	u64 id, samples;
	char name[COMM_BYTES];
};

struct contents {
	struct context context;
	struct report *report;
	struct hash processes, cgroups; /* of struct share */
	u64 start_ns;
};

static struct share *count(struct hash *shares, u64 id)
{
	struct share *share =
		shares->len < COUNTED_MAX ? hash_insert(shares, &id) : hash_find(shares, &id);

	if (share) {
		share->id = id;
		share->samples++;
	}
	return share;
}

static void take_sample(void *arg, const struct sample *sample)
{
	struct contents *contents = arg;
	struct comms *comms = contents->context.machine->comms;
	struct share *process;

	if (sample->kind != SAMPLE_HIT)
		return;
	process = sample->pid >= 0 ? count(&contents->processes, sample->pid) : NULL;
	if (process && (!process->name[0] || sample->tid == sample->pid))
		memcpy(process->name, comms_get(comms, sample->tid, -1), COMM_BYTES);
	if (sample->cgroup)
		count(&contents->cgroups, sample->cgroup);
}

static void begin(void *arg)
{
	struct contents *contents = arg;

	contents->start_ns = contents->context.clock.held_ns;
}

static u64 pass_time(void *arg, u64 now_ns)
{
	return UINT64_MAX;
}

static void ignore_tick(void *arg, const struct tick *tick)
{
}

static void add_line(struct report *report, const char *key, const char *value)
{
	if (!value)
		return;
	report_text(report, key);
	report_text(report, value);
}

static char *describe_target(const struct target *target)
{
	const pid_vec *ids = target->pids.len ? &target->pids : &target->tids;
	struct writer text = {};

	vec_for_each(id, ids)
		writer_printf(&text, "%s%d",
			      text.len	       ? "," :
			      target->pids.len ? "process " :
						 "thread ",
			      *id);
	vec_for_each(cgroup, &target->cgroups)
		writer_printf(&text, "%s%s", text.len ? "," : "cgroup ", cgroup->path);
	writer_string(&text, target->follow ? " and new tasks" : text.len ? "" : "all tasks");
	writer_string(&text, ", on CPUs ");
	write_cpus(&text, target->cpus);
	text.len--;
	writer_text(&text);
	return text.buf;
}

static void report_file(struct contents *contents)
{
	struct context *context = &contents->context;
	const struct input *input = replay_input(context->replay);
	const struct event_clock *clock = &context->clock;
	u64 first = event_clock_stamp(clock, contents->start_ns);
	u64 last = event_clock_stamp(clock, clock->held_ns);
	__autofree char *target = describe_target(&input->target);
	__autofree char *lost = xasprintf("%" PRIu64, replay_lost(context->replay));
	__autofree char *length =
		xasprintf("%.3f s", (double)(clock->held_ns - contents->start_ns) / NSEC_PER_SEC);
	__autofree char *stamps =
		xasprintf("@%.6f to @%.6f, on the %s clock", (double)first / NSEC_PER_SEC,
			  (double)last / NSEC_PER_SEC, event_clock_name(clock));
	__cleanup(writer_free) struct writer began = {};
	struct report *report = contents->report;

	write_wall_time(&began, event_clock_wall(clock, contents->start_ns));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "property", "PROPERTY"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "value", "VALUE"));
	add_line(report, "kind", input->ops->name);
	add_line(report, "run", machine_about(context->machine, "title"));
	add_line(report, "target", target);
	add_line(report, "host", machine_about(context->machine, "host"));
	add_line(report, "kernel", machine_about(context->machine, "kernel"));
	add_line(report, "machine", machine_about(context->machine, "machine"));
	add_line(report, "began", clock->to_wall_ns ? writer_text(&began) : NULL);
	add_line(report, "length", length);
	add_line(report, "stamps", stamps);
	add_line(report, "lost", lost);
}

static const char *describe_stacks(const struct stack_request *stack)
{
	bool user = stack->user != UNWIND_NONE || stack->script;

	return stack->kernel ? user ? "kernel+user" : "kernel" : user ? "user" : NULL;
}

/* A profiler's own probes that share a tag are one event in a replay. */
static u64 count_samples(const struct stored *stored, const struct stored_event *event)
{
	u64 samples = 0;

	if (!event->tag || !event->format)
		return event->nr_samples;
	vec_for_each(other, &stored->events)
		if ((*other)->tag == event->tag && (*other)->format)
			samples += (*other)->nr_samples;
	return samples;
}

static void report_events(struct report *report, struct machine *machine)
{
	const struct stored *stored = machine->stored;
	bool has_own_probes = false;

	vec_for_each(event, &stored->events)
		has_own_probes |= (*event)->tag && facts_saved(machine->facts, PROBE_ABOUT_FACT,
							       (*event)->tag, NULL);
	report_table(report, "events", NULL);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "event", "EVENT"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "samples", "SAMPLES"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "stacks", "STACKS"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "filter", "FILTER"));
	if (has_own_probes)
		report_column(report, LABEL_COLUMN(COLUMN_TEXT, "probes", "PROBES"));
	vec_for_each(each, &stored->events) {
		const struct stored_event *event = *each;

		if (event->tag && event->format && stored_find_tagged(stored, event->tag) != event)
			continue;
		report_text(report, stored_label(event));
		report_unsigned(report, count_samples(stored, event));
		report_text(report, describe_stacks(&event->stack));
		report_text(report, event->filter);
		if (has_own_probes)
			report_text(report, facts_saved(machine->facts, PROBE_ABOUT_FACT,
							event->tag, NULL));
	}
}

static int most_first(const void *a, const void *b)
{
	const struct share *left = a, *right = b;

	return COMPARE(right->samples, left->samples) ?: COMPARE(left->id, right->id);
}

static void report_shares(struct contents *contents, const struct hash *table)
{
	bool cgroups = table == &contents->cgroups;
	const char *name = cgroups ? "cgroups" : "processes";
	__autofree char *caption =
		xasprintf("The %d of %zu %s with the most samples", LISTED_MAX, table->len, name);
	__autovec VEC(struct share) shares = {};
	struct report *report = contents->report;
	const struct share *share;

	hash_for_each(share, table)
		vec_push(&shares, *share);
	vec_sort(&shares, most_first);
	report_table(report, name, shares.len > LISTED_MAX ? caption : NULL);
	report_column(report, cgroups ? KEY_COLUMN(COLUMN_TEXT, "cgroup", "CGROUP") :
					KEY_COLUMN(COLUMN_INTEGER, "pid", "PID"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "samples", "SAMPLES"));
	if (!cgroups)
		report_column(report, LABEL_COLUMN(COLUMN_TEXT, "comm", "COMM"));
	for (share = shares.at; share && share < shares.at + MIN(shares.len, LISTED_MAX); share++) {
		if (cgroups)
			report_text(report,
				    machine_cgroup_path(contents->context.machine, share->id) ?:
					    "(gone)");
		else
			report_unsigned(report, share->id);
		report_unsigned(report, share->samples);
		if (!cgroups)
			report_text(report, share->name);
	}
}

/* The only sure way to know is to try. Nothing is started. -ENOENT if the file lacks something. */
static int try_profiler(const struct context *context, const struct monitor *monitor)
{
	__cleanup(cmdline_freep) struct cmdline *cmdline = cmdline_new(monitor);
	__autoerror struct error err = {};
	struct exporting exporting = {};
	struct context trial = *context;
	struct device *device;
	int r;

	trial.exporting = &exporting;
	trial.target.cpus = perf_cpu_map__get(context->target.cpus);
	trial.target.chosen = NULL;
	r = device_prepare(&trial, cmdline, &device, &err) ?: device_open(device, &err);
	device_free(device);
	perf_cpu_map__put(trial.target.cpus);
	return r;
}

static void report_profilers(struct contents *contents)
{
	struct context *context = &contents->context;
	struct output *output = context->output, silent = { .text = &silent.results };
	struct report *report = contents->report;
	bool has_formats = false;

	vec_for_each(event, &context->machine->stored->events)
		has_formats |= (*event)->format && !(*event)->counted;
	report_table(report, "profilers", "It can feed these, as in: kscope PROFILER --input FILE");
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "profiler", "PROFILER"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "needs", "NEEDS"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "summary", "SUMMARY"));
	context->output = &silent;
	monitor_for_each(monitor) {
		int r = monitor->run || monitor->min_words ? -EINVAL :
							     try_profiler(context, monitor);
		bool takes_any = has_formats && monitor->flags & MONITOR_EVENTS && r != -ENOENT;
		bool as_it_is = r == 0;
		u64 period_ns;

		if (!as_it_is && !takes_any &&
		    !replay_had_device(context->replay, 0, monitor->name, &period_ns))
			continue;
		report_text(report, monitor->name);
		report_text(report, as_it_is	       ? NULL :
				    monitor->min_words ? monitor->words_hint :
							 "options");
		report_text(report, monitor->summary);
	}
	context->output = output;
	writer_free(&silent.results);
	writer_free(&silent.messages);
	string_vec_free(&silent.gaps);
}

static int read_all(struct contents *contents, struct cmdline *cmdline, struct error *err)
{
	const struct replay_hooks hooks = {
		.begin = begin,
		.pass_time = pass_time,
		.tick = ignore_tick,
		.sample = take_sample,
		.arg = contents,
	};
	struct context *context = &contents->context;
	int r = loop_open(&context->loop, err) ?: files_open_input(context, cmdline, err);

	r = r ?: replay_start(context->replay, &hooks, err);
	if (r < 0)
		return r;
	while (!context->stop)
		loop_step(&context->loop);
	replay_finish(context->replay);
	if (!context->failure.text)
		return 0;
	error_set(err, context->failure.status, "%s", context->failure.text);
	return -EIO;
}

int contents_report(struct cmdline *cmdline, struct output *output, struct error *err)
{
	struct contents contents = { .context.output = output };
	struct context *context = &contents.context;
	int r;

	if (cmdline->options.exports.len || cmdline->options.recording ||
	    cmdline->options.flame_graph)
		return error_usage(err,
				   "name a profiler to export with, as in kscope record --input %s",
				   cmdline->options.input);
	context->machine = machine_new(output->text);
	hash_init(&contents.processes, sizeof(u64), sizeof(struct share));
	hash_init(&contents.cgroups, sizeof(u64), sizeof(struct share));
	r = read_all(&contents, cmdline, err);
	if (r == 0) {
		contents.report = report_new(output, "file");
		report_begin(contents.report,
			     &(struct report_period){ .last = true, .no_heading = true });
		report_file(&contents);
		report_events(contents.report, context->machine);
		report_shares(&contents, &contents.processes);
		report_shares(&contents, &contents.cgroups);
		report_profilers(&contents);
		report_end(contents.report);
		report_free(contents.report);
		output_summary(output, &(struct summary){ "ring", .stop = context->stop });
	}
	files_close(context);
	loop_close(&context->loop);
	target_free(&context->target);
	machine_free(context->machine);
	error_clear(&context->failure);
	hash_free(&contents.processes);
	hash_free(&contents.cgroups);
	return r;
}
