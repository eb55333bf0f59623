// SPDX-License-Identifier: GPL-2.0-only
/* Works out the shape and the number of a plan's cells. */
#include "aggregate/bpf/layout.h"

#include "aggregate/plan.h"
#include "expr/expr.h"
#include "expr/expr_bpf.h"

/* The most cells that are set aside for each row, when rows can need more than one. */
#define CELLS_PER_ROW 4
/* Room for the buckets of distributions, however few the rows. */
#define MIN_BUCKET_CELLS 131072

struct usage {
	u32 sums_size, labels_size, nr_distributions;
};

u32 bpf_layout_size(const struct expr *expr)
{
	if (expr_kind(expr) != EXPR_TEXT)
		return sizeof(u64);
	if (expr_deferred_arguments(expr))
		return expr_deferred_arguments(expr) * sizeof(u64);
	return roundup(MIN(expr_max_text_len(expr), PLAN_MAX_TEXT) + 1, sizeof(u64));
}

static void lay_out_key(struct bpf_layout *layout)
{
	const struct plan *plan = layout->plan;

	layout->key_size = sizeof(struct cell_id);
	for (unsigned int part = 0; part < plan->nr_keys; part++) {
		struct plan_key *key = &layout->keys[part];

		*key = (struct plan_key){ plan->keys[part].kind, layout->key_size };
		vec_for_each(rule, &plan->rules)
			if (plan_rule_has_row(*rule))
				key->size = MAX(key->size, bpf_layout_size((*rule)->keys.at[part]));
		layout->key_size += key->size;
	}
	layout->digest_offset = layout->key_size;
	if (plan->by_stack)
		layout->key_size += sizeof(struct stack_digest);
}

/* What the updates of @rule take, up to but without @end. */
static struct usage measure(const struct bpf_layout *layout, const struct plan_rule *rule,
			    const struct plan_update *end)
{
	struct usage usage = {};

	vec_for_each(update, &rule->updates) {
		enum plan_op op = bpf_layout_op(layout, update);

		if (update == end)
			break;
		if (op == PLAN_LABEL)
			usage.labels_size += bpf_layout_size(update->expr);
		else if (op != PLAN_COUNT)
			usage.sums_size += sizeof(u64);
		usage.nr_distributions += op == PLAN_DISTRIBUTION;
	}
	return usage;
}

u32 bpf_layout_record_size(const struct event *event)
{
	u32 size = 0;

	vec_for_each(var, &event->scope.vars) {
		if (var->source == EXPR_DATA_LOC || var->source == EXPR_REL_LOC ||
		    (var->source == EXPR_ARRAY && !var->count))
			size = MAX(size, MAX(var->offset + sizeof(u32), HIT_RECORD_BYTES));
		else if (var->source == EXPR_FIELD || var->source == EXPR_ARRAY)
			size = MAX(size, var->offset + var->size * MAX(var->count, 1));
	}
	return roundup(size, sizeof(u64));
}

u32 bpf_layout_hit_size(const struct bpf_layout *layout, const struct event *event)
{
	if (pairing_keeps_samples(&layout->plan->pairing))
		return offsetof(struct kernel_start, hit.record) + bpf_layout_record_size(event);
	return layout->plan->by_stack || event_has_stack(event) ?
		       offsetof(struct kernel_start, hit) :
		       offsetof(struct kernel_start, digest);
}

static int lay_out_start(struct bpf_layout *layout, struct error *err)
{
	layout->start_size = offsetof(struct kernel_start, digest);
	vec_for_each(rule, &layout->plan->rules) {
		u32 size = bpf_layout_hit_size(layout, (*rule)->event);

		if (size > sizeof(struct kernel_start))
			return error_system(err, -EOPNOTSUPP,
					    "the records of %s are too large to keep for outliers",
					    (*rule)->event->full_name);
		if ((*rule)->steps->start_if)
			layout->start_size = MAX(layout->start_size, size);
	}
	return 0;
}

bool plan_has_whole_stacks(const struct plan *plan)
{
	vec_for_each(rule, &plan->rules)
		if ((*rule)->event->stack.user == UNWIND_DWARF)
			return plan->by_stack || plan->pairs;
	return false;
}

int bpf_layout_init(struct bpf_layout *layout, const struct plan *plan, struct error *err)
{
	struct usage most = {};
	size_t max_cells = plan->max_rows * MIN(plan->rules.len, CELLS_PER_ROW);

	if (plan->rules.len >= UINT16_MAX)
		return error_system(err, -EOPNOTSUPP, "there are too many events");
	layout->plan = plan;
	vec_for_each(rule, &plan->rules) {
		struct usage usage = measure(layout, *rule, NULL);

		if (usage.nr_distributions > 1)
			return error_system(err, -EOPNOTSUPP, "%s has more than one distribution",
					    (*rule)->event->full_name);
		most.sums_size = MAX(most.sums_size, usage.sums_size);
		most.labels_size = MAX(most.labels_size, usage.labels_size);
		most.nr_distributions |= usage.nr_distributions;
	}
	layout->has_buckets = most.nr_distributions;
	vec_for_each(value, &plan->values)
		layout->has_negatives |=
			value->op == PLAN_DISTRIBUTION && value->kind == EXPR_SIGNED;
	if (layout->has_buckets)
		max_cells = MAX(plan->max_rows * CELLS_PER_ROW, MIN_BUCKET_CELLS);

	max_cells += plan_has_whole_stacks(plan) ? SPARE_STACK_CELLS : 0;
	lay_out_key(layout);
	layout->maxima_offset = sizeof(u64) + most.sums_size;
	layout->labels_offset =
		layout->maxima_offset + most.nr_distributions * CELL_NR_MAXIMA * sizeof(u64);
	layout->value_size = layout->labels_offset + most.labels_size;
	layout->max_cells = MIN(max_cells, UINT32_MAX);
	return plan->pairs ? lay_out_start(layout, err) : 0;
}

u32 bpf_layout_offset(const struct bpf_layout *layout, const struct plan_rule *rule,
		      const struct plan_update *update)
{
	switch (bpf_layout_op(layout, update)) {
	case PLAN_COUNT:
		return 0;
	case PLAN_LABEL:
		return layout->labels_offset + measure(layout, rule, update).labels_size;
	default:
		return sizeof(u64) + measure(layout, rule, update).sums_size;
	}
}
