// SPDX-License-Identifier: GPL-2.0-only
/* Runs the user's statements: to check them, to print their rows, or to --verify those. */
#include <inttypes.h>

#include "database.h"

#define STEPS_BETWEEN_LOOKS 200000
#define FNV_BASIS UINT64_C(0xcbf29ce484222325)
#define FNV_PRIME UINT64_C(0x100000001b3)

enum purpose { TO_CHECK, TO_COMPARE, TO_PRINT };

/* Of a statement's rows, in any order. */
struct rows_digest {
	u64 count, sum;
};

typedef VEC(struct rows_digest) digest_vec;

static u64 mix(u64 hash, const void *bytes, size_t len)
{
	for (const u8 *at = bytes; len--; at++)
		hash = (hash ^ *at) * FNV_PRIME;
	return hash;
}

static void digest_row(sqlite3_stmt *statement, struct rows_digest *digest)
{
	u64 hash = FNV_BASIS;

	for (int i = 0; i < lite.sqlite3_column_count(statement); i++) {
		int type = lite.sqlite3_column_type(statement, i);
		const void *bytes = lite.sqlite3_column_blob(statement, i);
		int len = bytes ? lite.sqlite3_column_bytes(statement, i) : 0;

		hash = mix(mix(hash, (int[]){ type, len }, sizeof(int[2])), bytes, len);
	}
	digest->count++;
	digest->sum += hash ^ hash >> 32;
}

/* The loop is not running, so a query that would never end must look out for Ctrl-C itself. */
static int should_interrupt(void *arg)
{
	return work_is_abandoned();
}

/* These would outlast the rollback of a trial, or take a table away from under its event. */
static int authorize(void *arg, int action, const char *first, const char *second,
		     const char *schema, const char *trigger)
{
	bool denied = action == SQLITE_TRANSACTION || action == SQLITE_SAVEPOINT ||
		      action == SQLITE_ATTACH || action == SQLITE_DROP_VTABLE;

	return denied ? SQLITE_DENY : SQLITE_OK;
}

static int run_statement(struct result *result, enum purpose purpose, struct rows_digest *digest)
{
	sqlite3_stmt *statement = result->statement;
	bool prints = purpose == TO_PRINT && lite.sqlite3_column_count(statement);
	int r;

	/* The others may make what a later statement needs. */
	if (purpose == TO_CHECK && lite.sqlite3_stmt_readonly(statement))
		return SQLITE_DONE;
	if (prints)
		result_begin(result);
	while ((r = lite.sqlite3_step(statement)) == SQLITE_ROW) {
		if (prints)
			result_row(result);
		if (result->sql->verify)
			digest_row(statement, digest);
		if (prints && output_broken(result->sql->dev->output)) {
			r = SQLITE_DONE;
			break;
		}
	}
	if (prints)
		result_end(result);
	return r;
}

static int run_each(struct sql *sql, enum purpose purpose, digest_vec *digests, struct error *err)
{
	for (const char *at = sql->query, *next; *at; at = next) {
		__autofinalize sqlite3_stmt *statement = NULL;
		struct result result;

		if (lite.sqlite3_prepare_v2(sql->db, at, -1, &statement, &next) != SQLITE_OK)
			return query_error(sql, at, err);
		if (!statement)
			continue;
		if (lite.sqlite3_bind_parameter_count(statement)) {
			error_set(
				err, STATUS_USAGE,
				"nothing gives a value to ?, :name, @name or $name; write it out");
			return query_point_at(sql, at + strcspn(at, "?:@$"), 1, err);
		}
		result = (struct result){ sql, statement, digests->len };
		vec_push(digests, {});
		if (run_statement(&result, purpose, vec_last(digests)) != SQLITE_DONE)
			return query_error(sql, at, err);
	}
	return 0;
}

static int run(struct sql *sql, enum purpose purpose, digest_vec *digests, struct error *err)
{
	int r;

	lite.sqlite3_set_authorizer(sql->db, authorize, NULL);
	lite.sqlite3_progress_handler(sql->db, STEPS_BETWEEN_LOOKS, should_interrupt, sql);
	r = run_each(sql, purpose, digests, err);
	lite.sqlite3_progress_handler(sql->db, 0, NULL, NULL);
	lite.sqlite3_set_authorizer(sql->db, NULL, NULL);
	if (r < 0 && purpose != TO_CHECK)
		err->status = STATUS_FAILED;
	return r;
}

/* SQLite would find a wrong field in symbolic('field', x) only once there is a row. */
static int check_symbolic(const struct sql *sql, struct error *err)
{
	for (const char *at = sql->query; (at = strcasestr(at, "symbolic(")); at++) {
		const char *first = at + strlen("symbolic(");
		__autofree char *name = NULL;

		first += strspn(first, " \t\n");
		if (*first == '\'')
			name = xstrndup(first + 1, strcspn(first + 1, "'"));
		else if (first[strcspn(first, ",()")] != ')')
			continue;
		if (functions_check_symbolic(sql, name, err) < 0)
			return query_point_at(sql, at, strlen("symbolic"), err);
	}
	return 0;
}

int query_check(struct sql *sql, struct error *err)
{
	__autovec digest_vec digests = {};
	int r = run(sql, TO_CHECK, &digests, err);

	if (r == 0 && !digests.len)
		return error_usage(err, "--query has no statement; try 'select * from %s'",
				   sql->tables.at[0]->name);
	/* What a statement creates is in its way the next time. */
	if (r == 0 && sql->dev->options->interval_ns)
		r = run(sql, TO_CHECK, &digests, err);
	return r < 0 ? r : check_symbolic(sql, err);
}

static int run_on_copies(struct sql *sql, digest_vec *digests, struct error *err)
{
	int r = database_run(sql, err, "BEGIN");

	if (r == 0)
		r = database_copy_tables(sql, err);
	if (r == 0)
		r = run(sql, TO_COMPARE, digests, err);
	database_roll_back(sql);
	return r;
}

int query_report(struct sql *sql, struct error *err)
{
	__autovec digest_vec expected = {}, got = {};
	struct output *output = sql->dev->output;
	int r = metadata_write(sql, false, err);

	if (r == 0 && sql->verify)
		r = run_on_copies(sql, &expected, err);
	if (r < 0)
		return r;
	write_wall_time(output_prose(output), prof_dev_wall_time(sql->dev, prof_dev_now(sql->dev)));
	writer_char(output_prose(output), '\n');
	r = run(sql, TO_PRINT, &got, err);
	for (size_t i = 0; r == 0 && i < MIN(expected.len, got.len); i++)
		if (memcmp(&expected.at[i], &got.at[i], sizeof(got.at[i])))
			output_gap(output,
				   "--verify: statement %zu gave %" PRIu64
				   " rows that differ from the %" PRIu64 " of ordinary tables",
				   i + 1, got.at[i].count, expected.at[i].count);
	return r;
}
