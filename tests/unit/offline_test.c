// SPDX-License-Identifier: GPL-2.0-only
/* Names in a recording from elsewhere: only from files that are the recorded ones. */
#include "workshop.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "symbol/kallsyms.h"
#include "symbol/mapped_file.h"
#include "symbol/module.h"
#include "symbol/offline.h"

#define PID ABSENT_PID
#define ID_HEX "00112233445566778899aabbccddeeff00112233"
#define ID "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff\x00\x11\x22\x33"
#define ENTRY "cache/.build-id/00/112233445566778899aabbccddeeff00112233"
#define WITH_ID "-Wl,--build-id=0x" ID_HEX
#define NO_ID "-Wl,--build-id=none"
#define TEXT UINT64_C(0xffffffff9a000000)
#define MODULES UINT64_C(0xffffffffc0000000)

static struct offline_options this_machine(void)
{
	static struct utsname here;

	uname(&here);
	return (struct offline_options){ .hostname = here.nodename,
					 .start_time = time(NULL) - 600,
					 .end_time = time(NULL) + 600 };
}

static void go_offline(struct workshop *w, struct offline_options options)
{
	setenv("PERF_BUILDID_DIR", "cache", 1);
	workshop_reset(w, false);
	assert_int_equal(spaces_go_offline(w->spaces, &options), 0);
}

static void add_id(struct workshop *w, const char *path)
{
	offline_add_build_id(w->spaces, path, (const u8 *)ID, 20);
}

static const char *name_in(struct workshop *w, struct mmap_event event, u64 address)
{
	spaces_mmap(w->spaces, &event);
	return name_at(w, event.pid, LOAD_BASE + address);
}

static void a_file_is_used_only_with_the_recorded_build_id(void **state)
{
	struct workshop *w = *state;
	struct mmap_event event;
	u64 address;

	skip_if_emulated("openat2, which --symfs needs");
	build_library(w, "a.so", "right", WITH_ID);
	event = loading_of(w, PID, "a.so");
	address = address_of(w, "a.so", "right");
	go_offline(w, this_machine());
	assert_string_equal(name_in(w, event, address), "right");

	shell(w, "mv a.so saved; mkdir -p root$PWD " ENTRY);
	build_library(w, "a.so", "wrong", "");
	shell(w, "cp a.so root$PWD; cp a.so " ENTRY "/elf");
	go_offline(w, (struct offline_options){ "root" });
	assert_string_equal(name_in(w, event, address), "?");
	assert_contains(shortcomings(w), "a.so: the file here is of another build");

	shell(w, "cp saved root$PWD/a.so");
	go_offline(w, (struct offline_options){ "root" });
	add_id(w, event.path);
	event.build_id_len = 0;
	assert_string_equal(name_in(w, event, address), "right");
	assert_string_equal(shortcomings(w), "");

	shell(w, "strip -o " ENTRY "/elf saved; objcopy --only-keep-debug saved " ENTRY "/debug");
	go_offline(w, this_machine());
	add_id(w, event.path);
	assert_string_equal(name_in(w, event, address), "right");
}

static void ids_that_perf_padded_or_cut_still_match(void **state)
{
	struct workshop *w = *state;
	u8 padded[20] = { 0xab, 0xcd, 0xef, 1, 2, 3, 4, 5 };
	struct mmap_event event;

	build_library(w, "short.so", "padded", "-Wl,--build-id=0xabcdef0102030405");
	build_library(w, "long.so", "cut", WITH_ID "44556677");
	go_offline(w, this_machine());
	event = loading_of(w, PID, "short.so");
	event.build_id = padded;
	event.build_id_len = 20;
	assert_string_equal(name_in(w, event, address_of(w, "short.so", "padded")), "padded");
	event = loading_of(w, PID, "long.so");
	event.build_id_len = 20;
	assert_string_equal(name_in(w, event, address_of(w, "long.so", "cut")), "cut");
}

static void a_path_with_two_recorded_builds_is_not_guessed_at(void **state)
{
	struct workshop *w = *state;
	struct mmap_event event;

	build_library(w, "a.so", "inner", WITH_ID);
	event = loading_of(w, PID, "a.so");
	event.build_id_len = 0;
	go_offline(w, this_machine());
	offline_add_build_id(w->spaces, event.path, (const u8 *)"another", 7);
	add_id(w, event.path);
	assert_string_equal(name_in(w, event, address_of(w, "a.so", "inner")), "?");
	assert_contains(shortcomings(w), "several builds");
}

static void a_file_that_was_replaced_while_recording_gets_a_caveat(void **state)
{
	struct workshop *w = *state;
	struct mmap_event event;

	build_library(w, "a.so", "inner", WITH_ID);
	event = loading_of(w, PID, "a.so");
	event.build_id_len = 0;
	go_offline(w, this_machine());
	add_id(w, event.path);
	for (event.inode = 7; event.inode <= 8; event.inode++) {
		assert_string_equal(name_in(w, event, address_of(w, "a.so", "inner")), "inner");
		assert_int_equal(!strstr(shortcomings(w), "several files had"), event.inode == 7);
	}
}

static void without_a_build_id_the_evidence_decides(void **state)
{
	struct offline_options options = this_machine();
	struct workshop *w = *state;
	struct mmap_event event;
	u64 address;

	skip_if_emulated("openat2, which --symfs needs");
	build_library(w, "a.so", "inner", NO_ID);
	event = loading_of(w, PID, "a.so");
	address = address_of(w, "a.so", "inner");
	go_offline(w, options);
	assert_string_equal(name_in(w, event, address), "inner");
	assert_string_equal(shortcomings(w), "");

	options.end_time -= 1200;
	go_offline(w, options);
	assert_string_equal(name_in(w, event, address), "?");

	event.inode++;
	go_offline(w, this_machine());
	assert_string_equal(name_in(w, event, address), "?");
	assert_contains(shortcomings(w), "give --symfs /\n");
	go_offline(w, (struct offline_options){ "/" });
	assert_string_equal(name_in(w, event, address), "inner");
	assert_contains(shortcomings(w), "may be of another build");

	go_offline(w, (struct offline_options){ "/", .arch = "s390x" });
	assert_string_equal(name_in(w, event, address), "?");
	event.size += 1 << 20;
	go_offline(w, (struct offline_options){ "/" });
	assert_string_equal(name_in(w, event, address), "?");
	assert_contains(shortcomings(w), "does not fit the mapping");
}

static void paths_lead_neither_out_of_symfs_nor_to_special_files(void **state)
{
	static const char *const paths[] = { "/../a.so", "/link", "/fifo", "/dev/null",
					     "/proc/self/exe" };
	struct workshop *w = *state;
	struct mmap_event event;

	skip_if_emulated("openat2, which --symfs needs");
	build_library(w, "a.so", "inner", WITH_ID);
	shell(w, "mkdir root; ln -s $PWD/a.so root/link; mkfifo root/fifo; ln -s /proc proc");
	event = loading_of(w, PID, "a.so");
	go_offline(w, (struct offline_options){ "root" });
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		event.path = paths[i];
		assert_string_equal(name_in(w, event, address_of(w, "a.so", "inner")), "?");
	}
	assert_null(strstr(shortcomings(w), "another build"));
	assert_int_equal(open_recorded_path(AT_FDCWD, "proc/self/status"), -ENOENT);
	workshop_reset(w, false);
	assert_int_equal(spaces_go_offline(w->spaces, &(struct offline_options){ "a.so" }),
			 -ENOTDIR);
}

static void a_live_process_with_the_pid_is_not_consulted(void **state)
{
	struct workshop *w = *state;

	assert_string_equal(name_at(w, getpid(), (uintptr_t)go_offline), "go_offline");
	go_offline(w, this_machine());
	assert_string_equal(name_at(w, getpid(), (uintptr_t)go_offline), "?");
	spaces_fork(w->spaces, (struct thread){ PID, PID }, (struct thread){ getpid(), getpid() });
	assert_string_equal(name_at(w, getpid(), (uintptr_t)go_offline), "?");
}

static void thumb_functions_start_at_even_addresses(void **state)
{
	struct workshop *w = *state;
	struct mmap_event event;
	u64 second;

	write_file("t.s", ".thumb\n.globl first, second\n"
			  ".thumb_func\nfirst: nop; bx lr\n.size first, 4\n"
			  ".thumb_func\nsecond: nop; bx lr; .word 7\n");
	shell(w,
	      "clang --target=armv7-linux-gnueabihf -nostdlib -shared -fuse-ld=lld t.s -o t.so " WITH_ID);
	second = strtoull(shell(w, "readelf -sW t.so | awk '/second/ { print $2; exit }'"), NULL,
			  16);
	assert_true(second & 1);
	event = loading_of(w, PID, "t.so");
	go_offline(w, (struct offline_options){ .arch = "armv7l" });
	assert_string_equal(name_in(w, event, second - 5), "first");
	assert_string_equal(name_in(w, event, second - 1), "second");
	assert_string_equal(name_in(w, event, second + 3), "second");
}

static void a_big_endian_file_has_names(void **state)
{
	struct workshop *w = *state;

	shell(w,
	      "clang --target=powerpc-linux-gnu -O1 -nostdlib -shared -fPIC -fuse-ld=lld library.c -o p.so " WITH_ID);
	go_offline(w, (struct offline_options){ .arch = "ppc" });
	assert_string_equal(name_in(w, loading_of(w, PID, "p.so"), address_of(w, "p.so", "inner")),
			    "inner");
}

static struct module *vdso_with(struct workshop *w, const void *id, size_t len)
{
	go_offline(w, this_machine());
	offline_add_build_id(w->spaces, "[vdso]", id, len);
	spaces_mmap(w->spaces, &(struct mmap_event){ PID, LOAD_BASE, 8192, 0, "[vdso]" });
	return space_find(spaces_find(w->spaces, PID), LOAD_BASE)->module;
}

static void the_vdso_is_the_recorded_one_or_none(void **state)
{
	__cleanup(elf_file_freep) struct elf_file *own = own_vdso_open();
	struct workshop *w = *state;

	if (own && own->build_id.len)
		assert_non_null(module_elf(vdso_with(w, own->build_id.bytes, own->build_id.len)));
	assert_null(module_elf(vdso_with(w, ID, 0)));
	assert_null(module_elf(vdso_with(w, ID, 20)));
	assert_string_equal(name_at(w, PID, LOAD_BASE), "?");
	assert_contains(shortcomings(w), "[vdso]: not the vDSO of this kernel");
	shell(w, "mkdir -p " ENTRY);
	build_library(w, ENTRY "/vdso", "cached", WITH_ID);
	vdso_with(w, ID, 20);
	assert_string_equal(name_at(w, PID, LOAD_BASE + address_of(w, ENTRY "/vdso", "cached")),
			    "cached");
}

static const char *generated_name(struct workshop *w, struct offline_options options)
{
	go_offline(w, options);
	return name_in(
		w, (struct mmap_event){ PID + getpid(), LOAD_BASE, 4096, LOAD_BASE, "//anon" }, 8);
}

static void a_jit_map_must_be_of_the_recordings_time_and_place(void **state)
{
	__autofree char *path = xasprintf("/tmp/perf-%d.map", PID + getpid());
	struct offline_options earlier = this_machine(), later = earlier, elsewhere = earlier;
	struct workshop *w = *state;

	skip_if_emulated("openat2, which --symfs needs");
	earlier.start_time -= 3600, earlier.end_time -= 3600;
	later.start_time += 3600, later.end_time += 3600;
	elsewhere.hostname = "no such host";
	elsewhere.symfs = "/";
	write_file(path, "7f0000000000 10 generated\n");
	assert_string_equal(generated_name(w, this_machine()), "generated");
	assert_string_equal(generated_name(w, earlier), "?");
	assert_string_equal(generated_name(w, later), "?");
	assert_contains(shortcomings(w), "not written at the time of the recording");
	assert_string_equal(generated_name(w, elsewhere), "?");
	assert_contains(shortcomings(w), "copy it to DIR/tmp and give --symfs DIR");
	shell(w, "mkdir -p root/tmp; mv %s root/tmp", path);
	elsewhere.symfs = "root";
	assert_string_equal(generated_name(w, elsewhere), "generated");
}

static void map_kernel(struct workshop *w, const char *path, u64 start, u64 size)
{
	offline_map_kernel(w->spaces, &(struct mmap_event){ -1, start, size, start, path });
}

static const char *kernel_name(struct workshop *w, u64 address)
{
	return kallsyms_name(w->kallsyms, address, NULL) ?: "?";
}

static void a_cached_kallsyms_is_relocated_but_its_modules_are_not(void **state)
{
	struct workshop *w = *state;
	u64 start;

	shell(w, "mkdir -p " ENTRY);
	write_file(ENTRY "/kallsyms", "0000000000001000 A per_cpu\n"
				      "ffffffff81000000 T _text\n"
				      "ffffffff81000200 T second\n"
				      "ffffffff81000100 T first\n"
				      "ffffffff81000300 T _etext\n"
				      "ffffffffc0000000 t stayed\t[snd_hda]\n"
				      "ffffffffc0010000 t moved_a\t[ext4]\n"
				      "ffffffffc0011000 t moved_b\t[ext4]\n"
				      "ffffffffc0020000 t bpf_prog_of_then\t[bpf]\n");
	go_offline(w, this_machine());
	add_id(w, "[kernel.kallsyms]");
	map_kernel(w, "[kernel.kallsyms]_text", TEXT, 0x300);
	map_kernel(w, "/lib/modules/6.1/snd-hda.ko.xz", MODULES, 0x2000);
	map_kernel(w, "[ext4]", MODULES + 0x11000, 0x2000);
	assert_string_equal(kallsyms_name(w->kallsyms, TEXT + 0x1ff, &start), "first");
	assert_int_equal(start, TEXT + 0x100);
	assert_int_equal(kallsyms_address(w->kallsyms, "second"), TEXT + 0x200);
	assert_string_equal(kernel_name(w, TEXT + 0x300), "?");
	assert_string_equal(kernel_name(w, 0xffffffff81000100), "?");
	assert_string_equal(kernel_name(w, MODULES + 0x1fff), "stayed");
	assert_string_equal(kernel_name(w, MODULES + 0x2000), "?");
	assert_null(kallsyms_problem(w->kallsyms));
	assert_string_equal(kernel_name(w, MODULES + 0x11000), "?");
	assert_contains(kallsyms_problem(w->kallsyms), "modules");

	assert_string_equal(kernel_name(w, MODULES + 0x20000), "?");
	offline_set_kernel_symbol(w->spaces, MODULES + 0x20000, 16, "bpf_prog_of_now", true);
	assert_string_equal(kernel_name(w, MODULES + 0x2000f), "bpf_prog_of_now");
	offline_set_kernel_symbol(w->spaces, MODULES + 0x20000, 16, NULL, true);
	assert_string_equal(kernel_name(w, MODULES + 0x2000f), "?");
}

static void a_vmlinux_must_have_the_recorded_build_id(void **state)
{
	struct workshop *w = *state;

	skip_if_emulated("openat2, which --symfs needs");
	shell(w, "mkdir -p root/boot");
	for (int right = 0; right <= 1; right++) {
		build_library(w, "root/boot/vmlinux-9.9", "inner",
			      right ? "-Wl,-Ttext=0x80000000 " WITH_ID : "-Wl,-Ttext=0x80000000");
		go_offline(w, (struct offline_options){ "root", .release = "9.9" });
		add_id(w, "[kernel.kallsyms]");
		map_kernel(w, "[kernel.kallsyms]outer", TEXT, 4096);
		assert_string_equal(
			kernel_name(w, TEXT + address_of(w, "root/boot/vmlinux-9.9", "inner") -
					       address_of(w, "root/boot/vmlinux-9.9", "outer")),
			right ? "inner" : "?");
	}
}

static void the_running_kernel_serves_only_for_its_own_build(void **state)
{
	struct workshop *w = *state;
	u64 text = kallsyms_address(w->kallsyms, "_stext");
	u64 offset = kallsyms_address(w->kallsyms, "vfs_read") - text;
	const char *hex = shell(w, "perf buildid-list -k 2>/dev/null || true");
	u8 id[20];
	size_t len = 0;

	if (!text || !*hex)
		skip();
	for (; *hex && len < sizeof(id); hex += 2)
		sscanf(hex, "%2hhx", &id[len++]);
	go_offline(w, this_machine());
	offline_add_build_id(w->spaces, "[kernel.kallsyms]", id, len);
	map_kernel(w, "[kernel.kallsyms]_stext", TEXT, 1 << 24);
	assert_string_equal(kernel_name(w, TEXT + offset), "vfs_read");
	spaces_mmap(w->spaces, &(struct mmap_event){ PID, LOAD_BASE, 8192, 0, "[vdso]" });
	assert_true(is_emulated() ||
		    module_elf(space_find(spaces_find(w->spaces, PID), LOAD_BASE)->module));

	go_offline(w, this_machine());
	add_id(w, "[kernel.kallsyms]");
	map_kernel(w, "[kernel.kallsyms]_stext", text, 1 << 24);
	assert_string_equal(kernel_name(w, text + offset), "?");
	assert_contains(kallsyms_problem(w->kallsyms), "not the running one");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(a_file_is_used_only_with_the_recorded_build_id),
		workshop_test(ids_that_perf_padded_or_cut_still_match),
		workshop_test(a_path_with_two_recorded_builds_is_not_guessed_at),
		workshop_test(a_file_that_was_replaced_while_recording_gets_a_caveat),
		workshop_test(without_a_build_id_the_evidence_decides),
		workshop_test(paths_lead_neither_out_of_symfs_nor_to_special_files),
		workshop_test(a_live_process_with_the_pid_is_not_consulted),
		workshop_test(thumb_functions_start_at_even_addresses),
		workshop_test(a_big_endian_file_has_names),
		workshop_test(the_vdso_is_the_recorded_one_or_none),
		workshop_test(a_jit_map_must_be_of_the_recordings_time_and_place),
		workshop_test(a_cached_kallsyms_is_relocated_but_its_modules_are_not),
		workshop_test(a_vmlinux_must_have_the_recorded_build_id),
		workshop_test(the_running_kernel_serves_only_for_its_own_build),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
