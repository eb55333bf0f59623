/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The parts of the BPF generator. A value is in r0, and whatever must survive the code of another
 * node is on the stack. After a refusal they go on, and make code that is thrown away. They call each
 * other as the tree nests: a number can hold a text, and a text a number.
 */
#pragma once

#include "expr/expr_bpf.h"
#include "expr/tree.h"

enum { R0, R1, R2, R3, R4, R5, FP = BPF_REG_10 };

struct gen {
	const struct expr_bpf *engine;
	struct bpf_code *code;
	bpf_label fault;
	struct error *err;
	int failure; /* the negative errno of the first refusal */
};

/* Stack slots that hold the address of some bytes, and how many there are. */
struct window {
	s16 address, size;
};

#define gen_refuse(g, ...) \
	((g)->failure = (g)->failure ?: error_system((g)->err, -EOPNOTSUPP, __VA_ARGS__))

/* gen_number.c */
void gen_number(struct gen *g, const struct node *node);
/* Jumps if the truth of @node is @when. */
void gen_branch(struct gen *g, const struct node *node, bool when, bpf_label target);

/* gen_memory.c */
void gen_variable(struct gen *g, const struct expr_var *var);
void gen_load(struct gen *g, const struct node *node);
/* Where an array of fixed size is; it may be copied to the stack for this. */
struct bpf_place gen_whole_array(struct gen *g, const struct expr_var *var);
/* @place itself if it can be loaded from, or else a copy of its first @size bytes. */
struct bpf_place gen_loadable(struct gen *g, struct bpf_place place, u32 size);
/* From @pointer to the end of its object. Faults unless that is at least @least bytes. */
struct window gen_window(struct gen *g, const struct node *pointer, u32 least);
void gen_advance(struct gen *g, struct window window, u32 bytes);

/* gen_text.c */
/* Room for @len bytes and a NUL, filled with NULs. */
s16 gen_text_buffer(struct gen *g, u32 len);
/* Copies at most @len bytes of text, then a NUL. r0 counts both. */
void gen_read_text(struct gen *g, struct window window, u8 base, s16 offset, u32 len);
/* Jumps unless @text starts with the @len bytes of @start, the last of which may be its NUL. */
void gen_require_start(struct gen *g, const struct node *text, const char *start, size_t len,
		       bpf_label otherwise);
void gen_strncmp(struct gen *g, const struct node *call);
void gen_text(struct gen *g, const struct node *text, u8 base, s16 offset, u32 size);

/* gen_glob.c */
void gen_require_match(struct gen *g, const struct node *match, bpf_label otherwise);
