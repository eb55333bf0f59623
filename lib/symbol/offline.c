// SPDX-License-Identifier: GPL-2.0-only
/* What a recording says of its machine, and the files of user space that agree with it. */
#include "symbol/offline_private.h"

#include <sys/utsname.h>

#include <kscope/files.h>
#include "symbol/mapped_file.h"
#include "symbol/modules.h"

/* A JVM writes its map as it exits, or when it is asked to after the recording. */
#define JIT_MAP_GRACE_S 60

#define FETCH_IT \
	"unpack the output of perf archive in ~/.debug, or give a copy of its machine's files with --symfs"
#define COPY_JIT_MAP "; if it is that process's, copy it to DIR/tmp and give --symfs DIR"

static u16 machine_named(const char *arch)
{
	static const struct {
		const char *prefix;
		u16 machine;
	} machines[] = {
		{ "x86_64", EM_X86_64 }, { "i386", EM_386 },	    { "i586", EM_386 },
		{ "i686", EM_386 },	 { "aarch64", EM_AARCH64 }, { "arm64", EM_AARCH64 },
		{ "arm", EM_ARM },	 { "ppc64", EM_PPC64 },	    { "ppc", EM_PPC },
		{ "s390", EM_S390 },	 { "riscv", EM_RISCV },	    { "mips", EM_MIPS },
	};

	for (size_t i = 0; arch && i < ARRAY_SIZE(machines); i++)
		if (skip_prefix(arch, machines[i].prefix))
			return machines[i].machine;
	return EM_NONE;
}

static char *cache_directory(void)
{
	const char *directory = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");

	if (directory && *directory)
		return xstrdup(directory);
	return home && *home ? xasprintf("%s/.debug", home) : NULL;
}

static struct offline *offline_new(struct modules *modules)
{
	struct offline *offline = NEW(struct offline);

	offline->roots = &modules->roots;
	offline->symfs = -ENOENT;
	offline->cache = cache_directory();
	hash_init(&offline->build_ids, sizeof(struct digest), sizeof(struct recorded_id));
	offline->kernel = offline_kernel_new(offline, modules->kallsyms);
	return offline;
}

void offline_free(struct offline *offline)
{
	if (!offline)
		return;
	offline_kernel_free(offline->kernel);
	hash_free(&offline->build_ids);
	free(offline->cache);
	free(offline->release);
	free(offline);
}

/* As one of the roots, it is searched for debug files too. */
static int open_symfs(struct offline *offline, const char *path)
{
	__autoclose int fd = open_in_root(AT_FDCWD, path);
	struct stat status, root;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0 || !S_ISDIR(status.st_mode))
		return -ENOTDIR;
	offline->symfs_is_root = !guarded_stat("/", &root) && same_inode(&root, &status);
	offline->symfs = TAKE_FD(fd);
	vec_push(&offline->roots->others, { offline->symfs });
	return 0;
}

int spaces_go_offline(struct spaces *spaces, const struct offline_options *options)
{
	struct modules *modules = spaces_modules(spaces);
	struct offline *offline = modules->roots.offline ?: offline_new(modules);
	struct utsname here = {};

	modules->roots.offline = offline;
	uname(&here);
	free(offline->release);
	offline->release = xstrdup(options->release ?: "");
	offline->machine = machine_named(options->arch);
	offline->same_host = options->hostname && streq(options->hostname, here.nodename);
	offline->same_release = streq(offline->release, here.release);
	offline->start_time = options->start_time;
	offline->end_time = options->end_time;
	offline->owner = options->owner;
	return options->symfs && offline->symfs < 0 ? open_symfs(offline, options->symfs) : 0;
}

/* Says why in @found, if the file is there and cannot be read. */
static struct elf_file *open_candidate(int root, const char *path, struct offline_file *found)
{
	int fd = path ? open_recorded_path(root, path) : -ENOENT;

	if (fd == -EACCES)
		found->problem = "permission denied; run as root, or give a copy with --symfs";
	else if (fd == -ETIMEDOUT)
		found->problem = STALLED_FILESYSTEM "; check its server or device";
	return elf_file_open(fd);
}

static bool take_if_same_build(struct offline_file *found, struct elf_file *file,
			       const struct build_id *id)
{
	if (file && is_recorded_build_id(id, &file->build_id)) {
		*found = (struct offline_file){ file };
		return true;
	}
	if (file)
		found->problem =
			"the file here is of another build than the recorded one; " FETCH_IT;
	elf_file_free(file);
	return false;
}

static bool try_cache(const struct offline *offline, const struct build_id *id, const char *name,
		      struct offline_file *found)
{
	__autofree char *path = offline_cache_path(offline, id, name);
	/* Before Linux 4.8, the entry was the file itself. */
	__autofree char *old_path = offline_cache_path(offline, id, "");

	return take_if_same_build(found, open_candidate(AT_FDCWD, path, found), id) ||
	       take_if_same_build(found, open_candidate(AT_FDCWD, old_path, found), id);
}

static bool runs_on(u16 file, u16 machine)
{
	return machine == EM_NONE || file == machine || (file == EM_386 && machine == EM_X86_64) ||
	       (file == EM_ARM && machine == EM_AARCH64) || (file == EM_PPC && machine == EM_PPC64);
}

/* A loader maps a segment of code, and may first map the whole file's span with it. */
static bool fits_segment(const struct elf_file *file, const GElf_Phdr *segment,
			 const struct mmap_event *event, u64 page)
{
	const GElf_Phdr *last = vec_last(&file->segments);
	u64 start = segment->p_vaddr & -page;

	return segment->p_flags & PF_X && event->file_offset == (segment->p_offset & -page) &&
	       (event->size == roundup(segment->p_vaddr + segment->p_filesz, page) - start ||
		event->size == roundup(last->p_vaddr + last->p_memsz, page) - start);
}

static bool fits_mapping(const struct offline *offline, const struct elf_file *file,
			 const struct mmap_event *event)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(file->elf, &header) || !runs_on(header.e_machine, offline->machine) ||
	    (header.e_ident[EI_CLASS] == ELFCLASS32 && event->start > UINT32_MAX))
		return false;
	vec_for_each(segment, &file->segments)
		for (u64 page = 4 << 10; page <= 64 << 10; page *= 4)
			if (fits_segment(file, segment, event, page))
				return true;
	return false;
}

static bool is_after(const struct offline *offline, time_t time)
{
	return offline->end_time && time > offline->end_time;
}

#define NO_ID "no build id was recorded, and "
#define UNPROVEN NO_ID "the names may be of another build; " RECORD_IDS

static struct offline_file find_without_id(const struct offline *offline,
					   const struct mmap_event *event, const char *path)
{
	struct offline_file found = {
		.problem = "not found; give a copy of its machine's files with --symfs"
	};
	__cleanup(elf_file_freep) struct elf_file *here = open_candidate(AT_FDCWD, path, &found);
	__cleanup(elf_file_freep) struct elf_file *copy = NULL;
	bool unchanged = here && !is_after(offline, here->status.st_mtime);

	/* cp -p sets mtime back, but a new hard link changes ctime too. */
	if (unchanged && is_mapped_inode(here, event) && fits_mapping(offline, here, event)) {
		if (!offline->same_host || !offline->end_time ||
		    is_after(offline, here->status.st_ctime))
			found.caveat = UNPROVEN;
		found.file = TAKE(here);
		return found;
	}
	if (offline_recorded_id(offline, path))
		return (struct offline_file){
			.problem = "several builds were recorded under this path; " RECORD_IDS
		};
	if (offline->symfs >= 0)
		copy = open_candidate(offline->symfs, path, &found);
	/* PERF_RECORD_MMAP has no inode. */
	if (!copy && unchanged && !event->inode && offline->same_host)
		copy = TAKE(here);
	if (copy && fits_mapping(offline, copy, event))
		return (struct offline_file){ TAKE(copy), .caveat = UNPROVEN };
	if (copy || (here && !fits_mapping(offline, here, event)))
		found.problem = NO_ID
			"the file here does not fit the mapping; give the right one with --symfs";
	else if (here)
		found.problem = NO_ID
			"the file here is not the one that was mapped; if it is a true copy, give --symfs /";
	return found;
}

struct offline_file offline_find_file(const struct offline *offline, const struct mmap_event *event,
				      const char *path)
{
	struct build_id id = offline_build_id(offline, event, path);
	struct offline_file found = { .problem = "not found; " FETCH_IT };

	if (!id.len)
		return find_without_id(offline, event, path);
	if (try_cache(offline, &id, "elf", &found) ||
	    (offline->symfs >= 0 &&
	     take_if_same_build(&found, open_candidate(offline->symfs, path, &found), &id)))
		return found;
	take_if_same_build(&found, open_candidate(AT_FDCWD, path, &found), &id);
	return found;
}

struct offline_file offline_find_vdso(const struct offline *offline, const struct mmap_event *event)
{
	bool compat = is_compat_vdso(event);
	struct build_id id = offline_build_id(
		offline, event,
		compat && offline_recorded_id(offline, "[vdso32]") ? "[vdso32]" : "[vdso]");
	struct offline_file found = {};

	/* perf record --buildid-mmap gives no id for the vDSO, but that is a part of the kernel. */
	if (!id.len && !offline_kernel_is_running(offline->kernel))
		return (struct offline_file){
			.problem =
				"no build id was recorded; record to a file, with none of -z, --no-buildid and --buildid-mmap"
		};
	if (!id.len)
		found.file = own_vdso_open();
	else if (!try_cache(offline, &id, "vdso", &found))
		take_if_same_build(&found, own_vdso_open(), &id);
	if (found.file && compat == (gelf_getclass(found.file->elf) == ELFCLASS32))
		return found;
	elf_file_free(found.file);
	return (struct offline_file){
		.problem =
			"not the vDSO of this kernel; unpack the output of perf archive in ~/.debug"
	};
}

/* A map has no build id, and any process that has had the pid may have written it. */
static const char *jit_map_refusal(const struct offline *offline, int fd, const struct stat *entry)
{
	struct statx times = {};
	struct stat status;
	time_t created;

	if (!offline->same_host)
		return "not read, since the recording may be of another machine" COPY_JIT_MAP;
	if (fstat(fd, &status) < 0 || !same_inode(entry, &status) || status.st_nlink > 1)
		return "not read, since it is a link" COPY_JIT_MAP;
	if (status.st_uid && status.st_uid != geteuid() && status.st_uid != offline->owner)
		return "not read, since another user owns it" COPY_JIT_MAP;
	statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BTIME, &times);
	created = times.stx_mask & STATX_BTIME ? MIN(times.stx_btime.tv_sec, status.st_mtime) :
						 status.st_mtime;
	if (!offline->end_time || created > offline->end_time + JIT_MAP_GRACE_S ||
	    status.st_mtime + 1 < (offline->start_time ?: offline->end_time))
		return "not read, since it was not written at the time of the recording" COPY_JIT_MAP;
	return NULL;
}

int offline_open_jit_map(const struct offline *offline, const char *path, const char **refusal)
{
	__autoclose int fd =
		offline->symfs_is_root ? -ENOENT : open_recorded_path(offline->symfs, path);
	struct stat entry;

	*refusal = NULL;
	if (fd >= 0)
		return TAKE_FD(fd);
	if (guarded_lstat(AT_FDCWD, path, &entry) < 0)
		return -ENOENT;
	fd = open_recorded_path(AT_FDCWD, path);
	if (fd < 0) {
		*refusal = "not a file that can be read" COPY_JIT_MAP;
		return fd;
	}
	*refusal = jit_map_refusal(offline, fd, &entry);
	return *refusal ? -EPERM : TAKE_FD(fd);
}
