// SPDX-License-Identifier: GPL-2.0-only
/* The functions that kscope adds to SQL. */
#include <arpa/inet.h>

#include "database.h"

#define FAILED "??"
#define UUID_BYTES 16
#define MAC_BYTES 6

struct blob {
	const u8 *bytes;
	size_t len;
};

static void give(sqlite3_context *context, const char *text)
{
	lite.sqlite3_result_text(context, text ?: FAILED, -1, SQLITE_TRANSIENT);
}

/* No bytes, unless it is a blob. */
static struct blob to_blob(sqlite3_value *value)
{
	const u8 *bytes;

	if (lite.sqlite3_value_type(value) != SQLITE_BLOB)
		return (struct blob){};
	bytes = lite.sqlite3_value_blob(value);
	return (struct blob){ bytes, bytes ? lite.sqlite3_value_bytes(value) : 0 };
}

static bool is_integer(sqlite3_value *value)
{
	return lite.sqlite3_value_type(value) == SQLITE_INTEGER;
}

static void ksymbol(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct sql *sql = lite.sqlite3_user_data(context);
	u64 address = lite.sqlite3_value_int64(argv[0]);

	give(context, is_integer(argv[0]) ?
			      kallsyms_name(sql->dev->machine->kallsyms, address, NULL) :
			      NULL);
}

static void syscall_name(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct sql *sql = lite.sqlite3_user_data(context);
	s64 number = lite.sqlite3_value_int64(argv[0]);

	give(context,
	     is_integer(argv[0]) ? machine_syscall_name(sql->dev->machine, number, false) : NULL);
}

/* Some events keep an address in an integer. */
static void give_ipv4(sqlite3_context *context, sqlite3_value *value, bool host_order)
{
	struct blob blob = to_blob(value);
	char text[INET_ADDRSTRLEN];
	u32 address;

	if (blob.len == sizeof(address)) {
		memcpy(&address, blob.bytes, sizeof(address));
	} else if (is_integer(value)) {
		address = lite.sqlite3_value_int64(value);
	} else {
		give(context, NULL);
		return;
	}
	address = host_order ? htonl(address) : address;
	give(context, inet_ntop(AF_INET, &address, text, sizeof(text)));
}

static void ipv4_str(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	give_ipv4(context, argv[0], false);
}

static void ipv4_hstr(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	give_ipv4(context, argv[0], true);
}

static void ipv6_str(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct blob blob = to_blob(argv[0]);
	char text[INET6_ADDRSTRLEN];

	give(context, blob.len == sizeof(struct in6_addr) ?
			      inet_ntop(AF_INET6, blob.bytes, text, sizeof(text)) :
			      NULL);
}

static void give_socket_address(sqlite3_context *context, struct blob blob, bool host_order)
{
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = {};
	char host[INET6_ADDRSTRLEN], text[sizeof(host) + sizeof("[]:65535")];
	bool v6;

	if (blob.len)
		memcpy(&address, blob.bytes, MIN(blob.len, sizeof(address)));
	v6 = address.v6.sin6_family == AF_INET6 && blob.len >= sizeof(address.v6);
	if (!v6 && (address.v4.sin_family != AF_INET || blob.len < sizeof(address.v4))) {
		give(context, NULL);
		return;
	}
	if (!v6 && host_order)
		address.v4.sin_addr.s_addr = htonl(address.v4.sin_addr.s_addr);
	inet_ntop(address.v4.sin_family, v6 ? (void *)&address.v6.sin6_addr : &address.v4.sin_addr,
		  host, sizeof(host));
	snprintf(text, sizeof(text), v6 ? "[%s]:%u" : "%s:%u", host, ntohs(address.v4.sin_port));
	give(context, text);
}

static void ipsa_str(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	give_socket_address(context, to_blob(argv[0]), false);
}

static void ipsa_hstr(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	give_socket_address(context, to_blob(argv[0]), true);
}

/* Each letter of @layout stands for a byte in hex: 'a' for the first, and so on. */
static void give_hex(sqlite3_context *context, struct blob blob, size_t len, const char *layout)
{
	char text[3 * UUID_BYTES], *at = text;

	for (; blob.len == len && *layout; layout++) {
		if (*layout >= 'a')
			at += snprintf(at, sizeof("ff"), "%02x", blob.bytes[*layout - 'a']);
		else
			*at++ = *layout;
	}
	give(context, at > text ? text : NULL);
}

static void uuid_str(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	give_hex(context, to_blob(argv[0]), UUID_BYTES, "abcd-ef-gh-ij-klmnop");
}

static void guid_str(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	give_hex(context, to_blob(argv[0]), UUID_BYTES, "dcba-fe-hg-ij-klmnop");
}

static void mac_str(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	give_hex(context, to_blob(argv[0]), MAC_BYTES, "a:b:c:d:e:f");
}

/* @name is "field", "table.field", or NULL for any. */
static bool is_named(const struct sql_table *table, const struct value_names *list,
		     const char *name)
{
	const char *rest = name ? skip_prefix(name, table->name) : NULL;

	return !name || streq(rest && *rest == '.' ? rest + 1 : name, list->field);
}

/* The table whose names @name means; NULL if there is none, or if the choice would matter. */
static const struct sql_table *find_symbolic(const struct sql *sql, const char *name)
{
	const struct sql_table *owner = NULL;
	const struct value_names *first = NULL;

	vec_for_each(table, &sql->tables) {
		vec_for_each(list, &(*table)->value_names) {
			if (!is_named(*table, list, name))
				continue;
			if (!first) {
				first = list;
				owner = *table;
			} else if (owner == *table ? !streq(first->field, list->field) :
						     !value_names_alike(first, list)) {
				return NULL;
			}
		}
	}
	return owner;
}

int functions_check_symbolic(const struct sql *sql, const char *name, struct error *err)
{
	__cleanup(writer_free) struct writer choices = {};

	if (find_symbolic(sql, name))
		return 0;
	vec_for_each(table, &sql->tables)
		vec_for_each(list, &(*table)->value_names)
			if (list == (*table)->value_names.at || !streq(list->field, list[-1].field))
				writer_printf(&choices, " '%s.%s'", (*table)->name, list->field);
	if (!choices.len)
		return error_usage(err, "symbolic(): these events have no names for their values");
	return error_usage(err, "symbolic() needs one of these as its first argument:%s",
			   writer_text(&choices));
}

static void symbolic(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const char *name = argc == 2 ? (const char *)lite.sqlite3_value_text(argv[0]) ?: "" : NULL;
	const struct sql *sql = lite.sqlite3_user_data(context);
	const struct sql_table *table = find_symbolic(sql, name);
	struct expr_input latest = {};
	const char *text = NULL;

	if (!table) {
		__autoerror struct error err = {};

		functions_check_symbolic(sql, name, &err);
		lite.sqlite3_result_error(context, err.text, -1);
		return;
	}
	if (table->rows.len)
		latest = row_input(*vec_last(&table->rows));
	vec_for_each(list, &table->value_names)
		if (!text && is_integer(argv[argc - 1]) && is_named(table, list, name))
			text = value_names_find(list, &latest,
						lite.sqlite3_value_int64(argv[argc - 1]));
	give(context, text ?: "UNKNOWN");
}

static const struct function {
	const char *name;
	int nr_arguments;
	void (*call)(sqlite3_context *context, int argc, sqlite3_value **argv);
} functions[] = {
	{ "symbolic", 1, symbolic },
	{ "symbolic", 2, symbolic },
	{ "ksymbol", 1, ksymbol },
	{ "syscall", 1, syscall_name },
	{ "ipv4_str", 1, ipv4_str },
	{ "ipv4_hstr", 1, ipv4_hstr },
	{ "ipv6_str", 1, ipv6_str },
	{ "ipsa_str", 1, ipsa_str },
	{ "ipsa_hstr", 1, ipsa_hstr },
	{ "uuid_str", 1, uuid_str },
	{ "guid_str", 1, guid_str },
	{ "mac_str", 1, mac_str },
	{},
};

int functions_create(struct sql *sql, struct error *err)
{
	for (const struct function *each = functions; each->name; each++)
		if (lite.sqlite3_create_function(sql->db, each->name, each->nr_arguments,
						 SQLITE_UTF8, sql, each->call, NULL,
						 NULL) != SQLITE_OK)
			return database_error(sql, err);
	return 0;
}

void functions_offer(struct nearest *nearest)
{
	for (const struct function *each = functions; each->name; each++)
		nearest_offer(nearest, each->name);
}

void functions_write_names(const struct sql_table *table, struct writer *out)
{
	for (const struct function *each = functions; each->name; each++)
		if (each->nr_arguments == 1 && (each->call != symbolic || table->value_names.len))
			writer_printf(out, "%s%s", out->len ? ", " : "", each->name);
}
