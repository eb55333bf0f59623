/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Probes defined in tracefs. Unlike a descriptor they outlive the process that made them, so they
 * are removed three ways: at exit; by a janitor process, if kscope is killed; and by the next
 * kscope that defines one, if the janitor was killed too.
 */
#pragma once

#include <kscope/base.h>

#define PROBE_GROUP_PREFIX "kscope_"

struct probe_definitions;

int probe_definitions_new(struct probe_definitions **definitions, struct error *err);
/* Removes them all. What is still in use is left to the janitor. */
void probe_definitions_free(struct probe_definitions *definitions);

/* @type ("p", "r") and @place are in the syntax of dynamic_events. @id is the new tracepoint's. */
int probe_define(struct probe_definitions *definitions, const char *type, const char *place,
		 u64 *id, struct error *err);
/* Adds a place, with the same type and fields, to the last one that was defined. */
int probe_extend(struct probe_definitions *definitions, const char *type, const char *place,
		 struct error *err);
