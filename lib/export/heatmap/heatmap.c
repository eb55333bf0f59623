// SPDX-License-Identifier: GPL-2.0-only
#include "export/heatmap/heatmap.h"

#include <kscope/report.h>
#include "export/heatmap/heat_grid.h"
#include "export/outfile.h"

struct heatmap {
	struct outfile *lines, *picture;
	char *title, *unit;
	struct heat_grid grid;
};

int heatmap_open(const char *name, const char *unit, struct heatmap **opened, struct error *err)
{
	__autofree char *lines = xasprintf("%s.lat", name);
	__autofree char *picture = xasprintf("%s.svg", name);
	struct heatmap *heatmap = NEW(struct heatmap);
	int ret;

	heatmap->title = xstrdup(basename(name));
	heatmap->unit = xstrdup(unit);
	ret = outfile_open(lines, OUTFILE_KEEP_OLD, &heatmap->lines, err) ?:
		      outfile_open(picture, OUTFILE_KEEP_OLD, &heatmap->picture, err);
	if (ret)
		heatmap_free(heatmap);
	else
		*opened = heatmap;
	return ret;
}

bool heatmap_replaces(const struct heatmap *heatmap, int fd)
{
	return outfile_replaces(heatmap->lines, fd) || outfile_replaces(heatmap->picture, fd);
}

void heatmap_add(struct heatmap *heatmap, u64 time_ns, s64 value)
{
	struct writer *out = &heatmap->lines->out;

	writer_u64(out, time_ns);
	writer_char(out, ' ');
	writer_s64(out, value);
	writer_char(out, '\n');
	outfile_flush_if_full(heatmap->lines);
	heat_grid_add(&heatmap->grid, time_ns, value);
}

int heatmap_write(struct heatmap *heatmap, string_vec *written, struct error *err)
{
	int ret = outfile_commit(heatmap->lines, written, err);

	heat_grid_draw(&heatmap->grid, heatmap->title, heatmap->unit, &heatmap->picture->out);
	return outfile_commit(heatmap->picture, written, err) ?: ret;
}

void heatmap_free(struct heatmap *heatmap)
{
	if (!heatmap)
		return;
	outfile_free(heatmap->lines);
	outfile_free(heatmap->picture);
	heat_grid_free(&heatmap->grid);
	free(heatmap->title);
	free(heatmap->unit);
	free(heatmap);
}
