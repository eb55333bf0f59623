// SPDX-License-Identifier: GPL-2.0-only
#include "probe/code_graph.h"

#include "probe/code_range.h"
#include "symbol/plt.h"

#define MAX_NODES 65536

static int compare_nodes(const void *left, const void *right)
{
	const struct code_node *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

struct code_node *code_graph_at(const struct code_graph *graph, u64 address)
{
	size_t index = vec_count_while(node, &graph->nodes, node->address < address);

	return index < graph->nodes.len && graph->nodes.at[index].address == address ?
		       &graph->nodes.at[index] :
		       NULL;
}

static const struct code_piece *piece_of(const struct code_graph *graph,
					 const struct code_node *node)
{
	return graph->pieces.at[node->piece]->piece;
}

static bool goes_straight_on(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_PLAIN || instruction->kind == INSTRUCTION_FILLER ||
	       instruction->kind == INSTRUCTION_SUM;
}

static void add_nodes(struct code_graph *graph, size_t index)
{
	const struct walked *walked = graph->pieces.at[index];
	const struct code_piece *piece = walked->piece;
	size_t len = piece->range.end - piece->range.start;
	bool opens = !code_range_is_part(piece->file, &piece->range);

	for (size_t offset = 0; offset < len && graph->nodes.len <= MAX_NODES; offset++) {
		struct code_node node = { .address = piece->range.start + offset,
					  .piece = index,
					  .starts_piece = !offset,
					  .opens = opens };

		if (!walked->seen[offset] ||
		    !code_piece_decode(piece, node.address, &node.instruction))
			continue;
		node.has_effect = arch_effect(piece->code + offset, len - offset, &node.effect);
		node.can_probe = code_piece_can_probe(piece, node.address);
		opens &= goes_straight_on(&node.instruction) && !node.effect.emulated;
		vec_push(&graph->nodes, node);
	}
}

static void link_node(struct code_graph *graph, struct code_node *node)
{
	const struct instruction *instruction = &node->instruction;
	enum instruction_kind kind = instruction->kind;

	if (goes_straight_on(instruction) || kind == INSTRUCTION_BRANCH || kind == INSTRUCTION_CALL)
		node->next = code_graph_at(graph, node->address + instruction->len);
	if (node->next)
		node->next->previous = node;
	if (kind == INSTRUCTION_JUMP || kind == INSTRUCTION_BRANCH)
		node->target = code_graph_at(graph, instruction->target);
	if (node->target) {
		node->sibling = node->target->first_jump;
		node->target->first_jump = node;
	}
}

/* Whether it may lead into the middle of a piece in a way that the graph lacks. */
static bool jumps_unseen(const struct code_graph *graph, const struct code_node *node)
{
	const struct instruction *instruction = &node->instruction;
	const struct code_piece *piece = piece_of(graph, node);
	Elf *elf = piece->file->file->elf;
	struct plt_entry import;

	switch (instruction->kind) {
	case INSTRUCTION_INDIRECT_JUMP:
		return !instruction->data || instruction->indexed ||
		       !plt_find_slot(elf, instruction->data, &import);
	case INSTRUCTION_JUMP:
	case INSTRUCTION_BRANCH:
		return !node->target && !plt_find(elf, instruction->target, &import);
	case INSTRUCTION_CALL:
		return instruction->target != piece->range.start &&
		       code_piece_holds(piece, instruction->target);
	default:
		return false;
	}
}

/* The parts of one function share their doubts. A piece without a name may be such a part. */
static bool spread_doubt(const struct code_graph *graph, const struct code_node *jump,
			 bool *doubted)
{
	bool *from = &doubted[jump->piece], *to = &doubted[jump->target->piece];
	const struct code_piece *piece = piece_of(graph, jump->target);

	if (*from == *to || (jump->target->starts_piece && piece->range.name &&
			     !code_range_is_part(piece->file, &piece->range)))
		return false;
	*from = *to = true;
	return true;
}

static void find_certain(struct code_graph *graph)
{
	__autofree bool *doubted = xcalloc(graph->pieces.len, sizeof(bool));
	bool spreads = true;

	for (size_t i = 0; i < graph->pieces.len; i++) {
		const struct code_piece *piece = graph->pieces.at[i]->piece;

		doubted[i] = !piece->fully_decoded ||
			     code_range_has_inner_entry(piece->file, &piece->range);
	}
	vec_for_each(node, &graph->nodes) {
		doubted[node->piece] |= jumps_unseen(graph, node);
		/* Symbols can overlap, and then so do pieces. */
		if (node != graph->nodes.at &&
		    node[-1].address + node[-1].instruction.len > node->address)
			doubted[node->piece] = doubted[node[-1].piece] = true;
	}
	while (spreads) {
		spreads = false;
		vec_for_each(node, &graph->nodes)
			spreads |= node->target && spread_doubt(graph, node, doubted);
	}
	vec_for_each(node, &graph->nodes)
		node->certain = !doubted[node->piece];
}

void code_graph_read(struct code_files *files, const struct function *function,
		     struct code_graph *graph)
{
	__autoerror struct error no_exits = {};
	GElf_Shdr header;

	*graph = (struct code_graph){};
	function_flow_walk(files, function, FLOW_RESULTS, &graph->flow, &graph->pieces, &no_exits);
	/* The kernel leaves a restartable sequence at any instruction, for its abort handler. */
	if (!graph->pieces.len ||
	    elf_section_named(function->file->file->elf, "__rseq_cs", &header))
		return;
	for (size_t i = 0; i < graph->pieces.len; i++)
		if (graph->pieces.at[i]->piece->file == function->file)
			add_nodes(graph, i);
	if (graph->nodes.len > MAX_NODES)
		graph->nodes.len = 0;
	vec_sort(&graph->nodes, compare_nodes);
	vec_for_each(node, &graph->nodes)
		link_node(graph, node);
	find_certain(graph);
}

void code_graph_free(struct code_graph *graph)
{
	function_flow_free(&graph->flow);
	walked_vec_free(&graph->pieces);
	vec_free(&graph->nodes);
}
