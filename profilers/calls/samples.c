// SPDX-License-Identifier: GPL-2.0-only
/* What takes a look at each call: its time, its arguments and its duration. */
#include "calls.h"

#include <event-parse.h>

#include <kscope/plan.h>

static struct call_place place_of(const struct calls *calls, const struct sample *sample,
				  size_t function, enum exit_kind kind)
{
	const struct group *group = &calls->groups.at[sample->event->index];
	struct call_fields fields;

	memcpy(&fields, (const char *)sample->record + group->call->offset, sizeof(fields));
	return call_place_of(&fields, sample->pid, function, kind,
			     calls->probed.at[function].function->goroutine);
}

static void add_duration(struct probed *probed, u64 duration_ns)
{
	probed->nr_timed++;
	histogram_add(probed->durations, duration_ns);
}

static void begin_call(struct calls *calls, size_t function, const struct sample *sample)
{
	struct call_place place = place_of(calls, sample, function, EXIT_NONE);
	struct probed *probed = &calls->probed.at[function];

	if (probed->instant)
		add_duration(probed, 0);
	else if (sample->time_ns >= calls->loss_ends_ns)
		open_calls_enter(&calls->open, &place, sample->time_ns, sample->ip);
}

/* After tail calls, one instruction ends the calls of several functions. */
static void end_calls(struct calls *calls, const struct function_exit *first,
		      const struct sample *sample)
{
	for (const struct function_exit *way = first;
	     way <= vec_last(&calls->exits) && same_breakpoint(way, first); way++) {
		struct call_place place = place_of(calls, sample, way->function, way->exit.kind);
		struct probed *probed = &calls->probed.at[way->function];
		struct open_call call;

		if (open_calls_leave(&calls->open, &place, way->exit.kind, &call))
			add_duration(probed, sample->time_ns - MIN(call.time_ns, sample->time_ns));
	}
}

static void keep_call(const struct calls *calls, const struct group *group,
		      const struct sample *sample, struct kept_call *kept)
{
	*kept = (struct kept_call){ sample->time_ns, sample->ip, sample->pid, sample->tid };
	for (size_t i = 0; i < calls->nr_registers; i++)
		kept->registers[i] = sample_number(sample, group->registers[i]);
}

static void print_call(struct prof_dev *dev, const struct group *group, const struct probed *probed,
		       const struct sample *sample)
{
	struct event_field fields[ARCH_MAX_DUMPED_REGISTERS + 2] = {
		{ "function", "", .text = probed->function->name },
	};
	const struct calls *calls = dev->state;

	for (size_t i = 0; i < calls->nr_registers; i++)
		fields[i + 1] = (struct event_field){ arch_dumped_registers[i].name, " ",
						      sample_number(sample, group->registers[i]),
						      .hex = true };
	prof_dev_print_fields(dev, sample, fields);
}

bool calls_keep(struct prof_dev *dev, struct sample *sample)
{
	struct calls *calls = dev->state;
	const struct group *group = &calls->groups.at[sample->event->index];
	u64 index = sample_number(sample, group->index);

	/* Only a damaged file fails these tests. */
	if (group->call && group->call->offset + sizeof(struct call_fields) > sample->record_size)
		return false;
	if (group->kind == GROUP_EXITS && group->call && index < calls->exits.len)
		end_calls(calls, &calls->exits.at[index], sample);
	return group->kind != GROUP_EXITS && index < calls->probed.len;
}

void calls_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct calls *calls = dev->state;
	const struct group *group = &calls->groups.at[sample->event->index];
	size_t index = sample_number(sample, group->index);
	struct probed *probed = &calls->probed.at[index];

	if (probed->kept && probed->nr_samples < KEPT_HITS)
		keep_call(calls, group, sample, &probed->kept[probed->nr_samples]);
	if (!probed->nr_samples++)
		probed->first_ns = sample->time_ns;
	probed->last_ns = sample->time_ns;
	if (probed->durations)
		begin_call(calls, index, sample);
	if (calls->each)
		print_call(dev, group, probed, sample);
	prof_dev_export_hit(dev, sample);
}

void calls_lost(struct prof_dev *dev, const struct loss *loss)
{
	struct calls *calls = dev->state;

	hash_clear(&calls->open.calls);
	calls->loss_ends_ns = MAX(calls->loss_ends_ns, loss->to_ns);
	calls->lost = true;
}
