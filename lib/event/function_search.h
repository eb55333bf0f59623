/* SPDX-License-Identifier: GPL-2.0-only */
/* From the functions that a person names to the places to probe, or to why there are none. */
#pragma once

#include "arch/call.h"
#include "event/code_file.h"

#define FUNCTIONS_MAX 1024

enum function_place {
	FUNCTION_ENTRY,	     /* the return address is where the call left it */
	FUNCTION_INSIDE,     /* call frame information tells where it is */
	FUNCTION_UNDESCRIBED /* nothing does */
};

struct function {
	char *name; /* demangled */
	struct code_file *file;
	u64 address, file_offset;
	u64 size; /* from there to the end of its symbol; 0 if it has none */
	enum function_place place;
	const char *no_return_probe; /* why its return address must not be replaced, or NULL */
	bool named;		     /* and not just matched by a glob */
	bool indirect;		     /* an IFUNC chose it, in kscope's own process */
	bool may_throw;		     /* it is C++ or Rust */
};

struct function_search {
	struct code_files files;
	VEC(struct function) found; /* no two at one place */
	string_vec gaps;	    /* calls that these will not see */
};

/* @list is NAME[+OFFSET][@FILE][,...], where NAME may be a glob or a 0xADDRESS. */
int function_search_add(struct function_search *search, const char *list, struct error *err);
void function_search_free(struct function_search *search);

/* Fills @offsets with the distance of each of its return instructions; fails if it has none. */
int function_find_returns(const struct function *function, code_offset_vec *offsets,
			  struct error *err);

/* The length of the first entry of @list. A C++ name may have commas between its brackets. */
size_t function_entry_len(const char *list);
