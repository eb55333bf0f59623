// SPDX-License-Identifier: GPL-2.0-only
/* Completes the names in a list of functions, and the files after them. Nothing is run. */
#include "cli/complete_private.h"
#include "probe/code_file.h"
#include "probe/function_search.h"
#include "symbol/symbol.h"

static void offer_functions(struct completion *completion, const struct code_file *file)
{
	vec_for_each(symbol, &file->symbols) {
		__autofree char *name = demangle(symbol->name);

		if (!symbol_part_suffix(symbol->name) && !strchr(name, '\n'))
			completion_offer(completion, name, "");
	}
}

void complete_function_list(struct completion *completion, const struct target_options *target)
{
	__cleanup(code_files_free) struct code_files files;
	__autoerror struct error ignored = {};
	const char *program = getenv("COMP_PROGRAM") ?: "", *sign;
	size_t len;

	code_files_init(&files);
	vec_for_each(pid, target->pids.len ? &target->pids : &target->tids)
		code_files_add_process(&files, *pid, &ignored);
	if (!files.all.len && *program)
		code_files_add_command(&files, program, false, &ignored);

	while (completion->stem[len = function_entry_len(completion->stem)])
		completion->stem += len + 1;
	sign = strchr(completion->stem, '@');
	completion->stem = sign ? sign + 1 : completion->stem;
	completion->sequel = ',';
	vec_for_each(file, &files.all) {
		if (sign && !strchr((*file)->path, '\n'))
			completion_offer(completion, basename((*file)->path), "");
		else if (!sign && ((*file)->role == CODE_PROGRAM || *completion->stem))
			offer_functions(completion, *file);
	}
}
