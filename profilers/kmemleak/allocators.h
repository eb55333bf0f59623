/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions of an allocator, and the probes on them. */
#pragma once

#include <kscope/memory.h>
#include <kscope/probes.h>

#include "kmemleak.h"

/* What each is given is an argument, counted from 1; 0 if there is no such argument. */
struct heap_function {
	const char *name;
	u8 size, count, freed, result;
	bool throws;   /* operator new, which may also run a handler of the program's */
	bool in_place; /* it returns the size that the block has now */
};

#define HEAP_MAX_ARGUMENTS 3

/* A file has one event of each kind, with a site at every such place. */
enum site_kind { SITE_ALLOC, SITE_FREE, SITE_RETURN, SITE_RESULT, NR_SITE_KINDS };

struct site {
	enum site_kind kind;
	const struct heap_function *function; /* for the first two kinds */
	struct store store;		      /* for SITE_RESULT */
	struct result_place place;	      /* for SITE_RETURN */
};

struct allocator {
	struct code_file *file;
	event_vec events;
	bool late; /* it came with a later program, so its events are opened process by process */
	pid_vec probed; /* those processes, while they live */
};

struct allocators {
	struct code_files files;
	VEC(struct allocator) known;
	VEC(struct site) sites;
	event_field_ref site_field;    /* lies in the same place in every event */
	u64 return_registers;	       /* those that a hit at SITE_RETURN has */
	struct store_decoder *decoder; /* NULL if there is none */
	u64 nr_programs;	       /* that have waited at their entry points */
};

/* Probes those of the target's processes, and arranges for those of what a command starts. */
int allocators_open(struct prof_dev *dev, struct allocators *allocators, struct error *err);
void allocators_free(struct allocators *allocators);
/* Reports a gap if @pid has one without probes. */
void allocators_check(struct prof_dev *dev, struct allocators *allocators, pid_t pid);

/* In a replay: takes in the programs that had reached their entry points by now. */
void allocators_replay_programs(struct prof_dev *dev, struct allocators *allocators);

/* allocator_probes.c */
/* In a replay: adds the recorded events. */
int allocators_load(struct prof_dev *dev, struct allocators *allocators, struct error *err);
/* Then, for each hit: makes sure that `sites` has its site. False if the file is damaged. */
bool allocators_load_site(struct prof_dev *dev, struct allocators *allocators,
			  const struct sample *sample);
bool file_is_allocator(const struct code_file *file);
int allocator_add_probes(struct prof_dev *dev, struct allocators *allocators,
			 struct allocator *allocator, struct error *err);
