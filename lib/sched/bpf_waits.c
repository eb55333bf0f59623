// SPDX-License-Identifier: GPL-2.0-only
#include "sched/bpf_waits.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "bpf/bpf_attach.h"
#include "bpf/bpf_members.h"
#include "event/sleeper.h"
#include "target/proc.h"
#include "taker/taker.h"
#include "waits.skel.h"
#include "stack/stacks.h"

/* In one generation. */
#define MAX_KEYS (2 * WAITS_MAX_SENT)

struct bpf_waits {
	const struct target *target;
	struct waits_bpf *skeleton;
	struct machine *machine;
	struct bpf_members *members;
	struct bpf_waits_request request;
	struct stack_keys keys;
	size_t nr_kept;	     /* of its young ones */
	struct hash trimmed; /* a sample's stack to that without BPF's own frames */
};

DEFINE_CLEANUP(struct bpf_waits *, bpf_waits_free)
DEFINE_CLEANUP(struct bpf_link *, bpf_link__destroy)

void bpf_waits_free(struct bpf_waits *waits)
{
	if (!waits)
		return;
	waits_bpf__destroy(waits->skeleton);
	bpf_members_put(waits->members);
	stack_keys_free(&waits->keys);
	hash_free(&waits->trimmed);
	free(waits);
}

/* Fails if the user halves cannot be told apart in the kernel. */
static int choose_user(struct bpf_waits *waits, struct taker **taker, struct error *err)
{
	const struct stack_request *stack = &waits->request.event->stack;
	__u8 *user = &waits->request.settings.user;

	*user = WAITS_USER_UNSHARED;
	if (stack->script)
		return error_system(err, -EOPNOTSUPP,
				    "an interpreter's frames change while the native ones stay");
	if (stack->user != UNWIND_DWARF) {
		*user = stack->user ? WAITS_USER_FP : WAITS_USER_NONE;
		return 0;
	}
	if (!taker_is_wanted(waits->request.event))
		return error_system(err, -EOPNOTSUPP, "perf's copy of the stack was asked for");
	if (taker_get(waits->machine, taker, err) < 0)
		return -EOPNOTSUPP;
	*user = WAITS_USER_TAKEN;
	return 0;
}

/* Frame pointers need the taker only to tell address spaces apart. */
static int find_space_fields(struct bpf_waits *waits, struct error *err)
{
	if (waits->request.settings.user != WAITS_USER_FP)
		return 0;
	return taker_find_fields(&waits->skeleton->rodata->taker_constants, err);
}

static void choose_programs(struct bpf_waits *waits)
{
	const struct bpf_waits_request *request = &waits->request;
	struct waits_bpf *skeleton = waits->skeleton;
	bool causes = request->settings.causes;

	bpf_program__set_autoload(skeleton->progs.kscope_timer_ends, causes);
	bpf_program__set_autoload(skeleton->progs.kscope_timer_begins, causes);
	bpf_program__set_autoload(skeleton->progs.kscope_waking, causes);
	bpf_program__set_autoload(skeleton->progs.kscope_reclaim, causes);
	bpf_program__set_autoload(skeleton->progs.kscope_wakeup, request->wakeups);
	bpf_program__set_autoload(skeleton->progs.kscope_wakeup_new, request->wakeups && !causes);
	bpf_program__set_autoload(skeleton->progs.kscope_rename, !causes);
	bpf_program__set_autoload(skeleton->progs.kscope_launch, waits->target->on_exec);
	bpf_program__set_autoload(skeleton->progs.kscope_seed, !waits->target->on_exec);
	bpf_program__set_autoattach(skeleton->progs.kscope_seed, false);
	bpf_program__set_autoattach(skeleton->progs.kscope_reclaim, false);
}

int bpf_waits_open(struct machine *machine, const struct target *target,
		   const struct bpf_waits_request *request, struct bpf_waits **result,
		   struct error *err)
{
	__cleanup(bpf_waits_freep) struct bpf_waits *waits = NEW(struct bpf_waits);
	struct taker *taker = NULL;
	struct waits_bpf *skeleton;
	int r;

	*waits = (struct bpf_waits){ .target = target, .machine = machine, .request = *request };
	waits->request.settings.kernel = request->event->stack.kernel;
	stack_keys_init(&waits->keys);
	hash_init(&waits->trimmed, sizeof(stack_id), sizeof(stack_id));
	if (!proc_in_initial_pid_namespace())
		return error_system(err, -EOPNOTSUPP,
				    "inside a PID namespace, the scheduler's ids cannot be matched "
				    "with the target's threads; run kscope outside");
	/* Only the causes would make it worth a copy at each wait. */
	r = choose_user(waits, &taker, err);
	if (r < 0 && !request->settings.causes)
		return r;
	skeleton = waits->skeleton = waits_bpf__open();
	r = bpf_check_open(skeleton, err) ?: bpf_members_get(machine, target, &waits->members, err);
	if (r < 0)
		return r;
	skeleton->rodata->settings = waits->request.settings;
	if (request->arguments)
		memcpy((void *)skeleton->rodata->call_arguments, request->arguments,
		       WAITS_NR_CALLS);
	choose_programs(waits);

	request->event->taken = taker;
	r = TAKER_SHARE(taker, skeleton, request->ring_bytes, err) ?: find_space_fields(waits, err);
	r = r									   ?:
		    bpf_members_share(waits->members, skeleton->maps.members, err) ?:
		    bpf_load_skeleton(skeleton->skeleton, "the programs that time waits", err);
	if (r < 0)
		return r;
	*result = TAKE(waits);
	return 0;
}

const struct bpf_waits_request *bpf_waits_asked(const struct bpf_waits *waits)
{
	return &waits->request;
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
	sampling->chain_map = bpf_map__fd(waits->skeleton->maps.after_tick);
	sampling->owner = waits->skeleton->progs.kscope_tick;
}

int bpf_waits_map(const struct bpf_waits *waits, enum waits_output output)
{
	const struct bpf_map *maps[] = { [WAITS_BATCHES] = waits->skeleton->maps.batches,
					 [WAITS_OUTLIERS] = waits->skeleton->maps.outliers,
					 [WAITS_TAKEN] = waits->skeleton->maps.taken,
					 [WAITS_STACKS] = waits->skeleton->maps.with_stack,
					 [WAITS_WAKERS] = waits->skeleton->maps.with_waker };

	return bpf_map__fd(maps[output]);
}

static stack_id stack_of_sleeper(struct machine *machine, const struct waits_sleeper *seen,
				 bool has_user)
{
	return sleeper_stack(machine, &(struct sleeper_state){ .thread = { seen->pid, seen->tid },
							       .pc = seen->pc,
							       .sp = has_user ? seen->sp : 0,
							       .fp = seen->fp,
							       .link = seen->link,
							       .kernel = (const u64 *)seen->kernel,
							       .nr_kernel = seen->nr_kernel });
}

static void take_sleeper(struct bpf_waits *waits, const struct waits_sleeper *seen)
{
	stack_id stack = stack_of_sleeper(waits->machine, seen, waits->request.event->stack.user);
	struct waits_thread thread;

	/* If it has run meanwhile, its memory was that of another stack. */
	if (bpf_map_lookup_elem(bpf_map__fd(waits->skeleton->maps.threads), &seen->task, &thread) ==
		    0 &&
	    thread.now.stack == seen->stack)
		stack_keys_add(&waits->keys, seen->stack, stack);
}

static int seed(struct bpf_waits *waits)
{
	__cleanup(bpf_link__destroyp) struct bpf_link *link = NULL;
	__autoclose int fd = -1;
	__autovec VEC(struct waits_sleeper) sleepers = {};
	struct waits_sleeper sleeper;
	ssize_t size;

	link = bpf_program__attach_iter(waits->skeleton->progs.kscope_seed, NULL);
	if (!link)
		return -errno;
	fd = bpf_iter_create(bpf_link__fd(link));
	if (fd < 0)
		return fd;
	/* A thread is timed from when the iterator reaches it, so the walks come afterwards. */
	while ((size = read(fd, &sleeper, sizeof(sleeper))) == sizeof(sleeper))
		vec_push(&sleepers, sleeper);
	if (size < 0)
		return -errno;
	vec_for_each(each, &sleepers)
		take_sleeper(waits, each);
	return 0;
}

int bpf_waits_start(struct bpf_waits *waits, struct error *err)
{
	int r = waits_bpf__attach(waits->skeleton);

	/* A kernel without the tracepoint has no memory limits either. */
	if (waits->request.settings.causes)
		waits->skeleton->links.kscope_reclaim =
			bpf_program__attach(waits->skeleton->progs.kscope_reclaim);
	if (r == 0 && !waits->target->on_exec)
		r = seed(waits);
	return r < 0 ? bpf_refused(err, r, "attach the programs that time waits") : 0;
}

/*
 * The programs send a stack again before they use its key after this. What is still in a ring is
 * of the generation that has just become the old one.
 */
static void age_keys(struct bpf_waits *waits)
{
	__autovec waits_copy_vec copies = {};

	memset(waits->skeleton->bss->sent, 0, sizeof(waits->skeleton->bss->sent));
	stack_keys_age(&waits->keys);
	bpf_waits_copy_threads(waits, &copies);
	vec_for_each(copy, &copies) {
		const struct waits_thread *thread = &copy->thread;

		stack_keys_keep(&waits->keys, thread->now.stack);
		stack_keys_keep(&waits->keys, thread->outlier.start.stack);
		for (u32 i = 0; i < MIN(thread->batch.len, WAITS_BATCH); i++)
			stack_keys_keep(&waits->keys, thread->batch.cycles[i].stack);
	}
	waits->nr_kept = waits->keys.young.len;
}

/* Whether the taker may do better the next time that it meets this stack. */
static bool was_unlucky(const struct sample *message)
{
	const struct taken *taken = message->chain->taken;

	return message->event->taken &&
	       (!taken || taken->cut == CUT_LOST || taken->cut == CUT_REMAPPED);
}

static void ask_again(struct bpf_waits *waits, u64 key)
{
	__u64 *set = &waits->skeleton->bss->sent[key & (WAITS_MAX_SENT - WAITS_SENT_WAYS)];

	for (int way = 0; way < WAITS_SENT_WAYS; way++)
		if (set[way] == key)
			set[way] = 0;
}

void bpf_waits_take_stack(void *arg, struct sample *message)
{
	struct bpf_waits *waits = arg;
	stack_id *trimmed = hash_insert(&waits->trimmed, &message->stack);
	u64 key;

	if (message->stack && !*trimmed)
		*trimmed = stacks_from_tracepoint(waits->machine->stacks, message->stack);
	if (waits->keys.young.len - waits->nr_kept >= MAX_KEYS)
		age_keys(waits);
	/* A record is not aligned. */
	memcpy(&key, message->record, sizeof(key));
	stack_keys_add(&waits->keys, key, *trimmed);
	if (was_unlucky(message))
		ask_again(waits, key);
}

const struct stack_keys *bpf_waits_keys(const struct bpf_waits *waits)
{
	return &waits->keys;
}

void bpf_waits_hold_stacks(struct bpf_waits *waits)
{
	hash_clear(&waits->trimmed);
	stack_keys_hold(&waits->keys, waits->machine->stacks);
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
		.stackless = waits->skeleton->bss->nr_stackless,
		.unshown = waits->skeleton->bss->nr_unshown,
		.misses = bpf_object_misses(waits->skeleton->obj) +
			  bpf_members_misses(waits->members),
	};
}

u64 bpf_waits_dropped(const struct bpf_waits *waits)
{
	return waits->skeleton->bss->nr_dropped;
}
