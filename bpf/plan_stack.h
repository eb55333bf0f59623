/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Routines that take a stack. A key holds only its 128-bit digest, and the addresses go up when that
 * is new. The kernel's own stack map would merge or drop stacks whose 32-bit hashes collide.
 */
#pragma once

#define HALF_BYTES (PERF_MAX_STACK_DEPTH * sizeof(__u64))
#define WORD(base, at) (*(__u64 *)((char *)(base) + (at)))

static __always_inline void stir(struct stack_digest *digest, __u64 word)
{
	__u64 first = (digest->lanes[0] ^ word) * 0xbf58476d1ce4e5b9ULL;
	__u64 second = (digest->lanes[1] + word) * 0x94d049bb133111ebULL;

	*digest = (struct stack_digest){ { first ^ first >> 31, second ^ second >> 27 } };
}

/* Read anew at each use: the verifier would follow every value that a register could have. */
static __always_inline __u64 addresses_bytes(const volatile struct stack_message *message)
{
	__u64 size = (__u64)message->kernel_bytes + message->user_bytes;

	barrier_var(size);
	return size;
}

/* Returns 0 or an enum digest_failure. It notes the digest first, so that a full map cannot make every hit send. */
static __always_inline __u64 send_if_new(void *ctx, struct scratch *scratch, __u64 set,
					 struct taker_scratch *taking)
{
	const struct stack_digest *digest = &scratch->stack.digest;
	void *sent = MAP_OF_SET(sent, set);
	__u64 size;

	if (bpf_map_lookup_elem(sent, digest))
		return 0;
	if (map_update(sent, digest, digest, BPF_NOEXIST) == -E2BIG)
		return DIGEST_OVERFLOWED;
	if (taking && !taker_send(ctx, taking, MAP(rings)))
		size = -1;
	else
		size = addresses_bytes(&scratch->stack);
	if (size <= 2 * HALF_BYTES &&
	    !send(ctx, scratch, MESSAGE_STACK,
		  __builtin_offsetof(struct stack_message, addresses) + size))
		return 0;
	bpf_map_delete_elem(sent, digest);
	return DIGEST_UNSENT;
}

static __always_inline void finish_stack(struct scratch *scratch, __u64 failure,
					 struct stack_digest *digest)
{
	*digest = failure ? (struct stack_digest){ { failure } } : scratch->stack.digest;
	barrier();
	if (scratch)
		scratch->busy = 0;
}

static __always_inline bool walk(void *ctx, struct stack_message *message, __u64 flags,
				 __u32 *bytes)
{
	__u64 at = *(volatile __u32 *)&message->kernel_bytes;
	int size;

	barrier_var(at);
	if (at > HALF_BYTES)
		return false;
	size = bpf_get_stack(ctx, &WORD(message->addresses, at), NUMBER(max_frames) * sizeof(__u64),
			     flags);
	*bytes = size;
	return size >= 0;
}

/* @meaning is what the user half depends on besides its addresses. */
static __always_inline void digest_addresses(struct stack_message *message, __u64 meaning)
{
	struct stack_digest digest = { { *(volatile __u32 *)&message->kernel_bytes,
					 NUMBER(max_frames) } };
	__u64 size;

	stir(&digest, meaning);
	size = addresses_bytes(message);
	/* The verifier of Linux 6.1 needs a constant bound to see that the loop ends. */
	for (__u64 at = 0; at < 2 * HALF_BYTES; at += sizeof(__u64)) {
		barrier_var(at);
		if (at >= size)
			break;
		stir(&digest, WORD(message->addresses, at));
	}
	message->digest = digest;
}

/* For a return probe, @caller replaces the first frame: there the frame pointer is the caller's already. */
ROUTINE void take_stack(void *ctx, struct stack_digest *digest, __u64 set, const __u64 *caller)
{
	struct scratch *scratch = claim_scratch();
	struct stack_message *message;

	if (!scratch)
		return finish_stack(NULL, DIGEST_MISSED, digest);
	message = &scratch->stack;
	message->kernel_bytes = message->user_bytes = 0;
	if ((NUMBER(kernel_stack) && !walk(ctx, message, 0, &message->kernel_bytes)) ||
	    (NUMBER(user_stack) && !walk(ctx, message, BPF_F_USER_STACK, &message->user_bytes)))
		return finish_stack(scratch, DIGEST_MISSED, digest);
	if (caller)
		message->addresses[0] = *caller;
	digest_addresses(message, NUMBER(user_stack) ? taker_space(bpf_get_current_task_btf()) : 0);
	finish_stack(scratch, send_if_new(ctx, scratch, set, NULL), digest);
}

/* Likewise, with the user half from the taker. */
ROUTINE void take_whole_stack(void *ctx, struct stack_digest *digest, __u64 set,
			      const __u64 *caller)
{
	struct scratch *scratch = claim_scratch();
	struct taker_scratch *taking;
	struct stack_message *message;
	__u64 failure;

	if (!scratch)
		return finish_stack(NULL, DIGEST_MISSED, digest);
	message = &scratch->stack;
	message->kernel_bytes = message->user_bytes = 0;
	if (caller) {
		message->addresses[0] = *caller;
		message->user_bytes = sizeof(*caller);
	} else if (NUMBER(kernel_stack) && !walk(ctx, message, 0, &message->kernel_bytes)) {
		return finish_stack(scratch, DIGEST_MISSED, digest);
	}
	digest_addresses(message, 0);
	taking = taker_claim();
	if (!taking)
		return finish_stack(scratch, DIGEST_MISSED, digest);
	stir(&message->digest, taker_look(taking, true));
	failure = send_if_new(ctx, scratch, set, taking);
	taker_release(taking);
	finish_stack(scratch, failure, digest);
}

/* For a hit that perf samples: all of its program, after the tests for the target and the filter. */
ROUTINE void announce_stack(void *ctx, __u64 repeats)
{
	taker_announce(ctx, MAP(rings), repeats);
}

/* At hrtimer_expire_entry: whether the timer is part of a perf event that has @mark at @distance. */
ROUTINE __u64 is_marked_tick(const __u64 *arguments, __s64 distance, __u64 mark)
{
	__u64 found = 0;

	bpf_probe_read_kernel(&found, sizeof(found), (void *)(arguments[0] + distance));
	return found == mark && (__u32)bpf_get_current_pid_tgid();
}

/*
 * At a function's entry, no frame holds its return address yet. @frames has the instruction pointer
 * and the link register; if calls push the address, the second is its place, and is replaced by it.
 */
ROUTINE void digest_caller(struct stack_digest *result, __u64 *frames)
{
	struct stack_digest digest = {};

	/* A failure leaves zeroes, which are in no mapping. */
	if (NUMBER(calls_push))
		bpf_probe_read_user(&frames[1], sizeof(__u64), (void *)frames[1]);
	stir(&digest, frames[0]);
	stir(&digest, taker_space(bpf_get_current_task_btf()));
	stir(&digest, frames[1]);
	*result = digest;
}

ROUTINE void send_caller(void *ctx, struct stack_digest *digest, __u64 set, const __u64 *frames)
{
	struct scratch *scratch = claim_scratch();

	if (!scratch)
		return finish_stack(NULL, DIGEST_MISSED, digest);
	scratch->stack.digest = *digest;
	scratch->stack.kernel_bytes = 0;
	scratch->stack.user_bytes = 2 * sizeof(__u64);
	scratch->stack.addresses[0] = frames[0];
	scratch->stack.addresses[1] = frames[1];
	finish_stack(scratch, send_if_new(ctx, scratch, set, NULL), digest);
}
