// SPDX-License-Identifier: GPL-2.0-only
/*
 * Finds the allocators of the target. A command may be a wrapper, so each program that it starts is
 * held at its entry point until the allocators that it has loaded are probed too.
 */
#include <fcntl.h>

#include "allocators.h"

/* A process, and the time at which its program reached its entry point. */
#define PROGRAM_FACT "heap-program"

/* One process's. */
struct loaded {
	struct code_files files;
	VEC(size_t) allocators; /* in `known` */
};

static void loaded_free(struct loaded *loaded)
{
	code_files_free(&loaded->files);
	vec_free(&loaded->allocators);
}

static size_t index_of(struct allocators *allocators, const struct code_file *loaded)
{
	struct code_file *file =
		code_files_add(&allocators->files, fcntl(code_file_fd(loaded), F_DUPFD_CLOEXEC, 0),
			       loaded->path, loaded->role);

	vec_for_each(known, &allocators->known)
		if (known->file == file)
			return known - allocators->known.at;
	vec_push(&allocators->known, { file });
	return allocators->known.len - 1;
}

static int find_loaded(struct allocators *allocators, pid_t pid, struct loaded *loaded,
		       struct error *err)
{
	int r;

	code_files_init(&loaded->files);
	r = code_files_add_process(&loaded->files, pid, err);
	vec_for_each(file, &loaded->files.all) {
		if (!file_is_allocator(*file))
			continue;
		vec_push(&loaded->allocators, index_of(allocators, *file));
		if (!allocators->known.at[*vec_last(&loaded->allocators)].file) {
			allocators->known.len--;
			return error_system(err, -EMFILE, "cannot keep %s open", (*file)->path);
		}
	}
	return r;
}

/* A shell, env, timeout and the like. A debugger's child could not have two tracers. */
static bool may_be_wrapper(const struct loaded *loaded)
{
	const struct code_file *program;

	if (loaded->allocators.len != 1)
		return false;
	program = loaded->files.all.at[0];
	return !code_file_links(program, "ptrace") &&
	       (code_file_links(program, "exec[lv]*") || code_file_links(program, "posix_spawn*"));
}

static int probe_late(struct prof_dev *dev, struct allocators *allocators,
		      struct allocator *allocator, pid_t pid, struct error *err)
{
	int r = 0;

	if (!allocator->late)
		r = allocator_add_probes(dev, allocators, allocator, err);
	allocator->late = true;
	for (size_t i = allocator->probed.len; i-- > 0;)
		if (!proc_alive(allocator->probed.at[i]))
			allocator->probed.at[i] = allocator->probed.at[--allocator->probed.len];
	vec_push(&allocator->probed, pid);
	/* Backwards, so that after a failure no allocation is seen whose free cannot be. */
	for (size_t i = allocator->events.len; r == 0 && i-- > 0;)
		r = prof_dev_open_late(dev, allocator->events.at[i], pid, err);
	return r;
}

/* One that gets events of its own is let go: its children inherit them, and need no more. */
static bool program_loaded(struct prof_dev *dev, pid_t pid)
{
	struct allocators *allocators = ((struct kmemleak *)dev->state)->allocators;
	__cleanup(loaded_free) struct loaded loaded = {};
	__autoerror struct error err = {};
	int r = find_loaded(allocators, pid, &loaded, &err);
	bool follow = r == 0 && may_be_wrapper(&loaded);
	const u64 loading[2] = { pid, prof_dev_now(dev) };

	/* As for the command itself, the libraries' constructors do not count. */
	objects_forget_process(dev->state, pid, loading[1]);
	facts_save(dev->machine->facts, PROGRAM_FACT, allocators->nr_programs++, loading,
		   sizeof(loading));
	vec_for_each(index, &loaded.allocators) {
		struct allocator *allocator = &allocators->known.at[*index];

		if (r < 0 || (allocator->events.len && !allocator->late))
			continue;
		r = probe_late(dev, allocators, allocator, pid, &err);
		follow = false;
	}
	if (r < 0 && proc_alive(pid))
		prof_dev_live_gap(dev, "a program's allocations are missed: %s", err.text);
	return follow;
}

void allocators_replay_programs(struct prof_dev *dev, struct allocators *allocators)
{
	static const struct fact fact = { PROGRAM_FACT, true };
	u64 loading[2];

	for (; facts_struct(dev->machine->facts, &fact, NULL, allocators->nr_programs, loading,
			    sizeof(loading));
	     allocators->nr_programs++)
		objects_forget_process(dev->state, (pid_t)loading[0], loading[1]);
}

static bool is_traced_in(const struct allocator *allocator, pid_t pid)
{
	if (!allocator->late)
		return allocator->events.len;
	for (; pid > 1; pid = proc_status(pid, "PPid"))
		vec_for_each(probed, &allocator->probed)
			if (*probed == pid)
				return true;
	/* A process that is gone can no longer say whose child it was. */
	return pid < 0;
}

void allocators_check(struct prof_dev *dev, struct allocators *allocators, pid_t pid)
{
	__cleanup(loaded_free) struct loaded loaded = {};
	__autoerror struct error gone = {};

	find_loaded(allocators, pid, &loaded, &gone);
	vec_for_each(index, &loaded.allocators)
		if (!is_traced_in(&allocators->known.at[*index], pid))
			prof_dev_live_gap(
				dev,
				"%s was started with the allocator in %s, which may not be traced; "
				"launch that program, or give its pid to -p",
				loaded.files.all.at[0]->path,
				allocators->known.at[*index].file->path);
}

static int add_process(struct prof_dev *dev, struct allocators *allocators, pid_t pid,
		       struct error *err)
{
	__cleanup(loaded_free) struct loaded loaded = {};
	int r = find_loaded(allocators, pid, &loaded, err);

	vec_for_each(index, &loaded.allocators)
		if (r == 0 && !allocators->known.at[*index].events.len)
			r = allocator_add_probes(dev, allocators, &allocators->known.at[*index],
						 err);
	if (r == 0 && may_be_wrapper(&loaded))
		prof_dev_follow_programs(dev, program_loaded);
	return r;
}

int allocators_open(struct prof_dev *dev, struct allocators *allocators, struct error *err)
{
	__autoerror struct error missing = {};
	int r;

	code_files_init(&allocators->files);
	if (dev->machine->stored)
		return allocators_load(dev, allocators, err);
	if (store_decoder_open(&allocators->decoder, &missing) < 0)
		output_notice(dev->output, "posix_memalign cannot be followed: %s", missing.text);
	r = prof_dev_load_command(dev, err);
	vec_for_each(pid, prof_dev_processes(dev))
		r = r ?: add_process(dev, allocators, *pid, err);
	if (r == 0 && !dev->events.len)
		return error_usage(
			err,
			"the target has no malloc that can be found: it may be static and "
			"stripped, or have another allocator; name that with --alloc and --free");
	return r;
}

void allocators_free(struct allocators *allocators)
{
	store_decoder_free(allocators->decoder);
	vec_for_each(known, &allocators->known) {
		vec_free(&known->events);
		vec_free(&known->probed);
	}
	vec_free(&allocators->known);
	vec_free(&allocators->sites);
	code_files_free(&allocators->files);
}
