// SPDX-License-Identifier: GPL-2.0-only
/* From the symbols of an allocator to its probes. */
#include "allocators.h"

#include <event-parse.h>
#include <inttypes.h>

#define MAX_FUNCTION_BYTES 8192
/* A digit for its kind, then the name of its function, or the numbers of its result_place. */
#define SITE_FACT "heap-site"

static const struct heap_function functions[] = {
	{ "malloc", .size = 1 },
	{ "calloc", .size = 2, .count = 1 },
	{ "realloc", .size = 2, .freed = 1 },
	{ "aligned_alloc", .size = 2 },
	{ "memalign", .size = 2 },
	{ "posix_memalign", .size = 3, .result = 1 },
	{ "valloc", .size = 1 },
	{ "pvalloc", .size = 1 },
	{ "free", .freed = 1 },
	{ "cfree", .freed = 1 },
	{ "free_sized", .freed = 1 },
	{ "free_aligned_sized", .freed = 1 },
	/* jemalloc */
	{ "mallocx", .size = 1 },
	{ "rallocx", .size = 2, .freed = 1 },
	{ "xallocx", .size = 2, .freed = 1, .in_place = true },
	{ "dallocx", .freed = 1 },
	{ "sdallocx", .freed = 1 },
	/* tcmalloc */
	{ "malloc_skip_new_handler", .size = 1 },
};

static const struct heap_function operator_new = { "new", .size = 1, .throws = true };
static const struct heap_function operator_delete = { "delete", .freed = 1 };

/* @name without the prefix of tcmalloc, or that of jemalloc in Redis or in Rust. */
static const char *plain_name(const char *name)
{
	return skip_prefix(name, "tc_")		   ?:
		       skip_prefix(name, "je_")	   ?:
		       skip_prefix(name, "_rjem_") ?:
						     name;
}

/* A full symbol table may give "malloc@@GLIBC_2.2.5". */
static bool is_named(const char *name, const char *wanted)
{
	const char *rest = skip_prefix(name, wanted);

	return rest && (!*rest || *rest == '@');
}

/* Not the placement forms, whose further arguments are the program's own. */
static bool is_operator(const char *name, const char *single, const char *array)
{
	static const char *const arguments[] = {
		"",
		"m",
		"RKSt9nothrow_t",
		"St11align_val_t",
		"mSt11align_val_t",
		"St11align_val_tRKSt9nothrow_t",
	};
	const char *rest = skip_prefix(name, single) ?: skip_prefix(name, array);

	for (size_t i = 0; rest && i < ARRAY_SIZE(arguments); i++)
		if (is_named(rest, arguments[i]))
			return true;
	return false;
}

static const struct heap_function *function_named(const char *name)
{
	/* Not a part such as tc_new.cold. */
	bool whole = !strchr(name, '.');

	if (is_operator(name, "_Znwm", "_Znam") || (whole && skip_prefix(name, "tc_new")))
		return &operator_new;
	if (is_operator(name, "_ZdlPv", "_ZdaPv") || (whole && skip_prefix(name, "tc_delete")))
		return &operator_delete;
	name = plain_name(name);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		if (is_named(name, functions[i].name))
			return &functions[i];
	return NULL;
}

/* libstdc++ is none: its operator new calls malloc(). */
bool file_is_allocator(const struct code_file *file)
{
	bool has_malloc = false, has_free = false;

	vec_for_each(symbol, &file->symbols) {
		has_malloc |= is_named(plain_name(symbol->name), "malloc");
		has_free |= is_named(plain_name(symbol->name), "free");
	}
	return has_malloc && has_free;
}

/* The probes of one file, while they are being found. */
struct probing {
	struct prof_dev *dev;
	struct allocators *allocators;
	struct code_file *file;
	struct probe_sites sites[NR_SITE_KINDS];
	VEC(struct probed {
		u64 address;
		enum site_kind kind;
	}) entries;		  /* many names share their code */
	result_place_vec returns; /* and many functions their returns */
};

static void write_place(const struct result_place *place, struct writer *out)
{
	writer_printf(out, " %u %u", place->tested, place->condition.truth);
	for (size_t i = 0; i < JUMP_NR_MASKS; i++)
		writer_printf(out, " %" PRId64, (s64)place->condition.masks[i]);
	for (size_t i = 0; i < ARRAY_SIZE(place->endings); i++) {
		const struct call_ending *ending = &place->endings[i];

		writer_printf(out, " %d %u %" PRId64 " %u %" PRId64, ending->returns,
			      ending->result.perf_index, ending->result.addend,
			      ending->sp.perf_index, ending->sp.addend);
	}
}

static s64 take_number(const char **text)
{
	return strtoll(*text, (char **)text, 10);
}

/* Returns whether @mask has it. */
static bool take_register(const char **text, u64 mask, u8 *perf_index)
{
	*perf_index = take_number(text);
	return *perf_index < 64 && mask >> *perf_index & 1;
}

/* False if it needs a register that @mask lacks. Older recordings have only return instructions. */
static bool read_place(const char *text, u64 mask, struct result_place *place)
{
	bool sampled;

	*place = result_place_of_return(0);
	if (!*text)
		return true;
	sampled = take_register(&text, mask, &place->tested);
	place->condition.truth = take_number(&text);
	for (size_t i = 0; i < JUMP_NR_MASKS; i++)
		place->condition.masks[i] = take_number(&text);
	for (size_t i = 0; i < ARRAY_SIZE(place->endings); i++) {
		struct call_ending *ending = &place->endings[i];

		ending->returns = take_number(&text);
		sampled &= take_register(&text, mask, &ending->result.perf_index);
		ending->result.addend = take_number(&text);
		sampled &= take_register(&text, mask, &ending->sp.perf_index);
		ending->sp.addend = take_number(&text);
	}
	return sampled;
}

static void add_site(struct probing *probing, u64 file_offset, struct site site)
{
	struct probe_site *place = probe_sites_at(&probing->sites[site.kind], 0, file_offset);
	__cleanup(writer_free) struct writer saved = {};

	if (place->operands.len)
		return;
	vec_push(&place->operands, xasprintf("\\%zu", probing->allocators->sites.len));
	writer_printf(&saved, "%d%s", site.kind, site.function ? site.function->name : "");
	if (site.kind == SITE_RETURN)
		write_place(&site.place, &saved);
	facts_save(probing->dev->machine->facts, SITE_FACT, probing->allocators->sites.len,
		   saved.buf, saved.len);
	vec_push(&probing->allocators->sites, site);
}

/* How far into the function its arguments are read. */
static u64 entry_offset(struct probing *probing, const struct code_symbol *symbol,
			const struct function *start, const struct heap_function *function)
{
	struct function located = { .name = (char *)symbol->name,
				    .file = probing->file,
				    .address = symbol->address };
	__autoerror struct error ignored = {};
	u64 cheap = 0;

	/* With frame pointers, the kernel adds the caller only at what looks like an entry. */
	if (!function->size || probing->dev->options->callchain.user.method != UNWIND_FP)
		cheap = function_cheap_entry(&probing->allocators->files, start,
					     MAX(function->size, function->freed));
	if (cheap || function_locate(&located, symbol, &ignored))
		return cheap;
	return located.address - symbol->address;
}

/*
 * posix_memalign() leaves its result in memory, which no sample carries. So the instructions that
 * might put it there are probed, and a hit that writes to the caller's pointer gives the value.
 */
static void add_stores(struct probing *probing, const struct code_symbol *symbol, u64 file_offset)
{
	__autovec store_vec stores = {};
	u8 code[MAX_FUNCTION_BYTES];
	size_t len = elf_read_address(probing->file->file, symbol->address, code,
				      MIN(symbol->size, sizeof(code)));

	store_find_results(probing->allocators->decoder, code, len, &stores);
	vec_for_each(store, &stores)
		add_site(probing, file_offset + store->offset,
			 (struct site){ SITE_RESULT, NULL, *store });
}

static void add_function(struct probing *probing, const struct code_symbol *symbol,
			 const struct heap_function *function)
{
	enum site_kind kind = function->size ? SITE_ALLOC : SITE_FREE;
	struct function start = { .file = probing->file,
				  .address = symbol->address,
				  .head = symbol->address,
				  .is_start = true };

	vec_for_each(entry, &probing->entries)
		if (entry->address == symbol->address && entry->kind == kind)
			return;
	vec_push(&probing->entries, { symbol->address, kind });
	if (!elf_code_offset(probing->file->file, symbol->address, &start.file_offset))
		return;
	add_site(probing, start.file_offset + entry_offset(probing, symbol, &start, function),
		 (struct site){ kind, function });
	/* A call that returns unseen is counted, and reported as a gap. */
	if (kind == SITE_ALLOC)
		function_find_results(&probing->allocators->files, &start, !function->result,
				      &probing->returns);
	if (function->result && probing->allocators->decoder)
		add_stores(probing, symbol, start.file_offset);
}

/* No more than are read, since the kernel copies them one by one at each hit. */
static u64 registers_of(enum site_kind kind)
{
	size_t nr_arguments = kind == SITE_ALLOC ? HEAP_MAX_ARGUMENTS : kind == SITE_FREE;
	u64 mask = UINT64_C(1) << store_sp_index;

	if (kind == SITE_RESULT || kind == SITE_RETURN)
		return store_register_mask;
	for (size_t i = 0; i < nr_arguments; i++)
		mask |= UINT64_C(1) << arch_arguments[i].perf_index;
	return mask;
}

static u64 tag_of(enum site_kind kind)
{
	return fact_id("kmemleak") + kind;
}

static int set_up_event(struct prof_dev *dev, struct allocators *allocators, enum site_kind kind,
			struct event *event, struct error *err)
{
	u64 at_return = UINT64_C(1) << store_sp_index | UINT64_C(1) << arch_return_value.perf_index;

	/* Older recordings have no more than that. */
	if (kind != SITE_RETURN || event->registers != at_return)
		event_sample_registers(event, registers_of(kind));
	if (kind == SITE_RETURN)
		allocators->return_registers = event->registers;
	if (kind == SITE_ALLOC)
		kmemleak_tune_stack(dev, event);
	else
		event_drop_stack(event);
	return event_find_fields(event, err, "site", &allocators->site_field, NULL);
}

static int add_event(struct probing *probing, enum site_kind kind, event_vec *events,
		     struct error *err)
{
	static const char *const names[] = { "malloc", "free", "return", "result" };
	static const char *const abouts[] = { "calls of malloc, calloc, new and the like",
					      "calls of free, delete and the like",
					      "returns from those that allocate",
					      "stores of what posix_memalign allocates" };
	struct probe_request request = { names[kind], code_file_fd(probing->file),
					 probing->sites[kind], tag_of(kind), abouts[kind] };
	struct event *event;
	int r;

	probing->sites[kind] = (struct probe_sites){};
	vec_push(&request.sites.fields, { xstrdup("site"), sizeof(u32) });
	r = prof_dev_add_probe(probing->dev, &request, &event, err) ?:
		    set_up_event(probing->dev, probing->allocators, kind, event, err);
	if (r == 0)
		vec_push(events, event);
	return r;
}

int allocator_add_probes(struct prof_dev *dev, struct allocators *allocators,
			 struct allocator *allocator, struct error *err)
{
	struct code_file *file = allocator->file;
	struct probing probing = { dev, allocators, file };
	int r = 0;

	if (!code_file_is_64_bit(file))
		return error_usage(
			err,
			"%s is 32-bit code, whose arguments cannot be read; build it for 64 bits",
			file->path);
	output_notice(dev->output, "tracing the allocator in %s", file->path);
	/* Following the code may add symbols. */
	for (size_t i = 0; i < file->symbols.len; i++) {
		struct code_symbol symbol = file->symbols.at[i];
		const struct heap_function *function = function_named(symbol.name);

		if (function && !symbol.indirect)
			add_function(&probing, &symbol, function);
	}
	vec_for_each(place, &probing.returns)
		add_site(&probing, place->file_offset,
			 (struct site){ SITE_RETURN, .place = *place });
	vec_free(&probing.returns);
	vec_free(&probing.entries);
	for (enum site_kind kind = 0; kind < NR_SITE_KINDS; kind++) {
		if (r == 0 && probing.sites[kind].sites.len)
			r = add_event(&probing, kind, &allocator->events, err);
		probe_sites_free(&probing.sites[kind]);
	}
	if (r < 0)
		error_prefix(err, "cannot trace the allocator in %s", file->path);
	return r;
}

int allocators_load(struct prof_dev *dev, struct allocators *allocators, struct error *err)
{
	int r = 0;

	for (enum site_kind kind = 0; r == 0 && kind < NR_SITE_KINDS; kind++) {
		struct event *event;

		r = prof_dev_add_tagged(dev, tag_of(kind), &event, err);
		if (r == 0 && event)
			r = set_up_event(dev, allocators, kind, event, err);
	}
	if (r == 0 && !dev->events.len)
		return stored_lacks(dev->machine->stored, "the probes of malloc", err);
	return r;
}

static const struct heap_function *saved_function(const char *name)
{
	return streq(name, operator_new.name)	 ? &operator_new :
	       streq(name, operator_delete.name) ? &operator_delete :
						   function_named(name);
}

bool allocators_load_site(struct prof_dev *dev, struct allocators *allocators,
			  const struct sample *sample)
{
	const struct tep_format_field *field = allocators->site_field;
	const struct site *site;
	u64 index;

	if (!sample->registers || (u32)(field->offset + field->size) > sample->record_size)
		return false;
	index = sample_number(sample, field);
	while (allocators->sites.len <= index) {
		const char *saved =
			facts_saved(dev->machine->facts, SITE_FACT, allocators->sites.len, NULL);
		struct site loaded;

		if (!saved || *saved < '0' || *saved >= '0' + NR_SITE_KINDS)
			return false;
		loaded = (struct site){ *saved - '0', saved_function(saved + 1) };
		if (loaded.kind == SITE_RETURN &&
		    !read_place(saved + 1, allocators->return_registers, &loaded.place))
			return false;
		vec_push(&allocators->sites, loaded);
	}
	site = &allocators->sites.at[index];
	return sample->event->tag == tag_of(site->kind) &&
	       (site->kind > SITE_FREE || site->function);
}
