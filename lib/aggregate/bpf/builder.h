/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the parts of the program generator share. A program has three stages:
 *
 *   bpf_program.c  whether the hit belongs to the target, and to which rule
 *   bpf_rule.c     for each rule: its filter, then a cell of one hit, built on the stack
 *   bpf_update.c   adds that cell to the maps
 *
 * A plan that pairs has the steps of bpf_pairing.h around the last two.
 */
#pragma once

#include "bpf/bpf_btf.h"
#include "aggregate/bpf/maps.h"
#include "probe/probe_gate.h"
#include "expr/expr_bpf.h"
#include "target/target.h"

/* The kernel puts a pointer over the common fields of the record that a program sees. */
#define COMMON_FIELDS_BYTES 8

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
	bool foreign_pids;    /* kscope's ids for tasks are not the kernel's */
};

struct raw_hook;

/* Where a pairing program keeps things on its stack. */
struct pair_frame {
	s16 variables;
	s16 start; /* the hit as a struct kernel_start, up to its `hit` */
	s16 now;   /* the time in that */
	s16 draft; /* a pointer */
};

struct bpf_builder {
	struct bpf_code code;
	const struct bpf_setting *setting;
	const struct raw_hook *raw; /* NULL for a program that goes through a perf event */
	const struct event *event;  /* whose variables are being read */

	bool many_rules;

	s16 key, value;	  /* the cell on the stack */
	s16 number, sign; /* for its bucket; the sign is 0 or -1 */
	s16 ids; /* of the current task, if the target's test has put them on the stack; else 0 */
	struct gate_slots gate;
	struct pair_frame pair;
	bpf_label update, faulted, done;
};

void bpf_builder_init(struct bpf_builder *builder, const struct bpf_setting *setting,
		      const struct raw_hook *raw, const struct event *event);
void bpf_builder_free(struct bpf_builder *builder);

/* Falls through if the event's filter passes. */
int bpf_emit_filter(struct bpf_builder *builder, struct error *err);
/* Falls through with the cell filled, or else goes to `faulted`. */
int bpf_emit_cell(struct bpf_builder *builder, unsigned int index, bool with_labels,
		  struct error *err);
/* Both of these: goes to `update`, or else to `faulted` or `done`. */
int bpf_emit_rule(struct bpf_builder *builder, unsigned int index, bool with_labels,
		  struct error *err);
int bpf_emit_labels(struct bpf_builder *builder, unsigned int index, struct error *err);
/* Labels can wait until a cell is created, unless a fault in one has to void every hit. */
bool bpf_labels_can_wait(const struct bpf_builder *builder, unsigned int index);

void bpf_reserve_pair_frame(struct bpf_builder *builder);
/* Runs the filter and all the pairing rules of the event of rule @first, and goes to `done`. */
int bpf_emit_pairing(struct bpf_builder *builder, unsigned int first, struct error *err);
/* Drops the start of the task that is the raw tracepoint's first argument, and goes to `done`. */
int bpf_emit_thread_end(struct bpf_builder *builder, bool spares_marks);

/* Leaves in r0 what bpf_get_current_pid_tgid() gives. */
void bpf_emit_task_ids(struct bpf_builder *builder);
/* Leaves in r1 whether the thread in the low half of r0 is one of a task target's. */
void bpf_emit_membership(struct bpf_builder *builder);
/* Falls through on one of @cpus. */
void bpf_emit_cpu_test(struct bpf_builder *builder, const struct perf_cpu_map *cpus);
/* Falls through for a hit that belongs to the target. */
int bpf_emit_target_test(struct bpf_builder *builder, struct error *err);

/* Adds the cell to the maps, and goes to `done`. With @late_labels, a new one gets rule @index's. */
int bpf_emit_add_cell(struct bpf_builder *builder, unsigned int index, bool late_labels,
		      struct error *err);
/* A short cut before that, which falls through unless the map has the cell already. */
void bpf_emit_add_to_known_cell(struct bpf_builder *builder);
/* Add one to a counter in struct bpf_cache, through r1. The second then goes to `done`. */
void bpf_emit_count(struct bpf_builder *builder, s16 counter);
void bpf_emit_loss(struct bpf_builder *builder, s16 counter);
/* Leaves in r1 the one of @maps that belongs to the set being filled. */
void bpf_emit_choose_map(struct bpf_builder *builder, const int maps[BPF_NR_SETS]);

/* Points REG_DRAFT at a struct draft, which every path must then return. */
void bpf_emit_take_draft(struct bpf_builder *builder, bpf_label none);
void bpf_emit_return_draft(struct bpf_builder *builder);
/* Sends as many bytes of the draft's message as r5 says. Leaves 0 in r0 if the ring took them. */
void bpf_emit_send(struct bpf_builder *builder, enum message_kind kind, unsigned int rule);

/* Puts a struct stack_digest on the stack at @digest. */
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
