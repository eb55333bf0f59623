// SPDX-License-Identifier: GPL-2.0-only
/* From perf's attributes and names to stored events. */
#include "source/perf_data/perf_data.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include <kscope/sampling.h>

#define DESCRIPTORS_MAX (1 << 22)
#define NAME_MAX_BYTES 255

void perf_data_gap(struct perf_data *file, const char *format, ...)
{
	__cleanup(writer_free) struct writer text = {};
	va_list args;

	writer_printf(&text, "%s ", file->input->stored.path);
	va_start(args, format);
	writer_vprintf(&text, format, args);
	va_end(args);
	file->input->sink.gap(file->input->sink.arg, writer_text(&text));
}

/* A big-endian compiler fills each byte of a bit field from the top. */
static void swap_flags(u8 *flags)
{
	for (size_t i = 0; i < sizeof(u64); i++) {
		u8 reversed = 0;

		for (int bit = 0; bit < 8; bit++)
			reversed |= (flags[i] >> bit & 1) << (7 - bit);
		flags[i] = reversed;
	}
}

/* The members that are used here. */
static void swap_attr(struct perf_event_attr *attr)
{
	__u64 *words[] = { &attr->config,	    &attr->sample_period,
			   &attr->sample_type,	    &attr->read_format,
			   &attr->config1,	    &attr->config2,
			   &attr->sample_regs_user, &attr->branch_sample_type,
			   &attr->sample_regs_intr };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		*words[i] = bswap_64(*words[i]);
	attr->type = bswap_32(attr->type);
	attr->sample_stack_user = bswap_32(attr->sample_stack_user);
	attr->clockid = (s32)bswap_32(attr->clockid);
	attr->sample_max_stack = bswap_16(attr->sample_max_stack);
	swap_flags((u8 *)attr + offsetof(struct perf_event_attr, read_format) + sizeof(u64));
}

int perf_events_add(struct perf_data *file, struct bytes attr, struct bytes ids, struct error *err)
{
	struct file_event event = {};

	if (bytes_left(&attr) < PERF_ATTR_SIZE_VER0)
		return input_damaged(err, "the attributes of an event are too short");
	/* One is kept for the switches. */
	if (file->events.len == EVENTS_MAX - 1 ||
	    file->descriptors.len + bytes_left(&ids) / sizeof(u64) > DESCRIPTORS_MAX)
		return input_damaged(err, "it is over the limit of %d events, or of %d descriptors",
				     EVENTS_MAX - 1, DESCRIPTORS_MAX);
	memcpy(&event.attr, attr.at, MIN(bytes_left(&attr), sizeof(event.attr)));
	if (file->swapped)
		swap_attr(&event.attr);
	if (!file->descriptors.len)
		vec_push(&file->descriptors, { .cpu = -1 });
	while (bytes_left(&ids) >= sizeof(u64)) {
		u64 id = bytes_u64(&ids);

		if (id)
			*(u32 *)hash_insert(&file->descriptor_by_id, &id) = file->descriptors.len;
		vec_push(&file->descriptors, { file->events.len, -1 });
	}
	vec_push(&file->events, event);
	file->cached_id = file->cached_descriptor = 0;
	return 0;
}

u32 perf_events_find(struct perf_data *file, u64 id)
{
	if (id != file->cached_id) {
		const u32 *found = hash_find(&file->descriptor_by_id, &id);

		file->cached_id = id;
		file->cached_descriptor = found ? *found : 0;
	}
	return file->cached_descriptor;
}

void perf_events_name(struct file_event *event, const char *name)
{
	if (*name && !event->name)
		event->name = xstrndup(name, NAME_MAX_BYTES);
}

/* For a file that lacks the names. */
static char *make_name(const struct perf_event_attr *attr)
{
	static const char *const hardware[] = {
		"cycles",
		"instructions",
		"cache-references",
		"cache-misses",
		"branches",
		"branch-misses",
		"bus-cycles",
		"stalled-cycles-frontend",
		"stalled-cycles-backend",
		"ref-cycles",
	};
	static const char *const software[] = {
		"cpu-clock",	    "task-clock",	"page-faults",
		"context-switches", "cpu-migrations",	"minor-faults",
		"major-faults",	    "alignment-faults", "emulation-faults",
	};
	/* On a hybrid processor, the upper half is the type of the core's PMU. */
	u32 low = attr->config, pmu = attr->config >> 32;

	if (attr->type == PERF_TYPE_HARDWARE && low < ARRAY_SIZE(hardware))
		return pmu ? xasprintf("cpu_%u/%s/", pmu, hardware[low]) : xstrdup(hardware[low]);
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(software))
		return xstrdup(software[attr->config]);
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return xasprintf("tracepoint-%" PRIu64, (u64)attr->config);
	return xasprintf("type-%u-0x%" PRIx64, attr->type, (u64)attr->config);
}

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	while (*prefixes && !skip_prefix(name, *prefixes))
		prefixes++;
	return *prefixes;
}

static bool takes_samples(const struct file_event *event)
{
	static const char *const tracers[] = { "intel_pt/", "intel_bts/", "cs_etm/",
					       "arm_spe",   "hisi_ptt",	  NULL };

	return !(event->attr.type == PERF_TYPE_SOFTWARE &&
		 event->attr.config == PERF_COUNT_SW_DUMMY) &&
	       !starts_with_any(event->name, tracers);
}

/* "cpu_core/cycles/u" is "cycles/u" on one kind of core. */
static const char *without_core(const char *name)
{
	static const char *const cores[] = { "cpu_", "armv8_", "armv9_", "apple_", NULL };

	return starts_with_any(name, cores) && strchr(name, '/') ? strchr(name, '/') + 1 : name;
}

/* Without modifiers and terms: "cycles" for "cycles:u" and "cycles/period=9/". */
static size_t plain_len(const struct file_event *event, const char *name)
{
	bool has_colon = event->attr.type == PERF_TYPE_TRACEPOINT ||
			 event->attr.type == PERF_TYPE_BREAKPOINT;
	bool is_generic = event->attr.type < PERF_TYPE_RAW || name != event->name;

	return has_colon || (!is_generic && strchr(name, '/')) || skip_prefix(name, "cpu/") ?
		       strlen(name) :
	       strcspn(name, ":/") ?:
				     strlen(name);
}

/* Events add up if they share it, so only the cores of one hybrid processor may. */
static char *counter_name(const struct perf_data *file, const struct file_event *event)
{
	const char *name = without_core(event->name);
	size_t len = plain_len(event, name);

	vec_for_each(other, &file->events) {
		const char *theirs = without_core(other->name);

		if (other != event && plain_len(other, theirs) == len &&
		    !memcmp(name, theirs, len) &&
		    (!streq(name, theirs) || name == event->name || theirs == other->name))
			return xstrdup(name == event->name || !streq(name, theirs) ? name :
										     event->name);
	}
	return xstrndup(name, len);
}

static bool is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

static struct sampling describe_sampling(const struct perf_event_attr *attr)
{
	return (struct sampling){
		.type = attr->type,
		.config = attr->config,
		.config1 = attr->config1,
		.config2 = attr->config2,
		.frequency_hz = attr->freq ? MIN(attr->sample_freq, NSEC_PER_SEC) : 0,
		.period = attr->freq ? 0 : attr->sample_period,
		.exclude_user = attr->exclude_user,
		.exclude_kernel = attr->exclude_kernel,
		.address = attr->sample_type & PERF_SAMPLE_ADDR,
		.memory = attr->sample_type & PERF_SAMPLE_DATA_SRC &&
			  attr->sample_type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT),
	};
}

static struct stack_request describe_stack(struct perf_data *file, struct file_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool has_chain = attr->sample_type & PERF_SAMPLE_CALLCHAIN;
	bool has_copy = attr->sample_type & PERF_SAMPLE_STACK_USER &&
			attr->sample_type & PERF_SAMPLE_REGS_USER;

	event->unwinds =
		has_copy && file->native &&
		(attr->sample_regs_user & unwind_register_mask()) == unwind_register_mask();
	if (has_copy && !event->unwinds)
		perf_data_gap(file, "has copies of user stacks, which are skipped: %s",
			      file->native ? "some registers were not recorded" :
					     "only a kscope of its architecture can unwind them");
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		perf_data_gap(file, "has branch stacks (LBR), which are skipped");
	if (attr->sample_type & PERF_SAMPLE_AUX)
		perf_data_gap(file, "has hardware traces in its samples, which are skipped");
	return (struct stack_request){
		.kernel = has_chain && !attr->exclude_callchain_kernel && !attr->exclude_kernel,
		.user = event->unwinds				   ? UNWIND_DWARF :
			has_chain && !attr->exclude_callchain_user ? UNWIND_FP :
								     UNWIND_NONE,
		.copy_bytes = event->unwinds ? attr->sample_stack_user : 0,
	};
}

/* In a group that only its leader samples, the others have counts and no fields. */
static bool has_fields(const struct file_event *event)
{
	return event->format && event->attr.sample_type & PERF_SAMPLE_RAW &&
	       event->attr.sample_period;
}

static void store_tracepoint(struct perf_data *file, struct file_event *event)
{
	struct stored_event *stored = event->stored;

	stored->kind = EVENT_TRACEPOINT;
	stored->name = xstrdup(event->tracepoint);
	stored->format = TAKE(event->format);
	if (event->attr.freq || event->attr.sample_period > 1)
		perf_data_gap(file, "has only a sample of the hits of %s; record it with -c 1",
			      stored->name);
	if (stored_find(&file->input->stored, stored->name) != stored)
		perf_data_gap(file, "has %s more than once, and profilers take only one of them",
			      stored->name);
}

static bool ids_tell_cpus(const struct perf_data *file)
{
	return file->events.at[0].attr.sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID) &&
	       vec_last(&file->descriptors)->cpu >= 0;
}

static void store(struct perf_data *file, struct file_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct stored_event *stored = event->stored = stored_add_event(&file->input->stored);

	if (has_fields(event)) {
		store_tracepoint(file, event);
	} else {
		stored->kind = EVENT_SAMPLED;
		stored->name = xstrdup(event->name);
		stored->counter = counter_name(file, event);
	}
	stored->source = xstrdup(stored->name);
	stored->index = stored->number;
	stored->sampling = describe_sampling(attr);
	stored->stack = describe_stack(file, event);
	if (file->native && attr->sample_type & PERF_SAMPLE_REGS_INTR)
		stored->registers = attr->sample_regs_intr;
	event->period = stored->sampling.period ?: 1;
	if (is_clock(attr) && stored->sampling.frequency_hz)
		event->period = NSEC_PER_SEC / stored->sampling.frequency_hz;
	file->input->lacks_cpus |= !(attr->sample_type & PERF_SAMPLE_CPU) && !ids_tell_cpus(file);
	file->input->has_cgroups |= !!(attr->sample_type & PERF_SAMPLE_CGROUP);
}

/* As `record` asks for them. */
static void store_switches(struct perf_data *file)
{
	struct stored_event *stored = file->switches = stored_add_event(&file->input->stored);

	stored->name = xstrdup("switch");
	stored->source = xstrdup("switch");
	stored->kind = EVENT_SAMPLED;
	stored->sampling = (struct sampling){ .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
					      .period = 1,
					      .switches = true };
	vec_for_each(event, &file->events) {
		if (event->attr.type != PERF_TYPE_SOFTWARE ||
		    event->attr.config != PERF_COUNT_SW_CONTEXT_SWITCHES || !event->stored ||
		    event->stored->sampling.period != 1)
			continue;
		stored->stack = event->stored->stack;
		event->has_sleep_stacks = true;
		break;
	}
}

static void name_events(struct perf_data *file)
{
	vec_for_each(event, &file->events) {
		unsigned int twins = 0;

		if (!event->name)
			event->name = event->tracepoint ? xstrdup(event->tracepoint) :
							  make_name(&event->attr);
		for (const struct file_event *other = file->events.at; other < event; other++)
			twins += streq(other->name, event->name);
		if (twins) {
			__autofree char *shared = event->name;

			event->name = xasprintf("%s#%td", shared, event - file->events.at + 1);
		}
	}
}

void perf_events_store(struct perf_data *file)
{
	const char *arch = about_find(&file->input->stored.about, "machine");
	const struct perf_event_attr *first = &file->events.at[0].attr;
	struct utsname here = {};
	bool switches = false;

	uname(&here);
	file->native = !file->swapped && (!arch || streq(arch, here.machine));
	file->input->clock->monotonic = first->use_clockid && first->clockid == CLOCK_MONOTONIC;
	if (file->events.len > 1 &&
	    !(first->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		perf_data_gap(
			file,
			"does not say which event each sample is of; all count for the first");
	name_events(file);
	vec_for_each(event, &file->events) {
		switches |= event->attr.context_switch;
		if (takes_samples(event))
			store(file, event);
	}
	if (switches)
		store_switches(file);
}

void perf_events_free(struct perf_data *file)
{
	vec_for_each(event, &file->events) {
		free(event->name);
		free(event->tracepoint);
		free(event->format);
		vec_free(&event->swapped_fields);
	}
	vec_free(&file->events);
	vec_free(&file->descriptors);
	hash_free(&file->descriptor_by_id);
}
