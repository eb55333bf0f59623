// SPDX-License-Identifier: GPL-2.0-only
/* What takes a look at each call: its time, its arguments and its duration. */
#include "calls.h"

/*
 * A return belongs to the entry that had its stack pointer. Counting depth instead would go wrong
 * after a longjmp(), and past the 64 nested calls whose returns the kernel follows.
 */
struct call_key {
	u64 sp;
	u32 tid, function;
};

void calls_init_samples(struct calls *calls)
{
	hash_init(&calls->pending, sizeof(struct call_key), sizeof(u64));
}

static void begin_call(struct prof_dev *dev, const struct call_key *key, u64 time_ns)
{
	struct calls *calls = dev->state;

	if (time_ns < calls->blind_until_ns)
		return;
	if (calls->pending.len < dev->plan->max_rows || hash_find(&calls->pending, key))
		*(u64 *)hash_insert(&calls->pending, key) = time_ns;
	else
		calls->untimed++;
}

static void end_call(struct calls *calls, const struct call_key *key, u64 time_ns)
{
	struct probed *probed = &calls->probed.at[key->function];
	const u64 *began_ns = hash_find(&calls->pending, key);

	if (!began_ns)
		return;
	probed->nr_timed++;
	histogram_add(probed->durations, time_ns - MIN(*began_ns, time_ns));
	hash_remove(&calls->pending, key);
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

void calls_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct calls *calls = dev->state;
	const struct group *group = &calls->groups.at[sample->event->index];
	struct call_key key = { sample_number(sample, group->sp), sample->tid,
				sample_number(sample, group->index) };
	struct probed *probed = &calls->probed.at[key.function];

	if (group->kind == GROUP_RETURN_PROBES)
		key.sp -= ARCH_CALL_PUSHES_BYTES;
	if (group->kind != GROUP_CALLS) {
		end_call(calls, &key, sample->time_ns);
		return;
	}
	if (probed->kept && probed->nr_samples < KEPT_HITS)
		keep_call(calls, group, sample, &probed->kept[probed->nr_samples]);
	if (!probed->nr_samples++)
		probed->first_ns = sample->time_ns;
	probed->last_ns = sample->time_ns;
	if (probed->durations)
		begin_call(dev, &key, sample->time_ns);
	if (calls->each)
		print_call(dev, group, probed, sample);
	prof_dev_export_hit(dev, sample);
}

void calls_lost(struct prof_dev *dev, const struct loss *loss)
{
	struct calls *calls = dev->state;

	hash_clear(&calls->pending);
	calls->blind_until_ns = MAX(calls->blind_until_ns, loss->to_ns);
	calls->lost = true;
}
