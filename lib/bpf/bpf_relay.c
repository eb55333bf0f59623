// SPDX-License-Identifier: GPL-2.0-only
/* Loads bpf/relay.bpf.c, and defines one probe with all the places in each file. */
#include "bpf/bpf_relay.h"

#include <bpf/bpf.h>
#include <sys/stat.h>

#include "bpf/bpf_attach.h"
#include "bpf/bpf_output.h"
#include "arch/call.h"
#include "probe/fetch.h"
#include "probe/probe_definition.h"
#include "probe/probe_predefined.h"
#include "probe/probe_private.h"
#include "taker/taker.h"
#include "relay.skel.h"
#include "probe/probe_sites.h"
#include "event/event.h"

/* The common fields, and the address of the hit. */
#define HEAD_BYTES 16

struct relayed_event {
	struct bpf_relay *relay;
	struct event *event;
};

struct place {
	u32 event;
	struct probe_site site; /* its operands are borrowed */
	int fd;
	struct stat status;
	bool defined;
};

struct bpf_relay {
	struct relay_bpf *skeleton;
	VEC(struct relayed_event) events;
	VEC(struct place) places;
	placer_vec placers;
	bool *connected; /* by slot of the map of outputs */
	bool reads_memory;
};

DEFINE_CLEANUP(struct bpf_relay *, bpf_relay_free)

bool bpf_relay_is_needed(const event_vec *events)
{
	vec_for_each(event, events)
		if ((*event)->probe && !probe_sites_suit_tracefs(&(*event)->probe->sites))
			return true;
	return false;
}

void bpf_relay_select(struct perf_event_attr *attr)
{
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_BPF_OUTPUT;
	attr->config1 = attr->config2 = 0;
}

static int connect_output(void *owner, int fd, int cpu)
{
	const struct relayed_event *relayed = owner;
	struct bpf_relay *relay = relayed->relay;
	u32 nr_cpus = relay->skeleton->rodata->nr_cpus;
	u32 nr_subjects = relay->skeleton->rodata->nr_subjects;
	u32 slot = (relayed - relay->events.at) * nr_subjects * nr_cpus + cpu;

	for (u32 subject = 1; subject < nr_subjects && relay->connected[slot]; subject++)
		slot += nr_cpus;
	relay->connected[slot] = true;
	return bpf_output_connect(bpf_map__fd(relay->skeleton->maps.outputs), slot, fd);
}

static void add_place(struct bpf_relay *relay, const struct probe *probe, struct probe_site site)
{
	struct place place = { relay->events.len - 1, site, probe_site_fd(probe, &site) };

	fstat(place.fd, &place.status);
	vec_push(&relay->places, place);
}

static int add_event(struct bpf_relay *relay, struct event *event, struct error *err)
{
	const struct probe *probe = event->probe;

	if (probe_is_predefined(event))
		return error_system(err, -EOPNOTSUPP, "%s was not defined by this run",
				    event->full_name);
	if (event->reads_count)
		return error_system(err, -EOPNOTSUPP, "BPF cannot pass on the count of %s",
				    event->full_name);
	vec_push(&relay->events, { relay, event });
	if (!has_sites(event))
		add_place(relay, probe, (struct probe_site){ probe->offset });
	vec_for_each(site, &probe->sites.sites)
		add_place(relay, probe, *site);
	return 0;
}

static int load(struct bpf_relay *relay, const struct target *target,
		const struct relay_stacks *stacks, struct error *err)
{
	u32 nr_cpus = perf_cpu_map__max(target->cpus).cpu + 1;
	u32 nr_subjects = MAX(target->cgroups.len, 1), nr_slots;
	struct relay_bpf *skeleton;
	size_t most_fields = 0;
	int ret;

	skeleton = relay->skeleton = relay_bpf__open();
	ret = bpf_check_open(skeleton, err);
	if (ret)
		return ret;
	nr_cpus = MAX((int)nr_cpus, libbpf_num_possible_cpus());
	nr_slots = relay->events.len * nr_subjects * nr_cpus;
	relay->connected = xcalloc(nr_slots, sizeof(*relay->connected));
	skeleton->rodata->nr_cpus = nr_cpus;
	skeleton->rodata->nr_subjects = nr_subjects;
	vec_for_each(place, &relay->places)
		most_fields = MAX(most_fields, place->site.operands.len);
	skeleton->rodata->most_fields = MIN(most_fields, RELAY_MAX_FIELDS);
	skeleton->rodata->pc_offset = arch_pt_regs_pc;
	bpf_map__set_max_entries(skeleton->maps.sites, relay->places.len);
	bpf_map__set_max_entries(skeleton->maps.outputs, nr_slots);
	ret = TAKER_SHARE(stacks ? stacks->taker : NULL, skeleton, stacks ? stacks->ring_bytes : 0,
			  err);
	if (!ret && stacks && bpf_map__reuse_fd(skeleton->maps.stacks, stacks->map))
		ret = bpf_refused(err, -errno, "share the map that stacks are sent to");
	return ret ?: bpf_load_skeleton(skeleton->skeleton, "the program that relays uprobes", err);
}

static int describe_place(struct bpf_relay *relay, const struct place *place, struct error *err)
{
	const struct event *event = relay->events.at[place->event].event;
	struct relay_site site = { place->site.file_offset, place->event, HEAD_BYTES,
				   .takes_stack = taker_is_wanted(event) };
	u32 number = place - relay->places.at;
	int ret;

	vec_for_each(operand, &place->site.operands) {
		int size = event->probe->sites.fields.at[site.nr_fields].size;
		struct relay_fetch *fetch = &site.fields[site.nr_fields];

		if (site.nr_fields++ == RELAY_MAX_FIELDS ||
		    !fetch_parse(*operand, site.file_offset, fetch))
			return error_system(err, -EOPNOTSUPP, "BPF cannot fetch '%s' for %s",
					    *operand, event->full_name);
		fetch->value_size = fetch->value_size ?: size ?: (int)sizeof(u64);
		fetch->field_size = abs(size);
		site.fixed_bytes += abs(size) ?: sizeof(u32);
		relay->reads_memory |= fetch->depth || size == PROBE_STRING;
	}
	ret = bpf_map_update_elem(bpf_map__fd(relay->skeleton->maps.sites), &number, &site,
				  BPF_ANY);
	return ret ? bpf_refused(err, ret, "describe a uprobe to BPF") : 0;
}

/* Defines the places that are in the file of @first. */
static int define(struct bpf_relay *relay, struct place *first, struct machine *machine, u64 *id,
		  struct error *err)
{
	__autofree char *path = xasprintf("/proc/self/fd/%d", first->fd);
	int ret = machine->probes ? 0 : probe_definitions_new(&machine->probes, err);

	for (struct place *place = first; !ret && place <= vec_last(&relay->places); place++) {
		__cleanup(writer_free) struct writer text = {};

		if (place->status.st_dev != first->status.st_dev ||
		    place->status.st_ino != first->status.st_ino)
			continue;
		place->defined = true;
		probe_site_write_place(&place->site, path, &text);
		writer_printf(&text, " place=\\%td:u32", place - relay->places.at);
		ret = place == first ?
			      probe_define(machine->probes, "p", writer_text(&text), id, err) :
			      probe_extend(machine->probes, "p", writer_text(&text), err);
	}
	return ret;
}

static int attach(struct bpf_relay *relay, struct place *first, const struct target *target,
		  struct machine *machine, struct error *err)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT };
	struct probe_placer *placer;
	struct probe_group *group;
	u64 id = 0;
	int ret = probe_group_new(machine, &group, err) ?: define(relay, first, machine, &id, err);

	if (ret)
		return ret;
	attr.config = id;
	probe_group_add_file(group, first->fd);
	ret = probe_placer_open(&attr, target, group, machine->closer, &placer);
	if (!ret)
		vec_push(&relay->placers, placer);
	if (!ret && relay->reads_memory)
		ret = probe_placer_run(placer, bpf_program__fd(relay->skeleton->progs.kscope_touch),
				       0);
	if (!ret)
		ret = probe_placer_run(placer, bpf_program__fd(relay->skeleton->progs.kscope_relay),
				       0);
	return ret ? event_open_error(relay->events.at[first->event].event, ret, err) : 0;
}

int bpf_relay_open(const event_vec *events, const struct target *target, struct machine *machine,
		   const struct relay_stacks *stacks, struct bpf_relay **result, struct error *err)
{
	__cleanup(bpf_relay_freep) struct bpf_relay *relay = NEW(struct bpf_relay);
	int ret = 0;

	/* Where a function returns at once, the place that is defined first runs last. */
	vec_for_each(event, events)
		if (!ret && (*event)->kind == EVENT_URETPROBE)
			ret = add_event(relay, *event, err);
	vec_for_each(event, events)
		if (!ret && (*event)->kind == EVENT_UPROBE)
			ret = add_event(relay, *event, err);
	ret = ret ?: load(relay, target, stacks, err);
	vec_for_each(place, &relay->places)
		ret = ret ?: describe_place(relay, place, err);
	vec_for_each(place, &relay->places)
		if (!ret && !place->defined)
			ret = attach(relay, place, target, machine, err);
	if (ret)
		return ret;
	vec_for_each(relayed, &relay->events) {
		relayed->event->sampling.adopt = connect_output;
		relayed->event->sampling.owner = relayed;
	}
	*result = TAKE(relay);
	return 0;
}

void bpf_relay_free(struct bpf_relay *relay)
{
	if (!relay)
		return;
	vec_for_each(relayed, &relay->events)
		relayed->event->sampling.adopt = NULL;
	vec_for_each(placer, &relay->placers)
		probe_placer_free(*placer);
	relay_bpf__destroy(relay->skeleton);
	vec_free(&relay->placers);
	vec_free(&relay->places);
	vec_free(&relay->events);
	free(relay->connected);
	free(relay);
}

u64 bpf_relay_missed(const struct bpf_relay *relay)
{
	return relay->skeleton->bss->missed;
}

bool bpf_relay_may_lose_children(const struct bpf_relay *relay)
{
	return probe_placer_may_lose_children(relay->placers.at[0]);
}
