/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The generator of a plan's programs. A program has three stages:
 *
 *   target.c  whether the hit belongs to the target
 *   cell.c    for its rule: the filter, then a cell of one hit, built on the stack
 *   update.c  adds that cell to the maps
 *
 * A plan that pairs has the steps of pairing.h around the last two, and program.c puts all together.
 *
 * Fixed logic is C, in the routines of bpf/plan.bpf.c. What is generated is expressions, the branches
 * between them, and the path of a hit that needs no helper, which is unrolled for the plan's layout.
 *
 * The files are declared below in order, and each calls only those before it.
 */
#pragma once

#include "bpf/bpf_btf.h"
#include "aggregate/bpf/maps.h"
#include "probe/probe_gate.h"
#include "expr/expr_bpf.h"
#include "aggregate/pairing.h"

/* The kernel puts a pointer over the common fields of the record that a program sees. */
#define COMMON_FIELDS_BYTES 8

/* The registers that survive calls. */
enum {
	REG_CONTEXT = BPF_REG_6,
	REG_CACHE = BPF_REG_7, /* this CPU's struct bpf_cache in the set being filled */
	REG_SLOT = BPF_REG_8,
	REG_SCRATCH = REG_SLOT, /* the two are never needed at once */
	REG_SET = BPF_REG_9,
};

/* What every program of an engine works with. */
struct bpf_setting {
	const struct target *target;
	struct machine *machine;
	struct bpf_maps *maps; /* NULL for programs that only announce stacks */
	int rings;	       /* their UPLINK_MAP(), */
	size_t ring_bytes;     /* and the size of each ring */
	struct bpf_btf *types;
	const struct bpf_object *routines;
	/* What the kind of target needs. */
	struct bpf_members *members;
	int cgroups;
	bool foreign_pids; /* kscope's ids for tasks are not the kernel's */
};

struct raw_hook;

#define START_AT(member) ((s16)offsetof(struct kernel_start, member))

/* Where a pairing program keeps things on its stack. */
struct pair_frame {
	s16 variables;
	s16 start;   /* the hit as a struct kernel_start, up to its `hit` */
	s16 now;     /* the time in that */
	s16 scratch; /* a pointer */
};

struct bpf_builder {
	struct bpf_code code;
	const struct bpf_setting *setting;
	const struct raw_hook *raw; /* NULL for a program that goes through a perf event */
	const struct event *event;  /* whose variables are being read */

	bool many_rules;
	struct plan_constants constants;
	unsigned int live; /* a mask of the registers that a routine must preserve */

	s16 key, value;	  /* the cell on the stack */
	s16 number, sign; /* for its bucket; the sign is 0 or -1 */
	s16 ids; /* of the current task, if the target's test has put them on the stack; else 0 */
	struct gate_slots gate;
	struct pair_frame pair;
	bpf_label update, faulted, done;
};

/* Where on the stack the variable is. The key is also that of the hash map. */
static inline s16 pair_variable_at(const struct bpf_builder *builder, enum pair_variable variable)
{
	return builder->pair.variables + variable * sizeof(u64);
}

/* builder.c */
void bpf_builder_init(struct bpf_builder *builder, const struct bpf_setting *setting,
		      const struct raw_hook *raw, const struct event *event);
void bpf_builder_free(struct bpf_builder *builder);
/* After the last instruction. */
int bpf_builder_finish(struct bpf_builder *builder, struct error *err);
/* With its arguments in r1 to r5. Leaves its result in r0. */
void bpf_emit_routine(struct bpf_builder *builder, const char *name);
/* Leaves in r0 what bpf_get_current_pid_tgid() gives. */
void bpf_emit_task_ids(struct bpf_builder *builder);
/* Loads a member of the structure that @reg points to into @reg. */
int bpf_emit_member(struct bpf_builder *builder, u8 reg, enum kernel_struct type, const char *path);
/* Add one to a counter in struct bpf_cache, through r1. The second then goes to `done`. */
void bpf_emit_count(struct bpf_builder *builder, s16 counter);
void bpf_emit_loss(struct bpf_builder *builder, s16 counter);

/* locate.c, on raw.h */
/* For struct expr_bpf, with the builder as its context. */
int bpf_locate(const struct expr_bpf *gen, const struct expr_var *var, u32 index,
	       struct bpf_place *place, struct error *err);

static inline struct expr_bpf bpf_generator(struct bpf_builder *builder)
{
	return (struct expr_bpf){ &builder->code, builder->faulted, bpf_locate, builder };
}

/* target.c */
/* Fills in the rest of a @setting that has its target and machine. */
int bpf_target_open(struct bpf_setting *setting, struct error *err);
/* Also after that has failed, or if it was never called and `cgroups` is -1. */
void bpf_target_close(struct bpf_setting *setting);
/* Leaves in r1 whether the thread in the low half of r0 is one of a task target's. */
void bpf_emit_membership(struct bpf_builder *builder);
/* Falls through on one of @cpus. */
void bpf_emit_cpu_test(struct bpf_builder *builder, const struct perf_cpu_map *cpus);
/* Falls through for a hit that belongs to the target. */
int bpf_emit_target_test(struct bpf_builder *builder, struct error *err);

/* cell.c */
/* Falls through if the event's filter passes. */
int bpf_emit_filter(struct bpf_builder *builder, struct error *err);
/* Falls through with the cell filled, or else goes to `faulted`. */
int bpf_emit_cell(struct bpf_builder *builder, unsigned int index, bool with_labels,
		  struct error *err);
int bpf_emit_labels(struct bpf_builder *builder, unsigned int index, struct error *err);
/* Labels can wait until a cell is created, unless a fault in one has to void every hit. */
bool bpf_labels_can_wait(const struct bpf_builder *builder, unsigned int index);

/* update.c */
/* Adds the cell to the maps, and goes to `done`. With @late_labels, a new one gets rule @index's. */
int bpf_emit_add_cell(struct bpf_builder *builder, unsigned int index, bool late_labels,
		      struct error *err);
/* A short cut before that, which falls through unless the map has the cell already. */
void bpf_emit_add_to_known_cell(struct bpf_builder *builder);

/* stack.c */
/* Puts a struct stack_digest on the stack at @digest. */
int bpf_emit_stack(struct bpf_builder *builder, unsigned int rule, s16 digest, struct error *err);
/* Sends the user stack, for perf's sample of the hit. */
int bpf_emit_announcement(struct bpf_builder *builder, bool repeats, struct error *err);
