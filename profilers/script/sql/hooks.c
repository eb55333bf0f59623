// SPDX-License-Identifier: GPL-2.0-only
/* When hits are stored, saved, queried and forgotten. */
#include <inttypes.h>

#include "database.h"

/* Few enough that the rings last while they are written. */
#define BATCH_ROWS 32768
#define SAVE_EVERY_NS NSEC_PER_SEC

static int check_options(const struct sql *sql, struct error *err)
{
	if (!sql->query && !sql->path)
		return error_usage(err, "sql needs --query 'select ...', --output2 FILE, or both");
	if (sql->path && !*sql->path)
		return error_usage(err, "--output2 needs the name of a file");
	if (sql->verify && !sql->query)
		return error_usage(err, "--verify checks a query; add --query");
	return 0;
}

/* All that the run will do to the database, undone. */
static int rehearse(struct sql *sql, struct error *err)
{
	int r = database_run(sql, err, "BEGIN");

	if (r == 0 && sql->path)
		r = file_create_tables(sql, err) ?: metadata_write(sql, true, err);
	if (r == 0 && sql->query)
		r = metadata_write(sql, false, err) ?: query_check(sql, err);
	database_roll_back(sql);
	return r;
}

int sql_open(struct prof_dev *dev, struct error *err)
{
	struct sql *sql = dev->state;
	int r = check_options(sql, err);

	sql->dev = dev;
	dev->hold_stacks = sql_hold_stacks;
	sql->created_time = time(NULL);
	sql->saved_at_ns = monotonic_ns();
	sql->exporting = prof_dev_exporting(dev);
	for (size_t i = 0; r == 0 && i < dev->events.len; i++)
		r = sql_table_add(sql, dev->events.at[i], err);
	if (r == 0)
		r = database_open(sql, err);
	if (r == 0)
		r = functions_create(sql, err);
	if (r == 0)
		r = virtual_tables_create(sql, err);
	return r < 0 ? r : rehearse(sql, err);
}

static void forget_rows(struct sql *sql)
{
	vec_for_each(table, &sql->tables)
		sql_table_clear(*table);
	sql->never_saved += sql->unsaved;
	sql->unsaved = 0;
}

static void fail(struct sql *sql, struct error *err)
{
	sql->failed = true;
	prof_dev_fail(sql->dev, err);
}

/* While another program reads the file, the rows wait in memory. */
static void save(struct sql *sql, int wait_ms)
{
	__autoerror struct error err = {};
	int r = file_save(sql, wait_ms, &err);

	if (r == 0 && !sql->query)
		forget_rows(sql);
	else if (r < 0 && (r != -EBUSY || sql->last))
		fail(sql, &err);
}

void sql_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct sql *sql = dev->state;
	struct sql_table *table = sql->tables.at[sample->event->index];
	size_t held_bytes = sql->held_bytes;

	if (unlikely(sql->exporting))
		prof_dev_export_hit(dev, sample);
	if (unlikely(!sql_table_append(table, sample))) {
		sql->dropped++;
		return;
	}
	if (!sql->path || sql->failed)
		return;
	/* Without a query, saving is what makes room. */
	if (++sql->unsaved % BATCH_ROWS == 0 ||
	    (!sql->query && sql->held_bytes > held_bytes && !sql_tables_have_room(sql)))
		save(sql, 0);
}

void sql_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	struct sql *sql = dev->state;

	sql->last = last;
	if (!last && !sql->failed && sql->unsaved &&
	    monotonic_ns() - sql->saved_at_ns >= SAVE_EVERY_NS)
		save(sql, 0);
}

static void report_total(const struct sql *sql)
{
	struct output *output = sql->dev->output;

	output_row(output, "inserts", sql->interval,
		   (struct datum[]){ datum_unsigned(COLUMN_VALUE, "inserts", sql->saved), {} });
	writer_printf(output_prose(output), "Total Inserts: %" PRIu64 "\n", sql->saved);
}

static void report_losses(struct sql *sql)
{
	struct output *output = sql->dev->output;

	if (!sql->last && sql->dropped > sql->dropped_told)
		output_warn(output, "this interval lacks %" PRIu64 " events, which did not fit",
			    sql->dropped - sql->dropped_told);
	sql->dropped_told = sql->dropped;
	if (sql->last && sql->dropped)
		output_gap(output,
			   "%" PRIu64 " events did not fit in %" PRId64
			   " MB and are in no table; shorten -i, or raise --max-memory",
			   sql->dropped, sql->max_memory_mb);
	if (sql->last && sql->never_saved)
		output_gap(output, "%" PRIu64 " events could not be stored in %s", sql->never_saved,
			   sql->path);
}

void sql_report(struct prof_dev *dev, struct report *report)
{
	__autoerror struct error err = {};
	struct sql *sql = dev->state;

	if (sql->path && !sql->failed)
		save(sql, sql->query || sql->last ? LOCK_WAIT_MS : 0);
	if (sql->query && !sql->failed && query_report(sql, &err) < 0)
		fail(sql, &err);
	if (sql->query || sql->last)
		forget_rows(sql);
	if (!sql->query && sql->last)
		report_total(sql);
	report_losses(sql);
	sql->interval++;
}

void sql_close(struct prof_dev *dev)
{
	struct sql *sql = dev->state;

	if (sql->db)
		lite.sqlite3_close(sql->db);
	if (sql->file_is_new && !sql->file_has_tables)
		unlink(sql->path);
	vec_for_each(table, &sql->tables)
		sql_table_free(*table);
	vec_free(&sql->tables);
}
