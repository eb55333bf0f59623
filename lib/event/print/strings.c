// SPDX-License-Identifier: GPL-2.0-only
/* Reads printk_formats, whose lines are: 0xADDRESS : "TEXT" */
#include "event/print/strings.h"

#include <tracefs.h>

static void add_line(struct print_strings *strings, char *line)
{
	u64 address = strtoull(line, NULL, 16);
	char *open = strchr(line, '"'), *close = strrchr(line, '"');

	if (open == close)
		return;
	if (close - open > 2 && skip_prefix(close - 2, "\\n"))
		close -= 2;
	*close = '\0';
	*(const char **)hash_insert(&strings->by_address, &address) = open + 1;
}

void print_strings_load(struct print_strings *strings)
{
	if (strings->file)
		return;
	hash_init(&strings->by_address, sizeof(u64), sizeof(const char *));
	strings->file = tracefs_instance_file_read(NULL, "printk_formats", NULL) ?: xstrdup("");
	for (char *rest = strings->file; rest;)
		add_line(strings, strsep(&rest, "\n"));
}

void print_strings_free(struct print_strings *strings)
{
	hash_free(&strings->by_address);
	free(TAKE(strings->file));
}

const char *print_strings_find(const struct print_strings *strings, u64 address)
{
	const char **text = hash_find(&strings->by_address, &address);

	return text ? *text : NULL;
}
