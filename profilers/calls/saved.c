// SPDX-License-Identifier: GPL-2.0-only
/* Saves the functions, their exits and their events as facts, so that a replay needs no program. */
#include <kscope/plan.h>

#include "calls.h"

/* The words of --func, for a replay that gives none. The other facts are numbered from their id. */
#define WORDS_FACT "calls-words"

struct saved_run {
	u32 nr_files, nr_functions, nr_exits, nr_groups;
	u32 args, latency;
};

/* Its path follows. */
struct saved_file {
	u32 role;
};

/* Its name follows, then a NUL, and how a call may return unseen. */
struct saved_function {
	u64 address, file_offset;
	u32 file;
	u8 goroutine, shared, named, indirect, has_dwarf, has_unprobed_loop, instant, timed;
	u32 zero;
};

struct saved_function_exit {
	u64 file_offset;
	u32 file, function, kind, zero;
};

struct saved_group {
	u32 file, frame, kind;
};

static void write_words(const struct calls *calls, struct writer *out)
{
	for (size_t i = 0; i < calls->lists.len; i++)
		writer_printf(out, "%s%s", i ? "," : "", calls->lists.at[i]);
}

u64 calls_tag(const struct calls *calls)
{
	__cleanup(writer_free) struct writer words = {};

	write_words(calls, &words);
	return fact_id(writer_text(&words));
}

static void save(struct prof_dev *dev, const char *name, size_t index, const void *head,
		 size_t size, const char *first, const char *second)
{
	const struct calls *calls = dev->state;
	__cleanup(writer_free) struct writer bytes = {};

	writer_bytes(&bytes, head, size);
	if (first)
		writer_printf(&bytes, "%s%c%s", first, '\0', second ?: "");
	facts_save(dev->machine->facts, name, calls->tag + index, bytes.buf, bytes.len);
}

static u32 number_of(const struct calls *calls, const struct code_file *file)
{
	u32 number = 0;

	while (calls->search.files.all.at[number] != file)
		number++;
	return number;
}

static void save_function(struct prof_dev *dev, const struct probed *probed)
{
	const struct function *function = probed->function;
	const struct calls *calls = dev->state;
	const struct saved_function saved = {
		.address = function->address,
		.file_offset = function->file_offset,
		.file = number_of(calls, function->file),
		.goroutine = function->goroutine,
		.shared = function->shared,
		.named = function->named,
		.indirect = function->indirect,
		.has_dwarf = probed->has_dwarf,
		.has_unprobed_loop = probed->flow.has_unprobed_loop,
		.instant = probed->instant,
		.timed = probed->durations != NULL,
	};

	save(dev, "calls-function", probed - calls->probed.at, &saved, sizeof(saved),
	     function->name, probed->flow.escapes);
}

void calls_save(struct prof_dev *dev)
{
	const struct calls *calls = dev->state;
	const typeof(calls->search.files.all) *files = &calls->search.files.all;
	const struct saved_run run = { files->len,	  calls->probed.len, calls->exits.len,
				       calls->groups.len, calls->args,	     calls->latency };
	__cleanup(writer_free) struct writer words = {};

	write_words(calls, &words);
	facts_save(dev->machine->facts, WORDS_FACT, 0, words.buf, words.len);
	save(dev, "calls", 0, &run, sizeof(run), NULL, NULL);
	if (calls->whole_stacks)
		save(dev, "calls-stacks", 0, &(u8){ 1 }, 1, NULL, NULL);
	vec_for_each(file, files)
		save(dev, "calls-file", file - files->at, &(struct saved_file){ (*file)->role },
		     sizeof(struct saved_file), (*file)->path, NULL);
	vec_for_each(probed, &calls->probed)
		save_function(dev, probed);
	vec_for_each(way, &calls->exits)
		save(dev, "calls-exit", way - calls->exits.at,
		     &(struct saved_function_exit){ way->exit.file_offset,
						    number_of(calls, way->exit.file), way->function,
						    way->exit.kind },
		     sizeof(struct saved_function_exit), NULL, NULL);
	vec_for_each(group, &calls->groups)
		save(dev, "calls-group", group - calls->groups.at,
		     &(struct saved_group){ number_of(calls, group->file), group->frame,
					    group->kind },
		     sizeof(struct saved_group), NULL, NULL);
}

/* If @texts is given, it gets the two that follow the head. */
static bool load(struct prof_dev *dev, const char *name, size_t index, void *head, size_t size,
		 const char *texts[2])
{
	const struct calls *calls = dev->state;
	size_t len;
	const char *bytes = facts_saved(dev->machine->facts, name, calls->tag + index, &len);

	if (!bytes || len < size)
		return false;
	memcpy(head, bytes, size);
	if (texts) {
		texts[0] = bytes + size;
		texts[1] = bytes + MIN(size + strlen(texts[0]) + 1, len);
	}
	return true;
}

static bool load_file(struct prof_dev *dev, size_t index)
{
	struct calls *calls = dev->state;
	struct saved_file saved;
	struct code_file *file;
	const char *texts[2];

	if (!load(dev, "calls-file", index, &saved, sizeof(saved), texts))
		return false;
	file = NEW(struct code_file);
	*file = (struct code_file){ xstrdup(texts[0]), MIN(saved.role, CODE_UNLOADED) };
	vec_push(&calls->loaded_files, file);
	return true;
}

static struct code_file *file_at(const struct calls *calls, u32 number)
{
	return number < calls->loaded_files.len ? calls->loaded_files.at[number] : NULL;
}

static bool load_function(struct prof_dev *dev, size_t index)
{
	struct calls *calls = dev->state;
	struct saved_function saved;
	const char *texts[2];

	if (!load(dev, "calls-function", index, &saved, sizeof(saved), texts) ||
	    !file_at(calls, saved.file))
		return false;
	vec_push(&calls->search.found, { .name = xstrdup(texts[0]),
					 .file = file_at(calls, saved.file),
					 .address = saved.address,
					 .file_offset = saved.file_offset,
					 .goroutine = saved.goroutine,
					 .shared = saved.shared,
					 .named = saved.named,
					 .indirect = saved.indirect });
	vec_push(&calls->loaded_texts, xstrdup(texts[1]));
	vec_push(&calls->probed,
		 { .flow.has_unprobed_loop = saved.has_unprobed_loop,
		   .flow.escapes = *texts[1] ? *vec_last(&calls->loaded_texts) : NULL,
		   .has_dwarf = saved.has_dwarf,
		   .kept = calls->args ? xcalloc(KEPT_HITS, sizeof(struct kept_call)) : NULL,
		   .durations = calls->latency && saved.timed ? histogram_new(false) : NULL,
		   .instant = saved.instant });
	return true;
}

static bool load_function_exit(struct prof_dev *dev, size_t index)
{
	struct calls *calls = dev->state;
	struct saved_function_exit saved;

	if (!load(dev, "calls-exit", index, &saved, sizeof(saved), NULL) ||
	    saved.kind > EXIT_RESUMED || saved.function >= calls->probed.len ||
	    !calls->probed.at[saved.function].durations)
		return false;
	vec_push(&calls->exits,
		 { { file_at(calls, saved.file), saved.file_offset, saved.kind }, saved.function });
	return true;
}

static int refuse(struct prof_dev *dev, struct error *err)
{
	return error_system(err, -EBADMSG,
			    "cannot read %s: its list of probed functions is damaged",
			    stored_path(dev->machine->stored));
}

static int load_group(struct prof_dev *dev, size_t index, struct error *err)
{
	const struct calls *calls = dev->state;
	struct saved_group saved;
	struct event *event;
	int r = prof_dev_add_tagged(dev, calls->tag + index, &event, err);

	if (r < 0)
		return r;
	if (!event || !load(dev, "calls-group", index, &saved, sizeof(saved), NULL) ||
	    saved.frame > FRAME_UNDESCRIBED || saved.kind > GROUP_EXITS)
		return refuse(dev, err);
	return calls_plan_group(
		dev, (struct group){ file_at(calls, saved.file), saved.frame, saved.kind }, event,
		err);
}

static int load_run(struct prof_dev *dev, struct saved_run *run, struct error *err)
{
	const char *words = facts_saved(dev->machine->facts, WORDS_FACT, 0, NULL);
	const struct stored *file = dev->machine->stored;
	struct calls *calls = dev->state;

	if (!words)
		return stored_lacks(file, "the probes of calls", err);
	calls->tag = calls->lists.len ? calls_tag(calls) : fact_id(words);
	if (!load(dev, "calls", 0, run, sizeof(*run), NULL))
		return error_usage(err, "%s was recorded with --func %s; give that, or no --func",
				   stored_path(file), words);
	if ((calls->args && !run->args) || (calls->latency && !run->latency))
		return error_usage(err, "%s was recorded without %s; leave it out, or record again",
				   stored_path(file),
				   calls->args && !run->args ? "--args" : "--latency");
	return run->nr_functions <= FUNCTIONS_MAX && run->nr_groups ? 0 : refuse(dev, err);
}

int calls_load(struct prof_dev *dev, struct error *err)
{
	struct calls *calls = dev->state;
	struct saved_run run = {};
	bool whole = true;
	int r = load_run(dev, &run, err);

	if (r < 0)
		return r;
	for (size_t i = 0; whole && i < run.nr_files; i++)
		whole = load_file(dev, i);
	for (size_t i = 0; whole && i < run.nr_functions; i++)
		whole = load_function(dev, i);
	for (size_t i = 0; whole && calls->latency && i < run.nr_exits; i++)
		whole = load_function_exit(dev, i);
	if (!whole)
		return refuse(dev, err);
	for (size_t i = 0; i < calls->probed.len; i++)
		calls->probed.at[i].function = &calls->search.found.at[i];
	for (size_t i = 0; r == 0 && i < run.nr_groups; i++)
		r = load_group(dev, i, err);
	if (r == 0 && calls->whole_stacks && !load(dev, "calls-stacks", 0, &(u8){ 0 }, 1, NULL)) {
		output_gap(dev->output,
			   "%s has each call's caller, but no whole stacks; record with -g",
			   stored_path(dev->machine->stored));
		calls->whole_stacks = false;
	}
	return r;
}

void calls_free_loaded(struct calls *calls)
{
	vec_for_each(file, &calls->loaded_files) {
		free((*file)->path);
		free(*file);
	}
	vec_free(&calls->loaded_files);
	string_vec_free(&calls->loaded_texts);
}
