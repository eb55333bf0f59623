// SPDX-License-Identifier: GPL-2.0-only
#include "target/cgroup.h"

#include <fcntl.h>
#include <fts.h>
#include <mntent.h>
#include <regex.h>
#include <sys/stat.h>

#define PATTERN_CHARACTERS "{}[]()|*+?^$"

struct hierarchy {
	char *mount;
	bool v2;
	string_vec all; /* every directory, once a pattern or a suggestion needs them */
	string_vec chosen;
};

static void hierarchy_free(struct hierarchy *hierarchy)
{
	free(hierarchy->mount);
	string_vec_free(&hierarchy->all);
	string_vec_free(&hierarchy->chosen);
}

/* The controller is in v2 unless a v1 mount has taken it. */
static int find_mount(struct hierarchy *hierarchy, struct error *err)
{
	__cleanup(fclosep) FILE *mounts = fopen("/proc/self/mounts", "re");
	struct mntent *mount;

	while (mounts && (mount = getmntent(mounts))) {
		bool v1 = streq(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");

		if (v1 || (streq(mount->mnt_type, "cgroup2") && !hierarchy->mount)) {
			free(hierarchy->mount);
			hierarchy->mount = xstrdup(mount->mnt_dir);
			hierarchy->v2 = !v1;
		}
	}
	if (!hierarchy->mount)
		return error_system(
			err, -ENOENT,
			"no cgroup file system has the perf_event controller; mount one "
			"with: mount -t cgroup2 none /sys/fs/cgroup");
	return 0;
}

static void list_directories(struct hierarchy *hierarchy)
{
	char *roots[] = { hierarchy->mount, NULL };
	FTSENT *entry;
	FTS *walk;

	if (hierarchy->all.len)
		return;
	walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
	if (!walk)
		return;
	while ((entry = fts_read(walk)))
		if (entry->fts_info == FTS_D)
			vec_push(&hierarchy->all, xstrdup(entry->fts_path));
	fts_close(walk);
}

/* What users call @directory: its path under the mount, without a leading slash. */
static const char *short_name(const struct hierarchy *hierarchy, const char *directory)
{
	const char *rest = skip_prefix(directory, hierarchy->mount) ?: directory;

	return rest + strspn(rest, "/");
}

static bool is_inside(const char *path, const char *directory)
{
	const char *rest = skip_prefix(path, directory);

	return rest && (!*rest || *rest == '/');
}

static int choose_path(struct hierarchy *hierarchy, const char *item, struct error *err)
{
	struct nearest nearest = { .word = short_name(hierarchy, item) };
	__autofree char *joined = xasprintf("%s/%s", hierarchy->mount, nearest.word);
	__autofree char *path = realpath(joined, NULL);
	struct stat status;

	if (path && is_inside(path, hierarchy->mount) && stat(path, &status) == 0 &&
	    S_ISDIR(status.st_mode)) {
		vec_push(&hierarchy->chosen, TAKE(path));
		return 0;
	}
	list_directories(hierarchy);
	vec_for_each(directory, &hierarchy->all)
		nearest_offer(&nearest, short_name(hierarchy, *directory));
	error_set(err, STATUS_USAGE, "no cgroup '%s' under %s", item, hierarchy->mount);
	nearest_suggest(&nearest, "", err);
	return -ENOENT;
}

static int compile(const char *pattern, regex_t *regex, struct error *err)
{
	char reason[128];
	int r = regcomp(regex, pattern, REG_NOSUB);

	if (!r)
		return 0;
	regerror(r, regex, reason, sizeof(reason));
	return error_usage(err, "'%s' is not a basic regular expression: %s", pattern, reason);
}

/* With or without the leading slash that /proc/PID/cgroup shows. Unless it is "", @name follows one. */
static bool name_matches(const regex_t *regex, const char *name)
{
	return !regexec(regex, name, 0, NULL, 0) ||
	       !regexec(regex, *name ? name - 1 : "/", 0, NULL, 0);
}

static int choose_matches(struct hierarchy *hierarchy, const char *pattern, struct error *err)
{
	size_t before = hierarchy->chosen.len;
	regex_t regex;
	int r = compile(pattern, &regex, err);

	if (r < 0)
		return r;
	list_directories(hierarchy);
	vec_for_each(directory, &hierarchy->all)
		if (name_matches(&regex, short_name(hierarchy, *directory)))
			vec_push(&hierarchy->chosen, xstrdup(*directory));
	regfree(&regex);
	if (hierarchy->chosen.len == before)
		return error_usage(err, "no cgroup under %s matches the regular expression '%s'",
				   hierarchy->mount, pattern);
	return 0;
}

static int shorter_first(const void *a, const void *b)
{
	return COMPARE(strlen(*(char *const *)a), strlen(*(char *const *)b));
}

/* A cgroup's events cover its descendants, so a nested one would count twice. */
static bool is_covered(const struct target *target, const char *path)
{
	vec_for_each(cgroup, &target->cgroups)
		if (is_inside(path, cgroup->path))
			return true;
	return false;
}

int cgroups_resolve(struct target *target, const char *list, struct error *err)
{
	__cleanup(hierarchy_free) struct hierarchy hierarchy = {};
	__autofree char *copy = xstrdup(list);
	char *rest = copy;
	int r = find_mount(&hierarchy, err);

	for (const char *item; r == 0 && (item = strsep(&rest, ","));)
		r = (strpbrk(item, PATTERN_CHARACTERS) ? choose_matches : choose_path)(&hierarchy,
										       item, err);
	if (r < 0)
		return r;

	vec_sort(&hierarchy.chosen, shorter_first);
	vec_for_each(path, &hierarchy.chosen) {
		int fd;

		if (is_covered(target, *path))
			continue;
		fd = open(*path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd < 0)
			return error_system(err, -errno, "cannot open cgroup %s: %m", *path);
		vec_push(&target->cgroups, { TAKE(*path), fd, hierarchy.v2 });
	}
	return 0;
}

static bool path_matches(char *item, const char *name)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified",
					      "/sys/fs/cgroup" };

	for (size_t len = strlen(item); len && item[len - 1] == '/';)
		item[--len] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++)
		item += is_inside(item, mounts[i]) ? strlen(mounts[i]) : 0;
	item += strspn(item, "/");
	return !*item || is_inside(name, item);
}

static int pattern_matches(const char *pattern, const char *name, struct error *err)
{
	__autofree char *path = xasprintf("/%s", name);
	regex_t regex;
	int r = compile(pattern, &regex, err);

	if (r < 0)
		return r;
	for (char *end = path + strlen(path); end && !r; end = strrchr(path, '/')) {
		*end = '\0';
		r = name_matches(&regex, end == path ? "" : path + 1);
	}
	regfree(&regex);
	return r;
}

int cgroups_match(const char *list, const char *path, struct error *err)
{
	__autofree char *copy = xstrdup(list);
	const char *name = path + strspn(path, "/");
	char *rest = copy;
	bool any = false;

	for (char *item; (item = strsep(&rest, ","));) {
		int r = strpbrk(item, PATTERN_CHARACTERS) ? pattern_matches(item, name, err) :
							    path_matches(item, name);

		if (r < 0)
			return r;
		any |= r;
	}
	return any;
}

struct cgroup_names {
	struct hierarchy hierarchy;
	struct hash by_id; /* to one of hierarchy.all */
};

struct cgroup_names *cgroup_names_new(void)
{
	struct cgroup_names *names = NEW(struct cgroup_names);
	__autoerror struct error none = {};

	hash_init(&names->by_id, sizeof(u64), sizeof(const char *));
	find_mount(&names->hierarchy, &none);
	return names;
}

void cgroup_names_free(struct cgroup_names *names)
{
	if (!names)
		return;
	hierarchy_free(&names->hierarchy);
	hash_free(&names->by_id);
	free(names);
}

/* A cgroup's id is the inode number of its directory. */
const char *cgroup_names_find(struct cgroup_names *names, u64 id)
{
	struct hierarchy *hierarchy = &names->hierarchy;
	const char **found;

	if (!hash_find(&names->by_id, &id) && hierarchy->mount) {
		hash_clear(&names->by_id);
		string_vec_free(&hierarchy->all);
		list_directories(hierarchy);
		vec_for_each(directory, &hierarchy->all) {
			struct stat status;

			if (stat(*directory, &status) == 0)
				*(const char **)hash_insert(&names->by_id,
							    &(u64){ status.st_ino }) =
					*directory + strlen(hierarchy->mount);
		}
	}
	found = hash_find(&names->by_id, &id);
	return !found ? NULL : **found ? *found : "/";
}
