// SPDX-License-Identifier: GPL-2.0-only
/* Shows libunwind a process that consists of one frame's registers, the stack copy and one FDE. */
#include "unwind/unwind_general.h"

#include <libunwind.h>

#include "unwind/unwind_fde.h"

/* Where that process has the FDE. No user stack is there. */
#define FDE_ADDRESS 0xffff800000000000

/* Exported for libunwind-ptrace and perf, but in no installed header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
			unw_proc_info_t *info, int need_unwind_info, void *argument);

struct remote {
	struct unwind_cursor *cursor;
	struct unwind_fde fde;
	/* On arm64 libunwind guesses after a failed read, so the accessors record failures. */
	enum step outcome;
	/* While this is set, they read nothing, and put here where the value would have come from. */
	u64 *source;
};

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
			  int need_unwind_info, void *remote)
{
	unw_dyn_info_t table = {
		.format = UNW_INFO_FORMAT_IP_OFFSET,
		.start_ip = ip,
		.end_ip = ip + 1,
		.u.rti = { .segbase = FDE_ADDRESS, .table_data = FDE_ADDRESS, .table_len = 1 },
	};

	return search_unwind_table(space, ip, &table, info, need_unwind_info, remote);
}

static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *remote)
{
	return -UNW_ENOINFO;
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
		      void *argument)
{
	struct remote *remote = argument;

	if (remote->source) {
		*remote->source = address;
	} else if (address - FDE_ADDRESS <= sizeof(remote->fde.bytes) - sizeof(*value)) {
		memcpy(value, remote->fde.bytes + (address - FDE_ADDRESS), sizeof(*value));
	} else if (address == remote->cursor->registers[ARCH_PC]) {
		/* It looks for a signal trampoline, which is handled elsewhere if it has no CFI. */
		*value = 0;
	} else if (!cursor_read(remote->cursor, address, false, value)) {
		remote->outcome = STEP_STUCK;
		return -UNW_EINVAL;
	}
	return 0;
}

/* libunwind numbers the general registers as DWARF does. */
static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
		      void *argument)
{
	struct remote *remote = argument;

	if (number >= ARCH_NR_REGISTERS || !(remote->cursor->known & REGISTER_BIT(number))) {
		remote->outcome = STEP_LACKS_REGISTER;
		return -UNW_EBADREG;
	}
	if (remote->source) {
		*remote->source = UNWIND_REGISTER(number);
	} else if (!cursor_use(remote->cursor, number, false)) {
		remote->outcome = STEP_STUCK;
		return -UNW_EINVAL;
	}
	*value = remote->cursor->registers[number];
	return 0;
}

struct unw_addr_space *unwind_general_new(void)
{
	unw_accessors_t accessors = {
		.find_proc_info = find_proc_info,
		.get_dyn_info_list_addr = get_dyn_info_list_addr,
		.access_mem = access_mem,
		.access_reg = access_reg,
	};
	unw_addr_space_t space = unw_create_addr_space(&accessors, 0);

	/* Its cache is keyed by address alone, whatever the process. */
	if (space)
		unw_set_caching_policy(space, UNW_CACHE_NONE);
	return space;
}

void unwind_general_free(struct unw_addr_space *libunwind)
{
	unw_destroy_addr_space(libunwind);
}

static void take_register(struct unwind_cursor *caller, struct remote *remote, unw_cursor_t *state,
			  unsigned int number)
{
	const struct unwind_cursor *callee = remote->cursor;
	unw_word_t value = 0;
	u64 source = 0;
	int ret;

	remote->source = number == ARCH_PC || number == ARCH_SP ? NULL : &source;
	ret = unw_get_reg(state, number == ARCH_PC ? UNW_REG_IP : (int)number, &value);
	remote->source = NULL;
	if (ret && !callee->exact)
		caller->known &= ~REGISTER_BIT(number);
	if (ret || (source && cursor_has_popped(callee, source)))
		return;

	caller->registers[number] = value;
	caller->known |= REGISTER_BIT(number);
	caller->unused &= ~REGISTER_BIT(number);
	if (source && !unwind_is_register(source))
		cursor_set_saved(caller, number, source);
	else if (source && callee->unused & REGISTER_BIT(~source))
		cursor_set_saved(caller, number, callee->places[~source]);
}

enum step unwind_general_step(struct unw_addr_space *libunwind, struct unwind_cursor *cursor,
			      Dwarf_Frame *row)
{
	struct remote remote = { .cursor = cursor, .outcome = STEP_MOVED };
	struct unwind_cursor caller;
	unw_cursor_t state;
	int ret;

	if (!libunwind || !row || !unwind_fde_write(&remote.fde, row, cursor->registers[ARCH_PC]))
		return STEP_UNSUPPORTED;
	/* An expression may compute anything, so the trail holds only for this very stack. */
	cursor_note(cursor, UNWIND_REGISTER(ARCH_SP), cursor->stack_address, false);
	ret = unw_init_remote(&state, libunwind, &remote) ?: unw_step(&state);
	if (remote.outcome != STEP_MOVED)
		return remote.outcome;
	if (ret < 0)
		return STEP_STUCK;

	caller = *cursor;
	for (unsigned int number = 0; number < ARCH_NR_REGISTERS; number++)
		take_register(&caller, &remote, &state, number);
	caller.registers[ARCH_PC] = arch_code_address(caller.registers[ARCH_PC]);
	caller.guessed = false;
	dwarf_frame_info(row, NULL, NULL, &caller.exact);
	*cursor = caller;
	return STEP_MOVED;
}
