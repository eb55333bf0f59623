/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * For a program that takes stacks with taker_code.h. Its loader calls TAKER_SHARE(), and the program
 * does so only if `taker_is_on`.
 */
#pragma once

#include "taker.h"

const volatile bool taker_is_on;
const volatile struct taker_constants taker_constants;

/* Sizes and not types, so that the loader of a program that takes no stacks can shrink it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct taker_arena));
} taker_arena SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, TAKER_LANES);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct taker_scratch));
} taker_scratch SEC(".maps");

#define TAKER(member) taker_constants.member
#define TAKER_ARENA bpf_map_lookup_elem(&taker_arena, &(__u64){ 0 })
#define TAKER_SCRATCH (&taker_scratch)
#define TAKER_STEP static __attribute__((unused))
#define TAKER_STEP_OF(name) name

#include "taker_code.h"
