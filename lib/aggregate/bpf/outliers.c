// SPDX-License-Identifier: GPL-2.0-only
/* Makes samples again from the hits that programs kept. */
#include "aggregate/bpf/outliers.h"

#include <traceevent/event-parse.h>

#include "perf/record.h"
#include "target/comms.h"

struct rebuilt {
	struct kernel_start kept;
	struct sample sample;
	bool incomplete;
};

/* Shortens a dynamic field to what was kept of it. */
static void fit_field(struct rebuilt *rebuilt, const struct expr_var *var)
{
	char *record = (char *)rebuilt->kept.hit.record;
	u32 base = var->source == EXPR_REL_LOC ? var->offset + sizeof(u32) : 0, location, start,
	    end;

	memcpy(&location, record + var->offset, sizeof(location));
	start = base + (location & 0xffff);
	end = start + (location >> 16);
	if (end <= HIT_RECORD_BYTES)
		return;
	start = MIN(start, HIT_RECORD_BYTES - 1);
	location = (HIT_RECORD_BYTES - start) << 16 | (start - base);
	memcpy(record + var->offset, &location, sizeof(location));
	record[HIT_RECORD_BYTES - 1] = '\0';
	rebuilt->incomplete = true;
}

static void finish_record(struct rebuilt *rebuilt)
{
	struct sample *sample = &rebuilt->sample;
	char *record = (char *)rebuilt->kept.hit.record;

	memcpy(record, &(u32){ sample->event->format->id }, COMMON_PID_OFFSET);
	memcpy(record + COMMON_PID_OFFSET, &sample->tid, sizeof(sample->tid));
	sample->record = record;
	sample->record_size = bpf_layout_record_size(sample->event);
	vec_for_each(var, &sample->event->scope.vars) {
		if (var->source == EXPR_DATA_LOC || var->source == EXPR_REL_LOC)
			fit_field(rebuilt, var);
	}
}

static void rebuild_hit(const struct bpf_outliers *outliers, struct rebuilt *rebuilt)
{
	const struct kept_hit *hit = &rebuilt->kept.hit;
	struct sample *sample = &rebuilt->sample;

	sample->event = outliers->layout->plan->rules.at[hit->rule]->event;
	sample->origin = outliers->origin;
	sample->period = 1;
	sample->lacks_flags = true;
	sample->cpu = hit->cpu;
	sample->pid = hit->pid;
	sample->tid = hit->tid;
	finish_record(rebuilt);
	/* No record will tell of the thread's exit, and only the names of the dead are bounded. */
	comms_set(outliers->comms, sample->tid, hit->comm);
	comms_exit(outliers->comms, sample->tid);
}

/* Fills in the sample's time and stack. */
static void rebuild(const struct bpf_outliers *outliers, const void *kept, size_t size,
		    struct rebuilt *rebuilt)
{
	const struct known_stack *stack;

	*rebuilt = (struct rebuilt){};
	memcpy(&rebuilt->kept, kept, size);
	stack = bpf_digests_find(outliers->digests, &rebuilt->kept.digest);
	rebuilt->incomplete = !stack;
	rebuilt->sample.stack = stack ? stack->id : NO_STACK;
	rebuilt->sample.time_ns =
		outliers->time_ns - (outliers->monotonic_ns - rebuilt->kept.time_ns);
}

static struct pair_start as_start(const struct rebuilt *rebuilt, u64 key)
{
	const struct sample *sample = &rebuilt->sample;

	return (struct pair_start){ key, rebuilt->kept.tag, sample->time_ns, sample->stack,
				    sample->event ? sample : NULL };
}

void bpf_outliers_pair(const struct bpf_outliers *outliers, const struct pair_message *message)
{
	const struct plan *plan = outliers->layout->plan;
	const struct plan_rule *rule = plan->rules.at[message->head.rule];
	size_t start_size = outliers->layout->start_size;
	struct rebuilt start, end;

	rebuild(outliers, message->starts, start_size, &start);
	rebuild_hit(outliers, &start);
	rebuild(outliers, message->starts + start_size / sizeof(u64),
		bpf_layout_hit_size(outliers->layout, rule->event), &end);
	rebuild_hit(outliers, &end);
	outliers->tally->incomplete += start.incomplete || end.incomplete;
	if (plan->pairing.hooks.paired)
		plan->pairing.hooks.paired(
			plan->pairing.hooks.arg,
			&(struct pair){ as_start(&start, message->key), &end.sample, rule,
					end.kept.time_ns - start.kept.time_ns, true });
}

void bpf_outliers_never_ended(void *arg, const u64 *key, const u64 *kept)
{
	const struct bpf_outliers *outliers = arg;
	const struct plan_pairing *pairing = &outliers->layout->plan->pairing;
	struct pair_start start;
	struct rebuilt rebuilt;

	rebuild(outliers, kept, outliers->layout->start_size, &rebuilt);
	if (rebuilt.kept.tag < 0)
		return;
	if (pairing_keeps_samples(pairing))
		rebuild_hit(outliers, &rebuilt);
	start = as_start(&rebuilt, *key);
	outliers->tally->unpaired[UNPAIRED_NEVER_ENDED]++;
	if (pairing->hooks.unpaired)
		pairing->hooks.unpaired(pairing->hooks.arg, &start, UNPAIRED_NEVER_ENDED,
					outliers->time_ns - MIN(start.time_ns, outliers->time_ns));
}
