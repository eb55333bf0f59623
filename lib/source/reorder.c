// SPDX-License-Identifier: GPL-2.0-only
#include "source/reorder.h"

struct node {
	struct interval interval;
	u32 next; /* in its thread's queue or among the free ones; 0 for none */
};

struct queue {
	u32 first, last;
	bool has_pending;
	struct interval pending; /* follows those */
	u64 given_ns, listed_ns;
};

/* The first interval of one queue. */
struct head {
	u64 to_ns;
	pid_t tid;
};

enum held_kind { HELD_SAMPLE, HELD_CHANGE, HELD_LOSS, HELD_TICK };

struct held {
	struct held *next;
	enum held_kind kind;
	u64 time_ns;
	size_t size;
	union {
		struct {
			struct stored_event *stored;
			struct sample *sample;
		};
		struct task_change change;
		struct tick tick;
		struct {
			struct loss loss;
			u64 count;
			unsigned int device;
			bool placed;
		};
	};
	u64 data[]; /* what those point to */
};

struct reorder {
	struct reorder_config config;
	struct stored_event *stored;
	bool over;
	u64 settled_ns;

	struct hash queues; /* by tid */
	VEC(struct node) nodes;
	u32 first_free;
	size_t nr_queued;
	VEC(struct head) heap;

	struct held *first, **end;
	size_t held_bytes;
};

static bool is_before(const struct head *a, const struct head *b)
{
	return a->to_ns < b->to_ns || (a->to_ns == b->to_ns && a->tid < b->tid);
}

static void heap_add(struct reorder *reorder, struct head head)
{
	size_t at = reorder->heap.len;

	vec_push(&reorder->heap, head);
	for (; at && is_before(&head, &reorder->heap.at[(at - 1) / 2]); at = (at - 1) / 2)
		reorder->heap.at[at] = reorder->heap.at[(at - 1) / 2];
	reorder->heap.at[at] = head;
}

static void heap_replace_first(struct reorder *reorder, struct head head)
{
	struct head *heap = reorder->heap.at;
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < reorder->heap.len; at = child) {
		child += child + 1 < reorder->heap.len && is_before(&heap[child + 1], &heap[child]);
		if (!is_before(&heap[child], &head))
			break;
		heap[at] = heap[child];
	}
	heap[at] = head;
}

static void enqueue(struct reorder *reorder, struct queue *queue, const struct interval *interval)
{
	u32 index = reorder->first_free ?: reorder->nodes.len;

	if (reorder->first_free)
		reorder->first_free = reorder->nodes.at[index].next;
	else
		vec_push(&reorder->nodes, {});
	reorder->nodes.at[index] = (struct node){ *interval };
	reorder->nr_queued++;
	if (queue->first) {
		reorder->nodes.at[queue->last].next = index;
	} else {
		queue->first = index;
		heap_add(reorder, (struct head){ interval->to_ns, interval->thread.tid });
	}
	queue->last = index;
}

static void pass_interval(struct reorder *reorder)
{
	pid_t tid = reorder->heap.at[0].tid;
	struct queue *queue = hash_find(&reorder->queues, &tid);
	struct node *node = &reorder->nodes.at[queue->first];
	struct interval interval = node->interval;
	u32 next = node->next;

	interval.new_ns = MIN(MAX(interval.from_ns, queue->given_ns), interval.to_ns);
	node->next = reorder->first_free;
	reorder->first_free = queue->first;
	reorder->nr_queued--;
	queue->first = next;
	heap_replace_first(reorder,
			   next ? (struct head){ reorder->nodes.at[next].interval.to_ns, tid } :
				  reorder->heap.at[--reorder->heap.len]);
	if (!next && !queue->has_pending)
		hash_remove(&reorder->queues, &tid);
	reorder->config.to.interval(reorder->config.to.arg, reorder->stored, &interval);
}

/* What the thread was doing at @now_ns, up to then. False if that is not known. */
static bool cut(const struct reorder *reorder, const struct queue *queue, u64 now_ns,
		enum interval_end end, struct interval *part)
{
	bool all_throttled;

	*part = queue->first ? reorder->nodes.at[queue->first].interval : queue->pending;
	all_throttled = part->throttled_ns && part->throttled_ns == interval_length(part);
	/* In a file that was cut short, nothing says what became of it since. */
	part->to_ns =
		MIN(now_ns, queue->first ? part->to_ns : MAX(part->to_ns, reorder->settled_ns));
	if (part->to_ns <= part->from_ns)
		return false;
	part->new_ns = MIN(MAX(part->from_ns, queue->given_ns), part->to_ns);
	part->throttled_ns =
		MIN(all_throttled ? UINT64_MAX : part->throttled_ns, interval_length(part));
	part->end = end;
	if (part->state == THREAD_BLOCKED)
		part->other = part->waking = 0;
	return true;
}

static void flush_queue(struct reorder *reorder, struct queue *queue, u64 now_ns,
			enum interval_end end, interval_fn *give, void *arg)
{
	struct interval part;

	if (!cut(reorder, queue, now_ns, end, &part) ||
	    (end == END_PENDING && part.new_ns == part.to_ns))
		return;
	queue->given_ns = part.to_ns;
	give(arg, &part);
}

void reorder_flush(struct reorder *reorder, u64 now_ns, enum interval_end end, interval_fn *give,
		   void *arg)
{
	struct queue *queue;

	hash_for_each(queue, &reorder->queues)
		flush_queue(reorder, queue, now_ns, end, give, arg);
}

void reorder_list_new(struct reorder *reorder, u64 now_ns, interval_fn *see, void *arg)
{
	struct interval part;
	struct queue *queue;

	hash_for_each(queue, &reorder->queues) {
		if (!cut(reorder, queue, now_ns, END_PENDING, &part) ||
		    part.from_ns == queue->listed_ns)
			continue;
		queue->listed_ns = part.from_ns;
		see(arg, &part);
	}
}

static void pass_pending(void *arg, const struct interval *interval)
{
	struct reorder *reorder = arg;

	reorder->config.to.interval(reorder->config.to.arg, reorder->stored, interval);
}

static void pass_held(struct reorder *reorder)
{
	const struct input_sink *to = &reorder->config.to;
	__autofree struct held *held = reorder->first;
	struct queue *queue;

	reorder->first = held->next;
	reorder->end = reorder->first ? reorder->end : &reorder->first;
	reorder->held_bytes -= held->size;
	switch (held->kind) {
	case HELD_SAMPLE:
		/* As a tracker would, give the run that the sample fell into. */
		queue = hash_find(&reorder->queues, &held->sample->tid);
		if (queue)
			flush_queue(reorder, queue, held->time_ns, END_PENDING, pass_pending,
				    reorder);
		to->sample(to->arg, held->stored, held->sample);
		break;
	case HELD_CHANGE:
		to->change(to->arg, &held->change);
		break;
	case HELD_LOSS:
		to->loss(to->arg, held->device, held->placed ? &held->loss : NULL, held->count);
		break;
	case HELD_TICK:
		to->tick(to->arg, &held->tick);
		break;
	}
}

/* Passes the oldest on, unless it is later than @until_ns. */
static bool pass_oldest(struct reorder *reorder, u64 until_ns)
{
	bool is_interval =
		reorder->heap.len &&
		(!reorder->first || reorder->heap.at[0].to_ns <= reorder->first->time_ns);
	u64 time_ns;

	if (reorder->over || (!is_interval && !reorder->first))
		return false;
	time_ns = is_interval ? reorder->heap.at[0].to_ns : reorder->first->time_ns;
	if (time_ns > until_ns)
		return false;
	/* A report that is due by then still finds the interval in its queue. */
	reorder->over = !reorder->config.reach(reorder->config.to.arg, time_ns);
	if (!reorder->over)
		(is_interval ? pass_interval : pass_held)(reorder);
	return !reorder->over;
}

static void pass_until(struct reorder *reorder, u64 time_ns)
{
	while (pass_oldest(reorder, time_ns))
		;
}

static void make_room(struct reorder *reorder)
{
	while ((reorder->nr_queued >= REORDER_MAX_INTERVALS ||
		reorder->held_bytes >= REORDER_MAX_BYTES ||
		reorder->heap.len >= REORDER_MAX_THREADS) &&
	       pass_oldest(reorder, UINT64_MAX))
		reorder->config.to.gap(reorder->config.to.arg,
				       "the file's intervals came too late to be put in order, so "
				       "some may count in a later report");
}

static void take_interval(void *arg, struct stored_event *stored, const struct interval *interval)
{
	struct reorder *reorder = arg;
	bool pending = interval->end == END_PENDING;
	struct queue *queue;

	make_room(reorder);
	if (reorder->over)
		return;
	reorder->stored = stored;
	queue = hash_find(&reorder->queues, &interval->thread.tid);
	if (!queue &&
	    (pending ? reorder->queues.len < REORDER_MAX_THREADS : !reorder->config.as_written))
		queue = hash_insert(&reorder->queues, &interval->thread.tid);

	if (pending && queue) {
		queue->pending = *interval;
		queue->has_pending = true;
	} else if (!pending && !reorder->config.as_written) {
		queue->has_pending &= interval->from_ns < queue->pending.from_ns &&
				      interval->to_ns <= queue->pending.from_ns;
		enqueue(reorder, queue, interval);
	} else if (!pending) {
		hash_remove(&reorder->queues, &interval->thread.tid);
		reorder->config.to.interval(reorder->config.to.arg, stored, interval);
	}
}

static void take_settled(void *arg, u64 time_ns)
{
	struct reorder *reorder = arg;
	const struct input_sink *to = &reorder->config.to;

	if (reorder->over || time_ns <= reorder->settled_ns)
		return;
	reorder->settled_ns = time_ns;
	pass_until(reorder, time_ns);
	if (!reorder->config.as_written)
		reorder->over = reorder->over || !reorder->config.reach(to->arg, time_ns);
	if (!reorder->over && to->settled)
		to->settled(to->arg, time_ns);
}

/* NULL if it is not to wait. */
static struct held *hold(struct reorder *reorder, enum held_kind kind, u64 time_ns,
			 size_t data_bytes)
{
	struct held *held;

	make_room(reorder);
	if (reorder->over || reorder->config.as_written)
		return NULL;
	held = *reorder->end = xcalloc(1, sizeof(*held) + data_bytes);
	reorder->end = &held->next;
	held->kind = kind;
	held->time_ns = time_ns;
	held->size = sizeof(*held) + data_bytes;
	reorder->held_bytes += held->size;
	return held;
}

static void take_sample(void *arg, struct stored_event *stored, struct sample *sample)
{
	static const char no_name[COMM_BYTES];
	struct reorder *reorder = arg;
	struct held *held;

	/* The copy takes the number of registers from it, and whether to keep the chain. */
	sample->event = &(struct event){ .registers = stored->registers, .reads_count = true };
	held = hold(reorder, HELD_SAMPLE, sample->time_ns, sample_copy_bytes(sample));
	if (held) {
		held->stored = stored;
		held->sample = sample_copy(held->data, sample, sample->comm ?: no_name);
		held->sample->comm = sample->comm ? held->sample->comm : NULL;
		held->sample->event = NULL;
	}
	sample->event = NULL;
	if (!held)
		reorder->config.to.sample(reorder->config.to.arg, stored, sample);
}

static void take_change(void *arg, const struct task_change *change)
{
	struct reorder *reorder = arg;
	/* An older interval may need a name that was looked up. */
	struct held *held = change->kind == CHANGE_NAMED ?
				    NULL :
				    hold(reorder, HELD_CHANGE, change->time_ns, COMM_BYTES);

	if (!held) {
		reorder->config.to.change(reorder->config.to.arg, change);
		return;
	}
	held->change = *change;
	if (change->name)
		held->change.name =
			memcpy(held->data, change->name, strnlen(change->name, COMM_BYTES - 1));
}

static void take_mmap(void *arg, const struct mmap_event *mapping)
{
	const struct input_sink *to = &((struct reorder *)arg)->config.to;

	to->mmap(to->arg, mapping);
}

static void take_loss(void *arg, unsigned int device, const struct loss *loss, u64 count)
{
	struct reorder *reorder = arg;
	struct held *held = hold(reorder, HELD_LOSS, loss ? loss->from_ns : 0, 0);

	if (!held) {
		reorder->config.to.loss(reorder->config.to.arg, device, loss, count);
		return;
	}
	held->device = device;
	held->count = count;
	held->placed = loss;
	held->loss = loss ? *loss : (struct loss){};
}

static void take_tick(void *arg, const struct tick *tick)
{
	struct reorder *reorder = arg;
	struct held *held = NULL;

	if (tick->kind == TICK_STOP)
		reorder_finish(reorder);
	else
		held = hold(reorder, HELD_TICK, tick->time_ns, tick->text_len + 1);
	if (!held) {
		reorder->config.to.tick(reorder->config.to.arg, tick);
		return;
	}
	held->tick = *tick;
	held->tick.text = memcpy(held->data, tick->text, tick->text_len);
}

static void take_gap(void *arg, const char *text)
{
	const struct input_sink *to = &((struct reorder *)arg)->config.to;

	to->gap(to->arg, text);
}

struct reorder *reorder_new(const struct reorder_config *config, struct input_sink *from)
{
	struct reorder *reorder = NEW(struct reorder);

	reorder->config = *config;
	reorder->end = &reorder->first;
	hash_init(&reorder->queues, sizeof(pid_t), sizeof(struct queue));
	vec_push(&reorder->nodes, {});
	*from = (struct input_sink){
		.sample = take_sample,
		.change = take_change,
		.mmap = take_mmap,
		.loss = take_loss,
		.tick = take_tick,
		.gap = take_gap,
		.interval = take_interval,
		.settled = take_settled,
		.arg = reorder,
	};
	return reorder;
}

void reorder_finish(struct reorder *reorder)
{
	if (reorder)
		pass_until(reorder, UINT64_MAX);
}

void reorder_hold_stacks(const struct reorder *reorder, struct stacks *stacks)
{
	const struct queue *queue;

	if (!reorder)
		return;
	hash_for_each(queue, &reorder->queues) {
		stacks_hold(stacks, queue->has_pending ? queue->pending.stack : NO_STACK);
		for (u32 at = queue->first; at; at = reorder->nodes.at[at].next)
			stacks_hold(stacks, reorder->nodes.at[at].interval.stack);
	}
	for (const struct held *held = reorder->first; held; held = held->next)
		if (held->kind == HELD_SAMPLE)
			stacks_hold(stacks, held->sample->stack);
}

void reorder_free(struct reorder *reorder)
{
	if (!reorder)
		return;
	for (struct held *held = reorder->first, *next; held; held = next) {
		next = held->next;
		free(held);
	}
	hash_free(&reorder->queues);
	vec_free(&reorder->nodes);
	vec_free(&reorder->heap);
	free(reorder);
}
