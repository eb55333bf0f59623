// SPDX-License-Identifier: GPL-2.0-only
#include "event/formats.h"

#include <event-parse.h>

#include "event/stored.h"
#include "event/tracefs.h"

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
		       const struct stored_event **event, struct error *err)
{
	__autofree char *full_name = xasprintf("%s:%s", system, name);

	*event = stored_find(machine->stored, full_name);
	return *event && (*event)->format ? 0 : stored_lacks(machine->stored, full_name, err);
}

bool machine_has_event(const struct machine *machine, const char *system, const char *name)
{
	__autoerror struct error ignored = {};
	const struct stored_event *stored;
	u64 id;

	return machine->stored ? find_stored(machine, system, name, &stored, &ignored) == 0 :
				 tracefs_read_id(system, name, &id, &ignored) == 0;
}

static int write_format(const struct machine *machine, const char *system, const char *name,
			struct writer *out, struct error *err)
{
	const struct stored_event *stored;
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
	u64 id = 0;
	/* Most of ftrace's own records have a format but no id, and perf cannot open them. */
	int ret = machine->stored ? 0 : tracefs_read_id(system, name, &id, err);

	if (ret)
		return ret;
	*format = machine->stored ? tep_find_event_by_name(machine->tep, system, name) :
				    tep_find_event(machine->tep, id);
	if (*format)
		return 0;
	ret = write_format(machine, system, name, &text, err);
	if (ret)
		return ret;
	if (tep_parse_format(machine->tep, format, text.buf, text.len, system))
		return error_system(err, -EBADMSG, "libtraceevent cannot parse the format of %s:%s",
				    system, name);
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
			ret = error_system(err, -ENOENT, "on this kernel, %s:%s has no flag %s",
					   system, name, labels[i]);
	}
	return ret;
}
