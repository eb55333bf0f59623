// SPDX-License-Identifier: GPL-2.0-only
/* Walks the history from before an outlier's start until after its end, and makes lines of it. */
#include "aggregate/detail/detail_private.h"

#include "event/sample_copy.h"

struct story {
	struct detail *detail;
	const struct outlier *outlier;
	struct selection selection;
	enum story_part part;
	/* The entries of the pair's own hits, once they were met. */
	const struct history_entry *start_entry, *end_entry;
	/* The last event so far of a run of close ones, and those of the run that came before it. */
	struct story_line held, hidden;
};

static void tell(struct story *story, struct story_line line)
{
	const struct detail_config *config = &story->detail->config;

	line.part = story->part;
	config->tell(config->arg, story->outlier, &line);
}

static void end_run(struct story *story)
{
	if (story->hidden.count)
		tell(story, story->hidden);
	if (story->held.sample)
		tell(story, story->held);
	story->hidden.count = 0;
	story->held.sample = NULL;
}

static void offer(struct story *story, const struct story_line *line)
{
	const struct story_line *held = &story->held;

	if (!held->sample || held->change ||
	    earlier_by(line->time_ns, held->time_ns) >= story->detail->config.spec.hide_ns)
		end_run(story);
	else if (!story->hidden.count++)
		story->hidden.time_ns = held->time_ns;
	story->held = *line;
}

static void pass_start(struct story *story)
{
	struct sample start = *story->outlier->start;
	struct story_line line = { STORY_START, .time_ns = start.time_ns, .sample = &start };

	end_run(story);
	/* The history has the name that the thread had then. */
	if (story->start_entry) {
		start.comm = story->start_entry->sample->comm;
		line.ran_ns = story->start_entry->ran_ns;
	}
	selection_pass_start(&story->selection, &start, &line.change);
	story->part = STORY_BETWEEN;
	tell(story, line);
}

static void pass_end(struct story *story)
{
	const struct outlier *outlier = story->outlier;
	struct story_line line = { STORY_END, .time_ns = outlier->end_ns, .sample = outlier->end };

	end_run(story);
	if (outlier->end)
		selection_takes(&story->selection, outlier->end, &line.change);
	if (story->end_entry)
		line.ran_ns = story->end_entry->ran_ns;
	tell(story, line);
	story->part = STORY_AFTER;
}

static void tell_dropped(struct story *story, u64 from_ns, u64 to_ns)
{
	u64 dropped_ns = history_dropped_ns(story->detail->history);

	if (dropped_ns && dropped_ns >= from_ns && to_ns > from_ns)
		tell(story, (struct story_line){ STORY_DROPPED, .time_ns = from_ns,
						 .to_ns = MIN(dropped_ns, to_ns) });
}

static void reach(struct story *story, enum story_part part)
{
	const struct outlier *outlier = story->outlier;

	if (story->part == STORY_BEFORE && part > STORY_BEFORE) {
		pass_start(story);
		tell_dropped(story, outlier->start->time_ns, outlier->end_ns);
	}
	if (story->part == STORY_BETWEEN && part > STORY_BETWEEN) {
		pass_end(story);
		tell_dropped(story, outlier->end_ns, outlier->end_ns + outlier->after_ns);
	}
}

static bool holds(const struct history_entry *entry, const struct sample *sample)
{
	return sample && !entry->is_loss && entry->from_ns <= sample->time_ns &&
	       sample->time_ns <= entry->to_ns && samples_alike(entry->sample, sample);
}

/* Whether @entry is the start or the end. If its first listing was not, their time is yet to come. */
static bool take_own(struct story *story, const struct history_entry *entry)
{
	const struct outlier *outlier = story->outlier;

	if (!story->start_entry && holds(entry, outlier->start)) {
		story->start_entry = entry;
		if (entry->from_ns == outlier->start->time_ns)
			reach(story, STORY_BETWEEN);
	} else if (!story->end_entry && holds(entry, outlier->end)) {
		story->end_entry = entry;
		if (entry->from_ns == outlier->end_ns)
			reach(story, STORY_AFTER);
	} else {
		return false;
	}
	return true;
}

static bool part_is_wanted(const struct story *story)
{
	if (story->part == STORY_BEFORE)
		return story->detail->config.spec.before_ns;
	return story->part == STORY_BETWEEN || story->outlier->after_ns;
}

/* One that began before the start is told even without that span, since it lasts beyond. */
static void take_loss(struct story *story, const struct history_entry *entry)
{
	if (story->part == STORY_AFTER && !part_is_wanted(story))
		return;
	end_run(story);
	tell(story, (struct story_line){ STORY_LOSS, .time_ns = entry->from_ns,
					 .to_ns = entry->to_ns, .cpu = entry->cpu });
}

static void take_sample(struct story *story, const struct history_entry *entry)
{
	struct story_line line = { STORY_EVENT, .time_ns = entry->from_ns, .sample = entry->sample,
				   .ran_ns = entry->ran_ns };

	if (part_is_wanted(story) &&
	    selection_takes(&story->selection, entry->sample, &line.change))
		offer(story, &line);
}

void detail_tell(struct detail *detail, const struct outlier *outlier)
{
	u64 start_ns = outlier->start->time_ns, to_ns = outlier->end_ns + outlier->after_ns;
	u64 from_ns = earlier_by(start_ns, detail->config.spec.before_ns);
	struct story story = { detail, outlier, .hidden.kind = STORY_HIDDEN };
	struct history_cursor cursor = { detail->history, from_ns };
	const struct history_entry *entry;

	selection_init(&story.selection, detail, outlier);
	tell(&story, (struct story_line){ STORY_OPENING });
	tell_dropped(&story, from_ns, start_ns);
	while ((entry = history_next(&cursor)) && entry->from_ns <= to_ns) {
		if (take_own(&story, entry))
			continue;
		if (entry->from_ns > start_ns)
			reach(&story,
			      entry->from_ns > outlier->end_ns ? STORY_AFTER : STORY_BETWEEN);
		if (entry->is_loss)
			take_loss(&story, entry);
		else if (entry->from_ns >= from_ns)
			take_sample(&story, entry);
	}
	reach(&story, STORY_AFTER);
	end_run(&story);
	tell(&story, (struct story_line){ STORY_CLOSING });
}
