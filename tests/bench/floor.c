// SPDX-License-Identifier: GPL-2.0-only
/* floor OBJECT COMMAND...: runs COMMAND under a floor*.bpf.c, and prints each call's number and count. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t start_stopped(char **command)
{
	pid_t pid = fork();

	if (!pid) {
		raise(SIGSTOP);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	if (pid < 0 || waitpid(pid, NULL, WUNTRACED) < 0)
		err(1, "cannot start %s", command[0]);
	return pid;
}

static int attach(struct bpf_object *object, __u32 target)
{
	struct bpf_map *constants = bpf_object__find_map_by_name(object, ".rodata");
	struct bpf_program *program;

	if (bpf_map__set_initial_value(constants, &target, sizeof(target)) ||
	    bpf_object__load(object))
		return 1;
	bpf_object__for_each_program(program, object)
		if (!bpf_program__attach(program))
			return 1;
	return 0;
}

static void print_counts(const struct bpf_map *counts)
{
	size_t nr_words =
		libbpf_num_possible_cpus() * (bpf_map__value_size(counts) / sizeof(__u64));
	__u64 *per_cpu = calloc(nr_words, sizeof(*per_cpu));

	for (__u32 number = 0; number < bpf_map__max_entries(counts); number++) {
		__u64 total = 0;

		if (!per_cpu || bpf_map_lookup_elem(bpf_map__fd(counts), &number, per_cpu))
			err(1, "cannot read the counts");
		for (size_t i = 0; i < nr_words; i++)
			total += per_cpu[i];
		if (total)
			printf("%u %llu\n", number, total);
	}
	free(per_cpu);
}

int main(int argc, char **argv)
{
	struct bpf_object *object;
	pid_t pid;

	if (argc < 3)
		errx(2, "usage: floor OBJECT COMMAND...");
	object = bpf_object__open(argv[1]);
	if (!object)
		err(1, "%s", argv[1]);
	pid = start_stopped(argv + 2);
	if (attach(object, pid)) {
		kill(pid, SIGKILL);
		errx(1, "cannot attach %s", argv[1]);
	}
	kill(pid, SIGCONT);
	waitpid(pid, NULL, 0);
	print_counts(bpf_object__find_map_by_name(object, "counts"));
	return 0;
}
