// SPDX-License-Identifier: GPL-2.0-only
#include "workshop.h"

#include "stack/print.h"
#include "stack/stack_codec.h"
#include "stack/stacks.h"
#include "symbol/modules.h"

#define NR_STACKS 15000

/* A run that reads each piece as it is emitted. */
struct replay {
	struct spaces *spaces;
	struct stacks *stacks;
	struct stack_encoder *encoder;
	struct stack_decoder *decoder;
};

static void take_piece(void *arg, const void *bytes, size_t len)
{
	__autoerror struct error err = {};
	struct replay *replay = arg;

	assert_in_range(len, 1, STACK_PIECE_MAX_BYTES);
	assert_int_equal(stack_decoder_take(replay->decoder, bytes, len, &err), 0);
}

static void replay_start(struct replay *replay, struct workshop *w, bool inlines)
{
	*replay = (struct replay){ .spaces = spaces_new(NULL) };
	replay->stacks = stacks_new(replay->spaces, inlines);
	replay->encoder = stack_encoder_new(w->stacks, take_piece, replay);
	replay->decoder = stack_decoder_new(replay->stacks);
}

static void replay_end(struct replay *replay)
{
	stack_encoder_free(replay->encoder);
	stack_decoder_free(replay->decoder);
	stacks_free(replay->stacks);
	spaces_free(replay->spaces);
}

static stack_id pass(struct replay *replay, stack_id stack)
{
	assert_true(stack_decoder_find(replay->decoder, stack_encoder_add(replay->encoder, stack),
				       &stack));
	return stack;
}

/* All that any report or export can learn of a stack. */
static const char *describe(struct workshop *w, struct stacks *stacks, stack_id stack)
{
	__cleanup(writer_free) struct writer out = {};

	stack_write_text(stacks, stack, &out);
	stacks_frames(stacks, stack, &w->frames);
	vec_for_each(each, &w->frames) {
		const struct frame *frame = *each;
		const struct mapping *mapping = &frame->mapping;

		writer_printf(&out, "%d %d %lx %lx %lx %lx %lx %lx", frame->kind, frame->cut,
			      frame->module_address, frame->symbol_offset, mapping->start,
			      mapping->end, mapping->file_offset, mapping->bias);
		if (!frame->module)
			continue;
		writer_printf(&out, " %d %lx ", frame->module->kind, frame->module->link_base);
		for (size_t i = 0; i < frame->module->build_id.len; i++)
			writer_printf(&out, "%02x", frame->module->build_id.bytes[i]);
	}
	vec_push(&w->texts, xstrdup(writer_text(&out)));
	return *vec_last(&w->texts);
}

static const char *lacks_of(struct workshop *w, const struct stacks *stacks)
{
	struct stacks *own = w->stacks;
	const char *lines;

	w->stacks = (struct stacks *)stacks;
	lines = shortcomings(w);
	w->stacks = own;
	return lines;
}

static stack_id stack_of(struct workshop *w, const u64 *kernel, size_t nr_kernel, const u64 *user,
			 size_t nr_user, u32 script, enum cut_cause cut)
{
	struct raw_stack raw;

	raw_stack_init(&raw, spaces_find(w->spaces, ABSENT_PID));
	raw_stack_add_calls(&raw, RAW_KERNEL, kernel, nr_kernel);
	raw_stack_add_calls(&raw, RAW_NATIVE, user, nr_user);
	if (script)
		raw_stack_add(&raw, (struct raw_frame){ script, RAW_PYTHON });
	raw.cut = cut;
	return stacks_intern(w->stacks, &raw);
}

static stack_id random_stack(struct workshop *w, u64 outer, unsigned int *seed)
{
	u32 script = stacks_script_frame(w->stacks, "main", "app.py", rand_r(seed) % 100000);
	size_t nr_kernel = rand_r(seed) % 3, nr_user = rand_r(seed) % 6;
	u64 kernel[2], user[5];
	stack_id stack;

	for (size_t i = 0; i < nr_kernel; i++)
		kernel[i] = 0xffffffff81200000 + 4096UL * (rand_r(seed) % 8);
	for (size_t i = 0; i < nr_user; i++)
		user[i] = rand_r(seed) % 4 ? outer - 32 + rand_r(seed) % 64 : (u64)rand_r(seed);
	stack = stack_of(w, kernel, nr_kernel, user, nr_user, rand_r(seed) % 2 ? script : 0,
			 rand_r(seed) % 2 ? rand_r(seed) % NR_CUT_CAUSES : CUT_NONE);
	return rand_r(seed) % 4 ? stack : stacks_with_note(w->stacks, stack, "[off-cpu]");
}

static void sweep_both(struct workshop *w, struct replay *replay, stack_id live, stack_id replayed)
{
	if (stacks_want_sweep(w->stacks)) {
		stack_encoder_forget(replay->encoder);
		stacks_begin_sweep(w->stacks);
		stacks_hold(w->stacks, live);
		stacks_sweep(w->stacks);
	}
	if (stacks_want_sweep(replay->stacks)) {
		stacks_begin_sweep(replay->stacks);
		stacks_hold(replay->stacks, replayed);
		stack_decoder_hold(replay->decoder);
		stacks_sweep(replay->stacks);
	}
}

static void random_stacks_come_back_the_same_across_sweeps(void **state)
{
	struct workshop *w = *state;

	build_library(w, "a.so", "inner", "-g -Wl,--build-id");
	for (unsigned int inlines = 0, seed = 1; inlines < 2; inlines++) {
		u64 outer = LOAD_BASE + address_of(w, "a.so", "outer");
		stack_id held, replayed;
		struct replay replay;

		workshop_reset(w, inlines);
		load(w, ABSENT_PID, "a.so");
		replay_start(&replay, w, inlines);
		held = stack_at(w, ABSENT_PID, outer);
		replayed = pass(&replay, held);
		for (int i = 0; i < NR_STACKS; i++) {
			stack_id live = random_stack(w, outer, &seed), copy = pass(&replay, live);

			assert_string_equal(describe(w, replay.stacks, copy),
					    describe(w, w->stacks, live));
			sweep_both(w, &replay, held, replayed);
		}
		assert_int_equal(pass(&replay, held), replayed);
		assert_contains(describe(w, replay.stacks, replayed),
				inlines ? "library.c:" : "outer+0x0");
		replay_end(&replay);
	}
}

static void the_end_brings_lines_that_the_live_run_did_not_ask_for(void **state)
{
	struct workshop *w = *state;
	struct replay with, without;
	stack_id live, copies[2];
	const char *plain;
	u64 address;

	write_file("inlined.c",
		   "static inline __attribute__((always_inline)) void leaf(volatile int *p)\n"
		   "{ *p = 1; }\nvoid outer(int *p) { leaf(p); }\n");
	shell(w, "cc -O2 -g -fcf-protection=none -shared -fPIC inlined.c -o a.so");
	address = LOAD_BASE + address_of(w, "a.so", "outer");
	load(w, ABSENT_PID, "a.so");
	replay_start(&with, w, true);
	replay_start(&without, w, false);
	live = stack_at(w, ABSENT_PID, address);
	plain = describe(w, w->stacks, live);
	copies[0] = pass(&with, live);
	copies[1] = pass(&without, live);
	stack_encoder_finish(with.encoder);
	stack_encoder_finish(without.encoder);
	assert_string_equal(describe(w, w->stacks, live), plain);
	assert_string_equal(describe(w, without.stacks, copies[1]), plain);

	workshop_reset(w, true);
	load(w, ABSENT_PID, "a.so");
	assert_contains(describe(w, with.stacks, copies[0]), "inlined.c:2 (inlined)");
	assert_string_equal(describe(w, with.stacks, copies[0]),
			    describe(w, w->stacks, stack_at(w, ABSENT_PID, address)));
	replay_end(&with);
	replay_end(&without);
}

static void names_from_a_late_jit_map_are_corrected(void **state)
{
	__autofree char *path = xasprintf("/tmp/perf-%d.map", getpid());
	struct workshop *w = *state;
	stack_id live[2], copies[2];
	struct replay replay;

	spaces_mmap(w->spaces, &(struct mmap_event){ getpid(), 0x10000, 0x1000, .path = "//anon" });
	replay_start(&replay, w, false);
	for (int i = 0; i < 2; i++) {
		live[i] = stack_at(w, getpid(), 0x10000 + 0x100 * i);
		copies[i] = pass(&replay, live[i]);
	}
	assert_contains(describe(w, replay.stacks, copies[0]), "Unknown");
	write_file(path, "10000 10 again\n10100 10 at_the_end\n");
	assert_contains(describe(w, replay.stacks, pass(&replay, live[0])), "again+0x0");
	stack_encoder_forget(replay.encoder);
	stack_encoder_finish(replay.encoder);
	unlink(path);
	assert_contains(describe(w, replay.stacks, copies[1]), "at_the_end+0x0");
	replay_end(&replay);
}

static void shortcomings_travel_and_those_of_lines_need_inlines(void **state)
{
	struct workshop *w = *state;

	build_library(w, "a.so", "inner", "");
	shell(w, "strip a.so -o b.so && strip -g a.so");
	load(w, ABSENT_PID, "a.so");
	load(w, ABSENT_PID + 1, "b.so");
	for (int inlines = 0; inlines < 2; inlines++) {
		struct replay replay;

		replay_start(&replay, w, inlines);
		for (int i = 0; i < 2; i++)
			pass(&replay, stack_at(w, ABSENT_PID + i,
					       LOAD_BASE + address_of(w, "a.so", "inner")));
		stack_encoder_finish(replay.encoder);
		assert_contains(lacks_of(w, replay.stacks), "b.so: stripped");
		if (inlines)
			assert_contains(lacks_of(w, replay.stacks), "a.so: no source lines");
		else
			assert_string_equal(lacks_of(w, replay.stacks), shortcomings(w));
		replay_end(&replay);
	}
}

#define TAKE_BYTES(replay, err, text) \
	stack_decoder_take((replay)->decoder, text, sizeof(text) - 1, err)

static void a_later_version_may_add_entries_fields_kinds_and_causes(void **state)
{
	__autoerror struct error err = {};
	struct workshop *w = *state;
	struct replay replay;
	stack_id stack;

	replay_start(&replay, w, false);
	assert_int_equal(TAKE_BYTES(&replay, &err,
				    "\x63\2??"	     /* an unknown entry */
				    "\2\5\3newX"     /* a string, and a further field */
				    "\5\4\0\x63\1\7" /* a frame of an unknown kind */
				    "\5\4\0\3\1\x63" /* a cut of an unknown cause */
				    "\6\4\2\2\2X"),  /* a stack of the two */
			 0);
	assert_true(stack_decoder_find(replay.decoder, 1, &stack));
	stacks_frames(replay.stacks, stack, &w->frames);
	assert_int_equal(w->frames.len, 2);
	assert_string_equal(w->frames.at[0]->symbol, "new");
	assert_int_equal(w->frames.at[1]->cut, CUT_OTHER);
	assert_false(stack_decoder_find(replay.decoder, 2, &stack));

	assert_int_equal(TAKE_BYTES(&replay, &err, "\6\2\1\6"), -EBADMSG);
	assert_contains(err.text, "not defined");
	assert_int_equal(TAKE_BYTES(&replay, &err, "\2\5\4ab"), -EBADMSG);
	assert_contains(err.text, "cut short");
	replay_end(&replay);
}

static void a_narrowed_stack_is_the_one_that_would_have_been_taken(void **state)
{
	const u64 kernel[] = { 0xffffffff81200000, 0xffffffff81300000 }, user[] = { 16, 32, 48 };
	struct workshop *w = *state;
	u32 script = stacks_script_frame(w->stacks, "main", "app.py", 1);
	stack_id all = stack_of(w, kernel, 2, user, 3, script, CUT_COPY);
	const struct {
		struct stack_request request;
		stack_id expected;
	} cases[] = {
		{ { true, true, UNWIND_DWARF }, all },
		{ { .kernel = true }, stack_of(w, kernel, 2, user, 0, 0, CUT_NONE) },
		{ { .user = UNWIND_FP }, stack_of(w, kernel, 0, user, 3, 0, CUT_COPY) },
		{ { .script = true }, stack_of(w, kernel, 0, user, 0, script, CUT_NONE) },
		{ { true, true, UNWIND_FP, .max_frames = 3 },
		  stack_of(w, kernel, 2, user, 1, script, CUT_NONE) },
		{ {}, NO_STACK },
	};

	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++)
		assert_int_equal(stacks_narrow(w->stacks, all, &cases[i / 2].request),
				 cases[i / 2].expected);
}

static void a_replayed_stack_tells_why_it_was_cut(void **state)
{
	__cleanup(writer_free) struct writer text = {};
	struct workshop *w = *state;
	struct replay replay;
	u64 outer;

	build_library(w, "a.so", "inner", "");
	load(w, ABSENT_PID, "a.so");
	outer = LOAD_BASE + address_of(w, "a.so", "outer");
	replay_start(&replay, w, false);
	stacks_count(replay.stacks, pass(&replay, stack_of(w, NULL, 0, &outer, 1, 0, CUT_NO_CFI)),
		     3);
	stacks_count(replay.stacks, pass(&replay, stack_of(w, NULL, 0, &outer, 1, 0, CUT_NONE)), 4);
	assert_int_equal(stacks_cuts(replay.stacks)->nr_stacks, 7);
	assert_int_equal(stacks_cuts(replay.stacks)->nr_cut, 3);
	cuts_explain(stacks_cuts(replay.stacks), "", &text);
	assert_contains(writer_text(&text), "without unwind tables");
	assert_contains(writer_text(&text), "/a.so");
	replay_end(&replay);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(random_stacks_come_back_the_same_across_sweeps),
		workshop_test(the_end_brings_lines_that_the_live_run_did_not_ask_for),
		workshop_test(names_from_a_late_jit_map_are_corrected),
		workshop_test(shortcomings_travel_and_those_of_lines_need_inlines),
		workshop_test(a_later_version_may_add_entries_fields_kinds_and_causes),
		workshop_test(a_narrowed_stack_is_the_one_that_would_have_been_taken),
		workshop_test(a_replayed_stack_tells_why_it_was_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
