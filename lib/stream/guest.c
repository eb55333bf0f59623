// SPDX-License-Identifier: GPL-2.0-only
/* Asks virsh for the threads and pinning of a guest's vCPUs. */
#include "stream/guest.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/signals.h"
#include "source/recording/stream.h"

#define ANSWER_MAX_BYTES (1 << 20)
#define ANSWER_TIMEOUT_MS 20000

static int spawn(const char *const *words, int output_fd, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;
	int code;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO);
	code = posix_spawnp(pid, words[0], &actions, &attributes, (char **)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -code;
}

static bool read_answer(int fd, struct writer *answer)
{
	u64 until_ns = monotonic_ns() + ANSWER_TIMEOUT_MS * NSEC_PER_MSEC;

	while (answer->len < ANSWER_MAX_BYTES && monotonic_ns() < until_ns &&
	       !wait_is_abandoned(0)) {
		ssize_t len;

		if (poll(&(struct pollfd){ fd, POLLIN }, 1, SIGNAL_CHECK_MS) <= 0)
			continue;
		len = read(fd, writer_reserve(answer, BUFSIZ), BUFSIZ);
		if (len <= 0)
			return len == 0;
		answer->len += len;
	}
	return false;
}

static int ask(const char *const *words, struct writer *answer, struct error *err)
{
	int fds[2], status = 0, r;
	const char *text;
	bool whole;
	pid_t pid;

	if (pipe2(fds, O_CLOEXEC) < 0)
		return error_system(err, -errno, "cannot run virsh: %m");
	r = spawn(words, fds[1], &pid);
	close(fds[1]);
	whole = r == 0 && read_answer(fds[0], answer);
	close(fds[0]);
	if (r < 0)
		return error_system(err, r, "cannot run virsh: %s; install libvirt's clients",
				    strerror(-r));
	if (!whole)
		kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	text = writer_text(answer);
	text += strspn(text, "\n");
	if (!whole)
		return error_system(err, -ETIMEDOUT, "virsh %s does not finish; check libvirtd",
				    words[1]);
	if (status)
		return error_system(err, -ESRCH, "virsh %s failed: %.*s; see virsh list --uuid",
				    words[1], (int)strcspn(text, "\n"), text);
	return 0;
}

/* Its lines are like "* CPU #0: thread_id=812". */
int guest_find_threads(const char *domain, vcpu_vec *vcpus, struct error *err)
{
	const char *words[] = { "virsh", "qemu-monitor-command", domain, "--hmp", "info", "cpus",
				NULL };
	__cleanup(writer_free) struct writer answer = {};
	int r;

	if (*domain == '-')
		return error_usage(err, "'%s' is not a guest; see virsh list --uuid", domain);
	r = ask(words, &answer, err);
	if (r < 0)
		return r;
	for (char *rest = answer.buf, *line; (line = strsep(&rest, "\n"));) {
		const char *cpu = strstr(line, "CPU #"), *thread = strstr(line, "thread_id=");
		size_t number = cpu ? strtoul(cpu + strlen("CPU #"), NULL, 10) : SIZE_MAX;

		if (!thread || number >= STREAM_CPUS_MAX)
			continue;
		while (vcpus->len <= number)
			vec_push(vcpus, { .cpu = -1 });
		vcpus->at[number].tid = (pid_t)strtol(thread + strlen("thread_id="), NULL, 10);
	}
	if (!vcpus->len || vcpus->at[0].tid <= 0)
		return error_system(err, -ESRCH, "virsh names no thread for vCPU 0 of %s", domain);
	return 0;
}

static int pin(struct vcpu *vcpu, size_t number, const char *list, struct error *err)
{
	__cleanup(perf_cpu_map__putp) struct perf_cpu_map *cpus = NULL;
	__autoerror struct error why = {};

	if (cpus_parse(list, &cpus, &why) < 0)
		return error_system(err, -EBADMSG, "virsh vcpupin, vCPU %zu: %s", number, why.text);
	vcpu->cpu = perf_cpu_map__cpu(cpus, (int)number % perf_cpu_map__nr(cpus)).cpu;
	vcpu->unpinned = perf_cpu_map__nr(cpus) > 1;
	return 0;
}

/* Below a heading, its lines are like " 0   2-3", or "0: 2-3" from an older libvirt. */
int guest_find_cpus(const char *domain, vcpu_vec *vcpus, struct error *err)
{
	const char *words[] = { "virsh", "vcpupin", "--live", domain, NULL };
	__cleanup(writer_free) struct writer answer = {};
	int r = ask(words, &answer, err);

	for (char *rest = answer.buf, *line; r == 0 && (line = strsep(&rest, "\n"));) {
		char *first = strtok_r(line, " :", &line), *list = strtok_r(NULL, " :", &line);
		size_t number = list && isdigit((u8)*first) ? strtoul(first, NULL, 10) : SIZE_MAX;

		if (number < vcpus->len)
			r = pin(&vcpus->at[number], number, list, err);
	}
	for (size_t i = 0; r == 0 && i < vcpus->len; i++)
		if (vcpus->at[i].tid && vcpus->at[i].cpu < 0)
			r = error_system(err, -ESRCH, "virsh names no CPUs for vCPU %zu of %s", i,
					 domain);
	return r;
}
