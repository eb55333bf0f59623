// SPDX-License-Identifier: GPL-2.0-only
/* Command lines, a word between spaces, and the values that are parsed later. Nothing is run. */
#include "fuzz.h"

#include "cli/cmdline.h"

static void parse_as_values(const char *word)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = NULL;
	__autoerror struct error err = {};
	s64 number;
	u64 ns;

	if (fuzz_accepted(parse_integer(word, -5, 1000, &number, &err), &err))
		assert(number >= -5 && number <= 1000);
	fuzz_accepted(parse_time(word, 1000, &ns, &err), &err);
	if (fuzz_accepted(cpus_parse(word, &cpus, &err), &err))
		assert(perf_cpu_map__nr(cpus) > 0);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autofree char *text = xstrndup((const char *)data, size);
	__cleanup(cmdline_freep) struct cmdline *cmdline = NULL;
	__autoerror struct error err = {};
	__autovec word_vec words = {};

	for (char *rest = text; rest;)
		vec_push(&words, strsep(&rest, " "));
	if (fuzz_accepted(cmdline_parse(&words, &cmdline, &err), &err))
		assert(cmdline->monitor || cmdline->options.help || cmdline->options.version);
	if (words.len)
		parse_as_values(*vec_last(&words));
	return 0;
}
