// SPDX-License-Identifier: GPL-2.0-only
/* Compiles the target. A program runs for every task on every CPU, whatever it was attached to. */
#include <bpf/bpf.h>
#include <traceevent/event-parse.h>

#include "aggregate/bpf/builder.h"
#include "bpf/bpf_load.h"
#include "bpf/bpf_members.h"
#include "bpf/members.h"

static int open_cgroups(struct bpf_setting *setting, struct error *err)
{
	const struct target *target = setting->target;
	int ret;

	vec_for_each(cgroup, &target->cgroups)
		if (!cgroup->v2)
			return error_system(err, -EOPNOTSUPP,
					    "%s is a version 1 cgroup, which BPF cannot test for",
					    cgroup->path);
	setting->cgroups = bpf_map_create(BPF_MAP_TYPE_CGROUP_ARRAY, "kscope_cgroups", sizeof(u32),
					  sizeof(u32), target->cgroups.len, NULL);
	ret = MIN(setting->cgroups, 0);
	for (u32 i = 0; !ret && i < target->cgroups.len; i++)
		ret = bpf_map_update_elem(setting->cgroups, &i, &target->cgroups.at[i].fd, BPF_ANY);
	return ret ? bpf_refused(err, ret, "put the cgroups in a BPF map") : 0;
}

int bpf_target_open(struct bpf_setting *setting, struct error *err)
{
	if (setting->target->kind == TARGET_CGROUPS)
		return open_cgroups(setting, err);
	if (setting->target->kind != TARGET_TASKS)
		return 0;
	if (setting->foreign_pids)
		return error_system(err, -EOPNOTSUPP,
				    "kscope is in a PID namespace, and BPF has the host's ids");
	return bpf_members_get(setting->machine, setting->target, &setting->members, err);
}

void bpf_target_close(struct bpf_setting *setting)
{
	bpf_members_put(TAKE(setting->members));
	close_fd(&setting->cgroups);
}

void bpf_emit_cpu_test(struct bpf_builder *builder, const struct perf_cpu_map *cpus)
{
	struct bpf_code *code = &builder->code;
	bpf_label inside = bpf_code_label(code);
	int nr_cpus = perf_cpu_map__nr(cpus);

	emit_call(code, BPF_FUNC_get_smp_processor_id);
	/* The map is sorted, so each run of CPUs takes two comparisons. */
	for (int i = 0; i < nr_cpus; i++) {
		int cpu = perf_cpu_map__cpu(cpus, i).cpu;

		if (!i || perf_cpu_map__cpu(cpus, i - 1).cpu != cpu - 1)
			emit_jump_imm(code, BPF_JLT, BPF_REG_0, cpu, builder->done);
		if (i == nr_cpus - 1 || perf_cpu_map__cpu(cpus, i + 1).cpu != cpu + 1)
			emit_jump_imm(code, BPF_JLE, BPF_REG_0, cpu, inside);
	}
	emit_goto(code, builder->done);
	bpf_code_bind(code, inside);
}

void bpf_emit_membership(struct bpf_builder *builder)
{
	struct bpf_code *code = &builder->code;

	emit_mov(code, BPF_REG_2, BPF_REG_0);
	emit_alu_imm(code, BPF_RSH, BPF_REG_2, 3);
	emit_alu_imm(code, BPF_AND, BPF_REG_2, MEMBERS_TID_LIMIT / 8 - sizeof(u64));
	/* perf also samples a thread that is exiting. */
	emit_map_value(code, BPF_REG_1, bpf_members_map(builder->setting->members),
		       builder->setting->maps ? offsetof(struct member_set, alive) :
						offsetof(struct member_set, joined));
	emit_alu(code, BPF_ADD, BPF_REG_1, BPF_REG_2);
	emit_load(code, 8, BPF_REG_1, BPF_REG_1, 0);
	emit_alu_imm(code, BPF_AND, BPF_REG_0, 63);
	emit_alu(code, BPF_RSH, BPF_REG_1, BPF_REG_0);
	emit_alu_imm(code, BPF_AND, BPF_REG_1, 1);
}

static int emit_task_test(struct bpf_builder *builder, struct error *err)
{
	const struct tep_format_field *about = builder->event->about ?: builder->event->next_task;
	struct bpf_code *code = &builder->code;
	bpf_label member = bpf_code_label(code);

	if (builder->event->only_about) {
		emit_mov_imm(code, BPF_REG_1, 0);
	} else {
		emit_call(code, BPF_FUNC_get_current_pid_tgid);
		builder->ids = bpf_code_stack(code, sizeof(u64));
		emit_store(code, 8, BPF_REG_10, builder->ids, BPF_REG_0);
		bpf_emit_membership(builder);
	}
	if (about) {
		struct expr_var var = { about->name, EXPR_FIELD, about->offset, about->size };
		struct expr_bpf gen = bpf_generator(builder);
		struct bpf_place place;
		int ret;

		emit_jump_imm(code, BPF_JNE, BPF_REG_1, 0, member);
		ret = bpf_locate(&gen, &var, 0, &place, err);
		if (ret)
			return ret;
		emit_load(code, var.size, BPF_REG_0, place.reg, place.offset);
		bpf_emit_membership(builder);
	}
	emit_jump_imm(code, BPF_JEQ, BPF_REG_1, 0, builder->done);
	bpf_code_bind(code, member);
	return 0;
}

static void emit_cgroup_test(struct bpf_builder *builder)
{
	struct bpf_code *code = &builder->code;
	bpf_label inside = bpf_code_label(code);

	for (size_t i = 0; i < builder->setting->target->cgroups.len; i++) {
		emit_map_fd(code, BPF_REG_1, builder->setting->cgroups);
		emit_mov_imm(code, BPF_REG_2, i);
		emit_call(code, BPF_FUNC_current_task_under_cgroup);
		emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 1, inside);
	}
	emit_goto(code, builder->done);
	bpf_code_bind(code, inside);
}

int bpf_emit_target_test(struct bpf_builder *builder, struct error *err)
{
	const struct target *target = builder->setting->target;
	const struct event *event = builder->event;

	/* A plan's rules test `next_task` themselves. */
	if (target->kind == TARGET_TASKS)
		return event->all_tasks && (builder->setting->maps || !event->next_task) ?
			       0 :
			       emit_task_test(builder, err);
	if (target->chosen)
		bpf_emit_cpu_test(builder, target->chosen);
	if (target->kind == TARGET_CGROUPS)
		emit_cgroup_test(builder);
	return 0;
}
