// SPDX-License-Identifier: GPL-2.0-only
/* Who faults, on which address? */
#include <kscope/arch.h>
#include <kscope/monitor.h>
#include <kscope/sampling.h>

#define MAX_REGISTERS 64

struct page_faults {
	struct writer symbol;
	char labels[MAX_REGISTERS][16];
};

static int page_faults_open(struct prof_dev *dev, struct error *err)
{
	struct page_faults *state = dev->state;
	struct sampling sampling = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.period = 1,
		.address = true,
		.user_registers = true,
	};
	int r = sampling_set_modes(&sampling, &dev->options->sampling, err);

	if (r == 0 && sampled_leave_out_kernel(dev, &sampling))
		output_hint(dev->output, "only root sees the faults in kernel mode");
	dev->keeps_no_stacks = true;
	for (unsigned int i = 0; i < MAX_REGISTERS && arch_register_name(i); i++)
		snprintf(state->labels[i], sizeof(state->labels[i]), " %s=", arch_register_name(i));
	return r < 0 ? r : prof_dev_add_sampled(dev, "page-fault", &sampling, err);
}

static void page_faults_print(struct prof_dev *dev, const struct sample *sample)
{
	const u64 *registers = sample->chain->user_registers;
	struct event_field fields[MAX_REGISTERS + 3], *field = fields;
	struct page_faults *state = dev->state;

	state->symbol.len = 0;
	sampled_write_ip(dev, sample, &state->symbol);
	*field++ = (struct event_field){ "addr", "addr 0x", sample->address, .hex = true };
	*field++ = (struct event_field){ "symbol", " ip ", .text = writer_text(&state->symbol) };
	for (u64 left = registers ? unwind_register_mask() : 0; left; left &= left - 1) {
		unsigned int i = __builtin_ctzll(left);

		*field++ = (struct event_field){ arch_register_name(i), state->labels[i],
						 *registers++, .hex = true };
	}
	*field = (struct event_field){};
	prof_dev_print_fields(dev, sample, fields);
}

static void page_faults_close(struct prof_dev *dev)
{
	struct page_faults *state = dev->state;

	writer_free(&state->symbol);
}

static const char *const examples[] = {
	"page-faults -p 812 -g",
	"page-faults --export faults.svg -- make",
	NULL,
};

MONITOR(page_faults) = {
	.name = "page-faults",
	.subject = SUBJECT_MEMORY,
	.summary = "Show who faults, and on which address",
	.description =
		"Prints each page fault's address and the code that caused it. -g adds the stack "
		"and the user registers.",
	.examples = examples,
	.needs = NEEDS_SAMPLING,
	.flags = MONITOR_MODES,
	.state_size = sizeof(struct page_faults),
	.open = page_faults_open,
	.sample = page_faults_print,
	.print = page_faults_print,
	.close = page_faults_close,
};
