// SPDX-License-Identifier: GPL-2.0-only
/* Stacks as text: folded onto one line each, or a frame to a line. */
#include "export/formats.h"

static void write_folded(struct writer *out, const struct paths *paths, const struct path *path)
{
	for (u32 level = 0; level < path->depth; level++) {
		writer_string(out, label_text(paths, path_label(paths, path, level)));
		writer_char(out, level + 1 < path->depth ? ';' : ' ');
	}
	writer_u64(out, path->weight);
	writer_char(out, '\n');
}

static void write_unfolded(struct writer *out, const struct paths *paths, const struct path *path)
{
	for (u32 level = path->depth; level--;) {
		writer_string(out, label_text(paths, path_label(paths, path, level)));
		writer_char(out, '\n');
	}
	writer_u64(out, path->weight);
	writer_string(out, "\n\n");
}

void folded_write_paths(struct paths *paths, struct outfile *file)
{
	paths_sort(paths);
	vec_for_each(path, &paths->all) {
		if (paths->style == PATHS_OFFSETS)
			write_unfolded(&file->out, paths, path);
		else
			write_folded(&file->out, paths, path);
		outfile_flush_if_full(file);
	}
}

void folded_write(const struct profile *profile, struct outfile *file)
{
	__cleanup(paths_free) struct paths paths;

	paths_init(&paths, PATHS_FOLDED);
	paths_add(&paths, profile, NULL);
	folded_write_paths(&paths, file);
}
