/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What numbers in the kernel's events stand for: symbols, constant strings and system calls. A
 * recording carries these names as facts, and with --input none is the running kernel's.
 */
#pragma once

#include <kscope/event.h>

/* From here on, machine->kallsyms answers through facts. For a recording or a replay. */
void kernel_names_use_facts(struct machine *machine);
void kernel_names_free(struct kernel_names *names);

/* The constant string at @address, as tracefs's printk_formats has it; or NULL. */
const char *machine_kernel_string(struct machine *machine, u64 address);
/* All of them: a table of const char *, by address. */
const struct hash *machine_kernel_strings(struct machine *machine);
/* For a recording: asks for the names that another profiler may want for the event, or the hit. */
void kernel_names_record_event(struct machine *machine, struct event *event);
void kernel_names_record_hit(struct machine *machine, const struct sample *sample);
/* Likewise, for anything else that has the numbers of system calls. */
void kernel_names_record_syscalls(struct machine *machine);

/* Whether a replay has asked for a symbol that the file says nothing about. */
bool kernel_names_were_missing(const struct machine *machine);
