// SPDX-License-Identifier: GPL-2.0-only
#include "export/paths.h"

#include <inttypes.h>

#include "export/profile.h"

void paths_init(struct paths *paths, enum path_style style)
{
	*paths = (struct paths){ .style = style };
	names_init(&paths->names);
	hash_init(&paths->frame_labels, sizeof(u32), sizeof(struct label));
}

void paths_free(struct paths *paths)
{
	vec_free(&paths->all);
	vec_free(&paths->labels);
	names_free(&paths->names);
	hash_free(&paths->frame_labels);
}

static struct label take_label(struct paths *paths, enum label_kind kind)
{
	struct writer *scratch = &paths->names.scratch;

	for (size_t i = 0; paths->style == PATHS_FOLDED && i < scratch->len; i++)
		if (scratch->buf[i] == ';')
			scratch->buf[i] = ':';
	return (struct label){ names_take_escaped(&paths->names),
			       paths->style == PATHS_PICTURE ? kind : LABEL_OTHER };
}

static enum label_kind kind_of(const struct frame *frame)
{
	switch (frame->kind) {
	case FRAME_KERNEL:
		return LABEL_KERNEL;
	case FRAME_USER:
		return frame->inlined ? LABEL_INLINED : LABEL_USER;
	case FRAME_SCRIPT:
		return LABEL_SCRIPT;
	default:
		return LABEL_OTHER;
	}
}

static struct label frame_label(struct paths *paths, const struct frame *frame)
{
	struct label *label = hash_find(&paths->frame_labels, &frame->id);
	bool is_code = frame->kind == FRAME_KERNEL || frame->kind == FRAME_USER;

	if (label)
		return *label;
	write_frame_name(&paths->names.scratch, frame);
	if (paths->style == PATHS_OFFSETS && is_code)
		writer_printf(&paths->names.scratch, "+0x%" PRIx64,
			      frame->symbol ? frame->symbol_offset :
					      frame_place(frame).module_address);
	label = hash_insert(&paths->frame_labels, &frame->id);
	*label = take_label(paths, kind_of(frame));
	return *label;
}

static void push_time(struct paths *paths, const char *text)
{
	vec_push(&paths->labels, (struct label){ names_add(&paths->names, text), LABEL_OTHER });
}

void paths_add(struct paths *paths, const struct profile *profile, const struct interval_end *ended)
{
	__autovec frame_vec frames = {};
	const struct tally *tally;

	hash_for_each(tally, &profile->tallies) {
		const struct tally_key *key = hash_key(&profile->tallies, tally);
		struct path path = { .first = paths->labels.len };

		path.weight = profile_weight(profile, tally->total) -
			      (ended ? profile_weight(profile, tally->reported) : 0);
		if (!path.weight)
			continue;
		if (ended) {
			push_time(paths, ended->date);
			push_time(paths, ended->time);
		}
		write_thread_name(&paths->names.scratch, &profile->threads.at[key->thread].key);
		vec_push(&paths->labels, take_label(paths, LABEL_OTHER));
		profile_frames(profile, key->stack, &frames);
		for (size_t i = frames.len; i--;)
			vec_push(&paths->labels, frame_label(paths, frames.at[i]));
		path.depth = paths->labels.len - path.first;
		path.off_cpu_weight = key->off_cpu ? path.weight : 0;
		vec_push(&paths->all, path);
	}
}

u32 paths_shared(const struct paths *paths, const struct path *a, const struct path *b)
{
	const struct label *x = &paths->labels.at[a->first], *y = &paths->labels.at[b->first];
	u32 level = 0, depth = MIN(a->depth, b->depth);

	while (level < depth && memcmp(&x[level], &y[level], sizeof(*x)) == 0)
		level++;
	return level;
}

/* Compares two different names as if each ended in its own last character. */
static int compare_ended(const char *a, char a_end, const char *b, char b_end)
{
	for (; *a && *a == *b; a++)
		b++;
	return COMPARE((u8)(*a ?: a_end), (u8)(*b ?: b_end));
}

static int compare_paths(const void *left, const void *right, void *context)
{
	const struct path *a = left, *b = right;
	const struct paths *paths = context;
	u32 level = paths_shared(paths, a, b);
	/* Folded lines sort as text, where "f.cold" comes between "f" and "f;g". */
	char separator = paths->style == PATHS_FOLDED ? ';' : '\0';
	struct label x, y;

	if (level == a->depth || level == b->depth)
		return COMPARE(a->depth, b->depth);
	x = path_label(paths, a, level);
	y = path_label(paths, b, level);
	if (x.name == y.name)
		return x.kind - y.kind;
	return compare_ended(label_text(paths, x), level + 1 < a->depth ? separator : '\0',
			     label_text(paths, y), level + 1 < b->depth ? separator : '\0');
}

void paths_sort(struct paths *paths)
{
	struct path *kept = paths->all.at;

	if (!paths->all.len)
		return;
	qsort_r(paths->all.at, paths->all.len, sizeof(*kept), compare_paths, paths);
	for (struct path *path = kept + 1; path <= vec_last(&paths->all); path++) {
		if (compare_paths(kept, path, paths)) {
			*++kept = *path;
		} else {
			kept->weight += path->weight;
			kept->off_cpu_weight += path->off_cpu_weight;
		}
	}
	paths->all.len = kept + 1 - paths->all.at;
}
