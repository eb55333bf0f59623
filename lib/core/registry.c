// SPDX-License-Identifier: GPL-2.0-only
/* The profilers that MONITOR() registered. */
#include "core/monitor.h"

#include <kscope/timeline.h>
#include <kscope/tool.h>

/* The linker defines these only if the section exists, which it need not in a unit test. */
extern const struct monitor *const __start_kscope_monitors[] __attribute__((weak));
extern const struct monitor *const __stop_kscope_monitors[] __attribute__((weak));

static size_t nr_monitors(void)
{
	return __stop_kscope_monitors - __start_kscope_monitors;
}

const struct monitor *monitor_find(const char *name)
{
	for (size_t i = 0; i < nr_monitors(); i++)
		if (streq(__start_kscope_monitors[i]->name, name))
			return __start_kscope_monitors[i];
	return NULL;
}

const struct monitor *monitor_next(const struct monitor *monitor)
{
	const struct monitor *next = NULL;

	for (size_t i = 0; i < nr_monitors(); i++) {
		const struct monitor *other = __start_kscope_monitors[i];

		if (monitor && strcmp(other->name, monitor->name) <= 0)
			continue;
		if (!next || strcmp(other->name, next->name) < 0)
			next = other;
	}
	return next;
}

const char **monitor_sources(void)
{
	word_vec names = {};

	monitor_for_each(monitor)
		if (!monitor->run)
			vec_push(&names, monitor->name);
	vec_push(&names, NULL);
	return names.at;
}

bool monitor_makes_timeline(const struct monitor *monitor)
{
	return monitor->default_export && strstr(monitor->default_export, PERFETTO_SUFFIX);
}
