// SPDX-License-Identifier: GPL-2.0-only
/* What was allocated and never freed? */
#include "kmemleak.h"

#include <inttypes.h>

#include <kscope/plan.h>

/* What kmalloc() gives for no bytes at all. */
#define ZERO_SIZE_PTR 16
#define MAX_ERRNO 4095
#define THREADS_FACT "kmemleak-threads"

static const struct option_spec options[] = {
	OPTION_CUSTOM(struct kmemleak, alloc_lists, "alloc", "EVENTS", option_list_add,
		      "The events that allocate (default, for a process: malloc and its kin)"),
	OPTION_CUSTOM(struct kmemleak, free_lists, "free", "EVENTS", option_list_add,
		      "The events that free"),
	OPTION_TIME(struct kmemleak, than_ns, "than", "Report only the objects older than this"),
	OPTION_FLAG(struct kmemleak, by_comm, "comm", "Split each stack's bytes by task name"),
	OPTION_INTEGER(struct kmemleak, max_objects, "max-objects", "N",
		       "Keep track of this many live objects (default 1000000)", .min = 1,
		       .max = 1 << 30),
	{},
};

static const struct kmemleak defaults = { .max_objects = 1000000, .sized = true };

static int compile_number(struct event *event, const char *attribute, const char *text,
			  struct expr **expr, struct error *err)
{
	int r = breakdown_compile(event, attribute, text, expr, err);

	if (r == 0 && expr_kind(*expr) == EXPR_TEXT)
		return error_usage(err, "%s of %s is text; give a number", attribute,
				   event->full_name);
	return r;
}

static int compile_role(struct event *event, struct role *role, struct error *err)
{
	const char *ptr = event_attribute(event, ATTR_PTR);
	const char *size = event_attribute(event, ATTR_SIZE);
	const char *of_probe = role->frees ? "arg1" : "retval";
	int r;

	if (!ptr)
		ptr = expr_scope_has(&event->scope, of_probe) ? of_probe : "ptr";
	if (!event_attribute(event, ATTR_PTR) && !expr_scope_has(&event->scope, ptr))
		return error_usage(err, "%s has no field ptr; write %s//ptr=EXPR/",
				   event->full_name, event->source);
	if (!size && expr_scope_has(&event->scope, "bytes_alloc"))
		size = "bytes_alloc";
	r = compile_number(event, "ptr=", ptr, &role->ptr, err);
	if (r == 0 && size && !role->frees)
		r = compile_number(event, "size=", size, &role->size, err);
	return r;
}

static int add_events(struct prof_dev *dev, const struct option_list *lists, bool frees,
		      struct error *err)
{
	struct kmemleak *state = dev->state;
	int r = 0;

	for (size_t i = 0; r == 0 && i < lists->len; i++)
		r = prof_dev_add_events(dev, lists->at[i], frees, err);
	while (r == 0 && state->roles.len < dev->events.len) {
		struct event *event = dev->events.at[state->roles.len];
		struct role role = {
			.frees = frees,
			.by_process = event_fires_in_user_mode(event),
			.last_failure = skip_prefix(event->full_name, "kmem:k") ? ZERO_SIZE_PTR : 0,
		};

		r = compile_role(event, &role, err);
		vec_push(&state->roles, role);
		state->sized &= frees || role.size;
		if (frees)
			event_drop_stack(event);
		else
			kmemleak_tune_stack(dev, event);
		/* The kernel frees much of what a task has allocated in other tasks, or from RCU. */
		if (frees && !role.by_process)
			event_watch_all_tasks(event);
	}
	if (r < 0)
		error_prefix(err, frees ? "--free" : "--alloc");
	return r;
}

/* -C chooses among the allocations. An object may be freed on any CPU. */
static void free_on_all_cpus(struct prof_dev *dev)
{
	const struct kmemleak *state = dev->state;

	if (!dev->options->target.cpus || prof_dev_by_thread(dev))
		return;
	vec_for_each(event, &dev->events)
		if (!state->roles.at[(*event)->index].frees && !(*event)->cpus)
			event_set_cpus(*event, dev->target->cpus);
	prof_dev_watch_all_cpus(dev);
}

static int open_given(struct prof_dev *dev, struct error *err)
{
	struct kmemleak *state = dev->state;
	int r;

	if (!state->alloc_lists.len && !state->free_lists.len)
		return error_usage(err,
				   "name a process, with -p or a command, to trace its malloc; "
				   "for the kernel, give --alloc kmem:kmalloc --free kmem:kfree");
	if (!state->alloc_lists.len || !state->free_lists.len)
		return error_usage(err, "--alloc and --free go together, as in "
					"--alloc kmem:kmalloc --free kmem:kfree");
	r = add_events(dev, &state->alloc_lists, false, err) ?:
		    add_events(dev, &state->free_lists, true, err);
	if (r == 0)
		free_on_all_cpus(dev);
	return r;
}

void kmemleak_tune_stack(struct prof_dev *dev, struct event *event)
{
	const struct user_callchain *asked = &dev->options->callchain.user;
	struct stack_request stack = event->stack;

	if (!prof_dev_by_thread(dev) && !asked->on && !event_fires_in_user_mode(event))
		stack.user = UNWIND_NONE;
	stack.bursts = stack.user == UNWIND_DWARF;
	event_set_stack(event, &stack);
}

/* The recorded run may have chosen threads, and -t may choose among those of the file. */
static void recall_chosen_threads(struct prof_dev *dev)
{
	struct kmemleak *state = dev->state;
	size_t len;
	const char *saved = facts_saved(dev->machine->facts, THREADS_FACT, 0, &len);

	vec_for_each(tid, &dev->target->tids)
		hash_insert(&state->chosen, tid);
	if (state->chosen.len)
		vec_for_each(event, &dev->events)
			event_watch_all_tasks(*event);
	else
		for (size_t at = 0; saved && at + sizeof(pid_t) <= len; at += sizeof(pid_t))
			hash_insert(&state->chosen, saved + at);
}

/* -t and --no-inherit choose among the allocations. Any thread of the process may free an object. */
static void free_in_all_threads(struct prof_dev *dev)
{
	struct kmemleak *state = dev->state;
	__autovec thread_vec threads = {};
	__autovec pid_vec tids = {};

	if (dev->machine->stored) {
		recall_chosen_threads(dev);
		return;
	}
	if (!prof_dev_by_thread(dev) || dev->target->follow)
		return;
	target_list_threads(dev->target, &threads);
	vec_for_each(thread, &threads) {
		hash_insert(&state->chosen, &thread->tid);
		vec_push(&tids, thread->tid);
	}
	facts_save(dev->machine->facts, THREADS_FACT, 0, tids.at, tids.len * sizeof(pid_t));
	prof_dev_watch_all_threads(dev);
}

static void warn_of_limits(struct prof_dev *dev)
{
	const struct event *last = *vec_last(&dev->events);

	if (dev->target->kind == TARGET_CGROUPS && !event_fires_in_user_mode(last))
		output_gap(dev->output, "what is freed outside the cgroup looks leaked; leave out "
					"--cgroups, and tell the tasks apart with --comm");
	if (!event_has_stack(dev->events.at[0]))
		output_hint(dev->output, "add -g to see where the objects were allocated");
}

static int kmemleak_open(struct prof_dev *dev, struct error *err)
{
	struct kmemleak *state = dev->state;
	bool given = state->alloc_lists.len || state->free_lists.len;
	int r;

	hash_init(&state->chosen, sizeof(pid_t), 0);
	r = given || !prof_dev_by_thread(dev) ? open_given(dev, err) : malloc_family_open(dev, err);
	if (r < 0)
		return r;
	state->listed = !state->sized || dev->output->verbosity > 0;
	objects_init(dev);
	if (!(*vec_last(&dev->events))->all_tasks)
		free_in_all_threads(dev);
	warn_of_limits(dev);
	dev->exports_itself = true;
	dev->profile = (struct profile_spec){
		.event = "leaks",
		.unit = state->sized ? PROFILE_BYTES : PROFILE_EVENTS,
	};
	return 0;
}

static bool kmemleak_keep(struct prof_dev *dev, struct sample *sample)
{
	struct kmemleak *state = dev->state;

	if (state->family)
		return malloc_family_keeps(dev, sample);
	return state->roles.at[sample->event->index].frees || objects_wants(state, sample->tid);
}

static void take_allocation(struct prof_dev *dev, const struct sample *sample,
			    const struct role *role, struct object_key key)
{
	struct kmemleak *state = dev->state;
	struct expr_value size = {};
	struct object object, *kept;

	if (role->size && !prof_dev_eval(dev, role->size, sample, &size))
		return;
	state->allocs++;
	object = object_of(dev, sample, size.number);
	object.record_size = MIN(sample->record_size, state->record_room);
	kept = objects_add(state, key, &object);
	if (kept && object.record_size)
		memcpy(kept + 1, sample->record, object.record_size);
}

static void take_given(struct prof_dev *dev, const struct sample *sample)
{
	struct kmemleak *state = dev->state;
	const struct role *role = &state->roles.at[sample->event->index];
	struct object_key key = { .pid = role->by_process ? sample->pid : 0 };
	struct expr_value ptr;

	/* Page allocators fail with a frame number of -1, and system calls with an errno. */
	if (!prof_dev_eval(dev, role->ptr, sample, &ptr) || ptr.number <= role->last_failure ||
	    ptr.number >= (u64)-MAX_ERRNO)
		return;
	key.address = ptr.number;
	if (role->frees)
		objects_count_free(state, sample->tid, objects_remove(state, key, NULL));
	else
		take_allocation(dev, sample, role, key);
}

static void kmemleak_sample(struct prof_dev *dev, const struct sample *sample)
{
	const struct kmemleak *state = dev->state;

	if (unlikely(dev->output->verbosity >= VERBOSE_EVENTS))
		prof_dev_print_event(dev, sample);
	(state->family ? malloc_family_sample : take_given)(dev, sample);
}

/* Any object's free may be among the lost events, and it would then pass for a leak. */
static void kmemleak_lost(struct prof_dev *dev, const struct loss *loss)
{
	struct kmemleak *state = dev->state;

	output_gap(dev->output, "the leaks are only those since events were last lost; what was "
				"live until then is reported apart");
	state->report_kind = AT_LOSS;
	if (state->objects.len)
		prof_dev_report_now(dev);
	state->report_kind = AT_INTERVAL;
	state->loss_ends_ns = MAX(state->loss_ends_ns, loss->to_ns);
	hash_clear(&state->objects);
	if (state->family)
		malloc_family_forget(state->family);
}

static void kmemleak_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	const struct kmemleak *state = dev->state;

	if (state->family)
		malloc_family_check_programs(dev, time_ns);
	if (!last)
		return;
	kmemleak_report_leaks(dev);
	if (state->turned_away)
		output_gap(dev->output,
			   "%" PRIu64 " allocations found the table of %" PRId64
			   " live objects full; "
			   "raise --max-objects",
			   state->turned_away, state->max_objects);
	if (state->family)
		malloc_family_report_gaps(dev);
	else if (state->replaced)
		output_hint(dev->output,
			    "%" PRIu64 " objects were allocated again without a free, so --free "
			    "lacks an event and some leaks are none",
			    state->replaced);
}

static void kmemleak_close(struct prof_dev *dev)
{
	struct kmemleak *state = dev->state;

	vec_for_each(role, &state->roles) {
		expr_freep(&role->ptr);
		expr_freep(&role->size);
	}
	vec_free(&state->roles);
	malloc_family_free(state->family);
	hash_free(&state->objects);
	hash_free(&state->execs);
	hash_free(&state->chosen);
}

static const char *const examples[] = {
	"kmemleak -g -- ./known leaks 500",
	"kmemleak -p 812 --than 30s --export leaks.svg",
	"kmemleak --alloc kmem:kmalloc --free kmem:kfree,kmem:kmem_cache_free -g --comm",
	NULL,
};

MONITOR(kmemleak) = {
	.name = "kmemleak",
	.subject = SUBJECT_MEMORY,
	.summary = "Show what was allocated and never freed",
	.description =
		"For a process, traces malloc, new and their kin, in libc, jemalloc or tcmalloc. --alloc and --free name any other "
		"allocator, of the kernel or of a program: ptr= gives an event's object, and size= "
		"its bytes. At exit, what is left is summed by stack; without sizes, or with -v, "
		"each object is listed too. Exports weigh the leaks by their bytes.",
	.examples = examples,
	.event_template = "/./[ptr=./][size=./][stack/]",
	.flags = MONITOR_ORDERED,
	.options = options,
	.state_size = sizeof(struct kmemleak),
	.defaults = &defaults,
	.open = kmemleak_open,
	.keep = kmemleak_keep,
	.sample = kmemleak_sample,
	.lost = kmemleak_lost,
	.drained = kmemleak_drained,
	.report = kmemleak_report,
	.statistics = kmemleak_statistics,
	.close = kmemleak_close,
};
