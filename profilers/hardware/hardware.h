/* SPDX-License-Identifier: GPL-2.0-only */
/* What the profilers of the processor's own counters share. */
#pragma once

#include <kscope/counters.h>
#include <kscope/monitor.h>

/* The first member of each one's state, or all of it. */
struct hardware {
	bool exclude_host, exclude_guest;
	struct counters *counters;
};

#define OPTIONS_GUESTS                                                                     \
	OPTION_FLAG(struct hardware, exclude_host, "exclude-host", "Count only in guests", \
		    .letter = 'G'),                                                        \
		OPTION_FLAG(struct hardware, exclude_guest, "exclude-guest",               \
			    "Count only in the host")

/* -G, --exclude-guest and the rest. */
int hardware_set_modes(struct prof_dev *dev, struct sampling *sampling, struct error *err);
/* The units of the kinds of core that are watched. */
int hardware_find_cores(struct prof_dev *dev, pmu_vec *cores, struct error *err);

/* Gives the device @nr_columns counters, which are yet to be added. */
int hardware_add_counters(struct prof_dev *dev, unsigned int nr_columns, struct error *err);
void hardware_count(struct prof_dev *dev, const struct pmu *pmu, unsigned int column,
		    const char *name, const struct encoding *encoding);
/* Like hardware_count(), for an event of pmu_encode(). */
int hardware_count_named(struct prof_dev *dev, const struct pmu *pmu, unsigned int column,
			 const char *name, struct error *err);
/* Adds the counters, and finds the cores that they are to count on. */
int hardware_prepare(struct prof_dev *dev, unsigned int nr_columns, pmu_vec *cores,
		     struct error *err);
/* Both of those, for each of @names in each kind of core. */
int hardware_open(struct prof_dev *dev, const char *const *names, unsigned int nr_columns,
		  struct error *err);
/* Samples on the CPUs of @pmu. */
int hardware_sample(struct prof_dev *dev, const struct pmu *pmu, const struct sampling *sampling,
		    struct error *err);

void hardware_start(struct prof_dev *dev);
/* Adds the rows. */
void hardware_report(struct prof_dev *dev, struct report *report, counting_row_fn *row);

/* For a sample that has sampling.address: its symbol, or in a guest its address. */
const char *hardware_symbol(struct prof_dev *dev, const struct sample *sample, struct writer *room);

#define CPU_COLUMN KEY_COLUMN(COLUMN_INTEGER, "cpu", "[CPU]")
#define RUN_COLUMN VALUE_COLUMN(COLUMN_HUNDREDTHS, "run_percent", "RUN%")
