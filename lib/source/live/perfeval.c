// SPDX-License-Identifier: GPL-2.0-only
#include "source/live/perfeval.h"

#include <inttypes.h>

struct perfeval {
	struct context *context;
	const struct common_options *options;
	struct perf_cpu_map *cpus;
	bool by_thread;
	struct timer timer;
	bool over_limit;

	/* Since `since_ns`. */
	u64 since_ns, all, matched;
	struct hash by_instance;
};

static void write_instances(const struct perfeval *perfeval, struct writer *out)
{
	__autovec pid_vec instances = {};
	const u64 *count;

	hash_for_each(count, &perfeval->by_instance)
		vec_push(&instances, *(const int *)hash_key(&perfeval->by_instance, count));
	vec_sort(&instances, compare_pids);
	vec_for_each(instance, &instances) {
		count = hash_find(&perfeval->by_instance, instance);
		writer_printf(out, "  %s %d: %" PRIu64 " samples\n",
			      perfeval->by_thread ? "thread" : "cpu", *instance, *count);
	}
}

static void evaluate(struct timer *timer, u64 periods)
{
	struct perfeval *perfeval = container_of(timer, struct perfeval, timer);
	const struct common_options *options = perfeval->options;
	const char *kind = perfeval->by_thread ? "thread" : "CPU";
	struct output *output = perfeval->context->output;
	double seconds, rate;
	size_t hit;

	context_drain(perfeval->context);
	seconds = (double)(monotonic_ns() - perfeval->since_ns) / NSEC_PER_SEC;
	rate = (double)perfeval->matched / seconds;
	hit = perfeval->by_instance.len;
	if (perfeval->cpus || options->perfeval_pids.len) {
		write_wall_time(output->text, clock_ns(CLOCK_REALTIME));
		writer_printf(
			output->text, " perfeval: %.0f samples/s in all, %.0f on %zu listed %s%s\n",
			(double)perfeval->all / seconds, rate, hit, kind, hit == 1 ? "" : "s");
	}
	if (options->sampling_limit && rate > (double)options->sampling_limit * (double)hit) {
		output_gap(output,
			   "stopped early: %.0f samples/s a %s exceeds --sampling-limit %" PRId64,
			   rate / (double)hit, kind, options->sampling_limit);
		write_instances(perfeval, &output->messages);
		perfeval->over_limit = true;
	}
	perfeval->since_ns = monotonic_ns();
	perfeval->all = perfeval->matched = 0;
	hash_clear(&perfeval->by_instance);
}

int perfeval_open(struct context *context, const struct common_options *options,
		  struct perfeval **result, struct error *err)
{
	bool listed = options->perfeval_cpus || options->perfeval_pids.len;
	struct perfeval *perfeval;

	if (!listed && !options->sampling_limit)
		return 0;
	if (options->perfeval_cpus && options->perfeval_pids.len)
		return error_usage(err, "give --perfeval-cpus or --perfeval-pids, not both");

	perfeval = *result = NEW(struct perfeval);
	perfeval->context = context;
	perfeval->options = options;
	perfeval->by_thread =
		listed ? options->perfeval_pids.len : context->target.kind == TARGET_TASKS;
	hash_init(&perfeval->by_instance, sizeof(int), sizeof(u64));
	context->output->shared |= listed;
	if (options->perfeval_cpus &&
	    cpus_parse(options->perfeval_cpus, &perfeval->cpus, err) < 0) {
		error_prefix(err, "--perfeval-cpus");
		return -EINVAL;
	}
	return timer_open(&perfeval->timer, &context->loop, evaluate, err);
}

void perfeval_free(struct perfeval *perfeval)
{
	timer_close(&perfeval->timer);
	perf_cpu_map__put(perfeval->cpus);
	hash_free(&perfeval->by_instance);
	free(perfeval);
}

void perfeval_start(struct perfeval *perfeval)
{
	perfeval->since_ns = monotonic_ns();
	timer_start(&perfeval->timer, perfeval->options->interval_ns ?: NSEC_PER_SEC);
}

void perfeval_count(struct perfeval *perfeval, const struct sample *sample)
{
	const pid_vec *pids = &perfeval->options->perfeval_pids;
	int instance = perfeval->by_thread ? sample->tid : sample->cpu;

	perfeval->all++;
	if ((perfeval->cpus && !cpus_have(perfeval->cpus, sample->cpu)) ||
	    (pids->len && !pid_vec_has(pids, sample->pid)))
		return;
	perfeval->matched++;
	++*(u64 *)hash_insert(&perfeval->by_instance, &instance);
}

bool perfeval_over_limit(const struct perfeval *perfeval)
{
	return perfeval->over_limit;
}
