// SPDX-License-Identifier: GPL-2.0-only
#include "probe/python_probes.h"

#include <fcntl.h>
#include <limits.h>

#include <kscope/files.h>
#include "probe/uprobe_symbol.h"
#include "probe/probe.h"
#include "probe/usdt.h"
#include "symbol/mapped_code.h"
#include "runtime/python/python.h"
#include "stack/stacks.h"
#include "event/event.h"

#define PROVIDER "python"
#define ENTRY "function__entry"
#define RETURN "function__return"

enum role { CALLS, RETURNS, IDLES };
enum { FILE_NAME, FUNCTION_NAME, LINE, NR_FIELDS };

struct python_probe {
	const struct event *event;
	enum role role;
	struct expr *fields[NR_FIELDS]; /* of a call */
};

struct python_probes {
	struct machine *machine;
	event_vec *events;
	VEC(struct python_probe) all;
	struct writer text[LINE];
	bool saw_call;
};

static const char *const field_names[NR_FIELDS] = { "filename", "funcname", "lineno" };

static int adopt_last_event(struct python_probes *probes, enum role role, struct error *err)
{
	struct event *event = *vec_last(probes->events);
	int r = 0;

	vec_push(&probes->all, { event, role });
	for (size_t i = 0; role == CALLS && r == 0 && i < NR_FIELDS; i++)
		r = event_compile(event, field_names[i], &vec_last(&probes->all)->fields[i], err);
	return r;
}

static int add_tracepoint(struct python_probes *probes, const char *name, enum role role,
			  struct error *err)
{
	int r = events_parse(&(struct event_parser){ probes->machine }, name, 0, probes->events,
			     err);

	return r < 0 ? r : adopt_last_event(probes, role, err);
}

static int define(struct python_probes *probes, int fd, const struct usdt_probe *places,
		  size_t nr_places, enum role role, struct error *err)
{
	static const char *const names[] = {
		[CALLS] = ENTRY, [RETURNS] = RETURN, [IDLES] = "line"
	};
	struct probe_request request = { .name = names[role], .fd = fd };
	size_t nr_fields = role == CALLS ? NR_FIELDS : 0;

	for (size_t i = 0; i < nr_fields; i++) {
		const char *problem =
			usdt_common_field(places, nr_places, i, &(struct probe_field){});

		if (problem)
			return error_system(err, -EOPNOTSUPP,
					    "argument %zu of its " ENTRY " cannot be read: %s",
					    i + 1, problem);
	}
	for (size_t i = 0; i < nr_fields; i++)
		vec_push(&request.sites.fields,
			 { xstrdup(field_names[i]), i == LINE ? -(int)sizeof(s32) : PROBE_STRING });
	for (const struct usdt_probe *place = places; place < places + nr_places; place++) {
		vec_push(&request.sites.sites, { place->file_offset, place->semaphore_offset });
		for (size_t i = 0; i < nr_fields; i++)
			vec_push(&vec_last(&request.sites.sites)->operands,
				 xstrdup(place->arguments.at[i].operand));
	}
	return probe_event_new(&request, probes->machine, probes->events, err) ?:
		       adopt_last_event(probes, role, err);
}

/*
 * CPython 3.11 reports a call only while its line probe is enabled. Raise that semaphore from a
 * function that is new in 3.11 and seldom called, so that no line has to trap.
 */
static int enable_lines(struct python_probes *probes, int fd, const char *path, struct error *err)
{
	__cleanup(usdt_vec_free) usdt_vec lines = {};
	__autoerror struct error absent = {};
	struct elf_function function;

	usdt_find(path, &(struct usdt_pattern){ PROVIDER, "line" }, &lines);
	if (!lines.len || elf_find_function(fd, path, "PyFrame_GetLasti", &function, &absent) < 0)
		return 0;
	return define(probes, fd,
		      &(struct usdt_probe){ .file_offset = function.file_offset,
					    .semaphore_offset = lines.at[0].semaphore_offset },
		      1, IDLES, err);
}

/* Returns whether @path has the probes. */
static int define_in(struct python_probes *probes, const char *path, struct error *err)
{
	__cleanup(usdt_vec_free) usdt_vec entries = {}, returns = {};
	__autoclose int fd = -1;
	int r;

	usdt_find(path, &(struct usdt_pattern){ PROVIDER, ENTRY }, &entries);
	usdt_find(path, &(struct usdt_pattern){ PROVIDER, RETURN }, &returns);
	if (!entries.len || !returns.len)
		return 0;
	fd = open_regular(AT_FDCWD, path);
	r = enable_lines(probes, fd, path, err);
	r = r ?: define(probes, fd, entries.at, entries.len, CALLS, err);
	r = r ?: define(probes, fd, returns.at, returns.len, RETURNS, err);
	if (r < 0)
		error_prefix(err, "--python-callchain: %s", path);
	return r < 0 ? r : 1;
}

/* The interpreter is the program itself, or its libpython. */
static void list_files_of(pid_t pid, string_vec *paths)
{
	__cleanup(mapped_code_free) mapped_code_vec mapped = {};
	__autoerror struct error ignored = {};

	vec_push(paths, xasprintf("/proc/%d/exe", pid));
	mapped_code_list(pid, &mapped, &ignored);
	vec_for_each(code, &mapped)
		if (strstr(code->path, "/libpython"))
			vec_push(paths, xstrdup(code->link));
}

static int define_for(struct python_probes *probes, const struct target *target,
		      const char *program, struct error *err)
{
	__cleanup(string_vec_free) string_vec paths = {};
	const pid_vec *ids = target->pids.len ? &target->pids : &target->tids;
	int r = 0;

	if (ids->len && !target->on_exec) {
		list_files_of(ids->at[0], &paths);
	} else {
		if (program)
			vec_push(&paths, probe_find_file(program));
		vec_push(&paths, probe_find_file("python3"));
		vec_push(&paths, xstrdup("/usr/bin/python3"));
	}
	for (size_t i = 0; r == 0 && i < paths.len; i++)
		r = define_in(probes, paths.at[i], err);
	if (r == 0)
		return error_system(
			err, -ENOENT,
			"--python-callchain: %s has no " PROVIDER ":" ENTRY " probe; it takes "
			"a CPython 3.6 to 3.11 that was built --with-dtrace, as Debian 12's is",
			paths.at[0]);
	return MIN(r, 0);
}

int python_probes_open(struct machine *machine, const struct target *target, const char *program,
		       event_vec *events, struct python_probes **result, struct error *err)
{
	struct python_probes *probes = *result = NEW(struct python_probes);
	__autoerror struct error absent = {};
	u64 id;
	int r;

	probes->machine = machine;
	probes->events = events;
	machine->has_python_probes = true;
	r = define_for(probes, target, program, err);
	if (r != -ENOENT || tracefs_read_id(PROVIDER, ENTRY, &id, &absent) < 0)
		return r;
	r = add_tracepoint(probes, PROVIDER ":" ENTRY, CALLS, err);
	return r < 0 ? r : add_tracepoint(probes, PROVIDER ":" RETURN, RETURNS, err);
}

void python_probes_free(struct python_probes *probes)
{
	vec_for_each(probe, &probes->all)
		for (size_t i = 0; i < NR_FIELDS; i++)
			expr_freep(&probe->fields[i]);
	vec_free(&probes->all);
	for (size_t i = 0; i < ARRAY_SIZE(probes->text); i++)
		writer_free(&probes->text[i]);
	free(probes);
}

static u32 called_frame(struct python_probes *probes, const struct python_probe *probe,
			const struct sample *sample)
{
	struct expr_value value = {};

	for (size_t i = 0; i < NR_FIELDS; i++) {
		if (expr_eval(probe->fields[i], &sample->input, &value) < 0)
			value = (struct expr_value){};
		if (i == LINE)
			break;
		probes->text[i].len = 0;
		writer_bytes(&probes->text[i], value.text ?: "", value.text ? value.text_len : 0);
	}
	return stacks_script_frame(probes->machine->stacks,
				   writer_text(&probes->text[FUNCTION_NAME]),
				   writer_text(&probes->text[FILE_NAME]), value.number);
}

bool python_probes_take(struct python_probes *probes, const struct sample *sample)
{
	vec_for_each(probe, &probes->all) {
		if (probe->event != sample->event)
			continue;
		probes->saw_call |= probe->role == CALLS;
		if (probe->role == CALLS)
			python_call(spaces_find(probes->machine->spaces, sample->pid), sample->tid,
				    called_frame(probes, probe, sample));
		else if (probe->role == RETURNS)
			python_return(spaces_find(probes->machine->spaces, sample->pid),
				      sample->tid);
		return true;
	}
	return false;
}

bool python_probes_saw_call(const struct python_probes *probes)
{
	return probes->saw_call;
}
