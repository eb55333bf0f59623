// SPDX-License-Identifier: GPL-2.0-only
/* How slow are loads or stores, and what serves them? */
#include <inttypes.h>

#include <kscope/sampling.h>

#include "hardware.h"

#define MAX_ROWS 65536
#define MOST_PRECISE 3

struct row_key {
	u64 instance, source;
};

struct row {
	u64 samples, total, min, max;
};

struct ldlat {
	struct hardware hardware;
	s64 period, least_cycles, than_cycles;
	bool per_instance;

	struct hash rows;
	u64 turned_away;
	struct writer symbol, level;
};

#define OPTIONS_LDLAT                                                                          \
	OPTION_INTEGER(struct ldlat, period, "trigger", "N", "Sample one access in this many", \
		       .letter = 'T', .min = 1, .max = INT32_MAX),                             \
		OPTION_INTEGER(struct ldlat, than_cycles, "than", "CYCLES",                    \
			       "Print each sample that took longer", .max = INT32_MAX),        \
		OPTION_FLAG(struct ldlat, per_instance, "perins",                              \
			    "Report each CPU, or each watched thread, apart"),                 \
		OPTIONS_GUESTS

static const struct option_spec load_options[] = {
	OPTION_INTEGER(struct ldlat, least_cycles, "ldlat", "CYCLES",
		       "Look only at loads that take at least this long", .min = 1, .max = 65535),
	OPTIONS_LDLAT,
	{},
};

static const struct option_spec store_options[] = {
	OPTION_INTEGER(struct ldlat, least_cycles, "ldlat", "CYCLES",
		       "Has no effect: the processor has no threshold for stores", .min = 1,
		       .max = 65535),
	OPTIONS_LDLAT,
	{},
};

static int encode_loads(const struct ldlat *state, const struct pmu *pmu, struct encoding *encoding,
			struct encoding *helper, struct error *err)
{
	__autofree char *threshold = xasprintf("ldlat=%" PRId64, state->least_cycles);
	__autoerror struct error absent = {};

	/* From Sapphire Rapids on, a load's data source is right only behind this event. */
	pmu_encode(pmu, "mem-loads-aux", helper, &absent);
	return pmu_encode(pmu, "mem-loads", encoding, err) ?:
		       pmu_encode_terms(pmu, threshold, encoding, err);
}

static int open_core(struct prof_dev *dev, const struct pmu *pmu, bool loads, struct error *err)
{
	const struct ldlat *state = dev->state;
	struct sampling sampling = { .period = state->period, .precision = MOST_PRECISE };
	struct encoding encoding;
	int r = loads ? encode_loads(state, pmu, &encoding, &sampling.helper, err) :
			pmu_encode(pmu, "mem-stores", &encoding, err);

	if (r == -ENOENT)
		error_append(err, "; %s needs Intel's PEBS", dev->monitor->name);
	r = r ?: hardware_set_modes(dev, &sampling, err);
	if (r < 0)
		return r;
	sampling_set_encoding(&sampling, &encoding);
	/* Tried before the data source is asked for, which may take the helper. */
	while (sampling.precision > 1 && sampling_try(&sampling) < 0)
		sampling.precision--;
	sampling.address = sampling.memory = true;
	output_notice(dev->output,
		      "sampling %s: config %#" PRIx64 ", config1 %" PRIu64 ", precision %u%s",
		      pmu->name, sampling.config, sampling.config1, sampling.precision,
		      sampling.helper.config ? ", behind mem-loads-aux" : "");
	return hardware_sample(dev, pmu, &sampling, err);
}

static int ldlat_open(struct prof_dev *dev, bool loads, struct error *err)
{
	__cleanup(pmus_free) pmu_vec cores = {};
	struct ldlat *state = dev->state;
	int r;

	dev->keeps_no_stacks = true;
	dev->picks_events = state->than_cycles;
	hash_init(&state->rows, sizeof(struct row_key), sizeof(struct row));
	dev->profile.event = dev->monitor->name;
	if (dev->machine->stored)
		return sampled_add_stored(dev, dev->monitor->name,
					  loads ? "mem-loads" : "mem-stores", err);
	r = hardware_find_cores(dev, &cores, err);
	vec_for_each(pmu, &cores)
		r = r ?: open_core(dev, pmu, loads, err);
	return r;
}

static int loads_open(struct prof_dev *dev, struct error *err)
{
	return ldlat_open(dev, true, err);
}

static int stores_open(struct prof_dev *dev, struct error *err)
{
	return ldlat_open(dev, false, err);
}

static const char *describe(struct ldlat *state, u64 source, enum data_source_part part)
{
	state->level.len = 0;
	data_source_write(source, part, &state->level);
	return writer_text(&state->level);
}

static void print_access(struct prof_dev *dev, const struct sample *sample)
{
	const struct sample_chain *chain = sample->chain;
	struct ldlat *state = dev->state;
	const struct event_field fields[] = {
		{ "addr", "addr 0x", sample->address, .hex = true },
		{ "physical_addr", " phys 0x", chain->physical_address, .hex = true },
		{ "cycles", " latency ", chain->weight, .after = " cycles" },
		{ "level", " level ", .text = describe(state, chain->data_source, SOURCE_LEVEL) },
		{ "symbol", " ip ", .text = hardware_symbol(dev, sample, &state->symbol) },
		{},
	};

	prof_dev_print_fields(dev, sample, fields);
}

static void ldlat_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct row_key key = { .source = sample->chain->data_source };
	struct ldlat *state = dev->state;
	u64 cycles = sample->chain->weight;
	struct row *row;

	if (dev->output->verbosity > 0 || (state->than_cycles && cycles > (u64)state->than_cycles))
		print_access(dev, sample);
	else if (event_has_stack(sample->event) && !state->than_cycles)
		prof_dev_export_hit(dev, sample);
	if (state->per_instance)
		key.instance = prof_dev_by_thread(dev) ? sample->tid : sample->cpu;
	row = state->rows.len < MAX_ROWS ? hash_insert(&state->rows, &key) :
					   hash_find(&state->rows, &key);
	if (!row) {
		state->turned_away++;
		return;
	}
	row->min = row->samples++ ? MIN(row->min, cycles) : cycles;
	row->max = MAX(row->max, cycles);
	row->total += cycles;
}

static void add_columns(struct prof_dev *dev, struct report *report)
{
	static const char *const parts[NR_SOURCE_PARTS] = { "level", "snoop", "tlb", "lock",
							    "block" };
	const struct ldlat *state = dev->state;

	if (state->per_instance && prof_dev_by_thread(dev))
		report_column(report, KEY_COLUMN(COLUMN_INTEGER, "tid", "[THREAD]", 1));
	else if (state->per_instance)
		report_column(report, KEY_COLUMN(COLUMN_INTEGER, "cpu", "[CPU]", 1));
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, "source", .sort_rank = 2));
	for (enum data_source_part part = 0; part < NR_SOURCE_PARTS; part++)
		report_column(report, LABEL_COLUMN(COLUMN_TEXT, parts[part], parts[part]));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "samples", "samples"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "total_cycles", "total"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "min_cycles", "min"));
	report_column(report, VALUE_COLUMN(COLUMN_HUNDREDTHS, "avg_cycles", "avg"));
	report_column(report, VALUE_COLUMN(COLUMN_INTEGER, "max_cycles", "max"));
}

static void ldlat_report(struct prof_dev *dev, struct report *report)
{
	struct ldlat *state = dev->state;
	const struct row *row;

	add_columns(dev, report);
	hash_for_each(row, &state->rows) {
		const struct row_key *key = hash_key(&state->rows, row);

		if (state->per_instance)
			report_signed(report, key->instance);
		report_unsigned(report, key->source);
		for (enum data_source_part part = 0; part < NR_SOURCE_PARTS; part++)
			report_text(report, describe(state, key->source, part));
		report_unsigned(report, row->samples);
		report_unsigned(report, row->total);
		report_unsigned(report, row->min);
		report_unsigned(report, 100 * row->total / row->samples);
		report_unsigned(report, row->max);
	}
	if (state->turned_away)
		output_gap(dev->output,
			   "%" PRIu64 " samples are in no row, as a report has at most %d; shorten "
			   "-i, or drop --perins",
			   state->turned_away, MAX_ROWS);
	hash_clear(&state->rows);
	state->turned_away = 0;
}

static void ldlat_close(struct prof_dev *dev)
{
	struct ldlat *state = dev->state;

	hash_free(&state->rows);
	writer_free(&state->symbol);
	writer_free(&state->level);
}

static const struct ldlat defaults = { .period = 1000, .least_cycles = 3 };

static const char *const load_examples[] = {
	"ldlat-loads -C 1 --ldlat 30 -i 1000",
	"ldlat-loads -p 812 --than 500 -g",
	NULL,
};

MONITOR(ldlat_loads) = {
	.name = "ldlat-loads",
	.subject = SUBJECT_HARDWARE,
	.summary = "Sample how slow loads are, and what serves them",
	.description = "Has an Intel processor sample loads, and shows their latency in cycles for "
		       "each level of the memory hierarchy. -v prints every sample.",
	.examples = load_examples,
	.needs = NEEDS_COUNTERS,
	.options = load_options,
	.state_size = sizeof(struct ldlat),
	.defaults = &defaults,
	.open = loads_open,
	.sample = ldlat_sample,
	.print = print_access,
	.report = ldlat_report,
	.close = ldlat_close,
};

static const char *const store_examples[] = {
	"ldlat-stores -C 1 -i 1000",
	NULL,
};

MONITOR(ldlat_stores) = {
	.name = "ldlat-stores",
	.subject = SUBJECT_HARDWARE,
	.summary = "Sample how slow stores are, and where they go",
	.description = "Has an Intel processor sample stores, and shows whether they hit the cache "
		       "and, where the processor tells, their latency. -v prints every sample.",
	.examples = store_examples,
	.needs = NEEDS_COUNTERS,
	.options = store_options,
	.state_size = sizeof(struct ldlat),
	.defaults = &defaults,
	.open = stores_open,
	.sample = ldlat_sample,
	.print = print_access,
	.report = ldlat_report,
	.close = ldlat_close,
};
