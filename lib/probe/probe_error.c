// SPDX-License-Identifier: GPL-2.0-only
/* Explains why the kernel refused a probe. */
#include "probe/probe.h"
#include "probe/probe_private.h"

/* The kernel's own errno, which leaks out of uprobes. */
#define ENOTSUPP 524

/* Reading every symbol is slow, so this waits until the kernel has refused one. */
static bool explain_unknown_function(const char *function, struct error *err)
{
	__cleanup(fclosep) FILE *file = fopen("/proc/kallsyms", "re");
	struct nearest nearest = { .word = function };
	__autofree char *best = NULL;
	char type, name[512];

	if (!file)
		return false;
	while (fscanf(file, "%*s %c %511s%*[^\n]", &type, name) == 2) {
		if (!strchr("tTwW", type) || skip_prefix(name, "__pfx_"))
			continue;
		if (streq(name, function))
			return false;
		nearest_offer(&nearest, name);
		if (nearest.best == name) {
			free(best);
			nearest.best = best = xstrdup(name);
		}
	}
	error_set(err, STATUS_USAGE, "no kernel function %s", function);
	nearest_suggest(&nearest, "", err);
	if (!nearest.best)
		error_append(err, "; it may be inlined, or in a module that is not loaded");
	return true;
}

static const char *kprobe_refusal(int code)
{
	switch (-code) {
	case EADDRNOTAVAIL:
		return "several kernel functions have this name; probe a caller instead";
	case EILSEQ:
		return "no instruction starts at this offset";
	case EINVAL:
		return "the kernel allows no probe there; probe a caller instead";
	default:
		return NULL;
	}
}

bool probe_explain(const struct event *event, int code, struct error *err)
{
	const char *reason = NULL;

	if (!event_is_uprobe(event)) {
		if ((code == -ENOENT || code == -EINVAL) &&
		    explain_unknown_function(event->probe->place, err))
			return true;
		reason = kprobe_refusal(code);
	} else if (code == -ENOTSUPP || code == -ENOEXEC) {
		reason =
			"the kernel cannot probe this instruction; try a later one, as FUNCTION+OFFSET";
	}
	if (reason)
		error_set(err, STATUS_FAILED, "cannot open %s: %s", event->source, reason);
	return reason;
}
