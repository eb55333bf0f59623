/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What stands before an event's fields. A few threads make most of the hits, so their heads are
 * kept, and as a rule only the fractions of a second have to be written anew.
 */
#pragma once

#include <kscope/event.h>

struct print_heads;

/* For one event, in one of the two forms. Both arguments must outlive it. */
struct print_heads *print_heads_new(const char *full_name, struct comms *comms);
void print_heads_free(struct print_heads *heads);

/* Up to and with "sys:name: ". */
void print_head_text(struct print_heads *heads, const struct sample *sample, u64 wall_ns,
		     struct writer *out);

/* Up to and with "fields":{ */
void print_head_json(struct print_heads *heads, const struct sample *sample, struct writer *out);
