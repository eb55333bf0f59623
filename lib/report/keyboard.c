// SPDX-License-Identifier: GPL-2.0-only
#include "report/keyboard.h"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "report/screen.h"

#define QUIT_KEY 'q'
#define FOREGROUND_CHECK_NS (200 * NSEC_PER_MSEC)

/* The terminal belongs to the process, and a signal handler has to find this. */
static struct {
	volatile pid_t pid; /* that changed it, or 0; a forked helper must not restore it */
	cc_t end_of_line;
} saved;

/* Safe in a signal handler. It undoes only our own change, since the shell may be back already. */
static void restore_terminal(void)
{
	struct termios modes;

	if (saved.pid == getpid() && tcgetattr(STDIN_FILENO, &modes) == 0 &&
	    modes.c_cc[VEOL] == QUIT_KEY) {
		modes.c_cc[VEOL] = saved.end_of_line;
		tcsetattr(STDIN_FILENO, TCSANOW, &modes);
	}
	saved.pid = 0;
}

static void change_terminal(void)
{
	struct termios modes;

	if (tcgetattr(STDIN_FILENO, &modes) < 0)
		return;
	if (modes.c_cc[VEOL] != QUIT_KEY)
		saved.end_of_line = modes.c_cc[VEOL];
	saved.pid = getpid();
	modes.c_cc[VEOL] = QUIT_KEY;
	tcsetattr(STDIN_FILENO, TCSANOW, &modes);
}

static void restore_and_die(int number)
{
	restore_terminal();
	raise(number);
}

static bool kills_by_default(int number)
{
	switch (number) {
	case SIGCHLD:
	case SIGCONT:
	case SIGTSTP:
	case SIGTTIN:
	case SIGTTOU:
	case SIGURG:
	case SIGWINCH:
		return false;
	default:
		return true;
	}
}

/* The handlers stay, and do what the default would once there is nothing to restore. */
static void catch_fatal_signals(const sigset_t *blocked)
{
	struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND }, old;

	for (int number = 1; number <= SIGRTMAX; number++)
		if (kills_by_default(number) && !sigismember(blocked, number) &&
		    sigaction(number, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(number, &action, NULL);
}

static bool is_foreground(void)
{
	return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static void release(struct keyboard *keyboard)
{
	restore_terminal();
	watch_remove(&keyboard->keys);
}

static void keys_ready(struct watch *watch);

static void follow_foreground(struct keyboard *keyboard)
{
	bool foreground = is_foreground();

	release(keyboard);
	if (foreground) {
		change_terminal();
		watch_add(&keyboard->keys, keyboard->loop, keyboard->keys.fd, EPOLLIN, keys_ready);
	}
	timer_start(&keyboard->background, foreground ? 0 : FOREGROUND_CHECK_NS);
}

static void keys_ready(struct watch *watch)
{
	struct keyboard *keyboard = container_of(watch, struct keyboard, keys);
	char keys[256];
	ssize_t len;

	if (!is_foreground()) {
		follow_foreground(keyboard);
		return;
	}
	len = read(watch->fd, keys, sizeof(keys));
	if (len > 0 && memchr(keys, QUIT_KEY, len))
		keyboard->quit(keyboard);
}

static void suspend(void)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &stop, NULL);
	sigprocmask(SIG_BLOCK, &stop, NULL);
}

static void signal_ready(struct watch *watch)
{
	struct keyboard *keyboard = container_of(watch, struct keyboard, signals);
	struct signalfd_siginfo info;

	if (read(watch->fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGTSTP) {
		release(keyboard);
		suspend();
	}
	follow_foreground(keyboard);
}

static void background_due(struct timer *timer, u64 periods)
{
	follow_foreground(container_of(timer, struct keyboard, background));
}

/* With SIGTTIN and SIGTTOU blocked, a job that has just lost the terminal is not stopped for using it. */
static int block_signals(struct keyboard *keyboard)
{
	static const int numbers[] = { SIGTSTP, SIGCONT, SIGTTIN, SIGTTOU };
	sigset_t before;

	sigprocmask(SIG_BLOCK, NULL, &before);
	sigemptyset(&keyboard->blocked);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (!sigismember(&before, numbers[i]))
			sigaddset(&keyboard->blocked, numbers[i]);
	sigprocmask(SIG_BLOCK, &keyboard->blocked, NULL);
	catch_fatal_signals(&before);
	return signalfd(-1, &keyboard->blocked, SFD_NONBLOCK | SFD_CLOEXEC);
}

void keyboard_open(struct keyboard *keyboard, struct loop *loop, struct output *output,
		   void (*quit)(struct keyboard *keyboard))
{
	__autoerror struct error ignored = {};

	if (!screen_is_free(output) || tcgetpgrp(STDIN_FILENO) < 0)
		return;
	*keyboard = (struct keyboard){ .quit = quit, .loop = loop };
	/* Stdin is shared with the shell, which must not find it made non-blocking. */
	keyboard->keys.fd = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (watch_adopt(&keyboard->signals, loop, block_signals(keyboard), signal_ready) < 0 ||
	    keyboard->keys.fd < 0 ||
	    timer_open(&keyboard->background, loop, background_due, &ignored) < 0) {
		keyboard_close(keyboard);
		return;
	}
	output->has_keyboard = true;
	follow_foreground(keyboard);
}

void keyboard_close(struct keyboard *keyboard)
{
	if (!TAKE(keyboard->loop))
		return;
	release(keyboard);
	close_fd(&keyboard->keys.fd);
	watch_remove(&keyboard->signals);
	timer_close(&keyboard->background);
	sigprocmask(SIG_UNBLOCK, &keyboard->blocked, NULL);
}
