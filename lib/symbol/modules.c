// SPDX-License-Identifier: GPL-2.0-only
#include "symbol/modules.h"

#include <sys/resource.h>

#include <kscope/files.h>
#include "runtime/jit/jit_map.h"
#include "symbol/mapped_code.h"
#include "symbol/mapped_file.h"
#include "symbol/offline_private.h"

static struct module *add(struct modules *modules, enum module_kind kind, const char *path)
{
	struct module *module = NEW(struct module);

	module->kind = kind;
	module->path = xstrdup(path);
	module->owner = modules;
	module->serial = ++modules->last_serial;
	module->index = modules->all.len;
	module->nr_users = 1;
	vec_push(&modules->all, module);
	modules->nr_open++;
	return module;
}

void module_destroy(struct module *module)
{
	struct modules *modules = module->owner;

	(*vec_last(&modules->all))->index = module->index;
	vec_swap_remove(&modules->all, &modules->all.at[module->index]);
	hash_remove(&modules->by_key, &module->keys[KEY_INODE]);
	module_close(module);
	free(module->path);
	free(module);
}

void modules_init(struct modules *modules, struct kallsyms *kallsyms)
{
	struct stat root = {};

	guarded_stat("/", &root);
	*modules = (struct modules){ .kallsyms = kallsyms,
				     .start_ns = clock_ns(CLOCK_BOOTTIME),
				     .root_device = root.st_dev };
	roots_init(&modules->roots);
	hash_init(&modules->by_key, sizeof(struct digest), sizeof(struct module *));
	modules->overflow = add(modules, MODULE_FILE, "[too many files]");
	modules->overflow->open_error = -EMFILE;
}

void modules_free(struct modules *modules)
{
	while (modules->all.len)
		module_destroy(*vec_last(&modules->all));
	vec_free(&modules->all);
	vec_free(&modules->idle);
	vec_free(&modules->watchers);
	hash_free(&modules->by_key);
	offline_free(modules->roots.offline);
	roots_free(&modules->roots);
}

static struct module *find(const struct modules *modules, struct digest key)
{
	struct module **module = hash_find(&modules->by_key, &key);

	return module ? *module : NULL;
}

static void set_key(struct module *module, enum module_key which, struct digest key)
{
	hash_remove(&module->owner->by_key, &module->keys[which]);
	module->keys[which] = key;
	*(struct module **)hash_insert(&module->owner->by_key, &key) = module;
}

static void drop_keys(struct module *module)
{
	for (int which = 0; which < NR_MODULE_KEYS; which++)
		hash_remove(&module->owner->by_key, &module->keys[which]);
	memset(module->keys, 0, sizeof(module->keys));
}

static void leave_idle(struct module *module)
{
	struct modules *modules = module->owner;
	struct module **at = modules->idle.at;

	while (*at != module)
		at++;
	memmove(at, at + 1, (vec_last(&modules->idle) - at) * sizeof(*at));
	modules->idle.len--;
}

static void drop_user(struct module *module)
{
	if (module && !--module->nr_users)
		vec_push(&module->owner->idle, module);
}

static void tell_watchers(struct module *module)
{
	if (module->pinned)
		vec_for_each(watcher, &module->owner->watchers)
			(*watcher)->closing(*watcher, module);
}

static void close_idle(struct module *module)
{
	struct modules *modules = module->owner;

	leave_idle(module);
	drop_keys(module);
	tell_watchers(module);
	drop_user(TAKE(module->forked_from));
	modules->nr_open--;
	if (module->pinned)
		module_close(module);
	else
		module_destroy(module);
}

struct module *module_get(struct module *module)
{
	if (!module->nr_users++)
		leave_idle(module);
	return module;
}

void module_put(struct module *module)
{
	struct modules *modules = module->owner;

	drop_user(module);
	while (modules->idle.len > MAX_IDLE_MODULES)
		close_idle(modules->idle.at[0]);
}

void modules_release_mounts(struct modules *modules)
{
	for (size_t i = modules->idle.len; i--;) {
		struct module *module = modules->idle.at[i];

		if (!module->file || module->file->status.st_dev == modules->root_device ||
		    module->listed)
			continue;
		tell_watchers(module);
		if (!module->awaits_download)
			close_idle(module);
	}
}

/* A module mostly holds one descriptor, and three at most. Perf events need the rest. */
static size_t max_open(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return MIN(MAX_OPEN_MODULES, limit.rlim_cur / 4);
}

bool modules_full(const struct modules *modules)
{
	return modules->max_open && modules->nr_open - modules->idle.len >= modules->max_open;
}

static bool make_room(struct modules *modules)
{
	size_t max = modules->max_open = max_open();

	while (modules->nr_open >= max && modules->idle.len)
		close_idle(modules->idle.at[0]);
	return modules->nr_open < max && modules->all.len < MAX_MODULES;
}

/* The path counts, since a copy under another name may be stripped, and is shown by that name. */
static struct digest make_key(const char *path, const void *identity, size_t len)
{
	struct digest key = {};

	digest_string(&key, path);
	digest_bytes(&key, identity, len);
	return key;
}

static struct digest build_id_key(const char *path, const struct build_id *id)
{
	return make_key(path, id, sizeof(*id));
}

/* The module under @key, unless its file has been overwritten. */
static struct module *find_intact(struct modules *modules, struct digest key)
{
	struct module *module = find(modules, key);

	if (!module || !module->file || !elf_file_changed(module->file))
		return module;
	drop_keys(module);
	return NULL;
}

/*
 * Records come in batches, in which each new process maps the same libraries. One check covers
 * the mappings from before it, but only a second of them, since the clock may be set back.
 */
static struct module *find_intact_at(struct modules *modules, struct digest key, u64 wall_time_ns)
{
	struct module *module = find(modules, key);

	if (!module || (wall_time_ns < module->intact_wall_ns &&
			module->intact_wall_ns - wall_time_ns < NSEC_PER_SEC))
		return module;
	module->intact_wall_ns = clock_ns(CLOCK_REALTIME_COARSE);
	return find_intact(modules, key);
}

static struct module *get_or_add(struct modules *modules, struct module *known, const char *path)
{
	if (known)
		return module_get(known);
	return make_room(modules) ? add(modules, MODULE_FILE, path) : NULL;
}

static struct module *get_by_build_id(struct modules *modules, const struct mmap_event *event,
				      const char *path, const struct build_id *id)
{
	struct digest key = build_id_key(path, id);
	struct module *known = find_intact_at(modules, key, event->wall_time_ns);
	struct module *module = get_or_add(modules, known, path);

	if (!module || module->file)
		return module;
	module->build_id = *id;
	set_key(module, KEY_BUILD_ID, key);
	module->open_error = mapped_file_open(&modules->roots, event, path, &module->file);
	/* A search that had no file had no debug link to follow. */
	if (module->file && !module->debug)
		module->debug_sought = false;
	return module;
}

static struct module *get_by_inode(struct modules *modules, const struct mmap_event *event,
				   const char *path)
{
	const u64 inode[] = { event->device, event->inode, event->inode_generation };
	struct digest key = make_key(path, inode, sizeof(inode));
	__cleanup(elf_file_freep) struct elf_file *file = NULL;
	struct module *module = find_intact_at(modules, key, event->wall_time_ns);
	int r;

	if (module && module->file)
		return module_get(module);
	r = mapped_file_open(&modules->roots, event, path, &file);
	/* With no descriptor held, the inode number may have passed to another file. */
	if (module && file)
		drop_keys(TAKE(module));
	if (file && file->build_id.len)
		module = find_intact(modules, build_id_key(path, &file->build_id));
	module = get_or_add(modules, module, path);
	if (!module)
		return NULL;

	if (!module->file || (file && same_inode(&module->file->status, &file->status)))
		set_key(module, KEY_INODE, key);
	if (module->file)
		return module;
	if (file && file->build_id.len) {
		module->build_id = file->build_id;
		set_key(module, KEY_BUILD_ID, build_id_key(path, &file->build_id));
	}
	module->open_error = r;
	module->file = TAKE(file);
	return module;
}

static void take_offline_file(struct module *module, struct offline_file found)
{
	module->file = found.file;
	module->offline_problem = found.file ? NULL : found.problem;
	module->caveat = found.caveat ?: module->caveat;
	if (found.file)
		module->build_id = found.file->build_id;
}

static struct module *get_offline(struct modules *modules, const struct mmap_event *event,
				  const char *path)
{
	struct offline *offline = modules->roots.offline;
	const u64 inode[] = { event->device, event->inode, event->inode_generation };
	struct build_id id = offline_build_id(offline, event, path);
	struct digest key = id.len ? build_id_key(path, &id) : make_key(path, inode, sizeof(inode));
	struct module *known = find_intact(modules, key);
	struct module *module = get_or_add(modules, known, path);

	if (!module)
		return NULL;
	module->caveat = offline_note_mapping(offline, event, path) ?: module->caveat;
	/* Without a build id, a later mapping may fit where a part of the code did not. */
	if (module->file || (known && id.len))
		return module;
	module->build_id = id;
	set_key(module, KEY_BUILD_ID, key);
	take_offline_file(module, offline_find_file(offline, event, path));
	module->debug_sought = module->debug;
	return module;
}

struct module *modules_get_file(struct modules *modules, const struct mmap_event *event)
{
	__autofree char *path = xstrdup(event->path);
	struct module *module;
	struct build_id id;

	path_trim_deleted(path);
	build_id_set(&id, event->build_id, event->build_id_len);
	if (modules->roots.offline)
		module = get_offline(modules, event, path);
	else if (id.len)
		module = get_by_build_id(modules, event, path, &id);
	else
		module = get_by_inode(modules, event, path);
	return module ?: module_get(modules->overflow);
}

struct module *modules_get_unread(struct modules *modules, pid_t pid)
{
	__autofree char *path = xasprintf("/proc/%d/maps", pid);
	struct module *module = get_or_add(modules, NULL, path);

	if (!module)
		return module_get(modules->overflow);
	module->open_error = -EDEADLK;
	return module;
}

struct module *modules_get_described(struct modules *modules, struct digest key,
				     enum module_kind kind, const char *path)
{
	struct module *module = find(modules, key);

	if (module || modules->all.len >= MAX_MODULES)
		return module;
	module = add(modules, kind, path);
	set_key(module, KEY_INODE, key);
	module_close(module);
	module->nr_users = 0;
	modules->nr_open--;
	return module;
}

void modules_disown_stalled(struct modules *modules)
{
	vec_for_each(module, &modules->all)
		if (module_stall(*module))
			drop_keys(*module);
}

/* There are few of these, so they are kept to the end. */
static struct module *get_permanent(struct modules *modules, enum module_kind kind,
				    const char *name, bool variant)
{
	struct digest key = make_key(name, &variant, sizeof(variant));
	struct module *module = find(modules, key);

	if (!module) {
		module = add(modules, kind, name);
		set_key(module, KEY_INODE, key);
		modules->nr_open--;
	}
	return module_get(module);
}

struct module *modules_get_vdso(struct modules *modules, const struct mmap_event *event)
{
	/* These are never freed, and a recording may hold any number of names like "[uprobes". */
	bool is_uprobes = !streq(event->path, "[vdso]") && modules->roots.offline;
	struct module *module =
		get_permanent(modules, MODULE_VDSO, is_uprobes ? "[uprobes]" : event->path,
			      is_compat_vdso(event));

	if (module->file || !streq(event->path, "[vdso]"))
		return module;
	if (modules->roots.offline)
		take_offline_file(module, offline_find_vdso(modules->roots.offline, event));
	else if ((module->file = mapped_vdso_open(event)))
		module->build_id = module->file->build_id;
	return module;
}

struct module *modules_get_kernel(struct modules *modules, const char *name)
{
	return get_permanent(modules, MODULE_KERNEL, name, false);
}

struct module *modules_get_jit(struct modules *modules, pid_t pid, struct module *forked_from)
{
	struct module *module;
	struct jit_map *map;

	if (!make_room(modules))
		return module_get(modules->overflow);
	map = jit_map_new(&modules->roots, pid, modules->start_ns);
	module = add(modules, MODULE_JIT, jit_map_path(map));
	module->jit_map = map;
	/* Skipping a generation keeps a process that forks and exits for ever from making a chain. */
	if (forked_from)
		module->forked_from = module_get(forked_from->forked_from ?: forked_from);
	return module;
}
