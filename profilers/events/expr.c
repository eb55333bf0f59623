// SPDX-License-Identifier: GPL-2.0-only
/* What does this expression yield? For trying one out before a filter or key relies on it. */
#include <kscope/monitor.h>

struct state {
	struct expr *expr;
};

static int expr_open(struct prof_dev *dev, struct error *err)
{
	struct writer *out;
	struct state *state = dev->state;
	int r;

	if (dev->events.len != 1)
		return error_usage(err, "expr takes one event, not %zu; narrow -e",
				   dev->events.len);
	r = event_compile(dev->events.at[0], dev->words->at[0], &state->expr, err);
	if (r < 0)
		return r;

	dev->keeps_no_stacks = dev->picks_events = true;
	/* JSON has the results alone, unless more was asked for. */
	out = dev->output->verbosity > 0 ? dev->output->text : output_prose(dev->output);
	writer_printf(out, "expression: %s\n", expr_text(state->expr));
	expr_dump(state->expr, out);
	if (dev->output->verbosity > 0)
		expr_trace(state->expr, out);
	return 0;
}

static void expr_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct state *state = dev->state;

	prof_dev_print_result(dev, sample, state->expr);
}

static void expr_close(struct prof_dev *dev)
{
	struct state *state = dev->state;

	expr_freep(&state->expr);
}

static const char *const examples[] = {
	"expr -e sched:sched_wakeup 'prio-120'",
	"expr -e sched:sched_switch 'prev_comm~\"swapper*\"' -N 20",
	"expr -e raw_syscalls:sys_enter 'syscall_name(id)' -- true",
	NULL,
};

MONITOR(expr) = {
	.name = "expr",
	.subject = SUBJECT_EVENTS,
	.summary = "Show what an expression yields for an event",
	.description =
		"Compiles the expression over one event's fields and prints the compiled form, "
		"then each hit and its result. It stops after 5 hits unless -N says "
		"otherwise. -v shows every step of each evaluation.",
	.examples = examples,
	.flags = MONITOR_EVENTS | MONITOR_ECHOES,
	.state_size = sizeof(struct state),
	.min_words = 1,
	.max_words = 1,
	.words_hint = "EXPRESSION",
	.max_events = 5,
	.open = expr_open,
	.sample = expr_sample,
	.close = expr_close,
};
