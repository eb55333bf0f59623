// SPDX-License-Identifier: GPL-2.0-only
/* --output2. Each batch is one transaction, so the file is whole however kscope ends. */
#include <fcntl.h>

#include "database.h"

static int open_for_sqlite(const char *path, int flags, int mode)
{
	int fd = trusted_open(path, flags);

	errno = fd == -EUNTRUSTED ? EPERM : MAX(-fd, 0);
	return MAX(fd, -1);
}

static int refuse(const char *path, int code, struct error *err)
{
	return error_system(err, code, "cannot write %s: %s; give --output2 another file", path,
			    trusted_strerror(code));
}

/* SQLite opens these beside the database, and would play back what they hold. */
static int check_journals(const char *path, struct error *err)
{
	static const char *const suffixes[] = { "-journal", "-wal", "-shm" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		__autofree char *name = xasprintf("%s%s", path, suffixes[i]);
		__autoclose int fd = trusted_open(name, O_PATH);

		if (fd == -EUNTRUSTED)
			return refuse(name, fd, err);
	}
	return 0;
}

int file_prepare(struct sql *sql, char **resolved, struct error *err)
{
	__autoclose int fd = trusted_open(sql->path, O_RDWR | O_CREAT | O_EXCL);
	sqlite3_vfs *files = lite.sqlite3_vfs_find(NULL);
	__autofree char *self = NULL;

	sql->file_is_new = fd >= 0;
	if (fd == -EEXIST)
		fd = trusted_open(sql->path, O_RDWR);
	if (fd < 0)
		return refuse(sql->path, fd, err);
	if (same_regular_file(fd, sql->dev->output->results.fd))
		return error_usage(
			err, "the text output goes to %s too; give --output2 a file of its own",
			sql->path);
	if (prof_dev_check_own_file(sql->dev, "--output2", fd, err) < 0)
		return -EINVAL;

	/* It makes a journal for each transaction, long after these checks. */
	files->xSetSystemCall(files, "open", (sqlite3_syscall_ptr)open_for_sqlite);
	self = xasprintf("/proc/self/fd/%d", fd);
	*resolved = realpath(self, NULL);
	return *resolved ? check_journals(*resolved, err) : refuse(sql->path, -errno, err);
}

int file_create_tables(struct sql *sql, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < sql->tables.len; i++)
		r = database_create_table(sql, "main", sql->tables.at[i], err);
	return r;
}

static int insert_rows(struct sql *sql, struct sql_table *table, struct error *err)
{
	int r = 0;

	table->first_visible = table->nr_saved;
	if (table->nr_saved < table->rows.len)
		r = database_run(sql, err, "INSERT INTO main.\"%w\" SELECT * FROM temp.\"%w\"",
				 table->name, table->name);
	table->first_visible = 0;

	/* Made at the end, an index costs a sort instead of a search for each row. */
	if (r == 0 && sql->last && event_attribute(table->event, ATTR_INDEX))
		r = database_run(sql, err,
				 "CREATE INDEX IF NOT EXISTS main.\"%w index\" ON \"%w\"(\"%w\")",
				 table->name, table->name, table->columns.at[table->indexed].name);
	return r;
}

static int write_batch(struct sql *sql, struct error *err)
{
	int r = database_run(sql, err, "BEGIN EXCLUSIVE");

	/* Only now, so that a run which never starts replaces nothing. */
	if (r == 0 && !sql->file_has_tables)
		r = file_create_tables(sql, err);
	for (size_t i = 0; r == 0 && i < sql->tables.len; i++)
		r = insert_rows(sql, sql->tables.at[i], err);
	if (r == 0)
		r = metadata_write(sql, true, err);
	return r < 0 ? r : database_run(sql, err, "COMMIT");
}

int file_save(struct sql *sql, int wait_ms, struct error *err)
{
	int r;

	lite.sqlite3_busy_timeout(sql->db, wait_ms);
	r = write_batch(sql, err);
	database_roll_back(sql);
	lite.sqlite3_busy_timeout(sql->db, LOCK_WAIT_MS);
	sql->saved_at_ns = monotonic_ns();
	if (r < 0)
		return r;

	vec_for_each(table, &sql->tables) {
		sql_table_span(*table, (*table)->nr_saved, &(*table)->in_file);
		(*table)->nr_saved = (*table)->rows.len;
	}
	sql->file_has_tables = true;
	sql->saved += sql->unsaved;
	sql->unsaved = 0;
	return 0;
}
