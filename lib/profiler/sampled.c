// SPDX-License-Identifier: GPL-2.0-only
#include "profiler/sampled.h"

#include <inttypes.h>

#include "base/clock.h"
#include "event/stored.h"
#include "stack/print.h"

static const struct stored_event *find_counter(const struct stored *file, const char *name)
{
	vec_for_each(each, &file->events) {
		const struct stored_event *event = *each;

		if (event->sampling.switches)
			continue;
		if (name ? streq(event->counter ?: "", name) || streq(event->name, name) :
			   event->counter != NULL)
			return event;
	}
	return NULL;
}

static int take_stored_ticks(struct prof_dev *dev, struct sampling *sampling, struct error *err)
{
	const struct sampling_options *options = &dev->options->sampling;
	const struct stored_event *stored = find_counter(dev->machine->stored, options->counter);
	struct sampling modes = {};

	if (!stored)
		return stored_lacks(dev->machine->stored,
				    options->counter ?: "the samples of a clock or counter", err);
	*sampling = stored->sampling;
	sampling->counter = stored->counter ?: stored->name;
	if (sampling_set_modes(&modes, options, err) < 0)
		return -EINVAL;
	sampling->exclude_user |= modes.exclude_user;
	sampling->exclude_kernel |= modes.exclude_kernel;
	return 0;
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
		.unit = sampling.frequency_hz ? PROFILE_SAMPLED_NS : PROFILE_EVENTS,
		.period_ns = sampling.frequency_hz ? NSEC_PER_SEC / sampling.frequency_hz : 0,
	};
	return prof_dev_add_sampled(dev, "profile", &sampling, err);
}

void sampled_write_ip(struct prof_dev *dev, const struct sample *sample, struct writer *out)
{
	struct machine *machine = dev->machine;
	struct space *space = spaces_find(machine->spaces, sample->pid);
	__autovec frame_vec frames = {};

	stacks_frames(machine->stacks, stacks_at(machine->stacks, space, sample->ip), &frames);
	if ((*vec_last(&frames))->symbol)
		frame_write_symbol(*vec_last(&frames), out);
	else
		writer_printf(out, "0x%" PRIx64, sample->ip);
}
