// SPDX-License-Identifier: GPL-2.0-only
/*
 * Follows the calls of malloc() and its kin. The size and the stack come from a call's entry, and the
 * pointer from its return. These functions call each other, and only a thread's outermost call counts.
 */
#include <inttypes.h>

#include "allocators.h"

/* A call that is further down the stack than this is not inside the pending one. */
#define NESTING_REACH_BYTES (256 * 1024)
#define MAX_THREADS 65536
#define NR_LAST_FREES 256
/* The dynamic linker has mapped a program's libraries by then. */
#define LOADING_NS (200 * NSEC_PER_MSEC)

struct call {
	const struct heap_function *function; /* NULL if none is pending */
	u64 ip, sp;
	u64 result_address, result;
	u64 freed_address;
	bool freed_was_known;
	struct object freed, object;
};

/*
 * An exception may end operator new unseen, so that call cannot hide those that seem to lie inside
 * it. If one of them gives it its block, that one counts.
 */
struct thread_calls {
	struct call plain, throwing;
};

struct malloc_family {
	struct allocators allocators;
	struct event *exec;
	VEC(struct exec) unchecked;
	struct hash threads;
	/* By thread id. One function that frees may pass its block on to another. */
	struct last_free {
		pid_t tid;
		u64 address, ip;
	} last_frees[NR_LAST_FREES];
	u64 nr_unseen;	   /* allocations whose pointer did not show */
	u64 nr_unreturned; /* and those whose return did not */
};

int malloc_family_open(struct prof_dev *dev, struct error *err)
{
	struct kmemleak *state = dev->state;
	struct malloc_family *family = state->family = NEW(struct malloc_family);
	int r;

	state->allocators = &family->allocators;
	hash_init(&family->threads, sizeof(struct thread), sizeof(struct thread_calls));
	r = allocators_open(dev, &family->allocators, err) ?:
		    prof_dev_add_tracepoint(dev, "sched:sched_process_exec", NULL, &family->exec,
					    err);
	if (r == 0)
		event_drop_stack(family->exec);
	return r;
}

void malloc_family_free(struct malloc_family *family)
{
	if (!family)
		return;
	allocators_free(&family->allocators);
	vec_free(&family->unchecked);
	hash_free(&family->threads);
	free(family);
}

static u64 register_at(const struct sample *sample, unsigned int perf_index)
{
	u64 lower = sample->event->registers & ((UINT64_C(1) << perf_index) - 1);

	return sample->registers[__builtin_popcountll(lower)];
}

static u64 argument(const struct sample *sample, unsigned int number)
{
	return number ? register_at(sample, arch_arguments[number - 1].perf_index) : 0;
}

static const struct site *site_of(const struct malloc_family *family, const struct sample *sample)
{
	return &family->allocators.sites.at[sample_number(sample, family->allocators.site_field)];
}

static struct thread_calls *calls_of(const struct malloc_family *family,
				     const struct sample *sample)
{
	return hash_find(&family->threads, &(struct thread){ sample->pid, sample->tid });
}

/*
 * By the stack pointer and not by a count, so that a call that never returns is got over. A tail
 * call, as from one malloc() to another, keeps the stack pointer and changes the address.
 */
static bool is_inside(const struct thread_calls *calls, const struct sample *sample)
{
	u64 sp = register_at(sample, store_sp_index);
	const struct call *call = calls ? &calls->plain : NULL;

	return call && call->function && call->sp - sp <= NESTING_REACH_BYTES &&
	       (call->sp != sp || call->ip != sample->ip);
}

/* False if the call does not return from this place, this time. */
static bool read_return(const struct site *site, const struct sample *sample, u64 *value, u64 *sp)
{
	return result_place_read(&site->place, sample->event->registers, sample->registers, value,
				 sp);
}

static bool ends(const struct call *call, u64 sp)
{
	return call->function && call->sp == sp;
}

static void take_exec(struct kmemleak *state, const struct sample *sample)
{
	objects_forget_process(state, sample->pid, sample->time_ns);
	hash_remove(&state->family->threads, &(struct thread){ sample->pid, sample->tid });
	vec_push(&state->family->unchecked, { sample->pid, sample->time_ns });
}

struct result_store {
	const struct store *store;
	const u64 *registers;
};

static bool read_store(void *arg, u64 id, struct writer *answer)
{
	const struct result_store *hit = arg;
	struct store_effect effect = {};

	store_evaluate(hit->store, hit->registers, &effect);
	writer_bytes(answer, (u64[]){ store_address(hit->store, hit->registers), effect.data },
		     2 * sizeof(u64));
	return true;
}

/* At SITE_RESULT: whether the instruction stores the pending call's result, which it then takes. */
static bool take_result(struct prof_dev *dev, const struct site *site, const struct sample *sample,
			struct call *call)
{
	static const struct fact fact = { "heap-store", .bytes = read_store };
	struct result_store hit = { &site->store, sample->registers };
	u64 address_and_data[2];

	if (!call->function || !call->result_address ||
	    !facts_struct(dev->machine->facts, &fact, &hit, 0, address_and_data,
			  sizeof(address_and_data)) ||
	    address_and_data[0] != call->result_address)
		return false;
	call->result = address_and_data[1];
	return true;
}

bool malloc_family_keeps(struct prof_dev *dev, const struct sample *sample)
{
	struct kmemleak *state = dev->state;
	struct malloc_family *family = state->family;
	struct thread_calls *calls = calls_of(family, sample);
	const struct site *site;
	u64 value, sp;

	if (sample->replayed)
		allocators_replay_programs(dev, &family->allocators);
	if (unlikely(sample->event == family->exec)) {
		take_exec(state, sample);
		return false;
	}
	if (sample->replayed && !allocators_load_site(dev, &family->allocators, sample))
		return false;
	site = site_of(family, sample);
	switch (site->kind) {
	case SITE_ALLOC:
		return !is_inside(calls, sample) &&
		       (site->function->freed || objects_wants(state, sample->tid));
	case SITE_FREE:
		return true;
	case SITE_RETURN:
		/* After a tail call both return at once, with one result. */
		return calls && read_return(site, sample, &value, &sp) &&
		       (ends(&calls->plain, sp) || ends(&calls->throwing, sp));
	default:
		return calls && take_result(dev, site, sample, &calls->plain);
	}
}

static void take_free(struct kmemleak *state, const struct site *site, const struct sample *sample)
{
	struct malloc_family *family = state->family;
	struct last_free *last = &family->last_frees[(u32)sample->tid % NR_LAST_FREES];
	u64 address = argument(sample, site->function->freed);
	bool known, repeated;

	if (!address)
		return;
	known = objects_remove(state, (struct object_key){ address, sample->pid }, NULL);
	repeated = last->tid == sample->tid && last->address == address && last->ip != sample->ip;
	*last = (struct last_free){ sample->tid, address, sample->ip };
	if (known || !(repeated || is_inside(calls_of(family, sample), sample)))
		objects_count_free(state, sample->tid, known);
}

static void take_entry(struct prof_dev *dev, const struct heap_function *function,
		       const struct sample *sample)
{
	struct kmemleak *state = dev->state;
	struct hash *threads = &state->family->threads;
	u64 count = function->count ? argument(sample, function->count) : 1;
	u64 sp = register_at(sample, store_sp_index);
	struct thread_calls *calls;
	struct call *call;

	/* Threads that are killed inside a call leave it here. */
	if (unlikely(threads->len >= MAX_THREADS)) {
		output_gap(dev->output, "%d calls had not returned, and were forgotten",
			   MAX_THREADS);
		hash_clear(threads);
	}
	calls = hash_insert(threads, &(struct thread){ sample->pid, sample->tid });
	call = function->throws ? &calls->throwing : &calls->plain;
	state->family->nr_unreturned += call->function && !function->throws;
	*call = (struct call){
		.function = function,
		.ip = sample->ip,
		.sp = sp,
		.result_address = argument(sample, function->result),
		.freed_address = argument(sample, function->freed),
		.object = object_of(dev, sample, count * argument(sample, function->size)),
	};
	/* Now, since another thread may be given the old block before realloc() returns. */
	if (call->freed_address)
		call->freed_was_known = objects_remove(
			state, (struct object_key){ call->freed_address, sample->pid },
			&call->freed);
}

/* Returns the block that the call gave, or 0. */
static u64 end_call(struct kmemleak *state, struct call *call, u64 value)
{
	const struct heap_function *function = TAKE(call->function);
	u64 address = function->result	 ? call->result :
		      function->in_place ? call->freed_address :
					   value;
	bool failed = function->result	 ? (int)value != 0 :
		      function->in_place ? value < call->object.bytes :
					   !value && call->object.bytes;
	pid_t pid = call->object.pid;

	if (failed) {
		if (call->freed_was_known)
			objects_add(state, (struct object_key){ call->freed_address, pid },
				    &call->freed);
		return 0;
	}
	if (call->freed_address)
		objects_count_free(state, call->object.tid, call->freed_was_known);
	state->family->nr_unseen += !address && call->object.bytes;
	if (address && objects_wants(state, call->object.tid)) {
		state->allocs++;
		objects_add(state, (struct object_key){ address, pid }, &call->object);
	}
	return address;
}

static void take_return(struct kmemleak *state, const struct site *site,
			const struct sample *sample)
{
	struct thread_calls *calls = calls_of(state->family, sample);
	struct call *outer = &calls->throwing;
	u64 value, sp;

	read_return(site, sample, &value, &sp);
	if (ends(&calls->plain, sp)) {
		outer->result = end_call(state, &calls->plain, value);
		if (sp >= outer->sp)
			outer->function = NULL;
	} else if (value && value == outer->result) {
		outer->function = NULL;
	} else {
		end_call(state, outer, value);
	}
	if (!calls->plain.function && !outer->function)
		hash_remove(&state->family->threads, &(struct thread){ sample->pid, sample->tid });
}

void malloc_family_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct kmemleak *state = dev->state;
	const struct site *site = site_of(state->family, sample);

	if (site->kind == SITE_RETURN)
		take_return(state, site, sample);
	else if (site->kind == SITE_FREE)
		take_free(state, site, sample);
	else if (site->kind == SITE_ALLOC && sample->time_ns > state->loss_ends_ns)
		take_entry(dev, site->function, sample);
}

void malloc_family_hold_stacks(const struct malloc_family *family, struct stacks *stacks)
{
	const struct thread_calls *calls;

	hash_for_each(calls, &family->threads) {
		stacks_hold(stacks, calls->plain.freed.stack);
		stacks_hold(stacks, calls->plain.object.stack);
		stacks_hold(stacks, calls->throwing.object.stack);
	}
}

void malloc_family_forget(struct malloc_family *family)
{
	hash_clear(&family->threads);
}

void malloc_family_check_programs(struct prof_dev *dev, u64 now_ns)
{
	struct malloc_family *family = ((struct kmemleak *)dev->state)->family;

	if (dev->machine->stored) {
		family->unchecked.len = 0;
		allocators_replay_programs(dev, &family->allocators);
	}
	for (size_t i = family->unchecked.len; i-- > 0;) {
		struct exec *exec = &family->unchecked.at[i];

		if (exec->time_ns + LOADING_NS > now_ns)
			continue;
		/* One that kscope traces will be held until it has its probes. */
		if (proc_status(exec->pid, "TracerPid") != getpid() || dev->target->ptrace)
			allocators_check(dev, &family->allocators, exec->pid);
		vec_swap_remove(&family->unchecked, exec);
	}
}

void malloc_family_report_gaps(struct prof_dev *dev)
{
	const struct kmemleak *state = dev->state;

	if (state->family->nr_unseen)
		output_gap(dev->output,
			   "%" PRIu64
			   " blocks of posix_memalign are left out, since their addresses "
			   "were not seen; that takes x86-64 and capstone",
			   state->family->nr_unseen);
	if (state->family->nr_unreturned)
		output_gap(dev->output,
			   "%" PRIu64
			   " allocations are left out, since they were not seen to return",
			   state->family->nr_unreturned);
	if (!state->allocs)
		output_hint(dev->output, "no call of malloc was seen; for a program with another "
					 "allocator, give --alloc and --free");
}
