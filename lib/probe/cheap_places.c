// SPDX-License-Identifier: GPL-2.0-only
/*
 * A return is replaced by working back from it along every way that leads there, through
 * instructions that leave the result to be found in some register, to a jump. Each call that
 * reaches the return has then passed exactly one of those jumps in the direction that leads to it.
 * A way without such a jump gets a probe that is stepped over, as the return's would be.
 */
#include <kscope/memory.h>
#include "probe/code_graph.h"
#include "probe/code_range.h"
#include "probe/registers.h"

/* From a place to its return. */
#define MAX_INSTRUCTIONS 64
#define MAX_PLACES_PER_RETURN 16
/* A probed jump traps whichever way it goes, and a few such traps cost as much as a step. */
#define MAX_TRAPS 4

#define UNKNOWN UINT8_MAX

typedef VEC(struct code_node *) node_vec;

static bool is_jump(const struct code_node *node)
{
	return node->instruction.kind == INSTRUCTION_JUMP ||
	       node->instruction.kind == INSTRUCTION_BRANCH;
}

static bool is_emulated(const struct code_node *node)
{
	return node->has_effect && node->effect.emulated && node->can_probe;
}

static u32 changed_registers(const struct effect *effect)
{
	return effect->overwrites | (u32)effect->assigns << effect->to;
}

u64 function_cheap_entry(struct code_files *files, const struct function *function,
			 unsigned int nr_arguments)
{
	__cleanup(code_graph_free) struct code_graph graph;
	u32 needed = 1U << store_sp_index;
	const struct code_node *node;

	for (unsigned int i = 0; i < nr_arguments; i++)
		needed |= 1U << arch_arguments[i].perf_index;
	code_graph_read(files, function, &graph);
	node = code_graph_at(&graph, function->address);
	for (; node && node->certain && node->opens && node->has_effect; node = node->next) {
		if (node->address != function->address && node->first_jump)
			break;
		/* Without call frame information, only a function's start is sure to be unwound. */
		if (is_emulated(node) &&
		    code_frame_at(function->file, node->address) == FRAME_AS_CALLED)
			return node->address - function->address;
		/* Another thread could see a store, and act on it, before the probe is hit. */
		if (node->effect.stores || changed_registers(&node->effect) & needed)
			break;
	}
	return 0;
}

/* @values tell what each register holds, by what they held at first. */
static void apply(const struct effect *effect, struct register_sum *values)
{
	struct register_sum sum = values[effect->sum.perf_index];

	sum.addend += effect->sum.addend;
	for (unsigned int i = 0; i < EFFECT_NR_REGISTERS; i++)
		if (effect->overwrites >> i & 1)
			values[i].perf_index = UNKNOWN;
	if (effect->assigns)
		values[effect->to] = sum;
}

/* It never enters a function's opening, where that function's own entry may be probed. */
static struct call_ending ending_from(const struct code_node *node)
{
	struct register_sum values[EFFECT_NR_REGISTERS];
	const struct register_sum *result = &values[arch_return_value.perf_index];
	const struct register_sum *sp = &values[store_sp_index];

	for (unsigned int i = 0; i < EFFECT_NR_REGISTERS; i++)
		values[i] = (struct register_sum){ i };
	for (int i = 0; node && !node->opens && i < MAX_INSTRUCTIONS; i++, node = node->next) {
		if (node->instruction.kind == INSTRUCTION_RETURN && result->perf_index != UNKNOWN &&
		    sp->perf_index != UNKNOWN)
			return (struct call_ending){ true, *result, *sp };
		if (!node->has_effect || is_jump(node))
			break;
		apply(&node->effect, values);
	}
	return (struct call_ending){};
}

static bool cover(struct code_node *node, node_vec *places);

static bool cover_way_from(struct code_node *node, node_vec *places)
{
	if (!is_jump(node))
		return ending_from(node).returns && cover(node, places);
	vec_push(places, node);
	return is_emulated(node) && !node->opens;
}

/* Appends places that each call passes on its way to @node, or else @node itself. */
static bool cover(struct code_node *node, node_vec *places)
{
	size_t before = places->len;
	bool covered = node->certain && !node->starts_piece && (node->previous || node->first_jump);

	if (covered && node->previous)
		covered = cover_way_from(node->previous, places);
	for (struct code_node *jump = node->first_jump; covered && jump; jump = jump->sibling)
		covered = cover_way_from(jump, places);
	if (covered)
		return true;
	places->len = before;
	vec_push(places, node);
	return node->can_probe;
}

/* Leaves @places empty if the return at @node is best probed itself. */
static void replace_return(struct code_node *node, node_vec *places)
{
	bool saves = false;

	if (node && !node->opens && cover(node, places) && places->len <= MAX_PLACES_PER_RETURN)
		vec_for_each(place, places)
			saves |= is_jump(*place);
	if (!saves)
		places->len = 0;
}

/*
 * Whether a call that passes @jump may take too many traps at the chosen jumps, or go round in a
 * loop. Calls are not passed: those that never return would make up loops where there are none.
 */
static bool is_costly(struct code_node *jump, unsigned int visit)
{
	__autovec node_vec ahead = {};
	unsigned int traps = 0;

	vec_push(&ahead, jump);
	for (size_t i = 0; i < ahead.len; i++) {
		const struct code_node *node = ahead.at[i];
		struct code_node *ways[] = { node->next, node->target };

		traps += node->chosen;
		if (node->instruction.kind == INSTRUCTION_CALL)
			continue;
		for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
			if (ways[way] == jump || traps > MAX_TRAPS)
				return true;
			if (!ways[way] || ways[way]->visit == visit)
				continue;
			ways[way]->visit = visit;
			vec_push(&ahead, ways[way]);
		}
	}
	return false;
}

struct result_place result_place_of_return(u64 file_offset)
{
	return (struct result_place){
		.file_offset = file_offset,
		.endings = { { true, { arch_return_value.perf_index }, { store_sp_index } } },
	};
}

static struct result_place place_of_exit(const struct flow_exit *exit)
{
	struct result_place place = result_place_of_return(exit->file_offset);

	if (exit->gives_argument)
		place.endings[0].result.perf_index = arch_arguments[0].perf_index;
	return place;
}

static struct result_place place_of(const struct code_file *file, const struct code_node *node)
{
	struct result_place place = {};

	elf_code_offset(file->file, node->address, &place.file_offset);
	if (!is_jump(node)) {
		place.endings[0] = ending_from(node);
		return place;
	}
	place.tested = node->effect.tested;
	place.condition = node->instruction.condition;
	place.endings[0] = ending_from(node->next);
	place.endings[1] = ending_from(node->target);
	return place;
}

static void add_place(result_place_vec *places, struct result_place place)
{
	vec_for_each(known, places) {
		if (known->file_offset != place.file_offset)
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(place.endings); i++)
			if (place.endings[i].returns)
				known->endings[i] = place.endings[i];
		return;
	}
	vec_push(places, place);
}

void function_find_results(struct code_files *files, const struct function *function, bool early,
			   result_place_vec *places)
{
	__cleanup(code_graph_free) struct code_graph graph;
	__autofree node_vec *replacements = NULL; /* by exit */
	unsigned int visit = 0;

	code_graph_read(files, function, &graph);
	replacements = xcalloc(graph.flow.exits.len + 1, sizeof(*replacements));
	for (size_t i = 0; early && i < graph.flow.exits.len; i++) {
		const struct flow_exit *exit = &graph.flow.exits.at[i];

		if (exit->file == function->file && !exit->gives_argument)
			replace_return(code_graph_at(&graph, exit->address), &replacements[i]);
		vec_for_each(node, &replacements[i])
			(*node)->chosen = is_jump(*node);
	}
	for (size_t i = 0; i < graph.flow.exits.len; i++) {
		const struct flow_exit *exit = &graph.flow.exits.at[i];
		__autovec node_vec nodes = replacements[i];
		bool stays = !nodes.len;

		vec_for_each(node, &nodes)
			stays = stays || ((*node)->chosen && is_costly(*node, ++visit));
		if (!stays)
			vec_for_each(node, &nodes)
				add_place(places, place_of(function->file, *node));
		else if (exit->file == function->file)
			add_place(places, place_of_exit(exit));
	}
}

static u64 sampled(u64 mask, const u64 *registers, unsigned int perf_index)
{
	return registers[registers_place(mask, perf_index)];
}

bool result_place_read(const struct result_place *place, u64 mask, const u64 *registers,
		       u64 *result, u64 *sp)
{
	bool taken = place->condition.truth &&
		     jump_is_taken(&place->condition, sampled(mask, registers, place->tested));
	const struct call_ending *ending = &place->endings[taken];

	if (!ending->returns)
		return false;
	*result = sampled(mask, registers, ending->result.perf_index) + ending->result.addend;
	*sp = sampled(mask, registers, ending->sp.perf_index) + ending->sp.addend;
	return true;
}
