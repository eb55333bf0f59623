// SPDX-License-Identifier: GPL-2.0-only
/* Loads bpf/gate.bpf.c, and joins it to a capture's channels. */
#include "bpf/bpf_gate.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <traceevent/event-parse.h>

#include "bpf/bpf_attach.h"
#include "bpf/bpf_counters.h"
#include "bpf/bpf_output.h"
#include "bpf/gate.h"
#include "perf/closer.h"
#include "perf/libperf.h"
#include "gate.skel.h"
#include "event/event.h"
#include "taker/taker.h"

/* Of a kernel stack that is taken on a raw tracepoint, at most this many frames are BPF's own. */
#define MAX_OWN_FRAMES 5

struct bpf_gate {
	const struct target *target;
	struct machine *machine;
	struct channel *channels;
	size_t nr_channels;
	struct bpf_members *members;
	struct bpf_counters *counters;
	struct gate_bpf *skeleton;
	fd_vec links;
	struct hash own_frames; /* from an address to whether it is in BPF's way here */
	VEC(u64) trimmed;
};

DEFINE_CLEANUP(struct bpf_gate *, bpf_gate_free)

#define WAKEUP_RECORD sizeof(struct gate_wakeup), offsetof(struct gate_wakeup, pid)

static const struct {
	const char *event;
	size_t record_bytes, about;
} raw_hooks[] = {
	[GATE_WAKING] = { "sched:sched_waking", WAKEUP_RECORD },
	[GATE_WAKEUP] = { "sched:sched_wakeup", WAKEUP_RECORD },
	[GATE_WAKEUP_NEW] = { "sched:sched_wakeup_new", WAKEUP_RECORD },
	[GATE_SWITCH] = { "sched:sched_switch", sizeof(struct gate_sched_switch),
			  offsetof(struct gate_sched_switch, next_pid) },
};

/* False if a program could not tell where the record ends. */
static bool describe_record(const struct event *event, struct gate_rule *rule)
{
	const struct tep_format_field *about = event->about ?: event->next_task;
	int nr_dynamic = 0;

	*rule = (struct gate_rule){
		.type = event->format->id,
		.fixed_bytes = sizeof(struct gate_header),
		.about = about ? about->offset : 0,
		.only_about = event->only_about,
	};
	for (const struct tep_format_field *field = event->format->format.fields; field;
	     field = field->next) {
		rule->fixed_bytes = MAX(rule->fixed_bytes, field->offset + field->size);
		if (!field->size || field->flags & TEP_FIELD_IS_RELATIVE)
			return false;
		if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
			continue;
		/* A program is not shown what a system call's record copies from user memory. */
		if (nr_dynamic == GATE_MAX_DYNAMIC || event_fires_in_user_mode(event))
			return false;
		rule->dynamic[nr_dynamic++] = field->offset;
	}
	return true;
}

static int raw_hook(const struct event *event, const struct gate_rule *rule)
{
	/* BPF's own frames would count against a depth, and the stack taker has to run first. */
	if (event->stack.max_frames || taker_is_wanted(event))
		return -1;
	for (size_t hook = 0; hook < ARRAY_SIZE(raw_hooks); hook++)
		if (streq(event->full_name, raw_hooks[hook].event) &&
		    rule->fixed_bytes == raw_hooks[hook].record_bytes &&
		    (!rule->about || rule->about == raw_hooks[hook].about))
			return hook;
	return -1;
}

static bool is_context_switch(const struct sampling *sampling)
{
	return sampling->type == PERF_TYPE_SOFTWARE &&
	       sampling->config == PERF_COUNT_SW_CONTEXT_SWITCHES && sampling->switches;
}

static bool filter_runs_here(const struct event *event)
{
	return !event->filter_text ||
	       (event->filter && !event_text_reads_flags(event->filter_text));
}

enum gate_way bpf_gate_way(const struct event *event)
{
	struct gate_rule rule;

	if (event->reads_count || event_is_uprobe(event))
		return GATE_NONE;
	if (event->sampling.counters)
		return event_only_counts(event) ? GATE_COUNTERS : GATE_NONE;
	if (event->probe)
		return GATE_REFUSE;
	/* An event takes one program. */
	if (event->kind == EVENT_SAMPLED && (event->sampling.filter || event->sampling.adopt))
		return GATE_NONE;
	if (event->kind == EVENT_SAMPLED)
		return is_context_switch(&event->sampling) ? GATE_SWITCH_STACKS : GATE_REFUSE;
	/* The program sees no flags and no weight, and the filter has to run in user space. */
	if (event->reads_flags || event->pushed || event->weighted || !filter_runs_here(event) ||
	    !describe_record(event, &rule))
		return GATE_NONE;
	return raw_hook(event, &rule) < 0 ? GATE_TRACEPOINT : GATE_SCHEDULER;
}

static u32 output_of(const struct bpf_gate *gate, const struct channel *channel)
{
	return (channel - gate->channels) * cpus_end(gate->target->cpus);
}

static struct gate_rule rule_of(const struct bpf_gate *gate, const struct channel *channel)
{
	struct gate_rule rule;

	describe_record(channel->event, &rule);
	rule.output = output_of(gate, channel);
	rule.hook = raw_hook(channel->event, &rule);
	return rule;
}

static struct bpf_program *program_of(const struct bpf_gate *gate, const struct channel *channel)
{
	const typeof(gate->skeleton->progs) *programs = &gate->skeleton->progs;
	struct bpf_program *const by_hook[] = {
		[GATE_WAKING] = programs->kscope_gate_waking,
		[GATE_WAKEUP] = programs->kscope_gate_wakeup,
		[GATE_WAKEUP_NEW] = programs->kscope_gate_wakeup_new,
		[GATE_SWITCH] = programs->kscope_gate_switch,
	};

	switch (channel->gate) {
	case GATE_REFUSE:
		return channel->event->probe ? programs->kscope_gate_kprobe :
					       programs->kscope_gate_sample;
	case GATE_TRACEPOINT:
		return programs->kscope_gate_tracepoint;
	case GATE_SCHEDULER:
		return by_hook[rule_of(gate, channel).hook];
	default:
		return programs->kscope_gate_switch;
	}
}

static void configure(struct bpf_gate *gate)
{
	struct gate_bpf *skeleton = gate->skeleton;
	struct gate_setting setting = { .switches = -1, .switch_stacks = -1 };
	struct bpf_program *program;
	size_t nr_raw = 0;

	bpf_object__for_each_program(program, skeleton->obj)
		bpf_program__set_autoload(program, false);
	/* perf delivers the events of one tracepoint from the last to the first. */
	for (size_t i = gate->nr_channels; i--;) {
		struct channel *channel = &gate->channels[i];

		if (channel->gate < GATE_REFUSE)
			continue;
		if (channel->gate == GATE_SCHEDULER && nr_raw == GATE_MAX_RAW)
			channel->gate = GATE_TRACEPOINT;
		if (channel->gate == GATE_SCHEDULER)
			setting.raw[nr_raw++] = rule_of(gate, channel);
		if (channel->gate == GATE_SWITCHES)
			setting.switches = output_of(gate, channel);
		if (channel->gate == GATE_SWITCH_STACKS)
			setting.switch_stacks = output_of(gate, channel);
		bpf_program__set_autoload(program_of(gate, channel), true);
	}
	skeleton->rodata->setting = setting;
	bpf_map__set_max_entries(skeleton->maps.rules, gate->nr_channels);
	bpf_map__set_max_entries(skeleton->maps.outputs,
				 output_of(gate, gate->channels + gate->nr_channels));
}

int bpf_gate_open(const struct target *target, struct machine *machine, struct channel *channels,
		  size_t nr_channels, struct bpf_gate **result, struct error *err)
{
	__cleanup(bpf_gate_freep) struct bpf_gate *gate = NEW(struct bpf_gate);
	int ret;

	*gate = (struct bpf_gate){ target, machine, channels, nr_channels };
	hash_init(&gate->own_frames, sizeof(u64), sizeof(bool));
	ret = bpf_members_get(machine, target, &gate->members, err);
	for (size_t i = 0; !ret && i < nr_channels; i++)
		if (channels[i].gate == GATE_COUNTERS)
			ret = bpf_counters_open(channels[i].event->sampling.counters, target,
						gate->members, &gate->counters, err);
	if (ret)
		return ret;
	gate->skeleton = gate_bpf__open();
	ret = bpf_check_open(gate->skeleton, err);
	if (ret)
		return ret;
	configure(gate);
	ret = bpf_members_share(gate->members, gate->skeleton->maps.members, err) ?:
		      bpf_load_skeleton(gate->skeleton->skeleton,
					"the programs that test for the target", err);
	if (ret)
		return ret;
	*result = TAKE(gate);
	return 0;
}

void bpf_gate_free(struct bpf_gate *gate)
{
	if (!gate)
		return;
	vec_for_each(link, &gate->links)
		closer_take(gate->machine->closer, *link, CLOSE_URGENTLY);
	vec_free(&gate->links);
	gate_bpf__destroy(gate->skeleton);
	bpf_counters_free(gate->counters);
	bpf_members_put(gate->members);
	hash_free(&gate->own_frames);
	vec_free(&gate->trimmed);
	free(gate);
}

void bpf_gate_select(struct channel *channel)
{
	struct perf_event_attr *attr = &channel->attr;

	attr->context_switch = false;
	if (channel->gate <= GATE_REFUSE)
		return;
	bpf_output_select(attr);
	if (channel->gate == GATE_SWITCHES) {
		attr->sample_type = RECORD_SAMPLE_TYPE | PERF_SAMPLE_RAW;
		attr->sample_regs_user = attr->sample_stack_user = 0;
		attr->task = false;
	}
}

int bpf_gate_connect(struct bpf_gate *gate, const struct descriptor *descriptor, struct error *err)
{
	const struct channel *channel = descriptor->channel;
	int fd = libperf_fd(descriptor->evsel, descriptor->cpu_index), ret = 0;

	if (channel->gate == GATE_COUNTERS)
		ret = bpf_counters_connect(gate->counters, descriptor->counters, descriptor->cpu);
	else if (channel->gate != GATE_REFUSE)
		ret = bpf_output_connect(bpf_map__fd(gate->skeleton->maps.outputs),
					 output_of(gate, channel) + descriptor->cpu, fd);
	/* The program that takes its stacks makes the same test. */
	else if (!channel->has_own_program &&
		 ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program_of(gate, channel))))
		ret = -errno;
	return ret ? bpf_refused(err, ret, "put an event behind the test for the target") : 0;
}

static bool relays(const struct channel *channel, int id)
{
	return channel->gate == GATE_TRACEPOINT && channel->event->format->id == id;
}

/* A tracepoint takes a program only once, so that goes through the rules of all its listings. */
static int attach_tracepoint(struct bpf_gate *gate, int id)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_TRACEPOINT,
		.config = id,
		.disabled = true,
	};
	__autoclose int fd = libperf_open_one(&attr, 0, -1, -1, 0);
	LIBBPF_OPTS(bpf_link_create_opts, options);
	int ret = MIN(fd, 0), nr_listings = 0;

	for (u32 i = 0; !ret && i < gate->nr_channels; i++) {
		struct gate_rule rule;

		if (!relays(&gate->channels[i], id))
			continue;
		if (++nr_listings > GATE_MAX_LISTINGS)
			return -E2BIG;
		rule = rule_of(gate, &gate->channels[i]);
		rule.next = options.perf_event.bpf_cookie;
		options.perf_event.bpf_cookie = i;
		ret = bpf_map_update_elem(bpf_map__fd(gate->skeleton->maps.rules), &i, &rule,
					  BPF_ANY);
	}
	ret = ret   ?:
		      bpf_link_create(bpf_program__fd(gate->skeleton->progs.kscope_gate_tracepoint),
				      fd, BPF_PERF_EVENT, &options);
	if (ret >= 0)
		vec_push(&gate->links, ret);
	return MIN(ret, 0);
}

int bpf_gate_start(struct bpf_gate *gate, struct error *err)
{
	__cleanup(hash_free) struct hash attached;
	int ret = 0;

	hash_init(&attached, sizeof(int), 0);
	for (size_t i = 0; !ret && i < gate->nr_channels; i++) {
		const struct channel *channel = &gate->channels[i];

		if (channel->gate != GATE_TRACEPOINT ||
		    hash_find(&attached, &channel->event->format->id))
			continue;
		hash_insert(&attached, &channel->event->format->id);
		ret = attach_tracepoint(gate, channel->event->format->id);
	}
	ret = ret ?: gate_bpf__attach(gate->skeleton);
	if (!ret && gate->counters)
		ret = bpf_counters_start(gate->counters);
	return ret ? bpf_refused(err, ret, "attach the programs that test for the target") : 0;
}

static bool is_own_frame(struct bpf_gate *gate, u64 address)
{
	static const char *const prefixes[] = { "bpf_prog_", "bpf_trace_run", "__bpf_trace_",
						"__traceiter_" };
	bool *known = hash_find(&gate->own_frames, &address), own = false;
	struct kernel_symbol symbol;

	if (known)
		return *known;
	if (kallsyms_find_code(gate->machine->kallsyms, address - 1, &symbol))
		for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
			own |= skip_prefix(symbol.name, prefixes[i]) != NULL;
	return *(bool *)hash_insert(&gate->own_frames, &address) = own;
}

static void drop_own_frames(struct bpf_gate *gate, struct sample_chain *chain)
{
	size_t nr_own = 0;

	if (!chain->nr_addresses || chain->addresses[0] != PERF_CONTEXT_KERNEL)
		return;
	for (size_t i = 1; i <= MAX_OWN_FRAMES && i < chain->nr_addresses &&
			   chain->addresses[i] < PERF_CONTEXT_MAX;
	     i++)
		if (is_own_frame(gate, chain->addresses[i]))
			nr_own = i;
	gate->trimmed.len = 0;
	vec_push(&gate->trimmed, PERF_CONTEXT_KERNEL);
	for (size_t i = 1 + nr_own; i < chain->nr_addresses; i++)
		vec_push(&gate->trimmed, chain->addresses[i]);
	chain->addresses = gate->trimmed.at;
	chain->nr_addresses = gate->trimmed.len;
	chain->max_frames -= nr_own;
}

void bpf_gate_unwrap(struct bpf_gate *gate, const struct channel *channel, struct sample *sample,
		     struct sample_chain *chain)
{
	const struct gate_switch *change = sample->record;

	sample->period = 1;
	sample->lacks_flags = true;
	if (channel->gate == GATE_SWITCHES) {
		sample->kind = change->out ? SAMPLE_SWITCH_OUT : SAMPLE_SWITCH_IN;
		sample->pid = change->pid;
		sample->tid = change->tid;
		sample->record = NULL;
		sample->record_size = 0;
	} else if (sample->chain && channel->gate != GATE_TRACEPOINT) {
		drop_own_frames(gate, chain);
	}
}

u64 bpf_gate_dropped_runs(const struct bpf_gate *gate)
{
	return gate->counters ? bpf_counters_dropped(gate->counters) : 0;
}

u64 bpf_gate_misses(const struct bpf_gate *gate)
{
	return bpf_object_misses(gate->skeleton->obj);
}
