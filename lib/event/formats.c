// SPDX-License-Identifier: GPL-2.0-only
#include "event/formats.h"

#include <event-parse.h>

#include "event/stored.h"

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

int machine_list_events(const struct machine *machine, string_vec *names, struct error *err)
{
	if (!machine->stored)
		return tracefs_list_events(names, err);
	vec_for_each(event, &machine->stored->events)
		if ((*event)->format && strchr((*event)->name, ':') &&
		    stored_find(machine->stored, (*event)->name) == *event)
			vec_push(names, xstrdup((*event)->name));
	vec_sort(names, compare_names);
	return 0;
}

static int find_stored(const struct machine *machine, const char *system, const char *name,
		       struct stored_event **event, struct error *err)
{
	__autofree char *full_name = xasprintf("%s:%s", system, name);

	*event = stored_find(machine->stored, full_name);
	return *event && (*event)->format ? 0 : stored_lacks(machine->stored, full_name, err);
}

bool machine_has_event(const struct machine *machine, const char *system, const char *name)
{
	__autoerror struct error ignored = {};
	struct stored_event *stored;
	u64 id;

	return machine->stored ? find_stored(machine, system, name, &stored, &ignored) == 0 :
				 tracefs_read_id(system, name, &id, &ignored) == 0;
}

static int write_format(const struct machine *machine, const char *system, const char *name,
			struct writer *out, struct error *err)
{
	struct stored_event *stored;
	int ret;

	if (!machine->stored)
		return tracefs_write_format(system, name, out, err);
	ret = find_stored(machine, system, name, &stored, err);
	if (!ret)
		writer_string(out, stored->format);
	return ret;
}

int machine_load_format(struct machine *machine, const char *system, const char *name,
			struct tep_event **format, struct error *err)
{
	__cleanup(writer_free) struct writer text = {};
	struct stored_event *stored;
	u64 id;
	int ret;

	if (machine->stored)
		return find_stored(machine, system, name, &stored, err) ?:
			       machine_load_stored_format(machine, stored, format, err);
	/* Most of ftrace's own records have a format but no id, and perf cannot open them. */
	ret = tracefs_read_id(system, name, &id, err);
	if (ret)
		return ret;
	*format = tep_find_event(machine->tep, id);
	if (*format)
		return 0;
	ret = tracefs_write_format(system, name, &text, err);
	if (ret)
		return ret;
	if (tep_parse_format(machine->tep, format, text.buf, text.len, system))
		return error_system(err, -EBADMSG, "libtraceevent cannot parse the format of %s:%s",
				    system, name);
	return 0;
}

static int long_bytes(struct machine *machine)
{
	const char *name = machine_about(machine, "machine");

	return !name || strstr(name, "64") || streq(name, "s390x") ? 8 : 4;
}

int machine_load_stored_format(struct machine *machine, struct stored_event *stored,
			       struct tep_event **format, struct error *err)
{
	__autofree char *system = xstrndup(stored->name, strcspn(stored->name, ":"));
	int ret;

	*format = stored->parsed;
	if (*format)
		return 0;
	tep_set_long_size(machine->tep, long_bytes(machine));
	ret = untrusted_format_parse(machine->tep, system, stored->format, format, err);
	if (ret) {
		error_prefix(err, "cannot read %s: %s", machine->stored->path, stored->name);
		return ret;
	}
	stored->parsed = *format;
	record_bounds_init(&stored->bounds, *format);
	return 0;
}

int machine_find_flags(const struct machine *machine, const char *system, const char *name,
		       const char *const *labels, size_t count, u64 *values, struct error *err)
{
	__cleanup(writer_free) struct writer format = {};
	int ret = write_format(machine, system, name, &format, err);

	for (size_t i = 0; !ret && i < count; i++) {
		__autofree char *tail = xasprintf(", \"%s\" }", labels[i]);
		const char *text = writer_text(&format), *end = strstr(text, tail);
		const char *brace = end ? memrchr(text, '{', end - text) : NULL;

		values[i] = brace ? strtoull(brace + 1, NULL, 0) : 0;
		if (!values[i])
			ret = error_system(err, -ENOENT, "on %s kernel, %s:%s has no flag %s",
					   machine->stored ? "the recorded" : "this", system, name,
					   labels[i]);
	}
	return ret;
}
