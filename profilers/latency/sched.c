// SPDX-License-Identifier: GPL-2.0-only
/* Chooses the scheduler's events, and the tasks in them. */
#include <fnmatch.h>

#include <kscope/intervals.h>

#include "latency.h"

const char *sched_wakeup_event(struct prof_dev *dev)
{
	return latency_can_have(dev, SCHED_WAKEUP) || !latency_can_have(dev, SCHED_WAKING) ?
		       SCHED_WAKEUP :
		       SCHED_WAKING;
}

int sched_require_events(struct prof_dev *dev, bool *has_births, struct error *err)
{
	const char *const needed[] = { sched_wakeup_event(dev), SCHED_SWITCH, NULL };
	int r = latency_require_events(dev, needed, err);

	if (r < 0 || !has_births)
		return r;
	*has_births = latency_can_have(dev, SCHED_WAKEUP_NEW);
	if (!*has_births)
		output_gap(dev->output,
			   "%s lacks " SCHED_WAKEUP_NEW
			   ", so a new thread's first wait for a CPU is left out",
			   stored_path(dev->machine->stored));
	return 0;
}

int sched_pair_intervals(struct prof_dev *dev, const char *test, const char *tag, const char *comms,
			 struct error *err)
{
	__autofree char *on_cpus = latency_watch_all_cpus(dev), *named = NULL, *start_if = NULL;
	__autofree char *end_if = xasprintf("ended != %d", END_PENDING);
	__autofree char *pair_if = xasprintf("ended <= %d", END_EXIT);
	struct event *event;
	int r = sched_comm_test(comms, "comm", &named, err) ?:
			prof_dev_pair_intervals(dev, &event, err);

	if (r)
		return r;
	start_if = xasprintf("ended == %d && began != %d && (%s) && %s && %s", END_PENDING,
			     START_UNSEEN, test, on_cpus, named);
	return latency_add_rule(dev, event,
				&(struct latency_rule){ { NULL, end_if, pair_if, start_if, tag },
							.kind = "_tag",
							.comm = "comm" },
				NULL, err);
}

bool sched_comm_matches(const char *comms, const char *comm)
{
	__autofree char *copy = comms ? xstrdup(comms) : NULL;
	char *rest = copy;

	for (const char *name; (name = strsep(&rest, ","));)
		if (fnmatch(name, comm, 0) == 0)
			return true;
	return !comms;
}

static int write_comm_test(const char *name, const char *field, struct writer *out,
			   struct error *err)
{
	bool glob = strpbrk(name, "*?[");

	if (!*name)
		return error_usage(err, "--filter has an empty name; write it as 'nginx,java*'");
	if (!glob && strlen(name) >= COMM_BYTES)
		return error_usage(
			err,
			"--filter: the kernel keeps %d bytes of a task's name, so none is "
			"called '%s'; give '%.*s'",
			COMM_BYTES - 1, name, COMM_BYTES - 1, name);
	writer_printf(out, "%s%s %s \"", out->len ? " || " : "", field, glob ? "~" : "==");
	for (; *name; name++) {
		writer_repeat(out, '\\', *name == '"' || *name == '\\');
		writer_char(out, *name);
	}
	writer_char(out, '"');
	return 0;
}

int sched_comm_test(const char *comms, const char *field, char **test, struct error *err)
{
	__autofree char *copy = comms ? xstrdup(comms) : NULL;
	__cleanup(writer_free) struct writer text = {};

	for (char *rest = copy; rest;) {
		int r = write_comm_test(strsep(&rest, ","), field, &text, err);

		if (r < 0)
			return r;
	}
	*test = comms ? xasprintf("(%s)", writer_text(&text)) : xstrdup("1");
	return 0;
}
