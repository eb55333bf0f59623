// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs system()'s commands. Text values go to the shell as positional parameters, and the script
 * only refers to them, so a mistake about quotes could garble a value but not run it.
 */
#include "expr/shell.h"

#include <poll.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "base/signals.h"
#include "expr/format.h"

struct command {
	struct writer script;
	string_vec values;
	size_t len; /* with the values in place */

	size_t scanned;
	/* What is open at the end of the script, innermost last: ', ", `, (, or + for $((. */
	struct writer open;
};

static void command_free(struct command *command)
{
	writer_free(&command->script);
	writer_free(&command->open);
	string_vec_free(&command->values);
}

static char innermost(const struct command *command)
{
	return command->open.len ? command->open.buf[command->open.len - 1] : 0;
}

static void scan_quotes(struct command *command)
{
	const char *script = writer_text(&command->script);

	for (const char *at = script + command->scanned; *at; at++) {
		char inner = innermost(command);

		if (inner == '\'') {
			command->open.len -= *at == '\'';
		} else if (*at == '\\' && at[1]) {
			at++;
		} else if (*at == ')' ? inner == '(' || inner == '+' :
					*at == inner && strchr("\"`", inner)) {
			command->open.len--;
		} else if (skip_prefix(at, "$(")) {
			at++;
			writer_char(&command->open, at[1] == '(' ? '+' : '(');
		} else if (strchr(inner == '"' ? "`" : "'\"`(", *at)) {
			writer_char(&command->open, *at);
		}
	}
}

static void add_value(struct command *command, struct format *format,
		      const struct format_piece *piece)
{
	struct writer value = {};
	const char *quote;

	scan_quotes(command);
	/* Some shells run a command that they find in the value of an arithmetic operand. */
	if (strchr(writer_text(&command->open), '+'))
		format->problem = "the format has text inside $((...))";
	format_convert(&value, piece, false);
	vec_push(&command->values, (char *)writer_text(&value));
	command->len += value.len;

	/* ${1+"$1"} is one word, both inside double quotes and outside. */
	quote = innermost(command) == '\'' ? "'" : "";
	writer_printf(&command->script, "%s${%zu+\"$%zu\"}%s", quote, command->values.len,
		      command->values.len, quote);
	command->scanned = command->script.len;
}

static void compose(struct command *command, struct format *format)
{
	struct format_piece piece;

	while (format_next(format, &piece)) {
		size_t start = command->script.len;

		writer_bytes(&command->script, piece.plain, piece.plain_len);
		if (!piece_is_text(&piece))
			format_convert(&command->script, &piece, false);
		command->len += command->script.len - start;
		if (piece_is_text(&piece))
			add_value(command, format, &piece);
	}
}

void shell_check(struct format *format)
{
	__cleanup(command_free) struct command command = {};

	compose(&command, format);
}

/* kscope blocks the signals that it reads from a descriptor, and may ignore SIGPIPE. */
static int spawn(pid_t *pid, char **argv, int stdout_fd)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	sigset_t signals;
	int r;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, stdout_fd, STDOUT_FILENO);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attr, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attr, &signals);
	r = posix_spawn(pid, "/bin/sh", &actions, &attr, argv, environ);
	posix_spawnattr_destroy(&attr);
	posix_spawn_file_actions_destroy(&actions);
	return -r;
}

/* There may be a command for each event that is left, so one that ends is no progress. */
static bool abandons(struct shell *shell)
{
	if (!wait_is_abandoned(0))
		return false;
	shell->abandoned++;
	return true;
}

static bool wait_for_exit(struct shell *shell, pid_t pid, int *status)
{
	__autoclose int fd = pidfd_open(pid, 0);

	while (fd >= 0 && poll(&(struct pollfd){ fd, POLLIN }, 1, SIGNAL_CHECK_MS) <= 0)
		if (abandons(shell))
			return false;
	return TEMP_FAILURE_RETRY(waitpid(pid, status, 0)) == pid;
}

s64 shell_run(struct shell *shell, struct format *format, struct writer *out)
{
	const s64 not_run = -1;
	__cleanup(command_free) struct command command = {};
	__autovec string_vec argv = {};
	int status;
	pid_t pid;

	compose(&command, format);
	if (format->problem || command.len > SHELL_COMMAND_MAX || abandons(shell))
		return not_run;
	vec_push(&argv, "sh");
	vec_push(&argv, "-c");
	vec_push(&argv, (char *)writer_text(&command.script));
	vec_push(&argv, "sh");
	vec_for_each(value, &command.values)
		vec_push(&argv, *value);
	vec_push(&argv, NULL);

	writer_sync(out);
	/* A writer that only builds a string has no descriptor. */
	if (spawn(&pid, argv.at, out->fd ?: STDOUT_FILENO) < 0 ||
	    !wait_for_exit(shell, pid, &status))
		return not_run;
	return status;
}
