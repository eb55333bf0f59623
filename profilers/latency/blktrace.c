// SPDX-License-Identifier: GPL-2.0-only
/* Which stage of a disk request is slow? A request goes by its first sector. */
#include <inttypes.h>

#include "latency.h"

/* Of the kernel's own device numbers. */
#define MINOR_BITS 20

/* The tags. A row's kind is the stage that it starts from, times NR_STAGES, plus the one it ends at. */
enum { GETRQ, INSERT, ISSUE, COMPLETE, NR_STAGES };

static const char *const stages[NR_STAGES] = { "getrq", "insert", "issue", "complete" };

static const struct {
	const char *event;
	int stage;
	struct pair_steps_text steps;
} steps[] = {
	{ "block:block_getrq", GETRQ, { "sector", .start_if = "1" } },
	{ "block:block_rq_insert", INSERT, { "sector", "1", "_tag < 1", "1", "1" } },
	{ "block:block_rq_issue", ISSUE, { "sector", "1", "_tag < 2", "1", "2" } },
	{ "block:block_rq_complete", COMPLETE, { "sector", "1", "_tag == 2" } },
	/* These end a stage that will not be completed: the request joins another, */
	{ "block:block_rq_merge", .steps = { "sector", "1" } },
	/* comes to start at an earlier sector, */
	{ "block:block_bio_frontmerge", .steps = { "sector + nr_sector", "1" } },
	/* or is handed back by a busy driver. */
	{ "block:block_rq_requeue", .steps = { "sector", "1" } },
};

struct blktrace {
	struct latency latency;
	const char *device;
};

static const struct option_spec options[] = {
	OPTION_STRING(struct blktrace, device, "device", "DEVICE",
		      "The disk or partition, such as /dev/sda", .letter = 'd'),
	LATENCY_OPTIONS,
	{},
};

static void kind_columns(struct prof_dev *dev, struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_INTEGER, .sort_rank = 2));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "start", "start"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, .title = "=>"));
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "end", "end"));
}

static void kind_cells(struct prof_dev *dev, struct report *report, u64 kind)
{
	report_unsigned(report, kind);
	report_text(report, stages[kind / NR_STAGES]);
	report_text(report, "=>");
	report_text(report, stages[kind % NR_STAGES]);
}

static void write_start(struct prof_dev *dev, s64 tag, struct writer *out)
{
	writer_string(out, stages[tag]);
}

static void write_kind(struct prof_dev *dev, u64 kind, struct writer *out)
{
	writer_printf(out, "%s-%s", stages[kind / NR_STAGES], stages[kind % NR_STAGES]);
}

static const struct latency_class class = {
	.keys = PAIR_BY_VALUE,
	.mean = true,
	.kind_columns = kind_columns,
	.kind_cells = kind_cells,
	.write_start = write_start,
	.write_kind = write_kind,
};

/* Flushes and commands to the device have no sectors to go by. */
static char *filter_for(const struct disk_range *range)
{
	__autofree char *disk = xasprintf("dev == %u && nr_sector != 0", range->dev);

	if (!range->end_sector)
		return TAKE(disk);
	return xasprintf("%s && sector >= %" PRIu64 " && sector < %" PRIu64, disk,
			 range->first_sector, range->end_sector);
}

static int add_events(struct prof_dev *dev, const struct disk_range *range, struct error *err)
{
	__autofree char *filter = filter_for(range);
	const char *const needed[] = { steps[ISSUE].event, steps[COMPLETE].event, NULL };
	int r = latency_require_events(dev, needed, err);

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(steps); i++) {
		__autofree char *kind = xasprintf("_tag * %d + %d", NR_STAGES, steps[i].stage);
		struct event *event;

		if (!latency_can_have(dev, steps[i].event)) {
			output_gap(dev->output,
				   "%s lacks %s, so some stages may be missing or too long",
				   stored_path(dev->machine->stored), steps[i].event);
			continue;
		}
		r = prof_dev_add_tracepoint(dev, steps[i].event, filter, &event, err);
		if (r == 0)
			r = latency_add_rule(dev, event,
					     &(struct latency_rule){ steps[i].steps, kind }, NULL,
					     err);
	}
	return r;
}

struct lookup {
	const char *device;
	struct error *err;
	int result;
};

/* Three numbers, and the name that led to them. */
static bool read_disk(void *arg, u64 id, struct writer *answer)
{
	struct lookup *lookup = arg;
	struct disk_range range;

	lookup->result = disk_resolve(lookup->device, &range, lookup->err);
	if (lookup->result == 0)
		writer_printf(answer, "%u %" PRIu64 " %" PRIu64 " %s", range.dev,
			      range.first_sector, range.end_sector, lookup->device);
	return lookup->result == 0;
}

/* "8:0", or "8,0" as the events print it. */
static bool parse_numbers(const char *device, struct disk_range *range)
{
	char *comma, *end;
	unsigned long major = strtoul(device, &comma, 10), minor;

	if (comma == device || !*comma || !strchr(":,", *comma))
		return false;
	minor = strtoul(comma + 1, &end, 10);
	*range = (struct disk_range){ major << MINOR_BITS | minor };
	return end > comma + 1 && !*end && !(major >> (32 - MINOR_BITS)) && !(minor >> MINOR_BITS);
}

static const char *without_directory(const char *device)
{
	return skip_prefix(device, "/dev/") ?: device;
}

static int find_disk(struct prof_dev *dev, const char *device, struct disk_range *range,
		     struct error *err)
{
	static const struct fact fact = { "disk", .lasting = true, .bytes = read_disk };
	struct lookup lookup = { device, err };
	const char *answer;
	char *at;

	if (!device && !dev->machine->stored)
		return error_usage(err,
				   "blktrace needs a disk, as in -d /dev/sda; lsblk lists them");
	if (device && dev->machine->stored && parse_numbers(device, range))
		return 0;
	answer = facts_bytes(dev->machine->facts, &fact, &lookup, 0, NULL);
	if (lookup.result < 0)
		return lookup.result;
	if (answer) {
		range->dev = strtoul(answer, &at, 10);
		range->first_sector = strtoull(at, &at, 10);
		range->end_sector = strtoull(at, &at, 10);
		if (!device ||
		    streq(without_directory(at + (*at == ' ')), without_directory(device)))
			return 0;
	}
	return error_usage(
		err,
		"%s does not say which disk %s; give its numbers as the events have them, as in -d 8:0",
		dev->options->input, device ? "has that name" : "to look at");
}

static int blktrace_open(struct prof_dev *dev, struct error *err)
{
	struct blktrace *blktrace = dev->state;
	struct disk_range range = {};
	int r;

	if (dev->options->engine == ENGINE_AUTO)
		dev->plan->needs_samples =
			"a completion that interrupts a BPF program would be lost";
	if (dev->target->kind != TARGET_CPUS || dev->options->target.cpus)
		return error_usage(err, "blktrace watches the whole machine, since any task on any "
					"CPU may move a request on; use --duration to end the run");
	r = find_disk(dev, blktrace->device, &range, err);
	if (r == 0)
		r = latency_open(dev, &class, err);
	blktrace->latency.key_name = "sector";
	return r < 0 ? r : add_events(dev, &range, err);
}

static const char *const examples[] = {
	"blktrace -d /dev/vda -i 1000 --than 20ms",
	"blktrace -d /dev/nvme0n1p2 --hist --duration 10s",
	NULL,
};

MONITOR(blktrace) = {
	.name = "blktrace",
	.subject = SUBJECT_LATENCY,
	.summary = "Time the stages of a disk's requests",
	.description = "Follows each request of a disk or partition: allocated (getrq), queued "
		       "(insert), given to the driver (issue) and done (complete).",
	.examples = examples,
	.flags = LATENCY_FLAGS,
	.options = options,
	.state_size = sizeof(struct blktrace),
	.open = blktrace_open,
	.report = latency_report,
	.statistics = latency_statistics,
	.close = latency_close,
};
