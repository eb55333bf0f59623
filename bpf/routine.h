/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A routine is a C function that is never loaded by itself: lib/bpf/bpf_routine.c copies its
 * instructions into a generated program. It takes up to five arguments, and may call helpers and
 * inline functions. It has no globals or maps of its own. It names the 64-bit members of ROUTINE_CONSTANTS
 * instead, and each copy gets their values as immediates, so the verifier drops the branches that
 * they rule out.
 *
 * Do not index the caller's stack with a variable, even in a loop with constant bounds: recent
 * verifiers then take the whole stack for live, and check the rest of the program several times.
 */
#pragma once

/* A constant is a 64-bit load of this tag, with its kind and its offset in the low 16 bits. */
#define ROUTINE_TAG 0x6b73636f70650000ULL
#define ROUTINE_TAG_MASK 0xffffffffffff0000ULL
#define ROUTINE_KIND_SHIFT 12

enum routine_constant { ROUTINE_NUMBER, ROUTINE_MAP, ROUTINE_MAP_VALUE, ROUTINE_CALLBACK };

#ifdef __bpf__
#define ROUTINE SEC("routine")

#define ROUTINE_CONSTANT(kind, member)                                              \
	({                                                                          \
		__u64 value_;                                                       \
		asm volatile("%0 = %1 ll"                                           \
			     : "=r"(value_)                                         \
			     : "i"(ROUTINE_TAG | (kind) << ROUTINE_KIND_SHIFT |     \
				   __builtin_offsetof(ROUTINE_CONSTANTS, member))); \
		value_;                                                             \
	})

#define NUMBER(member) ROUTINE_CONSTANT(ROUTINE_NUMBER, member)
/* For these the member is a map's descriptor, or -1 if the code that uses it cannot be reached. */
#define MAP(member) ((void *)ROUTINE_CONSTANT(ROUTINE_MAP, member))
/* The only value of an array map. */
#define MAP_VALUE(member) ((void *)ROUTINE_CONSTANT(ROUTINE_MAP_VALUE, member))
/* For bpf_loop(). The member points to the name of another routine, which becomes a function. */
#define CALLBACK(member) ((void *)ROUTINE_CONSTANT(ROUTINE_CALLBACK, member))
#endif
