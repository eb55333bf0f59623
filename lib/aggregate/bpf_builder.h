/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the parts of the program generator share. A program has three stages:
 *
 *   bpf_program.c  whether the hit belongs to the target, and to which rule
 *   bpf_rule.c     for each rule: its filter, then a cell of one hit, built on the stack
 *   bpf_update.c   adds that cell to the maps
 */
#pragma once

#include "aggregate/bpf_btf.h"
#include "aggregate/bpf_maps.h"
#include "expr/expr_bpf.h"
#include "target/target.h"

/* The registers that survive calls. */
enum {
	REG_CONTEXT = BPF_REG_6,
	REG_CACHE = BPF_REG_7, /* this CPU's struct bpf_cache in the set being filled */
	REG_SLOT = BPF_REG_8,
	REG_DRAFT = REG_SLOT, /* the two are never needed at once */
	REG_SET = BPF_REG_9,
};

/* What every program of an engine works with. */
struct bpf_setting {
	const struct target *target;
	struct bpf_maps *maps;
	struct bpf_btf *types;
	int members, cgroups; /* the map that the kind of target needs */
	bool every_cpu;	      /* the target has all that are online */
	bool foreign_pids;    /* kscope's ids for tasks are not the kernel's */
};

struct raw_hook;

struct bpf_builder {
	struct bpf_code code;
	const struct bpf_setting *setting;
	const struct raw_hook *raw; /* NULL for a program that goes through a perf event */
	const struct event *event;  /* whose variables are being read */

	bool many_rules;

	s16 key, value;	  /* the cell on the stack */
	s16 number, sign; /* for its bucket; the sign is 0 or -1 */
	bpf_label update, faulted, done;
};

/* Fills the cell and goes to `update`, or else to `faulted` or `done`. */
int bpf_emit_rule(struct bpf_builder *builder, unsigned int index, bool with_labels,
		  struct error *err);
int bpf_emit_labels(struct bpf_builder *builder, unsigned int index, struct error *err);

/* Falls through on one of @cpus. */
void bpf_emit_cpu_test(struct bpf_builder *builder, const struct perf_cpu_map *cpus);
/* Falls through for a hit that belongs to the target. */
int bpf_emit_target_test(struct bpf_builder *builder, struct error *err);

/*
 * Both add the cell to the maps and go to `done`. The first falls through if there is none with its
 * key yet, and the second creates it. @cached says that no two runs of the program on one CPU can
 * overlap, which the cache relies on.
 */
void bpf_emit_update(struct bpf_builder *builder, bool cached, bpf_label found);
void bpf_emit_insert(struct bpf_builder *builder, bpf_label found);
/* Adds one to a counter in struct bpf_cache, and goes to `done`. */
void bpf_emit_loss(struct bpf_builder *builder, s16 counter);
/* Leaves in r1 the one of @maps that belongs to the set being filled. */
void bpf_emit_choose_map(struct bpf_builder *builder, const int maps[BPF_NR_SETS]);

/* Points REG_DRAFT at a struct draft, which every path must then return. */
void bpf_emit_take_draft(struct bpf_builder *builder, bpf_label none);
void bpf_emit_return_draft(struct bpf_builder *builder);
/* Sends as many bytes of the draft's message as r5 says. Leaves 0 in r0 if the ring took them. */
void bpf_emit_send(struct bpf_builder *builder, enum message_kind kind, unsigned int rule);

/* Puts a struct stack_digest on the stack at @digest, or counts the hit as lost. */
int bpf_emit_stack(struct bpf_builder *builder, unsigned int rule, s16 digest, struct error *err);

/* Loads a member of the structure that @reg points to into @reg. */
int bpf_emit_member(struct bpf_builder *builder, u8 reg, enum kernel_struct type, const char *path);

/* For struct expr_bpf, with the builder as its context. */
int bpf_locate(const struct expr_bpf *gen, const struct expr_var *var, u32 index,
	       struct bpf_place *place, struct error *err);

static inline struct expr_bpf bpf_generator(struct bpf_builder *builder)
{
	return (struct expr_bpf){ &builder->code, builder->faulted, bpf_locate, builder };
}
