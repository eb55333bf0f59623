// SPDX-License-Identifier: GPL-2.0-only
#include "source/live/probe_audit.h"

#include <inttypes.h>
#include <limits.h>

#include <kscope/files.h>
#include "probe/probe.h"
#include "symbol/elf_file.h"
#include "symbol/mapped_code.h"
#include "target/proc.h"

#define MAX_PROCESSES 65536

struct audited_file {
	struct stat status;
	struct build_id build_id;
	char *path;
	VEC(u64) offsets;
	struct hash bases; /* by process: the address of its code, less the offset of that */
	bool told_other, told_moved;
};

struct probe_audit {
	const struct target *target;
	struct context *context;
	VEC(struct audited_file) files;
	u64 checked_ns;
};

struct region {
	u64 start, end, offset, inode;
	char access[5];
	char *path;
	bool deleted;
};

typedef VEC(struct region) region_vec;

static void add_place(void *arg, int fd, u64 offset)
{
	__autofree char *link = xasprintf("/proc/self/fd/%d", fd);
	__cleanup(elf_file_freep) struct elf_file *elf = NULL;
	struct probe_audit *audit = arg;
	struct audited_file file = {};
	char path[PATH_MAX + 1] = "";

	fstat(fd, &file.status);
	vec_for_each(known, &audit->files) {
		if (same_inode(&known->status, &file.status)) {
			vec_push(&known->offsets, offset);
			return;
		}
	}
	elf = elf_file_open(fcntl(fd, F_DUPFD_CLOEXEC, 0));
	if (!elf || readlink(link, path, PATH_MAX) < 0)
		return;
	path_trim_deleted(path);
	file.path = xstrdup(path);
	file.build_id = elf->build_id;
	vec_push(&file.offsets, offset);
	hash_init(&file.bases, sizeof(pid_t), sizeof(u64));
	vec_push(&audit->files, file);
}

struct probe_audit *probe_audit_new(const event_vec *events, const struct target *target,
				    struct context *context)
{
	struct probe_audit *audit = NEW(struct probe_audit);

	audit->target = target;
	audit->context = context;
	vec_for_each(event, events)
		if (target->kind == TARGET_TASKS)
			probe_list_places(*event, add_place, audit);
	if (!audit->files.len)
		free(TAKE(audit));
	return audit;
}

void probe_audit_free(struct probe_audit *audit)
{
	if (!audit)
		return;
	vec_for_each(file, &audit->files) {
		free(file->path);
		vec_free(&file->offsets);
		hash_free(&file->bases);
	}
	vec_free(&audit->files);
	free(audit);
}

static void tell_of_other_file(struct probe_audit *audit, struct audited_file *file, pid_t pid)
{
	if (!file->told_other)
		context_gap(
			audit->context,
			"process %d runs another %s than the one that is probed, so its calls are "
			"not seen; the file was replaced, or is a container's. Attach to that "
			"process alone",
			pid, file->path);
	file->told_other = true;
}

static void tell_of_move(struct probe_audit *audit, struct audited_file *file, pid_t pid,
			 bool while_probed)
{
	if (!file->told_moved)
		context_gap(
			audit->context,
			"process %d has moved probed code of %s out of the file's mapping, as for "
			"huge pages, and a uprobe cannot fire there%s; turn that off in the program",
			pid, file->path,
			while_probed ? ". If it copied a breakpoint too, it gets SIGTRAP there" :
				       "");
	file->told_moved = true;
}

static void note_base(struct audited_file *file, pid_t pid, u64 start, u64 size, u64 file_offset)
{
	vec_for_each(offset, &file->offsets)
		if (*offset - file_offset < size && file->bases.len < MAX_PROCESSES)
			*(u64 *)hash_insert(&file->bases, &pid) = start - file_offset;
}

static void regions_free(region_vec *regions)
{
	vec_for_each(region, regions)
		free(region->path);
	vec_free(regions);
}

static void read_regions(pid_t pid, region_vec *regions)
{
	__cleanup(fclosep) FILE *maps = proc_fopen(pid, "maps");
	__autofree char *line = NULL;
	size_t size = 0;

	while (maps && getline(&line, &size, maps) > 0) {
		struct region region = {};
		int path_at = 0;

		/* NOLINTNEXTLINE(cert-err34-c): the kernel wrote it. */
		sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
		       &region.start, &region.end, region.access, &region.offset, &region.inode,
		       &path_at);
		if (!path_at || (!region.inode && region.access[2] != 'x'))
			continue;
		region.path = xstrndup(line + path_at, strcspn(line + path_at, "\n"));
		region.deleted = strstr(region.path, " (deleted)");
		path_trim_deleted(region.path);
		vec_push(regions, region);
	}
}

/* The numbers in /proc/PID/maps are not those of stat() on overlayfs and btrfs. */
static bool maps_other_file(const struct audited_file *file, pid_t pid, const struct region *region)
{
	__autofree char *link = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
					  region->start, region->end);
	struct stat status;

	return guarded_stat(link, &status) == 0 && !same_inode(&status, &file->status);
}

static bool is_of(const struct region *region, const struct audited_file *file)
{
	return streq(region->path, file->path);
}

static bool lies_beside_anonymous_code(const region_vec *regions, const struct region *region,
				       const struct audited_file *file)
{
	for (const struct region *other = region - (region > regions->at);
	     other <= MIN(region + 1, vec_last(regions)); other++)
		if (other->access[2] == 'x' && !is_of(other, file) &&
		    (!other->path[0] || skip_prefix(other->path, "[anon") || other->deleted) &&
		    (other->end == region->start || other->start == region->end))
			return true;
	return false;
}

static const struct region *find_code(const region_vec *regions, const struct audited_file *file,
				      u64 offset)
{
	vec_for_each(region, regions)
		if (region->access[2] == 'x' &&
		    offset - region->offset < region->end - region->start && is_of(region, file))
			return region;
	return NULL;
}

static void check_file(struct probe_audit *audit, struct audited_file *file, pid_t pid,
		       const region_vec *regions)
{
	bool split = false, first = !audit->checked_ns;

	vec_for_each(region, regions) {
		if (!is_of(region, file))
			continue;
		if (region->access[2] == 'x' && maps_other_file(file, pid, region)) {
			tell_of_other_file(audit, file, pid);
			return;
		}
		if (region->access[2] == 'x')
			note_base(file, pid, region->start, region->end - region->start,
				  region->offset);
		split |= lies_beside_anonymous_code(regions, region, file);
	}
	vec_for_each(offset, &file->offsets) {
		const struct region *code =
			split || first ? find_code(regions, file, *offset) : NULL;

		if (!code && split)
			tell_of_move(audit, file, pid, !first);
		if (code && first && (code->access[1] == 'w' || code->access[3] == 's'))
			context_gap(
				audit->context,
				"process %d maps probed code of %s as writable or shared, and the "
				"kernel puts no uprobe there",
				pid, file->path);
	}
}

void probe_audit_check(struct probe_audit *audit, bool last)
{
	const struct target *target = audit ? audit->target : NULL;

	if (!audit ||
	    (!last && audit->checked_ns && monotonic_ns() - audit->checked_ns < NSEC_PER_SEC))
		return;
	vec_for_each(id, target->pids.len ? &target->pids : &target->tids) {
		__cleanup(regions_free) region_vec regions = {};

		/* Until its exec, a launched command is a copy of kscope. */
		if (audit->checked_ns || !target->on_exec || target->loaded)
			read_regions(*id, &regions);
		vec_for_each(file, &audit->files)
			check_file(audit, file, *id, &regions);
	}
	audit->checked_ns = monotonic_ns();
}

/* A record has either an inode or a build id, which a copy of the file shares. */
static bool names_other_file(const struct audited_file *file, const struct mmap_event *mapping)
{
	__autofree char *inner = xasprintf("/proc/%d/root%s", mapping->pid, mapping->path);
	struct build_id id = {};
	struct stat status;

	build_id_set(&id, mapping->build_id, mapping->build_id_len);
	if (id.len ? !build_id_equal(&id, &file->build_id) : mapping->inode == file->status.st_ino)
		return id.len;
	if (guarded_stat(inner, &status) == 0)
		return !same_inode(&status, &file->status);
	return guarded_stat(mapping->path, &status) == 0 ? !same_inode(&status, &file->status) :
							   !id.len;
}

static bool is_anonymous(const char *path)
{
	return streq(path, "//anon") || skip_prefix(path, "[anon") || strstr(path, " (deleted)");
}

void probe_audit_mmap(struct probe_audit *audit, const struct mmap_event *mapping)
{
	if (!audit)
		return;
	vec_for_each(file, &audit->files) {
		const char *rest = skip_prefix(mapping->path, file->path);
		const u64 *base = hash_find(&file->bases, &mapping->pid);

		if (rest && !*rest && !file->told_other && names_other_file(file, mapping)) {
			tell_of_other_file(audit, file, mapping->pid);
		} else if (rest && (!*rest || streq(rest, " (deleted)"))) {
			note_base(file, mapping->pid, mapping->start, mapping->size,
				  mapping->file_offset);
		} else if (base && is_anonymous(mapping->path)) {
			vec_for_each(offset, &file->offsets)
				if (*base + *offset - mapping->start < mapping->size)
					tell_of_move(audit, file, mapping->pid, true);
		}
	}
}

void probe_audit_exit(struct probe_audit *audit, pid_t tid)
{
	if (!audit)
		return;
	vec_for_each(file, &audit->files)
		hash_remove(&file->bases, &tid);
}
