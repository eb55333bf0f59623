// SPDX-License-Identifier: GPL-2.0-only
/* What does kernel memory hold? */
#include <ctype.h>
#include <inttypes.h>

#include <kscope/memory.h>
#include <kscope/tool.h>

#define LINE_BYTES 16
#define MAX_BYTES (16 << 20)
#define MAX_STRING_BYTES (64 << 10)

struct options {
	bool widths[4]; /* by their logarithm */
	bool string;
};

static const struct option_spec options[] = {
	OPTION_FLAG(struct options, widths[0], "u8", "Items of 1 byte", .letter = '1'),
	OPTION_FLAG(struct options, widths[1], "u16", "Items of 2 bytes", .letter = '2'),
	OPTION_FLAG(struct options, widths[2], "u32", "Items of 4 bytes", .letter = '4'),
	OPTION_FLAG(struct options, widths[3], "u64", "Items of 8 bytes (the default)",
		    .letter = '8'),
	OPTION_FLAG(struct options, string, "string", "Print the text up to the first NUL"),
	{},
};

struct dump {
	u64 address;
	const u8 *bytes;
	size_t len, width;
};

static size_t widest(const struct options *given)
{
	for (size_t i = ARRAY_SIZE(given->widths); i--;)
		if (given->widths[i])
			return (size_t)1 << i;
	return sizeof(u64);
}

static u64 item_at(const struct dump *dump, size_t offset)
{
	u64 item = 0;

	memcpy(&item, dump->bytes + offset, dump->width);
	return item;
}

static void write_row(struct output *output, u64 address, struct datum value)
{
	char hex[2 + DIGITS_MAX] = "0x";

	*put_hex(hex + 2, address) = '\0';
	output_row(output, "kcore", 0,
		   (struct datum[]){ datum_text(COLUMN_KEY, "address", hex), value, {} });
}

static void write_line(const struct dump *dump, size_t start, struct writer *out)
{
	size_t end = MIN(start + LINE_BYTES, dump->len), digits = 2 * dump->width;

	writer_printf(out, "%016" PRIx64 ":", dump->address + start);
	for (size_t at = start; at < end; at += dump->width)
		writer_printf(out, " %0*" PRIx64, (int)digits, item_at(dump, at));
	writer_repeat(out, ' ', (start + LINE_BYTES - end) / dump->width * (digits + 1) + 2);
	for (size_t at = start; at < end; at++)
		writer_char(out, isascii(dump->bytes[at]) && isprint(dump->bytes[at]) ?
					 (char)dump->bytes[at] :
					 '.');
	writer_char(out, '\n');
}

static void write_items(const struct dump *dump, struct output *output)
{
	for (size_t at = 0; at < dump->len; at += dump->width) {
		write_row(output, dump->address + at,
			  datum_unsigned(COLUMN_VALUE, "value", item_at(dump, at)));
		if (at % LINE_BYTES == 0)
			write_line(dump, at, output_prose(output));
		writer_flush_if_full(&output->results);
	}
}

static void write_text(const struct dump *dump, struct output *output)
{
	const char *text = (const char *)dump->bytes;
	size_t len = strnlen(text, dump->len);
	struct writer *out = output_prose(output);

	write_row(output, dump->address,
		  (struct datum){ COLUMN_VALUE, DATUM_TEXT, "string", .bytes = text, .len = len });
	write_escaped(out, text, len - (len && text[len - 1] == '\n'));
	writer_char(out, '\n');
	if (len == dump->len)
		output_gap(output, "no NUL ends the text within %zu bytes", len);
}

static int resolve(const char *word, u64 *address, struct error *err)
{
	__autofree char *name = xstrdup(word);
	u64 offset;
	int r = address_take_offset(name, &offset, err);

	if (r == 0 && !address_parse(name, address))
		r = kernel_symbol_address(name, address, err);
	if (r == 0)
		*address += offset;
	return r;
}

static int parse_length(const struct cmdline *cmdline, struct dump *dump, struct error *err)
{
	const struct options *given = cmdline->state;
	s64 count = 1;

	dump->width = widest(given);
	if (cmdline->words.len > 1 &&
	    parse_integer(cmdline->words.at[1], 1, MAX_BYTES / dump->width, &count, err) < 0) {
		error_prefix(err, "COUNT");
		return -EINVAL;
	}
	dump->len = given->string ? MAX_STRING_BYTES : count * dump->width;
	return 0;
}

static int kcore_run(const struct cmdline *cmdline, struct output *output, struct error *err)
{
	const struct options *given = cmdline->state;
	__cleanup(kcore_freep) struct kcore *kcore = NULL;
	__autofree u8 *bytes = NULL;
	struct dump dump = {};
	size_t got;
	int r = parse_length(cmdline, &dump, err);

	if (r == 0)
		r = resolve(cmdline->words.at[0], &dump.address, err) ?: kcore_open(&kcore, err);
	if (r < 0)
		return r;
	dump.bytes = bytes = xcalloc(dump.len, 1);
	got = kcore_read(kcore, dump.address, bytes, dump.len);
	if (given->string ? !got : got < dump.len)
		return error_system(err, -EFAULT,
				    "the kernel has no memory at 0x%" PRIx64
				    "; readelf -l /proc/kcore lists what it has",
				    dump.address + got);
	dump.len = got;
	(given->string ? write_text : write_items)(&dump, output);
	output_end_tool(output, false);
	return 0;
}

static const char *const examples[] = {
	"kcore -8 jiffies 2",
	"kcore --string linux_banner",
	"kcore -1 schedule+0x10 32",
	NULL,
};

MONITOR(kcore) = {
	.name = "kcore",
	.summary = "Print the kernel's memory",
	.description =
		"Reads COUNT items (default 1) from /proc/kcore, at an address or at a symbol "
		"of /proc/kallsyms, either of which may have a +OFFSET. Of several widths, "
		"the widest wins.",
	.examples = examples,
	.needs = NEEDS_KCORE,
	.options = options,
	.state_size = sizeof(struct options),
	.min_words = 1,
	.max_words = 2,
	.words_hint = "ADDR|SYMBOL [COUNT]",
	.run = kcore_run,
};
