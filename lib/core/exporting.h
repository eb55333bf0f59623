/* SPDX-License-Identifier: GPL-2.0-only */
/* The profile that a run gathers for --export and --flame-graph, and the files that it becomes. */
#pragma once

#include <kscope/timeline.h>
#include <kscope/tool.h>
#include "event/clock.h"
#include "export/export.h"

struct prof_dev;

/* Starts as zeroes, and stays so if nothing is to be exported. */
struct exporting {
	const struct event_clock *clock;
	struct exports *exports;
	struct profile *profile; /* NULL if the trace is the only export */
	struct perfetto *trace;
	struct perfetto_window window;
	struct prof_dev *dev;
	word_vec paths;
	const char *served; /* the one that --serve is for */
	char *title;
	VEC(struct profile *) excerpts; /* for --listen */
};

/* Whether the command line asks for any export. */
bool exporting_wanted(const struct cmdline *cmdline);
/* Refuses -o for a file of folded stacks, which only its name tells from a log. */
int exporting_check_output(const struct cmdline *cmdline, struct error *err);

/* What the run was of. The caller frees it. */
char *exporting_title(const struct cmdline *cmdline, struct machine *machine);

/* Checks that the files can be written. */
int exporting_open(struct exporting *exporting, const struct cmdline *cmdline,
		   struct machine *machine, struct output *output, struct error *err);
/* The spec comes from @dev; the times and the title are added here. */
void exporting_start(struct exporting *exporting, struct prof_dev *dev, struct event_clock *clock);
/* A profile that gets each sample from now on, until exporting_end_excerpt() frees it. */
struct profile *exporting_begin_excerpt(struct exporting *exporting, struct event_clock *clock);
void exporting_end_excerpt(struct exporting *exporting, struct profile *excerpt);
int exporting_end_interval(struct exporting *exporting, struct error *err);
/* Writes the files, and says where they are. */
int exporting_write(struct exporting *exporting, struct output *output, struct error *err);
void exporting_free(struct exporting *exporting);
