/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Reports as gaps the places where a target runs probed code without its uprobes: another file of
 * the same name, or a copy of the code in anonymous memory. The kernel is silent about both.
 */
#pragma once

#include "source/context.h"
#include "stack/spaces.h"

struct probe_audit;

/* NULL unless a task target has uprobes among @events. The other functions take that too. */
struct probe_audit *probe_audit_new(const event_vec *events, const struct target *target,
				    struct context *context);
void probe_audit_free(struct probe_audit *audit);

/* Reads /proc, since mremap() leaves no record. Unless it is the @last time, at most once a second. */
void probe_audit_check(struct probe_audit *audit, bool last);

/* For the records of the target's tasks. */
void probe_audit_mmap(struct probe_audit *audit, const struct mmap_event *mapping);
void probe_audit_exit(struct probe_audit *audit, pid_t tid);
