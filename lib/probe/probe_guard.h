/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Takes the uprobes off a file before it is overwritten.
 *
 * A uprobe is an inode, an offset and a copy of the instruction that was there. If the file is
 * written in place, the kernel puts the breakpoint into whatever code comes to lie at that offset.
 * So each probed file has a read lease, which makes a writer wait in open(). A thread then ends
 * every perf event of the file's probes, whatever the loop is doing, and lets the writer go on.
 *
 * Where no lease can be had, inotify tells of the change just after it.
 */
#pragma once

#include <linux/perf_event.h>

#include <kscope/event.h>

/* Perf events that end together, as soon as any of the group's files is written to. */
struct probe_group;

/* It lasts as long as @machine. */
int probe_group_new(struct machine *machine, struct probe_group **group, struct error *err);
/* Call it before the first event is opened. @fd is borrowed. */
void probe_group_add_file(struct probe_group *group, int fd);

/* The group of a uprobe's own perf events, after event_select(). NULL for anything else. */
struct probe_group *probe_group_of(const struct event *event);

/* These four take NULL for a group that is never removed. */

/* No event may be opened for a group that was removed. */
bool probe_group_removed(struct probe_group *group);
/* From now on, the perf event @fd may be swapped at any time for a descriptor that does nothing. */
void probe_group_add(struct probe_group *group, int fd, const struct perf_event_attr *attr);
/* Call it before @fd is closed. With @lingers, it is about to be handed to the closer. */
void probe_group_forget(struct probe_group *group, int fd, bool lingers);
/* If @fd was swapped, gives the last values that it had. */
bool probe_group_last_reading(struct probe_group *group, int fd, u64 *count, u64 *lost);

/* Takes over a mapped page that is all that keeps an event open. */
void probe_group_add_page(struct probe_group *group, void *page);
void probe_group_unmap(struct probe_group *group);

/* Describes a removal that has not been reported yet, for the caller to free; else NULL. */
char *probe_guard_take_removal(struct probe_guard *guard);
/* The lease of a file whose probes linger goes to @closer, which closes it after them. */
void probe_guard_free(struct probe_guard *guard, struct closer *closer);
