// SPDX-License-Identifier: GPL-2.0-only
/* Any question about events, asked in SQL. */
#include "sql.h"

static const struct option_spec options[] = {
	OPTION_STRING(struct sql, query, "query", "SQL",
		      "Run these statements on the events of each interval"),
	OPTION_STRING(struct sql, path, "output2", "FILE",
		      "Store every event in this SQLite database"),
	OPTION_FLAG(struct sql, verify, "verify",
		    "Run the query on ordinary tables too, and report differences"),
	OPTION_INTEGER(struct sql, max_memory_mb, "max-memory", "MB",
		       "The most memory for the events of one interval", .min = 1, .max = 65536),
	{},
};

static const char *const examples[] = {
	"sql -e sched:sched_wakeup -i 2000 --query 'select comm, count(*) from sched_wakeup group by 1'",
	"sql -e irq:softirq_entry --query 'select symbolic(vec), count(*) from softirq_entry group by 1'",
	"sql -e 'syscalls:sys_enter_*' --output2 calls.db -- make",
	NULL,
};

#ifndef HAVE_SQL
int sql_load(struct error *err)
{
	return error_system(err, -ENOSYS,
			    "this kscope was built without SQLite; install libsqlite3-dev, and "
			    "build it again");
}

int sql_open(struct prof_dev *dev, struct error *err)
{
	return sql_load(err);
}
#endif

MONITOR(sql) = {
	.name = "sql",
	.subject = SUBJECT_SCRIPTS,
	.summary = "Query events in SQL, or store them in a database",
	.description =
		"Each event is an SQLite table, named by its alias or its name, with the "
		"columns _pid, _tid, _time, _cpu, _period and its fields. --query runs at "
		"each interval and at exit, on the events since it last ran. --output2 keeps "
		"all of them in a file. Give either, or both.",
	.examples = examples,
	.event_template = "/./[alias=./][index=./]",
	.flags = MONITOR_EVENTS,
	.options = options,
	.library = &(const struct facility){ "sqlite", .try = sql_load },
	.state_size = sizeof(struct sql),
	.defaults = &(const struct sql){ .max_memory_mb = 512 },
	.open = sql_open,
#ifdef HAVE_SQL
	.sample = sql_sample,
	.drained = sql_drained,
	.report = sql_report,
	.close = sql_close,
#endif
};
