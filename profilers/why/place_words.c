// SPDX-License-Identifier: GPL-2.0-only
/* Says in a few words where a place is: its system call, and the functions that led there. */
#include <inttypes.h>

#include "findings.h"

#define CALLED_BY " < "

/* A function, or a run of unnamed frames in one file. */
struct step {
	char *text;
	bool kept; /* it is the program's own, or tells the place from another */
	bool cut;
};

typedef VEC(struct step) step_vec;

static const char *const object_words[] = {
	[WAITS_ON_CONDITION] = " on a condition", [WAITS_ON_MUTEX] = " on a mutex",
	[ON_SEMAPHORE] = " on a semaphore",	  [ON_GIL] = " on Python's GIL",
	[ON_MONITOR] = " on a Java monitor",
};

void kernel_entry_write(const struct entry_key *key, const char *call, bool in_fault,
			struct writer *out)
{
	/* The name may be a file's. */
	if (call)
		write_escaped(out, call, strlen(call));
	if (call)
		writer_string(out, "()");
	else if (in_fault)
		writer_string(out, "a page fault");
	else if (key->cause != CAUSE_RUNNING || key->in_kernel)
		writer_string(out, "the kernel");
	writer_string(out, object_words[key->object] ?: "");
	if (key->timed && key->cause == CAUSE_SLEEP)
		writer_string(out, " with a timeout");
}

/* The parameters of a C++ function would fill the line. */
static size_t without_parameters(const char *name)
{
	const char *end = strrchr(name, ')');
	int depth = 0;

	if (!end || (end[1] && end[1] != ' '))
		return strlen(name);
	for (; end > name; end--) {
		depth += (*end == ')') - (*end == '(');
		if (!depth)
			return end - name;
	}
	return strlen(name);
}

static void write_file(const struct frame *frame, struct writer *out)
{
	const char *file = frame->module ? frame_file(frame) : "unknown";

	if (frame->module && module_kind(frame->module) == MODULE_JIT)
		file = "generated code";
	write_escaped(out, file + (*file == '['), strlen(file) - (*file == '[' ? 2 : 0));
}

static void write_frame(const struct frame *frame, bool with_address, struct writer *out)
{
	if (frame->symbol) {
		write_escaped(out, frame->symbol, without_parameters(frame->symbol));
		return;
	}
	writer_char(out, '[');
	write_file(frame, out);
	if (with_address && frame->module && module_kind(frame->module) != MODULE_JIT)
		writer_printf(out, "+0x%" PRIx64, frame->module_address);
	else if (with_address)
		writer_printf(out, " at 0x%" PRIx64, frame->address);
	writer_char(out, ']');
}

void place_write_name(const struct place *place, struct writer *out)
{
	const struct stack_time *time = place->times.at[0];

	writer_string(out, time->kernel_entry);
	if (time->first == time->end) {
		writer_string(out, *time->kernel_entry ? ", whose callers were not seen" :
							 "unknown code");
		return;
	}
	writer_string(out, *time->kernel_entry ? " from " : "");
	if (!place->nr_addresses) {
		write_frame(time->frames.at[time->first], true, out);
		return;
	}
	write_grouped(out, place->nr_addresses);
	writer_string(out, " different unnamed places in ");
	write_file(time->frames.at[time->first], out);
}

static bool is_programs_own(const struct frame *frame)
{
	const char *path = frame->module ? module_path(frame->module) : "";
	bool installed = skip_prefix(path, "/usr/") || skip_prefix(path, "/lib");

	return frame->symbol && frame->kind != FRAME_NOTE &&
	       !(installed && strstr(frame_file(frame), ".so"));
}

/* Recursion and runs of unnamed frames take one step. */
static void list_callers(const struct place *place, step_vec *steps)
{
	const struct stack_time *time = place->times.at[0];
	__cleanup(writer_free) struct writer text = {};

	for (size_t depth = 1; depth < place->depth; depth++) {
		const struct frame *frame = time->frames.at[time->first + depth];
		bool tells = depth == place->split_at;

		text.len = 0;
		write_frame(frame, tells, &text);
		if (!steps->len || tells || !streq(vec_last(steps)->text, writer_text(&text)))
			vec_push(steps, (struct step){ xstrdup(writer_text(&text)),
						       tells || is_programs_own(frame) });
	}
	if (place->parts && !place->nr_addresses)
		vec_push(steps, (struct step){ xstrdup(place->remainder ? "other callers" :
									  "several callers"),
					       true });
}

static void write_steps(const step_vec *steps, const char *before, struct writer *out)
{
	vec_for_each(step, steps) {
		if (step->cut && step > steps->at && step[-1].cut)
			continue;
		writer_printf(out, "%s%s", before, step->cut ? "..." : step->text);
		before = CALLED_BY;
	}
}

static void steps_free(step_vec *steps)
{
	vec_for_each(step, steps)
		free(step->text);
	vec_free(steps);
}

void place_write_callers(const struct place *place, struct writer *out)
{
	__cleanup(steps_free) step_vec steps = {};

	list_callers(place, &steps);
	write_steps(&steps, "", out);
}

/* Cuts the step that is nearest to the middle and may go. */
static bool cut_step(step_vec *steps)
{
	for (size_t turn = 0; turn < steps->len; turn++) {
		size_t middle = steps->len / 2;
		struct step *step =
			&steps->at[turn % 2 ? middle - (turn + 1) / 2 : middle + turn / 2];

		if (!step->kept && !step->cut)
			return step->cut = true;
	}
	return false;
}

void place_write(const struct place *place, size_t columns, struct writer *out)
{
	__cleanup(steps_free) step_vec steps = {};
	size_t start = out->len, callers;

	place_write_name(place, out);
	callers = out->len;
	list_callers(place, &steps);
	do {
		out->len = callers;
		write_steps(&steps, CALLED_BY, out);
	} while (columns && text_columns(out->buf + start, out->len - start) > columns &&
		 cut_step(&steps));
}
