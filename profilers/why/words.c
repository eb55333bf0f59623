// SPDX-License-Identifier: GPL-2.0-only
/* The sentences that the screen and the page share. */
#include <inttypes.h>

#include "findings.h"

#define SHARE_COLUMNS 6
#define ALL_PERCENT 99.95
#define LEAST_DOUBT_PERCENT 25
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

static bool read_command(void *command, u64 id, struct writer *answer)
{
	vec_for_each(word, (const word_vec *)command) {
		writer_string(answer, answer->len ? " " : "");
		write_shell_word(answer, *word);
	}
	return true;
}

/* NULL if another program than why made the file. */
static const char *find_command(const struct prof_dev *dev)
{
	static const struct fact fact = { "command", .lasting = true, .bytes = read_command };

	return facts_bytes(dev->machine->facts, &fact, (void *)dev->command, 0, NULL);
}

void words_command(const struct prof_dev *dev, struct writer *out)
{
	write_name(find_command(dev) ?: "COMMAND", out);
}

void words_ids(const struct prof_dev *dev, struct writer *out)
{
	const pid_vec *ids = prof_dev_processes(dev);

	vec_for_each(id, ids)
		writer_printf(out, "%s%d", id == ids->at ? "" : ",", *id);
}

void words_title(const struct findings *findings, struct writer *out)
{
	const struct prof_dev *dev = findings->ledger->dev;

	if (dev->target->on_exec && find_command(dev)) {
		words_command(dev, out);
		return;
	}
	write_name(comms_get(dev->machine->comms, prof_dev_processes(dev)->at[0], -1), out);
	writer_string(out, " (");
	words_ids(dev, out);
	writer_char(out, ')');
}

void words_summary(const struct findings *findings, struct writer *out)
{
	write_duration(out, (double)(findings->ledger->last_ns - findings->ledger->first_ns));
	writer_string(out, ", ");
	write_count(findings->nr_threads, "thread", out);
}

const char *words_cause(const struct finding *finding)
{
	if (finding->cause == CAUSE_OTHER && finding->unexplained)
		return "blocked; the file does not say on what";
	if (finding->cause == CAUSE_SLEEP &&
	    percent(finding->timed_ns, finding->durations.total_ns) >= 1)
		return "sleeping until a timeout or a wake-up";
	if (percent(finding->by_object_ns[ON_SEMAPHORE], finding->durations.total_ns) >= 1 &&
	    finding->cause == CAUSE_LOCK)
		return "waiting for a lock or a semaphore";
	return cause_specs[finding->cause].words;
}

void words_remark(const struct findings *findings, const struct finding *finding,
		  struct writer *out)
{
	const struct durations *durations = &finding->durations;

	if (finding->cause == CAUSE_RUNNING) {
		if (findings->ticks >= LEAST_TICKS)
			writer_printf(out, "%.0f%% in user code, %.0f%% in the kernel",
				      percent(findings->user_ns, durations->total_ns),
				      percent(findings->kernel_ns, durations->total_ns));
		return;
	}
	if (durations->count == 1) {
		writer_string(out, "once");
		return;
	}
	write_count(durations->count, "time", out);
	writer_string(out, ", mean ");
	write_duration(out, (double)durations->total_ns / (double)durations->count);
	writer_string(out, ", max ");
	write_duration(out, (double)durations->max_ns);
}

static void write_other(const struct name_total *total, struct writer *out)
{
	const struct entry_key *key = &total->entry->key;
	bool only_times_out = key->cause == CAUSE_LOCK || key->cause == CAUSE_CONDITION;

	if (key->cause == CAUSE_RUNNABLE)
		writer_string(out, key->other ? "behind " : "for an idle CPU to wake up");
	else if (key->other == WAITS_BY_UNSEEN)
		writer_string(out, "woken in a way that was not seen");
	else if (key->other == WAITS_BY_INTERRUPT)
		writer_string(out,
			      key->cause == CAUSE_NETWORK ? "woken by a packet or a timeout" :
			      key->cause == CAUSE_SLEEP	  ? "woken by a timer" :
			      only_times_out		  ? "ended by a timeout" :
			      cause_is_resource(key->cause) || key->call == WAITS_UNKNOWN_CALL ?
					       "woken by an interrupt" :
					       "woken by a timeout or a device");
	else
		writer_string(out, key->other ? "woken by " : "not woken before the end");
	if (key->other <= 0)
		return;
	write_name(total->entry->other_name, out);
	writer_printf(out, total->several ? " (%d and others)" : " (%d)", key->other);
}

static void push_line(string_vec *lines, struct writer *line)
{
	vec_push(lines, xstrdup(writer_text(line)));
	line->len = 0;
}

static void write_hop(const struct hop *hop, struct writer *out)
{
	writer_printf(out, "%*s%s was %s (%.0f%% of that time)", SHARE_COLUMNS, "",
		      hop->queued ? "while the head of the queue" : "which",
		      cause_specs[hop->cause].words, hop->share);
	if (hop->waker.entry) {
		writer_string(out, hop->only_waker ? ", " : ", mostly ");
		write_other(&hop->waker, out);
	}
}

/* The first is told however small it is. */
static bool begin_detail(size_t rank, u64 ns, u64 whole_ns, struct writer *line)
{
	double share = percent(ns, whole_ns);

	if (rank && share < LEAST_DETAIL_PERCENT)
		return false;
	/* 100% means all of it. */
	writer_printf(line, "%3.0f%%  ", share < ALL_PERCENT ? MIN(share, 99) : 100);
	return true;
}

static void write_places(const stack_time_vec *times, u64 whole_ns, size_t most, size_t room,
			 size_t columns, string_vec *lines)
{
	__cleanup(writer_free) struct writer line = {};
	__cleanup(places_free) place_vec places = {};

	places_make(&places, times, room);
	for (size_t i = 0;
	     i < MIN(most, places.len) && begin_detail(i, places.at[i].total_ns, whole_ns, &line);
	     i++) {
		writer_string(&line, "in ");
		place_write(&places.at[i], columns > line.len ? columns - line.len : columns,
			    &line);
		push_line(lines, &line);
	}
}

void words_places(const struct findings *findings, const struct finding *finding, size_t most,
		  size_t columns, string_vec *lines)
{
	bool runs = finding->cause == CAUSE_RUNNING;

	if (finding->unexplained && finding->times.len == 1 && !finding->times.at[0].frames.len)
		return;
	/* Code that runs is its own cause, whoever called it. */
	if (!runs || findings->ticks >= LEAST_TICKS)
		write_places(&finding->times, finding->durations.total_ns, most, runs ? 0 : most,
			     columns, lines);
}

void words_others(const struct finding *finding, size_t most, string_vec *lines)
{
	__cleanup(writer_free) struct writer line = {};
	u64 whole_ns = finding->durations.total_ns;

	if (finding->only_timers) {
		begin_detail(0, finding->timer_ns, whole_ns, &line);
		writer_string(&line, "in threads that hardly run, and may only be marking time");
		push_line(lines, &line);
		return;
	}
	/* A waker that is busy does hold it up. */
	if (percent(finding->doubtful_ns, whole_ns) >= LEAST_DOUBT_PERCENT &&
	    hops_root(finding, false) == finding->cause) {
		begin_detail(0, finding->doubtful_ns, whole_ns, &line);
		writer_string(&line, "either held up or waiting for work; it cannot be told which");
		push_line(lines, &line);
	}
	for (size_t i = 0; i < MIN(most, finding->others.len); i++) {
		const struct name_total *total = &finding->others.at[i];
		bool for_many = finding->many_wakers && total->entry->key.other > 0;

		if ((i && for_many) ||
		    !begin_detail(i, for_many ? finding->by_threads_ns : total->total_ns, whole_ns,
				  &line))
			continue;
		write_other(total, &line);
		writer_string(&line, for_many ? " and threads of other names" : "");
		push_line(lines, &line);
		for (size_t hop = 0; !i && hop < finding->nr_hops; hop++) {
			write_hop(&finding->hops[hop], &line);
			push_line(lines, &line);
		}
	}
}

struct rest_spec {
	const char *name, *words;
};

static struct rest_spec spec_of(enum rest rest)
{
	static const struct rest_spec specs[NR_RESTS] = {
		[REST_UNTOLD] = { "untold",
				  "never woken by a thread; idle or stuck, it cannot be told" },
		[REST_FOR_CHILDREN] = { "children",
					"waiting for children that are watched themselves" },
		[REST_FOR_CLIENTS] = { "clients", "waiting for clients to connect or send" },
		[REST_IN_POOL] = { "pool",
				   "probably waiting for work, since their waker was resting" },
		[REST_AWAITED] = { "awaited", "sleeping, and so causing waits above" },
	};
	size_t runtime = rest - REST_IN_RUNTIME;

	return runtime < NR_RUNTIMES ?
		       (struct rest_spec){ runtimes[runtime].name, runtimes[runtime].words } :
		       specs[rest];
}

const char *rest_name(enum rest rest)
{
	return spec_of(rest).name;
}

static void write_rest(const struct resting *resting, enum rest rest, struct writer *out)
{
	writer_string(out, rest == REST_AWAITED ? "Not counted twice: " :
			   resting->counts	? "Counted above: " :
						  "Left out: ");
	write_duration(out, (double)resting->total_ns);
	writer_string(out, " of ");
	if (resting->nr_threads > 1)
		writer_printf(out, "%" PRIu64 " ", resting->nr_threads);
	if (!resting->several)
		write_name(resting->account->name, out);
	if (resting->nr_threads > 1)
		writer_string(out, resting->several ? "threads" : " threads");
	writer_printf(out, ": %s", spec_of(rest).words);
}

void words_notes(const struct findings *findings, size_t columns, string_vec *lines)
{
	const struct ledger *ledger = findings->ledger;
	__cleanup(writer_free) struct writer line = {};

	if (ledger->nr_reclaims) {
		writer_string(&line, "It hit a cgroup's memory limit ");
		write_count(ledger->nr_reclaims, "time", &line);
		writer_string(&line, "; what that evicts has to be read from the disk again");
		push_line(lines, &line);
	}
	for (enum rest rest = NR_RESTS - 1; rest > REST_NONE; rest--) {
		const struct resting *resting = &findings->rests[rest];

		/* If such waits count, their own lines say as much. */
		if (percent(resting->total_ns, findings->total_ns) < 1 ||
		    (rest == REST_UNTOLD && resting->counts))
			continue;
		write_rest(resting, rest, &line);
		push_line(lines, &line);
		if (rest == REST_UNTOLD || rest == REST_AWAITED)
			write_places(&resting->times, resting->total_ns, 1, 0, columns, lines);
	}
}
