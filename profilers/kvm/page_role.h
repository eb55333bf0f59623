/* SPDX-License-Identifier: GPL-2.0-only */
/* The bits of union kvm_mmu_page_role, which move between kernels, as KVM's BTF has them. */
#pragma once

#include <kscope/machine.h>

struct role_field {
	char *name;
	u32 mask;
};

/* Empty if there is no BTF for KVM. */
typedef VEC(struct role_field) role_layout;

void role_layout_load(struct machine *machine, role_layout *layout);
void role_layout_free(role_layout *layout);
/* 0 if there is no such field. */
u32 role_mask(const role_layout *layout, const char *name);
/* The fields that are not 0, such as "direct access=7"; without a layout, the word in hex. */
void role_write(const role_layout *layout, u32 role, struct writer *out);

/* The one field that has never moved. */
static inline unsigned int role_level(u32 role)
{
	return role & 0xf;
}
