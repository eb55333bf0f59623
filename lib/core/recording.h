/* SPDX-License-Identifier: GPL-2.0-only */
/* The profile that a run gathers for --export and --flame-graph, and the files that it becomes. */
#pragma once

#include "core/cmdline.h"
#include "event/clock.h"
#include "event/machine.h"
#include "export/export.h"

/* Starts as zeroes, and stays so if nothing is to be exported. */
struct recording {
	struct exports *exports;
	struct profile *profile;
	word_vec paths;
	const char *served; /* the one that --serve is for */
	char *title;
};

/* Whether the command line asks for any export. */
bool recording_wanted(const struct cmdline *cmdline);

/* Checks that the files can be written. */
int recording_open(struct recording *recording, const struct cmdline *cmdline,
		   struct output *output, struct error *err);
/* @spec comes from the profiler; the times and the title are added here. */
void recording_start(struct recording *recording, struct profile_spec spec, struct machine *machine,
		     struct event_clock *clock);
int recording_end_interval(struct recording *recording, struct error *err);
/* Writes the files, and says where they are. */
int recording_write(struct recording *recording, struct output *output, struct error *err);
void recording_free(struct recording *recording);
