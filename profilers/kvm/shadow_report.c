// SPDX-License-Identifier: GPL-2.0-only
/* The tables of kvmmmu. */
#include <inttypes.h>

#include <kscope/report.h>

#include "shadow.h"

static void generation_columns(struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "pid", "PID", 1));
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "generation", "gen", 1));
}

static void generation_cells(struct report *report, const struct generation_key *key)
{
	report_signed(report, key->pid);
	report_unsigned(report, key->number);
}

static void add_generation(struct report *report, const struct generation_key *key,
			   const struct generation *generation)
{
	const struct generation_counts *counts = &generation->counts;
	bool emptied = generation_is_empty(generation) && counts->zap_page > counts->unknown_zaps;

	generation_cells(report, key);
	report_unsigned(report, counts->get_page);
	report_unsigned(report, counts->created);
	report_unsigned(report, counts->zap_page);
	report_unsigned(report, counts->unknown_zaps);
	report_unsigned(report, counts->set_spte);
	report_unsigned(report, counts->mmio);
	for (unsigned int level = SHADOW_LEVELS; level; level--)
		report_unsigned(report, generation->pages[level - 1]);
	report_text(report, emptied ? "obsoleted" : "active");
}

void shadow_report_generations(const struct shadow *shadow, struct report *report)
{
	static const char *const counts[] = { "get_page",     "created",  "zap_page",
					      "unknown_zaps", "set_spte", "mmio" };
	const struct generation *generation;

	generation_columns(report);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		report_column(report, VALUE_COLUMN(COLUMN_INTEGER, counts[i], counts[i]));
	for (unsigned int level = SHADOW_LEVELS; level; level--) {
		__autofree char *name = xasprintf("level%u_pages", level);
		__autofree char *title = xasprintf("L%u", level);

		report_column(report,
			      VALUE_COLUMN(COLUMN_INTEGER, name, title, .measure = COLUMN_LEVEL));
	}
	report_column(report, VALUE_COLUMN(COLUMN_TEXT, "state", "state"));
	hash_for_each(generation, &shadow->generations)
		add_generation(report, hash_key(&shadow->generations, generation), generation);
}

static bool has_entry(const u64 *bits, unsigned int entry)
{
	return entry < SHADOW_ENTRIES && bits[entry / 64] >> entry % 64 & 1;
}

/* As ranges of gfns in hex: "1,a0-bf". */
static void runs_cell(struct report *report, const struct page_key *key, const u64 *bits)
{
	u64 span = shadow_entry_span(role_level(key->role));
	__cleanup(writer_free) struct writer text = {};

	for (unsigned int entry = 0; entry < SHADOW_ENTRIES; entry++) {
		u64 first = key->gfn + entry * span, last;

		if (!has_entry(bits, entry))
			continue;
		while (has_entry(bits, entry + 1))
			entry++;
		last = key->gfn + (entry + 1) * span - 1;
		writer_printf(&text, "%s%" PRIx64, text.len ? "," : "", first);
		if (last > first)
			writer_printf(&text, "-%" PRIx64, last);
	}
	report_text(report, writer_text(&text));
}

static void add_page(const struct shadow *shadow, struct report *report, const struct page_key *key,
		     const struct page *page)
{
	__cleanup(writer_free) struct writer place = {}, role = {};
	unsigned int level = role_level(key->role);

	writer_printf(&place, "%*sL%u %" PRIx64, SHADOW_LEVELS - level, "", level, key->gfn);
	if (shadow_is_direct(shadow, key))
		writer_printf(&place, "-%" PRIx64, key->gfn + shadow_entry_span(level + 1) - 1);
	role_write(&shadow->roles, key->role | (page->invalid ? shadow->invalid_mask : 0), &role);

	generation_cells(report, &key->generation);
	report_unsigned(report, key->gfn);
	report_unsigned(report, SHADOW_LEVELS - level);
	report_unsigned(report, level);
	report_text(report, writer_text(&place));
	report_text(report, writer_text(&role));
	report_unsigned(report, page->root_count);
	for (enum entry_kind kind = 0; kind < NR_ENTRY_KINDS; kind++)
		runs_cell(report, key, page->entries[kind]);
}

void shadow_report_pages(const struct shadow *shadow, struct report *report)
{
	const struct page *page;

	report_table(report, "pages", NULL);
	generation_columns(report);
	/* By gfn and then by depth, a page comes just before those under it. */
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "gfn", .sort_rank = 2));
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, .sort_rank = 2));
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, .name = "level"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .title = "level and gfns"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "role", "role"));
	report_column(report, LABEL_COLUMN(COLUMN_INTEGER, "root_count", "roots"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "set", "set"));
	report_column(report, LABEL_COLUMN(COLUMN_TEXT, "mmio", "mmio"));
	hash_for_each(page, &shadow->pages)
		add_page(shadow, report, hash_key(&shadow->pages, page), page);
}
