// SPDX-License-Identifier: GPL-2.0-only
/* Shows the stored hits to SQLite as virtual tables, so that nothing is inserted to be queried. */
#include "database.h"

/* A plan is a column's number, and which bounds follow as arguments. */
enum { PLAN_EQUAL = 1, PLAN_FROM = 2, PLAN_TO = 4, PLAN_GROUPED = 8, PLAN_COLUMN_SHIFT = 4 };

/* Statements are planned as if every table were large. */
enum { ROWS_IN_TABLE = 1000000, ROWS_IN_RANGE = 10000, ROWS_PER_KEY = 10 };

struct virtual_table {
	sqlite3_vtab base;
	struct sql_table *table;
};

struct cursor {
	sqlite3_vtab_cursor base;
	struct sql_table *table;
	const u32 *order; /* NULL for a scan */
	size_t at, end;
};

static int connect_table(sqlite3 *db, void *arg, int argc, const char *const *argv,
			 sqlite3_vtab **result, char **message)
{
	const struct sql *sql = arg;

	vec_for_each(table, &sql->tables) {
		__autofree char *columns = NULL, *text = NULL;
		struct virtual_table *virtual;
		int r;

		if (!streq((*table)->name, argv[2]))
			continue;
		columns = sql_table_definition(*table);
		text = xasprintf("CREATE TABLE x(%s)", columns);
		r = lite.sqlite3_declare_vtab(db, text);
		if (r != SQLITE_OK)
			return r;
		virtual = NEW(struct virtual_table);
		virtual->table = *table;
		*result = &virtual->base;
		return SQLITE_OK;
	}
	return SQLITE_ERROR;
}

static int disconnect_table(sqlite3_vtab *base)
{
	free(base);
	return SQLITE_OK;
}

/* Sorting pays only for a join, which looks up many values: one constant is found by a scan. */
static int bound_of(const struct sql_table *table, sqlite3_index_info *info, int i)
{
	const struct sqlite3_index_constraint *term = &info->aConstraint[i];
	sqlite3_value *constant;

	if (!term->usable || term->iColumn < 0 ||
	    table->columns.at[term->iColumn].source == CELL_STACK ||
	    lite.sqlite3_vtab_in(info, i, -1) ||
	    lite.sqlite3_vtab_rhs_value(info, i, &constant) == SQLITE_OK ||
	    strcasecmp(lite.sqlite3_vtab_collation(info, i), "BINARY"))
		return 0;
	if (term->op == SQLITE_INDEX_CONSTRAINT_EQ)
		return PLAN_EQUAL;
	if ((size_t)term->iColumn != table->indexed ||
	    table->columns.at[term->iColumn].field.type != FIELD_NUMBER)
		return 0;
	if (term->op == SQLITE_INDEX_CONSTRAINT_GT || term->op == SQLITE_INDEX_CONSTRAINT_GE)
		return PLAN_FROM;
	if (term->op == SQLITE_INDEX_CONSTRAINT_LT || term->op == SQLITE_INDEX_CONSTRAINT_LE)
		return PLAN_TO;
	return 0;
}

/* GROUP BY one column, of all rows: after a WHERE, SQLite may have far fewer to sort. */
static bool wants_groups(const struct sql_table *table, sqlite3_index_info *info)
{
	return !info->nConstraint && info->nOrderBy == 1 && lite.sqlite3_vtab_distinct(info) == 1 &&
	       !info->aOrderBy->desc && info->aOrderBy->iColumn >= 0 &&
	       table->columns.at[info->aOrderBy->iColumn].source != CELL_STACK;
}

/* SQLite still tests each row, so a plan may yield too many, but never too few. */
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
	const struct sql_table *table = container_of(base, struct virtual_table, base)->table;
	int terms[PLAN_TO + 1] = { -1, -1, -1, -1, -1 }, nr_arguments = 0;

	for (int i = 0; i < info->nConstraint; i++) {
		int bound = bound_of(table, info, i);

		if (terms[bound] < 0 || (size_t)info->aConstraint[i].iColumn == table->indexed)
			terms[bound] = i;
	}
	info->estimatedRows = ROWS_IN_TABLE;
	for (int bound = PLAN_EQUAL; bound <= PLAN_TO && !(info->idxNum & PLAN_EQUAL); bound *= 2) {
		if (terms[bound] < 0)
			continue;
		info->aConstraintUsage[terms[bound]].argvIndex = ++nr_arguments;
		info->idxNum |= bound | info->aConstraint[terms[bound]].iColumn
						<< PLAN_COLUMN_SHIFT;
		info->estimatedRows =
			bound == PLAN_EQUAL ? ROWS_PER_KEY : ROWS_IN_RANGE / nr_arguments;
	}
	if (wants_groups(table, info)) {
		info->idxNum = PLAN_GROUPED | info->aOrderBy->iColumn << PLAN_COLUMN_SHIFT;
		info->orderByConsumed = true;
	}
	info->estimatedCost = info->estimatedRows;
	return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **result)
{
	struct cursor *cursor = NEW(struct cursor);

	cursor->table = container_of(base, struct virtual_table, base)->table;
	*result = &cursor->base;
	return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
	free(base);
	return SQLITE_OK;
}

static struct cursor *to_cursor(sqlite3_vtab_cursor *base)
{
	return container_of(base, struct cursor, base);
}

static struct field_value to_field_value(sqlite3_value *value)
{
	int type = lite.sqlite3_value_type(value);
	struct field_value result = { type == SQLITE_TEXT ? FIELD_TEXT : FIELD_BYTES };

	if (type == SQLITE_INTEGER)
		return (struct field_value){ FIELD_NUMBER, lite.sqlite3_value_int64(value) };
	if (type != SQLITE_TEXT && type != SQLITE_BLOB)
		return (struct field_value){};
	result.bytes =
		(type == SQLITE_TEXT ? (const void *)lite.sqlite3_value_text(value) : lite.sqlite3_value_blob(value)) ?:
			"";
	result.len = lite.sqlite3_value_bytes(value);
	return result;
}

static int start_cursor(sqlite3_vtab_cursor *base, int plan, const char *unused, int argc,
			sqlite3_value **argv)
{
	struct cursor *cursor = to_cursor(base);
	struct sql_table *table = cursor->table;
	struct sql_column *column = &table->columns.at[plan >> PLAN_COLUMN_SHIFT];

	*cursor = (struct cursor){ *base, table, NULL, table->first_visible, table->rows.len };
	if (plan & PLAN_GROUPED) {
		sql_table_sort(table, column);
		cursor->order = column->order;
	}
	for (int i = 0; i < argc; i++) {
		struct field_value value = to_field_value(argv[i]);

		if (lite.sqlite3_value_type(argv[i]) == SQLITE_NULL)
			cursor->end = 0;
		/* How unlike types compare is SQLite's business. */
		if (value.type != column->field.type || !cursor->end)
			continue;
		if (i == 0 && plan & (PLAN_EQUAL | PLAN_FROM))
			cursor->at = sql_table_seek(table, column, &value, false);
		if (i == argc - 1 && plan & (PLAN_EQUAL | PLAN_TO))
			cursor->end = sql_table_seek(table, column, &value, true);
		cursor->order = column->order;
	}
	return SQLITE_OK;
}

static int advance_cursor(sqlite3_vtab_cursor *base)
{
	to_cursor(base)->at++;
	return SQLITE_OK;
}

static int cursor_ended(sqlite3_vtab_cursor *base)
{
	return to_cursor(base)->at >= to_cursor(base)->end;
}

static size_t position_of(const struct cursor *cursor)
{
	return cursor->order ? cursor->order[cursor->at] : cursor->at;
}

static int read_cell(sqlite3_vtab_cursor *base, sqlite3_context *context, int number)
{
	const struct cursor *cursor = to_cursor(base);
	const struct sql_column *column = &cursor->table->columns.at[number];
	struct field_value cell = sql_table_cell(cursor->table, column, position_of(cursor));

	if (cell.type == FIELD_NUMBER)
		lite.sqlite3_result_int64(context, cell.number);
	else if (cell.type == FIELD_TEXT)
		lite.sqlite3_result_text(context, cell.bytes, cell.len, SQLITE_TRANSIENT);
	else if (cell.type == FIELD_BYTES)
		lite.sqlite3_result_blob(context, cell.bytes, cell.len, SQLITE_STATIC);
	return SQLITE_OK;
}

static int read_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
	*rowid = position_of(to_cursor(base)) + 1;
	return SQLITE_OK;
}

static const sqlite3_module module = {
	.xCreate = connect_table,
	.xConnect = connect_table,
	.xBestIndex = choose_plan,
	.xDisconnect = disconnect_table,
	.xDestroy = disconnect_table,
	.xOpen = open_cursor,
	.xClose = close_cursor,
	.xFilter = start_cursor,
	.xNext = advance_cursor,
	.xEof = cursor_ended,
	.xColumn = read_cell,
	.xRowid = read_rowid,
};

/* They are temporary, so they hide the file's tables of the same names and leave no trace in it. */
int virtual_tables_create(struct sql *sql, struct error *err)
{
	int r = 0;

	if (lite.sqlite3_create_module(sql->db, "kscope", &module, sql) != SQLITE_OK)
		return database_error(sql, err);
	for (size_t i = 0; r == 0 && i < sql->tables.len; i++)
		r = database_run(sql, err, "CREATE VIRTUAL TABLE temp.\"%w\" USING kscope",
				 sql->tables.at[i]->name);
	return r;
}
