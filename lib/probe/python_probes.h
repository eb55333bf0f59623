/* SPDX-License-Identifier: GPL-2.0-only */
/* --python-callchain: follows CPython's function__entry and function__return probes. */
#pragma once

#include <kscope/event.h>

struct python_probes;

/*
 * Appends the probes' events to @events, and gives @machine its script stacks. They are defined for
 * this run in the interpreter of @target, or of the launched @program (which may be NULL). Failing
 * that, they are the tracefs events python:function__entry and python:function__return.
 */
int python_probes_open(struct machine *machine, const struct target *target, const char *program,
		       event_vec *events, struct python_probes **result, struct error *err);
void python_probes_free(struct python_probes *probes);

/* Whether the sample was one of the probes', and so is dealt with. */
bool python_probes_take(struct python_probes *probes, const struct sample *sample);
bool python_probes_saw_call(const struct python_probes *probes);
