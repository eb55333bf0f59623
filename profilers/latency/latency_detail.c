// SPDX-License-Identifier: GPL-2.0-only
/* --detail: keeps the samples, and prints those around each outlier. */
#include <inttypes.h>

#include "latency_private.h"

#define DEFAULT_HISTORY_MB 64
/* To find the oldest of more starts than this would cost more than a full history does. */
#define SCANNED_STARTS_MAX 4096

struct latency_detail {
	struct detail *detail;
	struct detail_config config;
	struct detail_printer printer;
	VEC(struct expr *) own_keys;
	u64 last_cut, nr_cut; /* outliers of which the history had dropped a part */
};

static u64 oldest_start_ns(void *arg)
{
	const struct starts *starts = prof_dev_starts(arg);

	return starts_count(starts) > SCANNED_STARTS_MAX ? 0 : starts_oldest_ns(starts);
}

static void emit(void *arg, const struct outlier *outlier, const struct detail_line *line)
{
	struct latency_detail *state = latency_of(arg)->detail;

	if (line->kind == LINE_DROPPED && state->last_cut != outlier->number) {
		state->last_cut = outlier->number;
		state->nr_cut++;
	}
	detail_print(&state->printer, outlier, line);
}

/* -k is meant for the traced events, so another one that cannot give it just has no key. */
static int add_key(struct latency_detail *state, struct event *event, const char *fallback,
		   struct error *err)
{
	const char *own = event_attribute(event, ATTR_KEY);
	__autoerror struct error ignored = {};
	struct expr *expr = NULL;
	int r = own	 ? breakdown_compile(event, "key=", own, &expr, err) :
		fallback ? event_compile(event, fallback, &expr, &ignored) :
			   0;

	if (r == 0 && expr) {
		vec_push(&state->own_keys, expr);
		vec_push(&state->config.keys, (struct event_key){ event, expr });
	}
	return own ? r : 0;
}

static int find_keys(struct prof_dev *dev, const char *key, struct error *err)
{
	struct latency_detail *state = latency_of(dev)->detail;
	int r = 0;

	vec_for_each(rule, &dev->plan->rules)
		if ((*rule)->steps->key)
			vec_push(&state->config.keys,
				 (struct event_key){ (*rule)->event, (*rule)->steps->key });
	vec_for_each(event, &dev->events)
		if (r == 0 && event_attribute(*event, ATTR_UNTRACED))
			r = add_key(state, *event, key, err);
	return r;
}

/* Whether other tasks' hits of @event would leave the pairs as they are. */
static bool may_take_all_tasks(const struct prof_dev *dev, const struct event *event)
{
	/* A uprobe on whole CPUs would slow down every process that maps the file. */
	if (event_is_uprobe(event) || event_attribute(event, ATTR_TRIGGER) || event->exec)
		return false;
	if (event_attribute(event, ATTR_UNTRACED))
		return true;
	if (dev->plan->pairing.keys != PAIR_BY_THREAD ||
	    !machine_in_initial_pid_namespace(dev->machine))
		return false;
	/* The engine lets only the target's threads start a pair under a key. */
	vec_for_each(rule, &dev->plan->rules)
		if ((*rule)->event == event && !(*rule)->steps->key)
			return false;
	return streq(event->full_name, "sched:sched_switch");
}

int latency_open_detail(struct prof_dev *dev, const char *key, struct error *err)
{
	struct latency *latency = dev->state;
	const struct detail_spec *spec = &latency->detail_spec;
	struct latency_detail *state;
	int r;

	if (!spec->wanted)
		return 0;
	if (!latency->than_ns && !latency->lower_ns) {
		output_warn(dev->output,
			    "--detail shows nothing without a threshold; add --than TIME");
		return 0;
	}
	if (spec->sides && !spec->same)
		return error_usage(
			err, "in --detail, 1 and 2 choose what samecpu, samepid and sametid "
			     "compare with; add one of those, or give a span its unit, as in 1ms");
	vec_for_each(event, &dev->events)
		if ((*event)->pulled && !event_attribute(*event, ATTR_VM) && spec->same & ~SAME_CPU)
			output_warn(
				dev->output,
				"--detail can match pulled %s with this machine's tasks only through vm=",
				(*event)->full_name);
	state = latency->detail = NEW(struct latency_detail);
	state->printer = (struct detail_printer){ dev, spec->before_ns };
	state->config = (struct detail_config){
		.spec = *spec,
		.history_bytes = (size_t)(latency->history_mb ?: DEFAULT_HISTORY_MB) << 20,
		.pair_keys = dev->plan->pairing.keys,
		.comms = dev->machine->comms,
		.machine = dev->machine,
		.all_tasks = dev->target->kind == TARGET_CPUS,
		.oldest_start_ns = oldest_start_ns,
		.emit = emit,
		.arg = dev,
	};
	r = spec->same & SAME_KEY ? find_keys(dev, key, err) : 0;
	/* What keeps a task off its CPU is other tasks. */
	if (spec->same & SAME_CPU && prof_dev_by_thread(dev))
		vec_for_each(event, &dev->events)
			if (may_take_all_tasks(dev, *event))
				event_watch_all_tasks(*event);
	state->detail = detail_new(&state->config);
	dev->plan->needs_samples = "--detail keeps the events in between";
	return r;
}

void latency_detail_add(struct prof_dev *dev, const struct sample *sample)
{
	detail_add(latency_of(dev)->detail->detail, sample);
}

void latency_detail_outlier(struct prof_dev *dev, const struct pair_start *start,
			    const struct sample *end, u64 delay_ns)
{
	detail_add_outlier(latency_of(dev)->detail->detail, start, end, delay_ns);
}

void latency_lost(struct prof_dev *dev, const struct loss *loss)
{
	if (latency_of(dev)->detail)
		detail_add_loss(latency_of(dev)->detail->detail, loss);
}

void latency_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	struct latency_detail *state = latency_of(dev)->detail;

	if (last)
		latency_note_blocked(dev);
	if (!state)
		return;
	(last ? detail_finish : detail_advance)(state->detail, time_ns);
	if (last && state->nr_cut)
		output_gap(dev->output,
			   "--detail lacks the beginning of %" PRIu64
			   " outliers, which its full history (%zu MB) had dropped; raise "
			   "--history-mb, or add a filter",
			   state->nr_cut, state->config.history_bytes >> 20);
}

void latency_detail_statistics(struct prof_dev *dev, struct writer *out)
{
	const struct detail *detail = latency_of(dev)->detail->detail;
	struct history_size size = detail_history_size(detail);

	writer_printf(out, "; history: %zu events in %zu KB of at most %zu, %zu outliers waiting",
		      size.entries, size.bytes >> 10, size.max_bytes >> 10, detail_waiting(detail));
}

void latency_detail_free(struct latency_detail *state)
{
	if (!state)
		return;
	detail_free(state->detail);
	vec_for_each(key, &state->own_keys)
		expr_free(*key);
	vec_free(&state->own_keys);
	vec_free(&state->config.keys);
	detail_printer_free(&state->printer);
	free(state);
}

void latency_hold_stacks(struct prof_dev *dev)
{
	struct latency *latency = latency_of(dev);

	vec_for_each(overdue, &latency->overdue)
		stacks_hold(dev->machine->stacks, overdue->stack);
	if (latency->blocked)
		latency_blocked_hold_stacks(latency->blocked, dev->machine->stacks);
	if (latency->detail)
		detail_hold_stacks(latency->detail->detail, dev->machine->stacks);
}
