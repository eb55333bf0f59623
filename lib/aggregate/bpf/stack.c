// SPDX-License-Identifier: GPL-2.0-only
/*
 * Compiles the taking of a stack. A key holds only its 128-bit digest, and the addresses go up when
 * that is new. The kernel's own stack map would merge or drop stacks whose 32-bit hashes collide.
 */
#include "aggregate/bpf/raw.h"
#include "arch/call.h"

#define HALF_BYTES (PERF_MAX_STACK_DEPTH * sizeof(u64))
#define AT(member) ((s16)offsetof(struct draft, stack.member))

/* The digest's lanes, the word that goes into them, and a register to work in. */
enum { REG_LANE_0 = BPF_REG_4, REG_LANE_1, REG_WORD = BPF_REG_0, REG_SPARE = BPF_REG_1 };

static void emit_half(struct bpf_builder *builder, u64 flags, s16 bytes, bpf_label failed)
{
	struct bpf_code *code = &builder->code;
	u32 max_frames = builder->event->stack.max_frames ?: PERF_MAX_STACK_DEPTH;

	emit_address(code, BPF_REG_2, REG_DRAFT, AT(addresses));
	emit_load(code, 4, BPF_REG_1, REG_DRAFT, AT(kernel_bytes));
	emit_jump_imm(code, BPF_JGT, BPF_REG_1, HALF_BYTES, failed);
	emit_alu(code, BPF_ADD, BPF_REG_2, BPF_REG_1);
	emit_mov(code, BPF_REG_1, REG_CONTEXT);
	emit_mov_imm(code, BPF_REG_3, max_frames * sizeof(u64));
	emit_mov_imm(code, BPF_REG_4, flags);
	emit_call(code, BPF_FUNC_get_stack);
	emit_extend(code, BPF_REG_0, sizeof(int), true);
	emit_jump_imm(code, BPF_JSLT, BPF_REG_0, 0, failed);
	emit_store(code, 4, REG_DRAFT, bytes, BPF_REG_0);
}

static void emit_addresses_size(struct bpf_code *code, u8 reg, bpf_label failed)
{
	emit_load(code, 4, reg, REG_DRAFT, AT(kernel_bytes));
	emit_load(code, 4, REG_SPARE, REG_DRAFT, AT(user_bytes));
	emit_alu(code, BPF_ADD, reg, REG_SPARE);
	emit_jump_imm(code, BPF_JGT, reg, 2 * HALF_BYTES, failed);
}

static void emit_stir(struct bpf_code *code, u8 lane, u8 op, u64 multiplier, int shift)
{
	emit_alu(code, op, lane, REG_WORD);
	emit_mov_imm(code, REG_SPARE, multiplier);
	emit_alu(code, BPF_MUL, lane, REG_SPARE);
	emit_mov(code, REG_SPARE, lane);
	emit_alu_imm(code, BPF_RSH, REG_SPARE, shift);
	emit_alu(code, BPF_XOR, lane, REG_SPARE);
}

static void emit_digest_word(struct bpf_code *code)
{
	emit_stir(code, REG_LANE_0, BPF_XOR, UINT64_C(0xbf58476d1ce4e5b9), 31);
	emit_stir(code, REG_LANE_1, BPF_ADD, UINT64_C(0x94d049bb133111eb), 27);
}

/* For the task in r2: which process it is, which of its programs, and how much code that has mapped. */
static int emit_digest_space(struct bpf_builder *builder)
{
	static const struct {
		const char *pointer;
		enum kernel_struct type;
		const char *member;
	} marks[] = {
		{ NULL, KERNEL_TASK, "tgid" },
		{ "group_leader", KERNEL_TASK, "start_time" },
		{ NULL, KERNEL_TASK, "self_exec_id" },
		{ "mm", KERNEL_MM, "exec_vm" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(marks); i++) {
		emit_mov(&builder->code, REG_WORD, BPF_REG_2);
		if ((marks[i].pointer &&
		     bpf_emit_member(builder, REG_WORD, KERNEL_TASK, marks[i].pointer)) ||
		    bpf_emit_member(builder, REG_WORD, marks[i].type, marks[i].member))
			return -ENOENT;
		emit_digest_word(&builder->code);
	}
	return 0;
}

static int emit_digest(struct bpf_builder *builder, bpf_label failed)
{
	const struct stack_request *request = &builder->event->stack;
	const u8 size = BPF_REG_2, done = BPF_REG_3;
	struct bpf_code *code = &builder->code;
	bpf_label next = bpf_code_label(code), end = bpf_code_label(code);
	int ret = 0;

	if (request->user) {
		emit_call(code, BPF_FUNC_get_current_task_btf);
		emit_mov(code, BPF_REG_2, BPF_REG_0);
	}
	emit_load(code, 8, REG_LANE_0, REG_DRAFT, AT(kernel_bytes));
	emit_mov_imm(code, REG_LANE_1, request->max_frames + 1);
	if (request->user)
		ret = emit_digest_space(builder);

	emit_addresses_size(code, size, failed);
	emit_mov_imm(code, done, 0);
	bpf_code_bind(code, next);
	/* The verifier of Linux 6.1 does not see that the bound on the size ends the loop. */
	emit_jump_imm(code, BPF_JGE, done, 2 * HALF_BYTES, end);
	emit_jump(code, BPF_JGE, done, size, end);
	emit_mov(code, REG_WORD, REG_DRAFT);
	emit_alu(code, BPF_ADD, REG_WORD, done);
	emit_load(code, 8, REG_WORD, REG_WORD, AT(addresses));
	emit_digest_word(code);
	emit_alu_imm(code, BPF_ADD, done, sizeof(u64));
	emit_goto(code, next);
	bpf_code_bind(code, end);
	emit_store(code, 8, REG_DRAFT, AT(digest.lanes[0]), REG_LANE_0);
	emit_store(code, 8, REG_DRAFT, AT(digest.lanes[1]), REG_LANE_1);
	return ret;
}

static int emit_draft_stack(struct bpf_builder *builder, bpf_label no_draft, bpf_label failed)
{
	bpf_emit_take_draft(builder, no_draft);
	emit_store_imm(&builder->code, 8, REG_DRAFT, AT(kernel_bytes), 0);
	if (bpf_takes_kernel_stack(builder->event))
		emit_half(builder, 0, AT(kernel_bytes), failed);
	if (builder->event->stack.user)
		emit_half(builder, BPF_F_USER_STACK, AT(user_bytes), failed);
	/* At a return instruction, the frame pointer is the caller's already. */
	if (builder->event->kind == EVENT_URETPROBE && builder->event->stack.user)
		emit_copy(&builder->code, REG_DRAFT, AT(addresses[0]), BPF_REG_10,
			  builder->gate.caller, sizeof(u64));
	return emit_digest(builder, failed);
}

/* At a function's entry, no frame holds its return address yet. */
static void emit_return_address(struct bpf_code *code, s16 place)
{
	emit_load(code, 8, BPF_REG_3, REG_CONTEXT, arch_pt_regs_link);
	if (!ARCH_CALL_PUSHES_BYTES) {
		emit_store(code, 8, BPF_REG_10, place, BPF_REG_3);
		return;
	}
	/* A failure leaves zeroes, which are in no mapping. */
	emit_address(code, BPF_REG_1, BPF_REG_10, place);
	emit_mov_imm(code, BPF_REG_2, sizeof(u64));
	emit_call(code, BPF_FUNC_probe_read_user);
}

/* Two addresses need no draft to be digested, and a cell that exists shows that they were sent. */
static int emit_draft_caller(struct bpf_builder *builder, s16 digest, bpf_label no_draft)
{
	struct bpf_code *code = &builder->code;
	s16 caller = bpf_code_stack(code, sizeof(u64));
	int ret;

	emit_return_address(code, caller);
	emit_call(code, BPF_FUNC_get_current_task_btf);
	emit_mov(code, BPF_REG_2, BPF_REG_0);
	emit_mov_imm(code, REG_LANE_0, 0);
	emit_mov_imm(code, REG_LANE_1, 0);
	emit_load(code, 8, REG_WORD, REG_CONTEXT, arch_pt_regs_pc);
	emit_digest_word(code);
	ret = emit_digest_space(builder);
	emit_load(code, 8, REG_WORD, BPF_REG_10, caller);
	emit_digest_word(code);
	emit_store(code, 8, BPF_REG_10, digest, REG_LANE_0);
	emit_store(code, 8, BPF_REG_10, digest + sizeof(u64), REG_LANE_1);
	bpf_emit_add_to_known_cell(builder);

	bpf_emit_take_draft(builder, no_draft);
	emit_copy(code, REG_DRAFT, AT(digest), BPF_REG_10, digest, sizeof(struct stack_digest));
	emit_store_imm(code, 4, REG_DRAFT, AT(kernel_bytes), 0);
	emit_store_imm(code, 4, REG_DRAFT, AT(user_bytes), 2 * sizeof(u64));
	emit_copy(code, REG_DRAFT, AT(addresses[0]), REG_CONTEXT, arch_pt_regs_pc, sizeof(u64));
	emit_copy(code, REG_DRAFT, AT(addresses[1]), BPF_REG_10, caller, sizeof(u64));
	return ret;
}

static void emit_sent_and_digest(struct bpf_builder *builder)
{
	bpf_emit_choose_map(builder, builder->setting->maps->sent);
	emit_address(&builder->code, BPF_REG_2, REG_DRAFT, AT(digest));
}

/* Notes the digest first, so that a full map cannot make every hit send. */
static void emit_send_if_new(struct bpf_builder *builder, unsigned int rule, bpf_label full,
			     bpf_label unsent)
{
	struct bpf_code *code = &builder->code;
	bpf_label sent = bpf_code_label(code);

	emit_sent_and_digest(builder);
	emit_call(code, BPF_FUNC_map_lookup_elem);
	emit_jump_imm(code, BPF_JNE, BPF_REG_0, 0, sent);
	emit_sent_and_digest(builder);
	emit_mov(code, BPF_REG_3, BPF_REG_2);
	emit_mov_imm(code, BPF_REG_4, BPF_NOEXIST);
	emit_call(code, BPF_FUNC_map_update_elem);
	emit_extend(code, BPF_REG_0, sizeof(int), true);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, -E2BIG, full);

	emit_addresses_size(code, BPF_REG_5, unsent);
	emit_alu_imm(code, BPF_ADD, BPF_REG_5, offsetof(struct stack_message, addresses));
	bpf_emit_send(builder, MESSAGE_STACK, rule);
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, sent);
	emit_sent_and_digest(builder);
	emit_call(code, BPF_FUNC_map_delete_elem);
	emit_goto(code, unsent);
	bpf_code_bind(code, sent);
}

static void emit_failure(struct bpf_code *code, bpf_label label, s16 digest,
			 enum digest_failure failure, bpf_label next)
{
	bpf_code_bind(code, label);
	emit_store_imm(code, 8, BPF_REG_10, digest, failure);
	emit_store_imm(code, 8, BPF_REG_10, digest + sizeof(u64), 0);
	emit_goto(code, next);
}

int bpf_emit_stack(struct bpf_builder *builder, unsigned int rule, s16 digest, struct error *err)
{
	const struct stack_request *request = &builder->event->stack;
	struct bpf_code *code = &builder->code;
	bpf_label no_draft = bpf_code_label(code), failed = bpf_code_label(code);
	bpf_label full = bpf_code_label(code), unsent = bpf_code_label(code);
	bpf_label finish = bpf_code_label(code), end = bpf_code_label(code);

	emit_zero(code, BPF_REG_10, digest, sizeof(struct stack_digest));
	if (!event_has_stack(builder->event))
		return 0;
	if (request->user == UNWIND_DWARF)
		return error_system(err, -EOPNOTSUPP,
				    "DWARF stacks are unwound in user space; --user-callchain=fp "
				    "goes by frame pointers");
	if (request->user == UNWIND_CALLER ? emit_draft_caller(builder, digest, no_draft) :
					     emit_draft_stack(builder, no_draft, failed))
		return error_system(err, -EOPNOTSUPP, "user stacks need the kernel's BTF");
	emit_send_if_new(builder, rule, full, unsent);
	emit_copy(code, BPF_REG_10, digest, REG_DRAFT, AT(digest), sizeof(struct stack_digest));
	emit_goto(code, finish);

	emit_failure(code, failed, digest, DIGEST_MISSED, finish);
	emit_failure(code, full, digest, DIGEST_OVERFLOWED, finish);
	emit_failure(code, unsent, digest, DIGEST_UNSENT, finish);
	emit_failure(code, no_draft, digest, DIGEST_MISSED, end);
	bpf_code_bind(code, finish);
	bpf_emit_return_draft(builder);
	bpf_code_bind(code, end);
	return 0;
}
