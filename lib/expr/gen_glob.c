// SPDX-License-Identifier: GPL-2.0-only
/*
 * BPF for ~. A pattern becomes a bit-parallel automaton: bit N of its state says that the text so
 * far matches the first N elements. A step has no branch, so the verifier follows a single path.
 */
#include "expr/gen.h"
#include "expr/glob.h"

/* The state has to fit an instruction's immediate. */
#define ELEMENTS_MAX 30
#define CHUNK_BYTES 64

struct automaton {
	u32 nr_elements;
	u32 stars;		    /* the states that any byte keeps */
	u32 entered[UINT8_MAX + 1]; /* the states that each byte can lead to */

	/* A pattern of ordinary characters, with maybe a star at the end, is only compared. */
	bool is_plain;
	bool ends_in_star;
	struct writer plain;
};

static void add_element(struct automaton *automaton, struct glob *glob)
{
	const struct glob start = *glob;
	unsigned int nr_accepted = 0;

	automaton->nr_elements++;
	for (unsigned int c = 1; c <= UINT8_MAX; c++) {
		*glob = start;
		if (!glob_step(glob, c))
			continue;
		if (!nr_accepted++)
			writer_char(&automaton->plain, c);
		if (automaton->nr_elements <= ELEMENTS_MAX)
			automaton->entered[c] |= 1 << automaton->nr_elements;
	}
	automaton->is_plain &= nr_accepted == 1 && !automaton->ends_in_star;
	automaton->ends_in_star = false;
}

static void read_pattern(struct automaton *automaton, struct glob glob)
{
	automaton->is_plain = true;
	while (!glob_at_end(&glob)) {
		if (*glob.at != '*') {
			add_element(automaton, &glob);
			continue;
		}
		glob.at++;
		automaton->stars |= 1 << MIN(automaton->nr_elements, ELEMENTS_MAX);
		automaton->ends_in_star = true;
	}
}

/* r2 = entered[r1]. BPF has no constant tables without a map, so this tests each run of bytes. */
static void look_up_byte(struct bpf_code *code, const u32 *entered)
{
	u32 usual = entered[UINT8_MAX];

	emit_mov_imm(code, R2, usual);
	for (unsigned int low = 1, end; low <= UINT8_MAX; low = end) {
		for (end = low; end <= UINT8_MAX && entered[end] == entered[low];)
			end++;
		if (entered[low] == usual)
			continue;
		/* r3 = (u32)(r1 - low) < end - low */
		emit_mov(code, R3, R1);
		emit_insn(code, BPF_ALU | BPF_SUB | BPF_K, R3, 0, 0, low);
		emit_alu_imm(code, BPF_SUB, R3, end - low);
		emit_alu_imm(code, BPF_RSH, R3, 63);
		emit_alu_imm(code, BPF_MUL, R3, entered[low] ^ usual);
		emit_alu(code, BPF_XOR, R2, R3);
	}
}

/* Steps the state in r4 through @len bytes at r5, or up to a NUL. */
static void scan_chunk(struct bpf_code *code, const struct automaton *automaton, u32 len,
		       bpf_label at_nul)
{
	bpf_label next_byte = bpf_code_label(code);

	emit_mov_imm(code, R0, len);
	bpf_code_bind(code, next_byte);
	emit_load(code, 1, R1, R5, 0);
	emit_jump_imm(code, BPF_JEQ, R1, 0, at_nul);
	look_up_byte(code, automaton->entered);
	emit_mov(code, R3, R4);
	emit_alu_imm(code, BPF_AND, R3, automaton->stars);
	emit_alu_imm(code, BPF_LSH, R4, 1);
	emit_alu(code, BPF_AND, R4, R2);
	emit_alu(code, BPF_OR, R4, R3);
	emit_alu_imm(code, BPF_ADD, R5, 1);
	emit_alu_imm(code, BPF_SUB, R0, 1);
	emit_jump_imm(code, BPF_JNE, R0, 0, next_byte);
}

static void run_automaton(struct gen *g, const struct node *text, const struct automaton *automaton,
			  bpf_label otherwise)
{
	struct bpf_code *code = g->code;
	u32 with_nul = MIN(node_max_text_len(text), EXPR_BPF_SCAN_MAX) + 1;
	u32 chunk = MIN(with_nul, CHUNK_BYTES), accepted = 1 << automaton->nr_elements;
	bpf_label next_chunk = bpf_code_label(code), decided = bpf_code_label(code);
	s16 state = bpf_code_stack(code, 8), chunks_left = bpf_code_stack(code, 8);
	s16 buffer = gen_text_buffer(g, chunk);
	struct window window = gen_window(g, text, 0);

	emit_mov_imm(code, R4, 1);
	emit_mov_imm(code, R0, howmany(with_nul, chunk));
	bpf_code_bind(code, next_chunk);
	emit_store(code, 8, FP, state, R4);
	emit_store(code, 8, FP, chunks_left, R0);
	gen_read_text(g, window, FP, buffer, chunk);
	emit_load(code, 8, R4, FP, state);
	emit_address(code, R5, FP, buffer);
	scan_chunk(code, automaton, chunk, decided);

	gen_advance(g, window, chunk);
	emit_load(code, 8, R0, FP, chunks_left);
	emit_alu_imm(code, BPF_SUB, R0, 1);
	emit_jump_imm(code, BPF_JNE, R0, 0, next_chunk);
	/* The text is longer than the verifier lets a loop be. Its start may decide the match. */
	emit_jump_imm(code, BPF_JEQ, R4, 0, decided);
	emit_alu_imm(code, BPF_AND, R4, accepted & automaton->stars);
	emit_jump_imm(code, BPF_JEQ, R4, 0, g->fault);

	bpf_code_bind(code, decided);
	emit_alu_imm(code, BPF_AND, R4, accepted);
	emit_jump_imm(code, BPF_JEQ, R4, 0, otherwise);
}

void gen_require_match(struct gen *g, const struct node *match, bpf_label otherwise)
{
	const struct node *text = match->args[0], *pattern = match->args[1];
	struct automaton automaton = {};

	if (pattern->kind != NODE_STRING) {
		gen_refuse(g, "the pattern after ~ is not in quotes");
		return;
	}
	read_pattern(&automaton, (struct glob){ pattern->text, strchr(pattern->text, 0),
						match->caret_negates });
	if (automaton.is_plain)
		gen_require_start(g, text, writer_text(&automaton.plain),
				  automaton.nr_elements + !automaton.ends_in_star, otherwise);
	else if (automaton.nr_elements <= ELEMENTS_MAX)
		run_automaton(g, text, &automaton, otherwise);
	else
		gen_refuse(g, "a pattern with wildcards has more than %d characters", ELEMENTS_MAX);
	writer_free(&automaton.plain);
}
