// SPDX-License-Identifier: GPL-2.0-only
/* Adds one cell to its row. */
#include "aggregate/bpf/rows.h"

#include "aggregate/histogram.h"
#include "aggregate/plan.h"
#include "expr/expr_bpf.h"
#include "stack/stacks.h"

static struct expr_value read_text(const struct expr *expr, const u64 *words)
{
	struct expr_value value = { .text = (const char *)words };

	if (expr_deferred_arguments(expr))
		expr_apply_deferred(expr, words, &value);
	else
		value.text_len = strnlen(value.text, bpf_layout_size(expr));
	return value;
}

/* Returns whether a text had to be cut. */
static bool make_row_key(const struct bpf_layout *layout, const struct plan_rule *rule,
			 const u64 *key, char *row_key)
{
	bool cut = false;

	for (unsigned int i = 0; i < layout->plan->nr_keys; i++) {
		const struct plan_key *part = &layout->plan->keys[i];
		const u64 *words = key + layout->keys[i].offset / sizeof(u64);
		struct expr_value value;
		size_t len;

		if (part->kind != EXPR_TEXT) {
			memcpy(row_key + part->offset, words, sizeof(u64));
			continue;
		}
		value = read_text(rule->keys.at[i], words);
		len = MIN(value.text_len, part->size - 1);
		cut |= len < value.text_len;
		memset(mempcpy(row_key + part->offset, value.text, len), 0, part->size - len);
	}
	return cut;
}

static bool add_stack(const struct bpf_rows *rows, const u64 *key, u64 hits, char *row_key)
{
	const u64 *digest = key + rows->layout->digest_offset / sizeof(u64);
	const struct known_stack *stack = bpf_digests_find(rows->digests, digest);

	if (!stack) {
		*(*digest == DIGEST_MISSED     ? &rows->tally->missed :
		  *digest == DIGEST_OVERFLOWED ? &rows->tally->overflowed :
						 &rows->tally->unsent) += hits;
		return false;
	}
	plan_put_stack(rows->layout->plan, row_key, stack->id);
	if (stack->id)
		stacks_count(rows->digests->stacks, stack->id, hits);
	return true;
}

static void add_bucket(const struct bpf_layout *layout, const struct plan_update *update,
		       s32 bucket, const u64 *cell, u64 total, struct histogram *histogram)
{
	u64 mask = cell_rank_mask(layout->plan->values.at[update->value].kind);
	const u64 *maxima = cell + layout->maxima_offset / sizeof(u64);

	histogram_add_bucket(histogram, bucket, cell[0]);
	histogram_add_figures(histogram, cell[0], total, ~maxima[CELL_LOWEST] ^ mask,
			      maxima[CELL_HIGHEST] ^ mask);
}

static char *make_label(const struct expr *expr, const u64 *words)
{
	struct expr_value value = read_text(expr, words);

	return xstrndup(value.text, MIN(value.text_len, PLAN_MAX_TEXT));
}

void bpf_rows_add(const struct bpf_rows *rows, const u64 *key, const u64 *cell, bool has_labels)
{
	const struct bpf_layout *layout = rows->layout;
	char row_key[PLAN_MAX_KEY_BYTES];
	const struct plan_rule *rule;
	union table_value *row;
	struct cell_id id;

	memcpy(&id, key, sizeof(id));
	rule = layout->plan->rules.at[id.rule - 1];
	id.cut |= make_row_key(layout, rule, key, row_key);
	if (layout->plan->by_stack && !add_stack(rows, key, cell[0], row_key))
		return;
	row = table_row(rows->table, row_key);
	if (!row) {
		rows->tally->overflowed += cell[0];
		return;
	}
	rows->tally->events += cell[0];
	rows->tally->cut += id.cut ? cell[0] : 0;

	vec_for_each(update, &rule->updates) {
		const u64 *words = cell + bpf_layout_offset(layout, rule, update) / sizeof(u64);
		enum plan_op op = bpf_layout_op(layout, update);
		union table_value *value = &row[update->value];

		if (op == PLAN_DISTRIBUTION)
			add_bucket(layout, update, id.bucket, cell, *words, value->histogram);
		else if (op != PLAN_LABEL)
			value->sum += *words;
		else if (has_labels && !value->label)
			value->label = make_label(update->expr, words);
	}
}
