// SPDX-License-Identifier: GPL-2.0-only
#include "profiler/sampled.h"

#include <inttypes.h>

#include "base/clock.h"
#include "stack/print.h"

int sampled_add_ticks(struct prof_dev *dev, struct error *err)
{
	struct sampling sampling;
	int r = sampling_init_ticks(&sampling, &dev->options->sampling, err);

	if (r < 0)
		return r;
	output_notice(dev->output, "sampling %s%s", sampling_tick_name(&sampling),
		      sampling.exclude_kernel ? ", in user mode only" : "");
	dev->profile = (struct profile_spec){
		.event = sampling_tick_name(&sampling),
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
