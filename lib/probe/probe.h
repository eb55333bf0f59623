/* SPDX-License-Identifier: GPL-2.0-only */
/* Events at a function of the kernel or of a program. */
#pragma once

#include <linux/perf_event.h>

#include <kscope/probes.h>

#define USDT_PREFIX "usdt:"
/* probe_request.about, by its tag. */
#define PROBE_ABOUT_FACT "probe-about"

/* The kind of probe that @source starts with, or EVENT_TRACEPOINT. */
enum event_kind probe_kind(const char *source);
/* The prefix, such as "kprobe:", that @source starts with but for one typing error, or NULL. */
const char *probe_nearest_prefix(const char *source);

/* Fills in the names, format, variables and `probe` of an event whose kind is set. */
int probe_parse(struct event *event, struct machine *machine, const char *source,
		struct error *err);
/* For a probe that was made of a file's event: gives it the registers that the file has. */
void probe_adopt_stored(struct event *event, struct machine *machine);
void probe_free(struct probe *probe);
/* Appends a uprobe at places that are known already, and takes over request->sites. */
int probe_event_new(struct probe_request *request, struct machine *machine, event_vec *events,
		    struct error *err);
/* Like probe_find_file(), but as a shell does: the working directory does not count. */
char *probe_find_command(const char *name);

/* What a format file would say if the probe had one, under @name. */
void probe_write_format(const struct event *event, const char *name, struct writer *out);

/* Both take any event. The first lists a uprobe's places, and the second the fields that it lacks. */
void probe_list_places(const struct event *event, void (*take)(void *arg, int fd, u64 file_offset),
		       void *arg);
const string_vec *probe_omissions(const struct event *event);

/* event_select() for a probe. */
int probe_select(struct event *event, struct machine *machine, struct perf_event_attr *attr,
		 struct error *err);

/* Whether the kernel's refusal, a negative errno, is about the probed place. Then @err says why. */
bool probe_explain(const struct event *event, int code, struct error *err);
