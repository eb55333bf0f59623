// SPDX-License-Identifier: GPL-2.0-only
/* Does what TP_fast_assign() does for system calls and the scheduler, one field at a time. */
#include "aggregate/bpf/raw.h"

#include <traceevent/event-parse.h>

#include "arch/syscall_abi.h"

/* In the record of a single system call. */
#define FIRST_PARAMETER_OFFSET 16

enum { SYSCALL_REGS, SYSCALL_ID, SYSCALL_RESULT = SYSCALL_ID };
enum { SWITCH_PREEMPT, SWITCH_PREV, SWITCH_NEXT, SWITCH_PREV_STATE };

enum raw_source {
	FROM_ARGUMENT,
	FROM_TASK, /* `member` of the task that the argument points to */
	FROM_SWITCH_STATE,
	FROM_SAVED_NUMBER,
	FROM_ANY_PARAMETERS, /* an array, for calls of either width */
	FROM_NAMED_PARAMETER,
};

struct raw_field {
	const char *name; /* "*" for any other */
	enum raw_source source;
	unsigned int argument;
	const char *member;
};

static const struct raw_field any_enter_fields[] = {
	{ "id", FROM_ARGUMENT, SYSCALL_ID },
	{ "args", FROM_ANY_PARAMETERS },
	{},
};

static const struct raw_field any_exit_fields[] = {
	{ "id", FROM_SAVED_NUMBER },
	{ "ret", FROM_ARGUMENT, SYSCALL_RESULT },
	{},
};

static const struct raw_field one_enter_fields[] = {
	{ "__syscall_nr", FROM_ARGUMENT, SYSCALL_ID },
	{ "*", FROM_NAMED_PARAMETER },
	{},
};

static const struct raw_field one_exit_fields[] = {
	{ "__syscall_nr", FROM_SAVED_NUMBER },
	{ "ret", FROM_ARGUMENT, SYSCALL_RESULT },
	{},
};

static const struct raw_field switch_fields[] = {
	{ "prev_comm", FROM_TASK, SWITCH_PREV, "comm" },
	{ "prev_pid", FROM_TASK, SWITCH_PREV, "pid" },
	{ "prev_prio", FROM_TASK, SWITCH_PREV, "prio" },
	{ "prev_state", FROM_SWITCH_STATE },
	{ "next_comm", FROM_TASK, SWITCH_NEXT, "comm" },
	{ "next_pid", FROM_TASK, SWITCH_NEXT, "pid" },
	{ "next_prio", FROM_TASK, SWITCH_NEXT, "prio" },
	{},
};

static const struct raw_field wakeup_fields[] = {
	{ "comm", FROM_TASK, 0, "comm" },
	{ "pid", FROM_TASK, 0, "pid" },
	{ "prio", FROM_TASK, 0, "prio" },
	{ "target_cpu", FROM_TASK, 0, "thread_info.cpu" },
	{},
};

static const struct raw_field exec_fields[] = {
	{ "pid", FROM_TASK, 0, "pid" },
	{ "old_pid", FROM_ARGUMENT, 1 },
	{},
};

static const struct raw_hook hooks[] = {
	{ "sys_enter", "raw_syscalls:sys_enter", any_enter_fields },
	{ "sys_exit", "raw_syscalls:sys_exit", any_exit_fields },
	{ "sys_enter", "syscalls:sys_enter_", one_enter_fields, .by_number = true },
	{ "sys_exit", "syscalls:sys_exit_", one_exit_fields, .by_number = true },
	{ "sched_switch", "sched:sched_switch", switch_fields },
	{ "sched_waking", "sched:sched_waking", wakeup_fields },
	{ "sched_wakeup", "sched:sched_wakeup", wakeup_fields },
	{ "sched_wakeup_new", "sched:sched_wakeup_new", wakeup_fields },
	{ "sched_process_exec", "sched:sched_process_exec", exec_fields },
};

bool bpf_takes_kernel_stack(const struct event *event)
{
	return event->stack.kernel && !event_fires_in_user_mode(event);
}

const struct raw_hook *bpf_raw_hook(const struct event *event, int *number)
{
	/* Here the stack would start with BPF's own frames. Through perf it is what perf samples. */
	if (bpf_takes_kernel_stack(event))
		return NULL;
	for (const struct raw_hook *hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		const char *rest = skip_prefix(event->full_name, hook->event);

		if (rest && hook->by_number) {
			*number = arch_traced_syscall(rest);
			return *number < 0 ? NULL : hook;
		}
		if (rest && !*rest)
			return hook;
	}
	return NULL;
}

static void emit_argument(struct bpf_builder *builder, u8 reg, unsigned int argument)
{
	emit_load(&builder->code, 8, reg, REG_CONTEXT, argument * sizeof(u64));
}

static int emit_saved_register(struct bpf_builder *builder, const char *name)
{
	emit_argument(builder, BPF_REG_0, SYSCALL_REGS);
	return bpf_emit_member(builder, BPF_REG_0, KERNEL_PT_REGS, name);
}

static int emit_jump_if_compat(struct bpf_builder *builder, bpf_label target)
{
	int ret;

	emit_call(&builder->code, BPF_FUNC_get_current_task_btf);
	ret = bpf_emit_member(builder, BPF_REG_0, KERNEL_TASK, arch_syscall_abi.compat_flags);
	emit_jump_imm(&builder->code, BPF_JSET, BPF_REG_0, arch_syscall_abi.compat_mask, target);
	return ret;
}

static int emit_any_parameter(struct bpf_builder *builder, u32 index)
{
	struct bpf_code *code = &builder->code;
	bpf_label compat = bpf_code_label(code), end = bpf_code_label(code);
	int ret;

	if (index >= ARCH_NR_ARGUMENTS)
		return -ENOENT;
	ret = emit_jump_if_compat(builder, compat) ?:
		      emit_saved_register(builder, arch_syscall_abi.arguments[index]);
	emit_goto(code, end);
	bpf_code_bind(code, compat);
	ret = ret ?: emit_saved_register(builder, arch_syscall_abi.compat_arguments[index]);
	bpf_code_bind(code, end);
	return ret;
}

/* Each parameter has 8 bytes of the record. Newer kernels add what some of them point to. */
static int emit_named_parameter(struct bpf_builder *builder, const struct expr_var *var)
{
	const struct tep_format_field *field = tep_find_field(builder->event->format, var->name);
	u32 index = (var->offset - FIRST_PARAMETER_OFFSET) / sizeof(u64);

	if (!field || field->size != sizeof(u64) || var->source != EXPR_FIELD ||
	    index >= ARCH_NR_ARGUMENTS)
		return -ENOENT;
	return emit_saved_register(builder, arch_syscall_abi.arguments[index]);
}

static int emit_switch_state(struct bpf_builder *builder)
{
	int ret;

	emit_argument(builder, BPF_REG_1, SWITCH_PREEMPT);
	emit_argument(builder, BPF_REG_2, SWITCH_PREV_STATE);
	emit_argument(builder, BPF_REG_3, SWITCH_PREV);
	ret = bpf_emit_member(builder, BPF_REG_3, KERNEL_TASK, "exit_state");
	bpf_emit_routine(builder, "switch_state");
	return ret;
}

static int locate_in_task(struct bpf_builder *builder, const struct raw_field *field,
			  const struct expr_var *var, struct bpf_place *place)
{
	struct kernel_member member;

	if (!bpf_btf_member(builder->setting->types, KERNEL_TASK, field->member, &member) ||
	    member.size != var->size * MAX(var->count, 1))
		return -ENOENT;
	emit_argument(builder, BPF_REG_0, field->argument);
	*place = (struct bpf_place){ PLACE_MEMORY, BPF_REG_0, member.offset };
	return 0;
}

int bpf_raw_locate(struct bpf_builder *builder, const struct expr_var *var, u32 index,
		   struct bpf_place *place)
{
	const struct raw_field *field = builder->raw->fields;
	int ret;

	while (field->name && !streq(field->name, var->name) && !streq(field->name, "*"))
		field++;
	if (!field->name)
		return -ENOENT;

	*place = (struct bpf_place){ PLACE_REGISTER, BPF_REG_0 };
	switch (field->source) {
	case FROM_ARGUMENT:
		emit_argument(builder, BPF_REG_0, field->argument);
		return 0;
	case FROM_TASK:
		return locate_in_task(builder, field, var, place);
	case FROM_SWITCH_STATE:
		return emit_switch_state(builder);
	case FROM_SAVED_NUMBER:
		ret = emit_saved_register(builder, arch_syscall_abi.number);
		emit_extend(&builder->code, BPF_REG_0, sizeof(int), true);
		return ret;
	case FROM_ANY_PARAMETERS:
		return emit_any_parameter(builder, index);
	case FROM_NAMED_PARAMETER:
		return emit_named_parameter(builder, var);
	}
	return -ENOENT;
}

int bpf_raw_emit_number(struct bpf_builder *builder)
{
	const struct expr_var number = { "__syscall_nr", EXPR_FIELD, .size = sizeof(int) };
	struct bpf_place place;

	return emit_jump_if_compat(builder, builder->done) ?:
		       bpf_raw_locate(builder, &number, 0, &place);
}

int bpf_raw_emit_compat(struct bpf_builder *builder)
{
	struct bpf_code *code = &builder->code;
	int ret;

	if (!bpf_btf_available(builder->setting->types))
		return -ENOENT;
	emit_call(code, BPF_FUNC_get_current_task_btf);
	ret = bpf_emit_member(builder, BPF_REG_0, KERNEL_TASK, arch_syscall_abi.compat_flags);
	emit_alu_imm(code, BPF_RSH, BPF_REG_0, __builtin_ctz(arch_syscall_abi.compat_mask));
	emit_alu_imm(code, BPF_AND, BPF_REG_0, 1);
	return ret;
}
