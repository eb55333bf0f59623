// SPDX-License-Identifier: GPL-2.0-only
/* pprof's format. Concatenated messages merge, so each entry is packed as a Profile of its own. */
#include "export/formats.h"
#include "export/profile.h"
#include "pprof.pb-c.h"

struct mapping_key {
	const struct module *module;
	u64 start, end;
};

struct pprof {
	const struct profile *profile;
	struct outfile *file;
	struct names strings;
	struct hash mapping_ids;	    /* struct mapping_key to u64 */
	struct hash function_ids;	    /* the strings of its name and file to u64 */
	struct hash location_ids;	    /* the ids of its first and last frames to u64 */
	VEC(const struct frame *) mappings; /* a frame in each, by id */
	VEC(u64) locations;		    /* of the sample at hand */
};

static void emit(struct pprof *p, const Pprof__Profile *part)
{
	struct writer *out = &p->file->out;
	char *at = writer_reserve(out, pprof__profile__get_packed_size(part));

	writer_commit(out, at + pprof__profile__pack(part, (u8 *)at));
	outfile_flush_if_full(p->file);
}

#define EMIT_ONE(p, field, entry)                            \
	do {                                                 \
		Pprof__Profile part_ = PPROF__PROFILE__INIT; \
		typeof(entry) entry_ = (entry);              \
                                                             \
		part_.n_##field = 1;                         \
		part_.field = &entry_;                       \
		emit(p, &part_);                             \
	} while (0)

/* pprof prints strings as they are, so they are escaped here. */
static u32 string_of(struct pprof *p, const char *text)
{
	writer_string(&p->strings.scratch, text ?: "");
	return names_take_escaped(&p->strings);
}

static u64 mapping_of(struct pprof *p, const struct frame *frame)
{
	struct mapping_key key = { frame->module, frame->mapping.start, frame->mapping.end };
	u64 *id;

	if (!frame->module)
		return 0;
	id = hash_insert(&p->mapping_ids, &key);
	if (!*id) {
		vec_push(&p->mappings, frame);
		*id = p->mappings.len;
	}
	return *id;
}

static u64 function_of(struct pprof *p, const struct frame *frame)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	u64 *id;

	write_frame_name(&p->strings.scratch, frame);
	function.name = names_take_escaped(&p->strings);
	function.filename = string_of(p, frame->file);
	id = hash_insert(&p->function_ids, (u32[]){ function.name, function.filename });
	if (!*id) {
		function.id = *id = p->function_ids.len;
		EMIT_ONE(p, function, &function);
	}
	return *id;
}

/* @frames share an address: each is inlined into the next. */
static u64 location_of(struct pprof *p, const struct frame **frames, size_t count)
{
	u64 *id = hash_insert(&p->location_ids, (u32[]){ frames[0]->id, frames[count - 1]->id });
	Pprof__Location location = PPROF__LOCATION__INIT;
	__autofree Pprof__Line **pointers = NULL;
	__autofree Pprof__Line *lines = NULL;

	if (*id)
		return *id;
	lines = xcalloc(count, sizeof(*lines));
	pointers = xcalloc(count, sizeof(*pointers));
	for (size_t i = 0; i < count; i++) {
		pointers[i] = &lines[i];
		pprof__line__init(&lines[i]);
		lines[i].function_id = function_of(p, frames[i]);
		lines[i].line = frames[i]->line;
	}
	location.id = *id = p->location_ids.len;
	location.mapping_id = mapping_of(p, frames[0]);
	location.address = frame_place(frames[0]).address;
	location.n_line = count;
	location.line = pointers;
	EMIT_ONE(p, location, &location);
	return *id;
}

static void find_locations(struct pprof *p, const frame_vec *frames)
{
	p->locations.len = 0;
	for (size_t first = 0, last = 0; last < frames->len; last++) {
		if (frames->at[last]->inlined && last + 1 < frames->len)
			continue;
		vec_push(&p->locations, location_of(p, &frames->at[first], last + 1 - first));
		first = last + 1;
	}
}

static size_t nr_value_types(const struct profile *profile)
{
	if (profile->spec.unit == PROFILE_EVENTS)
		return 1;
	return profile->spec.unit == PROFILE_SAMPLED_NS && profile->has_off_cpu ? 3 : 2;
}

static void add_label(struct pprof *p, Pprof__Sample *sample, const char *key, u32 str, s64 num)
{
	Pprof__Label *label = sample->label[sample->n_label++];

	pprof__label__init(label);
	label->key = names_add(&p->strings, key);
	label->str = str;
	label->num = num;
}

static void emit_sample(struct pprof *p, const struct tally_key *key, struct amount amount)
{
	const struct thread_key *thread = &p->profile->threads.at[key->thread].key;
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	s64 values[3] = { amount.count };
	Pprof__Label labels[4];

	sample.n_value = nr_value_types(p->profile);
	sample.value = values;
	values[sample.n_value == 3 && key->off_cpu ? 2 : 1] = amount.value;
	sample.n_location_id = p->locations.len;
	sample.location_id = p->locations.at;

	sample.label = (Pprof__Label *[]){ &labels[0], &labels[1], &labels[2], &labels[3] };
	write_thread_name(&p->strings.scratch, thread);
	add_label(p, &sample, "comm", names_take_escaped(&p->strings), 0);
	if (thread->pid != MERGED_PID) {
		add_label(p, &sample, "pid", 0, thread->pid);
		add_label(p, &sample, "tid", 0, thread->tid);
	}
	if (key->off_cpu)
		add_label(p, &sample, "off-cpu", string_of(p, "true"), 0);
	EMIT_ONE(p, sample, &sample);
}

static void emit_mapping(struct pprof *p, size_t index)
{
	const struct frame *frame = p->mappings.at[index];
	struct mapping range = frame_place(frame).mapping;
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.id = index + 1;
	mapping.memory_start = range.start;
	mapping.memory_limit = range.end;
	mapping.file_offset = range.file_offset;
	mapping.filename = string_of(p, module_path(frame->module));
	write_build_id(&p->strings.scratch, frame->module);
	mapping.build_id = names_take_raw(&p->strings);
	/* Tells pprof not to look for the file. */
	mapping.has_functions = true;
	EMIT_ONE(p, mapping, &mapping);
}

static bool is_program(const struct module *module)
{
	return module_kind(module) == MODULE_FILE && !strstr(basename(module_path(module)), ".so");
}

/* pprof takes the first for the main program. */
static void emit_mappings(struct pprof *p)
{
	for (int programs = 1; programs >= 0; programs--)
		for (size_t i = 0; i < p->mappings.len; i++)
			if (is_program(p->mappings.at[i]->module) == programs)
				emit_mapping(p, i);
}

static Pprof__ValueType value_type(struct pprof *p, const char *name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = string_of(p, name);
	type.unit = string_of(p, unit);
	return type;
}

static void emit_header(struct pprof *p)
{
	static const char *const measures[][2] = {
		[PROFILE_EVENTS] = { "samples", "count" },
		[PROFILE_SAMPLED_NS] = { "cpu", "nanoseconds" },
		[PROFILE_NS] = { "time", "nanoseconds" },
		[PROFILE_BYTES] = { "space", "bytes" },
		[PROFILE_COUNTED] = { NULL, "count" },
	};
	const struct profile_spec *spec = &p->profile->spec;
	Pprof__Profile header = PPROF__PROFILE__INIT;
	s64 comments[] = { string_of(p, spec->title), string_of(p, spec->event) };
	Pprof__ValueType types[] = {
		value_type(p, "samples", "count"),
		value_type(p, measures[spec->unit][0] ?: spec->event, measures[spec->unit][1]),
		value_type(p, "off-cpu", "nanoseconds"),
	};

	header.n_sample_type = nr_value_types(p->profile);
	header.sample_type = (Pprof__ValueType *[]){ &types[0], &types[1], &types[2] };
	header.default_sample_type = types[1].type;
	header.period_type = &types[1];
	header.period = spec->unit == PROFILE_SAMPLED_NS ? spec->period_ns : 1;
	header.time_nanos = spec->start_wall_ns;
	header.duration_nanos = p->profile->end_ns - spec->start_ns;
	header.n_comment = ARRAY_SIZE(comments);
	header.comment = comments;
	emit(p, &header);
}

void pprof_write(const struct profile *profile, struct outfile *file)
{
	struct pprof p = { profile, file };
	__autovec frame_vec frames = {};
	const struct tally *tally;

	names_init(&p.strings);
	names_add(&p.strings, "");
	hash_init(&p.mapping_ids, sizeof(struct mapping_key), sizeof(u64));
	hash_init(&p.function_ids, 2 * sizeof(u32), sizeof(u64));
	hash_init(&p.location_ids, 2 * sizeof(u32), sizeof(u64));

	emit_header(&p);
	hash_for_each(tally, &profile->tallies) {
		const struct tally_key *key = hash_key(&profile->tallies, tally);

		profile_frames(profile, key->stack, &frames);
		find_locations(&p, &frames);
		emit_sample(&p, key, tally->total);
	}
	emit_mappings(&p);
	vec_for_each(string, &p.strings.strings)
		EMIT_ONE(&p, string_table, *string);

	names_free(&p.strings);
	hash_free(&p.mapping_ids);
	hash_free(&p.function_ids);
	hash_free(&p.location_ids);
	vec_free(&p.mappings);
	vec_free(&p.locations);
}

void profile_write_pprof(struct profile *profile, u64 end_ns, struct writer *out)
{
	__cleanup(outfile_freep) struct outfile *file = outfile_for_text(out);
	__cleanup(string_vec_free) string_vec no_paths = {};
	__autoerror struct error ignored = {};

	file->flags = OUTFILE_GZIP;
	profile->end_ns = MAX(profile->end_ns, end_ns);
	pprof_write(profile, file);
	outfile_commit(file, &no_paths, &ignored);
}
