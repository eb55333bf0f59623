// SPDX-License-Identifier: GPL-2.0-only
/* Puts the stages of a program together, and loads it. */
#include "aggregate/bpf/program.h"

#include <bpf/bpf.h>

#include "aggregate/bpf/pairing.h"
#include "bpf/bpf_load.h"

/* A jump spans 32,767 instructions, and the kernel adds some as it inlines helpers. */
#define MAX_RULE_INSNS 20000

/* Goes to `update`, or else to `faulted` or `done`. */
static int emit_rule(struct bpf_builder *builder, unsigned int index, bool with_labels,
		     struct error *err)
{
	const struct plan *plan = builder->setting->maps->layout.plan;
	int ret;

	if (plan->pairs)
		return bpf_emit_pairing(builder, index, err);
	builder->event = plan->rules.at[index]->event;
	ret = bpf_emit_filter(builder, err) ?: bpf_emit_cell(builder, index, with_labels, err);
	emit_goto(&builder->code, builder->update);
	return ret;
}

/* Compiles a rule only to see if it can be. Returns its length, or a negative errno. */
static int try_rule(const struct bpf_setting *setting, const struct raw_hook *raw,
		    unsigned int index, struct error *err)
{
	__cleanup(bpf_builder_free) struct bpf_builder builder;
	int ret;

	bpf_builder_init(&builder, setting, raw, NULL);
	builder.live |= 1U << REG_CACHE | 1U << REG_SET;
	ret = emit_rule(&builder, index, true, err);
	return ret ?: (int)builder.code.insns.len;
}

static bool same_stack(const struct stack_request *a, const struct stack_request *b)
{
	return a->kernel == b->kernel && a->user == b->user && a->copied == b->copied &&
	       a->max_frames == b->max_frames;
}

static bool can_take(const struct program *program, const struct event *event,
		     const struct raw_hook *raw, size_t nr_insns)
{
	return raw && raw->by_number && program->raw == raw &&
	       same_stack(&program->event->stack, &event->stack) &&
	       program->nr_insns + nr_insns <= MAX_RULE_INSNS;
}

static bool has_source(const struct plan *plan, const struct program *program,
		       const struct event *event)
{
	vec_for_each(rule, &program->rules)
		if (streq(plan->rules.at[rule->index]->event->source, event->source))
			return true;
	return false;
}

static bool has_number(const struct program *program, const struct raw_hook *raw, int number)
{
	if (!raw || !raw->by_number || program->raw != raw)
		return false;
	vec_for_each(rule, &program->rules)
		if (rule->number == number)
			return true;
	return false;
}

static int place_rule(const struct bpf_setting *setting, unsigned int index, program_vec *programs,
		      struct error *err)
{
	const struct plan *plan = setting->maps->layout.plan;
	struct event *event = plan->rules.at[index]->event;
	struct program_rule rule = { index };
	const struct raw_hook *raw = bpf_raw_hook(event, &rule.number);
	struct program *home = NULL;
	int len = -ENOENT;

	if (raw && bpf_btf_available(setting->types))
		len = try_rule(setting, raw, index, err);
	if (len < 0) {
		error_clear(err);
		raw = NULL;
		len = try_rule(setting, NULL, index, err);
	}
	if (len < 0) {
		error_prefix(err, "%s", event->full_name);
		return len;
	}

	/* A raw tracepoint runs its programs as they were attached. Elsewhere nothing says so. */
	vec_for_each(program, programs) {
		if (plan->pairing.ordered_listings && !(raw && program->raw) &&
		    has_source(plan, program, event))
			return error_system(
				err, -EOPNOTSUPP,
				"%s is listed twice, and BPF could pair a hit with itself",
				event->full_name);
		if (has_number(program, raw, rule.number))
			home = NULL;
		else if (!home && can_take(program, event, raw, len))
			home = program;
	}
	if (!home) {
		vec_push(programs, { .raw = raw, .event = event, .fd = -1 });
		home = vec_last(programs);
	}
	vec_push(&home->rules, rule);
	home->nr_insns += len;
	return 0;
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(((const struct program_rule *)a)->number,
		       ((const struct program_rule *)b)->number);
}

/* An event's pairing rules run in order, so the first brings the others with it. */
static bool follows_another(const struct plan *plan, unsigned int index)
{
	for (unsigned int i = 0; i < index; i++)
		if (plan->rules.at[i]->event == plan->rules.at[index]->event)
			return true;
	return false;
}

static bool same_source(const struct plan *plan, unsigned int a, unsigned int b)
{
	return streq(plan->rules.at[a]->event->source, plan->rules.at[b]->event->source);
}

/* The first listing of a tracepoint places them all, from the last one back. */
static int place_listings(const struct bpf_setting *setting, unsigned int first,
			  program_vec *programs, struct error *err)
{
	const struct plan *plan = setting->maps->layout.plan;
	int ret = 0;

	for (unsigned int i = 0; i < first; i++)
		if (same_source(plan, i, first))
			return 0;
	for (unsigned int i = plan->rules.len; !ret && i-- > first;)
		if (same_source(plan, i, first) && !follows_another(plan, i))
			ret = place_rule(setting, i, programs, err);
	return ret;
}

/*
 * These come last, so that a rule on a thread's exit still finds its start. An exiting thread goes
 * on to sleep, wake and be switched, and only the second tracepoint comes after all of that.
 */
static void add_thread_ends(const struct plan_pairing *pairing, program_vec *programs)
{
	static const struct raw_hook exited = { "sched_process_exit" },
				     freed = { "sched_process_free" };

	vec_push(programs,
		 { .raw = &exited, .spares_marks = pairing->marks_outlive_exit, .fd = -1 });
	vec_push(programs, { .raw = &freed, .fd = -1 });
}

int bpf_programs_plan(const struct bpf_setting *setting, program_vec *programs, struct error *err)
{
	const struct plan *plan = setting->maps->layout.plan;

	for (unsigned int index = 0; index < plan->rules.len; index++) {
		int ret =
			(plan->pairs ? place_listings : place_rule)(setting, index, programs, err);

		if (ret)
			return ret;
	}
	vec_for_each(program, programs)
		vec_sort(&program->rules, compare_numbers);
	if (plan->pairs && plan->pairing.keys == PAIR_BY_THREAD)
		add_thread_ends(&plan->pairing, programs);
	return 0;
}

void bpf_programs_free(program_vec *programs)
{
	vec_for_each(program, programs) {
		vec_free(&program->rules);
		close_fd(&program->fd);
	}
	vec_free(programs);
}

/* Reads once which set to fill, so that all of the hit goes to the same one. */
static void emit_choose_set(struct bpf_builder *builder)
{
	const struct bpf_maps *maps = builder->setting->maps;
	struct bpf_code *code = &builder->code;

	emit_call(code, BPF_FUNC_get_smp_processor_id);
	emit_jump_imm(code, BPF_JGE, BPF_REG_0, maps->nr_cpus, builder->done);
	emit_map_value(code, REG_CACHE, maps->arena_fd, 0);
	emit_load(code, 4, REG_SET, REG_CACHE, offsetof(struct bpf_arena, active));
	emit_alu_imm(code, BPF_SUB, REG_SET, 1);
	emit_jump_imm(code, BPF_JGE, REG_SET, BPF_NR_SETS, builder->done);

	emit_alu_imm(code, BPF_MUL, BPF_REG_0, BPF_NR_SETS);
	emit_alu(code, BPF_ADD, BPF_REG_0, REG_SET);
	emit_alu_imm(code, BPF_MUL, BPF_REG_0, maps->cache_size);
	emit_alu(code, BPF_ADD, REG_CACHE, BPF_REG_0);
	emit_alu_imm(code, BPF_ADD, REG_CACHE, offsetof(struct bpf_arena, caches));
	builder->live |= 1U << REG_CACHE | 1U << REG_SET;
}

/* A binary search for the number in r0. */
static int emit_dispatch(struct bpf_builder *builder, const struct program_rule *rules,
			 size_t count, bool with_labels, struct error *err)
{
	size_t half = count / 2;
	bpf_label upper;
	int ret;

	if (!half) {
		emit_jump_imm(&builder->code, BPF_JNE, BPF_REG_0, rules->number, builder->done);
		return emit_rule(builder, rules->index, with_labels, err);
	}
	upper = bpf_code_label(&builder->code);
	emit_jump_imm(&builder->code, BPF_JGE, BPF_REG_0, rules[half].number, upper);
	ret = emit_dispatch(builder, rules, half, with_labels, err);
	bpf_code_bind(&builder->code, upper);
	return ret ?: emit_dispatch(builder, rules + half, count - half, with_labels, err);
}

static int emit_rules(struct bpf_builder *builder, const struct program *program, bool with_labels,
		      struct error *err)
{
	if (!program->raw || !program->raw->by_number)
		return emit_rule(builder, program->rules.at[0].index, with_labels, err);
	if (bpf_raw_emit_number(builder))
		return error_system(err, -EOPNOTSUPP,
				    "this kernel keeps a system call's number in an unknown place");
	return emit_dispatch(builder, program->rules.at, program->rules.len, with_labels, err);
}

static int emit_counting(struct bpf_builder *builder, const struct program *program,
			 struct error *err)
{
	const struct bpf_layout *layout = &builder->setting->maps->layout;
	unsigned int first = program->rules.at[0].index;
	bool late_labels = program->rules.len == 1 && bpf_labels_can_wait(builder, first);
	int ret = emit_rules(builder, program, !late_labels, err);

	bpf_code_bind(&builder->code, builder->update);
	if (layout->plan->by_stack)
		ret = ret   ?:
			      bpf_emit_stack(builder, first, builder->key + layout->digest_offset,
					     err);
	return ret ?: bpf_emit_add_cell(builder, first, late_labels, err);
}

static int emit_body(struct bpf_builder *builder, const struct program *program, struct error *err)
{
	int ret = program->event ? bpf_emit_target_test(builder, err) : 0;

	if (!ret && program->event)
		ret = probe_gate_emit(program->event, &builder->code, REG_CONTEXT, builder->done,
				      &builder->gate, err);
	if (ret)
		return ret;
	emit_choose_set(builder);
	if (!program->event)
		return bpf_emit_thread_end(builder, program->spares_marks) ?
			       error_system(err, -EOPNOTSUPP,
					    "pairing by thread needs the kernel's BTF") :
			       0;
	if (builder->setting->maps->layout.plan->pairs)
		return emit_rules(builder, program, true, err);
	return emit_counting(builder, program, err);
}

static int emit_program(struct bpf_builder *builder, const struct program *program,
			struct error *err)
{
	struct bpf_code *code = &builder->code;
	int ret;

	emit_mov(code, REG_CONTEXT, BPF_REG_1);
	ret = emit_body(builder, program, err);
	if (ret)
		return ret;

	bpf_code_bind(code, builder->faulted);
	bpf_emit_loss(builder, offsetof(struct bpf_cache, faulted));

	/*
	 * At a tracepoint, 0 would hide the hit from every other user of perf. A probe has no other
	 * user, and 0 spares it the making of a record.
	 */
	bpf_code_bind(code, builder->done);
	emit_mov_imm(code, BPF_REG_0, !program->raw && !program->event->probe);
	emit_exit(code);
	return bpf_builder_finish(builder, err);
}

static int load(const struct bpf_builder *builder, struct program *program, struct error *err)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options);
	enum bpf_prog_type type = BPF_PROG_TYPE_TRACEPOINT;

	if (program->raw) {
		type = BPF_PROG_TYPE_TRACING;
		options.expected_attach_type = BPF_TRACE_RAW_TP;
		options.attach_btf_id =
			bpf_btf_tracepoint(builder->setting->types, program->raw->tracepoint);
	} else if (program->event->kind != EVENT_TRACEPOINT) {
		type = BPF_PROG_TYPE_KPROBE;
	}
	program->fd =
		bpf_load_generated(&(struct bpf_generated){ .name = "kscope_count",
							    .type = type,
							    .insns = builder->code.insns.at,
							    .nr_insns = builder->code.insns.len,
							    .options = &options },
				   "a BPF program", err);
	return MIN(program->fd, 0);
}

int bpf_program_load(const struct bpf_setting *setting, struct program *program, struct error *err)
{
	__cleanup(bpf_builder_free) struct bpf_builder builder;
	int ret;

	bpf_builder_init(&builder, setting, program->raw, program->event);
	builder.many_rules = program->rules.len > 1 && !setting->maps->layout.plan->pairs;
	ret = emit_program(&builder, program, err) ?: load(&builder, program, err);
	if (ret && program->event)
		error_prefix(err, "%s", program->event->full_name);
	return ret;
}
