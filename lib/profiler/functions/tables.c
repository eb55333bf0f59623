// SPDX-License-Identifier: GPL-2.0-only
#include "profiler/functions/tables.h"

#include <inttypes.h>

#include "profiler/functions/source_text.h"

/* A caller with less than this part of the function's samples is left out. */
#define MIN_CALLER_PERCENT 1
#define CONTEXT_LINES 2

static bool is_time(const struct tables *tables)
{
	enum profile_unit unit = tables->dev->profile.unit;

	return unit == PROFILE_SAMPLED_NS || unit == PROFILE_NS;
}

static u64 scaled(u64 part, u64 whole, u64 scale)
{
	return whole ? ((__uint128_t)part * scale + whole / 2) / whole : 0;
}

/* The caption is @subject and then, for example, "on the CPU: 600 ms in 600 samples". */
static void begin_table(const struct tables *tables, const struct costs *costs, const char *name,
			const char *subject, struct cost cost)
{
	__autofree char *full_name = xasprintf("%s%s", name, costs->off_cpu ? "-off-cpu" : "");
	__cleanup(writer_free) struct writer caption = {};

	writer_string(&caption, subject);
	if (!is_time(tables))
		writer_printf(&caption, ", by %s: %" PRIu64, tables->dev->profile.event,
			      cost.weight);
	else
		writer_printf(&caption, ", %s: %" PRIu64 " ms",
			      costs->off_cpu ? "off the CPU (asleep or waiting to run)" :
					       "on the CPU",
			      scaled(cost.weight, NSEC_PER_MSEC, 1));
	writer_printf(&caption, " in %" PRIu64 " sample%s", cost.samples,
		      cost.samples == 1 ? "" : "s");
	report_table(tables->report, tables->text_only ? NULL : full_name, writer_text(&caption));
}

enum cost_columns {
	SHOW_WEIGHT = 1 << 0, /* in text, beside the share */
	PARTIAL = 1 << 1,     /* an interval may leave the row out, so it is no counter */
};

/* @name is "self" or "total", and @title the same in capitals. */
static void add_cost_columns(const struct tables *tables, const char *name, const char *title,
			     unsigned int flags)
{
	enum column_measure measure = flags & PARTIAL ? COLUMN_FIGURE : COLUMN_SUM;
	__autofree char *weight = xasprintf("%s_%s", name, is_time(tables) ? "ns" : "period");
	__autofree char *share = xasprintf("%s_share", name);
	__autofree char *percent = xasprintf("%s%%", title);
	__autofree char *amount = xasprintf("%s%s", title, is_time(tables) ? "(ms)" : "");
	struct report *report = tables->report;

	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, name, .measure = measure));
	report_column(report, VALUE_COLUMN(is_time(tables) ? COLUMN_DURATION : COLUMN_INTEGER,
					   weight, .measure = measure));
	report_column(report, VALUE_COLUMN(COLUMN_SHARE, share));
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, NULL, percent));
	report_column(report, VALUE_COLUMN(is_time(tables) ? COLUMN_HUNDREDTHS : COLUMN_INTEGER,
					   NULL, flags & SHOW_WEIGHT ? amount : NULL));
}

static void add_cost(const struct tables *tables, const struct costs *costs, struct cost cost)
{
	struct report *report = tables->report;

	report_unsigned(report, cost.samples);
	report_unsigned(report, cost.weight);
	report_unsigned(report, scaled(cost.weight, costs->all.weight, 1000000000));
	if (!cost.samples) {
		report_missing(report, ".");
		report_missing(report, ".");
		return;
	}
	report_unsigned(report, scaled(cost.weight, costs->all.weight, 10000));
	report_unsigned(report,
			is_time(tables) ? scaled(cost.weight, NSEC_PER_MSEC, 100) : cost.weight);
}

static void add_function_keys(struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "function"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "module"));
}

static void add_function_key(struct report *report, const struct function_cost *function)
{
	report_text(report, function->name);
	report_text(report, function->module);
}

/* Text has a module's last name, and the function at the end, where its length disturbs nothing. */
static void add_function_columns(struct report *report)
{
	add_function_keys(report);
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, NULL, "MODULE"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, NULL, "FUNCTION", .fit = FIT_SYMBOL));
}

static void add_function(struct report *report, const struct function_cost *function,
			 const char *indent)
{
	__autofree char *shown = xasprintf("%s%s", indent, function->name);

	add_function_key(report, function);
	report_text(report, streq(function->module, "[kernel.kallsyms]") ?
				    "[kernel]" :
				    basename(function->module));
	report_text(report, shown);
}

static int compare_names(const struct function_cost *a, const struct function_cost *b)
{
	return strcmp(a->name, b->name) ?: strcmp(a->module, b->module);
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_cost *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->cost.self.weight != b->cost.self.weight)
		return COMPARE(b->cost.self.weight, a->cost.self.weight);
	if (a->cost.total.weight != b->cost.total.weight)
		return COMPARE(b->cost.total.weight, a->cost.total.weight);
	/* Of a chain of callers with one total, _start says the least. */
	return COMPARE(a->depth, b->depth) ?: compare_names(a, b);
}

void tables_add_functions(const struct tables *tables, const struct costs *costs, size_t limit)
{
	__autovec VEC(const struct function_cost *) sorted = {};
	__autofree char *subject =
		limit < costs->functions.len ?
			xasprintf("Top %zu of %zu functions", limit, costs->functions.len) :
			xstrdup("Functions");

	if (!costs->functions.len)
		return;
	vec_for_each(function, &costs->functions)
		vec_push(&sorted, function);
	vec_sort(&sorted, compare_functions);

	begin_table(tables, costs, "functions", subject, costs->all);
	report_limit(tables->report, limit);
	add_cost_columns(tables, "self", "SELF", SHOW_WEIGHT);
	add_cost_columns(tables, "total", "TOTAL", 0);
	add_function_columns(tables->report);
	vec_for_each(function, &sorted) {
		add_cost(tables, costs, (*function)->cost.self);
		add_cost(tables, costs, (*function)->cost.total);
		add_function(tables->report, *function, "");
	}
}

typedef VEC(const struct caller_node *) node_vec;

struct tree {
	const struct tables *tables;
	const struct costs *costs;
	u64 min_weight;
	u64 nr_rows;
};

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct caller_node *a = *(void *const *)left, *b = *(void *const *)right;
	const struct function_cost *functions = ((const struct costs *)context)->functions.at;

	return COMPARE(b->cost.weight, a->cost.weight) ?:
		       compare_names(&functions[a->function], &functions[b->function]);
}

static void sort_nodes(const struct costs *costs, node_vec *nodes)
{
	if (nodes->len)
		qsort_r(nodes->at, nodes->len, sizeof(*nodes->at), compare_nodes, (void *)costs);
}

/*
 * Only a fork indents, or a deep stack would leave no room for names. @lead goes before this node's
 * name, and @indent before those of its callers.
 */
static void add_node(struct tree *tree, const struct caller_node *node, u64 parent_row,
		     const char *lead, const char *indent)
{
	const struct costs *costs = tree->costs;
	struct report *report = tree->tables->report;
	__autovec node_vec callers = {};
	u64 row = ++tree->nr_rows;

	report_unsigned(report, row);
	if (parent_row)
		report_unsigned(report, parent_row);
	else
		report_missing(report, NULL);
	add_cost(tree->tables, costs, node->cost);
	add_function(report, &costs->functions.at[node->function], lead);

	for (u32 at = node->first_child; at != NO_NODE; at = costs->nodes.at[at].next_sibling)
		if (costs->nodes.at[at].cost.weight >= tree->min_weight)
			vec_push(&callers, &costs->nodes.at[at]);
	sort_nodes(costs, &callers);
	vec_for_each(caller, &callers) {
		bool forks = callers.len > 1, is_last = caller == vec_last(&callers);
		__autofree char *first = xasprintf("%s%s", indent,
						   !forks  ? "" :
						   is_last ? "`- " :
							     "|- ");
		__autofree char *rest = xasprintf("%s%s", indent,
						  !forks  ? "" :
						  is_last ? "   " :
							    "|  ");

		add_node(tree, *caller, row, first, rest);
	}
}

void tables_add_callers(const struct tables *tables, const struct costs *costs)
{
	struct tree tree = { tables, costs };
	__autovec node_vec roots = {};

	vec_for_each(node, &costs->nodes)
		if (node->parent == NO_NODE &&
		    query_means(costs->callers_query,
				costs->functions.at[node->function].for_callers))
			vec_push(&roots, node);
	sort_nodes(costs, &roots);
	vec_for_each(root, &roots) {
		__autofree char *subject =
			xasprintf("Callers of %s", costs->functions.at[(*root)->function].name);

		begin_table(tables, costs, "caller-tree", subject, (*root)->cost);
		report_column(tables->report, KEY_COLUMN(COLUMN_INTEGER, "node"));
		report_column(tables->report, LABEL_COLUMN(COLUMN_INTEGER, "parent"));
		add_cost_columns(tables, "total", "TOTAL", SHOW_WEIGHT | PARTIAL);
		add_function_columns(tables->report);
		tree.min_weight = howmany((*root)->cost.weight, 100 / MIN_CALLER_PERCENT);
		add_node(&tree, *root, 0, "", "  ");
	}
}

struct line {
	const struct function_cost *function;
	struct line_key key;
	struct cost_pair cost;
};

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	if (a->function != b->function)
		return COMPARE(b->function->cost.total.weight, a->function->cost.total.weight) ?:
			       compare_names(a->function, b->function);
	return strcmp(a->key.file ?: "", b->key.file ?: "") ?: COMPARE(a->key.line, b->key.line);
}

static void add_line(const struct tables *tables, const struct costs *costs,
		     const struct line *line, const struct source_text *source)
{
	__autofree char *text = source_text_line(source, line->key.line);

	if (!text && !line->cost.total.samples)
		return;
	add_function_key(tables->report, line->function);
	report_text(tables->report, line->key.file);
	add_cost(tables, costs, line->cost.self);
	add_cost(tables, costs, line->cost.total);
	if (line->key.line)
		report_unsigned(tables->report, line->key.line);
	else
		report_missing(tables->report, "?");
	report_text(tables->report, text);
}

/* The lines from @first to before @end are those of one function in one file. */
static void add_file(const struct tables *tables, const struct costs *costs,
		     const struct line *first, const struct line *end)
{
	__cleanup(source_text_free) struct source_text source = {};
	const char *file = first->key.file, *why = file ? source_text_read(&source, file) : NULL;
	__autofree char *subject =
		xasprintf("Lines of %s%s%s", first->function->name, file ? " in " : "", file ?: "");
	struct report *report = tables->report;
	u64 next = 1;

	begin_table(tables, costs, "lines", subject, first->function->cost.total);
	add_function_keys(report);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "file"));
	add_cost_columns(tables, "self", "SELF", SHOW_WEIGHT);
	add_cost_columns(tables, "total", "TOTAL", 0);
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "line", "LINE"));
	/* As a figure, the text of a file never becomes the label of a metric. */
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "source", file && !why ? "SOURCE" : NULL,
					   .measure = COLUMN_FIGURE, .fit = FIT_START));

	for (const struct line *line = first; line < end; line++) {
		u64 number = line->key.line, last = number ? number + CONTEXT_LINES : 0;

		if (line + 1 < end)
			last = MIN(last, line[1].key.line - 1);
		next = number ? MAX(next, number - MIN(number, CONTEXT_LINES)) : 0;
		for (; next <= last; next++) {
			struct line context = { line->function, { file, .line = next } };

			add_line(tables, costs, next == number ? line : &context, &source);
		}
	}
	if (!file)
		report_footnote(report,
				"This code has no line numbers; build it with -g, or install "
				"its debug package.");
	else if (why)
		report_footnote(report, "The source file is not shown: %s.", why);
}

void tables_add_lines(const struct tables *tables, const struct costs *costs)
{
	__autovec VEC(struct line) lines = {};
	const struct cost_pair *cost;

	hash_for_each(cost, &costs->lines) {
		const struct line_key *key = hash_key(&costs->lines, cost);
		const struct function_cost *function = &costs->functions.at[key->function];

		if (query_means(costs->lines_query, function->for_lines))
			vec_push(&lines, (struct line){ function, *key, *cost });
	}
	vec_sort(&lines, compare_lines);
	for (size_t first = 0, end = 0; first < lines.len; first = end) {
		while (end < lines.len && lines.at[end].function == lines.at[first].function &&
		       lines.at[end].key.file == lines.at[first].key.file)
			end++;
		add_file(tables, costs, &lines.at[first], &lines.at[end]);
	}
}
