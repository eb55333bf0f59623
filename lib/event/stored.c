// SPDX-License-Identifier: GPL-2.0-only
#include "event/stored.h"

#include <kscope/memory.h>
#include "perf/counters.h"

#define MAX_LISTED 12

void stored_free(struct stored *stored)
{
	vec_for_each(each, &stored->events) {
		struct stored_event *event = *each;

		free(event->name);
		free(event->source);
		free(event->counter);
		free(event->format);
		free(event->filter);
		free(event->cpus);
		vec_free(&event->bounds.dynamic);
		free(event);
	}
	vec_free(&stored->events);
	string_vec_free(&stored->about);
	free(TAKE(stored->strings));
	free(TAKE(stored->path));
}

struct stored_event *stored_add_event(struct stored *stored)
{
	struct stored_event *event;

	if (stored->events.len == EVENTS_MAX)
		return NULL;
	event = NEW(struct stored_event);
	event->number = stored->events.len;
	vec_push(&stored->events, event);
	return event;
}

struct stored_event *stored_find(const struct stored *stored, const char *name)
{
	vec_for_each(event, &stored->events)
		if (streq((*event)->name, name))
			return *event;
	return NULL;
}

struct stored_event *stored_find_tagged(const struct stored *stored, u64 tag)
{
	vec_for_each(event, &stored->events)
		if ((*event)->tag == tag && (*event)->format)
			return *event;
	return NULL;
}

const char *about_find(const string_vec *lines, const char *key)
{
	const char *value = NULL;

	vec_for_each(line, lines) {
		const char *rest = skip_prefix(*line, key);

		value = (rest ? skip_prefix(rest, ": ") : NULL) ?: value;
	}
	return value;
}

int stored_lacks(const struct stored *stored, const char *name, struct error *err)
{
	size_t listed = 0;

	error_set(err, STATUS_USAGE, "%s lacks %s", stored->path, name);
	vec_for_each(event, &stored->events)
		if (stored_find(stored, (*event)->name) == *event && listed++ < MAX_LISTED)
			error_append(err, "%s%s", listed == 1 ? "; it has " : ", ",
				     stored_label(*event));
	if (listed > MAX_LISTED)
		error_append(err, " and %zu more", listed - MAX_LISTED);
	error_append(err, "\nkscope --input %s says which profilers it can feed", stored->path);
	return -ENOENT;
}

static bool has_string_at(const struct sample *sample, size_t offset)
{
	return sample->record_size > offset &&
	       memchr((const char *)sample->record + offset, '\0', sample->record_size - offset);
}

static bool side_band_is_whole(const struct sample *sample)
{
	const struct text_poke_record *poke = sample->record;
	size_t poke_bytes = offsetof(struct text_poke_record, bytes);

	switch (sample->event->sampling.side_band) {
	case PERF_RECORD_KSYMBOL:
		return has_string_at(sample, offsetof(struct ksymbol_record, name));
	case PERF_RECORD_CGROUP:
		return has_string_at(sample, offsetof(struct cgroup_record, path));
	case PERF_RECORD_BPF_EVENT:
		return sample->record_size >= sizeof(struct bpf_event_record);
	case PERF_RECORD_TEXT_POKE:
		return sample->record_size >= poke_bytes &&
		       sample->record_size >= poke_bytes + poke->old_len + poke->new_len;
	default:
		return true;
	}
}

bool stored_hit_is_whole(struct sample *sample)
{
	static const struct sample_chain empty;
	const struct event *event = sample->event;
	const struct sampling *sampling = &event->sampling;
	const struct sample_chain *chain = sample->chain ?: &empty;

	if (sampling->address || sampling->memory)
		sample->chain = chain;
	if (sampling->counters && !(chain->reading && chain->reading->nr_members))
		return false;
	return chain->cpu_mode <= PERF_RECORD_MISC_CPUMODE_MASK &&
	       (sample->registers || !event->registers) && side_band_is_whole(sample);
}

const char *stored_path(const struct stored *stored)
{
	return stored->path;
}
