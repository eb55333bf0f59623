// SPDX-License-Identifier: GPL-2.0-only
#include "target/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define GRACE_MS 2000

static _Noreturn void run_child(const struct launch_options *options, int socket)
{
	char go;
	int code;

	/* If kscope died even before this, the read sees the end of the socket. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (read(socket, &go, 1) != 1)
		_exit(STATUS_FAILED);

	if (options->stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (options->no_stdin)
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	sigprocmask(SIG_SETMASK, options->signal_mask, NULL);
	execvp(options->argv[0], options->argv);
	code = errno;
	send(socket, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(STATUS_NOT_FOUND);
}

int launch_fork(struct launch *launch, const struct launch_options *options, struct error *err)
{
	__autoclose int ours = -1, theirs = -1;
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return error_system(err, -errno, "cannot start %s: %m", options->argv[0]);
	ours = pair[0];
	theirs = pair[1];
	pid = fork();
	if (pid < 0)
		return error_system(err, -errno, "cannot start %s: %m", options->argv[0]);
	if (pid == 0) {
		close(ours);
		run_child(options, theirs);
	}
	*launch = (struct launch){ .name = options->argv[0], .pid = pid, .socket = TAKE_FD(ours) };
	return 0;
}

void launch_release(struct launch *launch)
{
	if (!launch->pid)
		return;
	if (launch->loaded)
		kill(launch->pid, SIGCONT);
	else
		send(launch->socket, "", 1, MSG_NOSIGNAL);
	launch->released = true;
}

int launch_exited(struct launch *launch, int wait_status, struct error *err)
{
	int code;

	launch->exited = true;
	launch->status =
		WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
	if (recv(launch->socket, &code, sizeof(code), MSG_DONTWAIT) != sizeof(code))
		return 0;
	if (code == ENOENT)
		error_set(err, STATUS_NOT_FOUND,
			  "cannot run %s: command not found; check its spelling, or give its path",
			  launch->name);
	else
		error_set(err, STATUS_NOT_EXECUTABLE,
			  "cannot run %s: %s; check that it is an executable file", launch->name,
			  strerror(code));
	return -code;
}

void launch_end(struct launch *launch)
{
	__autoclose int pidfd = -1;

	if (!launch->pid)
		return;
	close_fd(&launch->socket);
	if (launch->exited)
		return;

	/* It is our child and not yet reaped, so its pid cannot have been reused. */
	pidfd = pidfd_open(launch->pid, 0);
	if (launch->released) {
		kill(launch->pid, SIGTERM);
		kill(launch->pid, SIGCONT);
		poll(&(struct pollfd){ pidfd, POLLIN }, 1, GRACE_MS);
	}
	kill(launch->pid, SIGKILL);
	/* One that was loading from a stalled mount may never die. */
	if (!launch->released)
		poll(&(struct pollfd){ pidfd, POLLIN }, 1, GRACE_MS);
	waitpid(launch->pid, NULL, WNOHANG);
	launch->exited = true;
}
