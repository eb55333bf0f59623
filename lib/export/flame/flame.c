// SPDX-License-Identifier: GPL-2.0-only
/*
 * The flame graph. Frames that are wide enough to see are drawn here, in percentages of the window.
 * The whole tree follows as data, from which flame.js redraws them on a zoom or a search.
 */
#include <inttypes.h>

#include "export/formats.h"
#include "export/flame/svg.h"

/* flame.js lays frames out with the same figures. */
#define HEADER_HEIGHT 84
#define ROW_HEIGHT 18
#define FOOTER_HEIGHT 12
#define LEAST_DRAWN_SHARE 0.0005
#define LEAST_LABELLED_SHARE 0.012

#define NR_SHADES 4
/* Beyond this many, the narrowest are left out, and count as their callers' own. */
#define MAX_FRAMES 200000

EMBED_TEXT(flame_style, "lib/export/flame/flame.css");
EMBED_TEXT(flame_script, "lib/export/flame/flame.js");

static const char *const kind_names[NR_LABEL_KINDS] = {
	[LABEL_OTHER] = "other",     [LABEL_USER] = "user",	[LABEL_KERNEL] = "kernel",
	[LABEL_INLINED] = "inlined", [LABEL_SCRIPT] = "script", [LABEL_OFF_CPU] = "off-CPU",
};

struct box {
	struct label label;
	u32 level;
	u64 start, weight, off_cpu_weight;
};

struct flame {
	const struct profile *profile;
	struct paths *paths;
	struct outfile *file;
	struct writer *out;
	VEC(struct box) boxes; /* each before its callees; the first is the root */
	u64 total;
	u64 least_weight; /* of a box that is kept */
	bool pruned;
};

static int compare_boxes(const void *left, const void *right)
{
	const struct box *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->level, b->level);
}

static void keep_box(struct flame *f, const struct box *box)
{
	if (box->weight < f->least_weight) {
		f->pruned = true;
		return;
	}
	vec_push(&f->boxes, *box);
	while (f->boxes.len > MAX_FRAMES) {
		size_t kept = 0;

		f->pruned = true;
		f->least_weight += f->least_weight / 2 + 1;
		vec_for_each(other, &f->boxes)
			if (other->weight >= f->least_weight)
				f->boxes.at[kept++] = *other;
		f->boxes.len = kept;
	}
}

/* A box is open while the sorted paths pass through it, and hands its sums on as it closes. */
static void find_boxes(struct flame *f)
{
	struct box root = { { names_add(&f->paths->names, "all"), LABEL_OTHER } };
	__autovec VEC(struct box) open = {};

	vec_push(&open, root);
	vec_for_each(path, &f->paths->all) {
		bool last = path == vec_last(&f->paths->all);
		u32 shared = last ? 0 : paths_shared(f->paths, path, path + 1);

		while (open.len <= path->depth)
			vec_push(&open, (struct box){ path_label(f->paths, path, open.len - 1),
						      open.len, f->total });
		f->total += path->weight;
		vec_last(&open)->weight += path->weight;
		vec_last(&open)->off_cpu_weight += path->off_cpu_weight;
		while (open.len > shared + 1) {
			const struct box *closed = &open.at[--open.len];

			vec_last(&open)->weight += closed->weight;
			vec_last(&open)->off_cpu_weight += closed->off_cpu_weight;
			keep_box(f, closed);
		}
	}
	keep_box(f, &open.at[0]);
	vec_sort(&f->boxes, compare_boxes);
}

static double share_of(const struct flame *f, u64 weight)
{
	return f->total ? (double)weight / f->total : 0;
}

static enum label_kind colour_of(const struct box *box)
{
	return box->off_cpu_weight > box->weight / 2 ? LABEL_OFF_CPU : box->label.kind;
}

/* By name, so that a function looks the same wherever it is. */
static unsigned int shade_of(const struct flame *f, const struct box *box)
{
	unsigned int sum = 0;

	for (const char *c = label_text(f->paths, box->label); *c; c++)
		sum = sum * 31 + (u8)*c;
	return sum / 7 % NR_SHADES;
}

static const char *unit_name(const struct flame *f)
{
	static const char *const names[] = {
		[PROFILE_EVENTS] = "events", [PROFILE_SAMPLED_NS] = "samples", [PROFILE_NS] = "ns",
		[PROFILE_BYTES] = "bytes",   [PROFILE_COUNTED] = "events",
	};

	return names[f->profile->spec.unit];
}

static u64 period_ns(const struct flame *f)
{
	return f->profile->spec.unit == PROFILE_SAMPLED_NS ? f->profile->spec.period_ns : 0;
}

static void write_weight(const struct flame *f, u64 weight)
{
	if (f->profile->spec.unit == PROFILE_NS) {
		write_duration(f->out, weight);
		return;
	}
	write_grouped(f->out, weight);
	writer_printf(f->out, " %.*s", (int)strlen(unit_name(f)) - (weight == 1), unit_name(f));
	if (period_ns(f)) {
		writer_string(f->out, ", ");
		write_duration(f->out, (double)weight * period_ns(f));
	}
}

/* An inner <svg> clips the name to its box, whatever the window's width. */
static void draw_box(const struct flame *f, const struct box *box)
{
	const char *name = label_text(f->paths, box->label);
	double share = share_of(f, box->weight);

	writer_printf(
		f->out,
		"<svg x=\"%.3f%%\" y=\"%u\" width=\"%.3f%%\" height=\"%d\" class=\"k%d s%u\"><title>",
		100 * share_of(f, box->start), HEADER_HEIGHT + box->level * ROW_HEIGHT, 100 * share,
		ROW_HEIGHT - 1, colour_of(box), shade_of(f, box));
	write_xml(f->out, name);
	writer_string(f->out, " (");
	write_weight(f, box->weight);
	writer_printf(f->out, ", %.2f%%)</title><rect width=\"100%%\" height=\"100%%\"/>",
		      100 * share);
	if (share >= LEAST_LABELLED_SHARE) {
		writer_string(f->out, "<text x=\"4\" y=\"13\">");
		write_xml(f->out, name);
		writer_string(f->out, "</text>");
	}
	writer_string(f->out, "</svg>\n");
	outfile_flush_if_full(f->file);
}

static bool is_drawn(const struct flame *f, const struct box *box)
{
	return share_of(f, box->weight) >= LEAST_DRAWN_SHARE;
}

static void draw_legend(const struct flame *f)
{
	bool used[NR_LABEL_KINDS] = {};
	size_t x = 0;

	vec_for_each(box, &f->boxes)
		used[colour_of(box)] = true;
	for (int kind = LABEL_USER; kind < NR_LABEL_KINDS; kind++) {
		if (!used[kind])
			continue;
		writer_printf(
			f->out,
			"<g class=\"k%d s1\"><rect x=\"%zu\" y=\"61\" width=\"12\" height=\"12\" "
			"rx=\"2\"/><text x=\"%zu\" y=\"71\">%s</text></g>\n",
			kind, x, x + 17, kind_names[kind]);
		x += 34 + 7 * strlen(kind_names[kind]);
	}
}

static void draw_header(const struct flame *f)
{
	const struct profile_spec *spec = &f->profile->spec;

	writer_printf(f->out,
		      "<g id=\"header\"><rect width=\"100%%\" height=\"%d\" fill=\"#fff\"/>\n"
		      "<svg x=\"1%%\" width=\"98%%\"><text id=\"title\" y=\"26\">",
		      HEADER_HEIGHT - 2);
	write_xml_raw(f->out, spec->title);
	writer_string(f->out, "</text>\n<text id=\"summary\" y=\"47\">");
	write_xml_raw(f->out, spec->event);
	writer_string(f->out, spec->event[0] ? " · " : "");
	write_weight(f, f->total);
	if (f->boxes.at[0].off_cpu_weight)
		writer_printf(f->out, " · %.1f%% off-CPU",
			      100 * share_of(f, f->boxes.at[0].off_cpu_weight));
	if (f->pruned) {
		writer_string(f->out, " · frames under ");
		write_weight(f, f->least_weight);
		writer_string(f->out, " are left out");
	}
	writer_string(f->out, "</text>\n");
	draw_legend(f);
	writer_string(f->out, "</svg></g>\n");
}

/* Only the names that the boxes use, since those of pruned ones may be most. */
static void write_data(const struct flame *f)
{
	__cleanup(writer_free) struct writer json = {};
	__cleanup(names_free) struct names names;

	names_init(&names);
	writer_printf(f->out,
		      "<metadata id=\"data\">{\"unit\":\"%s\",\"period\":%" PRIu64
		      ",\"pruned\":%d,\"kinds\":[",
		      unit_name(f), period_ns(f), f->pruned);
	for (int kind = 0; kind < NR_LABEL_KINDS; kind++)
		writer_printf(f->out, "%s\"%s\"", kind ? "," : "", kind_names[kind]);
	writer_string(f->out, "],\"frames\":[");
	vec_for_each(box, &f->boxes) {
		u64 row[] = { names_add(&names, label_text(f->paths, box->label)),
			      box->label.kind,
			      shade_of(f, box),
			      box->level,
			      box->start,
			      box->weight,
			      box->off_cpu_weight };

		writer_string(f->out, box > f->boxes.at ? ",\n" : "\n");
		for (size_t i = 0; i < ARRAY_SIZE(row); i++) {
			writer_char(f->out, i ? ',' : '[');
			writer_u64(f->out, row[i]);
		}
		writer_char(f->out, ']');
		outfile_flush_if_full(f->file);
	}
	writer_string(f->out, "],\n\"names\":");
	names_write_json(&names, &json);
	write_xml(f->out, writer_text(&json));
	writer_string(f->out, "}</metadata>\n");
}

void flame_write_paths(const struct profile *profile, struct paths *paths, struct outfile *file)
{
	struct flame f = { profile, paths, file, &file->out };
	__autofree char *size = NULL;
	u32 nr_rows = 0;

	paths_sort(paths);
	find_boxes(&f);
	vec_for_each(box, &f.boxes)
		if (is_drawn(&f, box))
			nr_rows = MAX(nr_rows, box->level + 1);
	size = xasprintf("width=\"1200\" height=\"%u\"",
			 HEADER_HEIGHT + nr_rows * ROW_HEIGHT + FOOTER_HEIGHT);

	svg_begin(f.out, size, profile->spec.title, flame_style);
	writer_string(f.out, "<svg id=\"frames\" x=\"1%\" width=\"98%\">\n");
	vec_for_each(box, &f.boxes)
		if (is_drawn(&f, box))
			draw_box(&f, box);
	writer_string(f.out, "</svg>\n");
	draw_header(&f);
	if (f.total) {
		write_data(&f);
		writer_printf(f.out, "<script><![CDATA[\n%s]]></script>\n", flame_script);
	}
	writer_string(f.out, "</svg>\n");
	vec_free(&f.boxes);
}

void flame_write(const struct profile *profile, struct outfile *file)
{
	__cleanup(paths_free) struct paths paths;

	paths_init(&paths, PATHS_PICTURE);
	paths_add(&paths, profile, NULL);
	flame_write_paths(profile, &paths, file);
}
