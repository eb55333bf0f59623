// SPDX-License-Identifier: GPL-2.0-only
#include "core/files.h"

#include <inttypes.h>

#include <kscope/files.h>
#include "cli/cmdline.h"
#include "event/machine.h"
#include "perf/libperf.h"
#include "perf/ring.h"
#include "source/recording/recorder.h"
#include "source/replay/replay.h"
#include "target/target.h"

static void apply_clock_options(struct context *context, const struct common_options *options)
{
	const char *asked = options->tsc ? "tsc" : options->monotonic ? "monotonic" : NULL;

	if (asked && !streq(asked, event_clock_name(&context->clock)))
		output_warn(context->output, "--%s is ignored: %s has the %s clock", asked,
			    context->machine->stored->path, event_clock_name(&context->clock));
	if (options->clock_offset && options->clock_offset != context->clock.stamp_offset)
		output_warn(context->output, "--clock-offset is ignored: %s keeps its own stamps",
			    context->machine->stored->path);
}

int files_open_input(struct context *context, struct cmdline *cmdline, struct error *err)
{
	int r = replay_open(context, &cmdline->options, &context->replay, err);
	u64 period_ns, interval_ns;

	if (r < 0)
		return r;
	apply_clock_options(context, &cmdline->options);
	cmdline->options.sampling.frequency_given = cmdline_gave(cmdline, "freq");
	interval_ns = strtoull(machine_about(context->machine, "interval") ?: "0", NULL, 10);
	if (cmdline->monitor && !cmdline_gave(cmdline, "interval") &&
	    replay_had_device(context->replay, 0, cmdline->monitor->name, &period_ns) &&
	    (!interval_ns || (interval_ns >= NSEC_PER_MSEC && interval_ns <= INT64_MAX)))
		cmdline->options.interval_ns = interval_ns;
	return 0;
}

int files_with_machine(const struct cmdline *cmdline, struct output *output,
		       int (*use)(struct machine *machine, const struct cmdline *cmdline,
				  struct output *output, struct error *err),
		       struct error *err)
{
	struct context context = { .output = output, .machine = machine_new(output->text) };
	int r = cmdline->options.input ?
			replay_open(&context, &cmdline->options, &context.replay, err) :
			0;

	r = r ?: use(context.machine, cmdline, output, err);
	files_close(&context);
	target_free(&context.target);
	machine_free(context.machine);
	return r;
}

/* A kernel may be built without CONFIG_CGROUP_PERF. */
static bool kernel_tells_cgroups(void)
{
	struct perf_event_attr attr;

	ring_init_attr(&attr, false);
	attr.exclude_kernel = true;
	attr.sample_type |= PERF_SAMPLE_CGROUP;
	return libperf_try(&attr) == 0;
}

int files_open_recording(struct context *context, const struct cmdline *cmdline, struct error *err)
{
	__autofree char *title = exporting_title(cmdline, context->machine);
	__autofree char *interval = xasprintf("%" PRIu64, cmdline->options.interval_ns);
	__autofree char *duration = xasprintf("%" PRIu64, cmdline->options.duration_ns);
	int r = recorder_open(context, cmdline->options.recording, &context->recorder, err);

	context->wants_cgroups = context->replay ? replay_input(context->replay)->has_cgroups :
						   kernel_tells_cgroups();
	recorder_describe(context->recorder, "title", title);
	recorder_describe(context->recorder, "interval", interval);
	recorder_describe(context->recorder, "duration", duration);
	recorder_describe(context->recorder, "cgroups", context->wants_cgroups ? "yes" : NULL);
	return r;
}

int files_check_overlap(const struct context *context, struct error *err)
{
	const struct input *input = context->replay ? replay_input(context->replay) : NULL;
	const struct outfile *recording =
		context->recorder ? recorder_file(context->recorder) : NULL;
	const struct exports *exports = context->exporting->exports;
	int results = context->output->results.fd;

	if (input && (same_regular_file(input->fd, results) ||
		      (recording && outfile_replaces(recording, input->fd)) ||
		      (exports && exports_replace(exports, input->fd))))
		return error_usage(err, "%s is being read; write to another file",
				   input->stored.path);
	if (recording && outfile_replaces(recording, results))
		return error_usage(err,
				   "the recording would replace the text that goes to %s; give "
				   "that another file",
				   recording->path);
	return 0;
}

static void begin(void *device)
{
	device_enable(device);
}

static u64 pass_time(void *device, u64 now_ns)
{
	return device_pass_time(device, now_ns);
}

static void take_tick(void *device, const struct tick *tick)
{
	device_replay_tick(device, tick);
}

int files_play(struct context *context, struct device *device, struct error *err)
{
	return replay_start(context->replay,
			    &(struct replay_hooks){ begin, pass_time, take_tick, .arg = device },
			    err);
}

void files_finish_recording(struct context *context, struct device *device, const char *stop)
{
	__cleanup(string_vec_free) string_vec written = {};
	__autoerror struct error err = {};

	if (!context->recorder || context_has_no_result(context))
		return;
	device_record_stop(device, stop);
	if (recorder_finish(context->recorder, &written, &err) < 0 && !context->failure.text)
		context_fail(context, &err);
	output_files(context->output, &written);
	recorder_free(TAKE(context->recorder));
}

void files_close(struct context *context)
{
	recorder_free(TAKE(context->recorder));
	replay_free(TAKE(context->replay));
}
