/* SPDX-License-Identifier: GPL-2.0-only */
/* Divides a plan's rules among programs, and generates and loads each. */
#pragma once

#include "aggregate/bpf/raw.h"

struct program_rule {
	unsigned int index; /* in the plan */
	int number;	    /* of its system call, if the program tells rules apart by that */
};

/* One rule, or many for single system calls: a program for each would run at every call. */
struct program {
	const struct raw_hook *raw; /* NULL if it goes through a perf event */
	VEC(struct program_rule) rules;
	struct event *event; /* the first rule's; NULL if it drops the starts of dead threads */
	size_t nr_insns;     /* that the rules take */
	bool spares_marks;   /* if it has no event */
	int fd;
};

typedef VEC(struct program) program_vec;

/* Fails, with the reason, for a rule that BPF cannot express. */
int bpf_programs_plan(const struct bpf_setting *setting, program_vec *programs, struct error *err);
void bpf_programs_free(program_vec *programs);

int bpf_program_load(const struct bpf_setting *setting, struct program *program, struct error *err);
