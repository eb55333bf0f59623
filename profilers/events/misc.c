// SPDX-License-Identifier: GPL-2.0-only
/* What changes inside the kernel: its symbols, BPF programs, cgroups and code. */
#include <inttypes.h>

#include <kscope/memory.h>
#include <kscope/monitor.h>
#include <kscope/sampling.h>

struct misc {
	struct writer texts[3];
};

static const char *hex_bytes(struct writer *out, const u8 *bytes, size_t len, bool spaced)
{
	static const char digits[] = "0123456789abcdef";

	out->len = 0;
	for (size_t i = 0; i < len; i++) {
		if (i && spaced)
			writer_char(out, ' ');
		writer_char(out, digits[bytes[i] >> 4]);
		writer_char(out, digits[bytes[i] & 15]);
	}
	return writer_text(out);
}

static void print_ksymbol(struct prof_dev *dev, const struct sample *line, const void *bytes)
{
	const struct ksymbol_record *record = bytes;
	bool bpf = record->type == PERF_RECORD_KSYMBOL_TYPE_BPF;
	bool gone = record->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	const struct event_field fields[] = {
		{ "kind", "", .text = bpf ? "bpf" : "kprobe/ftrace" },
		{ "action", " ", .text = gone ? "unreg" : "reg" },
		{ "addr", " 0x", record->address, .hex = true },
		{ "len", "/", record->len },
		{ "name", " ", .text = record->name },
		{},
	};

	prof_dev_print_fields(dev, line, fields);
}

static void print_bpf_event(struct prof_dev *dev, const struct sample *line, const void *bytes)
{
	const struct bpf_event_record *record = bytes;
	struct misc *misc = dev->state;
	const struct event_field fields[] = {
		{ "action", "prog ",
		  .text = record->type == PERF_BPF_EVENT_PROG_LOAD ? "load" : "unload" },
		{ "id", " id ", record->id },
		{ "tag", " tag ",
		  .text = hex_bytes(misc->texts, record->tag, sizeof(record->tag), false) },
		{},
	};

	prof_dev_print_fields(dev, line, fields);
}

static void print_cgroup(struct prof_dev *dev, const struct sample *line, const void *bytes)
{
	const struct cgroup_record *record = bytes;
	const struct event_field fields[] = {
		{ "id", "id ", record->id },
		{ "path", " path ", .text = record->path },
		{},
	};

	prof_dev_print_fields(dev, line, fields);
}

static const char *name_code(struct prof_dev *dev, struct writer *out, u64 address)
{
	struct kernel_symbol symbol;

	if (!kallsyms_find_code(dev->machine->kallsyms, address, &symbol))
		return "Unknown";
	out->len = 0;
	writer_printf(out, "%s+0x%" PRIx64, symbol.name, address - symbol.start);
	return writer_text(out);
}

static void print_text_poke(struct prof_dev *dev, const struct sample *line, const void *bytes)
{
	const struct text_poke_record *record = bytes;
	struct writer *texts = ((struct misc *)dev->state)->texts;
	const u8 *old = record->bytes, *new = old + record->old_len;
	const struct event_field fields[] = {
		{ "addr", "0x", record->address, .hex = true },
		{ "old", " ", .text = hex_bytes(&texts[0], old, record->old_len, true) },
		{ "new", " => ", .text = hex_bytes(&texts[1], new, record->new_len, true) },
		{ "symbol", " ", .text = name_code(dev, &texts[2], record->address) },
		{},
	};

	prof_dev_print_fields(dev, line, fields);
}

static const struct {
	const char *name;
	u32 type;
	void (*print)(struct prof_dev *dev, const struct sample *line, const void *bytes);
} kinds[] = {
	{ "misc:ksymbol", PERF_RECORD_KSYMBOL, print_ksymbol },
	{ "misc:bpf_event", PERF_RECORD_BPF_EVENT, print_bpf_event },
	{ "misc:cgroup", PERF_RECORD_CGROUP, print_cgroup },
	{ "misc:text_poke", PERF_RECORD_TEXT_POKE, print_text_poke },
};

static int misc_open(struct prof_dev *dev, struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(kinds); i++) {
		const struct sampling sampling = {
			.type = PERF_TYPE_SOFTWARE,
			.config = PERF_COUNT_SW_DUMMY,
			.side_band = kinds[i].type,
		};

		r = prof_dev_add_sampled(dev, kinds[i].name, &sampling, err);
	}
	if (r == 0 && event_has_stack(dev->events.at[0]))
		return error_usage(
			err,
			"the kernel gives these records no stack; leave out -g and the exports");
	return r;
}

static void misc_print(struct prof_dev *dev, const struct sample *sample)
{
	struct sample line = *sample;

	line.record = NULL;
	line.record_size = 0;
	line.lacks_flags = false;
	kinds[sample->event->index].print(dev, &line, sample->record);
}

static void misc_close(struct prof_dev *dev)
{
	struct misc *misc = dev->state;

	for (size_t i = 0; i < ARRAY_SIZE(misc->texts); i++)
		writer_free(&misc->texts[i]);
}

static const char *const examples[] = {
	"misc",
	"misc -C 0",
	NULL,
};

MONITOR(misc) = {
	.name = "misc",
	.subject = SUBJECT_EVENTS,
	.summary = "Show changes to the kernel's code, symbols, BPF programs and cgroups",
	.description = "Prints a line when a BPF program or trampoline comes or goes, a cgroup is "
		       "made, or the kernel patches its own code, with the task that did it.",
	.examples = examples,
	.needs = NEEDS_SAMPLING | NEEDS_KERNEL_MODE,
	.state_size = sizeof(struct misc),
	.open = misc_open,
	.sample = misc_print,
	.print = misc_print,
	.close = misc_close,
};
