// SPDX-License-Identifier: GPL-2.0-only
#include <inttypes.h>

#include <kscope/monitor.h>
#include <kscope/sampling.h>
#include "event/stored.h"
#include "perf/sampling.h"
#include "stack/print.h"

#define EVENT_NAME "profile"

/* Higher is better, and 0 is no match. Without a @name, a tracepoint is the last resort. */
static int match(const struct stored_event *event, const char *name)
{
	size_t len = name ? strlen(name) : 0;

	if (event->sampling.switches)
		return 0;
	if (!name)
		return event->counter ? 2 : event->format && event->stack.kernel;
	if (streq(event->counter ?: "", name) || streq(event->name, name))
		return 2;
	/* perf appends modifiers, as in cycles:ppp. */
	return event->counter && !strncmp(event->name, name, len) && event->name[len] == ':';
}

static const char *counter_of(const struct stored_event *event)
{
	return event->counter ?: event->name;
}

static void tell_of_choice(struct prof_dev *dev, const struct stored_event *taken)
{
	const struct stored *file = dev->machine->stored;

	vec_for_each(other, &file->events) {
		if (match(*other, dev->options->sampling.counter) !=
			    match(taken, dev->options->sampling.counter) ||
		    streq(counter_of(*other), counter_of(taken)))
			continue;
		output_warn(dev->output,
			    "taking the samples of %s; %s also has others, such as --counter '%s'",
			    counter_of(taken), file->path, counter_of(*other));
		return;
	}
}

static int take_stored_ticks(struct prof_dev *dev, struct sampling *sampling, struct error *err)
{
	const struct sampling_options *options = &dev->options->sampling;
	const struct stored *file = dev->machine->stored;
	const struct stored_event *stored = NULL;
	struct sampling modes = {};

	vec_for_each(event, &file->events)
		if (match(*event, options->counter) >
		    (stored ? match(stored, options->counter) : 0))
			stored = *event;
	if (!stored)
		return stored_lacks(file, options->counter ?: "the samples of a clock or counter",
				    err);
	*sampling = stored->sampling;
	/* That may be one kind of core. */
	sampling->counter = options->counter && streq(options->counter, stored->name) ?
				    stored->name :
				    counter_of(stored);
	if (sampling_set_modes(&modes, options, err) < 0)
		return -EINVAL;
	sampling->exclude_user |= modes.exclude_user;
	sampling->exclude_kernel |= modes.exclude_kernel;
	tell_of_choice(dev, stored);
	if (options->frequency_given && (u64)options->frequency_hz != sampling->frequency_hz)
		output_warn(dev->output, "-F is ignored: %s has its own rate", file->path);
	return 0;
}

static bool is_clock(const struct sampling *sampling)
{
	return sampling->type == PERF_TYPE_SOFTWARE && sampling->config <= PERF_COUNT_SW_TASK_CLOCK;
}

/* The time that each tick stands for, or 0. A counter's rate is only an aim, and its period varies. */
static u64 tick_ns(const struct sampling *sampling)
{
	if (!is_clock(sampling))
		return 0;
	return sampling->frequency_hz ? NSEC_PER_SEC / sampling->frequency_hz : sampling->period;
}

static enum profile_unit unit_of(const struct prof_dev *dev, const struct sampling *sampling)
{
	/* A clock that is read with another event's samples has no period. */
	if (is_clock(sampling))
		return tick_ns(sampling) ? PROFILE_SAMPLED_NS : PROFILE_NS;
	/* What --cycles took, live or for a recording, has one period throughout. */
	if (!dev->machine->stored || (stored_find(dev->machine->stored, EVENT_NAME) &&
				      streq(sampling->counter, "cpu-cycles") && sampling->period))
		return PROFILE_EVENTS;
	return PROFILE_COUNTED;
}

int sampled_add_ticks(struct prof_dev *dev, struct error *err)
{
	struct sampling sampling;
	int r = dev->machine->stored ? take_stored_ticks(dev, &sampling, err) :
				       sampling_init_ticks(&sampling, &dev->options->sampling, err);

	if (r < 0)
		return r;
	output_notice(dev->output, "sampling %s%s", sampling_counter_name(&sampling),
		      sampling.exclude_kernel ? ", in user mode only" : "");
	dev->profile = (struct profile_spec){
		.event = sampling_counter_name(&sampling),
		.unit = unit_of(dev, &sampling),
		.period_ns = tick_ns(&sampling),
	};
	return prof_dev_add_sampled(dev, EVENT_NAME, &sampling, err);
}

u64 sampled_hz(const struct prof_dev *dev)
{
	if (!dev->machine->stored)
		return dev->options->sampling.frequency_hz;
	return dev->events.at[0]->sampling.frequency_hz ?:
		       dev->profile.period_ns		? NSEC_PER_SEC / dev->profile.period_ns :
							  0;
}

static bool was_recorded_as(const struct stored_event *event, const char *name,
			    const char *perf_name)
{
	return event->kind == EVENT_SAMPLED &&
	       (streq(event->name, name) ||
		(perf_name && event->sampling.memory && strstr(event->name, perf_name) &&
		 !strstr(event->name, "-aux")));
}

int sampled_add_stored(struct prof_dev *dev, const char *name, const char *perf_name,
		       struct error *err)
{
	const struct stored *file = dev->machine->stored;
	size_t before = dev->events.len;

	vec_for_each(each, &file->events) {
		struct sampling sampling = (*each)->sampling;
		int r;

		if (!was_recorded_as(*each, name, perf_name))
			continue;
		/* Its samples then have a chain, whatever the file says. */
		sampling.address |= perf_name != NULL;
		r = prof_dev_add_sampled(dev, name, &sampling, err);
		if (r < 0)
			return r;
		(*vec_last(&dev->events))->stored = *each;
	}
	return dev->events.len > before ? 0 : stored_lacks(file, perf_name ?: name, err);
}

bool sampled_leave_out_kernel(struct prof_dev *dev, struct sampling *sampling)
{
	if (dev->machine->stored || sampling->exclude_user || sampling_try(sampling) != -EACCES)
		return false;
	return sampling->exclude_kernel = true;
}

struct place {
	struct machine *machine;
	pid_t pid;
};

static bool read_symbol(void *arg, u64 ip, struct writer *out)
{
	const struct place *place = arg;
	struct machine *machine = place->machine;
	struct space *space = spaces_find(machine->spaces, place->pid);
	__autovec frame_vec frames = {};

	stacks_frames(machine->stacks, stacks_at(machine->stacks, space, ip), &frames);
	if ((*vec_last(&frames))->symbol)
		frame_write_symbol(*vec_last(&frames), out);
	else
		writer_printf(out, "0x%" PRIx64, ip);
	return true;
}

void sampled_write_ip(struct prof_dev *dev, const struct sample *sample, struct writer *out)
{
	static const struct fact fact = { "code-symbol", .bytes = read_symbol };
	struct place place = { dev->machine, sample->pid };
	const char *name = facts_bytes(dev->machine->facts, &fact, &place, sample->ip, NULL);

	/* perf.data has mappings instead. */
	if (name)
		writer_string(out, name);
	else if (!sample->stack_known)
		read_symbol(&place, sample->ip, out);
	else
		writer_printf(out, "0x%" PRIx64, sample->ip);
}
