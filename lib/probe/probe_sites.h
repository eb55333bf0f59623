/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * One uprobe event at several places in a file, with fields that the kernel fetches. However many
 * places there are, it takes one event's descriptors, and one wait for the kernel as it is closed.
 */
#pragma once

#include "arch/instruction.h"
#include "base/vec.h"
#include "base/writer.h"

#define PROBE_STRING 0

struct probe_field {
	char *name;
	int size; /* in bytes, negative if it is signed; or PROBE_STRING */
	bool floating;
};

enum exit_kind {
	EXIT_NONE,
	EXIT_OWN,     /* a return instruction of the function itself */
	EXIT_SHARED,  /* one that calls of something else may reach too */
	EXIT_RESUMED, /* the instruction after a call of it, for the ways out that are unknown */
};

struct probe_site {
	u64 file_offset;
	u64 semaphore_offset; /* 0 if it has none */
	string_vec operands;  /* for each field, as fetch.h describes: "%di", "-8(%bp)", "\5" */
	unsigned int file;    /* 0 for the probe's own; else 1 + its place in `other_fds` */

	/* What it is to a function, for probe_gate.h. */
	bool enters;
	enum exit_kind exit;
	struct jump_condition loop_jump; /* when it jumps back to the entry */
};

struct probe_sites {
	VEC(struct probe_field) fields;
	size_t nr_hidden; /* the last fields, which no format shows */
	VEC(struct probe_site) sites;
	VEC(int) other_fds;
	string_vec omissions; /* of fields, to warn of */
};

void probe_sites_free(struct probe_sites *sites);
/* The site at that place, which is added if it is new. */
struct probe_site *probe_sites_at(struct probe_sites *sites, unsigned int file, u64 file_offset);

bool probe_sites_suit_tracefs(const struct probe_sites *sites);

/* "PATH:OFFSET(SEMAPHORE)" */
void probe_site_write_place(const struct probe_site *site, const char *path, struct writer *out);
/* " NAME=OPERAND:TYPE" */
void probe_field_write_fetch(const struct probe_field *field, const char *operand,
			     struct writer *out);

/* The end of a format file: the fields from @offset on, and a print format that starts as given. */
void probe_sites_write_format(const struct probe_sites *sites, unsigned int offset,
			      const char *format, const char *arguments, struct writer *out);
