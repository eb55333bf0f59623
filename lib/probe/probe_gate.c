// SPDX-License-Identifier: GPL-2.0-only
#include "probe/probe_gate_private.h"

#include <bpf/bpf.h>
#include <inttypes.h>

#include "arch/call.h"
#include "arch/instruction.h"
#include "arch/unwind.h"
#include "probe/probe_frames.h"
#include "probe/probe_private.h"

/* The common fields and __probe_ip. */
#define RECORD_HEAD_BYTES 16

struct hidden_fields {
	u64 site, tested; /* its index, and the register that a loop's jump tests */
	struct call_fields call;
};

static void add_hidden_fields(struct probe_gate *gate, struct probe_sites *sites)
{
	gate->hidden_offset = RECORD_HEAD_BYTES;
	vec_for_each(field, &sites->fields)
		gate->hidden_offset += abs(field->size);
	vec_push(&sites->fields, { xstrdup("site"), sizeof(u64) });
	vec_push(&sites->fields, { xstrdup("tested"), sizeof(u64) });
	call_fields_declare(sites, "gate");
	sites->nr_hidden += sizeof(struct hidden_fields) / sizeof(u64);

	vec_for_each(site, &sites->sites) {
		vec_push(&site->operands, xasprintf("\\%td", site - sites->sites.at));
		vec_push(&site->operands,
			 xstrdup(site->loop_jump.truth ? site->loop_jump.reg.operand : "\\0"));
		call_fields_fetch(site, site->exit, gate->function.goroutine);
	}
}

struct probe_gate *probe_gate_new(struct probe_sites *sites, const struct gate_function *function)
{
	struct probe_gate *gate = NEW(struct probe_gate);

	*gate = (struct probe_gate){ sites, *function, .calls_map = -1, .counts_map = -1 };
	vec_for_each(site, &sites->sites) {
		gate->has_loop_jumps |= site->loop_jump.truth != 0;
		gate->has_entries |= site->enters;
	}
	add_hidden_fields(gate, sites);
	hash_init(&gate->looped, sizeof(struct call_key), 0);
	open_calls_init(&gate->open, GATE_MAX_CALLS);
	return gate;
}

void probe_gate_free(struct probe_gate *gate)
{
	if (!gate)
		return;
	close_fd(&gate->calls_map);
	close_fd(&gate->counts_map);
	hash_free(&gate->looped);
	open_calls_free(&gate->open);
	vec_free(&gate->addresses);
	free(gate);
}

bool probe_gate_drops(const struct event *event)
{
	const struct probe_gate *gate = event->probe ? event->probe->gate : NULL;

	return gate && (gate->function.returns ? gate->has_entries : gate->has_loop_jumps);
}

/* Returns whether the hit begins a call. One instruction can be both an entry and a loop's jump. */
static bool begins_call(struct probe_gate *gate, const struct probe_site *site,
			const struct hidden_fields *hidden, pid_t pid)
{
	struct call_key key = { pid, .frame = hidden->call.sp };
	bool begins = site->enters && !(gate->has_loop_jumps && hash_remove(&gate->looped, &key));

	if (jump_is_taken(&site->loop_jump, hidden->tested)) {
		/* A thread that is killed between the jump and the entry leaves its key. */
		if (gate->looped.len == GATE_MAX_CALLS)
			hash_clear(&gate->looped);
		hash_insert(&gate->looped, &key);
	}
	return begins;
}

static void move_chain_to_caller(struct probe_gate *gate, struct sample *sample, size_t popped)
{
	struct sample_chain *chain = &gate->chain;
	bool moved = false;

	*chain = *sample->chain;
	chain->has_returned = true;
	sample->chain = chain;
	gate->addresses.len = 0;
	for (size_t i = 0; i < chain->nr_addresses; i++) {
		bool first = !moved && i && chain->addresses[i - 1] == PERF_CONTEXT_USER;

		vec_push(&gate->addresses, first ? sample->ip : chain->addresses[i]);
		moved |= first;
	}
	chain->addresses = gate->addresses.at;
	if (!chain->user_registers || chain->user_stack_bytes < popped + sizeof(u64))
		return;
	memcpy(gate->user_registers, chain->user_registers,
	       __builtin_popcountll(arch_sample_mask) * sizeof(u64));
	gate->user_registers[arch_sample_index[ARCH_PC]] = sample->ip;
	gate->user_registers[arch_sample_index[ARCH_SP]] += popped;
	chain->user_registers = gate->user_registers;
	chain->user_stack = (const char *)chain->user_stack + popped;
	chain->user_stack_bytes -= popped;
}

static void replace_record(struct probe_gate *gate, struct sample *sample, u64 first, u64 second)
{
	memcpy(gate->record, sample->record, sizeof(u64));
	gate->record[1] = first;
	gate->record[2] = second;
	sample->record = gate->record;
	sample->record_size = gate->has_frames ? sizeof(gate->record) : PROBE_FRAME_OFFSET;
}

static void move_to_caller(struct probe_gate *gate, struct sample *sample, enum exit_kind kind,
			   const struct open_call *call)
{
	replace_record(gate, sample, call->entry_ip, call->return_address);
	sample->ip = call->return_address;
	if (sample->chain && kind != EXIT_RESUMED)
		move_chain_to_caller(gate, sample, ARCH_CALL_PUSHES_BYTES);
}

static bool take_for_returns(struct probe_gate *gate, const struct probe_site *site,
			     const struct call_place *place, bool begins, struct sample *sample)
{
	struct open_call call;

	if (begins) {
		open_calls_enter(&gate->open, place, sample->time_ns, sample->ip);
		gate->counts.entered++;
	}
	if (!site->exit)
		return false;
	if (gate->has_entries && open_calls_leave(&gate->open, place, site->exit, &call))
		gate->counts.returned++;
	else if (site->exit == EXIT_OWN)
		call = (struct open_call){ place->return_address,
					   .entry_ip = sample->ip - site->file_offset +
						       gate->function.file_offset };
	else
		return false;
	move_to_caller(gate, sample, site->exit, &call);
	return true;
}

bool probe_gate_take(struct sample *sample)
{
	struct probe_gate *gate = sample->event->probe->gate;
	struct hidden_fields hidden;
	const struct probe_site *site;
	struct call_place place;
	bool begins;

	/* The kscope that sent it had the gate. */
	if (!gate || sample->pulled || sample->kind != SAMPLE_HIT)
		return true;
	if (sample->record_size < gate->hidden_offset + sizeof(hidden))
		return false;
	memcpy(&hidden, (const char *)sample->record + gate->hidden_offset, sizeof(hidden));
	site = &gate->sites->sites.at[hidden.site];
	begins = begins_call(gate, site, &hidden, sample->pid);
	place = call_place_of(&hidden.call, sample->pid, 0, site->exit, gate->function.goroutine);
	gate->record[PROBE_FRAME_OFFSET / sizeof(u64)] = place.key.frame;
	gate->record[PROBE_GOROUTINE_OFFSET / sizeof(u64)] = place.key.goroutine;
	if (gate->function.returns)
		return take_for_returns(gate, site, &place, begins, sample);
	if (gate->has_frames)
		replace_record(gate, sample, sample->ip, place.return_address);
	return begins;
}

static void add_bpf_counts(const struct probe_gate *gate, struct gate_counts *counts)
{
	struct gate_counts counted;

	if (gate->counts_map < 0 || bpf_map_lookup_elem(gate->counts_map, &(u32){ 0 }, &counted))
		return;
	counts->entered += counted.entered;
	counts->returned += counted.returned;
	counts->mismatched += counted.mismatched;
}

char *probe_gate_gap(const struct event *event)
{
	const struct probe_gate *gate = event->probe ? event->probe->gate : NULL;
	struct gate_counts counts;

	if (event->probe && event->probe->gap)
		return xstrdup(event->probe->gap);
	if (!gate)
		return NULL;
	counts = gate->counts;
	counts.mismatched = gate->open.mismatched + gate->open.forgotten;
	add_bpf_counts(gate, &counts);
	if (counts.entered <= counts.returned || (!gate->function.escapes && !counts.mismatched))
		return NULL;
	return xasprintf(
		"%" PRIu64 " calls of %s were not seen to return; they may have done so %s",
		(u64)(counts.entered - counts.returned), event->name,
		gate->function.escapes ?:
			"through another function, whose own calls they could not be told from");
}
