// SPDX-License-Identifier: GPL-2.0-only
/* Gives a probe to the kernel, through its PMU or through tracefs. */
#include <ctype.h>
#include <inttypes.h>

#include "event/event.h"
#include "perf/closer.h"
#include "perf/libperf.h"
#include "probe/probe.h"
#include "probe/probe_definition.h"
#include "probe/probe_guard.h"
#include "probe/probe_predefined.h"
#include "probe/probe_private.h"

/* How many calls a kretprobe in tracefs may wait on at once; this is the most allowed. */
#define KRETPROBE_MAX_ACTIVE "4096"

/* Reads the number that ends a file such as "type" (8) or "format/retprobe" (config:0). */
static int read_pmu_number(const struct event *event, const char *name, u32 *number,
			   struct error *err)
{
	const char *pmu = event_is_uprobe(event) ? "uprobe" : "kprobe";
	__autofree char *path = xasprintf("/sys/bus/event_source/devices/%s/%s", pmu, name);
	__cleanup(fclosep) FILE *file = fopen(path, "re");
	char line[32];

	if (!file && errno == ENOENT)
		return error_system(
			err, -EOPNOTSUPP,
			"cannot open %s: this kernel has no %ss; use a tracepoint (see kscope list), or a kernel built with CONFIG_%cPROBE_EVENTS",
			event->source, pmu, toupper(pmu[0]));
	if (!file || !fgets(line, sizeof(line), file))
		return error_system(err, -errno, "cannot read %s: %m", path);
	*number = strtoul(line + strcspn(line, "0123456789"), NULL, 10);
	return 0;
}

static int define_place(struct event *event, struct machine *machine, struct error *err)
{
	struct probe *probe = event->probe;
	const char *type = event->kind == EVENT_KRETPROBE ? "r" KRETPROBE_MAX_ACTIVE : "p";
	__autofree char *place = xasprintf("%s%c%" PRIu64, probe->place,
					   event_is_uprobe(event) ? ':' : '+', probe->offset);

	return probe_define(machine->probes, type, place, &probe->tracefs_id, err);
}

static int define_site(struct event *event, const struct probe_site *site, struct machine *machine,
		       struct error *err)
{
	__cleanup(writer_free) struct writer place = {};
	struct probe *probe = event->probe;
	__autofree char *path = xasprintf("/proc/self/fd/%d", probe_site_fd(probe, site));

	probe_site_write_place(site, path, &place);
	for (size_t i = 0; i < site->operands.len; i++)
		probe_field_write_fetch(&probe->sites.fields.at[i], site->operands.at[i], &place);
	if (probe->tracefs_id)
		return probe_extend(machine->probes, "p", writer_text(&place), err);
	return probe_define(machine->probes, "p", writer_text(&place), &probe->tracefs_id, err);
}

static int define(struct event *event, struct machine *machine, struct error *err)
{
	int ret = machine->probes ? 0 : probe_definitions_new(&machine->probes, err);

	if (ret) {
		error_prefix(err, "cannot open %s", event->source);
		return ret;
	}
	if (!has_sites(event))
		ret = define_place(event, machine, err);
	vec_for_each(site, &event->probe->sites.sites)
		ret = ret ?: define_site(event, site, machine, err);
	if (ret && !probe_explain(event, ret, err))
		error_prefix(err, "cannot open %s", event->source);
	return ret;
}

static int guard_files(struct event *event, struct machine *machine, struct error *err)
{
	struct probe *probe = event->probe;
	int ret;

	if (probe->group || !event_is_uprobe(event))
		return 0;
	ret = probe_group_new(machine, &probe->group, err);
	if (ret)
		return ret;
	if (!probe_is_predefined(event))
		probe_group_add_file(probe->group, probe->fd);
	vec_for_each(fd, &probe->sites.other_fds)
		probe_group_add_file(probe->group, *fd);
	return 0;
}

void probe_list_places(const struct event *event, void (*take)(void *arg, int fd, u64 file_offset),
		       void *arg)
{
	const struct probe *probe = event->probe;

	if (!event_is_uprobe(event) || probe_is_predefined(event))
		return;
	if (!has_sites(event))
		take(arg, probe->fd, probe->offset);
	vec_for_each(site, &probe->sites.sites)
		take(arg, probe_site_fd(probe, site), site->file_offset);
}

const string_vec *probe_omissions(const struct event *event)
{
	static const string_vec none;

	return event->probe ? &event->probe->sites.omissions : &none;
}

struct probe_group *probe_group_of(const struct event *event)
{
	return event && event->probe ? event->probe->group : NULL;
}

/* Of the probes at one instruction, the kernel runs last the one that perf opened first. */
static int register_early(struct event *event, struct machine *machine, struct error *err)
{
	struct perf_event_attr attr = { .size = sizeof(attr), .disabled = true };
	struct probe *probe = event->probe;
	int ret;

	if (probe->early_fd >= 0)
		return 0;
	ret = probe_select(event, machine, &attr, err);
	if (ret)
		return ret;
	ret = libperf_open_one(&attr, 0, -1, -1, 0);
	if (ret < 0)
		return event_open_error(event, ret, err);
	probe->early_fd = ret;
	probe->closer = machine->closer;
	probe_group_add(probe->group, probe->early_fd, &attr);
	return 0;
}

void probe_unregister(struct probe *probe)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT, .config = probe->tracefs_id };

	if (probe->early_fd < 0)
		return;
	probe_group_forget(probe->group, probe->early_fd, false);
	closer_close_event(probe->closer, TAKE_FD(probe->early_fd), &attr, true);
}

int probe_select(struct event *event, struct machine *machine, struct perf_event_attr *attr,
		 struct error *err)
{
	struct probe *probe = event->probe;
	u32 pmu_type = 0, return_bit = 0;
	int ret = read_pmu_number(event, "type", &pmu_type, err)		      ?:
			  read_pmu_number(event, "format/retprobe", &return_bit, err) ?:
			  guard_files(event, machine, err);

	if (!ret && probe->before)
		ret = register_early(probe->before, machine, err);
	if (ret)
		return ret;
	/*
	 * To inherit a PMU probe, the kernel reads config1 again, from the memory of the task that
	 * forks. That fails, and the task's clone() with it.
	 */
	if (attr->inherit || has_sites(event) || probe_is_predefined(event)) {
		ret = probe->tracefs_id ? 0 : define(event, machine, err);
		attr->type = PERF_TYPE_TRACEPOINT;
		attr->config = probe->tracefs_id;
		return ret;
	}
	attr->type = pmu_type;
	attr->config = (u64)(event->kind == EVENT_KRETPROBE) << return_bit;
	attr->config1 = (uintptr_t)probe->place;
	attr->config2 = probe->offset;
	return 0;
}
