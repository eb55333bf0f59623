// SPDX-License-Identifier: GPL-2.0-only
#include "probe/function_search.h"

#include <ctype.h>
#include <fnmatch.h>

#include "probe/function_place.h"
#include "symbol/symbol.h"

/* More DWARF than this takes too long to read for the sake of a warning. */
#define MAX_DWARF_BYTES (64 << 20)
#define NR_SUGGESTIONS 3

/* One entry of a list. */
struct query {
	struct function_search *search;
	const char *name;
	s64 offset;
	struct code_file *file;	 /* NULL for any that is loaded */
	struct code_file *first; /* that one, or else the program */
	bool glob;
	size_t nr_matched, nr_usable;
	struct error *err;
};

/* Where a name without a file is sought, until one of these has it. */
enum scope { IN_PROGRAMS, IN_EXPORTS, IN_LIBRARIES, NR_SCOPES };

static bool may_search(const struct query *query, const struct code_file *file)
{
	return query->file ? file == query->file : file->role != CODE_UNLOADED;
}

/* Whether @suffix is one "<...>", or Go's "[...]", and nothing more. */
static bool is_template_suffix(const char *suffix)
{
	const char *brackets = *suffix == '[' ? "[]" : "<>";
	size_t depth = 0;

	if (*suffix != brackets[0])
		return false;
	do
		depth += (*suffix == brackets[0]) - (*suffix == brackets[1]);
	while (*++suffix && depth);
	return !depth && !*suffix;
}

static bool spelling_matches(const struct query *query, const char *spelling)
{
	const char *rest = skip_prefix(spelling, query->name);

	if (symbol_is_named(spelling, query->name))
		return true;
	if (rest && !query->offset && (symbol_is_clone_suffix(rest) || is_template_suffix(rest)))
		return true;
	return query->glob && fnmatch(query->name, spelling, 0) == 0;
}

/* Returns whether there was one, such as the [abi:cxx11] of what returns a std::string. */
static bool remove_abi_tags(char *name)
{
	bool found = false;

	for (char *end; (name = strstr(name, "[abi:")) && (end = strchr(name, ']')); found = true)
		memmove(name, end + 1, strlen(end + 1) + 1);
	return found;
}

static bool matches(const struct query *query, const char *symbol)
{
	__autofree char *demangled = NULL;

	/* That part of a function is not called, but jumped to. */
	if (symbol_part_suffix(symbol))
		return streq(symbol, query->name);
	if (spelling_matches(query, symbol))
		return true;
	if (!symbol_is_mangled(symbol))
		return false;
	demangled = demangle(symbol);
	return spelling_matches(query, demangled) ||
	       (remove_abi_tags(demangled) && spelling_matches(query, demangled));
}

bool function_name_matches(const char *name, const char *symbol)
{
	return matches(&(struct query){ .name = name }, symbol);
}

static void add_gap(struct function_search *search, char *text)
{
	vec_push(&search->gaps, text);
}

static void check_inlined(struct query *query, const struct function *function, const char *symbol)
{
	/* Go's names have dots. */
	bool go = elf_is_go(function->file->file->elf);
	__autofree char *name = xstrndup(symbol, strcspn(symbol, go ? "" : ".@"));
	/* Headers and link-time optimisation inline across units, which a C library's exports escape. */
	bool one_unit = function->file->role == CODE_LIBRARY && !go && !symbol_is_mangled(symbol);
	__autofree char *callers =
		function_find_inlining_callers(code_file_dwarf(function->file, MAX_DWARF_BYTES),
					       name, one_unit ? function->address : 0);

	if (callers)
		add_gap(query->search,
			xasprintf("%s is also inlined into %s, and those calls are not counted",
				  function->name, callers));
}

/* Takes function->name. */
static int add_function(struct query *query, struct function *function,
			const struct code_symbol *symbol)
{
	struct function_search *search = query->search;
	__autofree char *name = function->name;
	bool at_start = symbol && symbol->address == function->address;
	int ret = function_locate(function, symbol, query->err);
	char *shared;

	if (ret)
		return ret;
	query->nr_usable++;
	vec_for_each(known, &search->found) {
		if (known->file != function->file || known->address != function->address)
			continue;
		if (function->named && known->named && !known->shared && !streq(known->name, name))
			add_gap(search,
				xasprintf("%s is the same code as %s, and is counted as that", name,
					  known->name));
		return 0;
	}
	if (search->found.len == FUNCTIONS_MAX)
		return error_usage(query->err, "%s makes more than %d functions; narrow it",
				   query->name, FUNCTIONS_MAX);
	if (function->named && at_start)
		check_inlined(query, function, symbol->name);
	shared = at_start ? function_check_shared(function, symbol) : NULL;
	function->shared = shared;
	if (shared)
		add_gap(search, shared);
	function->name = TAKE(name);
	vec_push(&search->found, *function);
	return 0;
}

static int add_symbol(struct query *query, struct code_file *file, struct code_symbol symbol)
{
	__autofree char *name = demangle(symbol.name);
	struct function function = { .file = file, .named = !query->glob };

	if (symbol.indirect) {
		symbol.address = function_resolve_indirect(file, &symbol);
		function.indirect = true;
	}
	if (symbol.indirect && (!symbol.address || query->offset)) {
		error_set(
			query->err, STATUS_USAGE,
			"%s in %s is an IFUNC, which runs once to choose among implementations; name those, or give a 0xADDRESS. Those in the vDSO, as of time and gettimeofday, cannot be probed",
			name, file->path);
		return -EOPNOTSUPP;
	}
	if (query->offset && (u64)query->offset >= symbol.size)
		return error_usage(query->err, "%s has only %zu bytes", name, (size_t)symbol.size);
	function.address = symbol.address + query->offset;
	function.name =
		query->offset ? xasprintf("%s+%#zx", name, (size_t)query->offset) : TAKE(name);
	return add_function(query, &function, &symbol);
}

static int search_file(struct query *query, struct code_file *file, bool exports_only)
{
	size_t before = query->nr_matched;

	for (size_t i = 0; i < file->symbols.len; i++) {
		struct code_symbol symbol = file->symbols.at[i];
		int ret;

		if ((exports_only && !symbol.exported) || !matches(query, symbol.name))
			continue;
		/* Such as Go's runtime.etext, which marks the end of the code. */
		if (query->glob && !elf_code_offset(file->file, symbol.address, NULL))
			continue;
		if (query->nr_matched++ == before)
			code_file_read_debug(&query->search->files, file);
		ret = add_symbol(query, file, symbol);
		if (ret == -EOPNOTSUPP && query->glob)
			add_gap(query->search, xasprintf("not counted: %s", query->err->text));
		else if (ret)
			return ret;
	}
	return 0;
}

static int search_scope(struct query *query, enum scope scope)
{
	struct code_files *files = &query->search->files;
	int ret = 0;

	vec_for_each(file, &files->all) {
		if (ret || !may_search(query, *file) ||
		    ((*file)->role == CODE_PROGRAM) != (scope == IN_PROGRAMS))
			continue;
		if (scope != IN_EXPORTS)
			code_file_read_debug(files, *file);
		ret = search_file(query, *file, scope == IN_EXPORTS);
	}
	return ret;
}

/* Go's (*T).method, operator* and f[abi:cxx11] are globs only if nothing has that very name. */
static int search_scope_both_ways(struct query *query, enum scope scope)
{
	const char *name = query->name;
	bool wild = strpbrk(name, "*?[");
	int ret = 0;

	query->glob = false;
	if (!wild || strstr(name, "(*") || strstr(name, "operator") || strchr(name, '['))
		ret = search_scope(query, scope);
	if (ret || query->nr_matched || !wild)
		return ret;
	query->glob = true;
	return search_scope(query, scope);
}

static struct code_file *first_file(const struct query *query)
{
	vec_for_each(file, &query->search->files.all)
		if (may_search(query, *file))
			return *file;
	return NULL;
}

/* Takes the nearest of @names out of them, unless it is more than @limit edits away. */
static char *take_nearest(string_vec *names, const char *word, size_t *limit)
{
	struct nearest nearest = { .word = word };
	char *best;

	vec_for_each(name, names)
		nearest_offer(&nearest, *name);
	if (!nearest.best || nearest.distance > *limit)
		return NULL;
	*limit = MIN(*limit, nearest.distance);
	best = xstrdup(nearest.best);
	for (size_t i = names->len; i--;) {
		if (streq(names->at[i], best)) {
			free(names->at[i]);
			vec_swap_remove(names, &names->at[i]);
		}
	}
	return best;
}

static void suggest(const struct query *query)
{
	__cleanup(string_vec_free) string_vec names = {};
	size_t limit = SIZE_MAX, count = 0;

	vec_for_each(file, &query->search->files.all)
		vec_for_each(symbol, &(*file)->symbols)
			if (may_search(query, *file) && (*file == query->first || symbol->exported))
				vec_push(&names, demangle(symbol->name));
	for (; count < NR_SUGGESTIONS; count++) {
		__autofree char *best = take_nearest(&names, query->name, &limit);

		if (!best)
			break;
		error_append(query->err, "%s%s", count ? " or " : "; did you mean ", best);
	}
	error_append(query->err, "%s", count ? "?" : "");
}

static int explain_absence(const struct query *query)
{
	struct code_file *file = query->first;
	const char *scope = strrchr(query->name, ':');
	__autofree char *callers = function_find_inlining_callers(
		code_file_dwarf(file, MAX_DWARF_BYTES), scope ? scope + 1 : query->name, 0);
	const char *parameters = strrchr(query->name, '(');
	struct error *err = query->err;

	if (callers)
		return error_usage(
			err,
			"%s has no code of its own: it is inlined into %s; count those, or build it with noinline",
			query->name, callers);
	if (parameters && parameters > query->name && !strstr(query->name, "operator") &&
	    query->name[strlen(query->name) - 1] == ')')
		return error_usage(
			err,
			"a name takes no parameters; write %.*s, which gives each overload a row",
			(int)(parameters - query->name), query->name);
	if (!query->file && scope && scope == strchr(query->name, ':'))
		return error_usage(err, "the file comes last; write %s@%.*s", scope + 1,
				   (int)(scope - query->name), query->name);
	error_set(err, STATUS_USAGE, "no function %s in %s%s", query->name, file->path,
		  query->file ? "" : " or its libraries");
	suggest(query);
	if (code_file_is_stripped(file))
		error_append(
			err,
			"\nThe file is stripped: install its debug symbols, or give a 0xADDRESS.");
	else if (!file->dwarf)
		error_append(err, "\nA function that was inlined everywhere has no symbol.");
	if (!query->file)
		error_append(err, "\nFor a library or program that is loaded later, write %s@FILE.",
			     query->name);
	return -EINVAL;
}

/* Elsewhere a quote is part of a name, as in operator""_km. */
static bool opens_quote(const char *entry, const char *at)
{
	return (*at == '"' || *at == '\'') && (at == entry || at[-1] == '@');
}

static int add_address(struct query *query)
{
	struct function function = { .file = query->first, .named = true };
	const struct code_symbol *holder = NULL;
	s64 address;
	int ret = parse_integer(query->name, 0, INT64_MAX - INT32_MAX, &address, query->err);

	if (ret)
		return ret;
	function.address = address + query->offset;
	function.name = xasprintf("%#zx", (size_t)function.address);
	code_file_read_debug(&query->search->files, function.file);
	vec_for_each(symbol, &function.file->symbols)
		if (function.address - symbol->address < MAX(symbol->size, 1))
			holder = symbol;
	return add_function(query, &function, holder);
}

/* As in -e, they may stand around the file or around all of it. */
static int remove_quotes(char *entry, struct error *err)
{
	char *to = entry;

	for (const char *at = entry; *at; at++) {
		const char *end = opens_quote(entry, at) ? strchr(at + 1, *at) : at;

		if (!end)
			return error_usage(err, "a quote is not closed");
		if (end == at)
			*to++ = *at;
		else
			to = (char *)memmove(to, at + 1, end - at - 1) + (end - at - 1);
		at = end;
	}
	*to = '\0';
	return 0;
}

static int add_entry(struct function_search *search, char *name, struct error *err)
{
	struct query query = { search, name, .err = err };
	int ret = remove_quotes(name, err);
	char *sign = strchr(name, '@'), *plus;

	if (ret)
		return ret;
	if (sign == name || !*name || (sign && !sign[1]))
		return error_usage(err, "a name is missing; write NAME[@FILE][,...]");
	if (sign) {
		*sign = '\0';
		ret = code_files_find(&search->files, sign + 1, &query.file, err);
	}
	plus = strrchr(name, '+');
	if (!ret && plus && isdigit((u8)plus[1])) {
		*plus = '\0';
		ret = parse_integer(plus + 1, 0, INT32_MAX, &query.offset, err);
	}
	if (ret)
		return ret;
	query.first = first_file(&query);
	if (!query.first)
		return error_usage(err, "the command is not an ELF program; write %s@FILE", name);
	if (skip_prefix(name, "0x"))
		return add_address(&query);

	for (enum scope scope = 0; !ret && !query.nr_matched && scope < NR_SCOPES; scope++)
		ret = search_scope_both_ways(&query, scope);
	if (ret || !query.nr_matched)
		return ret ?: explain_absence(&query);
	if (!query.nr_usable)
		return -EOPNOTSUPP;
	error_clear(err);
	return 0;
}

size_t function_entry_len(const char *list)
{
	const char *at = list;

	for (size_t depth = 0; *at && (depth || *at != ','); at++) {
		if (opens_quote(list, at))
			at = strchr(at + 1, *at) ?: at;
		else if (strchr("<([", *at) && strpbrk(at, ">)]"))
			depth++;
		else if (depth && strchr(">)]", *at))
			depth--;
	}
	return at - list;
}

int function_search_add(struct function_search *search, const char *list, struct error *err)
{
	for (const char *at = list;; at++) {
		size_t len = function_entry_len(at += strspn(at, " "));
		__autofree char *entry = xstrndup(at, len);
		int ret = add_entry(search, entry, err);

		if (ret && err->status == STATUS_USAGE)
			error_point_at(err, list, at - list, MAX(len, 1));
		at += len;
		if (ret || !*at)
			return ret;
	}
}

void function_search_free(struct function_search *search)
{
	vec_for_each(function, &search->found)
		free(function->name);
	vec_free(&search->found);
	string_vec_free(&search->gaps);
	code_files_free(&search->files);
}
