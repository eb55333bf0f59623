// SPDX-License-Identifier: GPL-2.0-only
/* Compiles a gate: which breakpoint was hit, and then a routine of bpf/probe_gate.bpf.c. */
#include "probe/probe_gate_private.h"

#include <bpf/bpf.h>

#include "probe/probe_private.h"
#include "bpf/bpf_load.h"
#include "bpf/bpf_routine.h"
#include "probe_gate.skel.h"
#include "probe/open_calls.h"
#include "arch/call.h"

/* A program gets only registers, and these bits of an address are the same in every process. */
#define PAGE_OFFSET_MASK 0xfff

enum { REG_STEPS = BPF_REG_7 };

_Static_assert(GATE_NR_PRESERVED == ARCH_NR_PRESERVED, "the routines take them all");

DEFINE_CLEANUP(struct probe_gate_bpf *, probe_gate_bpf__destroy)

struct emitter {
	struct probe_gate *gate;
	struct bpf_code *code;
	u8 context;
	s16 frame;
	bpf_label done;
};

#define AT(emitter, member) ((s16)((emitter)->frame + offsetof(struct gate_frame, member)))

static int steps_of(const struct probe_site *site)
{
	return (site->enters ? GATE_ENTERS : 0) | (site->exit ? GATE_EXITS : 0) |
	       (site->exit == EXIT_OWN ? GATE_OWN : 0) |
	       (site->exit == EXIT_RESUMED ? GATE_RESUMED : 0);
}

static bool sites_can_be_told_apart(const struct probe_sites *sites)
{
	__autofree const struct probe_site **seen = xcalloc(PAGE_OFFSET_MASK + 1, sizeof(*seen));

	vec_for_each(site, &sites->sites) {
		const struct probe_site **other = &seen[site->file_offset & PAGE_OFFSET_MASK];

		if (*other && (steps_of(*other) != steps_of(site) || (*other)->loop_jump.truth ||
			       site->loop_jump.truth))
			return false;
		*other = site;
	}
	return true;
}

/* Adds GATE_TURNS to the steps if the jump is taken. */
static void emit_jump_test(const struct emitter *emitter, const struct jump_condition *condition)
{
	struct bpf_code *code = emitter->code;

	emit_load(code, 8, BPF_REG_2, emitter->context, condition->reg.pt_regs_offset);
	emit_mov_imm(code, BPF_REG_3, condition->truth);
	for (int i = 0; i < JUMP_NR_MASKS && condition->masks[i]; i++) {
		bpf_label clear = bpf_code_label(code);

		emit_mov_imm(code, BPF_REG_4, condition->masks[i]);
		emit_alu(code, BPF_AND, BPF_REG_4, BPF_REG_2);
		emit_jump_imm(code, BPF_JEQ, BPF_REG_4, 0, clear);
		emit_alu_imm(code, BPF_RSH, BPF_REG_3, 1 << i);
		bpf_code_bind(code, clear);
	}
	emit_alu_imm(code, BPF_AND, BPF_REG_3, 1);
	emit_alu_imm(code, BPF_MUL, BPF_REG_3, GATE_TURNS);
	emit_alu(code, BPF_OR, REG_STEPS, BPF_REG_3);
}

static void emit_find_site(const struct emitter *emitter)
{
	struct bpf_code *code = emitter->code;
	bpf_label found = bpf_code_label(code);

	emit_load(code, 8, BPF_REG_1, emitter->context, arch_pt_regs_pc);
	emit_alu_imm(code, BPF_AND, BPF_REG_1, PAGE_OFFSET_MASK);
	vec_for_each(site, &emitter->gate->sites->sites) {
		bpf_label next = bpf_code_label(code);

		emit_jump_imm(code, BPF_JNE, BPF_REG_1, site->file_offset & PAGE_OFFSET_MASK, next);
		emit_mov_imm(code, REG_STEPS, steps_of(site));
		if (site->loop_jump.truth)
			emit_jump_test(emitter, &site->loop_jump);
		emit_goto(code, found);
		bpf_code_bind(code, next);
	}
	emit_goto(code, emitter->done);
	bpf_code_bind(code, found);
}

static void emit_register(const struct emitter *emitter, s16 to, unsigned int pt_regs_offset)
{
	emit_copy(emitter->code, BPF_REG_10, to, emitter->context, pt_regs_offset, sizeof(u64));
}

/* Its third argument, if it has one, is in REG_STEPS. */
static int emit_routine(const struct emitter *emitter, const char *name, struct error *err)
{
	__cleanup(probe_gate_bpf__destroyp) struct probe_gate_bpf *routines =
		probe_gate_bpf__open();
	const struct probe_gate *gate = emitter->gate;
	const struct gate_constants constants = {
		.calls = gate->calls_map,
		.counts = gate->counts_map,
		.program = gate->nr_programs,
		.returns = gate->function.returns,
		.has_loop_jumps = gate->has_loop_jumps,
		.has_frames = gate->has_frames,
		.goroutine = gate->function.goroutine,
		.stack_end_offset = GO_STACK_END_OFFSET,
		.pushed_bytes = ARCH_CALL_PUSHES_BYTES,
	};
	struct bpf_code *code = emitter->code;
	u32 stack_bytes = code->stack_bytes;
	s16 regs = bpf_code_stack(code, sizeof(struct gate_registers));
	int ret = bpf_check_open(routines, err);

	if (ret)
		return ret;
	emit_register(emitter, regs + offsetof(struct gate_registers, sp), arch_pt_regs_sp);
	emit_register(emitter, regs + offsetof(struct gate_registers, link), arch_pt_regs_link);
	emit_register(emitter, regs + offsetof(struct gate_registers, goroutine),
		      arch_goroutine.pt_regs_offset);
	for (size_t i = 0; i < ARCH_NR_PRESERVED; i++)
		emit_register(emitter,
			      regs + offsetof(struct gate_registers, preserved) + i * sizeof(u64),
			      arch_preserved[i].pt_regs_offset);
	emit_address(code, BPF_REG_1, BPF_REG_10, emitter->frame);
	emit_address(code, BPF_REG_2, BPF_REG_10, regs);
	emit_mov(code, BPF_REG_3, REG_STEPS);
	bpf_routine_emit(code, routines->obj, name, &constants, 1U << emitter->context);
	code->stack_bytes = stack_bytes;
	return 0;
}

static int create_maps(struct probe_gate *gate, struct error *err)
{
	gate->calls_map =
		bpf_map_create(BPF_MAP_TYPE_LRU_HASH, "kscope_calls", sizeof(struct gate_key),
			       sizeof(struct gate_call), GATE_MAX_CALLS, NULL);
	if (gate->calls_map >= 0)
		gate->counts_map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "kscope_gate", sizeof(u32),
						  sizeof(struct gate_counts), 1, NULL);
	return gate->counts_map < 0 ? bpf_refused(err, -errno, "create a BPF map") : 0;
}

int probe_gate_emit(const struct event *event, struct bpf_code *code, u8 context_reg,
		    unsigned int done, struct gate_slots *slots, struct error *err)
{
	struct probe_gate *gate = event->probe ? event->probe->gate : NULL;
	struct emitter emitter = { gate, code, context_reg, .done = done };
	int ret;

	if (!gate)
		return 0;
	emitter.frame = bpf_code_stack(code, sizeof(struct gate_frame));
	emit_zero(code, BPF_REG_10, emitter.frame, sizeof(struct gate_frame));
	*slots = (struct gate_slots){ AT(&emitter, call.return_address), AT(&emitter, key.frame),
				      AT(&emitter, key.goroutine) };
	if (!probe_gate_drops(event)) {
		emit_mov_imm(code, REG_STEPS, 0);
		return gate->has_frames || event->stack.user ?
			       emit_routine(&emitter, "locate_call", err) :
			       0;
	}
	if (!sites_can_be_told_apart(gate->sites))
		return error_system(err, -EOPNOTSUPP,
				    "two of its breakpoints lie at the same offset in a page, by "
				    "which a BPF program tells them apart");
	if (gate->counts_map < 0 && create_maps(gate, err) < 0)
		return -EOPNOTSUPP;
	emit_find_site(&emitter);
	ret = emit_routine(&emitter, "pass_gate", err);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, done);
	gate->nr_programs++;
	return ret;
}
