// SPDX-License-Identifier: GPL-2.0-only
/* Sets up the maps and programs of a plan, in the order that loses nothing. */
#include "aggregate/bpf/engine.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "bpf/bpf_attach.h"
#include "bpf/bpf_members.h"
#include "aggregate/bpf/outliers.h"
#include "aggregate/bpf/program.h"
#include "perf/closer.h"
#include "plan.skel.h"
#include "taker/taker.h"
#include "target/proc.h"

/* The kernel waits for grace periods, tens of milliseconds, as it takes each one off. */
#define MAX_PERF_PROGRAMS 64

struct bpf_engine {
	struct bpf_maps *maps;
	struct bpf_digests digests;
	struct bpf_setting setting;
	program_vec programs;
	fd_vec attachments;
	placer_vec placers;
	struct tally tally;
	size_t nr_new_stacks; /* since the last swap */
	u64 disabled_ns;
	u64 nesting_misses; /* of tally.missed */
};

DEFINE_CLEANUP(struct bpf_engine *, bpf_engine_free)
DEFINE_CLEANUP(struct plan_bpf *, plan_bpf__destroy)

static bool pairs_need_pids(const struct plan *plan)
{
	return plan->pairs &&
	       (plan->pairing.keys == PAIR_BY_THREAD || pairing_keeps_samples(&plan->pairing));
}

static int check_setting(const struct plan *plan, const struct bpf_setting *setting,
			 struct error *err)
{
	if (!plan->rules.len)
		return error_system(err, -EOPNOTSUPP, "there is no event to count");
	if (setting->foreign_pids && pairs_need_pids(plan))
		return error_system(err, -EOPNOTSUPP,
				    "kscope is in a PID namespace, and BPF has the host's ids");
	return 0;
}

static size_t count_perf_programs(const struct bpf_engine *engine)
{
	size_t count = 0;

	vec_for_each(program, &engine->programs)
		count += !program->raw;
	return count;
}

static int load_programs(struct bpf_engine *engine, struct bpf_setting *setting, struct error *err)
{
	__cleanup(bpf_btf_free) struct bpf_btf types = {};
	__cleanup(plan_bpf__destroyp) struct plan_bpf *routines = plan_bpf__open();
	int ret = bpf_check_open(routines, err);

	if (ret)
		return ret;
	setting->routines = routines->obj;
	setting->types = &types;
	ret = bpf_programs_plan(setting, &engine->programs, err);
	if (!ret && count_perf_programs(engine) > MAX_PERF_PROGRAMS)
		ret = error_system(
			err, -EOPNOTSUPP,
			"%zu events need a program each, and more than %d are slow to stop",
			count_perf_programs(engine), MAX_PERF_PROGRAMS);
	vec_for_each(program, &engine->programs)
		ret = ret ?: bpf_program_load(setting, program, err);
	setting->routines = NULL;
	setting->types = NULL;
	return ret;
}

static int attach_programs(struct bpf_engine *engine, const struct target *target,
			   struct machine *machine, struct error *err)
{
	vec_for_each(program, &engine->programs) {
		int ret = program->raw ?
				  bpf_attach_raw(program->fd, &engine->attachments, err) :
				  bpf_attach_event(program->fd, program->event, target, machine,
						   &engine->attachments, &engine->placers, err);

		if (ret)
			return ret;
	}
	return engine->setting.members ? bpf_members_watch_exits(engine->setting.members, err) : 0;
}

int bpf_engine_open(const struct plan *plan, const struct target *target, struct machine *machine,
		    size_t ring_bytes, struct bpf_engine **result, struct error *err)
{
	__cleanup(bpf_engine_freep) struct bpf_engine *engine = NEW(struct bpf_engine);
	struct bpf_setting *setting = &engine->setting;
	int ret;

	*setting = (struct bpf_setting){
		.target = target,
		.machine = machine,
		.ring_bytes = ring_bytes,
		.cgroups = -1,
		.foreign_pids = !proc_in_initial_pid_namespace(),
	};
	bpf_digests_init(&engine->digests);
	ret = check_setting(plan, setting, err) ?: bpf_target_open(setting, err);
	ret = ret ?: bpf_maps_open(plan, &engine->maps, err);
	if (ret)
		return ret;
	setting->maps = engine->maps;
	ret = load_programs(engine, setting, err);
	if (!ret)
		ret = bpf_maps_map_arena(engine->maps, err);
	if (!ret)
		ret = attach_programs(engine, target, machine, err);
	if (ret)
		return ret;
	vec_for_each(rule, &plan->rules)
		(*rule)->event->taken = taker_is_wanted((*rule)->event);
	*result = TAKE(engine);
	return 0;
}

void bpf_engine_free(struct bpf_engine *engine)
{
	if (!engine)
		return;
	vec_for_each(fd, &engine->attachments)
		closer_take(engine->setting.machine->closer, *fd, CLOSE_URGENTLY);
	vec_free(&engine->attachments);
	vec_for_each(placer, &engine->placers)
		probe_placer_free(*placer);
	vec_free(&engine->placers);
	bpf_programs_free(&engine->programs);
	bpf_target_close(&engine->setting);
	bpf_maps_free(engine->maps);
	bpf_digests_free(&engine->digests);
	free(engine);
}

void bpf_engine_enable(struct bpf_engine *engine)
{
	bpf_maps_enable(engine->maps, true);
}

static void learn_name(void *comms, const u64 *key, const u64 *start)
{
	if ((s64)*key > 0 && (s64)start[offsetof(struct kernel_start, tag) / sizeof(u64)] >= 0)
		comms_get(comms, (pid_t)*key, -1);
}

void bpf_engine_disable(struct bpf_engine *engine)
{
	const struct plan *plan = engine->maps->layout.plan;

	bpf_maps_enable(engine->maps, false);
	engine->disabled_ns = monotonic_ns();
	/* A launched command is ended before its overdue threads are listed. */
	if (plan->pairs && plan->pairing.keys == PAIR_BY_THREAD)
		bpf_starts_walk(&engine->maps->starts, learn_name, engine->setting.machine->comms);
}

bool bpf_engine_sends(const struct bpf_engine *engine)
{
	return engine->maps->rings >= 0;
}

static struct bpf_outliers outliers_at(struct bpf_engine *engine, struct prof_dev *origin,
				       u64 monotonic_time_ns, u64 time_ns)
{
	return (struct bpf_outliers){ &engine->maps->layout,
				      &engine->digests,
				      engine->setting.machine->comms,
				      &engine->tally,
				      origin,
				      monotonic_time_ns,
				      time_ns };
}

static void receive(void *arg, struct sample *message)
{
	struct bpf_engine *engine = arg;
	struct bpf_outliers outliers;
	struct scratch copy = {};

	if (*(const u32 *)message->record < NR_TAKER_KINDS) {
		taker_receive(engine->setting.machine->taker, message);
		return;
	}
	/* In the ring it is only 4-byte aligned. */
	memcpy(&copy.stack, message->record, MIN(message->record_size, sizeof(copy.stack)));
	if (copy.head.kind == MESSAGE_STACK) {
		message->event = engine->maps->layout.plan->rules.at[copy.head.rule]->event;
		engine->nr_new_stacks++;
		bpf_digests_add(&engine->digests, engine->setting.machine, &copy.stack, message);
		return;
	}
	outliers = outliers_at(engine, message->origin, copy.pair.sent_ns, message->time_ns);
	bpf_outliers_pair(&outliers, &copy.pair);
}

struct bpf_output bpf_engine_output(struct bpf_engine *engine)
{
	return (struct bpf_output){ .map = engine->maps->rings, .receive = receive, .arg = engine };
}

int bpf_engine_stop(struct bpf_engine *engine, struct prof_dev *origin, u64 time_ns,
		    struct error *err)
{
	struct bpf_outliers outliers = outliers_at(engine, origin, engine->disabled_ns, time_ns);
	int ret = bpf_starts_walk(&engine->maps->starts, bpf_outliers_never_ended, &outliers);

	return ret ? bpf_refused(err, ret, "list the pending starts") : 0;
}

static void keep_digest(void *digests, const u64 *key, const u64 *start)
{
	bpf_digests_keep(digests, start + offsetof(struct kernel_start, digest) / sizeof(u64));
}

/* A start can outlast any number of intervals, and listing them all is only worth it now and then. */
static int age_digests(struct bpf_engine *engine, struct error *err)
{
	const struct bpf_maps *maps = engine->maps;
	int ret = 0;

	if (engine->digests.young.len < MIN(maps->layout.plan->max_rows, DIGESTS_PER_GENERATION))
		return 0;
	if (maps->layout.plan->pairs)
		ret = bpf_starts_walk(&maps->starts, keep_digest, &engine->digests);
	bpf_digests_age(&engine->digests);
	return ret ? bpf_refused(err, ret, "list the pending starts") : 0;
}

void bpf_engine_hold_stacks(const struct bpf_engine *engine)
{
	bpf_digests_hold_stacks(&engine->digests, engine->setting.machine->stacks);
}

int bpf_engine_swap(struct bpf_engine *engine, struct error *err)
{
	engine->nr_new_stacks = 0;
	return bpf_maps_swap(engine->maps, err);
}

void bpf_engine_set_meanwhile(struct bpf_engine *engine, struct meanwhile meanwhile)
{
	engine->maps->meanwhile = meanwhile;
}

size_t bpf_engine_stacks(const struct bpf_engine *engine)
{
	return engine->nr_new_stacks;
}

bool bpf_engine_is_filling(const struct bpf_engine *engine)
{
	return engine->nr_new_stacks > engine->maps->layout.max_cells / 2;
}

int bpf_engine_collect(struct bpf_engine *engine, struct table *table, struct error *err)
{
	struct bpf_rows rows = { &engine->maps->layout, &engine->digests, table, &engine->tally };
	u64 misses = engine->setting.members ? bpf_members_misses(engine->setting.members) : 0;

	vec_for_each(program, &engine->programs)
		misses += bpf_misses(program->fd);
	engine->tally.missed += misses - engine->nesting_misses;
	engine->nesting_misses = misses;
	return bpf_maps_collect(engine->maps, &rows, err) ?: age_digests(engine, err);
}

const struct tally *bpf_engine_tally(const struct bpf_engine *engine)
{
	return &engine->tally;
}

bool bpf_engine_has_tasks(struct bpf_engine *engine)
{
	return bpf_members_any_alive(engine->setting.members);
}

void bpf_engine_describe(const struct bpf_engine *engine, struct writer *out)
{
	const struct bpf_layout *layout = &engine->maps->layout;
	size_t nr_perf = count_perf_programs(engine), nr_events = 0;

	vec_for_each(program, &engine->programs)
		nr_events += program->rules.len;
	writer_printf(out, "events: %zu on raw tracepoints, %zu through perf; ",
		      nr_events - nr_perf, nr_perf);
	writer_printf(out, "programs: %zu; maps: %d of %u cells of %u bytes", engine->programs.len,
		      BPF_NR_SETS, layout->max_cells, layout->key_size + layout->value_size);
}
