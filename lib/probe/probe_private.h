/* SPDX-License-Identifier: GPL-2.0-only */
/* What probe.c finds out about a probe, and probe_open.c gives to the kernel. */
#pragma once

#include <kscope/probes.h>

struct probe {
	/*
	 * A kernel function, or a uprobe's file as /proc/self/fd/N. That has no spaces, which tracefs
	 * cannot take, and stays the file whose symbols were read even if it is replaced.
	 */
	char *place;
	u64 offset;
	int fd;
	struct probe_sites sites;  /* instead of `offset`, if it has any */
	u64 tracefs_id;		   /* 0 until it is defined there */
	struct probe_group *group; /* of a uprobe, once it is selected */
	struct probe_gate *gate;   /* or NULL */
	bool located;		   /* `offset` is in a function of a 64-bit file */
	bool goroutine;		   /* the function is Go's */
	char *gap;		   /* how its hits differ from the function's calls, or NULL */

	struct event *before; /* an event at the same instruction that has to fire after this one */
	int early_fd;	      /* of such an event: what has registered it; else -1 */
	struct closer *closer;
};

/* Closes `early_fd`. */
void probe_unregister(struct probe *probe);

/* For a uprobe whose `fd` is open, and whose `offset` is the one that follows @name. */
int probe_locate_function(struct event *event, const struct machine *machine, const char *name,
			  const char *path, struct error *err);

static inline bool is_return(const struct event *event)
{
	return event->kind == EVENT_KRETPROBE || event->kind == EVENT_URETPROBE;
}

static inline int probe_site_fd(const struct probe *probe, const struct probe_site *site)
{
	return site->file ? probe->sites.other_fds.at[site->file - 1] : probe->fd;
}

static inline bool has_sites(const struct event *event)
{
	return event->probe->sites.sites.len;
}
