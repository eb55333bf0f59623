/* SPDX-License-Identifier: GPL-2.0-only */
/* Loads BPF programs, whether compiled or generated, and explains a refusal. */
#pragma once

#include <kscope/base.h>

struct bpf_insn;
struct bpf_object_skeleton;
struct bpf_prog_load_opts;

/* For -v: a refused load prints the end of libbpf's and the verifier's log on stderr. */
void bpf_show_logs(bool show);

/* Says "cannot @action", with the reason for the negative errno @code, and returns that. */
int bpf_refused(struct error *err, int code, const char *action);

/* Takes the result of a skeleton's open function, and fails if that is NULL. */
int bpf_check_open(const void *skeleton, struct error *err);

/*
 * @skeleton is the member of that name in a generated skeleton. @what completes "cannot load", as in
 * "the programs that follow threads". A NULL @err is for an attempt that has a fallback: nothing is said.
 */
int bpf_load_skeleton(struct bpf_object_skeleton *skeleton, const char *what, struct error *err);

struct bpf_generated {
	const char *name;
	int type; /* enum bpf_prog_type */
	const struct bpf_insn *insns;
	size_t nr_insns;
	const struct bpf_prog_load_opts *options; /* may be NULL */
};

/* Returns the program's descriptor. */
int bpf_load_generated(const struct bpf_generated *program, const char *what, struct error *err);
