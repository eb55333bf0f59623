// SPDX-License-Identifier: GPL-2.0-only
/* Chooses tasks in the scheduler's events. */
#include <kscope/machine.h>

#include "latency.h"

void sched_watch_switch_in(struct event *sched_switch)
{
	__autoerror struct error ignored = {};

	event_find_fields(sched_switch, &ignored, "next_pid", &sched_switch->about, NULL);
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
