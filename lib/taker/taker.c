// SPDX-License-Identifier: GPL-2.0-only
/* Decides whether the taker can run here, and sets up its maps. */
#include "taker/taker_private.h"

#include <bpf/libbpf.h>
#include <linux/version.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "arch/unwind.h"
#include "bpf/bpf_offsets.h"
#include "bpf/bpf_load.h"
#include "taker.skel.h"

static u32 parse_version(const char *text)
{
	unsigned long parts[3] = {};
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++, text = end + 1) {
		parts[i] = strtoul(text, &end, 10);
		if (*end != '.')
			break;
	}
	return KERNEL_VERSION(parts[0], parts[1], parts[2]);
}

/*
 * With CONFIG_HARDENED_USERCOPY, these take vmap_area_lock for the read, which the interrupted code
 * may hold. Debian's release always has 0 for its third number, and the true one is in the version.
 */
bool taker_would_freeze(const char *release, const char *version)
{
	const char *debian = strstr(version, "Debian ");
	u32 number = parse_version(release), packaged = debian ? parse_version(debian + 7) : 0;

	if (packaged >> 8 == number >> 8)
		number = packaged;
	return (number >= KERNEL_VERSION(5, 19, 0) && number <= KERNEL_VERSION(6, 1, 35)) ||
	       (number >= KERNEL_VERSION(6, 2, 0) && number <= KERNEL_VERSION(6, 3, 9));
}

int taker_find_fields(struct taker_constants *constants, struct error *err)
{
	const char *task = "task_struct", *mm = "mm_struct";
	const struct offset_query fields[] = {
		{ task, "pid", MEMBER_INTEGER, &constants->task_pid },
		{ task, "tgid", MEMBER_INTEGER, &constants->task_tgid },
		{ task, "group_leader", MEMBER_POINTER, &constants->task_group_leader },
		{ task, "start_time", MEMBER_INTEGER, &constants->task_start_time },
		{ task, "self_exec_id", MEMBER_INTEGER, &constants->task_self_exec_id },
		{ task, "mm", MEMBER_POINTER, &constants->task_mm },
		{ task, arch_pt_regs.thread_pointer, MEMBER_INTEGER,
		  &constants->task_thread_pointer },
		{ task, "sas_ss_sp", MEMBER_INTEGER, &constants->task_sas_ss_sp },
		{ task, "sas_ss_size", MEMBER_INTEGER, &constants->task_sas_ss_size },
		{ mm, "exec_vm", MEMBER_INTEGER, &constants->mm_exec_vm },
		{ mm, "start_code", MEMBER_INTEGER, &constants->mm_start_code },
		{ mm, "start_stack", MEMBER_INTEGER, &constants->mm_start_stack },
	};
	int r = bpf_find_offsets(fields, ARRAY_SIZE(fields));

	if (r == -EPERM)
		return bpf_refused(err, r, "take user stacks in BPF");
	return r < 0 ? error_system(err, -EOPNOTSUPP, "user stacks need the kernel's BTF") : 0;
}

static struct taker_constants constants_of_arch(void)
{
	const struct arch_pt_regs *regs = &arch_pt_regs;

	return (struct taker_constants){
		.nr_words = regs->nr_words,
		.pc = regs->index[ARCH_PC],
		.sp = regs->index[ARCH_SP],
		.fp = regs->index[ARCH_FP],
		.goroutine = regs->goroutine,
		.mmap_protection = regs->mmap_protection,
		.mmap_flags = regs->mmap_flags,
		.mode = regs->mode,
		.compat_mask = regs->compat_mask,
		.compat_value = regs->compat_value,
		.has_self_pointer = regs->has_self_pointer,
	};
}

static int load(struct taker *taker, struct error *err)
{
	struct utsname kernel;
	void *arena;
	int r;

	uname(&kernel);
	if (taker_would_freeze(kernel.release, kernel.version))
		return error_system(err, -EOPNOTSUPP,
				    "reading stacks in BPF can freeze Linux %s; 6.1.36 and 6.3.10 "
				    "have the fix",
				    kernel.release);
	taker->constants = constants_of_arch();
	r = taker_find_fields(&taker->constants, err);
	if (r < 0)
		return r;

	taker->skeleton = taker_bpf__open();
	r = bpf_check_open(taker->skeleton, err);
	if (r < 0)
		return r;
	taker->skeleton->rodata->taker_constants = taker->constants;
	r = bpf_load_skeleton(taker->skeleton->skeleton, "the stack taker", err);
	if (r < 0)
		return r;
	arena = mmap(NULL, sizeof(struct taker_arena), PROT_READ | PROT_WRITE, MAP_SHARED,
		     taker_arena_map(taker), 0);
	if (arena == MAP_FAILED)
		return bpf_refused(err, -errno, "map the stack taker's log");
	taker_log_init(&taker->log, arena);
	r = taker_bpf__attach(taker->skeleton);
	return r < 0 ? bpf_refused(err, r, "attach the stack taker") : 0;
}

int taker_get(struct machine *machine, struct taker **result, struct error *err)
{
	struct taker *taker = machine->taker;

	if (!taker) {
		taker = machine->taker = NEW(struct taker);
		taker->machine = machine;
		hash_init(&taker->latest, sizeof(pid_t), sizeof(struct taken));
		if (load(taker, err) < 0)
			taker->refusal = xstrdup(err->text);
	}
	if (taker->refusal)
		return error_system(err, -EOPNOTSUPP, "%s", taker->refusal);
	*result = taker;
	return 0;
}

void taker_free(struct taker *taker)
{
	struct taken *taken;

	if (!taker)
		return;
	if (taker->log.arena) {
		taker->log.arena->is_closed = true;
		munmap(taker->log.arena, sizeof(*taker->log.arena));
	}
	taker_bpf__destroy(taker->skeleton);
	copies_free(&taker->copies);
	hash_for_each(taken, &taker->latest)
		vec_free(&taken->addresses);
	hash_free(&taker->latest);
	free(taker->refusal);
	free(taker);
}

struct taker_constants taker_constants(const struct taker *taker, size_t ring_bytes)
{
	struct taker_constants constants = taker->constants;

	constants.budget_bytes = ring_bytes / 2;
	return constants;
}

int taker_arena_map(const struct taker *taker)
{
	return bpf_map__fd(taker->skeleton->maps.taker_arena);
}

int taker_scratch_map(const struct taker *taker)
{
	return bpf_map__fd(taker->skeleton->maps.taker_scratch);
}

int taker_share(const struct taker *taker, struct bpf_map *arena, struct bpf_map *scratch,
		struct error *err)
{
	int r = taker ? bpf_map__reuse_fd(arena, taker_arena_map(taker)) ?:
			bpf_map__reuse_fd(scratch, taker_scratch_map(taker)) :
		bpf_map__set_value_size(arena, sizeof(u64)) ?:
			bpf_map__set_value_size(scratch, sizeof(u64));

	return r < 0 ? bpf_refused(err, r, "share the stack taker's maps") : 0;
}

void taker_lose(struct taker *taker, int cpu)
{
	if (taker)
		taker->lost_after[cpu % TAKER_CPU_SLOTS] = taker->nr_messages;
}

void taker_forget(struct taker *taker, pid_t pid)
{
	if (taker && !taker->refusal)
		taker_log_forget(&taker->log, pid);
}
