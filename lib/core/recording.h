/* SPDX-License-Identifier: GPL-2.0-only */
/* The profile that a run gathers for --export and --flame-graph, and the files that it becomes. */
#pragma once

#include "core/cmdline.h"
#include "event/clock.h"
#include "event/machine.h"
#include "export/export.h"
#include "export/perfetto.h"

struct prof_dev;

/* Starts as zeroes, and stays so if nothing is to be exported. */
struct recording {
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
bool recording_wanted(const struct cmdline *cmdline);
/* Refuses -o for a file of folded stacks, which only its name tells from a log. */
int recording_check_output(const struct cmdline *cmdline, struct error *err);

/* Checks that the files can be written. */
int recording_open(struct recording *recording, const struct cmdline *cmdline,
		   struct output *output, struct error *err);
/* The spec comes from @dev; the times and the title are added here. */
void recording_start(struct recording *recording, struct prof_dev *dev, struct event_clock *clock);
/* A profile that gets each sample from now on, until recording_end_excerpt() frees it. */
struct profile *recording_begin_excerpt(struct recording *recording, struct event_clock *clock);
void recording_end_excerpt(struct recording *recording, struct profile *excerpt);
int recording_end_interval(struct recording *recording, struct error *err);
/* Writes the files, and says where they are. */
int recording_write(struct recording *recording, struct output *output, struct error *err);
void recording_free(struct recording *recording);
