/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Recognises the stack that a thread waits in, so that each is copied and unwound only once.
 *
 * User space answers a copy with the stack's id, and with where its return addresses lie. A later
 * wait that finds them all in place has the same callers. Otherwise the first that differs leads to
 * the key of another stack, so there is one look-up for each point at which known stacks part.
 */
#pragma once

#define MAX_PARTINGS 8
#define KERNEL_FRAMES 32
#define USER_FRAMES 127
/* A read of user memory costs the same for one word as for these. It stays within a page. */
#define WINDOW_WORDS 64
#define GUARD_MASK ((1ULL << WAITS_GUARD_BITS) - 1)
#define GOLDEN_RATIO 0x61c8864680b583ebULL

/* User stacks are walked by the kernel, and have no guards. */
const volatile bool frame_pointers;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, WAITS_MAX_KNOWN);
	__type(key, __u64);
	__type(value, struct waits_known);
} known SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64[USER_FRAMES]);
} walks SEC(".maps");

static __always_inline __u64 mix(__u64 key, __u64 word)
{
	key = (key ^ word) * GOLDEN_RATIO;
	return key ^ key >> 32;
}

static __always_inline __u64 mix_walk(void *ctx, __u64 key, int nr_frames, __u64 flags)
{
	__u64 *frames = bpf_map_lookup_elem(&walks, &(__u32){ 0 });

	if (!frames)
		return key;
	bpf_get_stack(ctx, frames, nr_frames * sizeof(*frames), flags);
	for (int i = 0; i < nr_frames; i++)
		key = mix(key, frames[i]);
	return key;
}

/* The threads of a process share their stacks, which are aligned alike within a page. */
static __always_inline __u64 first_key(void *ctx, struct task_struct *task,
				       const struct entry *entry, const struct waits_cycle *cycle)
{
	__u64 key = mix(mix(entry->pc, (__u64)task->tgid << 32 | entry->sp % 4096), entry->link);

	key = mix(key, (__u64)entry->call << 16 | cycle->object << 8 | cycle->state);
	/* A call has one place to sleep in for each kind of object, but many to block in. */
	if (cycle->state != WAITS_ASLEEP)
		key = mix_walk(ctx, key, KERNEL_FRAMES, 0);
	return frame_pointers ? mix_walk(ctx, key, USER_FRAMES, BPF_F_USER_STACK) : key;
}

struct guard_check {
	const struct waits_known *known;
	__u64 sp;
	__u64 *window, window_at; /* a copy of the stack, and its address */
	__u64 found; /* the guard that would have held, for the first that did not; else 0 */
};

static long check_guard(__u64 index, struct guard_check *check)
{
	__u64 guard, address, word;

	if (index >= WAITS_MAX_GUARDS)
		return 1;
	guard = check->known->guards[index];
	address = check->sp + (guard >> WAITS_GUARD_BITS) * sizeof(word);
	if (address - check->window_at >= WINDOW_WORDS * sizeof(word)) {
		check->window_at = address & -(WINDOW_WORDS * sizeof(word));
		bpf_probe_read_user(check->window, WINDOW_WORDS * sizeof(word),
				    (void *)check->window_at);
	}
	word = check->window[address / sizeof(word) % WINDOW_WORDS];
	if (!((word ^ guard) & GUARD_MASK))
		return 0;
	check->found = (index + 1) << WAITS_GUARD_BITS | (word & GUARD_MASK);
	return 1;
}

/* The stack's id. If that is 0, @key becomes the one to store it under, or 0 for none. */
static __always_inline __u32 find_known(__u64 *key, __u64 sp)
{
	struct guard_check check = { .sp = sp,
				     .window = bpf_map_lookup_elem(&walks, &(__u32){ 0 }) };

	for (int i = 0; check.window && i < MAX_PARTINGS; i++) {
		check.known = bpf_map_lookup_elem(&known, key);
		check.found = 0;
		if (!check.known)
			return 0;
		bpf_loop(check.known->nr_guards, check_guard, &check, 0);
		if (!check.found)
			return check.known->stack;
		*key = mix(*key, check.found);
	}
	*key = 0;
	return 0;
}
