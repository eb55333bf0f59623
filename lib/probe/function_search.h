/* SPDX-License-Identifier: GPL-2.0-only */
/* Resolves function names and globs to the places to probe, or explains why there are none. */
#pragma once

#include "arch/call.h"
#include "probe/code_range.h"

#define FUNCTIONS_MAX 1024

struct function {
	char *name; /* demangled */
	struct code_file *file;
	u64 address, file_offset; /* of the probe, which may have to be a little past the start */
	u64 head;		  /* from where a jump leads straight to `address` */
	enum code_frame frame;
	const char *untimed; /* why its returns cannot be told, or NULL */
	bool is_start;	     /* and not some other place in a function */
	bool goroutine;	     /* it is Go code */
	bool shared;	     /* its code has another name too, whose calls count as its own */
	bool named;	     /* and not just matched by a glob */
	bool indirect;	     /* an IFUNC chose it, in kscope's own process */
};

struct function_search {
	struct code_files files;
	VEC(struct function) found; /* no two at one place */
	string_vec gaps;	    /* calls that these will not see */
};

/* @list is NAME[+OFFSET][@FILE][,...], where NAME may be a glob or a 0xADDRESS. */
int function_search_add(struct function_search *search, const char *list, struct error *err);
void function_search_free(struct function_search *search);

/* The length of the first entry of @list. Commas between brackets or quotes do not end it. */
size_t function_entry_len(const char *list);
/* Whether @name, which is no glob, selects @symbol: also a mangled form, an instance or a copy. */
bool function_name_matches(const char *name, const char *symbol);
