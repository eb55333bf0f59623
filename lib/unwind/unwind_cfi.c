// SPDX-License-Identifier: GPL-2.0-only
/* Opens .eh_frame and .debug_frame with libdw. */
#include "unwind/unwind_cfi.h"

#include "symbol/dwarf_view.h"
#include "symbol/module.h"
#include "unwind/unwind_eh_frame.h"

/* Then all are closed, and those still in use are opened again. */
#define MAX_MODULES 4096

struct debug_frame {
	bool sought;
	struct dwarf_sections sections;
	struct dwarf_view view;
};

struct module_cfi {
	struct eh_frame loaded;
	struct debug_frame own, separate;
};

void cfi_tables_init(struct cfi_tables *tables)
{
	hash_init(&tables->by_module, sizeof(struct module *), sizeof(struct module_cfi));
}

static void close_debug_frame(struct debug_frame *frame)
{
	dwarf_view_close(&frame->view);
	dwarf_sections_free(&frame->sections);
}

static void close_all(struct cfi_tables *tables)
{
	struct module_cfi *cfi;

	hash_for_each(cfi, &tables->by_module) {
		eh_frame_close(&cfi->loaded);
		close_debug_frame(&cfi->own);
		close_debug_frame(&cfi->separate);
	}
	hash_clear(&tables->by_module);
}

void cfi_tables_free(struct cfi_tables *tables)
{
	close_all(tables);
	hash_free(&tables->by_module);
}

static struct module_cfi *cfi_of(struct cfi_tables *tables, struct module *module)
{
	struct module_cfi *cfi = hash_find(&tables->by_module, &module);

	if (cfi)
		return cfi;
	if (tables->by_module.len == MAX_MODULES)
		close_all(tables);
	cfi = hash_insert(&tables->by_module, &module);
	eh_frame_open(&cfi->loaded, module);
	return cfi;
}

static void open_debug_frame(struct debug_frame *frame, Elf *elf)
{
	frame->sought = true;
	if (dwarf_sections_read(&frame->sections, elf, DWARF_FRAME).len)
		dwarf_view_open(&frame->view, &frame->sections);
}

static Dwarf_Frame *row_in(Dwarf_CFI *cfi, u64 address)
{
	Dwarf_Frame *row;

	return cfi && dwarf_cfi_addrframe(cfi, address, &row) == 0 ? row : NULL;
}

Dwarf_Frame *cfi_eh_frame_row(struct cfi_tables *tables, struct module *module, u64 address)
{
	return row_in(eh_frame_around(&cfi_of(tables, module)->loaded, address), address);
}

Dwarf_Frame *cfi_debug_frame_row(struct cfi_tables *tables, struct module *module, u64 address)
{
	struct module_cfi *cfi = cfi_of(tables, module);
	Dwarf_Frame *row;

	if (!cfi->own.sought)
		open_debug_frame(&cfi->own, module_elf(module));
	row = row_in(dwarf_getcfi(cfi->own.view.dwarf), address);
	if (row)
		return row;
	if (!cfi->separate.sought)
		open_debug_frame(&cfi->separate, module_debug_elf(module));
	return row_in(dwarf_getcfi(cfi->separate.view.dwarf), address);
}
