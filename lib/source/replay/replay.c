// SPDX-License-Identifier: GPL-2.0-only
/* Lets time pass as the file is read, and hands out what falls into the selected part. */
#include "source/replay/replay_private.h"

#include <inttypes.h>

#include "base/signals.h"
#include "event/kernel_names.h"
#include "source/file_time.h"
#include "target/facts.h"

#define EARLY_LOSSES_MAX 8192

static void give_up(struct replay *replay, struct error *err)
{
	replay->phase = REPLAY_OVER;
	replay->ended = replay->context->spoiled = true;
	if (!replay->context->failure.text)
		context_fail(replay->context, err);
}

static void tell_loss(struct replay_source *source, const struct loss *loss)
{
	const struct sink *sink = &source->request.sink;
	struct perf_cpu cpu;
	int i;

	perf_cpu_map__for_each_cpu(cpu, i, source->replay->context->target.cpus)
		if (loss->cpu == INPUT_ANY_CPU || loss->cpu == cpu.cpu)
			sink->loss(sink->arg, &(struct loss){ cpu.cpu, loss->from_ns, loss->to_ns,
							      loss->cpu_total });
}

static void deliver_loss(struct replay *replay, unsigned int device, const struct loss *loss,
			 u64 count)
{
	replay->lost += count;
	vec_for_each(source, &replay->sources) {
		vec_for_each(fed_by, &(*source)->devices) {
			(*source)->lost += *fed_by == device ? count : 0;
			if (*fed_by == device && loss)
				tell_loss(*source, loss);
		}
	}
}

static void begin(struct replay *replay)
{
	struct context *context = replay->context;

	if (replay->from_ns > replay->input.start_ns) {
		facts_expire(context->machine->facts);
		context->target.on_exec = context->target.loaded = false;
	}
	context->clock.held_ns = replay->from_ns;
	replay->phase = REPLAY_RUNNING;
	chosen_list_threads(replay);
	replay->hooks.begin(replay->hooks.arg);
	facts_expire(context->machine->facts);
	vec_for_each(early, &replay->early_losses)
		deliver_loss(replay, early->device, &early->loss, 0);
}

static void pass_time(struct replay *replay, u64 time_ns)
{
	struct context *context = replay->context;

	if (replay->phase == REPLAY_EARLY)
		begin(replay);
	/* When the run ends with an interval, the last report takes all of it. */
	replay->due_ns =
		replay->hooks.pass_time(replay->hooks.arg, MIN(time_ns, replay->to_ns - 1));
	replay->due_ns = MIN(replay->due_ns, replay->to_ns);
	if (time_ns <= replay->to_ns)
		return;
	context->clock.held_ns = replay->to_ns;
	replay->phase = REPLAY_OVER;
	context_stop(context, "duration");
}

/* Returns whether @time_ns is in the selected part. */
static inline bool advance(struct replay *replay, u64 time_ns)
{
	struct event_clock *clock = &replay->context->clock;

	if (unlikely(replay->phase == REPLAY_OVER))
		return false;
	if (unlikely(time_ns >= replay->due_ns) && replay->hooks.begin)
		pass_time(replay, time_ns);
	if (replay->phase != REPLAY_OVER)
		clock->held_ns = MAX(clock->held_ns, time_ns);
	return replay->phase == REPLAY_RUNNING;
}

static bool reach(void *arg, u64 time_ns)
{
	struct replay *replay = arg;

	advance(replay, time_ns);
	return replay->phase != REPLAY_OVER;
}

static bool in_wanted_mode(const struct sample *sample)
{
	u8 mode = sample->chain ? sample->chain->cpu_mode : PERF_RECORD_MISC_CPUMODE_UNKNOWN;
	bool in_kernel =
		mode ? mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_GUEST_USER :
		       (s64)sample->ip < 0;

	return in_kernel ? !sample->event->sampling.exclude_kernel :
			   !sample->event->sampling.exclude_user;
}

static bool is_selected(struct replay *replay, const struct route *route,
			const struct sample *sample)
{
	const struct members *members = &replay->chosen.members;

	if ((route->cpus && !cpus_have(route->cpus, sample->cpu)) ||
	    (route->by_cgroup && !chosen_has_cgroup(replay, sample->cgroup)) ||
	    (route->by_mode && sample->kind == SAMPLE_HIT && !in_wanted_mode(sample)))
		return false;
	if (!route->by_member)
		return true;
	if (!members_find(members, sample->tid))
		chosen_meet(replay, (struct thread){ sample->pid, sample->tid });
	return sample_belongs(sample, members, replay->fields_match) ||
	       (sample->kind == SAMPLE_EXIT &&
		members_just_left(members, sample->tid, sample->time_ns));
}

static void refuse_record(struct replay *replay, const struct sample *sample)
{
	__autoerror struct error err = {};

	error_set(&err, STATUS_FAILED, "cannot read %s: a sample of %s does not fit its format",
		  replay->input.stored.path, sample->event->full_name);
	give_up(replay, &err);
}

static inline void deliver(struct replay *replay, const struct route *route, struct sample *sample)
{
	const struct sink *sink = &route->source->request.sink;

	sample->event = route->event;
	sample->replayed = true;
	if (unlikely(!stored_record_is_whole(sample)))
		refuse_record(replay, sample);
	else if (is_selected(replay, route, sample))
		sink->sample(sink->arg, sample, route->by_filter);
}

static void take_sample(void *arg, struct stored_event *stored, struct sample *sample)
{
	struct replay *replay = arg;
	const route_vec *routes;

	if (unlikely(stored->number >= replay->nr_routed))
		replay_route_late(replay);
	routes = stored->number < replay->routes.len ? &replay->routes.at[stored->number] : NULL;
	if (advance(replay, sample->time_ns)) {
		stored->nr_samples += sample->kind == SAMPLE_HIT;
		if (unlikely(replay->hooks.sample))
			replay->hooks.sample(replay->hooks.arg, sample);
		if (unlikely((u32)sample->cpu >= replay->nr_cpus)) {
			replay->strays++;
		} else if (routes && routes->len) {
			/* A device may change it. */
			for (size_t i = 0; i + 1 < routes->len; i++)
				deliver(replay, &routes->at[i], &(struct sample[]){ *sample }[0]);
			deliver(replay, vec_last(routes), sample);
		}
	}
	facts_expire(replay->context->machine->facts);
}

static void take_change(void *arg, const struct task_change *change)
{
	struct replay *replay = arg;
	struct context *context = replay->context;
	bool running = change->time_ns && advance(replay, change->time_ns);

	if (replay->phase == REPLAY_OVER || (u32)change->task.tid > THREAD_ID_MAX)
		return;
	if (change->kind == CHANGE_EXIT && running)
		vec_for_each(source, &replay->sources)
			(*source)->request.sink.exit((*source)->request.sink.arg, change->task.tid,
						     change->time_ns);
	chosen_change(replay, change);
	context_change_task(context, change,
			    replay->input.has_mappings && context->machine->spaces);
}

static void take_mmap(void *arg, const struct mmap_event *mapping)
{
	struct replay *replay = arg;

	if (replay->context->machine->spaces && replay->phase != REPLAY_OVER)
		spaces_mmap(replay->context->machine->spaces, mapping);
}

static void keep_early_loss(struct replay *replay, unsigned int device, struct loss loss)
{
	loss.from_ns = replay->from_ns;
	vec_for_each(early, &replay->early_losses) {
		if (early->device == device && early->loss.cpu == loss.cpu) {
			early->loss.to_ns = MAX(early->loss.to_ns, loss.to_ns);
			return;
		}
	}
	if (replay->early_losses.len < EARLY_LOSSES_MAX)
		vec_push(&replay->early_losses, { device, loss });
}

static void take_loss(void *arg, unsigned int device, const struct loss *loss, u64 count)
{
	struct replay *replay = arg;
	u64 end_ns = replay->phase == REPLAY_OVER ? replay->context->clock.held_ns : replay->to_ns;

	if (replay->phase == REPLAY_RUNNING) {
		deliver_loss(replay, device, loss, count);
	} else if (loss && loss->to_ns > replay->from_ns && loss->from_ns < end_ns) {
		replay->loss_at_edge = true;
		if (replay->phase == REPLAY_EARLY)
			keep_early_loss(replay, device, *loss);
	}
}

static void take_stop(struct replay *replay, const struct tick *tick)
{
	static const char *const reasons[] = { "duration", "interrupted", "max-events",
					       "process-changed" };

	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		if (tick->text_len == strlen(reasons[i]) &&
		    !memcmp(tick->text, reasons[i], tick->text_len))
			replay->recorded_stop = reasons[i];
}

static void take_tick(void *arg, const struct tick *tick)
{
	struct replay *replay = arg;

	if (advance(replay, tick->time_ns)) {
		replay->context->clock.held_ns = tick->time_ns;
		if (tick->kind == TICK_STOP)
			take_stop(replay, tick);
		else
			replay->hooks.tick(replay->hooks.arg, tick);
	}
	/* What precedes the stop is for the last report. */
	if (tick->kind != TICK_STOP || replay->phase != REPLAY_RUNNING)
		facts_expire(replay->context->machine->facts);
}

/* For as long as no device has a route for them. */
static void take_interval(void *arg, struct stored_event *stored, const struct interval *interval)
{
	struct replay *replay = arg;

	if (replay->phase != REPLAY_RUNNING)
		return;
	if (!stored) {
		vec_for_each(source, &replay->sources)
			(*source)->request.sink.interval((*source)->request.sink.arg, interval);
	} else if (interval->end != END_PENDING && !interval->depth) {
		stored->nr_samples++;
		if (replay->hooks.sample)
			replay->hooks.sample(replay->hooks.arg,
					     &(struct sample){ .cgroup = interval->cgroup,
							       .pid = interval->thread.pid,
							       .tid = interval->thread.tid });
	}
}

static void take_gap(void *arg, const char *text)
{
	context_gap(((struct replay *)arg)->context, "%s", text);
}

static int select_time(struct replay *replay, struct error *err)
{
	const struct common_options *options = replay->options;
	const struct event_clock *clock = &replay->context->clock;
	const struct input *input = &replay->input;
	const char *duration = about_find(&input->stored.about, "duration");

	if (!clock->to_wall_ns &&
	    (options->from.kind >= TIME_OF_DAY || options->to.kind >= TIME_OF_DAY))
		return error_usage(
			err,
			"%s has no wall clock; give a time from its start, such as 1.5s, or make it with perf record -k monotonic",
			input->stored.path);
	replay->from_ns = file_time_resolve(&options->from, clock, input->start_ns);
	replay->to_ns = input->end_ns ?: UINT64_MAX;
	if (options->to.kind)
		replay->to_ns =
			MIN(replay->to_ns, file_time_resolve(&options->to, clock, input->start_ns));
	/* The recorded run took a moment to stop, and counted what came meanwhile. */
	if (options->duration_ns &&
	    (options->from.kind || options->duration_ns != strtoull(duration ?: "0", NULL, 10)) &&
	    options->duration_ns < replay->to_ns - replay->from_ns)
		replay->to_ns = replay->from_ns + options->duration_ns;
	replay->due_ns = replay->from_ns;
	replay->is_whole = replay->from_ns == input->start_ns && replay->to_ns == UINT64_MAX &&
			   !replay->chosen.narrowed;
	if (replay->to_ns > replay->from_ns)
		return 0;
	if (!options->to.kind)
		return error_usage(err, "--from %s is after the end of %s",
				   options->from.text ?: "0", input->stored.path);
	return error_usage(err, "--to %s is not after %s; kscope --input %s says which time it has",
			   options->to.text, options->from.kind ? "--from" : "the start",
			   input->stored.path);
}

int replay_open(struct context *context, const struct common_options *options,
		struct replay **result, struct error *err)
{
	struct replay *replay = *result = NEW(struct replay);
	struct input *input = &replay->input;
	int r;

	replay->context = context;
	replay->options = options;
	replay->recorded_stop = "exited";
	chosen_init(&replay->chosen);
	*input = (struct input){
		.machine = context->machine,
		.clock = &context->clock,
		.sink = { take_sample, take_change, take_mmap, take_loss, take_tick, take_gap,
			  replay, take_interval },
		.symfs = options->symfs,
	};
	r = input_open(input, options->input, err);
	if (r < 0)
		return r;
	context->clock.held_ns = input->start_ns;
	context->machine->target = &context->target;
	context->machine->threads = &replay->chosen.listed;
	input->stored.cpus = input->target.cpus;
	replay->nr_cpus = cpus_end(input->target.cpus);
	replay->fields_match = machine_in_initial_pid_namespace(context->machine);
	return chosen_resolve(replay, err) ?: select_time(replay, err);
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	watch_remove(&replay->always_ready);
	input_close(&replay->input);
	reorder_free(replay->reorder);
	chosen_free(&replay->chosen);
	vec_for_each(routes, &replay->routes)
		vec_free(routes);
	vec_free(&replay->routes);
	vec_free(&replay->sources);
	vec_free(&replay->early_losses);
	free(replay);
}

const struct input *replay_input(const struct replay *replay)
{
	return &replay->input;
}

bool replay_is_whole(const struct replay *replay)
{
	return replay->is_whole;
}

u64 replay_lost(const struct replay *replay)
{
	return replay->lost;
}

bool replay_had_device(const struct replay *replay, unsigned int device, const char *profiler,
		       u64 *period_ns)
{
	vec_for_each(line, &replay->input.stored.about) {
		const char *value = skip_prefix(*line, "device: ");

		if (!value || device--)
			continue;
		value = skip_prefix(skip_prefix(value, profiler) ?: "", " ");
		*period_ns = value ? strtoull(value, NULL, 10) : 0;
		return value;
	}
	return false;
}

static void read_more(struct replay *replay)
{
	__autoerror struct error err = {};
	int r = input_read(&replay->input, &err);

	if (r == 0)
		reorder_finish(replay->reorder);
	replay->ended |= r <= 0;
	if (r == -EINTR)
		context_stop(replay->context, "interrupted");
	else if (r < 0)
		give_up(replay, &err);
	else if (r == 0)
		context_stop(replay->context, replay->recorded_stop);
}

static void step(struct watch *watch)
{
	read_more(container_of(watch, struct replay, always_ready));
}

int replay_start(struct replay *replay, const struct replay_hooks *hooks, struct error *err)
{
	struct input *input = &replay->input;
	int r = watch_always(&replay->always_ready, &replay->context->loop, step);

	if (r < 0)
		return error_system(err, r, "cannot create an eventfd: %s", strerror(-r));
	r = input->ops->start ? input->ops->start(input, err) : 0;
	if (r < 0)
		return r;
	replay->hooks = *hooks;
	replay_start_intervals(replay, reach);
	replay->nr_routed = input->stored.events.len;
	/* A flight recorder's file begins with what came a little too early. */
	if (!input->end_ns)
		advance(replay, input->start_ns);
	/* The loop would stop first, though the pipe's writer has only just sent its samples. */
	if (!input->seekable && ending_signal_came())
		read_more(replay);
	return 0;
}

static void refuse_from(struct replay *replay)
{
	const struct input *input = &replay->input;
	const struct file_time *from = &replay->options->from;
	__autoerror struct error err = {};

	if (!replay->ended || ending_signal_came())
		error_set(&err, STATUS_FAILED, "the run was interrupted before --from");
	else if (!from->kind)
		error_set(&err, STATUS_FAILED, "%s is cut short before its first sample",
			  input->stored.path);
	else
		error_set(&err, STATUS_USAGE, "--from %s is after the end of %s, which has %.3f s",
			  from->text, input->stored.path,
			  (double)(input->clock->held_ns - input->start_ns) / NSEC_PER_SEC);
	if (from->kind == TIME_OFFSET && from->ns >= input->start_ns &&
	    from->ns <= input->clock->held_ns)
		error_append(&err, "; for an event's stamp, write @%s", from->text);
	give_up(replay, &err);
}

void replay_finish(struct replay *replay)
{
	const struct input *input = &replay->input;

	if (replay->phase == REPLAY_EARLY)
		refuse_from(replay);
	replay->phase = REPLAY_OVER;
	while (!replay->ended && input->has_trailer && input->seekable && !ending_signal_came())
		read_more(replay);
	if (replay->context->spoiled)
		return;
	chosen_list_threads(replay);
	chosen_report_gaps(replay);
	if (kernel_names_were_missing(replay->context->machine))
		context_gap(replay->context,
			    "%s has no names for some kernel addresses; it has those that its run "
			    "asked for, and those that its events print",
			    input->stored.path);
	if (replay->loss_at_edge)
		context_gap(
			replay->context,
			"%s lost events across an edge of the selected time, and does not say how many fall inside it",
			input->stored.path);
	if (replay->strays)
		context_gap(replay->context,
			    "%" PRIu64 " samples are left out, since %s does not list their CPUs",
			    replay->strays, input->stored.path);
}

void replay_hold_stacks(struct replay *replay)
{
	if (replay->input.ops->hold_stacks)
		replay->input.ops->hold_stacks(&replay->input);
	reorder_hold_stacks(replay->reorder, replay->context->machine->stacks);
}
