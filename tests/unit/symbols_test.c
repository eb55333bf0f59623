// SPDX-License-Identifier: GPL-2.0-only
/* Names from every kind of ELF and debug file, against binutils. */
#include "workshop.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>

#include "symbol/symbol.h"

#define PID ABSENT_PID

#define for_each_line(line, text) \
	for (char *rest_ = (char *)(text), *line; (line = strsep(&rest_, "\n")) && *line;)

static void only_on_x86(void)
{
#ifndef __x86_64__
	print_message("the programs are x86 code\n");
	skip();
#endif
}

/* Each function's first and last byte must get one of the names that nm has for it. */
static size_t compare_with_nm(struct workshop *w, const char *path, pid_t pid, u64 slide)
{
	const char *listing =
		shell(w, "nm -S %s | sed -n 's/@.*//; /^[^ ]* [^ ]* [tTWi] /p'", path);
	size_t count = 0;

	for_each_line(line, shell(w, "nm -S %s | grep '^[^ ]* [^ ]* [tT] '", path))
	{
		char *rest;
		u64 start = strtoull(line, &rest, 16), size = strtoull(rest, NULL, 16);

		for (int last = 0; last <= 1; last++) {
			u64 address = start + last * (size - 1);
			const char *name = name_at(w, pid, slide + address);
			__autofree char *ending = xasprintf(" %s\n", name);
			__autofree char *prefix =
				xasprintf("%0*" PRIx64 " ", (int)strcspn(line, " "),
					  address - w->frames.at[0]->symbol_offset);
			bool listed = false;

			for (const char *at = listing; (at = strstr(at, prefix)); at++)
				listed |= !strncmp(
					at + 2 * strlen(prefix) + 1, ending,
					strnlen(at + 2 * strlen(prefix) + 1, strlen(ending)));
			if (!listed)
				fail_msg("%s at %" PRIx64 " for %s", name, address, line);
			assert_int_equal(w->frames.at[0]->module_address, address);
		}
		count++;
	}
	return count;
}

static void every_linker_and_layout_agrees_with_nm(void **state)
{
	static const char *const builds[] = {
		"cc -pie",
		"cc -no-pie",
		"cc -static",
		"cc -static-pie",
		"cc -Wl,-z,noseparate-code,--build-id=none",
		"cc -Wl,-z,max-page-size=0x200000",
		"cc -no-pie -Wl,-Ttext-segment=0x70000000",
		"cc -pie -fuse-ld=gold",
		"cc -no-pie -fuse-ld=gold",
		"clang -pie -fuse-ld=lld",
		"clang -no-pie -fuse-ld=lld",
		"clang -static -fuse-ld=lld -Wl,--no-rosegment",
	};
	struct workshop *w = *state;

	write_file("main.c", "#include <stdio.h>\n"
			     "int outer(int);\n"
			     "int main(void) { printf(\"%p\", outer); fflush(0); getchar(); }\n");
	shell(w, "cc -O1 -fPIE -c main.c library.c");
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		u64 slide;

		shell(w, "%s main.o library.o -o program", builds[i]);
		if (is_emulated()) {
			workshop_reset(w, false);
			load(w, PID, "program");
			assert_true(compare_with_nm(w, "program", PID, LOAD_BASE) >= 3);
			continue;
		}
		slide = start_child(w, "./program") - address_of(w, "program", "outer");
		assert_true(compare_with_nm(w, "program", w->child, slide) >= 3);
		end_child(w);
	}
	assert_string_equal(shortcomings(w), "");
}

static void a_32_bit_process_has_names_and_its_own_vdso(void **state)
{
	struct workshop *w = *state;
	const char *name;
	u64 vdso, entry;

	only_on_x86();
	write_file("main.c",
		   "#define CALL(n, fd, p) ({ int r; __asm__ volatile(\"int $128\" :"
		   " \"=a\"(r) : \"0\"(n), \"b\"(fd), \"c\"(p), \"d\"(1)); })\n"
		   "char c;\n"
		   "void _start(void) { CALL(4, 1, \"0\"); CALL(3, 0, &c); CALL(1, 0, 0); }\n");
	shell(w, "cc -m32 -O1 -static -nostdlib -fno-pic main.c library.c -o program");
	if (system("./program </dev/null >/dev/null 2>&1")) {
		print_message("this kernel runs no 32-bit programs\n");
		skip();
	}
	start_child(w, "./program");
	assert_int_equal(compare_with_nm(w, "program", w->child, 0), 3);

	/* AT_SYSINFO */
	entry = strtoull(
		shell(w, "od -An -w8 -tx4 /proc/%d/auxv | sed -n 's/^ 00000020//p'", w->child),
		NULL, 16);
	vdso = strtoull(shell(w, "grep vdso /proc/%d/maps", w->child), NULL, 16);
	name = name_at(w, w->child, entry);
	assert_string_equal(name, "__kernel_vsyscall");
	assert_int_equal(w->frames.at[0]->mapping.start, vdso);
}

static void the_vdso_has_names(void **state)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void *function = dlsym(vdso, "__vdso_clock_getres") ?: dlsym(vdso, "__kernel_clock_getres");
	struct workshop *w = *state;

	skip_if_emulated("vDSO");
	assert_contains(name_at(w, getpid(), (uintptr_t)function), "clock_getres");
	assert_int_equal(module_kind(w->frames.at[0]->module), MODULE_VDSO);
	assert_string_equal(module_path(w->frames.at[0]->module), "[vdso]");
}

static void aliases_give_the_name_that_programs_call(void **state)
{
	static const char *const names[] = { "getppid", "nanosleep", "qsort_r", "fsync", "getenv" };
	void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
	struct workshop *w = *state;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_string_equal(name_at(w, getpid(), (uintptr_t)dlsym(libc, names[i])),
				    names[i]);

	write_file("alias.c", "#define ALIAS __attribute__((alias(\"__work\")))\n"
			      "void __work(void) {}\n"
			      "static void w(void) ALIAS __attribute__((used));\n"
			      "void work(void) ALIAS __attribute__((weak));\n"
			      "void legacy(void) ALIAS;\n"
			      "__asm__(\".symver legacy, old@V1, remove\");\n");
	write_file("versions", "V1 { global: *; };");
	shell(w,
	      "cc -shared -fPIC alias.c -Wl,--version-script=versions -o a.so; strip a.so -o b.so");
	load(w, PID, "a.so");
	assert_string_equal(name_at(w, PID, LOAD_BASE + address_of(w, "a.so", "work")), "work");
	load(w, PID, "b.so");
	assert_string_equal(name_at(w, PID, LOAD_BASE + address_of(w, "a.so", "work")), "work");
}

static void a_symbol_names_nothing_past_its_size_or_its_section(void **state)
{
	struct workshop *w = *state;
	u64 start;

	write_file("gaps.s", ".text\n"
			     ".type whole, %function; whole: .skip 8\n"
			     ".type part, %function; part: .skip 8; .size part, 8\n"
			     ".skip 8; .size whole, 24\n"
			     ".skip 8\n"
			     ".type unsized, %function; unsized: .skip 8\n");
	shell(w, "cc -shared -nostdlib gaps.s -o gaps.so");
	load(w, PID, "gaps.so");
	start = LOAD_BASE + address_of(w, "gaps.so", "whole");
	assert_string_equal(name_at(w, PID, start + 7), "whole");
	assert_string_equal(name_at(w, PID, start + 8), "part");
	assert_string_equal(name_at(w, PID, start + 23), "whole");
	assert_string_equal(name_at(w, PID, start + 24), "?");
	assert_string_equal(name_at(w, PID, start + 33), "unsized");
	assert_string_equal(name_at(w, PID, start + 40), "?");
	assert_string_equal(shortcomings(w), "");
}

static void an_unsized_symbol_does_not_name_the_stripped_function_after_it(void **state)
{
	struct workshop *w = *state;
	u64 start;

	write_file("gaps.s", ".text\n"
			     ".globl unsized; unsized: .skip 8\n"
			     "hidden: .cfi_startproc; .skip 8; .cfi_endproc\n");
	shell(w, "cc -shared -nostdlib gaps.s -o full.so && strip full.so -o gaps.so");
	load(w, PID, "gaps.so");
	start = LOAD_BASE + address_of(w, "full.so", "unsized");
	assert_string_equal(name_at(w, PID, start + 7), "unsized");
	assert_string_equal(name_at(w, PID, start + 8), "?");
	assert_contains(shortcomings(w), "/gaps.so: stripped");
}

static void write_importer(void)
{
	write_file("imports.c", "int first(int), second(int), taken(int);\n"
				"void *take(void) { return taken; }\n"
				"int call(int x) { return first(x) + second(x) + taken(x); }\n");
}

static void plt_entries_agree_with_objdump(void **state)
{
	static const char *const builds[] = {
		"cc",
		"cc -Wl,-z,now",
		"cc -fcf-protection -Wl,-z,ibtplt",
		"cc -fuse-ld=gold",
		"clang -fuse-ld=lld",
		"clang -fcf-protection -fuse-ld=lld",
		"cc -m32",
		"cc -m32 -fcf-protection -Wl,-z,ibtplt",
	};
	struct workshop *w = *state;

	only_on_x86();
	write_importer();
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		size_t count = 0;

		shell(w, "%s -O1 -shared -fPIC -nostdlib imports.c -o %zu.so", builds[i], i);
		load(w, PID, shell(w, "echo %zu.so", i));
		for_each_line(line, shell(w, "objdump -d %zu.so | grep '@plt>:' | tr -d '<>:'", i))
		{
			char *name;
			u64 start = LOAD_BASE + strtoull(line, &name, 16);

			assert_string_equal(name_at(w, PID, start), name + 1);
			assert_string_equal(name_at(w, PID, start + 7), name + 1);
			count++;
		}
		assert_int_equal(count, 3);
	}
}

static void arm64_plt_entries_follow_the_header(void **state)
{
	struct workshop *w = *state;
	u64 plt;

	write_importer();
	shell(w,
	      "clang --target=aarch64-linux-gnu -fuse-ld=lld -shared -fPIC -nostdlib imports.c -o a.so");
	load(w, PID, "a.so");
	plt = LOAD_BASE +
	      strtoull(shell(w, "readelf -SW a.so | sed -n 's/.* .plt *PROGBITS//p'"), NULL, 16);
	assert_string_equal(name_at(w, PID, plt + 4), "?");
	for (int i = 0; i < 3; i++)
		assert_string_equal(
			name_at(w, PID, plt + 32 + 16 * i + 12),
			shell(w,
			      "readelf -rW a.so | awk '/JUMP_SLOT/ && n++ == %d { print $5 \"@plt\" }'",
			      i));
}

/* Leaves full.so, and lib.so stripped. Returns the address of `inner`. */
static u64 build_stripped(struct workshop *w, const char *flags)
{
	build_library(w, "full.so", "inner", flags);
	shell(w,
	      "objcopy --only-keep-debug --compress-debug-sections full.so lib.debug && strip full.so -o lib.so");
	return LOAD_BASE + address_of(w, "full.so", "inner");
}

static const char *fresh_name(struct workshop *w, const char *path, u64 address)
{
	workshop_reset(w, false);
	load(w, PID, path);
	return name_at(w, PID, address);
}

static void a_stripped_file_is_reported_once_a_frame_lacks_a_name(void **state)
{
	struct workshop *w = *state;
	u64 inner = build_stripped(w, "");

	assert_string_equal(fresh_name(w, "lib.so", LOAD_BASE + address_of(w, "full.so", "outer")),
			    "outer");
	assert_string_equal(shortcomings(w), "");
	assert_string_equal(name_at(w, PID, inner), "?");
	assert_contains(shortcomings(w), "/lib.so: stripped; install its debug package");
}

static void advice_on_a_stripped_file_fits_the_cause(void **state)
{
	static const char *const cases[][3] = {
		{ "-Wl,--build-id=none", "true", "no build id to find a debug file by" },
		{ "-Wl,--build-id=none", "objcopy --add-gnu-debuglink=lib.debug lib.so",
		  "put the debug file of this very build beside it" },
		{ "", "strip -x full.so -o lib.so", "local symbols were discarded" },
	};
	struct workshop *w = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		u64 inner = build_stripped(w, cases[i][0]);

		shell(w, "%s && rm lib.debug", cases[i][1]);
		assert_string_equal(fresh_name(w, "lib.so", inner), "?");
		assert_contains(shortcomings(w), cases[i][2]);
	}
}

static void a_debug_link_is_followed_only_to_the_right_file(void **state)
{
	static const char *const flags[] = { "-Wl,--build-id", "-Wl,--build-id=none" };
	struct workshop *w = *state;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		u64 inner = build_stripped(w, flags[i]);

		shell(w, "objcopy --add-gnu-debuglink=lib.debug lib.so");
		assert_string_equal(fresh_name(w, "lib.so", inner), "inner");
		shell(w, "mkdir .debug && mv lib.debug .debug && mkfifo lib.debug");
		assert_string_equal(fresh_name(w, "lib.so", inner), "inner");
		build_library(w, ".debug/lib.debug", "wrong", flags[i]);
		assert_string_equal(fresh_name(w, "lib.so", inner), "?");
		shell(w, "rm -r .debug lib.debug");
	}
}

static void mini_debug_info_adds_to_the_exported_names(void **state)
{
	struct workshop *w = *state;
	u64 inner = build_stripped(w, "");

	shell(w,
	      "objcopy -S --keep-symbol=inner lib.debug mini && xz mini && objcopy --add-section .gnu_debugdata=mini.xz lib.so");
	assert_string_equal(fresh_name(w, "lib.so", inner), "inner");
	assert_string_equal(name_at(w, PID, LOAD_BASE + address_of(w, "full.so", "outer")),
			    "outer");
}

static void debuginfod_is_asked_only_when_it_is_set(void **state)
{
	struct workshop *w = *state;
	u64 inner = build_stripped(w, "-Wl,--build-id=0x0123456789abcdef");
	struct mmap_event event = loading_of(w, PID, "lib.so");

	shell(w, "install -D lib.debug server/buildid/0123456789abcdef/debuginfo");
	assert_string_equal(fresh_name(w, "lib.so", inner), "?");

	setenv("DEBUGINFOD_URLS", shell(w, "echo file://$PWD/server"), 1);
	setenv("DEBUGINFOD_CACHE_PATH", shell(w, "echo $PWD/cache"), 1);
	assert_string_equal(fresh_name(w, "lib.so", inner), "inner");
	/* Only a helper process pays for the library. */
	assert_null(dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NOLOAD));

	shell(w, "mv server away && rm -r cache");
	assert_string_equal(fresh_name(w, "lib.so", inner), "?");
	assert_contains(shortcomings(w), "which debuginfod did not supply");
	shell(w, "rm -r cache && mv away server");

	/* The build id is enough, even if the file was gone before it could be opened. */
	shell(w, "rm lib.so");
	workshop_reset(w, false);
	spaces_mmap(w->spaces, &event);
	assert_string_equal(name_at(w, PID, inner), "inner");
}

static void cxx_names_agree_with_cxxfilt(void **state)
{
	struct workshop *w = *state;
	const char *library = shell(w, "c++ -print-file-name=libstdc++.so");
	char *expected =
		(char *)shell(w, "nm -Dj --defined-only %s | sed 's/@.*//' | c++filt -pi", library);
	size_t count = 0;

	for_each_line(line, shell(w, "nm -Dj --defined-only %s", library))
	{
		__autofree char *name = demangle(line);

		assert_string_equal(name, strsep(&expected, "\n"));
		count++;
	}
	assert_true(count > 1000);
}

static void other_languages_are_spelt_as_in_their_source(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN5alloc3vec12Vec$LT$T$GT$4push17h0123456789abcdefE.llvm.12",
		  "alloc::vec::Vec<T>::push" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
		{ "_ZN2ns4workEi.cold", "ns::work" },
		{ "example.com/mod@v1.2.main", "example.com/mod@v1.2.main" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "_Zbroken", "_Zbroken" },
		{ "i", "i" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *name = demangle(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
	}
}

static void write_inliner(void)
{
	write_file("leaf.h",
		   "static inline __attribute__((always_inline)) void leaf(volatile int *p)\n"
		   "{\n*p += 3;\n*p *= 5;\n}\n");
	write_file("inline.c",
		   "#include \"leaf.h\"\n"
		   "static inline __attribute__((always_inline)) void middle(volatile int *p)\n"
		   "{\nfor (int i = 0; i < *p; i++) {\nint j = i * *p;\nleaf(p + j);\n}\n}\n"
		   "void top(volatile int *p)\n{\n*p = 1;\nmiddle(p);\nleaf(p);\n}\n");
}

/* Returns the depth of the deepest chain. */
static size_t compare_with_addr2line(struct workshop *w, const char *path, const char *oracle)
{
	__cleanup(writer_free) struct writer actual = {};
	size_t deepest = 0;

	workshop_reset(w, true);
	load(w, PID, path);
	shell(w,
	      "objdump -d --disassemble=top %s | sed -n 's/^ *\\([0-9a-f]*\\):\\t.*\\t.*/\\1/p' >addresses",
	      oracle);
	for_each_line(line, shell(w, "cat addresses"))
	{
		name_at(w, PID, LOAD_BASE + strtoull(line, NULL, 16));
		vec_for_each(frame, &w->frames) {
			writer_printf(&actual, "%s\n%s:%u\n", (*frame)->symbol, (*frame)->file,
				      (*frame)->line);
			assert_int_equal((*frame)->inlined, frame != vec_last(&w->frames));
		}
		deepest = MAX(deepest, w->frames.len);
	}
	assert_string_equal(writer_text(&actual),
			    shell(w,
				  "llvm-addr2line-14 -fie %s <addresses | sed 's/ (disc.*//'; echo",
				  oracle));
	return deepest;
}

static void inlined_frames_and_lines_agree_with_addr2line(void **state)
{
	static const char *const builds[] = {
		"cc -gdwarf-5",
		"cc -gdwarf-4",
		"cc -g -gz",
		"cc -g -flto",
		"clang -gdwarf-5 -fuse-ld=lld",
		"clang -gdwarf-4 -ffunction-sections",
	};
	struct workshop *w = *state;

	write_inliner();
	for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
		shell(w, "%s -O2 -shared -fPIC -nostdlib library.c inline.c -o full.so", builds[i]);
		assert_int_equal(compare_with_addr2line(w, "full.so", "full.so"), 3);
	}
	assert_string_equal(shortcomings(w), "");
}

static void lines_come_from_debug_files_that_dwz_has_split(void **state)
{
	struct workshop *w = *state;

	write_inliner();
	shell(w, "cc -g -O2 -shared -fPIC -nostdlib inline.c -o full.so && "
		 "objcopy --only-keep-debug full.so a.debug && cp a.debug b.debug && "
		 "dwz -m shared.debug a.debug b.debug && "
		 "objcopy -S --add-gnu-debuglink=a.debug full.so lib.so");
	assert_int_equal(compare_with_addr2line(w, "lib.so", "full.so"), 3);

	shell(w, "rm shared.debug && mkfifo shared.debug");
	workshop_reset(w, true);
	load(w, PID, "lib.so");
	assert_string_equal(name_at(w, PID, LOAD_BASE + address_of(w, "full.so", "top")), "top");
	assert_contains(shortcomings(w), "/lib.so: no source lines, since the file that dwz");
}

static void damage(const char *from, const char *to, u64 *seed)
{
	__autoclose int in = open(from, O_RDONLY),
			out = open(to, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	u8 bytes[1 << 16];
	size_t size = read(in, bytes, sizeof(bytes));

	assert_in_range(size, 1, sizeof(bytes) - 1);
	if (!random_below(seed, 8))
		size = 1 + random_below(seed, size);
	for (u64 n = 1 + random_below(seed, 24); n; n--)
		bytes[random_below(seed, size)] = random_below(seed, 2) ? 0xff : random_next(seed);
	assert_int_equal(write(out, bytes, size), size);
}

static void a_damaged_file_costs_only_its_own_names(void **state)
{
	static const char *const victims[][2] = {
		{ "full.so", "victim.so" },
		{ "mini.so", "victim.so" },
		{ "good.debug", "lib.debug" },
	};
	struct workshop *w = *state;
	struct mmap_event event, bystander;
	size_t named = 0, unnamed = 0;
	u64 seed = 1, top, outer;

	write_inliner();
	write_importer();
	write_file("versions", "{ local: top; };");
	build_library(w, "bystander.so", "inner", "");
	shell(w,
	      "clang -g -O2 -shared -fPIC -nostdlib -fuse-ld=lld -Wl,--build-id -Wl,--version-script=versions inline.c imports.c -o full.so && "
	      "objcopy --only-keep-debug full.so lib.debug && cp lib.debug good.debug && "
	      "xz -k lib.debug && objcopy -S --add-section .gnu_debugdata=lib.debug.xz full.so mini.so && "
	      "objcopy -S --add-gnu-debuglink=lib.debug full.so linked.so && cp linked.so victim.so");
	top = address_of(w, "full.so", "top");
	outer = address_of(w, "bystander.so", "outer");
	bystander = loading_of(w, PID + 1, "bystander.so");
	event = loading_of(w, PID, "victim.so");

	for (int round = 0; round < 1500; round++) {
		if (round == 1000)
			shell(w, "cp linked.so victim.so");
		damage(victims[round / 500][0], victims[round / 500][1], &seed);
		workshop_reset(w, true);
		spaces_mmap(w->spaces, &event);
		spaces_mmap(w->spaces, &bystander);
		for (u64 offset = 0; offset < 384; offset += 8)
			name_at(w, PID, LOAD_BASE + top + offset);
		*(strstr(name_at(w, PID, LOAD_BASE + top), "top") ? &named : &unnamed) += 1;
		assert_string_equal(name_at(w, PID + 1, LOAD_BASE + outer), "outer");
		shortcomings(w);
	}
	assert_true(named > 100 && unnamed > 100);
}

static void a_truncated_file_is_reported(void **state)
{
	struct workshop *w = *state;
	struct mmap_event event;
	u64 inner;

	build_library(w, "lib.so", "inner", "");
	inner = LOAD_BASE + address_of(w, "lib.so", "inner");
	event = loading_of(w, PID, "lib.so");
	spaces_mmap(w->spaces, &event);
	shell(w, "truncate -s 5000 lib.so");
	assert_string_equal(name_at(w, PID, inner), "?");
	assert_contains(shortcomings(w), "/lib.so: overwritten during the run");

	workshop_reset(w, false);
	spaces_mmap(w->spaces, &event);
	assert_string_equal(name_at(w, PID, inner), "?");
	assert_contains(shortcomings(w), "/lib.so: no usable symbol table");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(every_linker_and_layout_agrees_with_nm),
		workshop_test(a_32_bit_process_has_names_and_its_own_vdso),
		workshop_test(the_vdso_has_names),
		workshop_test(aliases_give_the_name_that_programs_call),
		workshop_test(a_symbol_names_nothing_past_its_size_or_its_section),
		workshop_test(an_unsized_symbol_does_not_name_the_stripped_function_after_it),
		workshop_test(advice_on_a_stripped_file_fits_the_cause),
		workshop_test(plt_entries_agree_with_objdump),
		workshop_test(arm64_plt_entries_follow_the_header),
		workshop_test(a_stripped_file_is_reported_once_a_frame_lacks_a_name),
		workshop_test(a_debug_link_is_followed_only_to_the_right_file),
		workshop_test(mini_debug_info_adds_to_the_exported_names),
		workshop_test(debuginfod_is_asked_only_when_it_is_set),
		workshop_test(cxx_names_agree_with_cxxfilt),
		workshop_test(other_languages_are_spelt_as_in_their_source),
		workshop_test(inlined_frames_and_lines_agree_with_addr2line),
		workshop_test(lines_come_from_debug_files_that_dwz_has_split),
		workshop_test(a_damaged_file_costs_only_its_own_names),
		workshop_test(a_truncated_file_is_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
