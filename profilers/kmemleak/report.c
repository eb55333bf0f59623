// SPDX-License-Identifier: GPL-2.0-only
/* What is still allocated: by stack, one by one, and for the exports. */
#include <inttypes.h>

#include "kmemleak.h"

typedef VEC(const struct object *) object_vec;

static const struct {
	const char *table, *caption;
} tables[] = {
	[AT_INTERVAL] = { "live", "LIVE BYTES REPORT" },
	[AT_LOSS] = { "lost-track", "LIVE WHEN EVENTS WERE LOST" },
	[AT_EXIT] = { "kmemleak", "LEAKED BYTES REPORT" },
};

/* The objects of one stack, or of one name within it. */
struct group {
	stack_id stack;
	char comm[COMM_BYTES];
};

struct sums {
	u64 bytes, objects;
};

struct share {
	struct group group;
	struct sums sums;
};

typedef VEC(struct share) share_vec;

static void list_survivors(struct prof_dev *dev, object_vec *survivors)
{
	const struct kmemleak *state = dev->state;
	u64 now_ns = prof_dev_now(dev);
	const struct object *object;

	objects_sweep(dev->state);
	hash_for_each(object, &state->objects)
		if (!state->than_ns || object->time_ns + state->than_ns < now_ns)
			vec_push(survivors, object);
}

static int by_stack_then_bytes(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	return COMPARE(a->group.stack, b->group.stack)	     ?:
		       COMPARE(b->sums.bytes, a->sums.bytes) ?:
							       strcmp(a->group.comm, b->group.comm);
}

static void sum_up(struct prof_dev *dev, share_vec *shares, struct sums *total)
{
	const struct kmemleak *state = dev->state;
	__autovec object_vec survivors = {};
	__cleanup(hash_free) struct hash groups;
	struct sums *sums;

	hash_init(&groups, sizeof(struct group), sizeof(struct sums));
	list_survivors(dev, &survivors);
	vec_for_each(object, &survivors) {
		struct group group = { (*object)->stack };

		if (state->by_comm)
			memcpy(group.comm, (*object)->comm, COMM_BYTES);
		sums = hash_insert(&groups, &group);
		sums->bytes += (*object)->bytes;
		sums->objects++;
		total->bytes += (*object)->bytes;
	}
	total->objects = survivors.len;
	hash_for_each(sums, &groups)
		vec_push(shares, { *(const struct group *)hash_key(&groups, sums), *sums });
	vec_sort(shares, by_stack_then_bytes);
}

static void add_stats(const struct kmemleak *state, struct report *report, u64 nr_survivors)
{
	report_table(report, "stats", "KMEMLEAK STATS");
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "allocs", "allocs"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "frees", "frees"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "unknown_frees", "unknown frees"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "replaced", "replaced"));
	if (state->than_ns)
		report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "too_young",
						   "live but younger than --than"));
	report_unsigned(report, state->allocs);
	report_unsigned(report, state->frees);
	report_unsigned(report, state->unknown_frees);
	report_unsigned(report, state->replaced);
	if (state->than_ns)
		report_unsigned(report, state->objects.len - nr_survivors);
}

static void begin_stacks(const struct kmemleak *state, struct report *report, struct sums total)
{
	__cleanup(writer_free) struct writer caption = {};

	writer_printf(&caption, "%s: ", tables[state->report_kind].caption);
	if (state->sized)
		writer_printf(&caption, "%" PRIu64 " bytes in ", total.bytes);
	writer_printf(&caption, "%" PRIu64 " objects", total.objects);
	report_table(report, tables[state->report_kind].table, writer_text(&caption));
	if (state->sized)
		report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "bytes", "bytes", .sort_rank = 1,
						   .measure = COLUMN_LEVEL));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "objects", "objects", .sort_rank = 2,
					   .measure = COLUMN_LEVEL));
	if (state->by_comm)
		report_column(report, LABEL_COLUMN(COLUMN_TEXT, "comms", "comms",
						   .measure = COLUMN_FIGURE));
}

/* Takes the shares that have @share's stack, and returns the next. */
static const struct share *add_stack(struct prof_dev *dev, struct report *report,
				     const struct share *share, const struct share *end)
{
	__cleanup(writer_free) struct writer comms = {};
	const struct kmemleak *state = dev->state;
	stack_id stack = share->group.stack;
	struct sums sums = {};

	for (; share < end && share->group.stack == stack; share++) {
		sums.bytes += share->sums.bytes;
		sums.objects += share->sums.objects;
		writer_printf(&comms, "%s%s(", comms.len ? " " : "", share->group.comm);
		if (state->sized)
			writer_printf(&comms, "%" PRIu64 "/", share->sums.bytes);
		writer_printf(&comms, "%" PRIu64 ")", share->sums.objects);
	}
	if (state->sized)
		report_unsigned(report, sums.bytes);
	report_unsigned(report, sums.objects);
	if (state->by_comm)
		report_text(report, writer_text(&comms));
	report_stack(report, dev->machine->stacks, stack);
	return share;
}

void kmemleak_report(struct prof_dev *dev, struct report *report)
{
	const struct kmemleak *state = dev->state;
	__autovec share_vec shares = {};
	struct sums total = {};

	if (state->report_kind == AFTER_EXIT)
		return;
	sum_up(dev, &shares, &total);
	if (state->report_kind == AT_EXIT)
		add_stats(state, report, total.objects);
	begin_stacks(state, report, total);
	for (const struct share *share = shares.at; share && share < shares.at + shares.len;)
		share = add_stack(dev, report, share, shares.at + shares.len);
}

static void print_object(struct prof_dev *dev, const struct object *object)
{
	const struct kmemleak *state = dev->state;
	const struct object_key *key = hash_key(&state->objects, object);
	const struct event_field fields[] = {
		{ "ptr", "ptr=0x", key->address, .hex = true },
		{ "size", " size=", object->bytes },
		{},
	};
	struct sample sample = {
		.event = dev->events.at[object->event],
		.origin = dev,
		.time_ns = object->time_ns,
		.stack = object->stack,
		.comm = object->comm,
	};

	sample.input = (struct expr_input){ object + 1, object->record_size, object->cpu,
					    object->pid, object->tid };
	prof_dev_print_fields(dev, &sample, state->family ? fields : NULL);
}

static int oldest_first(const void *left, const void *right)
{
	const struct object *const *a = left, *const *b = right;

	return COMPARE((*a)->time_ns, (*b)->time_ns);
}

void kmemleak_report_leaks(struct prof_dev *dev)
{
	struct kmemleak *state = dev->state;
	__autovec object_vec survivors = {};

	state->report_kind = AT_EXIT;
	prof_dev_report_now(dev);
	state->report_kind = AFTER_EXIT;

	list_survivors(dev, &survivors);
	vec_sort(&survivors, oldest_first);
	if (state->listed || !survivors.len)
		writer_printf(output_prose(dev->output), "KMEMLEAK REPORT: %zu\n", survivors.len);
	vec_for_each(each, &survivors) {
		const struct object *object = *each;

		if (state->listed)
			print_object(dev, object);
		prof_dev_export(dev, &(struct profile_sample){ object->time_ns, object->pid,
							       object->tid, object->comm,
							       object->stack, 1, object->bytes });
	}
}

void kmemleak_statistics(struct prof_dev *dev)
{
	const struct kmemleak *state = dev->state;
	const struct hash *objects = &state->objects;

	output_warn(dev->output,
		    "%" PRIu64 " allocs and %" PRIu64 " frees; %zu objects are kept, in %zu KB",
		    state->allocs, state->frees, objects->len,
		    objects->nr_slots * (objects->entry_size + sizeof(*objects->tags)) / 1024);
}
