// SPDX-License-Identifier: GPL-2.0-only
/*
 * Traces malloc() and its kin. The size and the stack come from a call's entry, and the pointer
 * from its return. These functions call each other, and only a thread's outermost call counts.
 */
#include <inttypes.h>

#include "kmemleak.h"

/* A call that is further down the stack than this is not inside the pending one. */
#define NESTING_REACH_BYTES (256 * 1024)
#define MAX_CALLS 65536
#define MAX_RESULT_STORES 4
#define MAX_FUNCTION_BYTES 8192

/* What each is given is an argument, counted from 1; 0 if there is no such argument. */
static const struct function {
	const char *name;
	u8 size, count, freed, result;
} functions[] = {
	{ "malloc", .size = 1 },
	{ "calloc", .size = 2, .count = 1 },
	{ "realloc", .size = 2, .freed = 1 },
	{ "aligned_alloc", .size = 2 },
	{ "memalign", .size = 2 },
	{ "posix_memalign", .size = 3, .result = 1 },
	{ "valloc", .size = 1 },
	{ "pvalloc", .size = 1 },
	{ "free", .freed = 1 },
	{ "free_sized", .freed = 1 },
	{ "free_aligned_sized", .freed = 1 },
};

struct site {
	enum { SITE_ENTRY, SITE_RETURN, SITE_RESULT } kind;
	const struct function *function;
	size_t offset;
	struct store store; /* for SITE_RESULT */
};

struct call {
	const struct function *function;
	u64 sp;
	u64 result_address, result;
	u64 freed_address;
	bool freed_was_known;
	struct object freed, object;
};

struct malloc_family {
	struct store_decoder *decoder; /* NULL if there is none */
	VEC(struct site) sites;	       /* by event */
	struct hash calls;	       /* by thread */
	u64 nr_unseen;		       /* allocations whose pointer did not show */
};

static u64 argument_bit(unsigned int number)
{
	return number ? UINT64_C(1) << arch_arguments[number - 1].perf_index : 0;
}

/* No more than are read, since the kernel copies them one by one at each hit. */
static u64 registers_of(const struct site *site)
{
	const struct function *function = site->function;
	u64 sp = UINT64_C(1) << store_sp_index;

	if (site->kind == SITE_RESULT)
		return store_register_mask;
	if (site->kind == SITE_RETURN)
		return sp | UINT64_C(1) << arch_return_value.perf_index;
	return sp | argument_bit(function->size) | argument_bit(function->count) |
	       argument_bit(function->freed) | argument_bit(function->result);
}

static int add_probe(struct prof_dev *dev, const struct image *image, struct site site,
		     struct error *err)
{
	struct malloc_family *family = ((struct kmemleak *)dev->state)->family;
	__autofree char *offset = site.offset ? xasprintf("+%zu", site.offset) : NULL;
	__autofree char *text = xasprintf(
		"%s:%s%s@\"/proc/self/fd/%d\"", site.kind == SITE_RETURN ? "uretprobe" : "uprobe",
		site.function->name, offset ?: "", module_fd(image->module));
	struct event *event;
	int r = prof_dev_add_events(dev, text, 0, err);

	if (r < 0) {
		error_prefix(err, "cannot trace the allocator in %s", module_path(image->module));
		return r;
	}
	event = *vec_last(&dev->events);
	event->registers = registers_of(&site);
	if (site.kind != SITE_ENTRY || !site.function->size)
		event->stack = (struct stack_request){};
	vec_push(&family->sites, site);
	return 0;
}

/*
 * posix_memalign() leaves its result in memory, which no sample carries. So the instructions that
 * might put it there are probed, and a hit that writes to the caller's pointer gives the value.
 */
static int add_function(struct prof_dev *dev, const struct image *image,
			const struct function *function, const GElf_Sym *symbol, struct error *err)
{
	struct store_decoder *decoder = ((struct kmemleak *)dev->state)->family->decoder;
	size_t len = MIN(symbol->st_size, MAX_FUNCTION_BYTES);
	struct site entry = { SITE_ENTRY, function };
	__autovec store_vec stores = {};
	u8 code[MAX_FUNCTION_BYTES];
	int r;

	if (decoder && module_read(image->module, symbol->st_value - image->file_bias, code, len)) {
		if (function->result)
			store_find_results(decoder, code, len, &stores);
		/* A return probe traps at the very start, and an entry beside it comes free. */
		if (!function->size)
			entry.offset = store_cheapest_entry(decoder, code, len);
	}
	r = add_probe(dev, image, entry, err);
	if (r == 0 && function->size)
		r = add_probe(dev, image, (struct site){ SITE_RETURN, function }, err);
	for (size_t i = 0; r == 0 && i < MIN(stores.len, MAX_RESULT_STORES); i++)
		r = add_probe(
			dev, image,
			(struct site){ SITE_RESULT, function, stores.at[i].offset, stores.at[i] },
			err);
	return r;
}

static bool is_among(u64 address, const u64 *addresses, size_t len)
{
	while (len--)
		if (addresses[len] == address)
			return true;
	return false;
}

static int add_image(struct prof_dev *dev, const struct image *image, struct error *err)
{
	u64 addresses[ARRAY_SIZE(functions)] = {};
	GElf_Sym symbol;
	int r = 0;

	if (!image_find_function(image, "malloc", &symbol) ||
	    !image_find_function(image, "free", &symbol))
		return 0;
	if (gelf_getclass(module_elf(image->module)) != ELFCLASS64)
		return error_usage(
			err,
			"%s is 32-bit code, whose arguments cannot be read; build it for 64 bits",
			module_path(image->module));
	output_notice(dev->output, "tracing the allocator in %s", module_path(image->module));
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(functions); i++) {
		const struct function *function = &functions[i];

		if (!image_find_function(image, function->name, &symbol) ||
		    is_among(symbol.st_value, addresses, i))
			continue;
		addresses[i] = symbol.st_value;
		r = add_function(dev, image, function, &symbol, err);
	}
	return r;
}

int malloc_family_open(struct prof_dev *dev, struct error *err)
{
	struct kmemleak *state = dev->state;
	__autoerror struct error missing = {};
	__autovec image_vec images = {};
	int r = 0;

	state->family = NEW(struct malloc_family);
	hash_init(&state->family->calls, sizeof(struct thread), sizeof(struct call));
	if (store_decoder_open(&state->family->decoder, &missing) < 0)
		output_notice(dev->output, "posix_memalign cannot be followed: %s", missing.text);
	vec_for_each(pid, prof_dev_processes(dev))
		r = r ?: prof_dev_list_images(dev, *pid, &images, err);
	vec_for_each(image, &images)
		r = r ?: add_image(dev, image, err);
	if (r == 0 && !dev->events.len)
		return error_usage(
			err,
			"the target has no malloc that can be found: it may be static and "
			"stripped, or have another allocator; name that with --alloc and --free");
	return r;
}

void malloc_family_free(struct malloc_family *family)
{
	if (!family)
		return;
	store_decoder_free(family->decoder);
	vec_free(&family->sites);
	hash_free(&family->calls);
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

static struct call *call_of(const struct malloc_family *family, const struct sample *sample)
{
	return hash_find(&family->calls, &(struct thread){ sample->pid, sample->tid });
}

/* By the stack pointer and not by a count, so that a call that never returns is got over. */
bool malloc_family_keeps(const struct malloc_family *family, const struct sample *sample)
{
	const struct site *site = &family->sites.at[sample->event->index];
	u64 sp = register_at(sample, store_sp_index);
	const struct call *call = call_of(family, sample);

	switch (site->kind) {
	case SITE_ENTRY:
		return !call || call->sp - sp > NESTING_REACH_BYTES ||
		       (call->sp == sp && call->function == site->function);
	case SITE_RETURN:
		/* After a tail call both return at once, with one result. */
		return call && sp >= call->sp;
	default:
		return call && call->result_address &&
		       store_address(&site->store, sample->registers) == call->result_address;
	}
}

static void take_free(struct kmemleak *state, const struct sample *sample, u64 address)
{
	if (!address)
		return;
	state->frees++;
	state->unknown_frees +=
		!objects_remove(state, (struct object_key){ address, sample->pid }, NULL);
}

static void take_entry(struct prof_dev *dev, const struct function *function,
		       const struct sample *sample)
{
	struct kmemleak *state = dev->state;
	struct hash *calls = &state->family->calls;
	u64 count = function->count ? argument(sample, function->count) : 1;
	struct call *call;

	/* Threads that are killed inside a call leave it here. */
	if (unlikely(calls->len >= MAX_CALLS)) {
		output_gap(dev->output, "%d calls had not returned, and were forgotten", MAX_CALLS);
		hash_clear(calls);
	}
	call = hash_insert(calls, &(struct thread){ sample->pid, sample->tid });
	*call = (struct call){
		.function = function,
		.sp = register_at(sample, store_sp_index),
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

static void take_return(struct kmemleak *state, const struct call *call, u64 value)
{
	pid_t pid = call->object.pid;
	u64 address = call->function->result ? call->result : value;
	bool failed = call->function->result ? (int)value != 0 : !value && call->object.bytes;

	if (failed) {
		if (call->freed_was_known)
			objects_add(state, (struct object_key){ call->freed_address, pid },
				    &call->freed);
		return;
	}
	state->frees += call->freed_address != 0;
	state->unknown_frees += call->freed_address && !call->freed_was_known;
	state->family->nr_unseen += !address && call->object.bytes;
	if (address) {
		state->allocs++;
		objects_add(state, (struct object_key){ address, pid }, &call->object);
	}
}

void malloc_family_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct kmemleak *state = dev->state;
	struct malloc_family *family = state->family;
	const struct site *site = &family->sites.at[sample->event->index];
	struct store_effect effect = {};

	if (site->kind == SITE_RETURN) {
		take_return(state, call_of(family, sample),
			    register_at(sample, arch_return_value.perf_index));
		hash_remove(&family->calls, &(struct thread){ sample->pid, sample->tid });
	} else if (site->kind == SITE_RESULT) {
		store_evaluate(&site->store, sample->registers, &effect);
		call_of(family, sample)->result = effect.data;
	} else if (!site->function->size) {
		take_free(state, sample, argument(sample, site->function->freed));
	} else if (sample->time_ns > state->blind_until_ns) {
		take_entry(dev, site->function, sample);
	}
}

void malloc_family_forget(struct malloc_family *family)
{
	hash_clear(&family->calls);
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
	if (!state->allocs)
		output_hint(dev->output,
			    "no call of malloc was seen; if the command starts another program, "
			    "which has an allocator of its own, launch that one");
}
