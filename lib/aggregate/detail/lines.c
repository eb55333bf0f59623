// SPDX-License-Identifier: GPL-2.0-only
/* Walks the history from before an outlier's start until after its end, and makes lines of it. */
#include "aggregate/detail/lines.h"

#include "aggregate/detail/history.h"

struct walk {
	struct selector *selector;
	const struct outlier *outlier;
	struct selection selection;
	enum detail_part part;
	/* The entries of the pair's own hits, once they were met. */
	const struct history_entry *start_entry, *end_entry;
	/* The last event so far of a run of close ones, and those of the run that came before it. */
	struct detail_line held, hidden;
};

static void emit(struct walk *walk, struct detail_line line)
{
	const struct detail_config *config = &walk->selector->config;

	line.part = walk->part;
	config->emit(config->arg, walk->outlier, &line);
}

static void end_run(struct walk *walk)
{
	if (walk->hidden.count)
		emit(walk, walk->hidden);
	if (walk->held.sample)
		emit(walk, walk->held);
	walk->hidden.count = 0;
	walk->held.sample = NULL;
}

static void offer(struct walk *walk, const struct detail_line *line)
{
	const struct detail_line *held = &walk->held;

	if (!held->sample || held->change ||
	    earlier_by(line->time_ns, held->time_ns) >= walk->selector->config.spec.hide_ns)
		end_run(walk);
	else if (!walk->hidden.count++)
		walk->hidden.time_ns = held->time_ns;
	walk->held = *line;
}

static void pass_start(struct walk *walk)
{
	struct sample start = *walk->outlier->start;
	struct detail_line line = { LINE_START, .time_ns = start.time_ns, .sample = &start };

	end_run(walk);
	/* The history has the name that the thread had then. */
	if (walk->start_entry) {
		start.comm = walk->start_entry->sample->comm;
		line.ran_ns = walk->start_entry->ran_ns;
	}
	selection_pass_start(&walk->selection, &start, &line.change);
	walk->part = PART_BETWEEN;
	emit(walk, line);
}

static void pass_end(struct walk *walk)
{
	const struct outlier *outlier = walk->outlier;
	struct detail_line line = { LINE_END, .time_ns = outlier->end_ns, .sample = outlier->end };

	end_run(walk);
	if (outlier->end)
		selection_takes(&walk->selection, outlier->end, &line.change);
	if (walk->end_entry)
		line.ran_ns = walk->end_entry->ran_ns;
	emit(walk, line);
	walk->part = PART_AFTER;
}

static void emit_dropped(struct walk *walk, u64 from_ns, u64 to_ns)
{
	u64 dropped_ns = history_dropped_ns(walk->selector->history);

	if (dropped_ns && dropped_ns >= from_ns && to_ns > from_ns)
		emit(walk, (struct detail_line){ LINE_DROPPED, .time_ns = from_ns,
						 .to_ns = MIN(dropped_ns, to_ns) });
}

static void reach(struct walk *walk, enum detail_part part)
{
	const struct outlier *outlier = walk->outlier;

	if (walk->part == PART_BEFORE && part > PART_BEFORE) {
		pass_start(walk);
		emit_dropped(walk, outlier->start->time_ns, outlier->end_ns);
	}
	if (walk->part == PART_BETWEEN && part > PART_BETWEEN) {
		pass_end(walk);
		emit_dropped(walk, outlier->end_ns, outlier->end_ns + outlier->after_ns);
	}
}

static bool holds(const struct history_entry *entry, const struct sample *sample)
{
	return sample && !entry->is_loss && entry->from_ns <= sample->time_ns &&
	       sample->time_ns <= entry->to_ns && samples_alike(entry->sample, sample);
}

/* Whether @entry is the start or the end. If its first listing was not, their time is yet to come. */
static bool take_own(struct walk *walk, const struct history_entry *entry)
{
	const struct outlier *outlier = walk->outlier;

	if (!walk->start_entry && holds(entry, outlier->start)) {
		walk->start_entry = entry;
		if (entry->from_ns == outlier->start->time_ns)
			reach(walk, PART_BETWEEN);
	} else if (!walk->end_entry && holds(entry, outlier->end)) {
		walk->end_entry = entry;
		if (entry->from_ns == outlier->end_ns)
			reach(walk, PART_AFTER);
	} else {
		return false;
	}
	return true;
}

static bool part_is_wanted(const struct walk *walk)
{
	if (walk->part == PART_BEFORE)
		return walk->selector->config.spec.before_ns;
	return walk->part == PART_BETWEEN || walk->outlier->after_ns;
}

/* One that began before the start is shown even without that span, since it lasts beyond. */
static void take_loss(struct walk *walk, const struct history_entry *entry)
{
	if (walk->part == PART_AFTER && !part_is_wanted(walk))
		return;
	end_run(walk);
	emit(walk, (struct detail_line){ LINE_LOSS, .time_ns = entry->from_ns,
					 .to_ns = entry->to_ns, .cpu = entry->cpu });
}

static void take_sample(struct walk *walk, const struct history_entry *entry)
{
	struct detail_line line = { LINE_EVENT, .time_ns = entry->from_ns, .sample = entry->sample,
				    .ran_ns = entry->ran_ns };

	if (part_is_wanted(walk) && selection_takes(&walk->selection, entry->sample, &line.change))
		offer(walk, &line);
}

void outlier_emit_lines(struct selector *selector, const struct outlier *outlier)
{
	u64 start_ns = outlier->start->time_ns, to_ns = outlier->end_ns + outlier->after_ns;
	u64 from_ns = earlier_by(start_ns, selector->config.spec.before_ns);
	struct walk walk = { selector, outlier, .hidden.kind = LINE_HIDDEN };
	struct history_cursor cursor = { selector->history, from_ns };
	const struct history_entry *entry;

	selection_init(&walk.selection, selector, outlier);
	emit(&walk, (struct detail_line){ LINE_OPENING });
	emit_dropped(&walk, from_ns, start_ns);
	while ((entry = history_next(&cursor)) && entry->from_ns <= to_ns) {
		if (take_own(&walk, entry))
			continue;
		if (entry->from_ns > start_ns)
			reach(&walk, entry->from_ns > outlier->end_ns ? PART_AFTER : PART_BETWEEN);
		if (entry->is_loss)
			take_loss(&walk, entry);
		else if (entry->from_ns >= from_ns)
			take_sample(&walk, entry);
	}
	reach(&walk, PART_AFTER);
	end_run(&walk);
	emit(&walk, (struct detail_line){ LINE_CLOSING });
}
