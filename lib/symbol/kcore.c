// SPDX-License-Identifier: GPL-2.0-only
#include <ctype.h>
#include <inttypes.h>

#include <kscope/memory.h>
#include <kscope/probes.h>
#include "symbol/elf_file.h"
#include "symbol/kallsyms.h"

#define KCORE "/proc/kcore"
#define KALLSYMS "/proc/kallsyms"

struct kcore {
	struct elf_file *file;
};

static const char *remedy(int code)
{
	if (code == ENOENT)
		return "it takes a kernel built with CONFIG_PROC_KCORE";
	return geteuid() ? "run kscope with sudo" :
			   "it takes CAP_SYS_RAWIO, and a kernel that is not locked down";
}

int kcore_open(struct kcore **result, struct error *err)
{
	__cleanup(kcore_freep) struct kcore *kcore = NEW(struct kcore);

	kcore->file = elf_file_open(open(KCORE, O_RDONLY | O_CLOEXEC));
	if (!kcore->file)
		return error_system(err, -errno, "cannot open " KCORE ": %m; %s", remedy(errno));
	if (!kcore->file->segments.len)
		return error_system(err, -ENODATA,
				    KCORE " is empty, as in most containers; run kscope outside");
	*result = TAKE(kcore);
	return 0;
}

void kcore_free(struct kcore *kcore)
{
	if (!kcore)
		return;
	elf_file_free(kcore->file);
	free(kcore);
}

size_t kcore_read(struct kcore *kcore, u64 address, void *bytes, size_t len)
{
	return elf_read_address(kcore->file, address, bytes, len);
}

bool address_parse(const char *text, u64 *address)
{
	const char *hex = skip_prefix(text, "0x") ?: skip_prefix(text, "0X");
	const char *digits = hex ?: text;
	size_t nr_decimal = strspn(digits, "0123456789");
	size_t nr_hex = strspn(digits, "0123456789abcdefABCDEF");

	if (!nr_hex || digits[nr_hex] || (!hex && nr_decimal < nr_hex && nr_hex != 16))
		return false;
	errno = 0;
	*address = strtoull(digits, NULL, hex || nr_decimal < nr_hex ? 16 : 10);
	return !errno;
}

int address_take_offset(char *text, u64 *offset, struct error *err)
{
	char *plus = strchr(text, '+');

	*offset = 0;
	if (plus && !address_parse(plus + 1, offset))
		return error_usage(err, "'%s' is not an offset; write it in decimal, or with 0x",
				   plus + 1);
	if (plus)
		*plus = '\0';
	if (!*text || (isdigit((u8)*text) && !address_parse(text, &(u64){ 0 })))
		return error_usage(
			err, "'%s' is neither a symbol nor a 64-bit address, in decimal or with 0x",
			text);
	return 0;
}

static int unknown_symbol(FILE *file, const char *wanted, struct error *err)
{
	__autofree char *line = NULL, *best = NULL;
	struct nearest nearest = { .word = wanted };
	bool has_variables = false;
	struct kernel_symbol symbol;
	size_t size = 0;

	rewind(file);
	while (getline(&line, &size, file) > 0 && kallsyms_parse_line(line, &symbol)) {
		has_variables |= streq(symbol.name, "init_task");
		nearest_offer(&nearest, symbol.name);
		if (nearest.best == symbol.name) {
			free(best);
			nearest.best = best = xstrdup(symbol.name);
		}
	}
	error_set(err, STATUS_USAGE, "no kernel symbol %s", wanted);
	if (!has_variables)
		error_append(err, " (without CONFIG_KALLSYMS_ALL, this kernel names no variables)");
	nearest_suggest(&nearest, "", err);
	if (!nearest.best)
		error_append(err, "; " KALLSYMS " lists them");
	return -ENOENT;
}

static int check_address(const char *name, u64 address, struct error *err)
{
	if (!address)
		return error_system(err, -EPERM,
				    KALLSYMS " hides the address of %s; run kscope with sudo, and "
					     "with kernel.kptr_restrict below 2",
				    name);
	if ((s64)address > 0)
		return error_usage(err,
				   "%s is per-CPU, at offset 0x%" PRIx64
				   "; add that to the CPU's entry in __per_cpu_offset",
				   name, address);
	return 0;
}

int kernel_symbol_address(const char *wanted, u64 *address, struct error *err)
{
	__cleanup(fclosep) FILE *file = fopen(KALLSYMS, "re");
	__autofree char *line = NULL;
	bool found = false;
	struct kernel_symbol symbol;
	size_t size = 0;

	if (!file)
		return error_system(err, -errno, "cannot read " KALLSYMS ": %m; give an address");
	while (getline(&line, &size, file) > 0 && kallsyms_parse_line(line, &symbol)) {
		if (!streq(symbol.name, wanted))
			continue;
		if (found && symbol.start != *address)
			return error_usage(
				err,
				"several kernel symbols are called %s; give the address of "
				"one, such as 0x%" PRIx64 " or 0x%" PRIx64,
				wanted, *address, symbol.start);
		*address = symbol.start;
		found = true;
	}
	return found ? check_address(wanted, *address, err) : unknown_symbol(file, wanted, err);
}
