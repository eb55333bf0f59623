// SPDX-License-Identifier: GPL-2.0-only
#include "ledger.h"

#define FIRST_STEP_NS (100 * NSEC_PER_USEC)
/* A prime, so as not to keep step with a timer of the program's. */
#define FIRST_INSTANT_NS 97003
/* A thread that ends a shorter wait is not worth following. */
#define LEAST_FOLLOWED_NS NSEC_PER_MSEC

struct live_thread {
	struct thread thread;
	struct account *account;
	u64 until_ns;		 /* what has been booked; 0 before the first interval */
	u64 instant_ns;		 /* none of the ledger's instants lies between until_ns and this */
	struct entry *recent[2]; /* of its last wait for a CPU, and of its last other one */
};

void ledger_init(struct ledger *ledger, struct prof_dev *dev)
{
	*ledger = (struct ledger){
		.dev = dev,
		.knows_causes = true,
		.first_ns = UINT64_MAX,
		.lanes_left = dev->options->exports.len ? LEDGER_MAX_LANES : 0,
		.step_ns = FIRST_STEP_NS,
		.instant_ns = FIRST_INSTANT_NS,
	};
	causes_init(&ledger->causes, dev->machine);
	hash_init(&ledger->living, sizeof(pid_t), sizeof(struct live_thread));
	hash_init(&ledger->by_name, COMM_BYTES, sizeof(struct account *));
	hash_init(&ledger->by_tid, sizeof(pid_t), sizeof(struct account *));
	hash_init(&ledger->by_key, sizeof(struct entry_key), sizeof(struct entry *));
	hash_init(&ledger->wakers, sizeof(pid_t), sizeof(u8));
}

void ledger_free(struct ledger *ledger)
{
	vec_for_each(account, &ledger->accounts) {
		free((*account)->lane);
		free((*account)->instants);
		free(*account);
	}
	vec_free(&ledger->accounts);
	hash_free(&ledger->living);
	hash_free(&ledger->by_name);
	hash_free(&ledger->by_tid);
	vec_for_each(entry, &ledger->entries)
		free(*entry);
	vec_free(&ledger->entries);
	hash_free(&ledger->by_key);
	hash_free(&ledger->wakers);
	causes_free(&ledger->causes);
}

void ledger_start(struct ledger *ledger)
{
	/* A waker may be gone by the time that its name is wanted. */
	comms_load_all(ledger->dev->machine->comms);
	ledger->exports = prof_dev_exporting(ledger->dev);
	ledger->start_ns = prof_dev_now(ledger->dev);
}

static const char *name_of(const struct ledger *ledger, pid_t tid)
{
	return comms_get(ledger->dev->machine->comms, tid, -1);
}

static struct account *add_account(struct ledger *ledger, const char name[COMM_BYTES])
{
	struct account *account = NEW(struct account);

	memcpy(account->name, name, COMM_BYTES);
	vec_push(&ledger->accounts, account);
	return account;
}

static struct account *own_account(struct ledger *ledger, struct thread thread, const char *name)
{
	struct account *account = add_account(ledger, name);
	struct account **latest = hash_insert(&ledger->by_tid, &thread.tid);

	account->thread = thread;
	account->same_tid = *latest;
	return *latest = account;
}

static struct account *shared_account(struct ledger *ledger, const char *name)
{
	static const char others[COMM_BYTES] = "[other threads]";
	struct account **account;

	if (ledger->by_name.len >= LEDGER_MAX_NAMES && !hash_find(&ledger->by_name, name))
		name = others;
	account = hash_insert(&ledger->by_name, name);
	if (!*account)
		*account = add_account(ledger, name);
	return *account;
}

/* NULL for an outsider that there is no room for. */
static struct live_thread *find_thread(struct ledger *ledger, struct thread thread, bool outside)
{
	struct live_thread *living = hash_find(&ledger->living, &thread.tid);
	bool full = ledger->accounts.len >= LEDGER_MAX_ACCOUNTS;
	const char *name = name_of(ledger, thread.tid);

	if (!living || living->account->outside != outside) {
		if (full && outside)
			return NULL;
		living = hash_insert(&ledger->living, &thread.tid);
		*living = (struct live_thread){ thread, full ? shared_account(ledger, name) :
							       own_account(ledger, thread, name) };
		living->account->outside = outside;
		living->account->nr_threads++;
	}
	/* Tracepoints tell a thread's process only once it has run. */
	living->thread.pid = thread.pid ?: living->thread.pid;
	if (living->account->thread.tid) {
		living->account->thread = living->thread;
		memcpy(living->account->name, name, COMM_BYTES);
	}
	return ledger->latest = living;
}

static void double_steps(struct ledger *ledger)
{
	ledger->step_ns *= 2;
	vec_for_each(account, &ledger->accounts) {
		struct lane *lane = (*account)->lane;

		for (size_t step = 0; lane && step < LANE_STEPS; step++)
			for (int cause = 0; cause < NR_CAUSES; cause++)
				lane->ns[step][cause] =
					step >= LANE_STEPS / 2 ?
						0 :
						lane->ns[2 * step][cause] +
							lane->ns[2 * step + 1][cause];
	}
}

static void draw(struct ledger *ledger, struct account *account, enum cause cause, u64 from_ns,
		 u64 to_ns)
{
	if (!account->lane && ledger->lanes_left && account->thread.tid && !account->outside) {
		account->lane = NEW(struct lane);
		ledger->lanes_left--;
	}
	if (!account->lane)
		return;
	from_ns -= ledger->start_ns;
	to_ns -= ledger->start_ns;
	while (to_ns > LANE_STEPS * ledger->step_ns)
		double_steps(ledger);
	for (u64 step = from_ns / ledger->step_ns; from_ns < to_ns; step++) {
		u64 end_ns = MIN(to_ns, (step + 1) * ledger->step_ns);

		account->lane->ns[step][cause] += (float)(end_ns - from_ns);
		from_ns = end_ns;
	}
}

static struct entry *find_entry(struct ledger *ledger, struct entry_key key)
{
	struct entry **known = hash_find(&ledger->by_key, &key), *entry;

	if (likely(known))
		return *known;
	if (ledger->entries.len >= LEDGER_MAX_ENTRIES) {
		key = (struct entry_key){ key.account, .call = WAITS_NO_CALL, .cause = key.cause,
					  .in_kernel = key.in_kernel };
		ledger->nr_overflowed++;
	}
	known = hash_insert(&ledger->by_key, &key);
	if (*known)
		return *known;
	entry = *known = xcalloc(
		1, sizeof(*entry) + (cause_is_blocked(key.cause) ? sizeof(*entry->durations) : 0));
	entry->key = key;
	entry->index = ledger->entries.len;
	if (key.other > 0)
		memcpy(entry->other_name, name_of(ledger, key.other), COMM_BYTES);
	vec_push(&ledger->entries, entry);
	return entry;
}

static void halve_instants(struct ledger *ledger)
{
	ledger->instant_ns *= 2;
	vec_for_each(account, &ledger->accounts) {
		u32 *instants = (*account)->instants;

		for (size_t i = 0; instants && i < NR_INSTANTS; i++)
			instants[i] = i < NR_INSTANTS / 2 ? instants[2 * i] : 0;
	}
}

/* All threads have the same instants, so one can look up what a waker did during a wait. */
static void note_instants(struct ledger *ledger, struct live_thread *living, struct entry_key key,
			  u64 to_ns)
{
	struct account *account = key.account;
	u64 from_ns = living->until_ns;
	u64 instant;
	u32 number;

	from_ns -= ledger->start_ns;
	to_ns -= ledger->start_ns;
	while (to_ns > NR_INSTANTS * ledger->instant_ns)
		halve_instants(ledger);
	instant = (from_ns + ledger->instant_ns - 1) / ledger->instant_ns;
	living->instant_ns = ledger->start_ns + instant * ledger->instant_ns;
	if (instant * ledger->instant_ns >= to_ns || !account->thread.tid)
		return;
	number = find_entry(ledger, key)->index + 1;
	account->instants = account->instants ?: xcalloc(NR_INSTANTS, sizeof(*account->instants));
	for (; instant * ledger->instant_ns < to_ns; instant++)
		account->instants[instant] = number;
}

static void add_duration(struct durations *durations, u64 length_ns)
{
	durations->total_ns += length_ns;
	durations->count++;
	durations->max_ns = MAX(durations->max_ns, length_ns);
	durations->lengths[MIN(64 - __builtin_clzll(length_ns), LENGTH_BITS - 1)]++;
}

static void export_wait(struct ledger *ledger, const struct live_thread *living,
			struct entry *entry, u64 length_ns)
{
	const struct entry_key *key = &entry->key;

	if (!entry->exported)
		entry->exported = stacks_with_note(ledger->dev->machine->stacks, key->stack,
						   cause_specs[key->cause].note);
	prof_dev_export(ledger->dev, &(struct profile_sample){
					     .time_ns = living->until_ns - length_ns,
					     .pid = living->thread.pid,
					     .tid = living->thread.tid,
					     .comm = living->account->name,
					     .stack = entry->exported,
					     .count = 1,
					     .value = length_ns,
					     .off_cpu = true,
				     });
}

/* Books the thread's time up to @to_ns. */
static void book(struct ledger *ledger, struct live_thread *living, u64 to_ns, struct entry_key key)
{
	struct account *account = key.account = living->account;
	struct entry **recent = &living->recent[key.cause != CAUSE_RUNNABLE], *entry;
	u64 length_ns;

	if (to_ns <= living->until_ns)
		return;
	length_ns = to_ns - living->until_ns;
	account->total_ns += length_ns;
	add_duration(&account->by_cause[key.cause], length_ns);
	if (to_ns > living->instant_ns)
		note_instants(ledger, living, key, to_ns);
	draw(ledger, account, key.cause, living->until_ns, to_ns);
	if (!account->outside) {
		ledger->first_ns = MIN(ledger->first_ns, living->until_ns);
		ledger->last_ns = MAX(ledger->last_ns, to_ns);
	}
	living->until_ns = to_ns;
	if (key.cause == CAUSE_RUNNING)
		return;

	if (!*recent || memcmp(&(*recent)->key, &key, sizeof(key)))
		*recent = find_entry(ledger, key);
	entry = *recent;
	entry->amount += length_ns;
	if (cause_is_blocked(key.cause))
		add_duration(entry->durations, length_ns);
	if (!account->outside && ledger->exports)
		export_wait(ledger, living, entry, length_ns);
}

static void add_blocked(struct ledger *ledger, struct live_thread *living,
			const struct interval *wait)
{
	struct wait_cause judged = causes_judge(&ledger->causes, wait);

	book(ledger, living, wait->to_ns,
	     (struct entry_key){ .stack = wait->stack,
				 .other = wait->other,
				 .call = wait->call,
				 .cause = judged.cause,
				 .object = judged.object,
				 .waking = wait->waking,
				 .timed = wait->timed });
}

static void add_runnable(struct ledger *ledger, struct live_thread *living,
			 const struct interval *wait)
{
	struct entry_key key = { .stack = wait->stack,
				 .call = WAITS_NO_CALL,
				 .cause = CAUSE_THROTTLED };

	if (wait->throttled_ns)
		book(ledger, living, wait->from_ns + wait->throttled_ns, key);
	key.cause = CAUSE_RUNNABLE;
	key.other = MAX(wait->other, 0);
	book(ledger, living, wait->to_ns, key);
}

/* As bpf/waits.bpf.c does. Returns the thread's depth, or DEPTH_UNRELATED. */
static u8 follow_wakers(struct ledger *ledger, const struct interval *interval)
{
	const u8 *known = interval->depth == DEPTH_UNRELATED ?
				  hash_find(&ledger->wakers, &interval->thread.tid) :
				  NULL;
	u8 depth = known ? *known : interval->depth;
	const struct live_thread *waker;

	if (known && interval->end == END_EXIT)
		hash_remove(&ledger->wakers, &interval->thread.tid);
	if (interval->state != THREAD_BLOCKED || interval->other <= 0 || depth >= WAITS_MAX_DEPTH ||
	    interval_length(interval) < LEAST_FOLLOWED_NS ||
	    ledger->wakers.len >= WAITS_MAX_OUTSIDERS)
		return depth;
	waker = hash_find(&ledger->living, &interval->other);
	if (!waker && !hash_find(&ledger->wakers, &interval->other))
		*(u8 *)hash_insert(&ledger->wakers, &interval->other) = depth + 1;
	return depth;
}

/* A batch is all of one thread, whose name can change only while it runs. */
static struct live_thread *find_for(struct ledger *ledger, const struct interval *interval,
				    bool outside)
{
	struct live_thread *latest = ledger->latest;

	if (!latest || latest->thread.tid != interval->thread.tid ||
	    latest->account->outside != outside || latest->thread.pid != interval->thread.pid)
		return find_thread(ledger, interval->thread, outside);
	if (interval->state == THREAD_RUNNING && latest->account->thread.tid)
		memcpy(latest->account->name, name_of(ledger, latest->thread.tid), COMM_BYTES);
	return latest;
}

void ledger_add_interval(struct ledger *ledger, const struct interval *interval)
{
	u8 depth = interval->end == END_PENDING ? DEPTH_UNRELATED : follow_wakers(ledger, interval);
	struct live_thread *living =
		depth == DEPTH_UNRELATED ? NULL : find_for(ledger, interval, depth);

	if (!living)
		return;
	living->until_ns = living->until_ns ?: MAX(interval->from_ns, ledger->start_ns);
	if (unlikely(interval->from_ns > living->until_ns))
		book(ledger, living, interval->from_ns,
		     (struct entry_key){ .call = WAITS_NO_CALL, .cause = CAUSE_LOST });
	if (interval->state == THREAD_RUNNING)
		book(ledger, living, interval->to_ns, (struct entry_key){ .cause = CAUSE_RUNNING });
	else if (interval->state == THREAD_RUNNABLE)
		add_runnable(ledger, living, interval);
	else
		add_blocked(ledger, living, interval);
	if (interval->end != END_EXIT)
		return;
	hash_remove(&ledger->living, &interval->thread.tid);
	ledger->latest = NULL;
}

void ledger_add_tick(struct ledger *ledger, const struct sample *sample)
{
	struct account *account;

	/* A thread that has been reaped has no id for the last of its run. */
	if (sample->tid <= 0)
		return;
	account = find_thread(ledger, (struct thread){ sample->pid, sample->tid }, false)->account;
	find_entry(ledger, (struct entry_key){ account, sample->stack, .call = WAITS_NO_CALL,
					       .in_kernel = (s64)sample->ip < 0 })
		->amount++;
	if (!ledger->exports)
		return;
	prof_dev_export(ledger->dev, &(struct profile_sample){ .time_ns = sample->time_ns,
							       .pid = sample->pid,
							       .tid = sample->tid,
							       .stack = sample->stack,
							       .count = 1,
							       .value = ledger->tick_ns });
}

static const struct account *latest_account(const struct ledger *ledger, pid_t tid)
{
	struct account **latest = hash_find(&ledger->by_tid, &tid);

	return latest ? *latest : NULL;
}

const struct account *ledger_account(const struct ledger *ledger, pid_t tid)
{
	const struct account *account = latest_account(ledger, tid);

	while (account && !account->total_ns)
		account = account->same_tid;
	return account;
}

const struct entry *ledger_at(const struct ledger *ledger, pid_t tid, size_t instant)
{
	for (const struct account *account = latest_account(ledger, tid); account;
	     account = account->same_tid)
		if (account_at(ledger, account, instant))
			return account_at(ledger, account, instant);
	return NULL;
}
