// SPDX-License-Identifier: GPL-2.0-only
/* Follows waits back through their wakers, by what each was doing at the same instants. */
#include "findings.h"

/* Fewer would make a share a guess. */
#define LEAST_INSTANTS 10
#define LEAST_HOP_PERCENT 25
#define NEARLY_ALL_PERCENT 95

struct moment {
	const struct entry *entry; /* NULL if it is not known */
	size_t instant;
};

typedef VEC(struct moment) moment_vec;

static bool is_in_same_queue(const struct entry *entry, const struct entry *waker)
{
	return waker && (entry->key.cause == CAUSE_LOCK || entry->queued) &&
	       waker->key.cause == entry->key.cause && waker->key.object == entry->key.object &&
	       waker->key.other > 0 &&
	       waker->key.account->thread.pid == entry->key.account->thread.pid;
}

/* Whether it passed over others in the same queue. */
static bool move_to_waker(const struct ledger *ledger, struct moment *moment)
{
	const struct entry *waker = ledger_at(ledger, moment->entry->key.other, moment->instant);
	size_t passed = 0;

	for (; passed < ledger->accounts.len && is_in_same_queue(moment->entry, waker); passed++)
		waker = ledger_at(ledger, waker->key.other, moment->instant);
	moment->entry = waker;
	return passed;
}

static void take_hop(const struct ledger *ledger, moment_vec *moments, struct hop *hop)
{
	u64 counts[NR_CAUSES] = {}, nr_queued = 0, nr_in_target = 0;

	vec_for_each(moment, moments) {
		nr_queued += move_to_waker(ledger, moment);
		if (!moment->entry)
			continue;
		counts[moment->entry->key.cause]++;
		nr_in_target += !moment->entry->key.account->outside;
	}
	*hop = (struct hop){ .queued = nr_queued, .in_target = nr_in_target > moments->len / 2 };
	for (enum cause cause = 0; cause < NR_CAUSES; cause++)
		hop->cause = counts[cause] > counts[hop->cause] ? cause : hop->cause;
	hop->share = percent(counts[hop->cause], moments->len);
}

static void find_waker(const moment_vec *moments, struct hop *hop)
{
	__autovec name_total_vec ranked = {};
	struct hash totals;
	u64 count = 0;

	name_totals_init(&totals);
	vec_for_each(moment, moments) {
		if (!moment->entry || moment->entry->key.cause != hop->cause)
			continue;
		name_totals_add(&totals, moment->entry, 1);
		count++;
	}
	name_totals_rank(&totals, &ranked);
	if (!ranked.len || ranked.at[0].total_ns <= count / 2)
		return;
	hop->waker = ranked.at[0];
	hop->only_waker = percent(hop->waker.total_ns, count) >= NEARLY_ALL_PERCENT;
}

static bool is_like(const struct entry *entry, const struct entry *model)
{
	return entry && entry->key.cause == model->key.cause && same_other(entry, model);
}

static void keep_like(moment_vec *moments, const struct entry *model)
{
	size_t kept = 0;

	vec_for_each(moment, moments)
		if (is_like(moment->entry, model))
			moments->at[kept++] = *moment;
	moments->len = kept;
}

static bool is_first_moment(const struct finding *finding, const struct entry *entry)
{
	if (!entry || entry->left_out || entry->key.cause != finding->cause ||
	    entry->key.other <= 0)
		return false;
	return finding->many_wakers || same_other(entry, finding->others.at[0].entry);
}

void hops_find(const struct ledger *ledger, struct finding *finding)
{
	const struct entry *model = finding->others.len ? finding->others.at[0].entry : NULL;
	__autovec moment_vec moments = {};

	if (!model || model->key.other <= 0 || !cause_is_blocked(finding->cause))
		return;
	finding->many_wakers = finding->others.at[0].total_ns <= finding->durations.total_ns / 2 &&
			       finding->by_threads_ns > finding->durations.total_ns / 2;
	vec_for_each(account, &ledger->accounts) {
		for (size_t instant = 0; !(*account)->outside && instant < NR_INSTANTS; instant++) {
			const struct entry *entry = account_at(ledger, *account, instant);

			if (is_first_moment(finding, entry))
				vec_push(&moments, (struct moment){ entry, instant });
		}
	}
	while (finding->nr_hops < MAX_HOPS && moments.len >= LEAST_INSTANTS) {
		struct hop *hop = &finding->hops[finding->nr_hops];

		take_hop(ledger, &moments, hop);
		/* The first is how a kernel thread rests. The last is a queue whose head was not found. */
		if (hop->cause == CAUSE_OTHER || hop->share < LEAST_HOP_PERCENT ||
		    (hop->queued && hop->cause == model->key.cause && hop->cause != CAUSE_SLEEP))
			return;
		finding->nr_hops++;
		if (hop->cause == CAUSE_RUNNABLE || cause_is_blocked(hop->cause))
			find_waker(&moments, hop);
		model = hop->waker.entry;
		if (!model || model->key.other <= 0 || hop->cause == CAUSE_RUNNABLE)
			return;
		keep_like(&moments, model);
	}
}

enum cause hops_root(const struct finding *finding, bool within_target)
{
	if (!finding->nr_hops || (!finding->many_wakers && finding->others.at[0].total_ns <=
								   finding->durations.total_ns / 2))
		return finding->cause;
	for (size_t i = 0; i < finding->nr_hops && (finding->hops[i].in_target || !within_target);
	     i++)
		if (cause_is_resource(finding->hops[i].cause))
			return finding->hops[i].cause;
	return finding->cause;
}
