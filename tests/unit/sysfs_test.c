// SPDX-License-Identifier: GPL-2.0-only
/* Cache sharing and disk ranges, on constructed sysfs trees. */
#include "unit.h"

#include <ftw.h>
#include <sys/stat.h>

#include "target/disk.h"

static void put(const char *directory, const char *name, const char *line)
{
	__autofree char *path = xasprintf("%s/%s", directory, name);
	__cleanup(fclosep) FILE *file = NULL;

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	file = fopen(path, "we");
	assert_non_null(file);
	fprintf(file, "%s\n", line);
}

static void add_cache(const char *root, int cpu, int index, const char *level, const char *type,
		      const char *cpus)
{
	__autofree char *directory = xasprintf("%s/cpu%d/cache/index%d", root, cpu, index);

	put(directory, "level", level);
	put(directory, "type", type);
	put(directory, "shared_cpu_list", cpus);
}

static int make_root(void **root)
{
	*root = xstrdup("/tmp/kscope-sysfs-XXXXXX");
	return !mkdtemp(*root);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static int remove_root(void **root)
{
	__autofree char *path = *root;

	return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static const char *shared(const char *root, int one, int other)
{
	__autovec caches_vec known = {};
	struct cpu_caches a = caches_of(&known, root, one), b = caches_of(&known, root, other);

	if (same_cache(a.l2, b.l2))
		return same_cache(a.last_level, b.last_level) ? "both" : "l2";
	return same_cache(a.last_level, b.last_level) ? "llc" : "none";
}

static void two_sockets_with_sibling_threads(void **root)
{
	static const char *const cores[] = { "0,4", "1,5", "2,6", "3,7" };

	for (int cpu = 0; cpu < 8; cpu++) {
		add_cache(*root, cpu, 0, "1", "Data", cores[cpu % 4]);
		add_cache(*root, cpu, 1, "1", "Instruction", cores[cpu % 4]);
		add_cache(*root, cpu, 2, "2", "Unified", cores[cpu % 4]);
		add_cache(*root, cpu, 3, "3", "Unified", cpu % 4 < 2 ? "0-1,4-5" : "2-3,6-7");
	}
	assert_string_equal(shared(*root, 0, 4), "both");
	assert_string_equal(shared(*root, 5, 0), "llc");
	assert_string_equal(shared(*root, 1, 2), "none");
}

static void without_an_l3_the_l2_is_last(void **root)
{
	for (int cpu = 0; cpu < 4; cpu++) {
		add_cache(*root, cpu, 0, "1", "Unified", (char[]){ '0' + cpu, 0 });
		add_cache(*root, cpu, 1, "2", "Unified", cpu < 2 ? "0-1" : "2-3");
	}
	assert_string_equal(shared(*root, 2, 3), "both");
	assert_string_equal(shared(*root, 1, 2), "none");
}

static void levels_count_and_not_indexes_or_instruction_caches(void **root)
{
	for (int cpu = 0; cpu < 2; cpu++) {
		add_cache(*root, cpu, 0, "4", "Unified", "0-1");
		add_cache(*root, cpu, 1, "2", "Data", cpu ? "1" : "0");
		add_cache(*root, cpu, 2, "2", "Instruction", "0-1");
		add_cache(*root, cpu, 3, "3", "Unified", cpu ? "1" : "0");
	}
	assert_string_equal(shared(*root, 0, 1), "llc");
}

static void cpus_without_caches_share_none_until_they_appear(void **root)
{
	__autovec caches_vec known = {};

	assert_string_equal(shared(*root, 0, 1), "none");
	assert_true(caches_of(&known, *root, 9).last_level < 0);
	add_cache(*root, 9, 0, "2", "Unified", "8-9");
	assert_int_equal(caches_of(&known, *root, 9).last_level, 8);
}

static void a_partition_is_a_range_of_its_disk_whatever_its_own_number(void **root)
{
	__autofree char *disk = xasprintf("%s/nvme0n1", (char *)*root);
	__autofree char *partition = xasprintf("%s/nvme0n1p2", disk);
	__autoerror struct error err = {};
	struct disk_range range;

	put(disk, "dev", "259:3");
	put(partition, "dev", "259:9");
	put(partition, "partition", "2");
	put(partition, "start", "6442450944");
	put(partition, "size", "4096");
	assert_int_equal(disk_read_sysfs(partition, &range, &err), -EINVAL);
	assert_contains(err.text, "no request queue");

	put(disk, "mq/0/nr_tags", "64");
	assert_int_equal(disk_read_sysfs(partition, &range, &err), 0);
	assert_int_equal(range.dev, 259 << 20 | 3);
	assert_int_equal(range.first_sector, 6442450944);
	assert_int_equal(range.end_sector, 6442450944 + 4096);
	assert_int_equal(disk_read_sysfs(disk, &range, &err), 0);
	assert_int_equal(range.end_sector, 0);
}

#define TREE_TEST(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(two_sockets_with_sibling_threads),
		TREE_TEST(without_an_l3_the_l2_is_last),
		TREE_TEST(levels_count_and_not_indexes_or_instruction_caches),
		TREE_TEST(cpus_without_caches_share_none_until_they_appear),
		TREE_TEST(a_partition_is_a_range_of_its_disk_whatever_its_own_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
