// SPDX-License-Identifier: GPL-2.0-only
/* Creates the two sets of maps, swaps them and empties them. */
#include "aggregate/bpf/maps.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <pthread.h>
#include <sys/mman.h>

#include "bpf/bpf_load.h"

/* The caches shrink from the first size towards the second as CPUs multiply, to fit the third. */
#define CACHE_MAX_BYTES (32 * 1024)
#define CACHE_MIN_BYTES (4 * 1024)
#define ALL_CACHES_BYTES (4 * 1024 * 1024)

#define MEANWHILE_US 1000

DEFINE_CLEANUP(struct bpf_maps *, bpf_maps_free)

static void size_caches(struct bpf_maps *maps)
{
	u32 nr_caches = maps->nr_cpus * BPF_NR_SETS;
	u32 budget = MAX(MIN(ALL_CACHES_BYTES / nr_caches, CACHE_MAX_BYTES), CACHE_MIN_BYTES);

	maps->slot_size = maps->layout.key_size + maps->layout.labels_offset;
	maps->slot_bits = 1;
	while (maps->slot_size << (maps->slot_bits + 1) <= budget)
		maps->slot_bits++;
	maps->cache_size = roundup(sizeof(struct bpf_cache) + (maps->slot_size << maps->slot_bits),
				   CACHE_LINE_BYTES);
	maps->arena_size = sizeof(struct bpf_arena) + (size_t)nr_caches * maps->cache_size;
}

static int create_maps(struct bpf_maps *maps)
{
	const struct bpf_layout *layout = &maps->layout;
	LIBBPF_OPTS(bpf_map_create_opts, mappable, .map_flags = BPF_F_MMAPABLE);
	LIBBPF_OPTS(bpf_map_create_opts, outer);

	maps->arena_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "kscope_arena", sizeof(u32),
					maps->arena_size, 1, &mappable);
	if (maps->arena_fd < 0)
		return maps->arena_fd;

	/* Preallocated, since a burst of new keys outruns the allocator that programs can use. */
	for (int set = 0; set < BPF_NR_SETS; set++) {
		maps->cells[set] =
			bpf_map_create(BPF_MAP_TYPE_HASH, "kscope_cells", layout->key_size,
				       layout->value_size, layout->max_cells, NULL);
		if (maps->cells[set] < 0)
			return maps->cells[set];
	}

	outer.inner_map_fd = maps->arena_fd;
	maps->barrier = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, "kscope_barrier", sizeof(u32),
				       sizeof(u32), 1, &outer);
	return MIN(maps->barrier, 0);
}

static bool has_stacks(const struct bpf_layout *layout)
{
	vec_for_each(rule, &layout->plan->rules)
		if (event_has_stack((*rule)->event))
			return layout->plan->by_stack || layout->plan->pairs;
	return false;
}

static int create_message_maps(struct bpf_maps *maps)
{
	for (int set = 0; has_stacks(&maps->layout) && set < BPF_NR_SETS; set++) {
		maps->sent[set] = bpf_map_create(BPF_MAP_TYPE_HASH, "kscope_sent",
						 sizeof(struct stack_digest), sizeof(u64),
						 maps->layout.max_cells, NULL);
		if (maps->sent[set] < 0)
			return maps->sent[set];
	}
	maps->scratch = bpf_map_create(BPF_MAP_TYPE_PERCPU_ARRAY, "kscope_scratch", sizeof(u32),
				       sizeof(struct scratch), NR_SCRATCH, NULL);
	if (maps->scratch < 0)
		return maps->scratch;
	maps->rings = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "kscope_rings", sizeof(u32),
				     sizeof(u32), maps->nr_cpus, NULL);
	return MIN(maps->rings, 0);
}

int bpf_maps_open(const struct plan *plan, struct bpf_maps **result, struct error *err)
{
	__cleanup(bpf_maps_freep) struct bpf_maps *maps = NEW(struct bpf_maps);
	int ret;

	*maps = (struct bpf_maps){
		.cells = { -1, -1 },
		.arena_fd = -1,
		.barrier = -1,
		.sent = { -1, -1 },
		.scratch = -1,
		.rings = -1,
		.starts = { .hash = -1, .slots = -1 },
	};
	ret = bpf_layout_init(&maps->layout, plan, err);
	if (ret)
		return ret;
	ret = libbpf_num_possible_cpus();
	if (ret <= 0)
		return bpf_refused(err, ret, "count the possible CPUs");
	maps->nr_cpus = ret;
	size_caches(maps);
	ret = create_maps(maps);
	if (!ret && (has_stacks(&maps->layout) || pairing_keeps_samples(&plan->pairing)))
		ret = create_message_maps(maps);
	if (!ret && plan->pairs)
		ret = bpf_starts_open(&maps->starts, &maps->layout, maps->nr_cpus);
	if (ret)
		return bpf_refused(err, ret, "create BPF maps");
	*result = TAKE(maps);
	return 0;
}

void bpf_maps_free(struct bpf_maps *maps)
{
	if (!maps)
		return;
	if (maps->arena)
		munmap(maps->arena, maps->arena_size);
	for (int set = 0; set < BPF_NR_SETS; set++) {
		close_fd(&maps->cells[set]);
		close_fd(&maps->sent[set]);
	}
	bpf_starts_close(&maps->starts);
	close_fd(&maps->scratch);
	close_fd(&maps->rings);
	close_fd(&maps->arena_fd);
	close_fd(&maps->barrier);
	free(maps);
}

int bpf_maps_map_arena(struct bpf_maps *maps, struct error *err)
{
	void *arena =
		mmap(NULL, maps->arena_size, PROT_READ | PROT_WRITE, MAP_SHARED, maps->arena_fd, 0);

	if (arena == MAP_FAILED)
		return bpf_refused(err, -errno, "map the BPF caches");
	maps->arena = arena;
	for (size_t i = 2; i < ARRAY_SIZE(maps->arena->log2); i++)
		maps->arena->log2[i] = maps->arena->log2[i / 2] + 1;
	return 0;
}

void bpf_maps_enable(struct bpf_maps *maps, bool enable)
{
	__atomic_store_n(&maps->arena->active, enable ? maps->set + 1 : 0, __ATOMIC_RELEASE);
	maps->dirty |= enable;
}

static void add_cell(void *rows, const u64 *key, const u64 *cell)
{
	bpf_rows_add(rows, key, cell, true);
}

static void drain_cache(const struct bpf_rows *into, const struct bpf_maps *maps,
			struct bpf_cache *cache)
{
	into->tally->missed += cache->missed;
	into->tally->overflowed += cache->overflowed;
	into->tally->unshown += cache->unshown;
	into->tally->unpaired[UNPAIRED_REPLACED] += cache->replaced;
	into->tally->unpaired[UNPAIRED_DISCARDED] += cache->discarded;
	into->tally->unpaired[UNPAIRED_ZERO_LENGTH] += cache->zero_length;
	into->tally->unpaired[UNPAIRED_THREAD_EXITED] += cache->exited;
	into->tally->unpaired[UNPAIRED_REFUSED] += cache->refused;
	into->tally->faulted += cache->faulted;
	for (size_t i = 0; i < 1U << maps->slot_bits; i++) {
		const u64 *key = (const u64 *)cache->slots + i * maps->slot_size / sizeof(u64);
		const u64 *cell = key + maps->layout.key_size / sizeof(u64);

		if (cell[0])
			bpf_rows_add(into, key, cell, false);
	}
	memset(cache, 0, maps->cache_size);
}

/* An update of a map of maps returns only when every program that was running has ended. */
static void *wait_for_programs(void *arg)
{
	struct bpf_maps *maps = arg;

	maps->wait_result =
		bpf_map_update_elem(maps->barrier, &(u32){ 0 }, &maps->arena_fd, BPF_ANY);
	return NULL;
}

int bpf_maps_swap(struct bpf_maps *maps, struct error *err)
{
	pthread_t waiter;

	if (!maps->dirty)
		return 0;
	maps->set = !maps->set;
	maps->dirty = false;
	maps->swapped = true;
	bpf_maps_enable(maps, maps->arena->active);

	if (!maps->meanwhile.run || pthread_create(&waiter, NULL, wait_for_programs, maps))
		wait_for_programs(maps);
	else
		for (; pthread_tryjoin_np(waiter, NULL); usleep(MEANWHILE_US))
			maps->meanwhile.run(maps->meanwhile.arg);
	return maps->wait_result ?
		       bpf_refused(err, maps->wait_result, "wait for the BPF programs") :
		       0;
}

int bpf_maps_collect(struct bpf_maps *maps, const struct bpf_rows *into, struct error *err)
{
	const struct bpf_layout *layout = &maps->layout;
	unsigned int set = !maps->set;
	int ret;

	if (!maps->swapped)
		return 0;
	maps->swapped = false;
	ret = bpf_map_walk(&(struct bpf_walk){ maps->cells[set], layout->key_size,
					       layout->value_size, true, add_cell, (void *)into,
					       maps->meanwhile });
	if (!ret && maps->sent[set] >= 0)
		ret = bpf_map_walk(&(struct bpf_walk){ maps->sent[set], sizeof(struct stack_digest),
						       sizeof(u64), true,
						       .meanwhile = maps->meanwhile });
	if (ret)
		return bpf_refused(err, ret, "read the BPF maps");
	for (size_t cpu = 0; cpu < maps->nr_cpus; cpu++) {
		char *cache = maps->arena->caches + (cpu * BPF_NR_SETS + set) * maps->cache_size;

		drain_cache(into, maps, (struct bpf_cache *)cache);
	}
	return 0;
}
