// SPDX-License-Identifier: GPL-2.0-only
/* Declares the plan's values and rows, and takes the pairs that reach user space. */
#include "latency_private.h"

#include <inttypes.h>
#include <libgen.h>

static void export_pair(struct prof_dev *dev, const struct pair *pair)
{
	const struct sample *sample = pair->start.stack ? pair->start.sample : pair->end;

	prof_dev_export(dev, &(struct profile_sample){
				     .time_ns = pair->end->time_ns,
				     .pid = sample->pid,
				     .tid = sample->tid,
				     .stack = sample->stack,
				     .count = 1,
				     .value = pair->delay_ns,
			     });
}

/* Prints both events with their stacks, and exports the start's stack, weighted by the delay. */
static void print_pair(struct prof_dev *dev, const struct pair *pair)
{
	if (latency_of(dev)->detail) {
		latency_detail_outlier(dev, &pair->start, pair->end, pair->delay_ns);
	} else {
		if (!dev->is_source)
			output_pair(dev->output, pair->delay_ns, NULL);
		prof_dev_print_event(dev, pair->start.sample);
		prof_dev_print_event(dev, pair->end);
	}
	export_pair(dev, pair);
}

static struct heatmap *open_heatmap(struct prof_dev *dev, u64 kind)
{
	struct latency *latency = dev->state;
	__cleanup(writer_free) struct writer name = {};
	__autoerror struct error err = {};
	struct heatmap *heatmap = NULL;

	writer_string(&name, latency->heatmap);
	if (latency->class->write_kind) {
		writer_char(&name, '-');
		latency->class->write_kind(dev, kind, &name);
	}
	/* An alias must not lead into another directory. */
	for (size_t at = strlen(latency->heatmap); at < name.len; at++)
		if (name.buf[at] == '/')
			name.buf[at] = '_';
	vec_for_each(named, &latency->named_heatmaps)
		if (streq(named->name, writer_text(&name)))
			return named->heatmap;
	if (prof_dev_open_heatmap(dev, writer_text(&name), "ns", &heatmap, &err) < 0)
		prof_dev_fail(dev, &err);
	vec_push(&latency->named_heatmaps,
		 (struct named_heatmap){ xstrdup(writer_text(&name)), heatmap });
	return heatmap;
}

static void add_to_heatmap(struct prof_dev *dev, const struct pair *pair)
{
	struct latency *latency = dev->state;
	struct expr_value kind = {};
	struct heatmap **heatmap;

	if (latency->class->write_kind &&
	    !prof_dev_eval(dev, pair->rule->keys.at[LATENCY_KIND], pair->end, &kind))
		return;
	heatmap = hash_find(&latency->heatmaps, &kind.number);
	if (unlikely(!heatmap)) {
		heatmap = hash_insert(&latency->heatmaps, &kind.number);
		*heatmap = open_heatmap(dev, kind.number);
	}
	if (*heatmap)
		heatmap_add(*heatmap, pair->end->time_ns, pair->delay_ns);
}

void latency_take_pair(void *arg, const struct pair *pair)
{
	struct prof_dev *dev = arg;
	struct latency *latency = dev->state;

	if (pair->rule == latency->untimed_rule)
		return;
	if (latency->heatmap)
		add_to_heatmap(dev, pair);
	if (pair->outlier)
		(latency->class->outlier ?: print_pair)(dev, pair);
	else if (latency->exports_every_pair && !pair_is_mark(&pair->start))
		export_pair(dev, pair);
}

static void take_unpaired(void *arg, const struct pair_start *start, enum unpaired why, u64 age_ns)
{
	struct prof_dev *dev = arg;
	struct latency *latency = dev->state;

	if (why == UNPAIRED_NEVER_ENDED)
		latency_note_pending(dev, start, age_ns);
	if (why == UNPAIRED_LOSS && latency->detail && latency->than_ns &&
	    age_ns > latency->than_ns)
		latency_detail_outlier(dev, start, NULL, age_ns);
}

static int check_thresholds(struct latency *latency, struct error *err)
{
	if (latency->than_ns && latency->only_than_ns && latency->than_ns != latency->only_than_ns)
		return error_usage(err, "--than and --only-than both set the threshold; give one");
	latency->than_ns = latency->than_ns ?: latency->only_than_ns;
	if (latency->than_ns && latency->lower_ns > latency->than_ns)
		return error_usage(err, "--lower is above --than, so every pair would be printed; "
					"they print the fast and the slow ones, not those between");
	return 0;
}

/* A kind's file is made at its first pair, which is too late to hear of a slip. */
static int check_heatmap(const char *name, struct error *err)
{
	__autofree char *copy = xasprintf("%s.lat", name);
	const char *directory = dirname(copy);

	if (access(directory, W_OK) == 0)
		return 0;
	return error_system(err, -errno, "--heatmap: cannot write in %s: %m", directory);
}

static void want_every_pair(struct plan *plan, const char *why)
{
	plan->pairing.every_pair = true;
	plan->needs_samples = why;
}

int latency_open(struct prof_dev *dev, const struct latency_class *class, struct error *err)
{
	struct latency *latency = dev->state;
	struct plan *plan = dev->plan;
	int r = check_thresholds(latency, err);

	if (r < 0)
		return r;
	latency->class = class;
	dev->hold_stacks = latency_hold_stacks;
	latency->key_name = "key";
	hash_init(&latency->heatmaps, sizeof(u64), sizeof(struct heatmap *));
	latency->delay_value = plan_add_value(plan, PLAN_DISTRIBUTION);
	if (latency->than_ns)
		latency->than_value = plan_add_value(plan, PLAN_SUM);

	plan->pairing.keys = class->keys;
	plan->pairing.than_ns = latency->than_ns;
	plan->pairing.lower_ns = latency->lower_ns;
	plan->pairing.hooks = (struct pair_hooks){ latency_take_pair, take_unpaired, dev };
	dev->picks_events = latency->than_ns || latency->lower_ns;
	dev->output->shared |= dev->picks_events;

	vec_for_each(event, &dev->events)
		if (event_attribute(*event, ATTR_TRIGGER))
			plan->needs_samples = "trigger reports at one event in particular";

	dev->exports_itself = true;
	dev->profile.event = dev->monitor->name;
	dev->profile.unit = PROFILE_NS;
	if (prof_dev_exporting(dev) && !class->outlier && !pairing_keeps_samples(&plan->pairing)) {
		latency->exports_every_pair = plan->pairing.keep_samples = true;
		want_every_pair(plan, "without --than, every pair is exported");
	}
	if (!latency->heatmap)
		return 0;
	want_every_pair(plan, "--heatmap needs the time of each pair");
	return check_heatmap(latency->heatmap, err);
}

static int add_key(struct plan_rule *rule, const char *text, struct error *err)
{
	struct expr *expr;
	int r = pair_compile(rule->event, text, &expr, err);

	if (r == 0)
		plan_rule_key(rule, expr);
	return r;
}

int latency_add_update(struct plan_rule *rule, unsigned int value, const char *text,
		       struct error *err)
{
	struct expr *expr;
	int r = pair_compile(rule->event, text, &expr, err);

	if (r == 0)
		plan_rule_update(rule, value, expr);
	return r;
}

static int add_instance(struct prof_dev *dev, struct plan_rule *rule, const char *comm,
			struct error *err)
{
	struct latency *latency = dev->state;

	if (dev->plan->pairing.keys != PAIR_BY_THREAD)
		return add_key(rule, latency->signed_key ? "_key" : "(unsigned long)_key", err);
	if (latency->by_process || latency->by_cpu)
		return add_key(rule, latency->by_cpu ? "_cpu" : "_pid", err);
	if (!latency->comm_value)
		latency->comm_value = plan_add_value(dev->plan, PLAN_LABEL);
	/* The idle tasks, which all have the id 0, may go by negative keys. */
	return add_key(rule, "_key < 0 ? 0 : _key", err) ?:
		       latency_add_update(rule, latency->comm_value, comm ?: "_comm", err);
}

static int add_delay(struct prof_dev *dev, struct plan_rule *rule, struct error *err)
{
	const struct latency *latency = dev->state;
	__autofree char *slower =
		xasprintf("_tag >= 0 && _delay_ns > %" PRIu64 "ul", latency->than_ns);
	int r = latency_add_update(rule, latency->delay_value, "_delay_ns", err);

	if (r == 0 && latency->than_ns)
		r = latency_add_update(rule, latency->than_value, slower, err);
	return r;
}

static int add_untimed(struct prof_dev *dev, struct plan_rule *rule, struct error *err)
{
	struct latency *latency = dev->state;

	latency->untimed_rule = rule;
	latency->untimed_value = plan_add_value(dev->plan, PLAN_SUM);
	return latency_add_update(rule, latency->untimed_value, "1", err);
}

static int add_row(struct prof_dev *dev, struct plan_rule *rule, const struct latency_rule *text,
		   struct error *err)
{
	int r = add_key(rule, text->kind, err);

	if (text->untimed)
		latency_of(dev)->untimed_column = text->untimed;
	r = r ?: (text->untimed ? add_untimed : add_delay)(dev, rule, err);
	if (r == 0 && dev->options->per_instance)
		r = add_instance(dev, rule, text->comm, err);
	return r;
}

int latency_add_rule(struct prof_dev *dev, struct event *event, const struct latency_rule *text,
		     struct plan_rule **result, struct error *err)
{
	struct pair_steps_text steps = text->steps;
	struct plan_rule *rule;
	int r;

	/* To perf, every thread outside kscope's PID namespace has the id 0. */
	if (!steps.key && dev->plan->pairing.keys == PAIR_BY_THREAD && !prof_dev_by_thread(dev) &&
	    !machine_in_initial_pid_namespace(dev->machine))
		steps.key = "common_pid";
	r = plan_add_pair_rule(dev->plan, event, &steps, &rule, err);
	if (r == 0 && steps.pair_if)
		r = add_row(dev, rule, text, err);
	if (result)
		*result = rule;
	return r;
}

/* "_cpu >= 0 && _cpu <= 3 || ..." */
static void write_cpu_test(const struct perf_cpu_map *cpus, struct writer *out)
{
	for (int cpu = 0; cpu < cpus_end(cpus); cpu++) {
		if (!cpus_have(cpus, cpu))
			continue;
		if (!cpu || !cpus_have(cpus, cpu - 1))
			writer_printf(out, "%s_cpu >= %d", out->len ? " || " : "", cpu);
		if (!cpus_have(cpus, cpu + 1))
			writer_printf(out, " && _cpu <= %d", cpu);
	}
}

char *latency_watch_all_cpus(struct prof_dev *dev)
{
	__cleanup(writer_free) struct writer text = {};

	if (!dev->options->target.cpus || prof_dev_by_thread(dev))
		return xstrdup("1");
	write_cpu_test(dev->target->cpus, &text);
	prof_dev_watch_all_cpus(dev);
	return xasprintf("(%s)", writer_text(&text));
}

bool latency_can_have(struct prof_dev *dev, const char *name)
{
	return !dev->machine->stored || stored_find(dev->machine->stored, name);
}

int latency_require_events(struct prof_dev *dev, const char *const *names, struct error *err)
{
	__cleanup(writer_free) struct writer list = {};
	__autovec word_vec missing = {};

	for (; *names; names++)
		if (!latency_can_have(dev, *names))
			vec_push(&missing, *names);
	vec_for_each(name, &missing)
		writer_printf(&list, "%s%s",
			      !list.len			 ? "" :
			      name == vec_last(&missing) ? " and " :
							   ", ",
			      *name);
	return missing.len ? stored_lacks(dev->machine->stored, writer_text(&list), err) : 0;
}

void latency_sample(struct prof_dev *dev, const struct sample *sample)
{
	if (latency_of(dev)->detail)
		latency_detail_add(dev, sample);
	if (likely(!sample->event->attributes.len) || !event_attribute(sample->event, ATTR_TRIGGER))
		return;
	prof_dev_report_now(dev);
	prof_dev_print(dev, sample);
}

void latency_statistics(struct prof_dev *dev)
{
	const struct starts *starts = prof_dev_starts(dev);
	__cleanup(writer_free) struct writer text = {};
	struct tally tally = prof_dev_tally(dev);

	if (starts)
		writer_printf(&text, ", %zu starts pending of at most %zu", starts_count(starts),
			      dev->plan->pairing.max_starts);
	for (enum unpaired why = 0; why < UNPAIRED_NEVER_ENDED; why++)
		writer_printf(&text, ", %" PRIu64 " %s", tally.unpaired[why], unpaired_names[why]);
	if (latency_of(dev)->detail)
		latency_detail_statistics(dev, &text);
	output_warn(dev->output, "%s: %" PRIu64 " pairs%s", dev->monitor->name, tally.events,
		    writer_text(&text));
}

void latency_close(struct prof_dev *dev)
{
	struct latency *latency = dev->state;

	key_printer_free(latency->key_printer);
	vec_free(&latency->overdue);
	latency_blocked_free(latency->blocked);
	hash_free(&latency->heatmaps);
	vec_for_each(named, &latency->named_heatmaps)
		free(named->name);
	vec_free(&latency->named_heatmaps);
	latency_detail_free(latency->detail);
}
