/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells kernel stacks apart at a tenth of the cost of a walk.
 *
 * The kernel's frames have fixed sizes. So if the return addresses of an earlier walk are all still
 * as far from the tracepoint's arguments as they were, a walk would find the same. A system call
 * begins with a gap of random size, but beyond that is only its entry code.
 *
 * A walk does not say where it found each address. Every word that equals one is a guard at first,
 * and the stale copies among them are dropped as they change.
 */
#pragma once

#define PATH_WORDS 512
#define PATH_FRAMES 64
#define PATH_GUARDS 48
#define PATH_SETS 16
#define PATH_WAYS 4
/* BPF's own frames, at most. They lie below the arguments, and are always the same. */
#define PATH_OWN_FRAMES 4
#define WALK_FRAMES 127

struct path {
	__u64 digest, hint;
	__u64 needed; /* a bit for each frame that must have a guard */
	__u32 nr_guards;
	__u32 nr_words; /* that they lie in; 0 if they are not enough */
	struct path_guard {
		__u64 value;
		__u32 at, frame;
	} guards[PATH_GUARDS];
};

struct path_set {
	__u64 missed; /* the latest digest that none of them had */
	__u64 nr_learnt;
	struct path ways[PATH_WAYS];
};

struct walk {
	__u64 hint, nr_words, nr_frames;
	__u64 words[PATH_WORDS], frames[WALK_FRAMES];
};

/* Their users run with interrupts off. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, PATH_SETS);
	__type(key, __u32);
	__type(value, struct path_set);
} paths SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

static __always_inline bool guard_holds(const struct path_guard *guard, const struct walk *walk)
{
	return guard->at < walk->nr_words && walk->words[guard->at % PATH_WORDS] == guard->value;
}

static __always_inline bool path_holds(const struct path *path, const struct walk *walk)
{
	for (__u32 i = 0; i < PATH_GUARDS && i < path->nr_guards; i++)
		if (!guard_holds(&path->guards[i], walk))
			return false;
	return true;
}

/* The first frame with this address, or -1. The verifier goes through a global function only once. */
__noinline int kscope_path_frame(const struct walk *walk, __u64 address)
{
	for (int i = 0; walk && i < PATH_FRAMES && i < (int)walk->nr_frames; i++)
		if (walk->frames[i] == address)
			return i;
	return -1;
}

/* The verifier would follow every count of guards that a register could have. */
static __always_inline void add_guard(struct path *path, struct path_guard guard)
{
	__u64 index = *(volatile __u32 *)&path->nr_guards;

	barrier_var(index);
	if (index < PATH_GUARDS)
		path->guards[index] = guard;
	*(volatile __u32 *)&path->nr_guards += 1;
}

/* Drops the guards that do not hold, of a path that has just been walked. */
__noinline int kscope_path_sift(struct path *path, const struct walk *walk)
{
	__u64 guarded = 0;
	__u32 count;

	if (!path || !walk)
		return 0;
	count = path->nr_guards;
	path->nr_guards = path->nr_words = 0;
	for (__u32 i = 0; i < PATH_GUARDS && i < count; i++) {
		if (!guard_holds(&path->guards[i], walk))
			continue;
		guarded |= 1ULL << path->guards[i].frame % PATH_FRAMES;
		path->nr_words = path->guards[i].at + 1;
		add_guard(path, path->guards[i]);
	}
	/* A frame may be of variable size after all, or its return address signed or replaced. */
	if (count > PATH_GUARDS || path->needed & ~guarded)
		path->nr_words = 0;
	return 0;
}

struct lesson {
	struct path *path;
	const struct walk *walk;
};

static long learn_word(__u64 at, struct lesson *lesson)
{
	const struct walk *walk = lesson->walk;
	__u64 word = walk->words[at % PATH_WORDS];
	int frame = word >> 63 ? kscope_path_frame(walk, word) : -1;

	if (frame >= 0)
		add_guard(lesson->path, (struct path_guard){ word, at, frame });
	return 0;
}

static long learn_frame(__u64 index, struct lesson *lesson)
{
	__u64 address = lesson->walk->frames[index % PATH_FRAMES];

	if (index >= PATH_OWN_FRAMES)
		lesson->path->needed |=
			1ULL << (__u32)kscope_path_frame(lesson->walk, address) % PATH_FRAMES;
	return 0;
}

/* Learning costs as much as a walk, so it is for what has come twice in a row. */
__noinline int kscope_path_learn(struct path_set *set, const struct walk *walk, __u64 digest,
				 int in_call)
{
	struct path *path;

	if (!set || !walk || walk->nr_frames <= PATH_OWN_FRAMES || walk->nr_frames > PATH_FRAMES)
		return 0;
	for (int way = 0; way < PATH_WAYS; way++)
		if (set->ways[way].digest == digest && set->ways[way].hint == walk->hint)
			return set->ways[way].nr_words ? kscope_path_sift(&set->ways[way], walk) :
							 0;
	if (set->missed != digest) {
		/* Two that take turns must not keep each other out. */
		set->missed = bpf_get_prandom_u32() % 2 ? digest : set->missed;
		return 0;
	}
	path = &set->ways[set->nr_learnt++ % PATH_WAYS];
	path->digest = digest;
	path->hint = walk->hint;
	path->needed = path->nr_guards = 0;
	bpf_loop(walk->nr_frames - in_call, learn_frame, &(struct lesson){ path, walk }, 0);
	bpf_loop(walk->nr_words, learn_word, &(struct lesson){ path, walk }, 0);
	return kscope_path_sift(path, walk);
}

__noinline __u64 kscope_walk_digest(const struct walk *walk)
{
	__u64 digest = 1;

	for (__u32 i = 0; walk && i < WALK_FRAMES && i < walk->nr_frames; i++)
		digest = taker_mix(digest, walk->frames[i]);
	return digest;
}

/* Of what bpf_get_stack() finds. */
static __always_inline __u64 walk_digest(void *ctx, struct walk *walk, __u64 flags)
{
	long size = bpf_get_stack(ctx, walk->frames, sizeof(walk->frames), flags);

	walk->nr_frames = size > 0 ? (__u64)size / sizeof(walk->frames[0]) : 0;
	return kscope_walk_digest(walk);
}

/* A tracepoint's arguments are on the stack. */
static __always_inline bool read_words(void *ctx, struct walk *walk, __u64 nr_words)
{
	__u64 size = nr_words * sizeof(walk->words[0]);

	walk->nr_words = nr_words;
	/* The verifier of Linux 6.1 must see the very register tested that it has to bound. */
	barrier_var(size);
	return size <= sizeof(walk->words) && !bpf_probe_read_kernel(walk->words, size, ctx);
}

static __always_inline bool may_be(const struct path *path, __u64 hint, __u64 depth)
{
	return path->hint == hint && path->nr_words && path->nr_words <= depth;
}

/* A digest of the current task's kernel stack. Those of one @call and one @kind compete for room. */
static __always_inline __u64 path_digest(void *ctx, const void *registers, struct walk *walk,
					 __s16 call, __u8 kind)
{
	__u64 hint = (__u64)call << 8 | kind, digest;
	struct path_set *set =
		bpf_map_lookup_elem(&paths, &(__u32){ taker_mix(0, hint) % PATH_SETS });
	/* The user's registers are at the top. */
	__u64 depth = distance(ctx, registers) / sizeof(walk->words[0]);

	/* It is on an interrupt's stack, or very deep. */
	if (!set || depth > PATH_WORDS)
		return walk_digest(ctx, walk, 0);
	walk->nr_words = 0;
	for (int way = 0; way < PATH_WAYS; way++) {
		const struct path *path = &set->ways[way];

		if (may_be(path, hint, depth) &&
		    (path->nr_words <= walk->nr_words || read_words(ctx, walk, path->nr_words)) &&
		    path_holds(path, walk))
			return path->digest;
	}
	digest = walk_digest(ctx, walk, 0);
	walk->hint = hint;
	if (read_words(ctx, walk, depth))
		kscope_path_learn(set, walk, digest, call != WAITS_NO_CALL);
	return digest;
}
