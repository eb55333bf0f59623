/* SPDX-License-Identifier: GPL-2.0-only */
/* A made-up event with every kind of field, and seeded generators of hits and expressions. */
#pragma once

#include <kscope/expr.h>
#include "expr/shell.h"
#include "unit.h"

#define FIXTURE_COMM "fixture"

struct __attribute__((packed)) fixture_record {
	u16 common_type;
	u8 common_flags;
	s8 tiny;
	s32 common_pid;
	char name[16];
	s64 big;
	u64 ubig;
	s32 pid;
	u32 flags;
	s16 delta;
	u16 port;
	u8 addr[4];
	u64 args[6];
	s16 table[12];
	u32 path;   /* __data_loc char[] */
	u32 label;  /* __rel_loc char[] */
	u32 values; /* __data_loc u32[] */
	char tag[5];
	s32 odd; /* misaligned */
	char data[2051];
};

struct fixture {
	struct writer out;
	struct shell shell;
	struct expr_env env;
	struct expr_scope scope;
	struct fixture_record record;
	struct expr_input input;
	u64 seed;
};

/* For cmocka. The state is a struct fixture. */
int fixture_setup(void **state);
int fixture_teardown(void **state);
#define fixture_test(function) \
	cmocka_unit_test_setup_teardown(function, fixture_setup, fixture_teardown)

void fixture_set_strings(struct fixture *fixture, const char *path, const char *label);
void fixture_randomize(struct fixture *fixture);
/* Fails the test on an error. */
struct expr *fixture_compile(struct fixture *fixture, const char *text);

#define PICK(seed, ...)                                                \
	({                                                             \
		static const char *const choices_[] = { __VA_ARGS__ }; \
		choices_[random_below(seed, ARRAY_SIZE(choices_))];    \
	})

/* Often one at the edge of some type. */
u64 generate_integer(u64 *seed);
/* From few letters, so that texts often match. */
void generate_word(u64 *seed, struct writer *out, size_t max_len);
void generate_pattern(u64 *seed, struct writer *out);
void generate_number_expr(u64 *seed, struct writer *out, int depth);
void generate_text_expr(u64 *seed, struct writer *out, int depth);
/* A kernel filter over two lists of fields, each ended by NULL. The kernel may refuse it. */
void generate_filter(u64 *seed, struct writer *out, const char *const *numbers,
		     const char *const *texts, int depth);
