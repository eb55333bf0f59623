/* SPDX-License-Identifier: GPL-2.0-only */
/* The inside of a module, for the table that owns them and the code that names addresses. */
#pragma once

#include <kscope/stack.h>
#include "base/digest.h"
#include "symbol/elf_file.h"
#include "symbol/symbol.h"

struct modules;

enum module_key { KEY_BUILD_ID, KEY_INODE, NR_MODULE_KEYS };

struct module {
	enum module_kind kind;
	char *path;
	struct build_id build_id;
	u64 link_base;

	struct modules *owner;
	u64 serial;			    /* from 1, and never used again */
	size_t index;			    /* in the owner's list */
	struct digest keys[NR_MODULE_KEYS]; /* that the owner finds it by; zeroes if unused */
	size_t nr_users;		    /* mappings, mostly */
	bool pinned; /* an address was found in it, so others may point here */
	bool listed; /* as an image, which a profiler may keep to the end */
	bool closed;

	struct elf_file *file;
	u64 intact_wall_ns; /* `file` had not been overwritten by then */
	struct elf_file *debug;
	struct elf_file *embedded; /* MiniDebugInfo */
	struct elf_symbols *symbols;
	struct sources *sources;
	int open_error;			      /* why there is no `file` */
	const char *offline_problem, *caveat; /* see struct offline_file */
	bool stalled;			      /* see module_stall() */
	bool debug_sought, stripped_symbols_sought, sources_sought;
	bool has_all_symbols; /* not only those that it exports */
	bool awaits_download;
	u64 downloads_seen, nr_retries;

	struct jit_map *jit_map;
	struct module *forked_from; /* whose generated code this process started with */
};

/* Frees descriptors and tables; the path and build id stay. */
void module_close(struct module *module);

/* Around a search for debug files: notes whether it deferred a download. */
u64 module_deferrals(const struct module *module);
void module_note_deferrals(struct module *module, u64 before);
/* Lets those searches run again once they may succeed. Returns how often it has. */
u64 module_catch_up(struct module *module);

/* If a file of its did not answer, so that it may lack names or unwind tables, says so; else NULL. */
const char *module_stall(struct module *module);

/* Without a file to tell, returns false and a @bias that turns addresses into file offsets. */
bool module_bias(struct module *module, const struct mapping *mapping, u64 *bias);
