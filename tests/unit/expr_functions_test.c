// SPDX-License-Identifier: GPL-2.0-only
/* printf(), system() and the functions that name numbers. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <kscope/arch.h>
#include <kscope/machine.h>
#include "arch/arch.h"
#include "base/spool.h"
#include "expr_fixture.h"

static s64 run(struct fixture *fixture, const char *text)
{
	__cleanup(expr_freep) struct expr *expr = fixture_compile(fixture, text);
	struct expr_value value;

	fixture->out.len = 0;
	assert_int_equal(expr_eval(expr, &fixture->input, &value), 0);
	return value.number;
}

static void printf_agrees_with_the_c_library(void **state)
{
	struct fixture *fixture = *state;
	u64 *seed = &fixture->seed;

	for (int i = 0; i < 5000; i++) {
		const char *flags = PICK(seed, "", "", "-", "0", "+", " ", "#", "-0", "#0");
		const char *width = PICK(seed, "", "", "1", "7", "30");
		const char *precision = PICK(seed, "", "", ".", ".3");
		const char *size = PICK(seed, "", "hh", "h", "l", "ll", "z");
		const char *conversion = PICK(seed, "d", "i", "u", "o", "x", "X");
		__autofree char *format =
			xasprintf("<%%%s%s%s%s%s>", flags, width, precision, size, conversion);
		__autofree char *text = xasprintf("printf(\"%s\", ubig)", format);
		u64 value = fixture->record.ubig = generate_integer(seed);
		__autofree char *wanted = xasprintf(format, value);

		assert_int_equal(run(fixture, text), strlen(wanted));
		assert_string_equal(writer_text(&fixture->out), wanted);
	}
	run(fixture, "printf(\"%6s|%-6s|%.2s|%*.*s|100%%\", name, tag, path, -3, 1, label)");
	assert_string_equal(writer_text(&fixture->out), "  bash|full! |/u|r  |100%");
	run(fixture, "printf(\"%d% busy, % d (1%), %-|5% done|%\\n100%\", flags, flags)");
	assert_string_equal(writer_text(&fixture->out), "6% busy,  6 (1%), %-|5% done|%\n100%");
}

static void printf_escapes_traced_text_only(void **state)
{
	struct fixture *fixture = *state;

	fixture_set_strings(fixture, "\033[2J\n", "");
	run(fixture, "printf(\"\\t%s%s%c%c\", path, \"\\e\", path[0], '\\n'), printf(path)");
	assert_string_equal(writer_text(&fixture->out), "\t\\x1b[2J\\n\033\\x1b\n\\x1b[2J\\n");
}

/* What reached the writer's descriptor. */
static char *output_of(struct fixture *fixture, const char *text)
{
	__autoclose int fd = memfd_create("output", MFD_CLOEXEC);
	char *output = xcalloc(4096, 1);

	fixture->out.fd = fd;
	fixture->out.spool = spool_new();
	run(fixture, text);
	writer_sync(&fixture->out);
	spool_free(TAKE(fixture->out.spool));
	fixture->out.fd = 0;
	assert_true(pread(fd, output, 4095, 0) >= 0);
	return output;
}

static void system_passes_any_name_as_data_in_any_quotes(void **state)
{
	static const char *const names[] = {
		"; echo ran",
		"$(echo ran)",
		"`echo ran`",
		"'; echo ran; '",
		"\"; echo ran; \"",
		"a  b\necho ran",
		"/*",
		"\\",
		"$0",
		"",
	};
	static const char *const words[] = {
		"[%s]",
		"'[%s]'",
		"\\\"[%s]\\\"",
		"\\\"[\\\"'%s]'",
		"\\\"$(printf %%s [%s])\\\"",
		"\\\"$(printf %%s '[%s]')\\\"",
		"\\\"`printf %%s '[%s]'`\\\"",
		"\\\"$(: \\\"'\\\" \\\\' $((1)))[%s]\\\"",
	};
	struct fixture *fixture = *state;

	for (size_t i = 0; i < ARRAY_SIZE(names) * ARRAY_SIZE(words); i++) {
		const char *name = names[i / ARRAY_SIZE(words)];
		__autofree char *text = xasprintf("system(\"printf %%%%s. %s\", path)",
						  words[i % ARRAY_SIZE(words)]);
		__autofree char *wanted = xasprintf("[%s].", name);
		__autofree char *output = NULL;

		fixture_set_strings(fixture, name, "");
		output = output_of(fixture, text);
		assert_string_equal(output, wanted);
	}
}

static void system_runs_in_order_and_yields_the_wait_status(void **state)
{
	__autofree char *output = output_of(
		*state, "printf(\"a \"), printf(\"%d\", system(\"echo %d%c; exit 3\", pid, ';'))");

	assert_string_equal(output, "a -5;\n768");
	assert_int_equal(run(*state, "system(\": %4093s\", name)"), 0);
	assert_int_equal(run(*state, "system(\": %4094s\", name)"), -1);
}

static void system_unblocks_signals_for_the_command(void **state)
{
	sigset_t blocked, before;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGTERM);
	sigprocmask(SIG_BLOCK, &blocked, &before);
	assert_int_equal(run(*state, "system(\"kill -TERM $$\")"), SIGTERM);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static void system_calls_and_exit_reasons_have_names(void **state)
{
	assert_string_equal(arch_syscall_name(SYS_getppid), "getppid");
	assert_string_equal(arch_syscall_name(462), "mseal");
	assert_null(arch_syscall_name(-1));
	assert_null(arch_syscall_name(400 + (1L << 32)));
	assert_null(arch_exit_reason(0, 0));
#ifdef __x86_64__
	assert_true(run(*state, "exit_reason_str(1, 12) == \"HLT\""));
	assert_string_equal(arch_exit_reason(1, 0x80000021), "INVALID_STATE");
	assert_string_equal(arch_exit_reason(2, 0x78), "hlt");
#endif
	for (u64 i = 0; i < 4 * 2048; i++) {
		const char *name =
			i % 4 ? arch_exit_reason(i % 4, i / 4) : arch_syscall_name(i / 4);

		assert_true(strlen(name ?: "") <= ARCH_NAME_MAX);
	}
}

static void ksymbol_agrees_with_proc_kallsyms(void **state)
{
	__cleanup(fclosep) FILE *file = fopen("/proc/kallsyms", "re");
	struct fixture *fixture = *state;
	u64 address = 0, start;
	char line[1024];

	while (file && !address && fgets(line, sizeof(line), file))
		address = strstr(line, " vfs_read\n") ? strtoull(line, NULL, 16) : 0;
	if (!address) {
		print_message("/proc/kallsyms shows this user no addresses\n");
		skip();
	}
	fixture->record.ubig = address;
	assert_true(
		run(fixture, "ksymbol(ubig) == \"vfs_read\" && ksymbol(ubig - 1) != \"vfs_read\""));
	assert_string_equal(kallsyms_name(fixture->env.kallsyms, address + 9, &start), "vfs_read");
	assert_int_equal(start, address);
	assert_null(kallsyms_name(fixture->env.kallsyms, (uintptr_t)line, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(printf_agrees_with_the_c_library),
		fixture_test(printf_escapes_traced_text_only),
		fixture_test(system_passes_any_name_as_data_in_any_quotes),
		fixture_test(system_runs_in_order_and_yields_the_wait_status),
		fixture_test(system_unblocks_signals_for_the_command),
		fixture_test(system_calls_and_exit_reasons_have_names),
		fixture_test(ksymbol_agrees_with_proc_kallsyms),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
