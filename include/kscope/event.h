/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Events, and the samples that they give.
 *
 * An event is one entry of an -e list, or one that a profiler has added: a tracepoint, a probe, a
 * clock or a counter. `open` finds them in dev->events, and may change them through the functions
 * here. A sample is one hit. Read its fields through an expression or an event_field_ref, never
 * through a C struct: layouts differ between kernels.
 */
#pragma once

#include <kscope/machine.h>
#include <kscope/stack.h>

/* ==== Events ==== */

enum event_kind {
	EVENT_TRACEPOINT,
	EVENT_KPROBE,
	EVENT_KRETPROBE,
	EVENT_UPROBE,
	EVENT_URETPROBE,
	EVENT_SAMPLED, /* a clock or counter that a profiler adds; it has no format */
	EVENT_PROFILER, /* `name` and `filter_text` are a profiler and its options; it has no format */
};

/* What may follow the filter in -e. Documentation/events.md says what each means. */
enum attribute_id {
	ATTR_ALIAS,
	ATTR_COMM,
	ATTR_CPUS,
	ATTR_EXEC,
	ATTR_INDEX,
	ATTR_KEY,
	ATTR_MAX_STACK,
	ATTR_NUM,
	ATTR_PRINTKEY,
	ATTR_PTR,
	ATTR_PULL,
	ATTR_PUSH,
	ATTR_ROLE,
	ATTR_SIZE,
	ATTR_STACK,
	ATTR_TOP_ADD,
	ATTR_TOP_BY,
	ATTR_TRIGGER,
	ATTR_UNTRACED,
	ATTR_VM,
	NR_ATTRS,
};

struct attribute {
	enum attribute_id id;
	char *value; /* "" if it takes none */
};

/* The members of perf_event_attr that select an event. */
struct encoding {
	u32 type;
	u64 config, config1, config2;
};

/* For EVENT_SAMPLED. */
struct sampling {
	const char *counter; /* in a replay: take the stored events that count this */
	u32 type;
	u64 config, config1, config2;
	u64 frequency_hz, period; /* the first that is not 0 */
	bool exclude_user, exclude_kernel, exclude_host, exclude_guest, exclude_idle;
	struct sample_filter *filter;
	/* If set, it is shown each descriptor before that is enabled, and may return a negative errno. */
	int (*adopt)(void *owner, int fd, int cpu);
	void *owner;
	/* If not 0, the CHAIN_MAP() of the program that `filter` or `adopt` puts on the event. */
	int chain_map;
	struct counters *counters; /* those that it is the anchor of, or NULL */

	unsigned int precision; /* precise_ip */
	bool memory; /* the chain's weight, data source and physical address are wanted */
	struct encoding helper; /* unless its config is 0, an event that has to lead it */

	bool steady;  /* a pause in its ticks would mislead, so throttling counts as a loss */
	bool address; /* sample.address is wanted */
	bool user_registers; /* so are these, along with a stack */
	bool switches; /* also deliver each thread's switches and exit; none of it counts as an event, */
	bool switches_count; /* except, with this, in the summary */

	struct {
		u64 address, len;
		u32 type;
		bool until_exec; /* the address means nothing in another program */
	} breakpoint;		 /* for PERF_TYPE_BREAKPOINT */
	u32 side_band; /* a PERF_RECORD_* of <kscope/memory.h>: such records are its samples */
};

struct event {
	char *name;	    /* "sched_switch", or the probed function */
	char *full_name;    /* "sched:sched_switch", "uprobe:malloc" */
	char *source;	    /* as it would be typed, without filter and attributes */
	unsigned int index; /* in its list */
	unsigned int stage; /* which -e named it */
	/* If not 0, a profiler placed the probe, and finds it in a recording by this. */
	u64 tag;

	struct tep_event *format; /* made up for a probe */
	struct expr_scope scope;
	struct sampling sampling;
	struct stack_request stack;
	enum event_kind kind;
	/* For wake-ups and the like, the pid field of the thread that a hit is about; else NULL. */
	const struct tep_format_field *about;
	/* With all_tasks, a pid field: only the hits that name a past or present thread of the target are needed. */
	const struct tep_format_field *next_task;
	u64 registers; /* the sample_regs_intr that its expressions need */

	VEC(struct attribute) attributes; /* in the order given */
	struct perf_cpu_map *cpus;	  /* cpus=, or NULL */
	struct expr *exec;		  /* exec=, or NULL */

	char *filter_text; /* NULL without a filter */
	/* The same test as an expression. NULL if only the kernel can make sense of the text. */
	struct expr *filter;

	bool only_about;  /* a hit belongs to that thread alone, not to the one that it fires in */
	bool all_tasks;	  /* even with a task target, take every hit on its CPUs */
	bool reads_count; /* each sample has the value of its own counter */
	bool weighted;	  /* a perf counter adds up a delay instead of the hits */
	bool pushed;	  /* its hits are sent to another kscope */
	/* Offer `filter_text` to the kernel; if it refuses, `filter` has to run in user space. */
	bool kernel_filter;

	/* ---- The rest is the core's. ---- */
	bool taken;	  /* its user stacks come from the stack taker, just before each sample */
	bool at_exit;	  /* it may fire after the exiting thread has lost its own perf events */
	bool wants_abi;	  /* its expressions read EXPR_COMPAT */
	bool reads_flags; /* common_flags or common_preempt_count is read, or stored */
	bool counted;	  /* it is only a counter, which another event reads */
	bool pulled; /* its hits come from another kscope, and its own descriptors are disabled */
	unsigned int recorded_as; /* its number in the recording that is being made */
	/* With --input, the file's event that it was made of, if any. Then it has no `probe`. */
	const struct stored_event *stored;
	/* While it is recorded: the offsets of the addresses in the kernel's code. */
	VEC(u32) code_fields;
	struct probe *probe;
};

typedef VEC(struct event *) event_vec;

/* In all the lists of one profiler, once globs are expanded. */
#define EVENTS_MAX 4096

/* The last value given, "" for an attribute that takes none, or NULL if it is absent. */
const char *event_attribute(const struct event *event, enum attribute_id id);
/* alias=, or else the name. */
const char *event_label(const struct event *event);

static inline bool event_has_stack(const struct event *event)
{
	return event->stack.kernel || event->stack.script || event->stack.user != UNWIND_NONE;
}

static inline bool event_is_uprobe(const struct event *event)
{
	return event->kind == EVENT_UPROBE || event->kind == EVENT_URETPROBE;
}

/* Whether perf samples it with the user's registers, so that its stack has no kernel half. */
static inline bool event_fires_in_user_mode(const struct event *event)
{
	return event_is_uprobe(event) || skip_prefix(event->full_name, "syscalls:");
}

/* ==== What `open` may change about an event ==== */

/* Takes no stack, even with -g. */
void event_drop_stack(struct event *event);
/* Takes this stack, instead of the one that the options ask for. */
void event_set_stack(struct event *event, const struct stack_request *stack);
/* Changes only how the user half is found; UNWIND_NONE leaves it out. */
void event_set_user_stack(struct event *event, enum user_unwind method);
/* Even with a task target, takes every hit on the target's CPUs. */
void event_watch_all_tasks(struct event *event);
/* For a wake-up or the like: takes only the hits whose field `pid` names one of the target's threads. */
void event_watch_subject(struct event *event);
/* Takes every hit, whatever its filter says, and hands that over to be run and freed. */
struct expr *event_take_filter(struct event *event);
/* Takes only the hits on @cpus, instead of those on the CPUs of its cpus=. */
void event_set_cpus(struct event *event, struct perf_cpu_map *cpus);
/* Makes sure that records have common_flags and common_preempt_count. */
void event_want_flags(struct event *event);
/* Each sample gets the registers in @mask, which is perf's sample_regs_intr. */
void event_sample_registers(struct event *event, u64 mask);
/* Each sample gets the value of its own counter, so it is taken only in the target's threads. */
void event_want_count(struct event *event);

/* ==== Samples ==== */
/* A sample's pointers lead into a ring, and die when the hook that got it returns. */

/* What a stack is made from, and the other parts that few events ask for. */
struct sample_chain {
	const u64 *addresses;
	size_t nr_addresses;
	const u64 *user_registers; /* those of unwind_register_mask(), or NULL */
	const void *user_stack;
	size_t user_stack_bytes;
	const struct taken *taken; /* with event.taken; NULL if that stack was lost */
	bool has_returned;	   /* the innermost frame of `taken` is left out */

	u16 max_frames;			     /* at which the kernel stops; 0 for its default */
	u8 cpu_mode;			     /* PERF_RECORD_MISC_USER and so on */
	const struct group_reading *reading; /* of the counters that it leads */
	/* With event.reads_count. An inherited counter is one for each thread. */
	u64 count, counter_id;
	bool counter_is_inherited;
	u64 weight, data_source, physical_address; /* with sampling.memory */
};

/* All but the first come only with sampling.switches. */
enum sample_kind { SAMPLE_HIT, SAMPLE_SWITCH_IN, SAMPLE_SWITCH_OUT, SAMPLE_EXIT };

struct sample {
	struct event *event;
	struct prof_dev *origin; /* the device that took it, which differs if it was forwarded */
	u64 time_ns;		 /* on the device's clock */
	u64 period;
	u64 ip, address;
	u64 cgroup; /* its id, if a recording is made or read; else 0 */
	union {
		struct expr_input input;
		struct {
			const void *record; /* only 4-byte aligned */
			u32 record_size;
			int cpu;
			pid_t pid, tid;
			const u64 *registers;
			/* If it was copied or pulled, the name that its thread had; else NULL. */
			const char *comm;
		};
	};
	const struct sample_chain *chain;
	u64 sent_wall_ns; /* if it was pulled: its wall time, as its sender gave it */
	stack_id stack;	  /* outlives the sample, unless the device keeps_no_stacks */
	enum sample_kind kind;
	bool lacks_flags; /* common_flags and common_preempt_count are not known */
	bool pulled;	  /* it comes from another kscope */
	bool replayed;	  /* it comes from a file */

	/* ---- The rest is the core's. ---- */
	bool stack_known; /* `stack` comes from a file, and `chain` has none to unwind */
	bool foreign;	  /* this kernel's print format would misread it */
	bool unpinned;	  /* `cpu` is only one of those that its vCPU may run on */
	u64 sent_stamp;	  /* goes with `sent_wall_ns` */
};

/* To copy on a hot path: gcc would clear a struct of this size with a slow string instruction. */
extern const struct sample empty_sample;

/* What the event line shows of a sample that has no format. An array of them ends with {}. */
struct event_field {
	const char *name;   /* in JSON */
	const char *before; /* in text */
	u64 number;
	bool hex;	   /* in text */
	const char *text;  /* instead of the number */
	const char *after; /* in text; may be NULL */
};

/* A stretch of one CPU's time in which hits were dropped. Nothing may be paired across it. */
struct loss {
	int cpu;
	u64 from_ns, to_ns;
	u64 cpu_total; /* the records that this CPU's ring has dropped so far; 0 if unknown */
};

/* The name that its thread had. */
static inline const char *sample_comm(const struct sample *sample, struct comms *comms)
{
	return sample->comm ?: comms_get(comms, sample->tid, sample->cpu);
}

/* For a sample that has to outlive its hook: the room that its copy takes, a multiple of 8. */
size_t sample_copy_bytes(const struct sample *sample);

/*
 * Copies @sample to the start of @room, under the name @comm, which has COMM_BYTES. The copy points
 * into @room, so it cannot be moved. A chain loses its raw stack and its group's reading.
 */
struct sample *sample_copy(void *room, const struct sample *sample, const char *comm);

/* Whether two listings of one tracepoint or probe could have given these for the same hit. */
bool samples_alike(const struct sample *a, const struct sample *b);

/* ==== Fields ==== */

/* Compiles @text over the event's fields, and notes the registers that it needs. */
int event_compile(struct event *event, const char *text, struct expr **expr, struct error *err);

/* A field of an event's format, found once so that each hit can be read without its name. */
typedef const struct tep_format_field *event_field_ref;

/* Takes pairs of a name and an event_field_ref * to fill in, then NULL. */
__attribute__((sentinel)) int event_find_fields(const struct event *event, struct error *err, ...);

/* An integer field, without its sign extended. */
u64 sample_number(const struct sample *sample, event_field_ref field);
