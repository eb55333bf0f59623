// SPDX-License-Identifier: GPL-2.0-only
/* From the rows of stacks to the tables of functions, callers and call sites. */
#include "calls.h"

#include <inttypes.h>

#include <kscope/plan.h>

#define UNKNOWN "[unknown]"
#define UNATTRIBUTED "[unattributed]"

struct call {
	struct probed *probed;	  /* NULL if the stack does not tell */
	const struct frame *site; /* likewise */
	char *caller;
	stack_id stack;
	u64 hits;
};

typedef VEC(struct call) call_vec;

static struct probed *find_probed(struct calls *calls, const struct group *group,
				  const struct frame *frame)
{
	u64 offset = frame->address - frame->mapping.start + frame->mapping.file_offset;

	vec_for_each(probed, &calls->probed)
		if (frame->module && probed->function->file == group->file &&
		    probed->function->file_offset == offset)
			return probed;
	return NULL;
}

/* The trampoline of another tool's return probe is nobody's call. */
static const struct frame *find_site(const frame_vec *frames)
{
	size_t at = 0;

	while (at < frames->len && frames->at[at]->inlined)
		at++;
	if (++at >= frames->len || frames->at[at]->kind != FRAME_USER || !frames->at[at]->module)
		return NULL;
	return streq(module_path(frames->at[at]->module), "[uprobes]") ? NULL : frames->at[at];
}

static u64 link_address(const struct frame *site)
{
	return site->address - site->mapping.bias;
}

static char *name_caller(const struct frame *site)
{
	if (!site || site->symbol)
		return xstrdup(site ? site->symbol : UNATTRIBUTED);
	return xasprintf("0x%" PRIx64 "@%s", link_address(site),
			 basename(module_path(site->module)));
}

static void gather(struct prof_dev *dev, call_vec *all)
{
	struct calls *calls = dev->state;
	__autovec frame_vec frames = {};

	table_for_each(row, dev->table) {
		const struct group *group = &calls->groups.at[table_key_number(dev->table, row, 0)];
		struct call call = { .stack = table_key_stack(dev->table, row),
				     .hits = row[calls->hits].sum };

		stacks_frames(dev->machine->stacks, call.stack, &frames);
		call.probed = frames.len ? find_probed(calls, group, frames.at[0]) : NULL;
		call.site = find_site(&frames);
		call.caller = name_caller(call.site);
		vec_push(all, call);
		calls->unattributed += call.site ? 0 : call.hits;
		if (!call.probed) {
			output_gap(dev->output,
				   "some calls could not be told apart, and are " UNKNOWN);
			continue;
		}
		call.probed->hits += call.hits;
		call.probed->total_hits += call.hits;
		call.probed->runtime_address =
			call.probed->runtime_address ?: frames.at[0]->address;
	}
}

static int compare_callers(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	return COMPARE((uintptr_t)a->probed, (uintptr_t)b->probed) ?: strcmp(a->caller, b->caller);
}

static int compare_sites(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	return compare_callers(a, b) ?:
		       COMPARE(a->site ? a->site->id + 1 : 0, b->site ? b->site->id + 1 : 0);
}

/* Adds up the hits of the calls from @first on that equal it. Returns how many there are. */
static size_t merge(const call_vec *all, const struct call *first,
		    int (*compare)(const void *, const void *), u64 *hits)
{
	const struct call *end = first;

	for (*hits = 0; end <= vec_last(all) && !compare(first, end); end++)
		*hits += end->hits;
	return end - first;
}

static void report_function_key(struct report *report, const struct call *call)
{
	report_text(report, call->probed ? call->probed->function->name : UNKNOWN);
}

static void report_functions(struct prof_dev *dev, struct report *report)
{
	struct calls *calls = dev->state;
	bool detail = dev->output->verbosity > 0;
	bool timed = false;

	vec_for_each(probed, &calls->probed)
		timed |= probed->nr_samples > 0;
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "function", "FUNCTION"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "hits", "HITS", .sort_rank = 1));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "address", "ADDRESS"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "file_offset", detail ? "OFFSET" : NULL));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "runtime_address",
					   detail ? "RUNTIME" : NULL, .measure = COLUMN_FIGURE));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "file", "FILE"));
	if (timed) {
		report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "first_ns", NULL));
		report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "last_ns", NULL));
	}
	vec_for_each(probed, &calls->probed) {
		const struct function *function = probed->function;

		report_text(report, function->name);
		report_unsigned(report, probed->hits);
		report_address(report, function->address);
		report_address(report, function->file_offset);
		report_address(report, probed->runtime_address);
		report_text(report, function->file->path);
		if (timed) {
			report_unsigned(report, probed->first_ns);
			report_unsigned(report, probed->last_ns);
		}
		if (!probed->hits && !function->named)
			report_hide_row(report);
		probed->hits = 0;
	}
}

static void begin_callers(struct report *report, const char *name, const char *caption)
{
	report_table(report, name, caption);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "function", "FUNCTION"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "caller", "CALLER"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "hits", "HITS", .sort_rank = 1));
}

static void report_caller(struct report *report, const struct call *call, u64 hits)
{
	report_function_key(report, call);
	report_text(report, call->caller);
	report_unsigned(report, hits);
}

static void report_callers(const call_vec *all, struct report *report)
{
	begin_callers(report, "callers", NULL);
	for (size_t at = 0, count; at < all->len; at += count) {
		u64 hits;

		count = merge(all, &all->at[at], compare_callers, &hits);
		report_caller(report, &all->at[at], hits);
	}
}

static u64 offset_in_file(const struct frame *site)
{
	return site->address - site->mapping.start + site->mapping.file_offset;
}

static bool read_follows_call(void *arg, u64 id, struct writer *answer)
{
	const struct frame *site = arg;
	u8 code[ARCH_CALL_MAX_BYTES];

	if (!module_read((struct module *)site->module, offset_in_file(site) - sizeof(code), code,
			 sizeof(code)))
		return false;
	writer_string(answer, arch_ends_in_call(code) ? "yes" : "no");
	return true;
}

/* NULL if the code can no longer be read. */
static const char *follows_call(struct prof_dev *dev, const struct frame *site)
{
	static const struct fact fact = { "follows-call", true, .bytes = read_follows_call };

	return facts_bytes(dev->machine->facts, &fact, (void *)site,
			   fact_id(module_path(site->module)) + offset_in_file(site), NULL);
}

static void report_sites(struct prof_dev *dev, const call_vec *all, struct report *report)
{
	begin_callers(report, "call-sites", "Call sites");
	report_mark_verbose(report);
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "address", "RETURN"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "runtime_address", "RUNTIME",
					   .measure = COLUMN_FIGURE));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "after_call", "AFTER_CALL"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "file", "FILE"));
	for (size_t at = 0, count; at < all->len; at += count) {
		const struct frame *site = all->at[at].site;
		u64 hits;

		count = merge(all, &all->at[at], compare_sites, &hits);
		if (!site)
			continue;
		report_caller(report, &all->at[at], hits);
		report_address(report, link_address(site));
		report_address(report, site->address);
		report_text(report, follows_call(dev, site));
		report_text(report, module_path(site->module));
	}
}

static void report_stacks(struct prof_dev *dev, const call_vec *all, struct report *report)
{
	begin_callers(report, "stacks", "Stacks");
	vec_for_each(call, all) {
		report_caller(report, call, call->hits);
		report_stack(report, dev->machine->stacks, call->stack);
	}
}

/* Overloads and versions share a name. One speaks for them all, and only if none was called. */
static bool needs_explaining(const struct calls *calls, const struct probed *probed)
{
	if (!probed->function->named)
		return false;
	vec_for_each(other, &calls->probed)
		if (streq(other->function->name, probed->function->name) &&
		    (other->total_hits || (other < probed && other->function->named)))
			return false;
	return true;
}

/* Says what else than a lack of calls could be behind a count of 0. */
static void explain_zeroes(struct prof_dev *dev)
{
	const struct calls *calls = dev->state;

	vec_for_each(probed, &calls->probed) {
		const struct function *function = probed->function;

		if (!needs_explaining(calls, probed))
			continue;
		if (function->indirect)
			output_gap(
				dev->output,
				"%s was not called, unless the target chose another implementation "
				"of this IFUNC, or has it inlined",
				function->name);
		else if (function->file->role == CODE_UNLOADED)
			output_warn(
				dev->output,
				"%s was not called; %s was not loaded at the start, and may never "
				"have been",
				function->name, function->file->path);
		else if (!probed->has_dwarf)
			output_warn(
				dev->output,
				"%s was not called; without debug information, there is no telling "
				"whether it is also inlined",
				function->name);
	}
}

static void explain_untimed(struct prof_dev *dev)
{
	const struct calls *calls = dev->state;

	vec_for_each(probed, &calls->probed) {
		const char *escapes = probed->flow.escapes;
		u64 untimed = probed->nr_samples - probed->nr_timed;

		if (probed->durations && untimed)
			output_warn(
				dev->output,
				"%" PRIu64 " %s of %s %s not timed: still running, %sleft by an "
				"exception or longjmp()%s%s",
				untimed, untimed == 1 ? "call" : "calls", probed->function->name,
				untimed == 1 ? "is" : "are", escapes ? "" : "or ",
				escapes ? ", or returned " : "", escapes ?: "");
	}
}

void calls_report(struct prof_dev *dev, struct report *report)
{
	struct calls *calls = dev->state;
	__autovec call_vec all = {};

	gather(dev, &all);
	vec_sort(&all, compare_sites);
	report_functions(dev, report);
	report_callers(&all, report);
	report_sites(dev, &all, report);
	if (calls->latency)
		calls_report_latency(calls, report);
	if (calls->whole_stacks && !prof_dev_exporting(dev))
		report_stacks(dev, &all, report);
	if (calls->last && calls->args)
		calls_report_arguments(calls, report);
	if (calls->last) {
		explain_zeroes(dev);
		explain_untimed(dev);
		calls_report_coverage(dev, report);
	}
	vec_for_each(call, &all)
		free(call->caller);
}
