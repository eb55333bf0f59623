// SPDX-License-Identifier: GPL-2.0-only
/* Hands each event to a function of the user's, in Python. */
#include <ctype.h>

#include <kscope/script.h>

#include "python.h"

char *handler_name(const struct event *event)
{
	int system_len = strcspn(event->full_name, ":");
	char *name =
		event->kind == EVENT_PROFILER ?
			xstrdup(event_label(event)) :
			xasprintf("%.*s__%s", system_len, event->full_name, event_label(event));

	for (char *at = name; *at; at++)
		if (!isalnum((u8)*at))
			*at = '_';
	return name;
}

static void write_handler(const struct event *event, struct writer *out)
{
	static const char *const types[] = {
		[FIELD_NUMBER] = "int", [FIELD_TEXT] = "str", [FIELD_BYTES] = "bytes"
	};
	__autofree char *name = handler_name(event);
	__autovec field_vec fields = {};

	/* No function's name can begin with a digit, as 9p's events do. */
	writer_printf(out, "\n\ndef %s%s(event):\n", isdigit((u8)*name) ? "_" : "", name);
	event_list_fields(event, &fields);
	vec_for_each(field, &fields)
		if (!skip_prefix(field->var.name, "common_"))
			writer_printf(out, "    # event.%s: %s\n", field->var.name,
				      types[field->type]);
	if (event->kind == EVENT_PROFILER)
		writer_string(
			out, "    # event.pid, .tid, .time, .cpu, .period, .read, .ip, .addr: int\n"
			     "    # event.callchain: list\n");
	writer_string(out, "    counts[event._event] += 1\n");
}

static void write_skeleton(const event_vec *events, const char *usage, struct writer *out)
{
	writer_printf(
		out,
		"r\"\"\"A script for kscope python. Every function is optional.\n\n%s\n"
		"Each event also has _pid, _tid, _time, _cpu, _period, _realtime, _event and _comm,\n"
		"and with -g, _callchain. event.to_dict() and event.print() show all of it.\n"
		"\"\"\"\n\n"
		"from collections import Counter\n\n"
		"counts = Counter()\n\n\n"
		"def __init__():\n"
		"    \"\"\"Before tracing starts. The script's arguments are in sys.argv.\"\"\"\n",
		usage);
	vec_for_each(event, events)
		write_handler(*event, out);
	writer_string(out, "\n\ndef __sample__(event):\n"
			   "    \"\"\"For an event that has no function of its own.\"\"\"\n"
			   "    event.print()\n\n\n"
			   "def __interval__():\n"
			   "    \"\"\"At each -i.\"\"\"\n"
			   "    for name, count in counts.most_common():\n"
			   "        print(count, name)\n"
			   "    counts.clear()\n\n\n"
			   "def __lost__(start, end):\n"
			   "    \"\"\"Events between these two times were dropped.\"\"\"\n\n\n"
			   "def __print_stat__(indent):\n"
			   "    \"\"\"At SIGUSR2.\"\"\"\n\n\n"
			   "def __exit__():\n"
			   "    \"\"\"After the last event.\"\"\"\n"
			   "    __interval__()\n");
}

static const char *const examples[] = {
	"python -e sched:sched_switch help",
	"python -e sched:sched_switch -i 1000 -- count.py --top 5",
	"python -e 'kmem:kmalloc/bytes_req>4096/' -g sizes.py -- make",
	"python -e 'profile/-F 99 -g/' hot.py",
	NULL,
};

#ifndef HAVE_PYTHON
int python_load(struct error *err)
{
	return error_system(err, -ENOSYS,
			    "this kscope was built without Python; install libpython3-dev, and "
			    "build it again");
}

int python_open(struct prof_dev *dev, struct error *err)
{
	return python_load(err);
}
#endif

MONITOR(python) = {
	.name = "python",
	.subject = SUBJECT_SCRIPTS,
	.summary = "Hand each event to a Python script",
	.description = "MODULE is a .py file, an extension module, or a name to import. Each event "
		       "goes to its function SYS__NAME(event), or else to __sample__(event). Add "
		       "the word help for a script to start from.\n\n"
		       "If the script takes options, put -- before MODULE, and another -- before "
		       "any command.",
	.examples = examples,
	.event_template = "/./[alias=./][stack/]",
	.flags = MONITOR_EVENTS | MONITOR_SOURCES | MONITOR_KERNEL_STACKS | MONITOR_ECHOES,
	.library = &(const struct facility){ "python", .try = python_load },
	.state_size = sizeof(struct python),
	.min_words = 1,
	.max_words = UINT_MAX,
	.words_hint = "MODULE [ARGS]",
	.skeleton = write_skeleton,
	.open = python_open,
#ifdef HAVE_PYTHON
	.sample = python_sample,
	.lost = python_lost,
	.drained = python_drained,
	.report = python_report,
	.dump = python_dump,
	.close = python_close,
#endif
};
