// SPDX-License-Identifier: GPL-2.0-only
/* The text of an -e: grammar, globs, filters and attributes. Nothing is opened in the kernel. */
#include "fuzz.h"

#include <tracefs.h>

#include "event/event.h"
#include "event/machine.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const char *const profilers[] = { "trace", "profile", NULL };
	static struct machine *machine;
	__autofree char *text = xstrndup((const char *)data, size);
	__cleanup(events_free) event_vec events = {};
	__autoerror struct error err = {};

	/* A probe's file is read, and it must be one of the build's own. */
	if (strchr(text, '@') &&
	    (strstr(text, "@/") || strstr(text, "\"/") || strstr(text, "'/") || strstr(text, "..")))
		return FUZZ_REJECT;
	if (!machine) {
		/* With all of the kernel's events, each glob or misspelling would take too long. */
		tracefs_set_tracing_dir((char[]){ "build/fuzz/tracefs" });
		machine = machine_new(NULL);
	}
	if (fuzz_accepted(events_parse(&(struct event_parser){ machine, profilers }, text, 0,
				       &events, &err),
			  &err))
		assert(events.len > 0 && events.len <= EVENTS_MAX);
	return 0;
}
