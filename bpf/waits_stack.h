/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Gives each stack a key, and sends a stack only when its key is new. User space has seen that
 * message by the time that it meets the key, from whichever CPU, since it merges the rings by time.
 */
#pragma once

#include "waits_path.h"

/* The keys that user space has, in small sets. It may clear this at any time. */
__u64 sent[WAITS_MAX_SENT];
__u64 nr_stackless;

/* Their events take the stack of a wait, and that of a waker. */
UPLINK_MAP(with_stack);
UPLINK_MAP(with_waker);
/* For the stack taker, into the same rings. */
UPLINK_MAP(taken);

static __always_inline __u64 *set_of(__u64 key)
{
	return &sent[key & (WAITS_MAX_SENT - WAITS_SENT_WAYS)];
}

static __always_inline bool was_sent(__u64 key)
{
	const __u64 *set = set_of(key);

	return set[0] == key || set[1] == key || set[2] == key || set[3] == key;
}

static __always_inline __u64 no_key(void)
{
	__sync_fetch_and_add(&nr_stackless, 1);
	return 0;
}

/* Returns @key, or 0 if the ring is full. */
static __always_inline __u64 send_key(void *ctx, void *events, __u64 key)
{
	__u64 *set = set_of(key), message = key;

	if (uplink_send(ctx, events, &message, sizeof(message)))
		return no_key();
	for (int way = WAITS_SENT_WAYS - 1; way > 0; way--)
		set[way] = set[way - 1];
	set[0] = key;
	return key;
}

/* One that no other wait has. */
static __always_inline __u64 own_key(struct task_struct *task, __u64 left_ns)
{
	return taker_mix(taker_mix(0, left_ns), task->pid) ?: 1;
}

/* The taker's token stands for the user half, and @key for the rest. */
static __always_inline __u64 taken_key(void *ctx, __u64 key)
{
	struct taker_scratch *scratch = taker_claim();

	if (!scratch)
		return no_key();
	key = taker_mix(key, taker_look(scratch, true)) ?: 1;
	if (!was_sent(key))
		key = taker_send(ctx, scratch, &taken) ? send_key(ctx, &with_stack, key) : no_key();
	taker_release(scratch);
	return key;
}

/* For the current @task, as it leaves its CPU. 0 if it has none. */
static __always_inline __u64 wait_key(void *ctx, struct task_struct *task, const void *registers,
				      const struct waits_cycle *cycle)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &(__u32){ 0 });
	__u64 key = 0;

	if (!walk || settings.user == WAITS_USER_UNSHARED)
		return send_key(ctx, &with_stack, own_key(task, cycle->left_ns));
	if (settings.kernel)
		key = path_digest(ctx, registers, walk, cycle->call, cycle->reported);
	if (settings.user == WAITS_USER_TAKEN)
		return taken_key(ctx, key);
	if (settings.user == WAITS_USER_FP)
		key = taker_mix(taker_mix(key, walk_digest(ctx, walk, BPF_F_USER_STACK)),
				taker_space(task));
	key = key ?: 1;
	return was_sent(key) ? key : send_key(ctx, &with_stack, key);
}

/* Of the current @task's kernel stack, at a wake-up. */
static __always_inline __u64 waker_key(void *ctx, struct task_struct *task)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &(__u32){ 0 });
	struct entry entry;
	__u64 key;

	if (!walk)
		return 0;
	read_entry(task, &entry);
	key = path_digest(ctx, entry.registers, walk, entry.call, 0xff) ?: 1;
	return was_sent(key) ? key : send_key(ctx, &with_waker, key);
}
