// SPDX-License-Identifier: GPL-2.0-only
/* The sentences that the screen and the page share. */
#include "findings.h"

#define CLUE_FRAMES 4
#define LEAST_CLUE_PERCENT 5
#define MAX_CHAIN 3
/* Fewer would make a split of the running time a guess. */
#define LEAST_TICKS 10

static void write_name(const char *name, struct writer *out)
{
	write_escaped(out, name, strlen(name));
}

static void write_count(u64 count, const char *noun, struct writer *out)
{
	write_grouped(out, count);
	writer_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

static void write_command(const struct prof_dev *dev, struct writer *out)
{
	__cleanup(writer_free) struct writer words = {};

	vec_for_each(word, dev->command) {
		writer_string(&words, words.len ? " " : "");
		write_shell_word(&words, *word);
	}
	write_name(writer_text(&words), out);
}

static void write_ids(const struct prof_dev *dev, struct writer *out)
{
	const pid_vec *ids = prof_dev_processes(dev);

	vec_for_each(id, ids)
		writer_printf(out, "%s%d", id == ids->at ? "" : ",", *id);
}

void words_title(const struct findings *findings, struct writer *out)
{
	const struct prof_dev *dev = findings->ledger->dev;

	if (dev->target->on_exec) {
		write_command(dev, out);
		return;
	}
	write_name(comms_get(dev->machine->comms, prof_dev_processes(dev)->at[0], -1), out);
	writer_string(out, " (");
	write_ids(dev, out);
	writer_char(out, ')');
}

void words_summary(const struct findings *findings, struct writer *out)
{
	write_duration(out, (double)(findings->ledger->last_ns - findings->ledger->first_ns));
	writer_string(out, ", ");
	write_count(findings->nr_threads, "thread", out);
	if (!findings->nr_idle)
		return;
	writer_string(out, ", of which ");
	write_grouped(out, findings->nr_idle);
	writer_string(out, findings->nr_idle == 1 ? " is" : " are");
	writer_string(out, " idle and left out");
}

void words_remark(const struct findings *findings, const struct finding *finding,
		  struct writer *out)
{
	const struct stays *stays = &finding->stays;

	if (finding->cause == CAUSE_RUNNING) {
		if (findings->ticks >= LEAST_TICKS)
			writer_printf(out, "%.0f%% in user code, %.0f%% in the kernel",
				      percent(findings->user_ns, stays->total_ns),
				      percent(findings->kernel_ns, stays->total_ns));
		return;
	}
	if (stays->count == 1) {
		writer_string(out, "once");
		return;
	}
	write_count(stays->count, "time", out);
	writer_string(out, ", mean ");
	write_duration(out, (double)stays->total_ns / (double)stays->count);
	writer_string(out, ", max ");
	write_duration(out, (double)stays->max_ns);
}

/* -p follows only the children that are born later, and a server's workers are there already. */
static void write_unwatched_children(const struct ledger *ledger, struct writer *out)
{
	const pid_vec *parents = &ledger->dev->target->pids;
	__autovec pid_vec pids = {};

	proc_list("/proc", &pids);
	vec_for_each(pid, &pids) {
		const struct account *account;

		if (*pid == getpid() || !pid_vec_has(parents, (pid_t)proc_status(*pid, "PPid")))
			continue;
		account = ledger_account(ledger, *pid);
		if (!account || account->outside)
			writer_printf(out, ",%d", *pid);
	}
}

/* Threads that wait for another of the target go no faster than that one does. */
static enum cause cause_to_dig_into(const struct findings *findings)
{
	const struct finding *largest = &findings->causes[0];
	const struct ledger *ledger = findings->ledger;
	const struct clue *clue = largest->others.at;
	const struct entry *entry;

	if (largest->cause == CAUSE_RUNNABLE || !largest->others.len ||
	    clue->total_ns < largest->stays.total_ns / 2)
		return largest->cause;
	entry = clue->entry;
	for (int step = 0; entry && step < MAX_CHAIN; step++) {
		const struct account *waker =
			ledger_account(ledger, entry_key(ledger, entry)->other);
		enum cause cause;

		if (!waker || waker->outside || waker->idle)
			break;
		cause = account_main_cause(waker);
		if (cause_is_resource(cause))
			return cause;
		entry = ledger_main_waker(ledger, waker, cause);
	}
	return largest->cause;
}

void words_advice(const struct findings *findings, struct writer *out)
{
	const struct prof_dev *dev = findings->ledger->dev;
	enum cause cause = cause_to_dig_into(findings);
	__cleanup(writer_free) struct writer children = {};

	if (!dev->target->on_exec &&
	    (cause == CAUSE_SLEEP || cause == CAUSE_CHILD || cause == CAUSE_POLL))
		write_unwatched_children(findings->ledger, &children);
	writer_printf(out, "kscope %s ", children.len ? "why" : cause_specs[cause].dig);
	if (dev->target->on_exec) {
		writer_string(out, "-- ");
		write_command(dev, out);
		return;
	}
	writer_string(out, dev->target->pids.len ? "--duration 10s -p " : "--duration 10s -t ");
	write_ids(dev, out);
	writer_printf(out, "%s%s", writer_text(&children),
		      children.len ? "  # with its children, which were not watched" : "");
}

static void write_other(const struct entry_key *key, const struct entry *entry, bool several,
			struct writer *out)
{
	if (key->cause == CAUSE_RUNNABLE) {
		writer_string(out, key->other ? "behind " : "for an idle CPU to wake up");
	} else if (key->other == WAITS_BY_INTERRUPT) {
		writer_string(out, key->cause == CAUSE_NETWORK ? "woken by a packet or a timeout" :
				   key->cause == CAUSE_DISK || key->cause == CAUSE_PAGE_FAULT ?
								 "woken by the device" :
				   key->cause == CAUSE_OTHER ? "woken by an interrupt" :
							       "woken by a timer");
	} else {
		writer_string(out, key->other ? "woken by " : "not woken before the end");
	}
	if (key->other <= 0)
		return;
	write_name(entry->other_name, out);
	writer_printf(out, several ? " (%d and others)" : " (%d)", key->other);
}

static void push_line(string_vec *lines, struct writer *line)
{
	vec_push(lines, xstrdup(writer_text(line)));
	line->len = 0;
}

/* Each line says what the last waker did with its own time, and who woke it in turn. */
static void follow_wakers(const struct ledger *ledger, const struct entry *entry, string_vec *lines)
{
	__cleanup(writer_free) struct writer line = {};
	__autovec pid_vec seen = {};

	vec_push(&seen, entry_key(ledger, entry)->account->thread.tid);
	while (entry && seen.len <= MAX_CHAIN) {
		pid_t tid = entry_key(ledger, entry)->other;
		const struct account *waker = ledger_account(ledger, tid);
		enum cause cause;

		if (!waker || pid_vec_has(&seen, tid))
			return;
		vec_push(&seen, tid);
		cause = account_main_cause(waker);
		/* That is how a kernel thread rests, and it explains nothing. */
		if (cause == CAUSE_OTHER)
			return;
		writer_printf(&line, "      which was %s (%.0f%%)", cause_specs[cause].words,
			      percent(waker->by_cause[cause].total_ns, waker->total_ns));
		entry = ledger_main_waker(ledger, waker, cause);
		if (entry) {
			writer_string(&line, ", ");
			write_other(entry_key(ledger, entry), entry, false, &line);
		}
		push_line(lines, &line);
		if (cause == CAUSE_RUNNABLE)
			return;
	}
}

static bool begin_clue(const struct finding *finding, const clue_vec *clues, size_t rank,
		       struct writer *line)
{
	double share =
		rank < clues->len ? percent(clues->at[rank].total_ns, finding->stays.total_ns) : 0;

	if (!share || (rank && share < LEAST_CLUE_PERCENT))
		return false;
	writer_printf(line, "%3.0f%%  ", share);
	return true;
}

void words_clues(const struct findings *findings, const struct finding *finding, size_t most,
		 string_vec *places, string_vec *others)
{
	const struct ledger *ledger = findings->ledger;
	__cleanup(writer_free) struct writer line = {};
	struct place place = {};

	if (finding->cause == CAUSE_RUNNING && findings->ticks < LEAST_TICKS)
		return;
	for (size_t i = 0; i < most && begin_clue(finding, &finding->places, i, &line); i++) {
		const struct entry *entry = finding->places.at[i].entry;

		place_read(&place, ledger, entry);
		writer_string(&line, "in ");
		place_write(&place, entry_key(ledger, entry), CLUE_FRAMES, &line);
		push_line(places, &line);
	}
	vec_free(&place.frames);
	for (size_t i = 0; i < most && begin_clue(finding, &finding->others, i, &line); i++) {
		const struct clue *clue = &finding->others.at[i];

		write_other(entry_key(ledger, clue->entry), clue->entry, clue->several, &line);
		push_line(others, &line);
		if (!i && finding->cause != CAUSE_RUNNABLE)
			follow_wakers(ledger, clue->entry, others);
	}
}
