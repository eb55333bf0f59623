// SPDX-License-Identifier: GPL-2.0-only
/* Who touches this address, and what do they store there? */
#include "breakpoint.h"

#include <inttypes.h>

#include <kscope/arch.h>
#include <kscope/sampling.h>

#define MAX_REGISTERS 64
#define MAX_FIELDS (MAX_REGISTERS + 8)

struct breakpoint {
	const char *filter_text;

	struct watched watches[MAX_WATCHES];
	struct writes writes;
	struct written written; /* by the hit in hand */
	struct expr *filter;
	u64 nr_unknown; /* hits that the filter could not judge */

	struct writer symbol;
	char labels[MAX_REGISTERS][16];
};

static const struct option_spec options[] = {
	OPTION_STRING(struct breakpoint, filter_text, "filter", "EXPR",
		      "Keep only the writes whose value, `data`, is known and passes this test"),
	{},
};

static int compile_filter(struct prof_dev *dev, struct error *err)
{
	__cleanup(expr_scope_free) struct expr_scope scope = { .env = &dev->machine->env };
	struct breakpoint *state = dev->state;
	int r;

	expr_scope_add(&scope, &(struct expr_var){ "data", EXPR_FIELD,
						   offsetof(struct written, data), sizeof(u64) });
	expr_scope_add_task(&scope);
	r = expr_compile(&scope, state->filter_text, &state->filter, err);
	if (r == 0 && expr_kind(state->filter) == EXPR_TEXT)
		r = error_usage(err, "'%s' is text; give a test, such as data>1",
				state->filter_text);
	if (r < 0)
		error_prefix(err, "--filter");
	return r;
}

/* Only then can a value be carried from one write to the next. */
static bool sees_all_writes(const struct prof_dev *dev, const struct watched *watched,
			    const struct sampling *sampling)
{
	if (!prof_dev_by_thread(dev) &&
	    (dev->target->kind != TARGET_CPUS || dev->options->target.cpus))
		return false;
	if (in_kernel(watched->address))
		return !prof_dev_by_thread(dev);
	return !sampling->exclude_user && !sampling->exclude_kernel &&
	       (!prof_dev_by_thread(dev) || dev->target->follow);
}

static int add_event(struct prof_dev *dev, struct watched *watched, struct error *err)
{
	struct sampling sampling = {
		.type = PERF_TYPE_BREAKPOINT,
		.period = 1,
		.address = true,
		.breakpoint = { watched->address, watched->len, watched->type,
				watched->of_process },
	};
	int r = sampling_set_modes(&sampling, &dev->options->sampling, err);

	if (r < 0)
		return r;
	if (in_kernel(watched->address) && sampling.exclude_kernel)
		return error_usage(err, "only the kernel touches it; drop --exclude-kernel");
	if (!in_kernel(watched->address) && sampled_leave_out_kernel(dev, &sampling))
		output_hint(dev->output, "only root sees the hits in kernel mode");
	watched->sees_all_writes = sees_all_writes(dev, watched, &sampling);
	r = prof_dev_add_sampled(dev, "breakpoint", &sampling, err);
	if (r == 0)
		event_sample_registers(*vec_last(&dev->events), store_register_mask);
	return r;
}

static int prepare_decoding(struct prof_dev *dev, const struct watched *watched, struct error *err)
{
	struct breakpoint *state = dev->state;
	struct writes *writes = &state->writes;
	int r;

	if (watched->type != HW_BREAKPOINT_W && state->filter)
		return error_usage(err, "--filter tests what was written, so the type must be w");
	if (watched->type != HW_BREAKPOINT_W || dev->machine->stored)
		return 0;
	r = writes->decoder ? 0 : store_decoder_open(&writes->decoder, err);
	if (r < 0 && !state->filter) {
		output_hint(dev->output, "no values are shown: %s", err->text);
		error_clear(err);
		return 0;
	}
	if (r == 0 && state->filter && in_kernel(watched->address) && !writes->kcore_tried) {
		writes->kcore_tried = true;
		r = kcore_open(&writes->kcore, err);
	}
	if (r < 0)
		error_prefix(err, "--filter");
	return r;
}

static void hold_stacks(struct prof_dev *dev)
{
	const struct hash *sites = &((struct breakpoint *)dev->state)->writes.sites;
	const struct site *site;

	hash_for_each(site, sites)
		stacks_hold(dev->machine->stacks, *(const stack_id *)hash_key(sites, site));
}

static int breakpoint_open(struct prof_dev *dev, struct error *err)
{
	struct breakpoint *state = dev->state;
	int r = state->filter_text ? compile_filter(dev, err) : 0;

	hash_init(&state->writes.sites, sizeof(stack_id), sizeof(struct site));
	dev->hold_stacks = hold_stacks;
	for (unsigned int i = 0; i < MAX_REGISTERS && arch_register_name(i); i++)
		snprintf(state->labels[i], sizeof(state->labels[i]), " %s=", arch_register_name(i));
	for (size_t i = 0; r == 0 && i < dev->words->len; i++) {
		struct watched *watched = &state->watches[i];

		r = watched_parse(dev, dev->words->at[i], watched, err);
		if (r == 0)
			r = add_event(dev, watched, err) ?: prepare_decoding(dev, watched, err);
		if (r < 0 && err->status < STATUS_NOT_EXECUTABLE)
			error_prefix(err, "breakpoint %zu, '%s'", i + 1, dev->words->at[i]);
	}
	return r;
}

static void take_recorded(const struct sample *sample, struct written *written)
{
	if (sample->record_size < sizeof(*written))
		return;
	memcpy(written, sample->record, sizeof(*written));
	written->bytes[sizeof(written->bytes) - 1] = written->text[sizeof(written->text) - 1] =
		'\0';
}

static bool breakpoint_keep(struct prof_dev *dev, struct sample *sample)
{
	struct breakpoint *state = dev->state;
	struct watched *watched = &state->watches[sample->event->index];
	struct expr_value passes;

	/* While a virtual CPU runs, the sample's own may be the guest's. */
	sample->ip = store_register(sample->registers, store_ip_index);
	state->written = (struct written){};
	if (sample->replayed)
		take_recorded(sample, &state->written);
	else if (watched->type == HW_BREAKPOINT_W && state->writes.decoder)
		writes_follow(dev, &state->writes, watched, sample, &state->written);
	sample->record = &state->written;
	sample->record_size = sizeof(state->written);
	sample->lacks_flags = true;
	if (!state->filter)
		return true;
	state->nr_unknown += !state->written.has_data;
	return state->written.has_data && prof_dev_eval(dev, state->filter, sample, &passes) &&
	       passes.number;
}

static struct event_field *add_write(const struct written *written, struct event_field *field)
{
	if (!written->text[0])
		return field;
	*field++ = (struct event_field){ "bytes", " INSN: ", .text = written->bytes };
	*field++ = (struct event_field){ "insn", "  ", .text = written->text };
	*field++ = (struct event_field){ "addr", " ADDR: ", written->address, .hex = true };
	if (written->has_old)
		*field++ = (struct event_field){ "old", " OLD: ", written->old, .hex = true };
	if (written->has_data)
		*field++ = (struct event_field){ "data", " DATA: ", written->data, .hex = true };
	return field;
}

static void breakpoint_print(struct prof_dev *dev, const struct sample *sample)
{
	struct event_field fields[MAX_FIELDS], *field = fields;
	const u64 *registers = sample->registers;
	struct breakpoint *state = dev->state;
	u64 shown = dev->options->output.verbosity < 0 ? 0 : store_register_mask;
	struct sample line = *sample;

	state->symbol.len = 0;
	sampled_write_ip(dev, sample, &state->symbol);
	*field++ = (struct event_field){ "breakpoint", "",
					 .text = state->watches[sample->event->index].label };
	*field++ = (struct event_field){ "symbol", " ip ", .text = writer_text(&state->symbol) };
	field = add_write(sample->record, field);
	for (u64 left = shown; left; left &= left - 1) {
		unsigned int i = __builtin_ctzll(left);

		*field++ = (struct event_field){ arch_register_name(i), state->labels[i],
						 *registers++, .hex = true };
	}
	*field = (struct event_field){};
	line.record = NULL;
	line.record_size = 0;
	line.lacks_flags = false;
	prof_dev_print_fields(dev, &line, fields);
}

static void breakpoint_lost(struct prof_dev *dev, const struct loss *loss)
{
	struct breakpoint *state = dev->state;

	for (size_t i = 0; i < MAX_WATCHES; i++) {
		state->watches[i].known = 0;
		state->watches[i].loss_ends_ns = MAX(state->watches[i].loss_ends_ns, loss->to_ns);
	}
}

static void breakpoint_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	const struct breakpoint *state = dev->state;

	if (last && state->nr_unknown)
		output_gap(dev->output,
			   "--filter dropped %" PRIu64
			   " writes whose value is unknown; leave it out to see them",
			   state->nr_unknown);
}

static void breakpoint_close(struct prof_dev *dev)
{
	struct breakpoint *state = dev->state;

	store_decoder_free(state->writes.decoder);
	kcore_free(state->writes.kcore);
	hash_free(&state->writes.sites);
	expr_freep(&state->filter);
	writer_free(&state->symbol);
}

static const char *const examples[] = {
	"breakpoint watched/8:w -g -- ./known writes 100",
	"breakpoint 0xffffffff82a05000/4:w -g --filter 'data>1'",
	"breakpoint malloc:x -p 812 -q",
	NULL,
};

MONITOR(breakpoint) = {
	.name = "breakpoint",
	.subject = SUBJECT_MEMORY,
	.summary = "Show who touches an address, and what they store",
	.description =
		"Sets up to four hardware breakpoints. A SYMBOL is sought in the target's program "
		"and libraries, and then in the kernel. LEN is 1, 2, 4 or 8. TYPE is w (the "
		"default), rw or x. On x86-64, a hit of type w shows the instruction and the value "
		"that it stored. -q leaves out the registers.",
	.examples = examples,
	.flags = MONITOR_MODES | MONITOR_ORDERED,
	.needs = NEEDS_BREAKPOINTS,
	.options = options,
	.state_size = sizeof(struct breakpoint),
	.min_words = 1,
	.max_words = MAX_WATCHES,
	.words_hint = "ADDR|SYMBOL[+OFFSET][/LEN][:TYPE]...",
	.open = breakpoint_open,
	.keep = breakpoint_keep,
	.sample = breakpoint_print,
	.print = breakpoint_print,
	.lost = breakpoint_lost,
	.drained = breakpoint_drained,
	.close = breakpoint_close,
};
