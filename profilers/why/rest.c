// SPDX-License-Identifier: GPL-2.0-only
/*
 * Looks for evidence that a wait holds nothing up. That a thread waits much is none: so do those
 * that queue for a lock. The evidence is about one thread, or one pool, in one stack.
 */
#include "findings.h"

#define HARDLY_PERCENT 3
/* Work may pass through so many queues. */
#define MAX_STAGES 3

struct site_key {
	pid_t id;
	stack_id stack;
};

/* One thread's waits in one stack. */
struct site {
	bool woken, timed_out;
	u64 nr_asleep, nr_awaited; /* instants */
	size_t last_awaited;	   /* 1 more than that instant */
};

/* One process's waits on a condition or a semaphore in one stack. */
struct pool {
	const struct account *first;
	bool several, queued, woken_together;
	/* At how many instants a waker was not in a CPU's queue, slept, and waited for work itself. */
	u64 nr_seen, nr_asleep, nr_resting;
};

struct evidence {
	struct ledger *ledger;
	struct hash sites, pools;
	struct hash runtimes; /* by stack: a bit for each whose idle threads wait there */
};

bool account_hardly_runs(const struct account *account)
{
	return percent(account->by_cause[CAUSE_RUNNING].total_ns, account->total_ns) <
	       HARDLY_PERCENT;
}

static bool can_rest(const struct entry *entry)
{
	const struct entry_key *key = &entry->key;

	return !key->account->outside && cause_is_blocked(key->cause) &&
	       !cause_is_resource(key->cause) && key->cause != CAUSE_STOPPED &&
	       key->cause != CAUSE_OTHER;
}

static bool is_signalled(const struct entry_key *key)
{
	return object_is_signalled(key->object);
}

static struct site *site_of(struct evidence *evidence, const struct entry_key *key)
{
	return hash_insert(&evidence->sites,
			   &(struct site_key){ key->account->thread.tid, key->stack });
}

/* NULL if the wait is of another kind, or its stack is not known. */
static struct pool *pool_of(struct evidence *evidence, const struct entry *entry)
{
	const struct entry_key *key = &entry->key;

	if (!can_rest(entry) || !is_signalled(key) || !key->stack)
		return NULL;
	return hash_insert(&evidence->pools,
			   &(struct site_key){ key->account->thread.pid, key->stack });
}

static void gather_sites(struct evidence *evidence)
{
	vec_for_each(entry, &evidence->ledger->entries) {
		const struct entry_key *key = &(*entry)->key;
		struct site *site = can_rest(*entry) ? site_of(evidence, key) : NULL;

		if (!site)
			continue;
		site->woken |= key->other > 0;
		site->timed_out |= key->other < 0;
	}
}

static void gather_pools(struct evidence *evidence)
{
	vec_for_each(entry, &evidence->ledger->entries) {
		const struct entry_key *key = &(*entry)->key;
		struct pool *pool = pool_of(evidence, *entry);

		if (!pool)
			continue;
		pool->first = pool->first ?: key->account;
		pool->several |= pool->first != key->account;
		pool->woken_together |= key->waking == WAITS_WAKES_ALL;
		pool->queued |=
			key->other > 0 &&
			hash_find(&evidence->sites, &(struct site_key){ key->other, key->stack });
	}
}

static bool waits_for_watched_child(const struct ledger *ledger, const struct entry_key *key)
{
	const struct target *target = ledger->dev->target;
	const struct account *waker = ledger_account(ledger, key->other);
	bool joins = key->call >= 0 && ledger->causes.arguments[key->call] == WAITS_FUTEX;

	if (key->cause == CAUSE_CHILD && target->follow && target->pids.len &&
	    (joins || !target->unwatched.len))
		return true;
	return (key->cause == CAUSE_CHILD || key->waking == WAITS_CHILD_EXITS) && waker &&
	       !waker->outside;
}

/* Nothing happened that would tell a spare thread from one that is stuck. */
static bool is_untold(struct evidence *evidence, const struct entry_key *key)
{
	const struct site *site = site_of(evidence, key);
	bool for_signal =
		key->call >= 0 && evidence->ledger->causes.arguments[key->call] == WAITS_SIGNAL;

	if (site->woken || !key->stack)
		return false;
	if (is_signalled(key))
		return !site->timed_out || account_hardly_runs(key->account);
	return !site->timed_out && (key->cause == CAUSE_PIPE || key->cause == CAUSE_POLL ||
				    (key->cause == CAUSE_SLEEP && for_signal));
}

/* An event loop also waits for its own helpers, through a pipe or an eventfd. */
static bool waits_for_clients(const struct ledger *ledger, const struct entry_key *key)
{
	const struct account *waker = ledger_account(ledger, key->other);

	return key->object == WAITS_ON_SERVER_SOCKET && ledger->causes.receives[key->call] &&
	       !(waker && waker->thread.pid == key->account->thread.pid);
}

static u32 runtimes_in(struct evidence *evidence, stack_id stack)
{
	const u32 *known = hash_find(&evidence->runtimes, &stack);
	__autovec frame_vec frames = {};
	u32 bits = 0;

	if (known)
		return *known;
	stacks_frames(evidence->ledger->dev->machine->stacks, stack, &frames);
	for (int i = 0; i < NR_RUNTIMES; i++)
		bits |= runtimes[i].waits_here(&frames) << i;
	return *(u32 *)hash_insert(&evidence->runtimes, &stack) = bits;
}

static enum rest rest_of(struct evidence *evidence, const struct entry *entry)
{
	const struct entry_key *key = &entry->key;
	bool voluntary = causes_is_voluntary(&evidence->ledger->causes, key->call);

	for (int i = 0; voluntary && i < NR_RUNTIMES; i++)
		if (runtimes[i].waits_so((struct wait_cause){ key->cause, key->object }) &&
		    runtimes_in(evidence, key->stack) & 1U << i)
			return REST_IN_RUNTIME + i;
	if (waits_for_clients(evidence->ledger, key))
		return REST_FOR_CLIENTS;
	if (waits_for_watched_child(evidence->ledger, key))
		return REST_FOR_CHILDREN;
	return !entry->queued && is_untold(evidence, key) ? REST_UNTOLD : REST_NONE;
}

static void watch_wakers(struct evidence *evidence, const struct account *account)
{
	for (size_t instant = 0; account->instants && instant < NR_INSTANTS; instant++) {
		const struct entry *entry = account_at(evidence->ledger, account, instant), *waker;
		struct pool *pool = entry && entry->key.other > 0 ? pool_of(evidence, entry) : NULL;

		waker = pool ? ledger_at(evidence->ledger, entry->key.other, instant) : NULL;
		if (!waker || waker->key.cause == CAUSE_RUNNABLE ||
		    waker->key.cause == CAUSE_THROTTLED)
			continue;
		pool->nr_seen++;
		if (waker->rest == REST_FOR_CLIENTS || waker->rest == REST_IN_POOL)
			pool->nr_resting++;
		else
			pool->nr_asleep += waker->key.cause == CAUSE_SLEEP;
	}
}

/*
 * A waker that waits for work itself holds nobody up. One that sleeps may, so its threads must also
 * look like a pool: there are several, and it takes one at a time.
 */
static bool awaits_work(const struct pool *pool)
{
	u64 nr_unhurried =
		pool->nr_resting + (pool->several && !pool->woken_together ? pool->nr_asleep : 0);

	return !pool->queued && nr_unhurried > pool->nr_seen / 2;
}

/* Whether it found more. */
static bool find_pools(struct evidence *evidence)
{
	bool found = false;
	struct pool *pool;

	hash_for_each(pool, &evidence->pools)
		pool->nr_seen = pool->nr_asleep = pool->nr_resting = 0;
	vec_for_each(account, &evidence->ledger->accounts)
		watch_wakers(evidence, *account);
	vec_for_each(entry, &evidence->ledger->entries) {
		pool = (*entry)->rest <= REST_UNTOLD ? pool_of(evidence, *entry) : NULL;
		if (pool && awaits_work(pool)) {
			(*entry)->rest = REST_IN_POOL;
			found = true;
		}
	}
	return found;
}

/* A single long wait is more likely for the thread's end than for its sleep. */
static void count_awaited(struct evidence *evidence, const struct entry *entry, size_t instant)
{
	const struct entry *waker;
	struct site *site;

	if (!entry || !can_rest(entry) || entry->rest)
		return;
	if (entry->key.cause == CAUSE_SLEEP)
		site_of(evidence, &entry->key)->nr_asleep++;
	waker = entry->durations->count > 1 ?
			ledger_at(evidence->ledger, entry->key.other, instant) :
			NULL;
	if (!waker || !can_rest(waker) || waker->key.cause != CAUSE_SLEEP)
		return;
	site = site_of(evidence, &waker->key);
	site->nr_awaited += site->last_awaited != instant + 1;
	site->last_awaited = instant + 1;
}

/* A thread that sleeps while it holds a lock would otherwise vie with the one that it holds up. */
static void find_awaited(struct evidence *evidence)
{
	const struct ledger *ledger = evidence->ledger;

	for (size_t instant = 0; instant < NR_INSTANTS; instant++)
		vec_for_each(account, &ledger->accounts)
			count_awaited(evidence, account_at(ledger, *account, instant), instant);
	vec_for_each(each, &ledger->entries) {
		struct entry *entry = *each;
		const struct site *site = can_rest(entry) && entry->key.cause == CAUSE_SLEEP ?
						  site_of(evidence, &entry->key) :
						  NULL;

		/* A timed wait that a thread ends is no sleep of its own choosing. */
		if (site && !site->woken && entry->rest <= REST_UNTOLD &&
		    site->nr_awaited > site->nr_asleep / 2)
			entry->rest = REST_AWAITED;
	}
}

void rests_find(struct ledger *ledger)
{
	struct evidence evidence = { ledger };

	hash_init(&evidence.sites, sizeof(struct site_key), sizeof(struct site));
	hash_init(&evidence.pools, sizeof(struct site_key), sizeof(struct pool));
	hash_init(&evidence.runtimes, sizeof(stack_id), sizeof(u32));
	gather_sites(&evidence);
	gather_pools(&evidence);
	vec_for_each(entry, &ledger->entries) {
		const struct pool *pool = pool_of(&evidence, *entry);

		(*entry)->queued = pool && pool->queued;
		(*entry)->rest = can_rest(*entry) ? rest_of(&evidence, *entry) : REST_NONE;
	}
	for (int stage = 0; stage < MAX_STAGES && find_pools(&evidence);)
		stage++;
	find_awaited(&evidence);
	hash_free(&evidence.sites);
	hash_free(&evidence.pools);
	hash_free(&evidence.runtimes);
}
