/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Some events need more breakpoints than the one that they stand for: the entry of a function that
 * loops back to it, and a return (see <kscope/probes.h>). The gate of such an event keeps what those
 * tell, and lets through only the calls, or the returns. It runs before the event's filter: in user
 * space for the ring engine, and at the top of the program for BPF.
 */
#pragma once

#include <kscope/probes.h>

struct bpf_code;
struct probe_gate;

/* What a gate has to know of its function. */
struct gate_function {
	bool returns; /* the event stands for those, and not for its calls */
	u64 file_offset;
	bool goroutine;
	const char *escapes;
};

/* Adds hidden fields to @sites, which must outlive the gate. */
struct probe_gate *probe_gate_new(struct probe_sites *sites, const struct gate_function *function);
void probe_gate_free(struct probe_gate *gate);

/* Whether it drops some hits, so that a perf counter would count too many. */
bool probe_gate_drops(const struct event *event);

/*
 * Whether the hit is one of its event. A return is made to look as the kernel's return probe would
 * give it, in the caller; what @sample then points to lasts until the next hit.
 */
bool probe_gate_take(struct sample *sample);

/* Where a program has the variables of probe_frames.h on its stack. */
struct gate_slots {
	s16 caller, frame, goroutine;
};

/*
 * The same for a program whose context is in @context_reg: it goes to the label @done unless the
 * hit passes, and may use r7 to r9. 
 */
int probe_gate_emit(const struct event *event, struct bpf_code *code, u8 context_reg,
		    unsigned int done, struct gate_slots *slots, struct error *err);

/* What the event's hits leave out or wrongly include, for the caller to free; else NULL. */
char *probe_gate_gap(const struct event *event);
