// SPDX-License-Identifier: GPL-2.0-only
#include "perf/callchain.h"

#include <linux/perf_event.h>

#include <kscope/sampling.h>
#include "arch/call.h"
#include "arch/unwind.h"
#include "perf/record.h"
#include "runtime/runtime.h"
#include "stack/stacks.h"
#include "taker/taker.h"
#include "unwind/unwind.h"

#define DEFAULT_COPY_BYTES 32000
/* A record's size has 16 bits. */
#define MAX_COPY_BYTES 65528
/* Leaves room for the largest raw record (8 KB), a kernel stack and two sets of registers. */
#define SAFE_COPY_BYTES (48 * 1024)
/* What is left of the largest copy when the other fields are at their largest. */
#define SHORTENED_COPY_BYTES SAFE_COPY_BYTES

int callchain_parse_user(const char *text, void *member, struct error *err)
{
	const char *size = skip_prefix(text, "dwarf,");
	struct user_callchain *user = member;
	s64 bytes = 0;

	if (*text && !streq(text, "fp") && !streq(text, "dwarf") && !size)
		return error_usage(err, "'%s' is not one of fp, dwarf or dwarf,BYTES", text);
	if (size && parse_integer(size, 8, MAX_COPY_BYTES, &bytes, err) < 0)
		return -EINVAL;
	*user = (struct user_callchain){
		.on = true,
		.method = !*text       ? UNWIND_NONE :
			  *text == 'f' ? UNWIND_FP :
					 UNWIND_DWARF,
		.bytes = roundup(bytes, 8),
	};
	return 0;
}

static enum user_unwind user_method(const struct event *event, const struct user_callchain *asked,
				    const struct callchain_defaults *defaults)
{
	if (asked->off || (!asked->on && defaults->kernel_only && !event_fires_in_user_mode(event)))
		return UNWIND_NONE;
	return asked->method ?: UNWIND_DWARF;
}

int callchain_configure(struct event *event, const struct callchain_options *options,
			const struct callchain_defaults *defaults, struct error *err)
{
	const char *depth = event_attribute(event, ATTR_MAX_STACK);
	struct stack_request *stack = &event->stack;
	s64 max_frames = 0;

	if (!options->all_events && !options->python && !defaults->all_events && !depth &&
	    !event_attribute(event, ATTR_STACK))
		return 0;
	if (depth && parse_integer(depth, 0, PERF_MAX_STACK_DEPTH, &max_frames, err) < 0)
		return -EINVAL;
	*stack = (struct stack_request){
		.kernel = !options->no_kernel,
		.script = options->python,
		.user = user_method(event, &options->user, defaults),
		.copy_bytes = options->user.bytes ?: DEFAULT_COPY_BYTES,
		.max_frames = max_frames,
		.copied = options->user.bytes,
	};
	return 0;
}

/*
 * The kernel shortens a copy to fit a record, but does not count the fields that follow it. The
 * size then wraps around, and the record overwrites its neighbours.
 */
static u32 copy_bytes(const struct event *event)
{
	bool is_last = !event->registers && !event->sampling.memory;

	return is_last ? event->stack.copy_bytes : MIN(event->stack.copy_bytes, SAFE_COPY_BYTES);
}

u16 callchain_limit(u16 wanted)
{
	s64 limit = file_read_number("/proc/sys/kernel", "perf_event_max_stack");

	return MIN(limit >= 0 ? limit : PERF_MAX_STACK_DEPTH, wanted);
}

void callchain_select(const struct event *event, struct perf_event_attr *attr)
{
	const struct stack_request *stack = &event->stack;
	bool unwinds = stack->user == UNWIND_DWARF || stack->user == UNWIND_CALLER;

	if (event->wants_abi) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = RECORD_ABI_REGISTERS;
	}
	if (!event_has_stack(event))
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	/* Only by this limit can a chain that was cut be told. */
	attr->sample_max_stack = callchain_limit(stack->max_frames ?: STACK_MAX_FRAMES);
	/* Asking for kernel frames takes privilege, even where there can be none. */
	attr->exclude_callchain_kernel = !stack->kernel || event->sampling.exclude_kernel;
	attr->exclude_callchain_user = stack->user != UNWIND_FP;
	if (unwinds || event->sampling.user_registers) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user = unwind_register_mask();
	}
	if (unwinds && !event->taken) {
		attr->sample_type |= PERF_SAMPLE_STACK_USER;
		attr->sample_stack_user = copy_bytes(event);
	}
}

/* The addresses of one sample, before they become frames. */
struct walk {
	const u64 *kernel, *user;
	size_t nr_kernel, nr_user;
	struct space *space;
	enum cut_cause cut;
};

/* The kernel puts a marker before each half. A guest's addresses mean nothing here. */
static void split_chain(const struct sample_chain *chain, struct walk *walk)
{
	size_t ignored = 0, *count = &ignored;

	for (const u64 *at = chain->addresses; at < chain->addresses + chain->nr_addresses; at++) {
		if (*at < PERF_CONTEXT_MAX) {
			++*count;
			continue;
		}
		count = &ignored;
		if (*at == PERF_CONTEXT_KERNEL) {
			walk->kernel = at + 1;
			count = &walk->nr_kernel;
		} else if (*at == PERF_CONTEXT_USER) {
			/* The rest is whatever the program had there, and may look like a marker. */
			walk->user = at + 1;
			walk->nr_user = chain->addresses + chain->nr_addresses - walk->user;
			return;
		}
	}
}

static const struct mapping *find_code(struct machine *machine, const struct sample *sample,
				       struct space *space, u64 address, bool is_running)
{
	const struct mapping *mapping = space_find(space, address);

	if (unlikely(!mapping) &&
	    spaces_find_moved_code(machine->spaces, sample->pid, address, is_running))
		mapping = space_find(space, address);
	return mapping;
}

static enum cut_cause cut_by_kernel(const struct sample *sample, const struct walk *walk)
{
	size_t limit = sample->chain->max_frames ?: PERF_MAX_STACK_DEPTH;

	if (walk->nr_kernel + walk->nr_user < limit)
		return CUT_NONE;
	/* A chain that BPF took has no mode. */
	if (sample->chain->cpu_mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN &&
	    limit == PERF_MAX_STACK_DEPTH)
		return CUT_BPF;
	return limit < STACK_MAX_FRAMES ? CUT_SYSCTL : CUT_FRAMES;
}

/* Without frame pointers, the kernel's walk follows data as if it were frames, or skips callers. */
static void trim_chain(struct machine *machine, const struct sample *sample, struct walk *walk)
{
	const struct mapping *mapping = NULL;
	bool is_generated = false;

	for (size_t i = 0; i < walk->nr_user; i++) {
		u64 address = walk->user[i] - (i > 0);
		enum cut_cause cause = CUT_NONE;

		/* A caller is mostly in the same mapping as its callee. */
		if (!mapping || address < mapping->start || address >= mapping->end) {
			mapping = find_code(machine, sample, walk->space, address, !i);
			is_generated = mapping && module_kind(mapping->module) == MODULE_JIT;
		}
		if (is_generated && sample->event->stack.user == UNWIND_FP)
			cause = runtimes_describe_code(walk->space, walk->user[i]).cut;
		if (cause || (!mapping && i)) {
			walk->nr_user = mapping ? i + 1 : i;
			walk->cut = cause;
			return;
		}
	}
}

static enum cut_cause cut_by_copy(const struct sample *sample)
{
	u32 asked = copy_bytes(sample->event);

	if (sample->input.compat)
		return CUT_COMPAT;
	if (sample->chain->user_stack_bytes < MIN(asked, SHORTENED_COPY_BYTES))
		return CUT_UNCOPIED;
	return asked < sample->event->stack.copy_bytes || asked == MAX_COPY_BYTES ?
		       CUT_LARGEST_COPY :
		       CUT_COPY;
}

/* Inside exec, the saved registers are those of the program that is gone. */
static bool is_between_programs(struct machine *machine, const struct sample *sample,
				const struct walk *walk, u64 pc)
{
	return !find_code(machine, sample, walk->space, pc, true) && walk->nr_kernel;
}

static enum cut_cause unwind_copy(struct machine *machine, const struct sample *sample,
				  struct walk *walk, u64 *addresses, size_t room)
{
	const struct sample_chain *chain = sample->chain;
	struct unwind_input input = { walk->space, chain->user_registers, chain->user_stack,
				      chain->user_stack_bytes };
	enum cut_cause cut;

	if (!room || is_between_programs(machine, sample, walk,
					 chain->user_registers[arch_sample_index[ARCH_PC]]))
		return CUT_NONE;
	walk->user = addresses;
	walk->nr_user = unwind_process(machine->unwinder, machine->spaces, sample->pid, &input,
				       addresses, room, &cut);
	return cut == CUT_COPY || (cut && sample->input.compat) ? cut_by_copy(sample) : cut;
}

static enum cut_cause use_taken(struct machine *machine, const struct sample *sample,
				struct walk *walk, size_t room)
{
	const struct sample_chain *chain = sample->chain;
	const struct taken *taken = chain->taken;
	size_t skipped;

	if (!taken) {
		/* Without registers it is a kernel thread's sample, or a plan's stack, which has no mode. */
		if (!chain->user_registers)
			return chain->cpu_mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ? CUT_LOST :
										     CUT_NONE;
		walk->user = &chain->user_registers[arch_sample_index[ARCH_PC]];
		walk->nr_user = room > 0;
		return CUT_LOST;
	}
	if (!room || !taken->addresses.len || is_between_programs(machine, sample, walk, taken->pc))
		return CUT_NONE;
	skipped = chain->has_returned && taken->addresses.len > 1;
	walk->user = taken->addresses.at + skipped;
	walk->nr_user = MIN(taken->addresses.len - skipped, room);
	return taken->addresses.len - skipped > room ? CUT_FRAMES : taken->cut;
}

static size_t room_to_unwind(const struct stack_request *request, const struct walk *walk)
{
	size_t room = STACK_MAX_FRAMES - (request->script ? RUNTIME_MAX_FRAMES : 0);

	room = MIN(room, request->max_frames ?: room);
	return room - MIN(room, walk->nr_kernel);
}

/* @unwound, of STACK_MAX_FRAMES, takes the user addresses that the kernel did not give. */
static void walk_sample(struct machine *machine, const struct sample *sample, struct walk *walk,
			u64 *unwound)
{
	const struct stack_request *request = &sample->event->stack;
	const struct sample_chain *chain = sample->chain;

	split_chain(chain, walk);
	walk->cut = cut_by_kernel(sample, walk);
	if (walk->nr_user || chain->user_registers || request->script ||
	    (chain->taken && chain->taken->addresses.len))
		walk->space = spaces_find_at(machine->spaces, sample->pid, sample->time_ns);
	if (request->user == UNWIND_CALLER && chain->user_registers) {
		unwound[0] = sample->ip;
		unwound[1] = arch_entry_return_address(chain->user_registers, chain->user_stack,
						       chain->user_stack_bytes);
		walk->user = unwound;
		walk->nr_user = 2;
	}
	trim_chain(machine, sample, walk);
	if (sample->event->taken)
		walk->cut = use_taken(machine, sample, walk, room_to_unwind(request, walk)) ?:
				    walk->cut;
	/* A task that is exiting still has its registers, but no stack. */
	else if (request->user == UNWIND_DWARF && chain->user_registers &&
		 (chain->user_stack_bytes || chain->cpu_mode == PERF_RECORD_MISC_USER))
		walk->cut =
			unwind_copy(machine, sample, walk, unwound, room_to_unwind(request, walk));
	/* Reaching the depth that was asked for is not a cut. */
	if (request->max_frames && walk->nr_kernel + walk->nr_user >= request->max_frames)
		walk->cut = CUT_NONE;
}

stack_id callchain_resolve(struct machine *machine, const struct sample *sample)
{
	u64 unwound[STACK_MAX_FRAMES];
	struct walk walk = {};
	struct raw_stack raw;

	walk_sample(machine, sample, &walk, unwound);
	raw_stack_init(&raw, walk.space);
	raw.cut = walk.cut;
	raw_stack_add_calls(&raw, RAW_KERNEL, walk.kernel, walk.nr_kernel);
	raw_stack_add_calls(&raw, RAW_NATIVE, walk.user, walk.nr_user);
	if (sample->event->stack.script)
		runtimes_add_frames(walk.space, sample->tid, &raw);
	return raw.len || raw.cut ? stacks_intern(machine->stacks, &raw) : NO_STACK;
}

void callchain_find_taken(const struct machine *machine, const struct sample *sample,
			  struct sample_chain *chain)
{
	const struct taken *taken = taker_latest(machine->taker, sample);
	const u64 *registers = chain->user_registers;

	if (taken && (!registers || (registers[arch_sample_index[ARCH_PC]] == taken->pc &&
				     registers[arch_sample_index[ARCH_SP]] == taken->sp)))
		chain->taken = taken;
}
