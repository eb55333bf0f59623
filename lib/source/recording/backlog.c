// SPDX-License-Identifier: GPL-2.0-only
#include "source/recording/backlog.h"

#include "source/changes.h"
#include "source/recording/frames.h"
#include "source/recording/packer.h"
#include "source/tick.h"
#include "target/facts.h"

/* A file may be asked for a little after its span has ended. */
#define GRACE_NS NSEC_PER_SEC
#define TASKS_MAX (1 << 20)

struct segment {
	struct segment *next;
	struct writer blocks;
	struct writer lasting; /* those of its frames that later ones depend on */
	u64 nr_samples, newest_ns;
};

struct task {
	pid_t pid; /* 0 if only its name is known */
	char name[COMM_BYTES];
};

struct backlog {
	u64 span_ns;
	size_t max_bytes, bytes;
	struct packer *packer;
	struct segment *oldest, *newest;
	u64 start_ns, dropped_ns;

	/* As of the oldest segment. The tables of facts and of stacks bound them. */
	struct writer described, clock, stacks;
	struct hash tasks;
};

struct backlog *backlog_new(u64 span_ns, size_t max_bytes)
{
	struct backlog *backlog = NEW(struct backlog);

	*backlog = (struct backlog){ span_ns, max_bytes, .packer = packer_new() };
	hash_init(&backlog->tasks, sizeof(pid_t), sizeof(struct task));
	return backlog;
}

static void change_task(struct hash *tasks, const struct stream_task *change, const char *name)
{
	const struct task *parent = hash_find(tasks, &change->parent_tid);
	const struct task *known = hash_find(tasks, &change->tid);
	struct task task = { change->pid ?: known ? known->pid : 0 };

	memcpy(task.name, change->kind == CHANGE_FORK && parent ? parent->name : name, COMM_BYTES);
	if (change->kind == CHANGE_EXIT)
		hash_remove(tasks, &change->tid);
	else if (known || tasks->len < TASKS_MAX)
		*(struct task *)hash_insert(tasks, &change->tid) = task;
}

/* These are the recorder's own bytes, so they are trusted. */
#define frames_for_each(frame, frames)                                       \
	for (const struct stream_frame *frame = (const void *)(frames)->buf; \
	     frame && (const char *)frame < (frames)->buf + (frames)->len;   \
	     frame = (const void *)((const char *)frame + frame->size))

static void keep(struct backlog *backlog, const struct stream_frame *frame)
{
	if (frame->type == STREAM_TASK) {
		change_task(&backlog->tasks, (const void *)(frame + 1),
			    (const char *)frame + frame->head_size);
	} else if (frame->type == STREAM_CLOCK) {
		backlog->clock.len = 0;
		writer_bytes(&backlog->clock, frame, frame->size);
	} else if (frame->type == STREAM_STACKS) {
		writer_bytes(&backlog->stacks, frame, frame->size);
	} else if (backlog->described.len < FACTS_MAX_BYTES) {
		writer_bytes(&backlog->described, frame, frame->size);
	}
}

static bool lasts(const struct stream_frame *frame)
{
	if (frame->type == STREAM_FACT)
		return ((const struct stream_fact *)(frame + 1))->lasting;
	return frame->type == STREAM_EVENT || frame->type == STREAM_TASK ||
	       frame->type == STREAM_STACKS || frame->type == STREAM_CLOCK ||
	       frame->type == STREAM_GAP;
}

static size_t segment_bytes(const struct segment *segment)
{
	return sizeof(*segment) + segment->blocks.cap + segment->lasting.cap;
}

static void drop_oldest(struct backlog *backlog)
{
	struct segment *segment = backlog->oldest;

	frames_for_each(frame, &segment->lasting) keep(backlog, frame);
	backlog->oldest = segment->next;
	backlog->bytes -= segment_bytes(segment);
	backlog->dropped_ns = segment->newest_ns;
	writer_free(&segment->blocks);
	writer_free(&segment->lasting);
	free(segment);
}

void backlog_free(struct backlog *backlog)
{
	while (backlog->oldest)
		drop_oldest(backlog);
	packer_free(backlog->packer);
	writer_free(&backlog->described);
	writer_free(&backlog->clock);
	writer_free(&backlog->stacks);
	hash_free(&backlog->tasks);
	free(backlog);
}

void backlog_add(struct backlog *backlog, const struct writer *frames, u64 nr_samples, u64 now_ns)
{
	struct segment *segment;

	/* What precedes the start begins every file. */
	if (!backlog->start_ns) {
		frames_for_each(frame, frames) if (lasts(frame)) keep(backlog, frame);
		backlog->start_ns = now_ns;
		return;
	}
	segment = NEW(struct segment);
	*segment = (struct segment){ .nr_samples = nr_samples, .newest_ns = now_ns };
	packer_add(backlog->packer, frames, PACK_END, &segment->blocks);
	frames_for_each(frame, frames) if (lasts(frame))
		writer_bytes(&segment->lasting, frame, frame->size);
	*(backlog->oldest ? &backlog->newest->next : &backlog->oldest) = segment;
	backlog->newest = segment;
	backlog->bytes += segment_bytes(segment);
}

void backlog_trim(struct backlog *backlog, u64 end_ns)
{
	while (backlog->oldest != backlog->newest &&
	       (backlog->bytes > backlog->max_bytes ||
		end_ns - MIN(end_ns, backlog->oldest->newest_ns + GRACE_NS) > backlog->span_ns))
		drop_oldest(backlog);
}

static void write_beginning(const struct backlog *backlog, u64 start_ns, u64 end_ns,
			    struct writer *out)
{
	__cleanup(writer_free) struct writer frames = {};
	const struct task *task;

	hash_for_each(task, &backlog->tasks)
		stream_write(&frames, STREAM_TASK,
			     &(struct stream_task){
				     .pid = task->pid,
				     .tid = *(const pid_t *)hash_key(&backlog->tasks, task),
				     .kind = task->pid ? CHANGE_PRESENT : CHANGE_NAMED },
			     sizeof(struct stream_task), task->name, COMM_BYTES);
	stream_write(&frames, STREAM_TICK, &(struct stream_tick){ start_ns, end_ns, TICK_START },
		     sizeof(struct stream_tick), NULL, 0);
	packer_add(backlog->packer, &backlog->described, PACK_HOLD, out);
	packer_add(backlog->packer, &backlog->clock, PACK_HOLD, out);
	packer_add(backlog->packer, &frames, PACK_HOLD, out);
	packer_add(backlog->packer, &backlog->stacks, PACK_END, out);
}

bool backlog_write(const struct backlog *backlog, u64 end_ns, struct writer *out,
		   void (*flush)(void *arg), void *arg)
{
	u64 wanted_ns = MAX(end_ns - MIN(end_ns, backlog->span_ns), backlog->start_ns);
	u64 start_ns = MIN(MAX(wanted_ns, backlog->dropped_ns), end_ns - 1), nr_samples = 0;
	__cleanup(writer_free) struct writer stop = {};

	write_beginning(backlog, start_ns, end_ns, out);
	for (const struct segment *segment = backlog->oldest; segment; segment = segment->next) {
		writer_bytes(out, segment->blocks.buf, segment->blocks.len);
		nr_samples += segment->nr_samples;
		flush(arg);
		if (segment->newest_ns - MIN(segment->newest_ns, end_ns) > GRACE_NS)
			break;
	}
	stream_write(&stop, STREAM_TICK, &(struct stream_tick){ end_ns, .kind = TICK_STOP },
		     sizeof(struct stream_tick), NULL, 0);
	packer_add(backlog->packer, &stop, PACK_END, out);
	stream_write(out, STREAM_END, &nr_samples, sizeof(nr_samples), NULL, 0);
	return backlog->dropped_ns <= wanted_ns;
}
