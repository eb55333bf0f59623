// SPDX-License-Identifier: GPL-2.0-only
/* Compiles a gate. It does what probe_gate.c does, but sets no call aside. */
#include "probe/probe_gate_private.h"

#include <bpf/bpf.h>

#include "probe/probe_private.h"
#include "expr/bpf_code.h"

/* A program gets only registers, and these bits of an address are the same in every process. */
#define PAGE_OFFSET_MASK 0xfff

enum { ENTERS = 1, TURNS = 2, EXITS = 4, OWN = 8, RESUMED = 16 };
enum { REG_STEPS = BPF_REG_7, REG_KEPT };

/* On the program's stack. */
struct gate_frame {
	struct call_key key; /* `function` tells the programs apart, and `aside` is 1 for a turn */
	struct gate_call {
		u64 return_address, registers;
	} call;
	u64 stack_end;
};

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
	return (site->enters ? ENTERS : 0) | (site->exit ? EXITS : 0) |
	       (site->exit == EXIT_OWN ? OWN : 0) | (site->exit == EXIT_RESUMED ? RESUMED : 0);
}

static bool sites_can_be_told_apart(const struct probe_sites *sites)
{
	__autofree const struct probe_site **seen = xcalloc(PAGE_OFFSET_MASK + 1, sizeof(*seen));

	vec_for_each(site, &sites->sites) {
		const struct probe_site **other = &seen[site->file_offset & PAGE_OFFSET_MASK];

		if (*other && (steps_of(*other) != steps_of(site) || (*other)->turn.truth ||
			       site->turn.truth))
			return false;
		*other = site;
	}
	return true;
}

/* Adds TURNS to the steps if the jump is taken. */
static void emit_turn_test(const struct emitter *emitter, const struct jump_condition *condition)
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
	emit_alu_imm(code, BPF_MUL, BPF_REG_3, TURNS);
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
		if (site->turn.truth)
			emit_turn_test(emitter, &site->turn);
		emit_goto(code, found);
		bpf_code_bind(code, next);
	}
	emit_goto(code, emitter->done);
	bpf_code_bind(code, found);
}

static void emit_unless(const struct emitter *emitter, int step, bpf_label label)
{
	emit_mov(emitter->code, BPF_REG_1, REG_STEPS);
	emit_alu_imm(emitter->code, BPF_AND, BPF_REG_1, step);
	emit_jump_imm(emitter->code, BPF_JEQ, BPF_REG_1, 0, label);
}

static void emit_map_call(const struct emitter *emitter, enum bpf_func_id helper)
{
	emit_map_fd(emitter->code, BPF_REG_1, emitter->gate->calls_map);
	emit_address(emitter->code, BPF_REG_2, BPF_REG_10, AT(emitter, key));
	emit_address(emitter->code, BPF_REG_3, BPF_REG_10, AT(emitter, call));
	emit_mov_imm(emitter->code, BPF_REG_4, BPF_ANY);
	emit_call(emitter->code, helper);
}

/* Every program of the event sees the same hits, so the first counts for all. */
static void emit_count(const struct emitter *emitter, size_t offset)
{
	if (emitter->gate->nr_programs)
		return;
	emit_map_value(emitter->code, BPF_REG_1, emitter->gate->counts_map, offset);
	emit_mov_imm(emitter->code, BPF_REG_2, 1);
	emit_atomic_add(emitter->code, 8, BPF_REG_1, 0, BPF_REG_2);
}

static void emit_turns(const struct emitter *emitter)
{
	struct bpf_code *code = emitter->code;
	bpf_label entered = bpf_code_label(code), turned = bpf_code_label(code);

	emit_store_imm(code, 8, BPF_REG_10, AT(emitter, key.aside), 1);
	emit_unless(emitter, ENTERS, entered);
	emit_map_call(emitter, BPF_FUNC_map_delete_elem);
	emit_extend(code, BPF_REG_0, sizeof(int), true);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, entered);
	emit_alu_imm(code, BPF_AND, REG_STEPS, ~ENTERS);
	bpf_code_bind(code, entered);
	emit_unless(emitter, TURNS, turned);
	emit_map_call(emitter, BPF_FUNC_map_update_elem);
	bpf_code_bind(code, turned);
	emit_store_imm(code, 8, BPF_REG_10, AT(emitter, key.aside), 0);
}

/* From the address in r3. */
static void emit_read_word(struct bpf_code *code, s16 place)
{
	emit_address(code, BPF_REG_1, BPF_REG_10, place);
	emit_mov_imm(code, BPF_REG_2, sizeof(u64));
	emit_call(code, BPF_FUNC_probe_read_user);
}

/* Leaves in REG_KEPT the stack pointer that the call began with. */
static void emit_return_address(const struct emitter *emitter)
{
	struct bpf_code *code = emitter->code;
	bpf_label in_callee = bpf_code_label(code);

	emit_load(code, 8, REG_KEPT, emitter->context, arch_pt_regs_sp);
	if (!ARCH_CALL_PUSHES_BYTES) {
		emit_load(code, 8, BPF_REG_1, emitter->context, arch_pt_regs_link);
		emit_store(code, 8, BPF_REG_10, AT(emitter, call.return_address), BPF_REG_1);
		return;
	}
	emit_unless(emitter, RESUMED, in_callee);
	emit_alu_imm(code, BPF_SUB, REG_KEPT, ARCH_CALL_PUSHES_BYTES);
	bpf_code_bind(code, in_callee);
	emit_mov(code, BPF_REG_3, REG_KEPT);
	emit_read_word(code, AT(emitter, call.return_address));
}

static void emit_place(const struct emitter *emitter)
{
	struct bpf_code *code = emitter->code;

	emit_return_address(emitter);
	if (emitter->gate->function.goroutine) {
		emit_load(code, 8, BPF_REG_3, emitter->context, arch_goroutine.pt_regs_offset);
		emit_store(code, 8, BPF_REG_10, AT(emitter, key.goroutine), BPF_REG_3);
		emit_alu_imm(code, BPF_ADD, BPF_REG_3, GO_STACK_END_OFFSET);
		emit_read_word(code, AT(emitter, stack_end));
		emit_load(code, 8, BPF_REG_1, BPF_REG_10, AT(emitter, stack_end));
		emit_alu(code, BPF_SUB, REG_KEPT, BPF_REG_1);
		emit_store(code, 8, BPF_REG_10, AT(emitter, key.frame), REG_KEPT);
		return;
	}
	emit_store(code, 8, BPF_REG_10, AT(emitter, key.frame), REG_KEPT);
	emit_mov_imm(code, BPF_REG_1, 0);
	emit_mov_imm(code, BPF_REG_2, CALL_DIGEST_FACTOR);
	for (size_t i = 0; i < ARCH_NR_PRESERVED; i++) {
		emit_load(code, 8, BPF_REG_3, emitter->context, arch_preserved[i].pt_regs_offset);
		emit_alu(code, BPF_ADD, BPF_REG_1, BPF_REG_3);
		emit_alu(code, BPF_MUL, BPF_REG_1, BPF_REG_2);
	}
	emit_store(code, 8, BPF_REG_10, AT(emitter, call.registers), BPF_REG_1);
}

static void emit_leave(const struct emitter *emitter)
{
	struct bpf_code *code = emitter->code;
	bpf_label unmatched = bpf_code_label(code), matched = bpf_code_label(code);

	emit_map_call(emitter, BPF_FUNC_map_lookup_elem);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, unmatched);
	emit_load(code, 8, BPF_REG_1, BPF_REG_0, offsetof(struct gate_call, return_address));
	emit_load(code, 8, BPF_REG_2, BPF_REG_10, AT(emitter, call.return_address));
	emit_jump(code, BPF_JNE, BPF_REG_1, BPF_REG_2, unmatched);
	emit_load(code, 8, REG_KEPT, BPF_REG_0, offsetof(struct gate_call, registers));
	emit_map_call(emitter, BPF_FUNC_map_delete_elem);
	emit_jump_imm(code, BPF_JSET, REG_STEPS, OWN, matched);
	emit_load(code, 8, BPF_REG_1, BPF_REG_10, AT(emitter, call.registers));
	emit_jump(code, BPF_JEQ, BPF_REG_1, REG_KEPT, matched);
	emit_count(emitter, offsetof(struct gate_counts, doubted));
	emit_goto(code, emitter->done);

	bpf_code_bind(code, matched);
	emit_count(emitter, offsetof(struct gate_counts, returned));
	emit_mov_imm(code, REG_STEPS, OWN);
	bpf_code_bind(code, unmatched);
	emit_unless(emitter, OWN, emitter->done);
}

static void emit_gate(const struct emitter *emitter)
{
	struct bpf_code *code = emitter->code;
	bpf_label entered = bpf_code_label(code);

	emit_find_site(emitter);
	emit_call(code, BPF_FUNC_get_current_pid_tgid);
	emit_alu_imm(code, BPF_RSH, BPF_REG_0, 32);
	emit_store(code, 4, BPF_REG_10, AT(emitter, key.pid), BPF_REG_0);
	emit_store_imm(code, 4, BPF_REG_10, AT(emitter, key.function), emitter->gate->nr_programs);
	emit_load(code, 8, BPF_REG_1, emitter->context, arch_pt_regs_sp);
	emit_store(code, 8, BPF_REG_10, AT(emitter, key.frame), BPF_REG_1);
	if (emitter->gate->has_turns)
		emit_turns(emitter);
	if (emitter->gate->function.returns || emitter->gate->tells_frames)
		emit_place(emitter);
	if (!emitter->gate->function.returns) {
		emit_unless(emitter, ENTERS, emitter->done);
		return;
	}
	emit_unless(emitter, ENTERS, entered);
	emit_map_call(emitter, BPF_FUNC_map_update_elem);
	emit_count(emitter, offsetof(struct gate_counts, entered));
	bpf_code_bind(code, entered);
	emit_unless(emitter, EXITS, emitter->done);
	emit_leave(emitter);
}

static int create_maps(struct probe_gate *gate, struct error *err)
{
	gate->calls_map =
		bpf_map_create(BPF_MAP_TYPE_LRU_HASH, "kscope_calls", sizeof(struct call_key),
			       sizeof(struct gate_call), GATE_MAX_CALLS, NULL);
	if (gate->calls_map >= 0)
		gate->counts_map = bpf_map_create(BPF_MAP_TYPE_ARRAY, "kscope_gate", sizeof(u32),
						  sizeof(struct gate_counts), 1, NULL);
	return gate->counts_map < 0 ? error_system(err, -errno, "cannot create a BPF map: %m") : 0;
}

int probe_gate_emit(const struct event *event, struct bpf_code *code, u8 context_reg,
		    unsigned int done, struct gate_slots *slots, struct error *err)
{
	struct probe_gate *gate = event->probe ? event->probe->gate : NULL;
	struct emitter emitter = { gate, code, context_reg, .done = done };

	if (!gate)
		return 0;
	emitter.frame = bpf_code_stack(code, sizeof(struct gate_frame));
	emit_zero(code, BPF_REG_10, emitter.frame, sizeof(struct gate_frame));
	*slots = (struct gate_slots){ AT(&emitter, call.return_address), AT(&emitter, key.frame),
				      AT(&emitter, key.goroutine) };
	if (!probe_gate_drops(event)) {
		emit_mov_imm(code, REG_STEPS, 0);
		if (gate->tells_frames || event->stack.user)
			emit_place(&emitter);
		return 0;
	}
	if (!sites_can_be_told_apart(gate->sites))
		return error_system(err, -EOPNOTSUPP,
				    "two of its breakpoints lie at the same offset in a page, by "
				    "which a BPF program tells them apart");
	if (gate->counts_map < 0 && create_maps(gate, err) < 0)
		return -EOPNOTSUPP;
	emit_gate(&emitter);
	gate->nr_programs++;
	return 0;
}

void probe_gate_add_bpf_counts(const struct probe_gate *gate, struct gate_counts *counts)
{
	struct gate_counts counted;

	if (gate->counts_map < 0 || bpf_map_lookup_elem(gate->counts_map, &(u32){ 0 }, &counted))
		return;
	counts->entered += counted.entered;
	counts->returned += counted.returned;
	counts->doubted += counted.doubted;
}
