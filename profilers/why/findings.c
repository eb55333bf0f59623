// SPDX-License-Identifier: GPL-2.0-only
/* Sets the idle threads aside, and ranks what the others' time went to. */
#include "findings.h"

#define IDLE_REST_PERCENT 70
#define IDLE_UNHINDERED_PERCENT 90
#define CLUE_KEY_BYTES 128

/* How much a thread's time can explain. */
enum tier { TIER_WORKS, TIER_PAUSES, TIER_PARKED, NR_TIERS };

static u64 time_in(const struct account *account, enum cause cause)
{
	return account->by_cause[cause].total_ns;
}

enum cause account_main_cause(const struct account *account)
{
	enum cause main = CAUSE_RUNNING;

	for (enum cause cause = 0; cause < NR_CAUSES; cause++)
		if (time_in(account, cause) > time_in(account, main))
			main = cause;
	return main;
}

/* A busy machine makes any thread wait for a CPU, which is no sign that it has work. */
static u64 own_time(const struct account *account)
{
	return account->total_ns - time_in(account, CAUSE_RUNNABLE) -
	       time_in(account, CAUSE_THROTTLED);
}

/* It has little to do, and nothing holds that up. */
static bool mostly_rests(const struct account *account)
{
	u64 unhindered_ns = account->rest_ns + time_in(account, CAUSE_RUNNING);

	return percent(account->rest_ns, own_time(account)) >= IDLE_REST_PERCENT &&
	       percent(unhindered_ns, own_time(account)) >= IDLE_UNHINDERED_PERCENT;
}

static enum tier tier_of(const struct account *account)
{
	enum cause main = account_main_cause(account);
	bool leads = account->thread.tid == account->thread.pid;

	if (!time_in(account, CAUSE_RUNNING) && (main == CAUSE_PIPE || main == CAUSE_NETWORK))
		return TIER_PAUSES;
	if (!mostly_rests(account))
		return TIER_WORKS;
	/* A parent that waits adds nothing to what its children show. */
	if (time_in(account, CAUSE_CHILD) > account->rest_ns / 2)
		return TIER_PARKED;
	return leads || main == CAUSE_SLEEP ? TIER_PAUSES : TIER_PARKED;
}

static u64 blocked_or_running(const struct account *account)
{
	return account->total_ns - account->rest_ns;
}

static int compare_accounts(const void *left, const void *right)
{
	const struct account *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->idle, b->idle)				     ?:
		       COMPARE(blocked_or_running(b), blocked_or_running(a)) ?:
		       COMPARE(a->thread.tid, b->thread.tid);
}

/* Takes in tier after tier, until the threads have enough time to explain half of the run. */
static void choose_accounts(struct findings *findings)
{
	const struct ledger *ledger = findings->ledger;
	u64 by_tier[NR_TIERS] = {}, chosen_ns = 0;
	enum tier end = 0;

	vec_for_each(account, &ledger->accounts) {
		if ((*account)->outside || !(*account)->total_ns)
			continue;
		vec_push(&findings->accounts, *account);
		by_tier[tier_of(*account)] += (*account)->total_ns;
	}
	while (end < NR_TIERS && chosen_ns <= (ledger->last_ns - ledger->first_ns) / 2)
		chosen_ns += by_tier[end++];
	vec_for_each(account, &findings->accounts) {
		(*account)->idle = tier_of(*account) >= end;
		findings->nr_threads += (*account)->nr_threads;
		findings->nr_idle += (*account)->idle ? (*account)->nr_threads : 0;
	}
	vec_sort(&findings->accounts, compare_accounts);
}

static void add_stays(struct stays *sum, const struct stays *stays)
{
	sum->total_ns += stays->total_ns;
	sum->count += stays->count;
	sum->max_ns = MAX(sum->max_ns, stays->max_ns);
	for (int bits = 0; bits < LENGTH_BITS; bits++)
		sum->lengths[bits] += stays->lengths[bits];
}

static void add_clue(struct hash *clues, struct writer *text, const struct ledger *ledger,
		     const struct entry *entry, u64 ns)
{
	char key[CLUE_KEY_BYTES] = {};
	struct clue *clue;

	memcpy(key, writer_text(text), MIN(text->len, sizeof(key)));
	text->len = 0;
	clue = hash_insert(clues, key);
	clue->total_ns += ns;
	clue->several |= clue->entry &&
			 entry_key(ledger, clue->entry)->other != entry_key(ledger, entry)->other;
	if (ns >= clue->entry_ns) {
		clue->entry = entry;
		clue->entry_ns = ns;
	}
}

static int compare_clues(const void *a, const void *b)
{
	return COMPARE(((const struct clue *)b)->total_ns, ((const struct clue *)a)->total_ns);
}

static void rank_clues(struct hash *clues, clue_vec *ranked)
{
	const struct clue *clue;

	hash_for_each(clue, clues)
		vec_push(ranked, *clue);
	vec_sort(ranked, compare_clues);
	ranked->len = MIN(ranked->len, MAX_CLUES);
	hash_free(clues);
}

/* Ticks only share out the running time, which is measured. */
static void weigh_ticks(struct findings *findings, double *ns_per_tick)
{
	const struct ledger *ledger = findings->ledger;
	u64 running_ns = findings->causes[CAUSE_RUNNING].stays.total_ns, ticks[2] = {};
	const struct entry *entry;

	hash_for_each(entry, &ledger->entries) {
		const struct entry_key *key = entry_key(ledger, entry);

		if (key->cause == CAUSE_RUNNING && !key->account->idle)
			ticks[key->in_kernel] += entry->amount;
	}
	findings->ticks = ticks[0] + ticks[1];
	if (!findings->ticks)
		return;
	*ns_per_tick = (double)running_ns / (double)findings->ticks;
	findings->kernel_ns = MIN(running_ns, (u64)(*ns_per_tick * (double)ticks[1]));
	findings->user_ns = running_ns - findings->kernel_ns;
}

static void find_clues(const struct ledger *ledger, struct finding *finding, double ns_per_amount)
{
	__cleanup(writer_free) struct writer text = {};
	struct hash places, others;
	const struct entry *entry;
	struct place place = {};

	hash_init(&places, CLUE_KEY_BYTES, sizeof(struct clue));
	hash_init(&others, CLUE_KEY_BYTES, sizeof(struct clue));
	hash_for_each(entry, &ledger->entries) {
		const struct entry_key *key = entry_key(ledger, entry);
		u64 ns = (u64)((double)entry->amount * ns_per_amount);

		if (key->cause != finding->cause || key->account->outside || key->account->idle)
			continue;
		if (key->cause == CAUSE_RUNNING || key->cause > CAUSE_THROTTLED) {
			place_read(&place, ledger, entry);
			place_write(&place, key, 1, &text);
			add_clue(&places, &text, ledger, entry, ns);
		}
		if (key->cause != CAUSE_RUNNING && key->cause != CAUSE_THROTTLED) {
			writer_printf(&text, "%d%s", COMPARE(key->other, 0), entry->other_name);
			add_clue(&others, &text, ledger, entry, ns);
		}
	}
	vec_free(&place.frames);
	rank_clues(&places, &finding->places);
	rank_clues(&others, &finding->others);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return COMPARE(b->stays.total_ns, a->stays.total_ns) ?: COMPARE(a->cause, b->cause);
}

void findings_make(struct findings *findings, const struct ledger *ledger)
{
	double ns_per_tick = 0;

	*findings = (struct findings){ ledger };
	choose_accounts(findings);
	vec_for_each(account, &findings->accounts)
		for (enum cause cause = 0; !(*account)->idle && cause < NR_CAUSES; cause++)
			add_stays(&findings->causes[cause].stays, &(*account)->by_cause[cause]);
	weigh_ticks(findings, &ns_per_tick);
	for (enum cause cause = 0; cause < NR_CAUSES; cause++) {
		struct finding *finding = &findings->causes[cause];

		finding->cause = cause;
		findings->total_ns += finding->stays.total_ns;
		findings->nr_causes += finding->stays.total_ns > 0;
		if (finding->stays.total_ns && cause != CAUSE_LOST)
			find_clues(ledger, finding, cause == CAUSE_RUNNING ? ns_per_tick : 1);
	}
	qsort(findings->causes, NR_CAUSES, sizeof(findings->causes[0]), compare_findings);
}

void findings_free(struct findings *findings)
{
	vec_free(&findings->accounts);
	for (int i = 0; i < NR_CAUSES; i++) {
		vec_free(&findings->causes[i].places);
		vec_free(&findings->causes[i].others);
	}
}

const struct account *ledger_account(const struct ledger *ledger, pid_t tid)
{
	vec_for_each(account, &ledger->accounts)
		if (tid > 0 && (*account)->thread.tid == tid && (*account)->total_ns)
			return *account;
	return NULL;
}

const struct entry *ledger_main_waker(const struct ledger *ledger, const struct account *account,
				      enum cause cause)
{
	__cleanup(writer_free) struct writer text = {};
	__autovec clue_vec ranked = {};
	const struct entry *entry;
	struct hash wakers;

	hash_init(&wakers, CLUE_KEY_BYTES, sizeof(struct clue));
	hash_for_each(entry, &ledger->entries) {
		const struct entry_key *key = entry_key(ledger, entry);

		if (key->account != account || key->cause != cause || !key->other)
			continue;
		writer_printf(&text, "%d%s", key->other > 0, entry->other_name);
		add_clue(&wakers, &text, ledger, entry, entry->amount);
	}
	rank_clues(&wakers, &ranked);
	return ranked.len && ranked.at[0].total_ns >= time_in(account, cause) / 2 ?
		       ranked.at[0].entry :
		       NULL;
}
