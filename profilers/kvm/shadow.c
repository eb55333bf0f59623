// SPDX-License-Identifier: GPL-2.0-only
#include "shadow.h"

struct range {
	pid_t pid;
	u32 level;
	u64 first_gfn;
};

void shadow_init(struct shadow *shadow, struct machine *machine, size_t max_pages)
{
	shadow->max_pages = max_pages;
	role_layout_load(machine, &shadow->roles);
	shadow->invalid_mask = role_mask(&shadow->roles, "invalid");
	shadow->direct_mask = role_mask(&shadow->roles, "direct");
	hash_init(&shadow->generations, sizeof(struct generation_key), sizeof(struct generation));
	hash_init(&shadow->newest, sizeof(pid_t), sizeof(u32));
	hash_init(&shadow->pages, sizeof(struct page_key), sizeof(struct page));
	hash_init(&shadow->covering, sizeof(struct range), sizeof(struct page_key));
}

void shadow_free(struct shadow *shadow)
{
	role_layout_free(&shadow->roles);
	hash_free(&shadow->generations);
	hash_free(&shadow->newest);
	hash_free(&shadow->pages);
	hash_free(&shadow->covering);
}

bool shadow_is_direct(const struct shadow *shadow, const struct page_key *key)
{
	return key->role & shadow->direct_mask;
}

bool generation_is_empty(const struct generation *generation)
{
	for (unsigned int level = 0; level < SHADOW_LEVELS; level++)
		if (generation->pages[level])
			return false;
	return true;
}

static bool is_level(unsigned int level)
{
	return level >= 1 && level <= SHADOW_LEVELS;
}

static struct range range_of(const struct page_key *key)
{
	return (struct range){ key->generation.pid, role_level(key->role), key->gfn };
}

/* NULL if it is new, and there are too many. */
static struct generation *generation_of(struct shadow *shadow, const struct generation_key *key)
{
	if (shadow->generations.len < SHADOW_MAX_GENERATIONS ||
	    hash_find(&shadow->generations, key))
		return hash_insert(&shadow->generations, key);
	shadow->turned_away++;
	return NULL;
}

void shadow_get_page(struct shadow *shadow, struct page_key key, u32 root_count, bool created)
{
	struct generation *generation = generation_of(shadow, &key.generation);
	struct page *page = hash_find(&shadow->pages, &key);
	struct range range = range_of(&key);

	if (!generation || !is_level(range.level))
		return;
	*(u32 *)hash_insert(&shadow->newest, &range.pid) = key.generation.number;
	generation->counts.get_page++;
	generation->counts.created += created;
	if (page && !created) {
		page->root_count = root_count;
		return;
	}
	if (!page && shadow->pages.len >= shadow->max_pages) {
		shadow->turned_away++;
		return;
	}
	/* A page that is older than the run becomes known when KVM finds it again. */
	page = hash_insert(&shadow->pages, &key);
	*page = (struct page){ page->copies + 1, root_count };
	generation->pages[range.level - 1]++;
	if (shadow_is_direct(shadow, &key))
		*(struct page_key *)hash_insert(&shadow->covering, &range) = key;
}

static void remove_page(struct shadow *shadow, const struct page_key *key)
{
	struct range range = range_of(key);
	const struct page_key *latest = hash_find(&shadow->covering, &range);

	if (latest && !memcmp(latest, key, sizeof(*key)))
		hash_remove(&shadow->covering, &range);
	hash_remove(&shadow->pages, key);
}

/* 0 unless exactly one process has such a page. */
static pid_t only_owner(struct shadow *shadow, struct page_key key)
{
	const u32 *number;
	pid_t owner = 0;

	hash_for_each(number, &shadow->newest) {
		key.generation.pid = *(const pid_t *)hash_key(&shadow->newest, number);
		if (!hash_find(&shadow->pages, &key))
			continue;
		if (owner)
			return 0;
		owner = key.generation.pid;
	}
	return owner;
}

void shadow_zap_page(struct shadow *shadow, struct page_key key, u32 root_count,
		     bool by_kernel_thread)
{
	struct generation *generation;
	struct page *page;

	key.role &= ~(u64)shadow->invalid_mask;
	if (by_kernel_thread)
		key.generation.pid = only_owner(shadow, key);
	generation = generation_of(shadow, &key.generation);
	if (!generation)
		return;
	page = hash_find(&shadow->pages, &key);
	generation->counts.zap_page++;
	generation->counts.unknown_zaps += !page;
	if (!page)
		return;
	/* A root that is in use is zapped again once its last user lets go. */
	if (root_count) {
		page->root_count = root_count;
		page->invalid = true;
		return;
	}
	generation->pages[role_level(key.role) - 1]--;
	if (!--page->copies)
		remove_page(shadow, &key);
}

void shadow_mark(struct shadow *shadow, pid_t pid, u64 gfn, unsigned int level,
		 enum entry_kind kind)
{
	const u32 *newest = hash_find(&shadow->newest, &pid);
	struct generation_key owner = { pid, newest ? *newest : 0 };
	struct generation *generation;
	const struct page_key *key;
	u64 entry;

	if (!is_level(level))
		return;
	entry = gfn / shadow_entry_span(level) % SHADOW_ENTRIES;
	key = hash_find(&shadow->covering,
			&(struct range){ pid, level, gfn & -shadow_entry_span(level + 1) });
	if (key) {
		struct page *page = hash_find(&shadow->pages, key);

		for (enum entry_kind each = 0; each < NR_ENTRY_KINDS; each++)
			page->entries[each][entry / 64] &= ~(UINT64_C(1) << entry % 64);
		page->entries[kind][entry / 64] |= UINT64_C(1) << entry % 64;
		owner = key->generation;
	}
	generation = generation_of(shadow, &owner);
	if (generation)
		++*(kind == ENTRY_MMIO ? &generation->counts.mmio : &generation->counts.set_spte);
}

static void forget_orphans(struct shadow *shadow)
{
	__autovec VEC(struct page_key) orphans = {};
	const struct page *page;

	hash_for_each(page, &shadow->pages) {
		const struct page_key *key = hash_key(&shadow->pages, page);

		if (!hash_find(&shadow->generations, &key->generation))
			vec_push(&orphans, *key);
	}
	vec_for_each(key, &orphans)
		remove_page(shadow, key);
}

void shadow_end_interval(struct shadow *shadow, struct machine *machine)
{
	__autovec VEC(struct generation_key) over = {};
	struct generation *generation;

	hash_for_each(generation, &shadow->generations) {
		const struct generation_key *key = hash_key(&shadow->generations, generation);

		generation->counts = (struct generation_counts){};
		if (generation_is_empty(generation) || !machine_task_alive(machine, key->pid))
			vec_push(&over, *key);
	}
	vec_for_each(key, &over) {
		const u32 *newest = hash_find(&shadow->newest, &key->pid);

		if (newest && *newest == key->number)
			hash_remove(&shadow->newest, &key->pid);
		hash_remove(&shadow->generations, key);
	}
	if (over.len)
		forget_orphans(shadow);
}
