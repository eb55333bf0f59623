/* SPDX-License-Identifier: GPL-2.0-only */
/* What the relay's programs are told about each place of a uprobe. */
#pragma once

#include <linux/types.h>

#define RELAY_MAX_FIELDS 24
#define RELAY_MAX_DEPTH 3
#define RELAY_NO_REGISTER (-1)

/* How much of an index register counts. */
enum relay_index { RELAY_INDEX_64, RELAY_INDEX_U32, RELAY_INDEX_S32 };

/* constant + base + (index << shift), and then `depth` times: add an offset, and load. */
struct relay_fetch {
	__s64 constant;
	__s64 offsets[RELAY_MAX_DEPTH];
	__s16 base, index; /* offsets in pt_regs */
	__u8 shift, index_kind, depth;
	__u8 thread_local; /* the thread pointer is added too */
	__u8 high_byte;	   /* as of %ah */
	__s8 value_size;   /* in bytes, negative if it is signed */
	__u8 field_size;   /* 0 if the value points to the field, a string */
};

struct relay_site {
	__u64 file_offset;
	__u32 event;
	__u16 fixed_bytes; /* of the record; strings follow */
	__u8 nr_fields, takes_stack;
	struct relay_fetch fields[RELAY_MAX_FIELDS];
};
