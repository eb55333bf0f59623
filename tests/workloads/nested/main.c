// SPDX-License-Identifier: GPL-2.0-only
/*
 * Builds the stacks that it is told to, and logs what libunwind makes of each.
 *
 * A line on stdin is "LABEL ROUNDS PATH...", and is answered with "done". A path is
 * "STEP[:NUMBER],...": functions that call each other in that order, the last of which calls
 * mark(). The paths take turns. With arguments, it runs those as its only line.
 */
#include "nested.h"

#include <dlfcn.h>
#include <string.h>

__thread const struct step *next_step;
const char *label, *path_text;
char *stack_base;

static struct step *parse_path(const char *text)
{
	struct step *steps = calloc(strlen(text) + 1, sizeof(*steps)), *step = steps;

	for (; *text; step++) {
		size_t length = strcspn(text, ":,");
		char name[32];

		snprintf(name, sizeof(name), "%.*s", (int)length, text);
		step->run = dlsym(RTLD_DEFAULT, name);
		CHECK(step->run);
		step->number = text[length] == ':' ? strtol(text + length + 1, NULL, 10) : 0;
		step->text = text;
		text += strcspn(text, ",");
		text += *text == ',';
	}
	*step = (struct step){ .run = mark, .text = "" };
	return steps;
}

/* It calls nothing else between two paths, so each finds what the last left on the stack. */
__attribute__((noinline)) static void take_turns(struct step **paths, long rounds)
{
	static struct step **path;
	static long left;

	for (left = rounds; left; left--) {
		for (path = paths; *path; path++) {
			next_step = *path;
			path_text = next_step->text;
			NEXT();
		}
	}
}

static void run_line(char *line)
{
	struct step **paths = calloc(strlen(line), sizeof(struct step *));
	size_t count = 0;
	long rounds;

	label = strtok(line, " ");
	rounds = strtol(strtok(NULL, " "), NULL, 10);
	for (const char *text; (text = strtok(NULL, " \n"));)
		paths[count++] = parse_path(text);
	take_turns(paths, rounds);
	while (count)
		free(paths[--count]);
	free(paths);
}

int main(int argc, char **argv)
{
	char *line = NULL;
	size_t size = 0;

	stack_base = __builtin_frame_address(0);
	open_log();
	if (argc == 2) {
		run_line(argv[1]);
		return 0;
	}
	/* The first answer is also that to a line which ended in an exec. */
	while (puts("done") >= 0 && !fflush(stdout) && getline(&line, &size, stdin) > 0)
		run_line(line);
	free(line);
	return 0;
}
