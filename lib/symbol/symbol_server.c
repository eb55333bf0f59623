// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/symbol_server.h"

#include <inttypes.h>

#include <kscope/files.h>
#include "symbol/module_names.h"
#include "symbol/modules.h"
#include "stack/space.h"
#include "symbol/module.h"

/* No process has it, so nothing is taken from /proc. */
#define NO_PID 0
#define HEX_DIGITS "0123456789abcdefABCDEF"

struct server {
	struct spaces *spaces;
	struct module *program;
	bool has_maps;
	struct writer *out;
};

static void server_free(struct server *server)
{
	spaces_free(server->spaces);
}

/* The maps may come from another machine, so the file is whichever has that path now. */
static void identify_by_path(struct mmap_event *event)
{
	struct stat status = {};

	guarded_stat(event->path, &status);
	event->device = status.st_dev;
	event->inode = status.st_ino;
}

static int open_program(struct server *server, const char *program, struct error *err)
{
	__autofree char *path = realpath(program, NULL);
	struct mmap_event event = { .pid = NO_PID, .path = path };

	if (!path || access(path, R_OK) < 0)
		return error_system(err, -errno, "cannot read %s: %m", program);
	identify_by_path(&event);
	server->program = modules_get_file(spaces_modules(server->spaces), &event);
	if (!module_elf(server->program))
		return error_usage(err, "%s is not an ELF program or library", program);
	return 0;
}

static bool is_mapping(const char *line)
{
	size_t len = strspn(line, HEX_DIGITS);

	return len && line[len] == '-';
}

static void add_mapping(struct server *server, char *line)
{
	struct mmap_event event = { .pid = NO_PID };

	server->has_maps = true;
	if (!parse_code_mapping(line, &event))
		return;
	if (streq(basename(event.path), basename(server->program->path)))
		event.path = server->program->path;
	identify_by_path(&event);
	spaces_mmap(server->spaces, &event);
}

static bool answer_address(struct server *server, const char *digits)
{
	struct module *module = server->program;
	u64 address = strtoull(digits, NULL, 16);
	__autofree char *label = NULL;
	struct symbol symbol;

	if (!*digits || digits[strspn(digits, HEX_DIGITS)])
		return false;
	if (server->has_maps) {
		const struct mapping *mapping =
			space_find(spaces_find(server->spaces, NO_PID), address);

		if (!mapping || !mapping->has_bias)
			return false;
		module = mapping->module;
		address -= mapping->bias;
	}
	if (!module_find_symbol(module, address, &symbol))
		return false;
	label = symbol_label(&symbol);
	write_escaped(server->out, label, strlen(label));
	writer_printf(server->out, "+0x%" PRIx64, address - symbol.start);
	return true;
}

static bool answer_name(struct server *server, const char *name)
{
	u64 address, offset;

	if (!module_find_name(server->program, name, &address) ||
	    !elf_file_offset(server->program->file, address, &offset))
		return false;
	writer_printf(server->out, "0x%" PRIx64, offset);
	return true;
}

static void answer(struct server *server, const char *query)
{
	const char *digits = skip_prefix(query, "0x") ?: skip_prefix(query, "0X");

	if (!(digits ? answer_address(server, digits) : answer_name(server, query)))
		writer_string(server->out, "??");
	writer_char(server->out, '\n');
	writer_flush(server->out);
}

static char *trim(char *line)
{
	size_t len = strlen(line);

	while (len && strchr(" \t\r\n", line[len - 1]))
		line[--len] = '\0';
	return line + strspn(line, " \t");
}

int symbol_server_run(const char *program, FILE *in, struct writer *out, struct error *err)
{
	__cleanup(server_free) struct server server = { spaces_new(NULL), .out = out };
	int r = open_program(&server, program, err);
	__autofree char *buffer = NULL;
	size_t size = 0;

	if (r < 0)
		return r;
	while (getline(&buffer, &size, in) > 0) {
		char *line = trim(buffer);

		if (is_mapping(line))
			add_mapping(&server, line);
		else if (*line)
			answer(&server, line);
	}
	return ferror(in) ? error_system(err, -errno, "cannot read the queries: %m") : 0;
}
