/* SPDX-License-Identifier: GPL-2.0-only */
/* Static probes, which a program lists in its .note.stapsdt section. */
#pragma once

#include "base/error.h"
#include "probe/fetch.h"
#include "probe/probe_sites.h"
#include "probe/usdt_arguments.h"

/* One place of a probe. A macro that is expanded or inlined again makes another. */
struct usdt_probe {
	char *provider, *name;
	u64 address, base, semaphore; /* as the note gives them, */
	char *argument_text;	      /* and this too */
	u64 file_offset;
	u64 semaphore_offset; /* in the file; 0 if it has none */
	usdt_argument_vec arguments;
};

typedef VEC(struct usdt_probe) usdt_vec;

/* What is NULL or 0 matches anything. */
struct usdt_pattern {
	const char *provider, *name;
	u64 address;
};

/* Appends the matches, in order of provider and name. A file that is not ELF has none. */
void usdt_find(const char *path, const struct usdt_pattern *pattern, usdt_vec *probes);
/* Likewise, but it is an error if there is none. @label is what messages call the file. */
int usdt_require(const char *path, const char *label, const struct usdt_pattern *pattern,
		 usdt_vec *probes, struct error *err);
void usdt_vec_free(usdt_vec *probes);

/* How many of @probes, from @first on, are places of one probe. */
size_t usdt_count_places(const usdt_vec *probes, const struct usdt_probe *first);
/*
 * Describes the field, but for its name, that holds argument @index at all @count places. Returns
 * why there can be none, or NULL.
 */
const char *usdt_common_field(const struct usdt_probe *places, size_t count, size_t index,
			      struct probe_field *field);
/* How a field of @size gets @argument, for the caller to free. */
char *usdt_fetch(const struct usdt_argument *argument, int size);

/* @text is [PROVIDER:]NAME[(TYPE,...)], and must name one probe. */
int usdt_make_sites(const char *path, const char *label, const char *text,
		    struct probe_sites *sites, struct error *err);
