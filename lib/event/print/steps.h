/* SPDX-License-Identifier: GPL-2.0-only */
/* A print format as a list of steps, which write what libtraceevent would, escaped. */
#pragma once

#include "event/print/record.h"

struct machine;
struct print_steps;

/* NULL if steps cannot express the format. */
struct print_steps *print_steps_new(struct tep_event *format, struct machine *machine);
void print_steps_free(struct print_steps *steps);

/* @record must hold every field of the format. */
void print_steps_run(const struct print_steps *steps, struct print_bytes record,
		     struct writer *out);
