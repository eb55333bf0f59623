/* SPDX-License-Identifier: GPL-2.0-only */
/* The life of a struct machine, which <kscope/machine.h> describes. */
#pragma once

#include <kscope/machine.h>

/* Expressions print to @out. */
struct machine *machine_new(struct writer *out);
/* Close every perf event first: this also removes the probes that were defined in tracefs. */
void machine_free(struct machine *machine);
DEFINE_CLEANUP(struct machine *, machine_free)
/* For a recording, or a replay, before anything is asked. */
void machine_record(struct machine *machine);
void machine_go_offline(struct machine *machine);
