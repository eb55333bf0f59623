// SPDX-License-Identifier: GPL-2.0-only
/* What can this machine and this user do? */
#include <kscope/tool.h>

#define VERDICT_COLUMN 20
#define DETAIL_COLUMN 25

struct findings {
	struct output *output;
	VEC(const struct facility *) lacking;
};

static unsigned int needs_of(const struct monitor *monitor)
{
	return monitor->needs ?: monitor->run ? 0 : NEEDS_TRACEPOINTS;
}

static bool depends_on(const struct monitor *monitor, const struct facility *facility)
{
	return monitor->library == facility || needs_of(monitor) & facility->bit;
}

/* The profilers that depend on any of the @len facilities, or with @those false, the others. */
static const char *list_profilers(const struct facility *const *lacking, size_t len, bool those,
				  struct writer *out)
{
	monitor_for_each(monitor) {
		bool depends = false;

		for (size_t i = 0; i < len; i++)
			depends |= depends_on(monitor, lacking[i]);
		if (depends == those)
			writer_printf(out, "%s%s", out->len ? ", " : "", monitor->name);
	}
	return out->len ? writer_text(out) : NULL;
}

static void write_detail(struct output *output, const char *title, const char *text)
{
	__autofree char *line = text ? xasprintf("%s %s", title, text) : NULL;

	if (line)
		usage_write_entry(output->columns, "", DETAIL_COLUMN, line, output_prose(output));
}

static void examine(struct findings *findings, const struct facility *facility)
{
	__cleanup(writer_free) struct writer names = {};
	__autoerror struct error err = {};
	struct output *output = findings->output;
	bool available = facility->try(&err) == 0;
	const char *ruled_out = available ? NULL : list_profilers(&facility, 1, true, &names);
	__autofree char *label =
		xasprintf("%-*s%s", VERDICT_COLUMN, facility->name, available ? "yes" : "no");
	const struct datum row[] = {
		datum_text(COLUMN_KEY, "facility", facility->name),
		datum_unsigned(COLUMN_VALUE, "available", available),
		datum_text(COLUMN_LABEL, "remedy", available ? NULL : err.text),
		datum_text(COLUMN_LABEL, "rules_out", ruled_out),
		datum_text(COLUMN_LABEL, "loses", available ? NULL : facility->affects),
		{},
	};

	if (!available)
		vec_push(&findings->lacking, facility);
	output_row(output, "doctor", 0, row);
	usage_write_entry(output->columns, label, DETAIL_COLUMN, available ? "" : err.text,
			  output_prose(output));
	write_detail(output, "Rules out:", ruled_out);
	write_detail(output, "You lose:", available ? NULL : facility->affects);
}

static int doctor_run(const struct cmdline *cmdline, struct output *output, struct error *err)
{
	__cleanup(writer_free) struct writer names = {};
	struct findings findings = { output };

	for (const struct facility *facility = facilities; facility->name; facility++)
		examine(&findings, facility);
	monitor_for_each(monitor)
		if (monitor->library)
			examine(&findings, monitor->library);
	writer_char(output_prose(output), '\n');
	usage_write_entry(output->columns, "These can run:", VERDICT_COLUMN,
			  list_profilers(findings.lacking.at, findings.lacking.len, false, &names),
			  output_prose(output));
	vec_free(&findings.lacking);
	output_end_tool(output, false);
	return 0;
}

static const char *const examples[] = { "doctor", NULL };

MONITOR(doctor) = {
	.name = "doctor",
	.summary = "Say what this machine and user can do",
	.description = "Tries each facility that kscope uses. For those that fail, it gives the "
		       "remedy, and the profilers and features that depend on them.",
	.examples = examples,
	.run = doctor_run,
};
