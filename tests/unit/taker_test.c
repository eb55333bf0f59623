// SPDX-License-Identifier: GPL-2.0-only
/* The stack taker's half in user space, on real samples. tests/cli/stacks tests both together. */
#include "unit.h"

#include <sys/mman.h>

#include "arch/unwind.h"
#include "stack_samples.h"
#include "taker/taker_private.h"

#define SHIFT_BYTES (64 << 20)

static const char *const *const programs[] = {
	COMMAND(FRAMES, "libc"),
	COMMAND(FRAMES, "signal"),
	COMMAND(KNOWN, "burn", "100000", "40"),
};

static u64 sp_of(const struct unwind_input *input)
{
	return input->registers[arch_sample_index[ARCH_SP]];
}

static bool pins_sp(const struct unwind_trail *trail)
{
	for (size_t i = 0; i < trail->len; i++)
		if (trail->words[i].place == UNWIND_REGISTER(ARCH_SP))
			return true;
	return false;
}

/* Returns whether it could be tried on another stack. */
static bool check_trail(struct unwinder *unwinder, struct unwind_input input, u64 *seed)
{
	static struct unwind_trail trail;
	u64 registers[ARCH_NR_REGISTERS], stack[STACK_COPY_BYTES / sizeof(u64)], shift;
	struct backtrace real, again;

	input.trail = &trail;
	real = backtrace_of(unwinder, &input);
	shift = pins_sp(&trail) ? 0 : SHIFT_BYTES;
	for (size_t i = 0; i < ARRAY_SIZE(stack); i++)
		stack[i] = random_next(seed);
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		registers[i] = random_next(seed);
	registers[arch_sample_index[ARCH_PC]] = real.addresses[0];
	registers[arch_sample_index[ARCH_SP]] = sp_of(&input) + shift;
	for (const struct unwind_word *word = trail.words; word < trail.words + trail.len; word++) {
		u64 value = word->value + (word->on_stack ? shift : 0);

		if (unwind_is_register(word->place))
			registers[arch_sample_index[~word->place]] = value;
		else
			memcpy((char *)stack + (word->place - sp_of(&input)), &value,
			       sizeof(value));
	}
	again = backtrace_of(unwinder, &(struct unwind_input){ input.space, registers, stack,
							       input.stack_bytes });
	assert_true(backtraces_equal(&real, &again));
	return shift;
}

static void a_walk_depends_only_on_its_trail(void **state)
{
	size_t nr_shifted = 0, nr_pinned = 0;
	u64 seed = 1;

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		__autosampled struct sampled run;

		sampled_run(&run, programs[i], MAIN_THREAD);
		vec_for_each(input, &run.inputs)
			++*(check_trail(run.unwinder, *input, &seed) ? &nr_shifted : &nr_pinned);
	}
	assert_in_range(nr_shifted, 500, SIZE_MAX);
	/* Only there do signal frames have CFI. */
	if (ARCH_RECORD_ENDS_FRAME)
		assert_int_not_equal(nr_pinned, 0);
}

/* A taker with no programs. These tests send what those would. */
struct rig {
	struct sampled run;
	struct machine machine;
	struct taker *taker;
	struct sample sample;
};

static void rig_open(struct rig *rig)
{
	*rig = (struct rig){};
	sampled_run(&rig->run, programs[2], MAIN_THREAD);
	rig->machine = (struct machine){ .spaces = rig->run.spaces, .unwinder = rig->run.unwinder };
	rig->taker = NEW(struct taker);
	rig->taker->machine = &rig->machine;
	hash_init(&rig->taker->latest, sizeof(pid_t), sizeof(struct taken));
	taker_log_init(&rig->taker->log,
		       mmap(NULL, sizeof(struct taker_arena), PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	rig->sample.pid = rig->sample.tid = rig->run.pid;
}

static void rig_close(struct rig *rig)
{
	taker_free(rig->taker);
	sampled_free(&rig->run);
}

static const struct taken *send_record(struct rig *rig, const void *record, size_t size)
{
	rig->sample.record = record;
	rig->sample.record_size = size;
	taker_receive(rig->taker, &rig->sample);
	return taker_latest(rig->taker, &rig->sample);
}

static struct taker_message message_for(const struct unwind_input *input, enum taker_kind kind,
					u64 token)
{
	struct taker_message message = {
		.kind = kind,
		.token = token,
		.pc = input->registers[arch_sample_index[ARCH_PC]],
		.sp = sp_of(input),
		.top = sp_of(input) + input->stack_bytes,
		.ranges[0] = { sp_of(input), sp_of(input) + input->stack_bytes },
		.least_pointer = 1ULL << 32,
	};

	for (unsigned int number = 0; number < ARCH_NR_REGISTERS; number++)
		message.words[arch_pt_regs.index[number]] =
			input->registers[arch_sample_index[number]];
	return message;
}

static const struct taken *send_short(struct rig *rig, const struct unwind_input *input,
				      enum taker_kind kind, u64 token)
{
	struct taker_message message = message_for(input, kind, token);

	return send_record(rig, &message, offsetof(struct taker_message, nr_pieces));
}

/* In small pieces. The one with the number @lost never arrives. */
static const struct taken *send_copy(struct rig *rig, const struct unwind_input *input,
				     struct taker_message message, u32 lost)
{
	for (u64 at = message.sp; at < message.ranges[0].to; at += 512) {
		struct taker_piece piece = { TAKER_PIECE, .number = message.nr_pieces++,
					     .size = MIN(512, message.ranges[0].to - at),
					     .address = at };

		memcpy(piece.words, (const char *)input->stack + (at - message.sp), piece.size);
		if (piece.number != lost)
			send_record(rig, &piece, sizeof(piece));
	}
	return send_record(rig, &message, sizeof(message));
}

static void assert_taken(const struct taken *taken, const struct backtrace *expected, size_t len,
			 enum cut_cause cut)
{
	assert_non_null(taken);
	assert_int_equal(taken->cut, cut);
	assert_int_equal(taken->addresses.len, len);
	assert_memory_equal(taken->addresses.at, expected->addresses, len * sizeof(u64));
}

static void a_copy_its_digest_and_its_entry_give_one_stack(void **state)
{
	__cleanup(rig_close) struct rig rig;
	__cleanup(hash_free) struct hash stacks;
	u64 digest = 1ULL << 63;

	rig_open(&rig);
	hash_init(&stacks, sizeof(struct backtrace), sizeof(u64));
	vec_for_each(input, &rig.run.inputs) {
		struct backtrace real = backtrace_of(rig.run.unwinder, input), key = {};
		u64 position, *first;

		if (!real.whole)
			continue;
		assert_taken(send_copy(&rig, input, message_for(input, TAKER_COPIED, ++digest), -1),
			     &real, real.len, CUT_NONE);
		position = rig.taker->sent[digest % TAKER_SENT_SLOTS].position;
		assert_taken(send_short(&rig, input, TAKER_REPEATED, digest), &real, real.len,
			     CUT_NONE);
		assert_taken(send_short(&rig, input, TAKER_KNOWN, position), &real, real.len,
			     CUT_NONE);

		/* Whatever else is on it, a stack that has an entry gets no other. */
		memcpy(key.addresses, real.addresses, real.len * sizeof(u64));
		first = hash_insert(&stacks, &key);
		*first = *first ?: position;
		assert_int_equal(position, *first);
	}
	assert_in_range(stacks.len, 1, rig.run.inputs.len / 4);
}

static const struct unwind_input *deepest(struct rig *rig, struct backtrace *trace)
{
	vec_for_each(input, &rig->run.inputs) {
		*trace = backtrace_of(rig->run.unwinder, input);
		if (trace->whole && trace->len > 40)
			return input;
	}
	fail_msg("no sample is deep");
	return NULL;
}

static void what_was_lost_is_never_another_stack(void **state)
{
	__cleanup(rig_close) struct rig rig;
	const struct unwind_input *input;
	const u64 digest = 1ULL << 63 | 5;
	struct backtrace real;
	u64 position;

	rig_open(&rig);
	input = deepest(&rig, &real);
	for (u32 lost = 0; lost < 2; lost++)
		assert_taken(send_copy(&rig, input, message_for(input, TAKER_COPIED, 0), lost),
			     &real, 1, CUT_LOST);
	assert_taken(send_copy(&rig, input, message_for(input, TAKER_COPIED, digest), -1), &real,
		     real.len, CUT_NONE);
	position = rig.taker->sent[digest % TAKER_SENT_SLOTS].position;

	taker_lose(rig.taker, 1);
	assert_non_null(taker_latest(rig.taker, &rig.sample));
	taker_lose(rig.taker, 0);
	assert_null(taker_latest(rig.taker, &rig.sample));
	assert_non_null(send_short(&rig, input, TAKER_KNOWN, position));
	assert_null(send_record(&rig, &(u64){ TAKER_MISSED }, sizeof(u64)));

	/* The kernel is told to send that one again. */
	rig.taker->log.arena->sent[5] = digest + TAKER_SENT_SLOTS;
	assert_taken(send_short(&rig, input, TAKER_REPEATED, digest + TAKER_SENT_SLOTS), &real, 1,
		     CUT_LOST);
	assert_int_equal(rig.taker->log.arena->sent[5], 0);

	while (rig.taker->log.arena->oldest <= position)
		taker_log_add(&rig.taker->log, &(struct taker_walk){});
	assert_taken(send_short(&rig, input, TAKER_KNOWN, position), &real, real.len, CUT_NONE);
	while (rig.taker->log.head <= position + TAKER_LOG_CELLS)
		taker_log_add(&rig.taker->log, &(struct taker_walk){});
	assert_taken(send_short(&rig, input, TAKER_KNOWN, position), &real, 1, CUT_LOST);
}

static void a_short_copy_says_why_and_a_base_completes_it(void **state)
{
	static const u8 causes[] = { [TAKER_AT_BASE] = CUT_BASE,
				     [TAKER_AT_LIMIT] = CUT_DEEP,
				     [TAKER_AT_REACH] = CUT_REACH,
				     [TAKER_BEHIND] = CUT_BEHIND };
	__cleanup(rig_close) struct rig rig;
	const struct unwind_input *input;
	struct taker_message message;
	const struct taken *taken;
	struct backtrace real;

	rig_open(&rig);
	input = deepest(&rig, &real);
	message = message_for(input, TAKER_COPIED, 0);
	send_copy(&rig, input, message, -1);
	taker_log_set_base(
		&rig.taker->log, 1, message.top,
		&(struct taker_walk){ rig.taker->trail.words, rig.taker->trail.len, message.sp });

	message.ranges[0].to = message.sp + 128;
	for (message.end = TAKER_AT_BASE; message.end <= TAKER_BEHIND; message.end++) {
		taken = send_copy(&rig, input, message, -1);
		assert_in_range(taken->addresses.len, 1, real.len - 1);
		assert_taken(taken, &real, taken->addresses.len, causes[message.end]);
	}
	message.end = TAKER_AT_BASE;
	message.base = rig.taker->log.arena->bases[1];
	message.nr_held = taker_log_len(&rig.taker->log, message.base);
	assert_taken(send_copy(&rig, input, message, -1), &real, real.len, CUT_NONE);
}

static void a_digest_vouches_only_for_the_words_in_it(void **state)
{
	__cleanup(rig_close) struct rig rig;
	const struct unwind_input *input;
	struct taker_message message;
	struct backtrace real;

	rig_open(&rig);
	input = deepest(&rig, &real);
	message = message_for(input, TAKER_COPIED, 1ULL << 63);
	message.least_pointer = 1ULL << 50;
	send_copy(&rig, input, message, -1);
	assert_taken(send_short(&rig, input, TAKER_REPEATED, message.token), &real, 1,
		     CUT_UNLEARNED);
	/* The first entry has all the guards. */
	assert_taken(send_short(&rig, input, TAKER_KNOWN, 1), &real, real.len, CUT_NONE);
}

static void the_kernels_that_would_freeze_are_known(void **state)
{
	static const struct {
		const char *release, *version;
		bool freezes;
	} kernels[] = {
		{ "5.18.19", "#1 SMP", false },
		{ "5.19.0-50-generic", "#50-Ubuntu SMP", true },
		{ "6.0.7-301.fc37.x86_64", "#1 SMP", true },
		{ "6.1.35", "#1 SMP", true },
		{ "6.1.36", "#1 SMP", false },
		{ "6.1.300", "#1 SMP", false },
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true },
		{ "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-2 (2023-07-27)", false },
		{ "6.1.20-custom", "#1 SMP Debian 12", true },
		{ "6.2.16", "#1 SMP", true },
		{ "6.3-rc7", "#1 SMP", true },
		{ "6.3.9", "#1 SMP", true },
		{ "6.3.10", "#1 SMP", false },
		{ "6.12.43+deb13-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.12.43-1 (2025-08-27)",
		  false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++)
		if (taker_would_freeze(kernels[i].release, kernels[i].version) !=
		    kernels[i].freezes)
			fail_msg("wrong for %s", kernels[i].release);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_walk_depends_only_on_its_trail),
		cmocka_unit_test(a_copy_its_digest_and_its_entry_give_one_stack),
		cmocka_unit_test(what_was_lost_is_never_another_stack),
		cmocka_unit_test(a_short_copy_says_why_and_a_base_completes_it),
		cmocka_unit_test(a_digest_vouches_only_for_the_words_in_it),
		cmocka_unit_test(the_kernels_that_would_freeze_are_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
