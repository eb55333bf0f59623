// SPDX-License-Identifier: GPL-2.0-only
/* The arguments in a static probe's note, against the symbols of this very program. */
#include "fuzz.h"

#include <fcntl.h>

#include "probe/fetch.h"
#include "probe/usdt_arguments.h"

/* The other processor's parser too. */
#define arch_parse_operand other_parse_operand
#define arch_register_offset other_register_offset
bool other_parse_operand(const char *text, struct operand *operand);
int other_register_offset(const char *name);
#ifdef __x86_64__
#include "arch/arm64/operands.c" /* NOLINT(bugprone-suspicious-include) */
#else
#include "arch/x86_64/operands.c" /* NOLINT(bugprone-suspicious-include) */
#endif

/* What a file says must not be able to end one command to tracefs and start another. */
static void check_text(const char *text)
{
	assert(!text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789%\\@+-(),:")]);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static struct elf_file *own;
	__cleanup(usdt_arguments_free) usdt_argument_vec arguments = {};
	__autofree char *text = xstrndup((const char *)data, size);
	struct relay_fetch fetch;
	struct operand operand;

	own = own ?: elf_file_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
	usdt_parse_arguments(text, &(struct usdt_scope){ own }, &arguments);
	assert(arguments.len <= USDT_MAX_ARGUMENTS);
	vec_for_each(argument, &arguments) {
		assert(!argument->operand != !argument->problem);
		if (!argument->operand)
			continue;
		check_text(argument->operand);
		assert(fetch_parse(argument->operand, 0, &fetch) && fetch.depth <= 1);
	}
	if (other_parse_operand(text, &operand)) {
		__autofree char *other = fetch_from_operand(&operand);

		check_text(other);
	}
	assert(!fetch_parse(text, 0, &fetch) || fetch.depth <= RELAY_MAX_DEPTH);
	return 0;
}
