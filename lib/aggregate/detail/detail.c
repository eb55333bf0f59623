// SPDX-License-Identifier: GPL-2.0-only
/* Feeds the history, and holds each outlier back until the span after it has passed. */
#include "aggregate/detail/history.h"
#include "aggregate/detail/lines.h"

/* An outlier, and the room for the copies of its samples. */
struct waiting {
	struct outlier outlier;
	char *room;
	size_t room_bytes;
};

/* Who came onto a CPU at its last switch. */
struct occupant {
	pid_t tid;
	u64 since_ns; /* 0 if that is not known */
};

struct detail {
	struct selector selector;
	u64 newest_ns;
	VEC(struct occupant) occupants; /* by CPU */

	/* Outlier N is in waiting[(N - 1) % DETAIL_MAX_WAITING]. */
	struct waiting *waiting;
	u64 nr_outliers, nr_emitted;
};

static struct waiting *first_waiting(const struct detail *detail)
{
	return detail_waiting(detail) ? &detail->waiting[detail->nr_emitted % DETAIL_MAX_WAITING] :
					NULL;
}

static u64 needed_ns(void *arg)
{
	const struct detail *detail = arg;
	u64 time_ns = MIN(detail->selector.config.oldest_start_ns(detail->selector.config.arg),
			  detail->newest_ns);

	for (u64 i = detail->nr_emitted; i < detail->nr_outliers; i++)
		time_ns = MIN(time_ns,
			      detail->waiting[i % DETAIL_MAX_WAITING].outlier.start->time_ns);
	return earlier_by(time_ns, detail->selector.config.spec.before_ns);
}

struct detail *detail_new(const struct detail_config *config)
{
	struct detail *detail = NEW(struct detail);

	detail->selector.config = *config;
	detail->selector.history = history_new(config->history_bytes, needed_ns, detail);
	detail->waiting = xcalloc(DETAIL_MAX_WAITING, sizeof(*detail->waiting));
	sched_layouts_init(&detail->selector.layouts);
	hash_init(&detail->selector.threads, sizeof(pid_t), 0);
	return detail;
}

void detail_free(struct detail *detail)
{
	if (!detail)
		return;
	for (size_t i = 0; i < DETAIL_MAX_WAITING; i++)
		free(detail->waiting[i].room);
	free(detail->waiting);
	history_free(detail->selector.history);
	sched_layouts_free(&detail->selector.layouts);
	hash_free(&detail->selector.threads);
	vec_free(&detail->occupants);
	free(detail);
}

static void emit_first(struct detail *detail, u64 time_ns)
{
	struct outlier *outlier = &first_waiting(detail)->outlier;

	outlier->after_ns = MIN(outlier->after_ns, earlier_by(time_ns, outlier->end_ns));
	outlier_emit_lines(&detail->selector, outlier);
	detail->nr_emitted++;
}

void detail_advance(struct detail *detail, u64 time_ns)
{
	const struct waiting *first;

	while (unlikely(first = first_waiting(detail)) &&
	       earlier_by(time_ns, first->outlier.end_ns) >= first->outlier.after_ns)
		emit_first(detail, time_ns);
}

void detail_finish(struct detail *detail, u64 time_ns)
{
	while (detail_waiting(detail))
		emit_first(detail, MAX(time_ns, detail->newest_ns));
}

static struct occupant *occupant_of(struct detail *detail, int cpu)
{
	while (unlikely(detail->occupants.len <= (size_t)cpu))
		vec_push(&detail->occupants, (struct occupant){});
	return &detail->occupants.at[cpu];
}

/* Only an event that misses no switch can tell that a task has run all the while. */
static void time_switch(struct detail *detail, const struct sample *sample,
			struct history_entry *entry)
{
	const struct event *event = sample->event;
	struct occupant *occupant;
	struct sched_hit hit;

	if (event->filter_text || !(detail->selector.config.all_tasks || event->all_tasks))
		return;
	hit = sched_hit_read(&detail->selector.layouts, sample);
	if (hit.action != SCHED_HIT_SWITCH)
		return;
	occupant = occupant_of(detail, sample->cpu);
	if (occupant->since_ns && occupant->tid == hit.tids[0])
		entry->ran_ns = earlier_by(entry->from_ns, occupant->since_ns);
	*occupant = (struct occupant){ hit.tids[1], entry->from_ns };
}

void detail_add(struct detail *detail, const struct sample *sample)
{
	struct history_entry *entry;

	detail->newest_ns = sample->time_ns;
	entry = history_add(detail->selector.history, sample,
			    sample_comm(sample, detail->selector.config.comms));
	if (detail->selector.config.spec.same & SAME_CPU)
		time_switch(detail, sample, entry);
	/* More samples may come with this very time. */
	detail_advance(detail, earlier_by(sample->time_ns, 1));
}

void detail_add_loss(struct detail *detail, const struct loss *loss)
{
	detail_advance(detail, detail->newest_ns);
	history_add_loss(detail->selector.history, loss);
	occupant_of(detail, loss->cpu)->since_ns = 0;
}

void detail_add_outlier(struct detail *detail, const struct pair_start *start,
			const struct sample *end, u64 delay_ns)
{
	size_t start_bytes = sample_copy_bytes(start->sample);
	size_t bytes = start_bytes + (end ? sample_copy_bytes(end) : 0);
	struct waiting *slot = &detail->waiting[detail->nr_outliers % DETAIL_MAX_WAITING];

	if (detail_waiting(detail) == DETAIL_MAX_WAITING)
		emit_first(detail, detail->newest_ns);
	if (bytes > slot->room_bytes) {
		slot->room = xreallocarray(slot->room, bytes, 1);
		slot->room_bytes = bytes;
	}
	slot->outlier = (struct outlier){
		.number = ++detail->nr_outliers,
		.key = start->key,
		.start = sample_copy(slot->room, start->sample,
				     sample_comm(start->sample, detail->selector.config.comms)),
		.end_ns = start->time_ns + delay_ns,
		.after_ns = end ? detail->selector.config.spec.after_ns : 0,
	};
	if (end)
		slot->outlier.end = sample_copy(slot->room + start_bytes, end,
						sample_comm(end, detail->selector.config.comms));
}

void detail_hold_stacks(const struct detail *detail, struct stacks *stacks)
{
	struct history_cursor cursor = { detail->selector.history };

	for (const struct history_entry *entry; (entry = history_next(&cursor));)
		stacks_hold(stacks, entry->is_loss ? NO_STACK : entry->sample->stack);
	for (u64 n = detail->nr_emitted; n < detail->nr_outliers; n++) {
		const struct outlier *outlier = &detail->waiting[n % DETAIL_MAX_WAITING].outlier;

		stacks_hold(stacks, outlier->start->stack);
		stacks_hold(stacks, outlier->end ? outlier->end->stack : NO_STACK);
	}
}

struct history_size detail_history_size(const struct detail *detail)
{
	return history_size(detail->selector.history);
}

size_t detail_waiting(const struct detail *detail)
{
	return detail->nr_outliers - detail->nr_emitted;
}
