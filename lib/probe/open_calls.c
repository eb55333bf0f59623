// SPDX-License-Identifier: GPL-2.0-only
#include "probe/open_calls.h"

#include <kscope/probes.h>
#include "arch/call.h"

void call_fields_declare(struct probe_sites *sites, const char *name)
{
	for (size_t i = 0; i < sizeof(struct call_fields) / sizeof(u64); i++)
		vec_push(&sites->fields, { xasprintf("%s%zu", name, i), sizeof(u64) });
}

void call_fields_fetch(struct probe_site *site, enum exit_kind kind, bool goroutine)
{
	vec_push(&site->operands, xstrdup("%sp"));
	/* A jump can lead to the instruction after a call too, but leaves no such address behind. */
	vec_push(&site->operands,
		 xstrdup(kind == EXIT_RESUMED ? arch_used_link_operand : arch_link_operand));
	for (size_t i = 0; i < ARCH_NR_PRESERVED; i++)
		vec_push(&site->operands, xstrdup(arch_preserved[i].operand));
	vec_push(&site->operands, xstrdup(arch_goroutine.operand));
	vec_push(&site->operands,
		 goroutine ? xasprintf("+%d(%s)", GO_STACK_END_OFFSET, arch_goroutine.operand) :
			     xstrdup("\\0"));
}

struct call_place call_place_of(const struct call_fields *fields, pid_t pid, u32 function,
				enum exit_kind kind, bool goroutine)
{
	u64 sp = fields->sp - (kind == EXIT_RESUMED ? ARCH_CALL_PUSHES_BYTES : 0);
	struct call_place place = { { pid, function, .frame = sp }, fields->return_address };

	/* Go preserves no registers. */
	if (goroutine) {
		place.key.goroutine = fields->goroutine;
		place.key.frame = sp - fields->stack_end;
		return place;
	}
	for (size_t i = 0; i < ARCH_NR_PRESERVED; i++)
		place.registers = (place.registers + fields->preserved[i]) * CALL_DIGEST_FACTOR;
	return place;
}

void open_calls_init(struct open_calls *open, size_t max_calls)
{
	*open = (struct open_calls){ .max_calls = max_calls };
	hash_init(&open->calls, sizeof(struct call_key), sizeof(struct open_call));
}

void open_calls_free(struct open_calls *open)
{
	hash_free(&open->calls);
}

/* Calls that were left without a return would otherwise keep out all new ones in the end. */
static void forget_older_half(struct open_calls *open)
{
	__autovec VEC(struct call_key) old = {};
	const struct open_call *call;
	unsigned __int128 sum_ns = 0;

	hash_for_each(call, &open->calls)
		sum_ns += call->time_ns;
	hash_for_each(call, &open->calls)
		if ((unsigned __int128)call->time_ns * open->calls.len <= sum_ns)
			vec_push(&old, *(const struct call_key *)hash_key(&open->calls, call));
	vec_for_each(key, &old) {
		hash_remove(&open->calls, key);
		open->forgotten += !key->aside;
	}
}

static struct call_key aside_key(struct call_key key, u64 return_address, u64 registers)
{
	key.aside = (return_address * CALL_DIGEST_FACTOR ^ registers) ?: 1;
	return key;
}

/*
 * An earlier call at the same place was most likely left by an exception. But some coroutines take
 * turns on one stack, so it is set aside and not dropped.
 */
void open_calls_enter(struct open_calls *open, const struct call_place *place, u64 time_ns,
		      u64 entry_ip)
{
	struct open_call *slot, earlier;
	struct call_key aside;

	if (open->calls.len >= open->max_calls)
		forget_older_half(open);
	slot = hash_insert(&open->calls, &place->key);
	earlier = *slot;
	*slot = (struct open_call){ place->return_address, place->registers, time_ns, entry_ip };
	if (!earlier.entry_ip)
		return;
	aside = aside_key(place->key, earlier.return_address, earlier.registers);
	*(struct open_call *)hash_insert(&open->calls, &aside) = earlier;
}

static bool take(struct open_calls *open, const struct call_key *key, struct open_call *call)
{
	const struct open_call *found = hash_find(&open->calls, key);

	if (found)
		*call = *found;
	return found && hash_remove(&open->calls, key);
}

bool open_calls_leave(struct open_calls *open, const struct call_place *place, enum exit_kind kind,
		      struct open_call *call)
{
	struct call_key aside = aside_key(place->key, place->return_address, place->registers);
	const struct open_call *latest = hash_find(&open->calls, &place->key);
	bool fits = latest && latest->return_address == place->return_address;

	if (fits && latest->registers == place->registers)
		return take(open, &place->key, call);
	if (take(open, &aside, call))
		return true;
	if (!fits)
		return false;
	/* Some languages preserve none. But a shared exit may as well end a call of something else. */
	take(open, &place->key, call);
	open->mismatched += kind != EXIT_OWN;
	return kind == EXIT_OWN;
}
