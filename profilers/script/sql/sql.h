/* SPDX-License-Identifier: GPL-2.0-only */
/* The profiler's state, and the hooks that exist only in a build with SQLite. */
#pragma once

#include <kscope/monitor.h>

struct sql_table;

struct sql {
	const char *query, *path;
	bool verify;
	s64 max_memory_mb;

	struct prof_dev *dev;
	struct sqlite3 *db;
	VEC(struct sql_table *) tables; /* by event.index */
	size_t held_bytes;
	u64 dropped, dropped_told; /* hits that found no room */
	u64 interval;
	time_t created_time;
	bool exporting, last, failed;

	/* --output2 */
	bool file_is_new, file_has_tables;
	u64 unsaved, saved, never_saved;
	u64 saved_at_ns;
};

int sql_load(struct error *err);
int sql_open(struct prof_dev *dev, struct error *err);
void sql_sample(struct prof_dev *dev, const struct sample *sample);
void sql_drained(struct prof_dev *dev, u64 time_ns, bool last);
void sql_report(struct prof_dev *dev, struct report *report);
void sql_close(struct prof_dev *dev);
