// SPDX-License-Identifier: GPL-2.0-only
/* Leaves out the waits that hold nothing up, and ranks what the other time went to. */
#include "findings.h"

/* With less than this much of the run to rank, that the target waits for work is the finding. */
#define LEAST_BUSY_PERCENT 5
/* With this much beside them, timers are not what to look into. */
#define BUSY_PERCENT 20
#define IDLE_RUNNING_PERCENT 10

struct other_key {
	char name[COMM_BYTES];
	int kind;
};

u64 account_left_out(const struct account *account)
{
	u64 sum_ns = 0;

	for (enum cause cause = 0; cause < NR_CAUSES; cause++)
		sum_ns += account->left_out_ns[cause];
	return sum_ns;
}

/* A busy machine makes any thread wait for a CPU, which is no sign that it has work. */
static u64 own_time(const struct account *account)
{
	return account->total_ns - account->by_cause[CAUSE_RUNNABLE].total_ns -
	       account->by_cause[CAUSE_THROTTLED].total_ns;
}

static int compare_accounts(const void *left, const void *right)
{
	const struct account *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->idle, b->idle) ?:
		       COMPARE(b->total_ns - account_left_out(b), a->total_ns - account_left_out(a)) ?:
		       COMPARE(a->thread.tid, b->thread.tid);
}

static void sum_rests(struct findings *findings)
{
	struct resting_account {
		const struct account *account;
		u64 rest;
	};
	u64 largest_ns[NR_RESTS] = {};
	struct hash seen;

	hash_init(&seen, sizeof(struct resting_account), sizeof(bool));
	vec_for_each(each, &findings->ledger->entries) {
		const struct entry *entry = *each;
		const struct account *account = entry->key.account;
		struct resting *resting = &findings->rests[entry->rest];
		bool *known;

		if (!entry->rest)
			continue;
		known = hash_insert(&seen, &(struct resting_account){ account, entry->rest });
		resting->nr_threads += *known ? 0 : account->nr_threads;
		*known = true;
		resting->total_ns += entry->amount;
		resting->several |=
			resting->account && !streq(resting->account->name, account->name);
		if (entry->amount >= largest_ns[entry->rest]) {
			largest_ns[entry->rest] = entry->amount;
			resting->account = account;
		}
	}
	hash_free(&seen);
}

/* Waits are left out so as not to bury the rest, for which there has to be a rest. */
static void choose_rests(struct findings *findings)
{
	const struct ledger *ledger = findings->ledger;
	u64 run_ns = ledger->last_ns - ledger->first_ns, all_ns = 0, own_ns = 0;
	struct resting *rests = findings->rests;

	vec_for_each(account, &findings->accounts) {
		all_ns += (*account)->total_ns;
		own_ns += own_time(*account);
	}
	for (enum rest rest = 0; rest < NR_RESTS; rest++)
		own_ns -= rests[rest].total_ns;
	all_ns -= rests[REST_UNTOLD].total_ns + rests[REST_FOR_CHILDREN].total_ns;
	for (enum rest rest = REST_UNTOLD; rest < REST_AWAITED; rest++) {
		rests[rest].counts = rest <= REST_FOR_CHILDREN ?
					     all_ns <= run_ns / 2 :
					     percent(own_ns, run_ns) < LEAST_BUSY_PERCENT;
		all_ns += rests[rest].counts ? rests[rest].total_ns : 0;
		own_ns += rests[rest].counts ? rests[rest].total_ns : 0;
	}
}

/* However long a thread waited for a child, that says nothing of what it did besides. */
static bool is_idle(const struct account *account)
{
	u64 left_out_ns = account_left_out(account), counted_ns = own_time(account) - left_out_ns;

	return !account->got_work && left_out_ns &&
	       (left_out_ns - account->for_children_ns > counted_ns ||
		percent(counted_ns, own_time(account)) < IDLE_RUNNING_PERCENT) &&
	       percent(account->by_cause[CAUSE_RUNNING].total_ns, own_time(account)) <
		       IDLE_RUNNING_PERCENT;
}

static void leave_out(struct findings *findings)
{
	vec_for_each(each, &findings->ledger->entries) {
		struct entry *entry = *each;
		struct account *account = entry->key.account;

		entry->left_out = entry->rest && !findings->rests[entry->rest].counts;
		if (!entry->left_out)
			continue;
		account->left_out_ns[entry->key.cause] += entry->amount;
		account->for_children_ns += entry->rest == REST_FOR_CHILDREN ? entry->amount : 0;
		account->got_work |= entry->rest > REST_FOR_CHILDREN && entry->key.other &&
				     (entry->key.other > 0 || entry->rest == REST_FOR_CLIENTS ||
				      entry->rest == REST_AWAITED);
	}
	vec_for_each(account, &findings->accounts)
		(*account)->idle = is_idle(*account);
	vec_sort(&findings->accounts, compare_accounts);
}

static void add_durations(struct durations *sum, const struct durations *durations)
{
	sum->total_ns += durations->total_ns;
	sum->count += durations->count;
	sum->max_ns = MAX(sum->max_ns, durations->max_ns);
	for (int bits = 0; bits < LENGTH_BITS; bits++)
		sum->lengths[bits] += durations->lengths[bits];
}

bool same_other(const struct entry *a, const struct entry *b)
{
	return MIN(a->key.other, 1) == MIN(b->key.other, 1) && streq(a->other_name, b->other_name);
}

void name_totals_init(struct hash *totals)
{
	hash_init(totals, sizeof(struct other_key), sizeof(struct name_total));
}

void name_totals_add(struct hash *totals, const struct entry *entry, u64 ns)
{
	struct other_key key = { .kind = MIN(entry->key.other, 1) };
	struct name_total *total;

	memcpy(key.name, entry->other_name, COMM_BYTES);
	total = hash_insert(totals, &key);
	total->total_ns += ns;
	total->several |= total->entry && total->entry->key.other != entry->key.other;
	if (ns >= total->entry_ns) {
		total->entry = entry;
		total->entry_ns = ns;
	}
}

static int compare_name_totals(const void *a, const void *b)
{
	return COMPARE(((const struct name_total *)b)->total_ns,
		       ((const struct name_total *)a)->total_ns);
}

void name_totals_rank(struct hash *totals, name_total_vec *ranked)
{
	const struct name_total *total;

	hash_for_each(total, totals)
		vec_push(ranked, *total);
	vec_sort(ranked, compare_name_totals);
	ranked->len = MIN(ranked->len, MAX_DETAILS);
	hash_free(totals);
}

/* Ticks only share out the running time, which is measured. Returns what one is worth. */
static double weigh_ticks(struct findings *findings)
{
	u64 running_ns = findings->causes[CAUSE_RUNNING].durations.total_ns, ticks[2] = {};
	double tick_ns;

	vec_for_each(entry, &findings->ledger->entries)
		if ((*entry)->key.cause == CAUSE_RUNNING)
			ticks[(*entry)->key.in_kernel] += (*entry)->amount;
	findings->ticks = ticks[0] + ticks[1];
	if (!findings->ticks)
		return 0;
	tick_ns = (double)running_ns / (double)findings->ticks;
	findings->kernel_ns = MIN(running_ns, (u64)(tick_ns * (double)ticks[1]));
	findings->user_ns = running_ns - findings->kernel_ns;
	return tick_ns;
}

/* That is how a thread waits for work, and also for an answer, and nothing showed which it was. */
static bool is_doubtful(const struct ledger *ledger, const struct entry *entry)
{
	const struct entry_key *key = &entry->key;

	if (entry->queued || entry->rest > REST_UNTOLD || (key->timed && key->other <= 0))
		return false;
	if (key->object == WAITS_ON_PIPE || key->object == WAITS_ON_LOCAL_SOCKET)
		return ledger->causes.receives[key->call];
	return object_is_signalled(key->object);
}

static void add_wait(const struct ledger *ledger, struct finding *finding,
		     const struct entry *entry)
{
	add_durations(&finding->durations, entry->durations);
	finding->by_object_ns[entry->key.object] += entry->amount;
	finding->timed_ns += entry->key.timed ? entry->amount : 0;
	if ((finding->cause == CAUSE_SLEEP || finding->cause == CAUSE_POLL) &&
	    entry->key.other <= 0 && account_hardly_runs(entry->key.account))
		finding->timer_ns += entry->amount;
	finding->by_threads_ns += entry->key.other > 0 ? entry->amount : 0;
	finding->doubtful_ns += is_doubtful(ledger, entry) ? entry->amount : 0;
}

static void gather(const struct ledger *ledger, struct finding *finding, double ns_per_amount)
{
	enum cause cause = finding->cause;
	struct hash index, others;

	stack_times_init_index(&index);
	name_totals_init(&others);
	vec_for_each(each, &ledger->entries) {
		const struct entry *entry = *each;
		u64 ns = (u64)((double)entry->amount * ns_per_amount);

		if (entry->key.cause != cause || entry->key.account->outside || entry->left_out ||
		    !ns)
			continue;
		if (cause_is_blocked(cause))
			add_wait(ledger, finding, entry);
		if (cause_is_blocked(cause) || cause == CAUSE_RUNNING)
			stack_times_add(&finding->times, &index, ledger, entry, ns);
		if (cause_is_blocked(cause) || cause == CAUSE_RUNNABLE)
			name_totals_add(&others, entry, ns);
	}
	hash_free(&index);
	stack_times_sort(&finding->times);
	name_totals_rank(&others, &finding->others);
	hops_find(ledger, finding);
}

static void gather_left_out(const struct ledger *ledger, enum rest rest, stack_time_vec *times)
{
	struct hash index;

	stack_times_init_index(&index);
	vec_for_each(entry, &ledger->entries)
		if ((*entry)->rest == rest && (*entry)->left_out)
			stack_times_add(times, &index, ledger, *entry, (*entry)->amount);
	hash_free(&index);
	stack_times_sort(times);
}

static void find_timers(struct findings *findings)
{
	const struct ledger *ledger = findings->ledger;
	u64 busy_ns = 0;

	vec_for_each(account, &findings->accounts)
		if (!account_hardly_runs(*account))
			busy_ns += (*account)->total_ns - account_left_out(*account);
	for (enum cause cause = 0; cause < NR_CAUSES; cause++) {
		struct finding *finding = &findings->causes[cause];

		finding->only_timers =
			finding->timer_ns > finding->durations.total_ns / 2 &&
			percent(busy_ns, ledger->last_ns - ledger->first_ns) >= BUSY_PERCENT;
	}
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(b->durations.total_ns, a->durations.total_ns) ?: COMPARE(a->cause, b->cause);
}

void findings_make(struct findings *findings, struct ledger *ledger)
{
	double tick_ns;

	*findings = (struct findings){ ledger };
	vec_for_each(account, &ledger->accounts) {
		if ((*account)->outside || !(*account)->total_ns)
			continue;
		vec_push(&findings->accounts, *account);
		findings->nr_threads += (*account)->nr_threads;
		for (enum cause cause = 0; cause < NR_CAUSES; cause++)
			if (!cause_is_blocked(cause))
				add_durations(&findings->causes[cause].durations,
					      &(*account)->by_cause[cause]);
	}
	rests_find(ledger);
	sum_rests(findings);
	choose_rests(findings);
	leave_out(findings);
	for (enum rest rest = REST_UNTOLD; rest < NR_RESTS; rest++)
		gather_left_out(ledger, rest, &findings->rests[rest].times);
	tick_ns = weigh_ticks(findings);
	for (enum cause cause = 0; cause < NR_CAUSES; cause++) {
		struct finding *finding = &findings->causes[cause];

		finding->cause = cause;
		finding->unexplained = !ledger->knows_causes;
		gather(ledger, finding, cause == CAUSE_RUNNING ? tick_ns : 1);
		findings->total_ns += finding->durations.total_ns;
		findings->nr_causes += finding->durations.total_ns > 0;
	}
	find_timers(findings);
	qsort(findings->causes, NR_CAUSES, sizeof(findings->causes[0]), compare_findings);
}

void findings_free(struct findings *findings)
{
	vec_free(&findings->accounts);
	for (enum rest rest = 0; rest < NR_RESTS; rest++)
		stack_times_free(&findings->rests[rest].times);
	for (int i = 0; i < NR_CAUSES; i++) {
		stack_times_free(&findings->causes[i].times);
		vec_free(&findings->causes[i].others);
	}
}
