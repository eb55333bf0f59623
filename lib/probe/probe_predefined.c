// SPDX-License-Identifier: GPL-2.0-only
#include "probe/probe_predefined.h"

#include <event-parse.h>

#include <kscope/files.h>
#include "probe/probe_private.h"

/* Lines are "p:GROUP/NAME PATH:OFFSET...". Returns the path, or NULL if it is another event's. */
static const char *cut_path(char *line, const char *group_and_name)
{
	char *path = (char *)skip_prefix(strchrnul(line, ':'), group_and_name), *colon;

	if (!path)
		return NULL;
	path[strcspn(path, " \n")] = '\0';
	colon = strrchr(path, ':');
	if (colon)
		*colon = '\0';
	return path;
}

static void add_file(struct event *event, const char *path)
{
	/* Any other path meant something only to whoever defined the probe. */
	int fd = path[0] == '/' && !skip_prefix(path, "/proc/") ? open_regular(AT_FDCWD, path) : -1;

	if (!event->probe) {
		event->kind = EVENT_UPROBE;
		event->probe = NEW(struct probe);
		*event->probe =
			(struct probe){ .fd = -1, .early_fd = -1, .tracefs_id = event->format->id };
	}
	if (fd >= 0)
		vec_push(&event->probe->sites.other_fds, fd);
}

void probe_adopt_tracepoint(struct event *event)
{
	struct tep_event *format = event->format;
	__autofree char *name = NULL, *list = NULL, *line = NULL, *previous = NULL;
	__autoerror struct error ignored = {};
	__cleanup(fclosep) FILE *file = NULL;
	size_t size = 0;

	if ((!tep_find_field(format, "__probe_ip") && !tep_find_field(format, "__probe_func")) ||
	    tracefs_path("uprobe_events", &list, &ignored) < 0)
		return;
	name = xasprintf(":%s/%s ", format->system, format->name);
	file = fopen(list, "re");
	while (file && getline(&line, &size, file) > 0) {
		const char *path = cut_path(line, name);

		if (!path || (previous && streq(path, previous)))
			continue;
		free(previous);
		previous = xstrdup(path);
		add_file(event, path);
	}
}

bool probe_is_predefined(const struct event *event)
{
	return event->probe && !event->probe->place;
}
