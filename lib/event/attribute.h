/* SPDX-License-Identifier: GPL-2.0-only */
/* Turns the attributes that were typed into an event's. */
#pragma once

#include <kscope/event.h>
#include "event/grammar.h"

/* The attribute that the first @len bytes of @name spell, or NR_ATTRS. */
enum attribute_id attribute_find(const char *name, size_t len);

/* Checks every name and value, and fills in the event's `attributes`, `cpus` and `exec`. */
int attributes_apply(struct event *event, const struct grammar *grammar,
		     const struct grammar_entry *entry, struct error *err);
