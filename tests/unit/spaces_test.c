// SPDX-License-Identifier: GPL-2.0-only
/* Names through all that happens to processes and their files, and the names of generated code. */
#include "workshop.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "symbol/modules.h"

#define PID ABSENT_PID
#define CODE UINT64_C(0x10000)

/* Two libraries whose `inner`, at the address returned, is called `one` and `two`. */
static u64 build_twins(struct workshop *w, const char *flags)
{
	build_library(w, "one.so", "one", flags);
	build_library(w, "two.so", "two", flags);
	assert_int_equal(address_of(w, "one.so", "one"), address_of(w, "two.so", "two"));
	return LOAD_BASE + address_of(w, "one.so", "one");
}

static void fork_copies_and_exec_clears(void **state)
{
	struct workshop *w = *state;
	u64 address = build_twins(w, "");

	load(w, PID, "one.so");
	spaces_fork(w->spaces, (struct thread){ PID, PID }, (struct thread){ PID + 1, PID + 1 });
	spaces_fork(w->spaces, (struct thread){ PID, PID }, (struct thread){ PID + 1, PID + 1 });
	assert_int_equal(stack_at(w, PID + 1, address), stack_at(w, PID, address));

	spaces_exec(w->spaces, PID + 1);
	assert_string_equal(name_at(w, PID + 1, address), "?");
	load(w, PID + 1, "two.so");
	spaces_fork(w->spaces, (struct thread){ PID + 1, PID + 1 },
		    (struct thread){ PID + 1, PID + 2 });
	assert_string_equal(name_at(w, PID + 1, address), "two");
	assert_string_equal(name_at(w, PID, address), "one");

	spaces_exit(w->spaces, PID + 1, PID + 1);
	assert_string_equal(name_at(w, PID + 1, address), "two");
	spaces_fork(w->spaces, (struct thread){ PID, PID }, (struct thread){ PID + 1, PID + 1 });
	assert_string_equal(name_at(w, PID + 1, address), "one");
}

static void a_library_that_takes_the_place_of_another_leaves_its_stacks_alone(void **state)
{
	struct workshop *w = *state;
	u64 address = build_twins(w, "");
	stack_id before;

	load(w, PID, "one.so");
	before = stack_at(w, PID, address);
	load(w, PID, "two.so");
	assert_string_equal(name_at(w, PID, address), "two");
	assert_string_equal(names_of(w, before), "one");
}

static void mappings_replace_what_they_overlap(void **state)
{
	static const char *const paths[] = { "/absent/a", "/absent/b", "/absent/c" };
	struct {
		const char *path;
		u64 offset;
	} model[64] = {};
	struct workshop *w = *state;
	u64 seed = 1;

	for (int round = 0; round < 2000; round++) {
		u64 first = random_below(&seed, 64),
		    count = 1 + random_below(&seed, MIN(64 - first, 9));
		u64 offset = first + random_below(&seed, 2);
		u64 generation = space_generation(spaces_find(w->spaces, PID));
		const char *path = paths[random_below(&seed, 3)];
		bool changed = false;

		spaces_mmap(w->spaces, &(struct mmap_event){ PID, first << 12, count << 12,
							     offset << 12, path });
		for (u64 page = first; page < first + count; page++, offset++) {
			changed |= model[page].path != path || model[page].offset != offset;
			model[page].path = path;
			model[page].offset = offset;
		}
		assert_int_equal(space_generation(spaces_find(w->spaces, PID)) != generation,
				 changed);
		for (u64 page = 0; page < 64; page++) {
			const struct mapping *found =
				space_find(spaces_find(w->spaces, PID), page << 12);

			assert_string_equal(found ? module_path(found->module) : "",
					    model[page].path ?: "");
			if (found)
				assert_int_equal(found->file_offset + (page << 12) - found->start,
						 model[page].offset << 12);
		}
	}
}

static void names_outlive_the_file(void **state)
{
	static const char *const flags[] = { "-Wl,--build-id", "-Wl,--build-id=none" };
	static const char *const fates[] = { "rm lib.so", "install two.so lib.so",
					     "cp two.so lib.so" };
	struct workshop *w = *state;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		u64 address = build_twins(w, flags[i]);

		for (size_t fate = 0; fate < ARRAY_SIZE(fates); fate++) {
			stack_id stack;

			shell(w, "install -p one.so lib.so");
			load(w, PID, "lib.so");
			stack = stack_at(w, PID, address);
			shell(w, "%s", fates[fate]);
			assert_string_equal(names_of(w, stack), "one");
		}
		load(w, PID, "lib.so");
		assert_string_equal(name_at(w, PID, address), "two");
	}
}

static void what_has_taken_the_path_gives_no_name(void **state)
{
	static const char *const usurpers[] = { "cp two.so lib.so", "mkfifo lib.so", "mkdir lib.so",
						"ln -s /dev/zero lib.so" };
	static const char *const flags[] = { "-Wl,--build-id", "-Wl,--build-id=none" };
	struct workshop *w = *state;

	for (size_t i = 0; i < ARRAY_SIZE(flags) * ARRAY_SIZE(usurpers); i++) {
		u64 address = build_twins(w, flags[i % 2]);
		struct mmap_event event;

		shell(w, "rm -rf lib.so && ln one.so lib.so");
		event = loading_of(w, PID, "lib.so");
		shell(w, "rm lib.so && %s", usurpers[i / 2]);
		workshop_reset(w, false);
		spaces_mmap(w->spaces, &event);
		assert_string_equal(name_at(w, PID, address), "?");
		assert_contains(shortcomings(w), "/lib.so: deleted, replaced or out of reach");

		shell(w, "rm -r lib.so && ln one.so lib.so");
		spaces_mmap(w->spaces, &event);
		assert_string_equal(name_at(w, PID, address), "one");
	}
}

static void a_reused_inode_number_gives_no_name(void **state)
{
	struct workshop *w = *state;
	u64 address = build_twins(w, "-Wl,--build-id=none");
	struct mmap_event event = loading_of(w, PID, "one.so");
	__autoclose int fd = open("one.so", O_RDONLY);

	if (ioctl(fd, FS_IOC_GETVERSION, &event.inode_generation) < 0) {
		print_message("this filesystem does not tell inode generations\n");
		skip();
	}
	spaces_mmap(w->spaces, &event);
	assert_string_equal(name_at(w, PID, address), "one");
	event.inode_generation ^= 1;
	spaces_mmap(w->spaces, &event);
	assert_string_equal(name_at(w, PID, address), "?");
}

/* It prints the address of `outer`, from a thread that outlives the leader. */
static void build_program(struct workshop *w)
{
	write_file("main.c",
		   "#include <pthread.h>\n#include <stdio.h>\n"
		   "int outer(int);\n"
		   "void *run(void *leader) {\n"
		   "if (leader) pthread_join((pthread_t)leader, 0);\n"
		   "printf(\"%p\", outer); fflush(0); getchar(); return 0; }\n"
		   "int main(int argc, char **argv) { pthread_t t;\n"
		   "if (argc == 1) return !!run(0);\n"
		   "pthread_create(&t, 0, run, (void *)pthread_self()); pthread_exit(0); }\n");
	shell(w, "cc -g -pthread -Wl,--build-id=0xfeedc0de00000001 main.c library.c -o program");
}

static void a_running_program_that_was_deleted_has_names(void **state)
{
	struct workshop *w = *state;
	u64 outer;

	build_program(w);
	outer = start_child(w, "./program");
	shell(w, "rm program");
	assert_string_equal(name_at(w, w->child, outer), "outer");
	assert_string_equal(module_path(w->frames.at[0]->module), shell(w, "echo $PWD/program"));
}

static void a_process_whose_leader_has_exited_has_names(void **state)
{
	struct workshop *w = *state;
	u64 outer;

	build_program(w);
	outer = start_child(w, "./program threaded");
	shell(w, "until grep -q zombie /proc/%d/status; do sleep 0.01; done", w->child);
	assert_string_equal(name_at(w, w->child, outer), "outer");
}

static void a_container_has_files_and_debug_files_of_its_own(void **state)
{
	struct workshop *w = *state;
	u64 address = build_twins(w, ""), outer;
	struct mmap_event event = loading_of(w, PID, "one.so");

	build_program(w);
	write_file("enter",
		   "mount -t tmpfs none private && mount -t tmpfs none /usr/lib/debug &&\n"
		   "install -D program /usr/lib/debug/.build-id/fe/edc0de00000001.debug &&\n"
		   "strip program -o private/program && cp one.so private/real.so &&\n"
		   "ln -s $PWD/private/real.so private/lib.so && exec private/program\n");
	shell(w, "mkdir private && cp two.so private/lib.so && cp two.so private/real.so");
	outer = start_child(w, "unshare --mount sh enter");
	assert_string_equal(name_at(w, w->child, outer), "outer");

	/* Of another process in there, which was gone before its mapping was heard of. */
	event.path = shell(w, "echo $PWD/private/lib.so");
	spaces_mmap(w->spaces, &event);
	end_child(w);
	assert_string_equal(name_at(w, PID, address), "one");
}

static void a_file_is_one_module_by_inode_and_by_build_id(void **state)
{
	struct workshop *w = *state;
	u64 outer;

	build_program(w);
	outer = start_child(w, "./program");
	load(w, PID, "program");
	assert_int_equal(stack_at(w, w->child, outer),
			 stack_at(w, PID, LOAD_BASE + address_of(w, "program", "outer")));
}

static size_t count_descriptors(struct workshop *w)
{
	return strtoul(shell(w, "ls /proc/%d/fd | wc -l", getpid()), NULL, 10);
}

static void a_storm_of_programs_keeps_to_the_bounds_and_keeps_its_names(void **state)
{
	struct workshop *w = *state;
	u64 address = build_twins(w, "");
	struct mmap_event event = loading_of(w, PID, "one.so");
	size_t before = count_descriptors(w);
	struct rlimit usual, low;
	stack_id stacks[1000];

	getrlimit(RLIMIT_NOFILE, &usual);
	low = (struct rlimit){ 256, usual.rlim_max };
	setrlimit(RLIMIT_NOFILE, &low);
	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
		__autofree char *path = xasprintf("%s/%zu.so", w->directory, i);

		assert_int_equal(link("one.so", path), 0);
		event.path = path;
		event.pid = PID + i;
		spaces_mmap(w->spaces, &event);
		stacks[i] = stack_at(w, event.pid, address);
		spaces_exit(w->spaces, event.pid, event.pid);
		unlink(path);
	}
	setrlimit(RLIMIT_NOFILE, &usual);
	assert_in_range(count_descriptors(w), before, before + 256 / 4 + 1);
	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++)
		assert_string_equal(names_of(w, stacks[i]), "one");
}

static void files_beyond_the_bound_are_reported(void **state)
{
	struct workshop *w = *state;

	for (u64 i = 1; i <= MAX_OPEN_MODULES + 1; i++)
		spaces_mmap(w->spaces,
			    &(struct mmap_event){ PID, i << 12, 4096, 0, "/absent", .inode = i });
	assert_string_equal(name_at(w, PID, (MAX_OPEN_MODULES + 1) << 12), "?");
	assert_contains(shortcomings(w), "raise ulimit -n");
}

static void processes_whose_exits_were_lost_are_forgotten(void **state)
{
	struct workshop *w = *state;
	u64 address = build_twins(w, "");
	const struct module *module;

	spaces_load(w->spaces, getpid());
	load(w, PID, "one.so");
	module = space_find(spaces_find(w->spaces, PID), address)->module;
	for (pid_t pid = PID + 1; pid < PID + 100000; pid++)
		spaces_fork(w->spaces, (struct thread){ pid - 1, pid - 1 },
			    (struct thread){ pid, pid });
	assert_in_range(module->nr_users, 1, 32768);
	assert_string_equal(name_at(w, PID + 99999, address), "one");
	assert_string_equal(name_at(w, getpid(), (uintptr_t)spaces_fork), "spaces_fork");
}

/* The map is that of this process, so that tests that run at once do not share one. */
static const char *map_generated_code(struct workshop *w)
{
	const char *path = shell(w, "echo /tmp/perf-%d.map", getpid());

	unlink(path);
	spaces_exec(w->spaces, getpid());
	spaces_mmap(w->spaces, &(struct mmap_event){ getpid(), CODE, 0x10000, CODE, "//anon" });
	return path;
}

static void a_jit_map_may_come_late_grow_and_be_rewritten(void **state)
{
	struct workshop *w = *state;
	const char *path = map_generated_code(w);
	stack_id stack = stack_at(w, getpid(), CODE + 0x18);

	assert_string_equal(names_of(w, stack), "?");
	assert_contains(shortcomings(w), ".map: no names for generated code");
	shell(w, "printf '10000 10 first\\n10010 10 JS:*second /a b.js:1' >%s", path);
	assert_string_equal(names_of(w, stack), "JS:*second /a b.js:1");
	shell(w, "printf '2\\n' >>%s", path);
	assert_string_equal(names_of(w, stack), "JS:*second /a b.js:12");
	assert_int_equal(w->frames.at[0]->symbol_offset, 8);
	assert_string_equal(shortcomings(w), "");

	shell(w, "echo '0x10008 0x100 user@host' >>%s", path);
	assert_string_equal(names_of(w, stack), "user@host");
	assert_string_equal(name_at(w, getpid(), CODE), "first");
	shell(w, "(echo '10000 20 anew'; seq -f '2%%04g 1 padding' 99) >%s", path);
	assert_string_equal(names_of(w, stack), "anew");
	assert_string_equal(name_at(w, getpid(), CODE + 0x20), "?");

	unlink(path);
	assert_string_equal(names_of(w, stack), "anew");
	shell(w, "echo '10000 20 replaced' >%s", path);
	assert_string_equal(names_of(w, stack), "replaced");
	unlink(path);
}

static void the_jit_map_of_an_earlier_process_is_ignored(void **state)
{
	struct workshop *w = *state;
	const char *path = map_generated_code(w);

	shell(w, "echo '10000 10 stale' >%s && touch -d yesterday %s", path, path);
	assert_string_equal(name_at(w, getpid(), CODE), "?");
	shell(w, "rm %s && mkfifo %s", path, path);
	assert_string_equal(name_at(w, getpid(), CODE), "?");
	unlink(path);
}

static void a_jit_map_is_read_however_it_begins_and_ends(void **state)
{
	static const char *const cases[][3] = {
		{ "10000 10 one\n10010 10 two", "one", "two" },
		{ "10000 10 one\r\n10010 10 two\r\n", "one", "two" },
		{ "10000 10 one\r10010 10 two\r", "one", "two" },
		{ "\xef\xbb\xbf"
		  "10000 10 one\n10010 10 two\n\n\n",
		  "one", "two" },
		{ "\n# title\n  0x10000\t0X10\tone \n0x0000000000010010 0x10 two\t", "one", "two" },
		{ "10000 10 one\n10010 1", "one", "?" },
		{ "10000 10 one\n10010 10 ", "one", "?" },
		{ "10000 20 one", "one", "one" },
	};
	struct workshop *w = *state;
	const char *path = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		path = map_generated_code(w);
		write_file(path, cases[i][0]);
		assert_string_equal(name_at(w, getpid(), CODE), cases[i][1]);
		assert_string_equal(name_at(w, getpid(), CODE + 0x10), cases[i][2]);
	}
	/* What a buffered writer leaves behind when it is killed. */
	map_generated_code(w);
	shell(w, "printf '%%4083s\\n10000 10 hal' '' >%s", path);
	assert_string_equal(name_at(w, getpid(), CODE), "hal...");
	shell(w, "echo f >>%s", path);
	assert_string_equal(name_at(w, getpid(), CODE), "half");
	unlink(path);
}

static void only_a_jit_map_of_the_user_or_root_is_believed(void **state)
{
	static const char *const cases[][3] = {
		{ "cp map $MAP", "own", "" },
		{ "ln -s $PWD/map $MAP", "own", "" },
		{ "install -o 65534 map $MAP", "?", "neither the process's user nor root" },
		{ "ln -s $PWD/map $MAP; chown -h 65534 $MAP", "?", "neither the process's user" },
		{ "install -o 65534 map other; ln -s $PWD/other $MAP", "?", "another user's file" },
		{ "cp map $MAP; ln $MAP $MAP.2", "?", "other hard links" },
	};
	struct workshop *w = *state;

	if (geteuid()) {
		print_message("only root can give files away\n");
		skip();
	}
	write_file("map", "10000 10 own\n");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const char *path;

		workshop_reset(w, false);
		path = map_generated_code(w);
		shell(w, "MAP=%s; %s", path, cases[i][0]);
		assert_string_equal(name_at(w, getpid(), CODE), cases[i][1]);
		assert_contains(shortcomings(w), cases[i][2]);
		shell(w, "rm -f %s %s.2", path, path);
	}
}

static void a_child_has_its_own_jit_map_and_then_its_parents(void **state)
{
	struct workshop *w = *state;
	const char *path = map_generated_code(w);
	pid_t child = PID + getpid();

	shell(w, "echo '10000 20 parent' >%s; echo '10010 10 child' >/tmp/perf-%d.map", path,
	      child);
	spaces_fork(w->spaces, (struct thread){ getpid(), getpid() },
		    (struct thread){ child, child });
	assert_string_equal(name_at(w, child, CODE), "parent");
	assert_string_equal(name_at(w, child, CODE + 0x10), "child");
	assert_string_equal(name_at(w, getpid(), CODE + 0x10), "parent");
	shell(w, "rm %s /tmp/perf-%d.map", path, child);
}

static void bad_lines_of_a_jit_map_cost_only_themselves(void **state)
{
	static const char *const bad[] = { "",
					   "10000",
					   "10000 10",
					   "10000 10 ",
					   "zz 10 x",
					   "10000 -1 x",
					   "-1 10 x",
					   "10000 ffffffffffffffff x",
					   "fffffffffffffffff 1 x",
					   "10000 0 x",
					   "10000x 10 x" };
	struct workshop *w = *state;
	const char *path = map_generated_code(w);
	FILE *file = fopen(path, "we");
	u64 seed = 1;

	for (int i = 1; i < 4096; i++) {
		fprintf(file, "%" PRIx64 " 10 f%d\r\n%s\n", CODE + 16 * i, i,
			bad[i % ARRAY_SIZE(bad)]);
		for (u64 n = i % 1000 ? random_below(&seed, 40) : 200000; n; n--)
			putc(random_next(&seed) & ~2, file);
		putc('\n', file);
	}
	fclose(file);
	assert_string_equal(name_at(w, getpid(), CODE), "?");
	for (int i = 1; i < 4096; i++) {
		__autofree char *name = xasprintf("f%d", i);

		assert_string_equal(name_at(w, getpid(), CODE + 16 * i + 15), name);
	}
	unlink(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		workshop_test(fork_copies_and_exec_clears),
		workshop_test(a_library_that_takes_the_place_of_another_leaves_its_stacks_alone),
		workshop_test(mappings_replace_what_they_overlap),
		workshop_test(names_outlive_the_file),
		workshop_test(what_has_taken_the_path_gives_no_name),
		workshop_test(a_reused_inode_number_gives_no_name),
		workshop_test(a_running_program_that_was_deleted_has_names),
		workshop_test(a_process_whose_leader_has_exited_has_names),
		workshop_test(a_container_has_files_and_debug_files_of_its_own),
		workshop_test(a_file_is_one_module_by_inode_and_by_build_id),
		workshop_test(a_storm_of_programs_keeps_to_the_bounds_and_keeps_its_names),
		workshop_test(files_beyond_the_bound_are_reported),
		workshop_test(processes_whose_exits_were_lost_are_forgotten),
		workshop_test(a_jit_map_may_come_late_grow_and_be_rewritten),
		workshop_test(the_jit_map_of_an_earlier_process_is_ignored),
		workshop_test(a_jit_map_is_read_however_it_begins_and_ends),
		workshop_test(only_a_jit_map_of_the_user_or_root_is_believed),
		workshop_test(a_child_has_its_own_jit_map_and_then_its_parents),
		workshop_test(bad_lines_of_a_jit_map_cost_only_themselves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
