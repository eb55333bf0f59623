// SPDX-License-Identifier: GPL-2.0-only
/* Tells the expression compiler where a program finds each variable. */
#include <traceevent/event-parse.h>

#include "aggregate/bpf/raw.h"
#include "probe/registers.h"

static int unreadable(const struct expr_var *var, struct error *err)
{
	return error_system(err, -EOPNOTSUPP, "BPF programs cannot read '%s'", var->name);
}

static int emit_task_id(struct bpf_builder *builder, bool process, struct error *err)
{
	if (builder->setting->foreign_pids)
		return error_system(err, -EOPNOTSUPP,
				    "kscope is in a PID namespace, and BPF has the host's ids");
	bpf_emit_task_ids(builder);
	if (process)
		emit_alu_imm(&builder->code, BPF_RSH, BPF_REG_0, 32);
	return 0;
}

static int emit_common_field(struct bpf_builder *builder, const struct expr_var *var,
			     struct error *err)
{
	if (streq(var->name, "common_pid"))
		bpf_emit_task_ids(builder);
	else if (streq(var->name, "common_type") && builder->event->kind == EVENT_TRACEPOINT)
		emit_mov_imm(&builder->code, BPF_REG_0, builder->event->format->id);
	else
		return unreadable(var, err);
	return 0;
}

/* A probe's program gets the registers, and that of a system call only a copy of its parameters. */
static bool context_has(const struct event *event, const struct expr_var *var)
{
	const struct tep_format_field *field = tep_find_field(event->format, var->name);

	if (event->kind != EVENT_TRACEPOINT)
		return false;
	return !streq(event->format->system, "syscalls") ||
	       (field && !(field->flags & TEP_FIELD_IS_DYNAMIC));
}

static const s16 *gate_slot(const struct bpf_builder *builder, const char *name)
{
	if (streq(name, "_caller"))
		return &builder->gate.caller;
	if (streq(name, "_frame"))
		return &builder->gate.frame;
	return streq(name, "_goroutine") ? &builder->gate.goroutine : NULL;
}

static int locate_field(struct bpf_builder *builder, const struct expr_var *var, u32 index,
			struct bpf_place *place, struct error *err)
{
	if (var->offset < COMMON_FIELDS_BYTES)
		return emit_common_field(builder, var, err);
	if (builder->raw)
		return bpf_raw_locate(builder, var, index, place) ? unreadable(var, err) : 0;
	if (builder->event->probe && gate_slot(builder, var->name)) {
		*place = (struct bpf_place){ PLACE_MEMORY, BPF_REG_10,
					     *gate_slot(builder, var->name) };
		return 0;
	}
	if (!context_has(builder->event, var))
		return unreadable(var, err);
	*place = (struct bpf_place){ PLACE_MEMORY, REG_CONTEXT, var->offset + index * var->size };
	return 0;
}

int bpf_locate(const struct expr_bpf *gen, const struct expr_var *var, u32 index,
	       struct bpf_place *place, struct error *err)
{
	struct bpf_builder *builder = gen->context;

	*place = (struct bpf_place){ PLACE_REGISTER, BPF_REG_0 };
	switch (var->source) {
	case EXPR_CPU:
		emit_call(gen->code, BPF_FUNC_get_smp_processor_id);
		return 0;
	case EXPR_PID:
	case EXPR_TID:
		return emit_task_id(builder, var->source == EXPR_PID, err);
	case EXPR_PAIR:
		*place = (struct bpf_place){ PLACE_MEMORY, BPF_REG_10,
					     pair_variable_at(builder, var->offset) };
		return 0;
	case EXPR_REGISTER:
		*place = (struct bpf_place){ PLACE_MEMORY, REG_CONTEXT,
					     registers_pt_regs_offset(var->offset) };
		return 0;
	case EXPR_COMPAT:
		return bpf_raw_emit_compat(builder) ? unreadable(var, err) : 0;
	default:
		return locate_field(builder, var, index, place, err);
	}
}
