// SPDX-License-Identifier: GPL-2.0-only
/* The tables of common options. */
#include "cli/cmdline_options.h"

#include <ctype.h>

#include "cli/option_scan.h"
#include "cli/stack_options.h"
#include "export/export.h"
#include "export/http_address.h"
#include "source/file_time.h"

/* The kernel keeps a ring's page pointers in one allocation, which cannot hold twice as many. */
#define MMAP_PAGES_MAX (1 << 18)
#define KEYS_MAX (1 << 24)
#define PID_SEPARATORS ", \t\r\n"

int pids_parse(const char *text, void *member, struct error *err)
{
	__autofree char *copy = xstrdup(text);
	char *rest = copy, *item;
	pid_vec *pids = member;

	if (!text[strspn(text, PID_SEPARATORS)])
		return error_usage(err, "the list is empty; give ids, such as 812,813");
	while ((item = strtok_r(rest, PID_SEPARATORS, &rest))) {
		s64 pid;
		/* To kill(), 0 and less are process groups. */
		int r = parse_integer(item, 1, INT32_MAX, &pid, err);

		if (r < 0)
			return r;
		if (!pid_vec_has(pids, pid))
			vec_push(pids, pid);
	}
	return 0;
}

static int append_word(const char *text, void *member, struct error *err)
{
	vec_push((word_vec *)member, text);
	return 0;
}

static int parse_export(const char *text, void *member, struct error *err)
{
	struct common_options *options = container_of(member, struct common_options, exports);

	if (!streq(strrchr(text, '.') ?: "", RECORDING_SUFFIX))
		return append_word(text, member, err);
	if (options->recording)
		return error_usage(err, "a run makes one recording; leave out %s or %s",
				   options->recording, text);
	options->recording = text;
	return 0;
}

int cpu_list_parse(const char *text, void *member, struct error *err)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = NULL;

	*(const char **)member = text;
	return cpus_parse(text, &cpus, err);
}

static int parse_output(const char *text, void *member, struct error *err)
{
	if (!*text)
		return error_usage(err, "the name is empty; give a file, or - for stdout");
	*(const char **)member = streq(text, "-") ? NULL : text;
	return 0;
}

static int parse_duration(const char *text, void *member, struct error *err)
{
	int r = parse_time(text, NSEC_PER_SEC, member, err);

	if (r == 0 && !*(u64 *)member)
		return error_usage(err, "%s is no time at all; leave the option out for no limit",
				   text);
	return r;
}

static int parse_pages(const char *text, void *member, struct error *err)
{
	s64 wanted, *pages = member;
	int r = parse_integer(text, 1, MMAP_PAGES_MAX, &wanted, err);

	if (r < 0)
		return r;
	for (*pages = 1; *pages < wanted;)
		*pages *= 2;
	return 0;
}

/* Any 64 bits, with or without a sign. */
static int parse_offset(const char *text, void *member, struct error *err)
{
	const char *digits = text + (*text == '-' || *text == '+');
	char *end;

	errno = 0;
	*(u64 *)member = strtoull(text, &end, 0);
	if (!isdigit((u8)*digits) || *end || errno)
		return error_usage(err, "'%s' is not a whole number of at most 64 bits", text);
	return 0;
}

#define COMMON(type, ...) OPTION_##type(struct common_options, __VA_ARGS__)

static const struct option_spec event_options[] = {
	COMMON(CUSTOM, events, "event", "EVENTS", append_word,
	       "A comma list of SYS:NAME[/FILTER/ATTR/...], where the name may be a glob, "
	       "kprobe:FUNC or uprobe:FUNC@\"PATH\"; may be repeated",
	       .letter = 'e'),
	COMMON(FLAG, pull_only, "pull-only",
	       "Stop when every pull= source has ended, instead of watching the events here"),
	{},
};

static const struct option_spec target_options[] = {
	COMMON(CUSTOM, target.cpus, "cpus", "LIST", cpu_list_parse,
	       "Watch these CPUs, such as 0-3,8", .letter = 'C'),
	COMMON(CUSTOM, target.pids, "pids", "PID,...", pids_parse, "Watch these processes",
	       .letter = 'p'),
	COMMON(CUSTOM, target.tids, "tids", "TID,...", pids_parse, "Watch only these threads",
	       .letter = 't'),
	COMMON(STRING, target.cgroups, "cgroups", "GROUP,...",
	       "Watch these cgroups, given as paths or regular expressions"),
	{},
};

static const struct option_spec follow_options[] = {
	COMMON(FLAG, target.no_inherit, "inherit",
	       "Follow the new threads and children of a command or of -p (the default)",
	       .negative = true),
	COMMON(FLAG, target.no_inherit, "no-inherit", "Do not follow them"),
	COMMON(FLAG, target.ptrace, "ptrace", "Follow them with ptrace"),
	{},
};

static const struct option_spec attach_options[] = {
	COMMON(FLAG, target.pause, "pause",
	       "Stop the target while attaching, so that no new thread can slip by"),
	{},
};

static const struct option_spec device_options[] = {
	OPTION(TIME, struct common_options, interval_ns, "interval", "MS",
	       "Report this often; takes a unit too, as in 2s; 0 reports only at exit",
	       .letter = 'i', .unit_ns = NSEC_PER_MSEC, .min = NSEC_PER_MSEC),
	COMMON(INTEGER, max_events, "exit-N", "N", "Stop after this many events; 0 for no limit",
	       .letter = 'N', .max = INT64_MAX),
	{},
};

static const struct option_spec run_options[] = {
	COMMON(CUSTOM, duration_ns, "duration", "TIME", parse_duration,
	       "Stop after this long, such as 500ms or 2m; a bare number is seconds"),
	COMMON(FLAG, markers, "markers",
	       "Read markers from stdin even with a command, which otherwise keeps stdin"),
	COMMON(FLAG, monotonic, "monotonic", "Stamp events with CLOCK_MONOTONIC"),
	COMMON(FLAG, tsc, "tsc", "Stamp events with TSC cycles"),
	COMMON(STRING, kvmclock, "kvmclock", "UUID", "Stamp events with a libvirt guest's clock"),
	COMMON(CUSTOM, clock_offset, "clock-offset", "N", parse_offset,
	       "Add this to each stamp, in the clock's own unit"),
	{},
};

static const struct option_spec input_options[] = {
	COMMON(STRING, input, "input", "FILE",
	       "Read a .ks recording or perf.data, not this machine; - is stdin"),
	COMMON(CUSTOM, from, "from", "TIME", file_time_parse,
	       "Begin this long after its start, where a bare number is seconds; or at an event's stamp, as in @8123.25; or at 14:03:07"),
	COMMON(CUSTOM, to, "to", "TIME", file_time_parse, "End there; a bare number is seconds"),
	COMMON(STRING, symfs, "symfs", "DIR", "Seek the programs of a perf.data under DIR"),
	{},
};

static const struct option_spec counter_options[] = {
	COMMON(STRING, sampling.counter, "counter", "EVENT",
	       "Take the samples of this event, not of its first clock or counter"),
	{},
};

static const char *const formats[] = { [FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", NULL };

static const struct option_spec output_options[] = {
	COMMON(CUSTOM, output.path, "output", "FILE", parse_output, "Append the output to FILE",
	       .letter = 'o'),
	COMMON(CHOICE, output.format, "format", formats, "Write text, or one JSON object a line"),
	{},
};

static const struct option_spec verbosity_options[] = {
	COMMON(COUNTER, output.verbosity, "verbose", "Say more; may be repeated", .letter = 'v'),
	COMMON(COUNTER, output.verbosity, "quiet", "Say less; may be repeated", .letter = 'q',
	       .negative = true),
	{},
};

static const struct option_spec export_options[] = {
	COMMON(CUSTOM, exports, "export", "FILE", parse_export,
	       "Write the stacks to a .svg flame graph, .html page, .folded text, .pb.gz for "
	       "pprof, .json.gz for the Firefox Profiler, or .pftrace for Perfetto; or the whole run to a .ks recording. May be repeated"),
	COMMON(STRING, flame_graph, "flame-graph", "NAME",
	       "Write NAME.folded and NAME.svg instead of printing stacks; \"\" folds to stdout"),
	COMMON(FLAG, serve, "serve",
	       "Then serve the profile to the Firefox Profiler, until Ctrl-C"),
	{},
};

static const struct option_spec agent_options[] = {
	COMMON(CUSTOM, listen, "listen", "[IP:]PORT", http_address_parse,
	       "Serve /metrics and /debug/pprof/profile, on loopback unless an IP is given; port 0 takes a free one"),
	COMMON(INTEGER, max_series, "max-series", "N",
	       "Serve at most this many series (default 10000), and sum the rest as overflow",
	       .min = 1, .max = 1000000),
	{},
};

static const char *const engines[] = {
	[ENGINE_AUTO] = "auto",
	[ENGINE_RING] = "ring",
	[ENGINE_BPF] = "bpf",
	NULL,
};

static const struct option_spec plan_options[] = {
	COMMON(FLAG, per_instance, "perins", "Report each CPU, or each watched thread, apart"),
	COMMON(INTEGER, max_keys, "max-keys", "N",
	       "Keep at most this many rows in an interval, and count the hits that do not fit",
	       .min = 1, .max = KEYS_MAX),
	{},
};

static const struct option_spec capture_options[] = {
	COMMON(CHOICE, engine, "engine", engines,
	       "Copy events out through rings, or aggregate them in the kernel"),
	COMMON(CUSTOM, mmap_pages, "mmap-pages", "N", parse_pages,
	       "Pages in each ring, rounded up to a power of two", .letter = 'm'),
	COMMON(INTEGER, watermark, "watermark", "PERCENT",
	       "Wake when a ring is this full; 0 wakes for each event, up to once a millisecond",
	       .max = 100),
	COMMON(FLAG, order, "order", "Never let the time fall from one event to the next"),
	{},
};

static const struct option_spec rate_options[] = {
	COMMON(CUSTOM, perfeval_cpus, "perfeval-cpus", "LIST", cpu_list_parse,
	       "Print the rate of events on these CPUs at each interval"),
	COMMON(CUSTOM, perfeval_pids, "perfeval-pids", "PID,...", pids_parse,
	       "Print the rate of events in these processes at each interval"),
	COMMON(INTEGER, sampling_limit, "sampling-limit", "N",
	       "Stop if the CPUs or threads that are hit average more events a second than this",
	       .max = INT64_MAX),
	{},
};

static const struct option_spec self_options[] = {
	OPTION(TIME, struct common_options, usage_self_ns, "usage-self", "MS",
	       "Print kscope's own CPU use and peak memory this often", .unit_ns = NSEC_PER_MSEC,
	       .min = NSEC_PER_MSEC),
	{},
};

static const struct option_spec version_options[] = {
	COMMON(FLAG, version, "version", "Print the version", .letter = 'V'),
	{},
};

static const struct option_spec help_options[] = {
	COMMON(FLAG, help, "help", "Print this help", .letter = 'h'),
	{},
};

static const struct common_group {
	const char *title;
	const struct option_spec *options;
	enum option_use use; /* this one and those after it */
	unsigned int needs;  /* any of these monitor_flags */
	bool tools;	     /* also for a profiler that opens no device */
} common_groups[] = {
	{ "Options", event_options, OPTIONS_FOR_SOURCE, .needs = MONITOR_EVENTS | MONITOR_SOURCES },
	{ "Options", plan_options, OPTIONS_FOR_SOURCE, .needs = MONITOR_PLAN },
	{ "Sampling", tick_options, OPTIONS_FOR_SOURCE, .needs = MONITOR_TICKS },
	{ "Sampling", mode_options, OPTIONS_FOR_SOURCE, .needs = MONITOR_MODES },
	{ "Target", target_options, OPTIONS_FOR_RUN },
	{ "Target", follow_options, OPTIONS_FOR_SOURCE },
	{ "Target", attach_options, OPTIONS_FOR_RUN },
	{ "Time", device_options, OPTIONS_FOR_SOURCE },
	{ "Time", run_options, OPTIONS_FOR_RUN },
	{ "Input", input_options, OPTIONS_FOR_RUN },
	{ "Input", counter_options, OPTIONS_FOR_SOURCE, .needs = MONITOR_TICKS },
	{ "Stacks", callchain_options, OPTIONS_FOR_SOURCE },
	{ "Stacks", export_options, OPTIONS_FOR_RUN },
	{ "Output", output_options, OPTIONS_FOR_RUN, .tools = true },
	{ "Output", verbosity_options, OPTIONS_FOR_SOURCE, .tools = true },
	{ "Output", agent_options, OPTIONS_FOR_RUN },
	{ "Capture", capture_options, OPTIONS_FOR_SOURCE },
	{ "Overhead", rate_options, OPTIONS_FOR_SOURCE },
	{ "Overhead", self_options, OPTIONS_FOR_RUN },
	{ "General", version_options, OPTIONS_FOR_RUN, .tools = true },
	{ "General", help_options, OPTIONS_FOR_RUN, .tools = true },
};

static bool takes_group(const struct monitor *monitor, const struct common_group *group)
{
	return (!group->needs || monitor->flags & group->needs) && (!monitor->run || group->tools);
}

void cmdline_option_groups(const struct monitor *monitor, enum option_use use,
			   struct cmdline *cmdline, option_group_vec *groups)
{
	if (monitor && monitor->options)
		vec_push(groups, { "Options", monitor->options, cmdline ? cmdline->state : NULL });

	for (size_t i = 0; i < ARRAY_SIZE(common_groups); i++) {
		const struct common_group *group = &common_groups[i];

		if (use >= group->use && (!monitor || takes_group(monitor, group)))
			vec_push(groups, { group->title, group->options,
					   cmdline ? &cmdline->options : NULL });
	}
	if (monitor)
		return;
	monitor_for_each(any)
		vec_push(groups, { "Options", any->options });
}

const struct option_spec *monitor_option(const struct monitor *monitor, const char *word)
{
	__autovec option_group_vec groups = {};

	cmdline_option_groups(monitor, OPTIONS_FOR_RUN, NULL, &groups);
	return option_find(&groups, word);
}

bool monitor_offers(const struct monitor *monitor, const struct option_spec *spec)
{
	for (const char *const *name = monitor ? monitor->refused : NULL; name && *name; name++)
		if (streq(*name, spec->name))
			return false;
	return true;
}
