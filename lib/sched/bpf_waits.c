// SPDX-License-Identifier: GPL-2.0-only
#include "sched/bpf_waits.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "bpf/bpf_attach.h"
#include "bpf/bpf_members.h"
#include "arch/unwind.h"
#include "event/sleeper.h"
#include "unwind/unwind.h"
#include "target/proc.h"
#include "waits.skel.h"
#include "stack/stacks.h"

struct bpf_waits {
	const struct target *target;
	struct waits_bpf *skeleton;
	struct machine *machine;
	struct bpf_members *members;
	waits_batch_fn *take;
	void *arg;
	struct hash trimmed;		 /* a sample's stack to that without BPF's own frames */
	u64 known_keys[WAITS_MAX_KNOWN]; /* in a circle, so that the oldest makes room */
	size_t nr_known;
};

DEFINE_CLEANUP(struct bpf_waits *, bpf_waits_free)
DEFINE_CLEANUP(struct bpf_link *, bpf_link__destroy)

void bpf_waits_free(struct bpf_waits *waits)
{
	if (!waits)
		return;
	waits_bpf__destroy(waits->skeleton);
	bpf_members_put(waits->members);
	hash_free(&waits->trimmed);
	free(waits);
}

int bpf_waits_open(struct machine *machine, const struct target *target,
		   const u8 arguments[WAITS_NR_CALLS], bool frame_pointers,
		   struct bpf_waits **result, struct error *err)
{
	__cleanup(bpf_waits_freep) struct bpf_waits *waits = NEW(struct bpf_waits);
	struct waits_bpf *skeleton;
	int r;

	waits->target = target;
	waits->machine = machine;
	hash_init(&waits->trimmed, sizeof(stack_id), sizeof(stack_id));
	if (!proc_in_initial_pid_namespace())
		return error_system(err, -EOPNOTSUPP,
				    "inside a PID namespace, the scheduler's ids cannot be matched "
				    "with the target's threads; run kscope outside");
	skeleton = waits->skeleton = waits_bpf__open();
	r = bpf_check_open(skeleton, err) ?: bpf_members_get(machine, target, &waits->members, err);
	if (r < 0)
		return r;
	skeleton->rodata->frame_pointers = frame_pointers;
	memcpy((void *)skeleton->rodata->call_arguments, arguments, WAITS_NR_CALLS);
	bpf_program__set_autoload(skeleton->progs.kscope_launch, target->on_exec);
	bpf_program__set_autoload(skeleton->progs.kscope_seed, !target->on_exec);
	bpf_program__set_autoattach(skeleton->progs.kscope_seed, false);
	bpf_program__set_autoattach(skeleton->progs.kscope_reclaim, false);

	r = bpf_members_share(waits->members, skeleton->maps.members, err) ?:
		    bpf_load_skeleton(skeleton->skeleton, "the programs that time waits", err);
	if (r < 0)
		return r;
	*result = TAKE(waits);
	return 0;
}

static int adopt_clock(void *program, int fd, int cpu)
{
	return ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) < 0 ? -errno : 0;
}

void bpf_waits_ticks(struct bpf_waits *waits, struct sampling *sampling)
{
	sampling->type = PERF_TYPE_SOFTWARE;
	sampling->config = PERF_COUNT_SW_CPU_CLOCK;
	sampling->exclude_idle = true;
	sampling->adopt = adopt_clock;
	sampling->owner = waits->skeleton->progs.kscope_tick;
}

int bpf_waits_map(const struct bpf_waits *waits, bool with_stacks)
{
	return bpf_map__fd(with_stacks ? waits->skeleton->maps.with_stack :
					 waits->skeleton->maps.plain);
}

static stack_id stack_of_sleeper(struct machine *machine, const struct waits_sleeper *seen)
{
	return sleeper_stack(machine, &(struct sleeper_state){ .thread = { seen->pid, seen->tid },
							       .pc = seen->pc,
							       .sp = seen->sp,
							       .fp = seen->fp,
							       .link = seen->link,
							       .kernel = (const u64 *)seen->kernel,
							       .nr_kernel = seen->nr_kernel });
}

static int seed(struct bpf_waits *waits)
{
	__cleanup(bpf_link__destroyp) struct bpf_link *link = NULL;
	__autoclose int fd = -1;
	struct waits_sleeper sleeper;
	ssize_t size;

	link = bpf_program__attach_iter(waits->skeleton->progs.kscope_seed, NULL);
	if (!link)
		return -errno;
	fd = bpf_iter_create(bpf_link__fd(link));
	if (fd < 0)
		return fd;
	while ((size = read(fd, &sleeper, sizeof(sleeper))) == sizeof(sleeper))
		waits->take(waits->arg,
			    &(struct waits_batch){ sleeper.pid, sleeper.tid, .has_stack = true },
			    stack_of_sleeper(waits->machine, &sleeper));
	return size < 0 ? -errno : 0;
}

int bpf_waits_start(struct bpf_waits *waits, waits_batch_fn *take, void *arg, struct error *err)
{
	int r = waits_bpf__attach(waits->skeleton);

	/* A kernel without the tracepoint has no memory limits either. */
	waits->skeleton->links.kscope_reclaim =
		bpf_program__attach(waits->skeleton->progs.kscope_reclaim);
	waits->take = take;
	waits->arg = arg;
	if (r == 0 && !waits->target->on_exec)
		r = seed(waits);
	return r < 0 ? bpf_refused(err, r, "attach the programs that time waits") : 0;
}

/* The highest word of the copy from @from to @to that returns to @address, or -1. */
static ssize_t find_return(const u64 *words, size_t from, size_t to, u64 address)
{
	while (to-- > from) {
		u64 word = arch_code_address(words[to]);

		/* unwind() adds 1 to an address that follows no call. */
		if (word == address || word + 1 == address)
			return (ssize_t)to;
	}
	return -1;
}

/* False if the stack is too deep for it. */
static bool make_guards(struct machine *machine, const struct sample *sample,
			struct waits_known *known)
{
	const struct sample_chain *chain = sample->chain;
	u64 addresses[WAITS_MAX_GUARDS + 1], sps[WAITS_MAX_GUARDS + 1];
	struct unwind_input input = { spaces_find(machine->spaces, sample->pid),
				      chain->user_registers, chain->user_stack,
				      chain->user_stack_bytes, .stack_pointers = sps };
	const u64 *words = chain->user_stack;
	bool whole;
	size_t count = unwind(machine->unwinder, &input, addresses, ARRAY_SIZE(addresses), &whole);

	for (size_t i = 1; i < count; i++) {
		size_t to = MIN(sps[i] - sps[0], chain->user_stack_bytes) / sizeof(*words);
		ssize_t at = find_return(words, (sps[i - 1] - sps[0]) / sizeof(*words), to,
					 addresses[i]);

		/* One that is still in the link register is part of the key. */
		if (at >= 0)
			known->guards[known->nr_guards++] =
				(u64)at << WAITS_GUARD_BITS |
				(words[at] & ((1ULL << WAITS_GUARD_BITS) - 1));
	}
	return whole || count < ARRAY_SIZE(addresses);
}

/* Lets the kernel recognise the stack from now on. */
static void make_known(struct bpf_waits *waits, const struct sample *sample, u64 key,
		       stack_id stack)
{
	const struct stack_request *request = &sample->event->stack;
	int map = bpf_map__fd(waits->skeleton->maps.known);
	u64 *oldest = &waits->known_keys[waits->nr_known % WAITS_MAX_KNOWN];
	struct waits_known known = { stack };

	/* An interpreter's frames change while the native ones stay. */
	if (request->script)
		return;
	if (request->user == UNWIND_DWARF && sample->chain->user_registers &&
	    (!sample->chain->user_stack_bytes || !make_guards(waits->machine, sample, &known)))
		return;
	if (*oldest)
		bpf_map_delete_elem(map, oldest);
	*oldest = 0;
	if (bpf_map_update_elem(map, &key, &known, BPF_NOEXIST) == 0) {
		*oldest = key;
		waits->nr_known++;
	}
}

void bpf_waits_take(struct bpf_waits *waits, const struct sample *message)
{
	stack_id *trimmed = hash_insert(&waits->trimmed, &message->stack);
	struct waits_batch batch;

	if (message->stack && !*trimmed)
		*trimmed = stacks_from(waits->machine->stacks, message->stack, "__schedule");
	/* A record is not aligned. */
	memcpy(&batch, message->record, MIN(message->record_size, sizeof(batch)));
	waits->skeleton->bss->stacks_read[(u32)message->cpu % WAITS_MAX_CPUS] += batch.has_stack;
	if (batch.has_stack && batch.stack_key && *trimmed)
		make_known(waits, message, batch.stack_key, *trimmed);
	waits->take(waits->arg, &batch, *trimmed);
}

void bpf_waits_stop(struct bpf_waits *waits)
{
	waits_bpf__detach(waits->skeleton);
}

/* The kernel copies it without a lock. False if the thread is gone. */
static bool copy_thread(int map, u64 task, struct waits_copy *copy)
{
	struct waits_thread again;

	if (bpf_map_lookup_elem(map, &task, &copy->thread) < 0 ||
	    bpf_map_lookup_elem(map, &task, &again) < 0)
		return false;
	copy->steady = !memcmp((const char *)&copy->thread, (const char *)&again, sizeof(again));
	return true;
}

void bpf_waits_copy_threads(const struct bpf_waits *waits, waits_copy_vec *copies)
{
	int map = bpf_map__fd(waits->skeleton->maps.threads);
	__autofree u64 *tasks = xreallocarray(NULL, WAITS_MAX_THREADS, sizeof(*tasks));
	__cleanup(hash_free) struct hash seen;
	struct waits_copy copy;
	size_t count = 0;
	u64 task;

	/* After a key that has been deleted, the walk starts again. So it has to be quick. */
	hash_init(&seen, sizeof(task), 0);
	for (u64 *after = NULL;
	     count < WAITS_MAX_THREADS && bpf_map_get_next_key(map, after, &task) == 0;
	     after = &task) {
		hash_insert(&seen, &task);
		if (seen.len > count)
			tasks[count++] = task;
	}
	for (size_t i = 0; i < count; i++)
		if (copy_thread(map, tasks[i], &copy))
			vec_push(copies, copy);
}

struct waits_counts bpf_waits_counts(const struct bpf_waits *waits)
{
	return (struct waits_counts){
		.refused = waits->skeleton->bss->nr_refused,
		.reclaims = waits->skeleton->bss->nr_reclaims,
		.misses = bpf_object_misses(waits->skeleton->obj) +
			  bpf_members_misses(waits->members),
	};
}

u64 bpf_waits_dropped(const struct bpf_waits *waits)
{
	return waits->skeleton->bss->nr_dropped;
}
