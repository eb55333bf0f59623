// SPDX-License-Identifier: GPL-2.0-only
/* System calls that the kernel never runs: denied MODE COUNT. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Takes @action for getpgid(1), and lets every other call through. */
static void confine(unsigned int action)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 0, 2),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 1, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, action),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(*code), code };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		abort();
}

static void ignore(int signal)
{
}

/* In a child, so that the return of a fork is there to be mistaken. */
static void in_child(unsigned int action, long denied, long allowed)
{
	int status;

	if (fork()) {
		wait(&status);
		exit(status != 0);
	}
	signal(SIGSYS, ignore);
	confine(action);
	for (long i = 0; i < denied; i++)
		syscall(SYS_getpgid, 1);
	for (long i = 0; i < allowed; i++)
		syscall(SYS_getpgid, 0);
	_exit(0);
}

/* The child makes @count calls of getpgid(), which its tracer keeps from the kernel. */
static void emulate(long count)
{
	pid_t child = fork();

	if (!child) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		kill(getpid(), SIGSTOP);
		for (long i = 0; i < count; i++)
			syscall(SYS_getpgid, 0);
		_exit(0);
	}
	wait(NULL);
	for (long i = 0; i < count; i++) {
		ptrace(PTRACE_SYSEMU, child, 0, 0);
		wait(NULL);
	}
	ptrace(PTRACE_DETACH, child, 0, 0);
	wait(NULL);
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "errno"))
		in_child(SECCOMP_RET_ERRNO | EPERM, count, 0);
	if (!strcmp(mode, "mixed"))
		in_child(SECCOMP_RET_ERRNO | EPERM, count, 2 * count);
	if (!strcmp(mode, "trap"))
		in_child(SECCOMP_RET_TRAP, count, 0);
	if (!strcmp(mode, "emulated")) {
		emulate(count);
		return 0;
	}
	fputs("usage: denied errno|mixed|trap|emulated COUNT\n", stderr);
	return 2;
}
