/* SPDX-License-Identifier: GPL-2.0-only */
/* The page tables that KVM keeps for each virtual machine, as far as its events tell. */
#pragma once

#include "page_role.h"

struct report;

#define SHADOW_LEVELS 5
#define SHADOW_ENTRY_BITS 9
#define SHADOW_ENTRIES (1 << SHADOW_ENTRY_BITS)
#define SHADOW_MAX_GENERATIONS 4096

/* A virtual machine goes by its process. */
struct generation_key {
	pid_t pid;
	u32 number;
};

struct generation {
	struct generation_counts {
		u64 get_page, created, zap_page, unknown_zaps, set_spte, mmio;
	} counts; /* in this interval */
	u64 pages[SHADOW_LEVELS];
};

struct page_key {
	struct generation_key generation;
	u64 gfn;
	u64 role; /* without its invalid bit */
};

enum entry_kind { ENTRY_SET, ENTRY_MMIO, NR_ENTRY_KINDS };

struct page {
	u32 copies; /* an old tree may still be being torn down as its successor grows */
	u32 root_count;
	bool invalid;
	u64 entries[NR_ENTRY_KINDS][SHADOW_ENTRIES / 64];
};

struct shadow {
	size_t max_pages;
	role_layout roles;
	u32 invalid_mask, direct_mask;
	struct hash generations; /* struct generation_key to struct generation */
	struct hash newest;	 /* a process to the number of its latest generation */
	struct hash pages;	 /* struct page_key to struct page */
	struct hash covering;	 /* a range of gfns to the key of the latest page that maps it */
	u64 turned_away;
};

void shadow_init(struct shadow *shadow, struct machine *machine, size_t max_pages);
void shadow_free(struct shadow *shadow);

void shadow_get_page(struct shadow *shadow, struct page_key key, u32 root_count, bool created);
/* With @by_kernel_thread, the key's process is replaced by the only one that has such a page. */
void shadow_zap_page(struct shadow *shadow, struct page_key key, u32 root_count,
		     bool by_kernel_thread);
void shadow_mark(struct shadow *shadow, pid_t pid, u64 gfn, unsigned int level,
		 enum entry_kind kind);
/* Zeroes the counts, and forgets the empty generations and the processes that have exited. */
void shadow_end_interval(struct shadow *shadow, struct machine *machine);

bool generation_is_empty(const struct generation *generation);
/* Whether it maps a range of gfns. Otherwise it mirrors the guest's own table at its gfn. */
bool shadow_is_direct(const struct shadow *shadow, const struct page_key *key);

/* How many gfns an entry maps at @level. */
static inline u64 shadow_entry_span(unsigned int level)
{
	return UINT64_C(1) << (SHADOW_ENTRY_BITS * (level - 1));
}

/* shadow_report.c: the table of generations, and that of pages. */
void shadow_report_generations(const struct shadow *shadow, struct report *report);
void shadow_report_pages(const struct shadow *shadow, struct report *report);
