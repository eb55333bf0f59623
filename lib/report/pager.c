// SPDX-License-Identifier: GPL-2.0-only
#include <signal.h>
#include <sys/wait.h>

#include <kscope/report.h>

/* Whether a pager has shown @text. */
static bool page(struct writer *text)
{
	const char *command = getenv("PAGER") ?: "less -FX 2>/dev/null";
	FILE *pager = *command ? popen(command, "we") : NULL;
	int status;

	if (!pager)
		return false;
	/* The pager may quit early, and Ctrl-C is for it alone. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	fputs(writer_text(text), pager);
	fflush(pager);
	status = pclose(pager);
	return !WIFEXITED(status) || WEXITSTATUS(status) < STATUS_NOT_EXECUTABLE ||
	       WEXITSTATUS(status) > STATUS_NOT_FOUND;
}

void output_page(struct output *output, size_t lines)
{
	if (output->format == FORMAT_TEXT && !output->path && isatty(STDOUT_FILENO) &&
	    lines >= output->rows && page(&output->results))
		output->results.len = 0;
}
