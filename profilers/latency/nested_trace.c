// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which traced functions call which, and for how long. A start's tag, and a row's kind, is a node of
 * the call tree together with the place of its function's entry in dev->events. The tag of a uprobe
 * also has its frame.
 */
#include <inttypes.h>

#include "chain.h"

#define MAX_NODES 4096

enum impl { IMPL_CALL_DELAY, IMPL_CALL, IMPL_DELAY };

/* One call path. Node 0 is the root, which stands for no function. */
struct node {
	size_t entry;
	u32 parent, first_child, next_sibling;
	u32 depth, line;
	bool recursive;
};

struct nested_trace {
	struct chain chain;
	int impl;

	struct latency_class class;
	/* By the place of an entry: that of its return, and the name of its function. */
	size_t *returns;
	string_vec functions;
	VEC(struct node) nodes;
	u64 without_node;
};

static const char *const impl_names[] = { "call-delay", "call", "delay", NULL };

static const struct option_spec options[] = {
	CHAIN_OPTION_KEY,
	OPTION_CHOICE(struct nested_trace, impl, "impl", impl_names,
		      "The tree with its times, the tree alone, or a row for each function"),
	LATENCY_OPTIONS,
	LATENCY_DETAIL_OPTIONS,
	{},
};

static u64 make_tag(u32 node, size_t entry)
{
	return (u64)node * EVENTS_MAX + entry;
}

static u32 tag_node(u64 tag)
{
	return (tag & ((1 << CHAIN_FRAME_SHIFT) - 1)) / EVENTS_MAX;
}

/* 0 if it has none. */
static u64 tag_frame(u64 tag)
{
	return tag >> CHAIN_FRAME_SHIFT;
}

static size_t tag_entry(u64 tag)
{
	return tag % EVENTS_MAX;
}

/* 0 if the tree is full. However deep a recursion goes, it has just one more node. */
static u32 find_node(struct nested_trace *trace, u32 parent, size_t entry)
{
	struct node *nodes = trace->nodes.at, node = { entry, parent };
	u32 *link = &nodes[parent].first_child;

	for (; *link; link = &nodes[*link].next_sibling)
		if (nodes[*link].entry == entry)
			return *link;
	for (u32 above = parent; above && !node.recursive; above = nodes[above].parent) {
		node.recursive = nodes[above].entry == entry;
		if (node.recursive && nodes[above].recursive)
			return above;
	}
	if (trace->nodes.len > MAX_NODES)
		return 0;
	node.depth = parent ? nodes[parent].depth + 1 : 0;
	*link = trace->nodes.len;
	vec_push(&trace->nodes, node);
	return trace->nodes.len - 1;
}

/* A call's frame lies below its caller's. Any other was left without a return, or is a coroutine's. */
static const struct pair_start *find_caller(const struct pair_start *outer, u64 frame)
{
	while (outer && frame && tag_frame(outer->tag) &&
	       !chain_frame_encloses(tag_frame(outer->tag), frame))
		outer = outer->outer;
	return outer;
}

static s64 nest(void *arg, const struct pair_start *outer, s64 tag)
{
	struct prof_dev *dev = arg;
	struct nested_trace *trace = dev->state;
	size_t entry = tag_entry(tag);
	u32 node = 0;

	if (trace->impl == IMPL_DELAY)
		return tag;
	outer = find_caller(outer, tag_frame(tag));
	if (!outer || tag_node(outer->tag))
		node = find_node(trace, outer ? tag_node(outer->tag) : 0, entry);
	trace->without_node += !node;
	return tag | make_tag(node, entry);
}

static u64 chain_kind_of(struct prof_dev *dev, u64 kind)
{
	const struct nested_trace *trace = dev->state;

	return chain_kind(tag_entry(kind), trace->returns[tag_entry(kind)]);
}

static void write_start(struct prof_dev *dev, s64 tag, struct writer *out)
{
	chain_class.write_start(dev, (s64)tag_entry(tag), out);
}

static void write_kind(struct prof_dev *dev, u64 kind, struct writer *out)
{
	chain_class.write_kind(dev, chain_kind_of(dev, kind), out);
}

static void flat_columns(struct prof_dev *dev, struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, .sort_rank = 2));
	chain_class.kind_columns(dev, report);
}

static void flat_cells(struct prof_dev *dev, struct report *report, u64 kind)
{
	report_unsigned(report, kind);
	chain_class.kind_cells(dev, report, chain_kind_of(dev, kind));
}

static void tree_columns(struct prof_dev *dev, struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, .sort_rank = 2));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .name = "start"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .name = "end"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .name = "path"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .title = "function"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, .name = "depth"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, .name = "recursive"));
}

static void write_path(struct prof_dev *dev, const struct node *node, struct writer *out)
{
	const struct nested_trace *trace = dev->state;

	if (node->parent) {
		write_path(dev, &trace->nodes.at[node->parent], out);
		writer_char(out, ';');
	}
	writer_string(out, trace->functions.at[node->entry]);
}

static void tree_cells(struct prof_dev *dev, struct report *report, u64 kind)
{
	const struct nested_trace *trace = dev->state;
	const struct node unplaced = { tag_entry(kind), .line = MAX_NODES + tag_entry(kind) + 1 };
	const struct node *node = tag_node(kind) ? &trace->nodes.at[tag_node(kind)] : &unplaced;
	__cleanup(writer_free) struct writer path = {}, line = {};

	writer_string(&path, tag_node(kind) ? "" : "...;");
	write_path(dev, node, &path);
	for (u32 depth = 1; depth <= node->depth; depth++)
		writer_string(&line, depth < node->depth ? "|  " : "|- ");
	writer_printf(&line, "%s%s%s", tag_node(kind) ? "" : "... ",
		      trace->functions.at[node->entry], node->recursive ? " R" : "");

	report_unsigned(report, node->line);
	report_text(report, trace->chain.names.full.at[node->entry]);
	report_text(report, trace->chain.names.full.at[trace->returns[node->entry]]);
	report_text(report, writer_text(&path));
	report_text(report, writer_text(&line));
	report_unsigned(report, node->depth);
	report_unsigned(report, node->recursive);
}

static bool has_filters(const struct prof_dev *dev)
{
	vec_for_each(event, &dev->events)
		if (chain_traces(*event) && (*event)->filter_text)
			return true;
	return false;
}

static int add_function(struct prof_dev *dev, size_t entry, size_t exit, struct error *err)
{
	struct nested_trace *trace = dev->state;
	bool framed = chain_frame_call(dev->events.at[entry], dev->events.at[exit]);
	__autofree char *ends = framed ?
					xasprintf("_tag %% %d == %zu && _tag >> %d == " CHAIN_FRAME,
						  EVENTS_MAX, entry, CHAIN_FRAME_SHIFT) :
					xasprintf("_tag %% %d == %zu", EVENTS_MAX, entry);
	__autofree char *tag =
		framed ? xasprintf(CHAIN_FRAME " << %d | %zu", CHAIN_FRAME_SHIFT, entry) :
			 xasprintf("%zu", entry);
	__autofree char *kind = xasprintf("_tag & %d", (1 << CHAIN_FRAME_SHIFT) - 1);
	/* An open call in the very frame of a new one will never return. */
	struct latency_rule start = {
		{ .end_if = framed ? ends : NULL, .start_if = trace->chain.on_cpus, .tag = tag }
	};
	/* After a tail call two functions return at once, in no fixed order. The inner ends first. */
	__autofree char *same_frame = xasprintf("_tag >> %d == " CHAIN_FRAME, CHAIN_FRAME_SHIFT);
	struct latency_rule end = { { .end_if = framed && !has_filters(dev) ? same_frame : ends,
				      .pair_if = "1" },
				    .kind = kind };

	trace->returns[entry] = exit;
	chain_key_rule(dev, dev->events.at[entry], &start);
	chain_key_rule(dev, dev->events.at[exit], &end);
	return latency_add_rule(dev, dev->events.at[entry], &start, NULL, err) ?:
		       latency_add_rule(dev, dev->events.at[exit], &end, NULL, err);
}

static bool is_return_probe(const struct event *event)
{
	return event->kind == EVENT_KRETPROBE || event->kind == EVENT_URETPROBE;
}

static int add_group(struct prof_dev *dev, unsigned int stage, struct error *err)
{
	size_t places[2], count = 0;

	for (size_t i = 0; i < dev->events.len; i++)
		if (dev->events.at[i]->stage == stage && chain_traces(dev->events.at[i]) &&
		    count++ < 2)
			places[count - 1] = i;
	if (!count)
		return 0;
	if (count != 2)
		return error_usage(
			err,
			"each -e holds one function's entry and then its return, as in -e "
			"irq:softirq_entry,irq:softirq_exit, but '%s' has %zu traced %s",
			dev->options->events.at[stage], count, count == 1 ? "event" : "events");
	if (is_return_probe(dev->events.at[places[0]]) &&
	    !is_return_probe(dev->events.at[places[1]]))
		return error_usage(err, "%s stands before %s; put the entry first",
				   dev->events.at[places[0]]->full_name,
				   dev->events.at[places[1]]->full_name);
	return add_function(dev, places[0], places[1], err);
}

/* An entry's name without "uprobe:" and the like, unless another function would have it too. */
static void name_functions(struct prof_dev *dev)
{
	struct nested_trace *trace = dev->state;

	for (size_t i = 0; i < dev->events.len; i++) {
		const char *label = event_label(dev->events.at[i]);
		size_t earlier = 0;

		for (size_t other = 0; other < i; other++)
			earlier += trace->returns[other] &&
				   streq(label, event_label(dev->events.at[other]));
		vec_push(&trace->functions,
			 earlier ? xasprintf("%s_%zu", label, earlier + 1) : xstrdup(label));
	}
}

static int nested_open(struct prof_dev *dev, struct error *err)
{
	struct nested_trace *trace = dev->state;
	int r;

	trace->class = chain_class;
	trace->class.kind_columns = trace->impl == IMPL_DELAY ? flat_columns : tree_columns;
	trace->class.kind_cells = trace->impl == IMPL_DELAY ? flat_cells : tree_cells;
	trace->class.write_start = write_start;
	trace->class.write_kind = write_kind;
	trace->returns = xcalloc(dev->events.len + 1, sizeof(*trace->returns));
	vec_push(&trace->nodes, (struct node){});

	r = chain_open(dev, &trace->class, err) ?: chain_settle_keys(dev, err);
	for (size_t stage = 0; r == 0 && stage < dev->options->events.len; stage++)
		r = add_group(dev, stage, err);
	if (r < 0)
		return r;
	if (!dev->plan->rules.len)
		return error_usage(err, "every event is untraced, so nothing can pair");
	name_functions(dev);
	dev->plan->pairing.hooks.nest = nest;
	dev->plan->needs_samples = "calls are nested in user space";
	return latency_open_detail(dev, trace->chain.key, err);
}

/* Returns the next free line. */
static u32 number_lines(struct node *nodes, u32 node, u32 line)
{
	nodes[node].line = line++;
	for (u32 child = nodes[node].first_child; child; child = nodes[child].next_sibling)
		line = number_lines(nodes, child, line);
	return line;
}

/* A caller that has not returned in this interval still needs its line, above its callees'. */
static void add_callers(struct prof_dev *dev)
{
	const struct node *nodes = ((struct nested_trace *)dev->state)->nodes.at;
	struct key {
		u64 parts[2]; /* LATENCY_KIND, and maybe LATENCY_INSTANCE */
	};
	__autovec VEC(struct key) keys = {};

	table_for_each(row, dev->table)
		vec_push(&keys, (struct key){ { table_key_number(dev->table, row, LATENCY_KIND),
						breakdown_row_instance(dev, row) } });
	vec_for_each(key, &keys) {
		for (u32 node = tag_node(key->parts[LATENCY_KIND]); (node = nodes[node].parent);) {
			key->parts[LATENCY_KIND] = make_tag(node, nodes[node].entry);
			table_row(dev->table, key->parts);
		}
	}
}

static void report_calls(struct prof_dev *dev, struct report *report)
{
	const struct latency *latency = dev->state;

	if (dev->options->per_instance)
		latency_instance_columns(dev, report, 1);
	tree_columns(dev, report);
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, .name = "calls"));
	table_for_each(row, dev->table) {
		if (dev->options->per_instance)
			latency_instance_cells(dev, report, row);
		tree_cells(dev, report, table_key_number(dev->table, row, LATENCY_KIND));
		report_unsigned(report,
				histogram_figures(row[latency->delay_value].histogram)->count);
	}
}

static void nested_report(struct prof_dev *dev, struct report *report)
{
	struct nested_trace *trace = dev->state;

	number_lines(trace->nodes.at, 0, 0);
	add_callers(dev);
	(trace->impl == IMPL_CALL ? report_calls : latency_report)(dev, report);
}

static void nested_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	const struct nested_trace *trace = dev->state;

	latency_drained(dev, time_ns, last);
	if (last && trace->without_node)
		output_gap(dev->output,
			   "the tree is full at %d call paths, so %" PRIu64
			   " calls are listed without their callers; trace fewer functions",
			   MAX_NODES, trace->without_node);
}

static void nested_close(struct prof_dev *dev)
{
	struct nested_trace *trace = dev->state;

	free(trace->returns);
	string_vec_free(&trace->functions);
	vec_free(&trace->nodes);
	chain_close(dev);
}

static const char *const examples[] = {
	"nested-trace -e irq:softirq_entry,irq:softirq_exit "
	"-e timer:timer_expire_entry,timer:timer_expire_exit -i 1000",
	"nested-trace -e kprobe:vfs_read,kretprobe:vfs_read -e kprobe:schedule,kretprobe:schedule "
	"-k common_pid --than 10ms --detail=samekey",
	"nested-trace -e uprobe:parse@./app,uretprobe:parse@./app -- ./app",
	NULL,
};

MONITOR(nested_trace) = {
	.name = "nested-trace",
	.subject = SUBJECT_LATENCY,
	.summary = "Show which traced functions call which, and for how long",
	.description =
		"Each -e is one function: its entry, then its return. Each call path has a line in "
		"the tree, times include the callees', and R marks recursion. Without a key, calls "
		"nest within a CPU or, for -p, -t and a command, within a thread; on CPUs, give -k "
		"common_pid for functions that can sleep.",
	.examples = examples,
	.event_template = "/./[key=./][alias=./][stack/][untraced/][trigger/]",
	.flags = LATENCY_FLAGS | MONITOR_EVENTS | MONITOR_SOURCES,
	.options = options,
	.state_size = sizeof(struct nested_trace),
	.open = nested_open,
	.sample = latency_sample,
	.lost = latency_lost,
	.drained = nested_drained,
	.report = nested_report,
	.statistics = latency_statistics,
	.close = nested_close,
};
