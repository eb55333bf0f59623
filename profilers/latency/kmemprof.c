// SPDX-License-Identifier: GPL-2.0-only
/* Which stacks allocate and free most. A start's tag is the object's size, and its event's place. */
#include <inttypes.h>

#include "chain.h"

#define KMALLOC "kmem:kmalloc"
#define DEFAULT_TOP 10
/* Live objects outnumber the keys of other profilers by far. */
#define OBJECTS_PER_KEY 8
#define MAX_SIZE ((UINT64_C(1) << 48) - 1)

enum section { ALLOCATED, FREED, NOT_FREED, LOST_TRACK, NR_SECTIONS };

static const struct {
	const char *table, *caption;
} sections[] = {
	[ALLOCATED] = { "allocated", "Allocated" },
	[FREED] = { "freed", "Freed" },
	[NOT_FREED] = { "not-freed", "Not freed" },
	[LOST_TRACK] = { "lost-track", "Not freed until events were lost" },
};

struct site {
	u32 place;
	stack_id stack;
};

struct sums {
	u64 bytes, objects;
};

struct row {
	struct site site;
	struct sums sums;
};

/* The table of stacks is bounded, and so these are. */
struct allocations {
	struct hash sites[NR_SECTIONS]; /* since the last report */
	struct hash steps;		/* of each event that allocates */
	size_t top;

	struct expr *path_site; /* who asked kmalloc() for PATH_MAX bytes; may be NULL */
	struct hash perf_sites; /* whether each of those is perf's */
};

struct kmemprof {
	struct multi_trace trace;
	s64 top;
};

static const struct option_spec options[] = {
	OPTION_STRING(struct chain, key, "key", "EXPR",
		      "The object, unless key= gives it (default ptr)", .letter = 'k'),
	OPTION_INTEGER(struct kmemprof, top, "top", "N",
		       "Show this many stacks of each table (default 10; in JSON, all)", .min = 1,
		       .max = INT32_MAX),
	{},
};

static struct allocations *allocations_of(struct prof_dev *dev)
{
	return ((struct multi_trace *)dev->state)->impl_state;
}

static void credit(struct prof_dev *dev, enum section section, struct site site, u64 tag)
{
	struct sums *sums = hash_insert(&allocations_of(dev)->sites[section], &site);

	sums->bytes += tag / EVENTS_MAX;
	sums->objects++;
}

static void take_free(void *arg, const struct pair *pair)
{
	struct prof_dev *dev = arg;
	u32 place = 0;

	while (dev->events.at[place] != pair->end->event)
		place++;
	credit(dev, FREED, (struct site){ place, pair->end->stack }, pair->start.tag);
}

static void take_leftover(void *arg, const struct pair_start *start, enum unpaired why, u64 age_ns)
{
	if (why == UNPAIRED_NEVER_ENDED || why == UNPAIRED_LOSS)
		credit(arg, why == UNPAIRED_LOSS ? LOST_TRACK : NOT_FREED,
		       (struct site){ start->tag % EVENTS_MAX, start->stack }, start->tag);
}

static bool is_perfs(struct prof_dev *dev, u64 call_site)
{
	struct hash *sites = &allocations_of(dev)->perf_sites;
	bool *perfs = hash_find(sites, &call_site);
	struct kernel_symbol symbol;

	if (!perfs) {
		perfs = hash_insert(sites, &call_site);
		/* Its callee perf_event_mmap_event() allocates, and may not have been inlined. */
		*perfs = kallsyms_find_code(dev->machine->kallsyms, call_site, &symbol) &&
			 skip_prefix(symbol.name, "perf_event_mmap");
	}
	return *perfs;
}

/* The kernel allocates a path for each record that tells kscope of a new mapping. */
static bool kmemprof_keep(struct prof_dev *dev, struct sample *sample)
{
	const struct allocations *allocations = allocations_of(dev);
	struct expr_value site;

	return !allocations->path_site || !streq(sample->event->full_name, KMALLOC) ||
	       expr_eval(allocations->path_site, &sample->input, &site) < 0 || !site.number ||
	       !is_perfs(dev, site.number);
}

/* An allocation counts when it is made, even if the engine cannot keep track of it. */
static void kmemprof_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct pair_steps **steps = hash_find(&allocations_of(dev)->steps, &sample->event);
	struct expr_value starts, tag;

	/* The engine has counted any fault. */
	if (steps && expr_eval((*steps)->start_if, &sample->input, &starts) >= 0 && starts.number &&
	    expr_eval((*steps)->tag, &sample->input, &tag) >= 0) {
		credit(dev, ALLOCATED, (struct site){ tag.number % EVENTS_MAX, sample->stack },
		       tag.number);
		prof_dev_export(dev, &(struct profile_sample){
					     .time_ns = sample->time_ns,
					     .pid = sample->pid,
					     .tid = sample->tid,
					     .stack = sample->stack,
					     .count = 1,
					     .value = tag.number / EVENTS_MAX,
				     });
	}
	latency_sample(dev, sample);
}

static int check_number(struct event *event, const char *text, bool given, const char *attribute,
			struct error *err)
{
	__cleanup(expr_freep) struct expr *expr = NULL;
	int r = breakdown_compile(event, attribute, text, &expr, err);

	if (r < 0 && !given)
		return error_usage(err, "%s has no field %s; write %s//%sEXPR/", event->full_name,
				   text, event->source, attribute);
	if (r == 0 && expr_kind(expr) == EXPR_TEXT)
		return error_usage(err, "%s of %s is text; give a number", attribute,
				   event->full_name);
	return r;
}

static int add_allocation(struct prof_dev *dev, size_t place, const char *key, const char *on_cpu,
			  struct error *err)
{
	struct allocations *allocations = allocations_of(dev);
	struct event *event = dev->events.at[place];
	const char *given = event_attribute(event, ATTR_SIZE), *size = given ?: "bytes_alloc";
	const char *role = event_attribute(event, ATTR_ROLE) ?: "1";
	/* NULL is a failure, and 16 is what the kernel gives for no bytes at all. */
	__autofree char *start_if =
		xasprintf("(unsigned long)(%s) > %d && (%s) & 1 && %s", key,
			  skip_prefix(event->full_name, KMALLOC) ? 16 : 0, role, on_cpu);
	__autofree char *tag = xasprintf("((unsigned long)(%s) & %" PRIu64 "ul) * %d + %zu", size,
					 MAX_SIZE, EVENTS_MAX, place);
	struct pair_steps_text steps = { key, .start_if = start_if, .tag = tag };
	struct plan_rule *rule;
	int r = check_number(event, size, given, "size=", err) ?:
			plan_add_pair_rule(dev->plan, event, &steps, &rule, err);

	if (r)
		return r;
	*(struct pair_steps **)hash_insert(&allocations->steps, &event) = rule->steps;
	if (allocations->path_site || !streq(event->full_name, KMALLOC))
		return 0;
	return breakdown_compile(event, "call_site", "bytes_req == 4096 ? call_site : 0",
				 &allocations->path_site, err);
}

static int add_free(struct prof_dev *dev, struct event *event, const char *key, struct error *err)
{
	__autofree char *end_if = xasprintf("(%s) & 2", event_attribute(event, ATTR_ROLE) ?: "2");
	struct pair_steps_text steps = { key, .end_if = end_if, .pair_if = "1" };
	struct plan_rule *rule;
	int r = plan_add_pair_rule(dev->plan, event, &steps, &rule, err);

	if (r < 0)
		return r;
	/* The kernel frees much of what a task has allocated in other tasks, or from RCU. */
	if (skip_prefix(event->full_name, "kmem:"))
		event_watch_all_tasks(event);
	plan_rule_key(rule, expr_constant(0));
	plan_rule_update(rule, 0, NULL);
	return 0;
}

static int add_rules(struct prof_dev *dev, struct error *err)
{
	__autofree char *on_cpu = latency_watch_all_cpus(dev);
	unsigned int groups = 0, stage = 0;
	int r = 0;

	for (size_t i = 0; r == 0 && i < dev->events.len; i++) {
		struct event *event = dev->events.at[i];
		const char *given = chain_key(dev, event), *key = given ?: "ptr";

		if (!chain_traces(event))
			continue;
		groups += !groups || event->stage != stage;
		stage = event->stage;
		r = check_number(event, key, given, "key=", err);
		r = r			?:
			    groups == 1 ? add_allocation(dev, i, key, on_cpu, err) :
					  add_free(dev, event, key, err);
	}
	if (r == 0 && groups != 2)
		return error_usage(err,
				   "give one -e for the events that allocate, and then one for "
				   "those that free, as in -e kmem:kmalloc -e kmem:kfree");
	return r;
}

static void warn_of_slips(struct prof_dev *dev)
{
	const struct latency *latency = dev->state;

	vec_for_each(rule, &dev->plan->rules)
		if (!event_has_stack((*rule)->event))
			output_warn(dev->output, "%s has no stack, so it has one row; add -g",
				    (*rule)->event->full_name);
	if (dev->options->per_instance || latency->than_ns || latency->only_than_ns ||
	    latency->lower_ns || latency->hist || latency->heatmap || latency->detail_spec.wanted)
		output_warn(dev->output, "kmemprof measures no time and has no rows by instance, "
					 "so it ignores the options for those");
}

static void hold_stacks(struct prof_dev *dev)
{
	latency_hold_stacks(dev);
	for (enum section section = 0; section < NR_SECTIONS; section++) {
		const struct hash *sites = &allocations_of(dev)->sites[section];
		const struct sums *sums;

		hash_for_each(sums, sites)
			stacks_hold(dev->machine->stacks,
				    ((const struct site *)hash_key(sites, sums))->stack);
	}
}

static int impl_open(struct prof_dev *dev, struct error *err)
{
	struct multi_trace *trace = dev->state;
	struct allocations *allocations = trace->impl_state = NEW(struct allocations);
	struct plan *plan = dev->plan;
	int r;

	for (enum section section = 0; section < NR_SECTIONS; section++)
		hash_init(&allocations->sites[section], sizeof(struct site), sizeof(struct sums));
	hash_init(&allocations->steps, sizeof(struct event *), sizeof(struct pair_steps *));
	hash_init(&allocations->perf_sites, sizeof(u64), sizeof(bool));
	allocations->top = output_default_rows(dev->output, DEFAULT_TOP);
	event_names_init_by_stage(&trace->chain.names, &dev->events);

	plan_add_value(plan, PLAN_COUNT);
	plan->needs_samples = "allocations and frees are counted by their own stacks";
	plan->pairing.max_starts *= OBJECTS_PER_KEY;
	plan->pairing.every_pair = true;
	plan->pairing.hooks = (struct pair_hooks){ take_free, take_leftover, .arg = dev };
	dev->exports_itself = true;
	dev->profile = (struct profile_spec){ .event = "allocations", .unit = PROFILE_BYTES };

	r = add_rules(dev, err);
	if (r == 0)
		warn_of_slips(dev);
	trace->chain.latency.detail_spec.wanted = false;
	dev->hold_stacks = hold_stacks;
	return r;
}

static int kmemprof_open(struct prof_dev *dev, struct error *err)
{
	const struct kmemprof *kmemprof = dev->state;
	int r = 0;

	if (!dev->options->events.len)
		r = prof_dev_add_events(dev, KMALLOC "//stack/", 0, err) ?:
			    prof_dev_add_events(dev, "kmem:kfree//stack/", 1, err);
	r = r ?: impl_open(dev, err);
	if (r == 0 && kmemprof->top)
		allocations_of(dev)->top = kmemprof->top;
	return r;
}

static int most_bytes_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return COMPARE(b->sums.bytes, a->sums.bytes)		 ?:
		       COMPARE(b->sums.objects, a->sums.objects) ?:
		       COMPARE(a->site.stack, b->site.stack);
}

static void share_cells(struct report *report, u64 part, u64 whole)
{
	char text[16];

	snprintf(text, sizeof(text), "%5.1f%%", whole ? 100.0 * (double)part / (double)whole : 0);
	report_unsigned(report, part);
	report_text(report, text);
}

static void begin_table(struct report *report, enum section section, struct sums total,
			size_t shown, size_t nr_rows)
{
	__cleanup(writer_free) struct writer caption = {};

	writer_printf(&caption, "%s: %" PRIu64 " bytes in %" PRIu64 " objects",
		      sections[section].caption, total.bytes, total.objects);
	if (shown < nr_rows)
		writer_printf(&caption, "; the top %zu of %zu stacks, %zu skipped", shown, nr_rows,
			      nr_rows - shown);
	report_table(report, sections[section].table, writer_text(&caption));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "bytes", "bytes"));
	report_column(report, VALUE_COLUMN(COLUMN_TEXT, .title = ""));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "objects", "objects"));
	report_column(report, VALUE_COLUMN(COLUMN_TEXT, .title = ""));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "event", "event"));
}

static void report_section(struct prof_dev *dev, struct report *report, enum section section)
{
	struct allocations *allocations = allocations_of(dev);
	struct hash *sites = &allocations->sites[section];
	size_t shown = MIN(sites->len, allocations->top);
	const struct chain *chain = dev->state;
	__autovec VEC(struct row) rows = {};
	struct sums total = {}, *sums;

	hash_for_each(sums, sites) {
		vec_push(&rows, (struct row){ *(const struct site *)hash_key(sites, sums), *sums });
		total.bytes += sums->bytes;
		total.objects += sums->objects;
	}
	hash_clear(sites);
	vec_sort(&rows, most_bytes_first);
	begin_table(report, section, total, shown, rows.len);
	vec_for_each(row, &rows) {
		if (row == rows.at + shown)
			break;
		share_cells(report, row->sums.bytes, total.bytes);
		share_cells(report, row->sums.objects, total.objects);
		report_text(report, chain->names.full.at[row->site.place]);
		report_stack(report, dev->machine->stacks, row->site.stack);
	}
}

static void kmemprof_report(struct prof_dev *dev, struct report *report)
{
	for (enum section section = 0; section < NR_SECTIONS; section++)
		report_section(dev, report, section);
}

static void impl_close(struct prof_dev *dev)
{
	struct allocations *allocations = allocations_of(dev);

	if (!allocations)
		return;
	for (enum section section = 0; section < NR_SECTIONS; section++)
		hash_free(&allocations->sites[section]);
	hash_free(&allocations->steps);
	hash_free(&allocations->perf_sites);
	expr_freep(&allocations->path_site);
	free(allocations);
}

static void kmemprof_close(struct prof_dev *dev)
{
	impl_close(dev);
	chain_close(dev);
}

const struct chain_impl kmemprof_impl = { impl_open, kmemprof_report, impl_close, kmemprof_sample,
					  kmemprof_keep };

static const char *const examples[] = {
	"kmemprof -i 5000",
	"kmemprof -e kmem:kmem_cache_alloc -e kmem:kmem_cache_free -g -p 812 --export slab.svg",
	"kmemprof -e 'kmem:mm_page_alloc//size=4096<<order/' -e kmem:mm_page_free -k pfn -g",
	NULL,
};

MONITOR(kmemprof) = {
	.name = "kmemprof",
	.subject = SUBJECT_MEMORY,
	.summary = "Show which stacks allocate and free most",
	.description =
		"The first -e allocates and the second frees; without them, kmem:kmalloc and "
		"kmem:kfree do. An allocation counts when it is made, and a free counts with the "
		"size of its allocation. What was not freed is listed at exit. Exports weigh each "
		"allocation by its bytes.",
	.examples = examples,
	.event_template = "/./[key=./][size=./][alias=./][stack/]",
	.flags = LATENCY_FLAGS | MONITOR_SOURCES,
	.options = options,
	.state_size = sizeof(struct kmemprof),
	.open = kmemprof_open,
	.keep = kmemprof_keep,
	.sample = kmemprof_sample,
	.report = kmemprof_report,
	.statistics = latency_statistics,
	.close = kmemprof_close,
};
