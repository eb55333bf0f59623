/* SPDX-License-Identifier: GPL-2.0-only */
/* Samples as lines of text or JSON. A printer serves one event, and compiles its format once. */
#pragma once

#include <kscope/event.h>

struct printer;

struct printer *printer_new(const struct event *event, struct machine *machine);
void printer_free(struct printer *printer);

/* Wall time, comm, tid, latency flags, [cpu], sec.usec:, sys:name:, the fields, a newline. */
void printer_text(struct printer *printer, const struct sample *sample, u64 wall_ns,
		  struct writer *out);

/* {"type":"event",...,"fields":{...} without the closing brace, so that more keys can follow. */
void printer_json_open(struct printer *printer, const struct sample *sample, struct writer *out);

/* Either of those, for an event with no format. */
void printer_given(struct printer *printer, const struct sample *sample, u64 wall_ns,
		   const struct event_field *fields, bool json, struct writer *out);
