// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which system calls are slow or fail. A start's tag, and a row's kind, is the call's number, with
 * COMPAT_BIT if the program is a 32-bit one.
 *
 * A call that seccomp or a tracer skips has a return but no entry. So has one that was under way at
 * the start, and a child's half of a fork. To tell them apart, a thread has a mark between calls.
 */
#include <elf.h>

#include <kscope/intervals.h>

#include "chain.h"

#define ENTER "raw_syscalls:sys_enter"
#define EXIT "raw_syscalls:sys_exit"
#define COMPAT_BIT (INT64_C(1) << 32)
#define CALL "(unsigned int)id | _compat << 32"
#define FAILED "(unsigned long)ret >= -4095ul"

struct syscalls {
	struct chain chain;
	const char *comms;
};

static const struct option_spec options[] = {
	OPTION_STRING(struct syscalls, comms, "filter", "COMMS",
		      "Only tasks with these names, such as 'nginx,java*'"),
	OPTION_STRING(struct chain, key, "key", "EXPR", "Always the thread", .letter = 'k'),
	LATENCY_OPTIONS,
	LATENCY_DETAIL_OPTIONS,
	{},
};

static void write_name(struct prof_dev *dev, s64 tag, struct writer *out)
{
	const char *name = machine_syscall_name(dev->machine, (s32)tag, tag & COMPAT_BIT);

	writer_string(out, tag & COMPAT_BIT ? "compat_" : "");
	if (name)
		writer_string(out, name);
	else
		writer_printf(out, "syscall_%d", (s32)tag);
}

static void kind_columns(struct prof_dev *dev, struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .name = "syscall"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .title = "syscall"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, .name = "number"));
}

static void kind_cells(struct prof_dev *dev, struct report *report, u64 kind)
{
	__cleanup(writer_free) struct writer name = {};

	write_name(dev, kind, &name);
	report_text(report, writer_text(&name));
	writer_printf(&name, "(%d)", (s32)kind);
	report_text(report, writer_text(&name));
	report_signed(report, (s32)kind);
}

/* It is the last to be added. */
static unsigned int errors_value(const struct prof_dev *dev)
{
	return dev->plan->values.len - 1;
}

static void value_columns(struct prof_dev *dev, struct report *report)
{
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "errors", "err"));
}

static void value_cells(struct prof_dev *dev, struct report *report, const union table_value *row)
{
	report_unsigned(report, row[errors_value(dev)].sum);
}

/* The program may lie on a stalled mount. Read as 64-bit words, a 32-bit auxv has huge types. */
static bool is_32_bit(pid_t tid)
{
	Elf64_auxv_t first[2] = {};

	proc_read(tid, "auxv", (char *)first, sizeof(first));
	return first->a_type > UINT32_MAX;
}

/* The tag of the call that the thread is in, or -1. */
static s64 read_call(u64 tid)
{
	char text[32], *end;
	s64 number;

	if (proc_read((pid_t)tid, "syscall", text, sizeof(text)) <= 0)
		return -1;
	number = strtol(text, &end, 10);
	if (end == text || number < 0)
		return -1;
	return is_32_bit((pid_t)tid) ? number | COMPAT_BIT : number;
}

static bool blocked_in(struct prof_dev *dev, pid_t tid, char state, s64 *tag)
{
	static const struct fact fact = { "task-syscall", .number = read_call, .unknown = -1 };

	/* A stopped thread has left the call that it still shows. */
	*tag = strchr("Tt", state) ? -1 : facts_number(dev->machine->facts, &fact, tid);
	return *tag >= 0;
}

static const struct latency_class class = {
	.keys = PAIR_BY_THREAD,
	.mean = true,
	.kind_columns = kind_columns,
	.kind_cells = kind_cells,
	.write_start = write_name,
	.value_columns = value_columns,
	.value_cells = value_cells,
};

static int find_events(struct prof_dev *dev, struct event **enter, struct event **exit,
		       struct error *err)
{
	static const char *const needed[] = { ENTER, EXIT, NULL };
	int r = chain_check_own_thread_key(((struct chain *)dev->state)->key, err) ?:
			latency_require_events(dev, needed, err);

	vec_for_each(each, &dev->events) {
		struct event *event = *each, **slot = streq(event->full_name, ENTER) ? enter : exit;

		if (!chain_traces(event))
			continue;
		if (*slot || (slot == exit && !streq(event->full_name, EXIT)))
			return error_usage(err,
					   "system calls are timed from one " ENTER " to one " EXIT
					   "; leave %s out, or mark it as %s//untraced/",
					   event->full_name, event->source);
		r = r ?: chain_check_own_thread_key(event_attribute(event, ATTR_KEY), err);
		*slot = event;
	}
	if (r == 0 && !*enter)
		r = prof_dev_add_tracepoint(dev, ENTER, NULL, enter, err);
	if (r == 0 && !*exit)
		r = prof_dev_add_tracepoint(dev, EXIT, NULL, exit, err);
	return r;
}

/* Below -1, which sigreturn has, if it is unknown. */
static int find_number(struct prof_dev *dev, const char *name)
{
	for (int number = 0; number < WAITS_NR_CALLS; number++)
		if (streq(machine_syscall_name(dev->machine, number, false) ?: "", name))
			return number;
	return WAITS_UNKNOWN_CALL;
}

static void add_compat(struct event *event)
{
	expr_scope_add(&event->scope,
		       &(struct expr_var){ "_compat", EXPR_COMPAT, .size = sizeof(u64) });
}

/* @chosen tests -C and --filter. */
static int add_enter(struct prof_dev *dev, struct event *event, const char *chosen,
		     struct error *err)
{
	/* These two never return. The starts of their 32-bit forms go when the thread does. */
	__autofree char *start_if =
		xasprintf("(id != %d && id != %d || _compat) && %s", find_number(dev, "exit"),
			  find_number(dev, "exit_group"), chosen);
	struct latency_rule rule = { { .start_if = start_if, .tag = CALL } };

	/* A call that is left out must not look skipped, if it returns on another CPU or renamed. */
	if (!streq(chosen, "1 && 1"))
		rule.steps.end_if = "_tag < 0";
	add_compat(event);
	return latency_add_rule(dev, event, &rule, NULL, err);
}

/* Whether a return tells if its entry would have passed the filter, as with one on `id`. */
static bool can_judge_entry(struct event *enter, struct event *exit)
{
	__cleanup(expr_freep) struct expr *expr = NULL;
	__autoerror struct error ignored = {};

	if (enter->cpus || enter->pulled)
		return false;
	return !enter->filter_text ||
	       (event_compile(exit, enter->filter_text, &expr, &ignored) == 0 &&
		!expr_reads(expr, EXPR_CPU) && !expr_reads(expr, EXPR_COMM));
}

static int add_skipped(struct prof_dev *dev, struct event *enter, struct event *exit,
		       const char *chosen, struct plan_rule **rule, struct error *err)
{
	__autoerror struct error not_ftrace = {};
	/* sigreturn comes back under the number -1, which says nothing of its entry. */
	__autofree char *entered = enter->filter_text ?
					   xasprintf("id != -1 && (%s\n)", enter->filter_text) :
					   xstrdup("1");
	__autofree char *end_if = xasprintf("_tag < 0 && %s && %s", chosen, entered);
	const struct latency_rule text = { { .end_if = end_if, .pair_if = "1" },
					   .kind = CALL,
					   .untimed = "skipped" };
	struct expr **pair_if;
	int r;

	add_compat(exit);
	r = latency_add_rule(dev, exit, &text, rule, err);
	if (r < 0 || !exit->filter)
		return r;
	pair_if = &(*rule)->steps->pair_if;
	expr_freep(pair_if);
	if (expr_compile_ftrace(&exit->scope, exit->filter_text, pair_if, &not_ftrace) == 0)
		return 0;
	return event_compile(exit, exit->filter_text, pair_if, err);
}

/* A return that the filter hid would leave its call pending, so the rule applies it instead. */
static struct expr *take_filter(struct event *event)
{
	if (!event->filter || event->exec || event_attribute(event, ATTR_TRIGGER))
		return NULL;
	return event_take_filter(event);
}

/* @skipped is the rule for those calls, or NULL. */
static int add_exit(struct prof_dev *dev, struct event *event, struct plan_rule *skipped,
		    struct error *err)
{
	/* Under the number -1, sigreturn gives back a register of the code that was interrupted. */
	const char *failed = FAILED " && (id != -1 || (int)_tag == -1)";
	__cleanup(expr_freep) struct expr *filter = take_filter(event);
	/* execve can change the number too, so it is compared only if a return may be missed. */
	struct latency_rule text = {
		{ .end_if = "_tag >= 0",
		  .pair_if = event->filter_text ? "id == (int)_tag || id == -1" : "1",
		  .start_if = skipped ? "1" : NULL,
		  .tag = "-1" },
		.kind = "_tag",
	};
	struct plan_rule *rule;
	unsigned int errors;
	int r = latency_add_rule(dev, event, &text, &rule, err);

	if (r < 0)
		return r;
	if (filter) {
		expr_freep(&rule->steps->pair_if);
		rule->steps->pair_if = TAKE(filter);
	}
	latency_of(dev)->ends_filtered = event->filter_text;
	errors = plan_add_value(dev->plan, PLAN_SUM);
	r = latency_add_update(rule, errors, failed, err);
	return r == 0 && skipped ? latency_add_update(skipped, errors, FAILED, err) : r;
}

/*
 * An execve by any thread but the first returns under the first's id, so it is ended here. Whether
 * that return would pass a filter is not known.
 */
static int add_exec(struct prof_dev *dev, bool filtered, struct error *err)
{
	const struct latency_rule rule = {
		{ .key = "old_pid", .end_if = "1", .pair_if = filtered ? NULL : "_tag >= 0" },
		.kind = "_tag",
	};
	struct event *exec;

	if (!latency_can_have(dev, SCHED_EXEC))
		return 0;
	return prof_dev_add_tracepoint(dev, SCHED_EXEC, "old_pid != pid", &exec, err) ?:
		       latency_add_rule(dev, exec, &rule, NULL, err);
}

static int open_for(struct prof_dev *dev, const char *comms, struct error *err)
{
	__autofree char *on_cpu = latency_watch_all_cpus(dev), *named = NULL, *chosen = NULL;
	struct event *enter = NULL, *exit = NULL;
	struct plan_rule *skipped = NULL;
	int r = find_events(dev, &enter, &exit, err) ?:
						       sched_comm_test(comms, "_comm", &named, err);
	bool filtered;

	if (r)
		return r;
	if (find_number(dev, "exit") < 0)
		output_gap(
			dev->output,
			"the calls have only numbers, since %s is not known to be of this architecture, and lacks their names",
			stored_path(dev->machine->stored));
	filtered = exit->filter_text;
	chosen = xasprintf("%s && %s", on_cpu, named);
	r = latency_open(dev, &class, err);
	/* A filter cannot be put to a call whose entry was not seen. */
	if (!enter->filter_text)
		latency_watch_blocked(dev, blocked_in, comms);
	r = r ?: add_enter(dev, enter, chosen, err);
	if (r == 0 && can_judge_entry(enter, exit))
		r = add_skipped(dev, enter, exit, chosen, &skipped, err);
	r = r ?: add_exit(dev, exit, skipped, err);
	return r ?: add_exec(dev, filtered, err);
}

static int syscalls_open(struct prof_dev *dev, struct error *err)
{
	const struct syscalls *syscalls = dev->state;

	return open_for(dev, syscalls->comms, err) ?: latency_open_detail(dev, NULL, err);
}

static int impl_open(struct prof_dev *dev, struct error *err)
{
	return open_for(dev, NULL, err);
}

const struct chain_impl syscalls_impl = { impl_open, latency_report };

static const char *const examples[] = {
	"syscalls -p 812 -i 1000",
	"syscalls --filter 'nginx*' --perins --than 10ms",
	"syscalls -e 'raw_syscalls:sys_enter/id==74/' --hist",
	NULL,
};

MONITOR(syscalls) = {
	.name = "syscalls",
	.subject = SUBJECT_LATENCY,
	.summary = "Show which system calls are slow or fail",
	.description = "Times each call from " ENTER " to " EXIT ". Name either with -e to give "
		       "it a filter or a stack. Calls that are overdue at exit are listed.",
	.examples = examples,
	.event_template = "/./[stack/][untraced/][trigger/]",
	.flags = LATENCY_FLAGS | MONITOR_SOURCES,
	.options = options,
	.state_size = sizeof(struct syscalls),
	.open = syscalls_open,
	.start = latency_start,
	.sample = latency_sample,
	.lost = latency_lost,
	.drained = latency_drained,
	.report = latency_report,
	.statistics = latency_statistics,
	.close = latency_close,
};
