// SPDX-License-Identifier: GPL-2.0-only
#include "aggregate/bpf/announcers.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "aggregate/bpf/builder.h"
#include "bpf/bpf_attach.h"
#include "bpf/bpf_offsets.h"
#include "event/event.h"
#include "plan.skel.h"
#include "taker/taker.h"
#include "target/cpus.h"
#include "target/proc.h"

struct announcer {
	const struct event *event; /* NULL if it serves any that needs no test */
	enum bpf_prog_type type;
	enum announced which;
	bool repeats;
	int fd;
};

struct announcers {
	struct bpf_setting setting;
	struct bpf_btf types;
	struct plan_bpf *routines;
	VEC(struct announcer) loaded;
	int clocks; /* the link of their program, or -1 */
	u64 mark;
};

DEFINE_CLEANUP(struct announcers *, announcers_free)

int announcers_open(const struct target *target, struct machine *machine,
		    struct announcers **result, struct error *err)
{
	__cleanup(announcers_freep) struct announcers *announcers = NEW(struct announcers);
	struct bpf_setting *setting = &announcers->setting;
	struct taker *taker;
	int ret;

	announcers->clocks = -1;
	*setting = (struct bpf_setting){
		.target = target,
		.machine = machine,
		.rings = -1,
		.types = &announcers->types,
		.cgroups = -1,
		.foreign_pids = !proc_in_initial_pid_namespace(),
	};
	ret = taker_get(machine, &taker, err);
	if (ret)
		return ret;
	announcers->routines = plan_bpf__open();
	ret = bpf_check_open(announcers->routines, err);
	if (ret)
		return ret;
	setting->routines = announcers->routines->obj;
	setting->rings = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "kscope_rings", sizeof(u32),
					sizeof(u32), cpus_possible_end(), NULL);
	if (setting->rings < 0)
		return bpf_refused(err, setting->rings, "create BPF maps");
	*result = TAKE(announcers);
	return 0;
}

void announcers_finish(struct announcers *announcers)
{
	bpf_btf_free(&announcers->types);
}

void announcers_free(struct announcers *announcers)
{
	if (!announcers)
		return;
	announcers_finish(announcers);
	plan_bpf__destroy(announcers->routines);
	close_fd(&announcers->clocks);
	vec_for_each(announcer, &announcers->loaded)
		close(announcer->fd);
	vec_free(&announcers->loaded);
	bpf_target_close(&announcers->setting);
	close_fd(&announcers->setting.rings);
	free(announcers);
}

int announcers_map(const struct announcers *announcers)
{
	return announcers->setting.rings;
}

static bool is_clock(const struct event *event)
{
	const struct sampling *sampling = &event->sampling;

	return event->kind == EVENT_SAMPLED && sampling->type != PERF_TYPE_BREAKPOINT &&
	       (sampling->type != PERF_TYPE_SOFTWARE ||
		sampling->config <= PERF_COUNT_SW_TASK_CLOCK);
}

static int emit_watched_test(struct bpf_builder *builder, struct error *err)
{
	struct bpf_code *code = &builder->code;
	struct kernel_member contexts;

	if (!bpf_btf_member(builder->setting->types, KERNEL_TASK, "perf_event_ctxp", &contexts))
		return error_system(err, -EOPNOTSUPP,
				    "BPF cannot tell which tasks have perf events");
	/* Before Linux 6.2 it is an array, whose last is that of software events. */
	emit_call(code, BPF_FUNC_get_current_task_btf);
	emit_load(code, 8, BPF_REG_0, BPF_REG_0, contexts.offset + contexts.size - sizeof(u64));
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, builder->done);
	return 0;
}

static int emit_target_test(struct bpf_builder *builder, struct bpf_setting *setting,
			    struct error *err)
{
	int ret = setting->members || setting->cgroups >= 0 ? 0 : bpf_target_open(setting, err);

	if (ret)
		bpf_target_close(setting);
	return ret ?: bpf_emit_target_test(builder, err);
}

static int emit_tests(struct bpf_builder *builder, struct bpf_setting *setting,
		      const struct announcer *announcer, struct error *err)
{
	int ret = announcer->which == ANNOUNCE_WATCHED ? emit_watched_test(builder, err) :
							 emit_target_test(builder, setting, err);

	/* A probe's program cannot see its fields, and few of a probe's hits are filtered out. */
	if (!ret && announcer->type == BPF_PROG_TYPE_TRACEPOINT)
		ret = bpf_emit_filter(builder, err);
	return ret;
}

static int emit_clock_test(struct bpf_builder *builder, u64 mark, struct error *err)
{
	struct bpf_code *code = &builder->code;
	__u64 timer, config2;
	const struct offset_query fields[] = {
		{ "perf_event", "hw.hrtimer", MEMBER_STRUCT, &timer },
		{ "perf_event", "attr.config2", MEMBER_INTEGER, &config2 },
	};

	if (bpf_find_offsets(fields, ARRAY_SIZE(fields)))
		return error_system(err, -EOPNOTSUPP, "this kernel's clocks have no known timer");
	emit_mov(code, BPF_REG_1, REG_CONTEXT);
	emit_mov_imm(code, BPF_REG_2, config2 - timer);
	emit_mov_imm(code, BPF_REG_3, mark);
	bpf_emit_routine(builder, "is_marked_tick");
	emit_jump_imm(code, BPF_JEQ, BPF_REG_0, 0, builder->done);
	return 0;
}

static int generate(struct announcers *announcers, const struct announcer *announcer,
		    struct error *err)
{
	__cleanup(bpf_builder_free) struct bpf_builder builder;
	struct bpf_code *code = &builder.code;
	int ret;

	bpf_builder_init(&builder, &announcers->setting, NULL, announcer->event);
	emit_mov(code, REG_CONTEXT, BPF_REG_1);
	if (announcer->type == BPF_PROG_TYPE_RAW_TRACEPOINT)
		ret = emit_clock_test(&builder, announcers->mark, err);
	else
		ret = announcer->event ?
			      emit_tests(&builder, &announcers->setting, announcer, err) :
			      0;
	/* The kernel's filter may pass a hit for which the expression has no value. */
	bpf_code_bind(code, builder.faulted);
	ret = ret ?: bpf_emit_announcement(&builder, announcer->repeats, err);
	emit_mov_imm(code, BPF_REG_0, 1);
	emit_exit(code);
	bpf_code_bind(code, builder.done);
	emit_mov_imm(code, BPF_REG_0, announcer->which != ANNOUNCE_AND_GATE);
	emit_exit(code);
	ret = ret ?: bpf_builder_finish(&builder, err);
	return ret   ?:
		       bpf_load_generated(&(struct bpf_generated){ "kscope_stack", announcer->type,
								   code->insns.at,
								   code->insns.len },
					  "the program that takes stacks", err);
}

static enum bpf_prog_type type_for(const struct event *event)
{
	if (event->kind == EVENT_SAMPLED)
		return BPF_PROG_TYPE_PERF_EVENT;
	if (event->kind != EVENT_TRACEPOINT || event_is_users_kprobe(event))
		return BPF_PROG_TYPE_KPROBE;
	return BPF_PROG_TYPE_TRACEPOINT;
}

/* One program serves any number of these. */
static bool is_plain(const struct event *event)
{
	return !event->filter_text && !event->cpus && !event->about && !event->all_tasks;
}

int announcers_load(struct announcers *announcers, const struct event *event, enum announced which,
		    size_t ring_bytes, struct error *err)
{
	struct announcer wanted = {
		.event = which == ANNOUNCE_ALL ? NULL : event,
		.which = which,
		.type = type_for(event),
		.repeats = !is_clock(event),
	};

	vec_for_each(each, &announcers->loaded)
		if (each->which == which && each->type == wanted.type &&
		    each->repeats == wanted.repeats &&
		    (each->event == wanted.event || (is_plain(each->event) && is_plain(event))))
			return each->fd;
	announcers->setting.ring_bytes = ring_bytes;
	wanted.fd = generate(announcers, &wanted, err);
	if (wanted.fd >= 0)
		vec_push(&announcers->loaded, wanted);
	return wanted.fd;
}

int announcers_watch_clocks(struct announcers *announcers, size_t ring_bytes, u64 *mark,
			    struct error *err)
{
	__autoclose int program = -1;

	if (announcers->clocks < 0) {
		/* It differs from that of every other run and device, and from any pointer. */
		announcers->mark =
			taker_mix(taker_mix(monotonic_ns(), getpid()), (uintptr_t)announcers);
		announcers->setting.ring_bytes = ring_bytes;
		program =
			generate(announcers,
				 &(struct announcer){ .type = BPF_PROG_TYPE_RAW_TRACEPOINT }, err);
		if (program < 0)
			return program;
		announcers->clocks = bpf_raw_tracepoint_open("hrtimer_expire_entry", program);
	}
	*mark = announcers->mark;
	return announcers->clocks < 0 ? bpf_refused(err, announcers->clocks,
						    "attach the program that takes stacks") :
					0;
}

u64 announcers_misses(const struct announcers *announcers)
{
	u64 misses = 0;

	vec_for_each(announcer, &announcers->loaded)
		misses += bpf_misses(announcer->fd);
	return misses;
}
