// SPDX-License-Identifier: GPL-2.0-only
#include "probe/usdt.h"

#include <ctype.h>
#include <inttypes.h>

#include <kscope/files.h>
#include "probe/usdt_arguments.h"
#include "symbol/elf_file.h"
#include "symbol/roots.h"

#define NT_STAPSDT 3

/* A note's body: three addresses, then the provider, the name and the arguments as strings. */
struct note {
	u64 address, base, semaphore;
};

/* These names go into commands to tracefs, so they must not be able to inject another. */
static bool is_plain(const char *text)
{
	for (const char *at = text; *at; at++)
		if (!isgraph((u8)*at) || *at == '#' || *at == '/')
			return false;
	return *text;
}

static bool matches(const struct usdt_pattern *pattern, const char *provider, const char *name,
		    u64 address)
{
	return (!pattern->provider || streq(pattern->provider, provider)) &&
	       (!pattern->name || streq(pattern->name, name)) &&
	       (!pattern->address || pattern->address == address);
}

static void add_note(struct usdt_scope *scope, const char *body, size_t size,
		     const struct usdt_pattern *pattern, usdt_vec *probes)
{
	const char *provider = body + sizeof(struct note), *end = body + size, *name, *arguments;
	const struct elf_file *file = scope->file;
	GElf_Shdr base = {};
	struct note note;
	u64 shift, offset, semaphore_offset = 0;

	if (size <= sizeof(note) || end[-1])
		return;
	memcpy(&note, body, sizeof(note));
	name = provider + strlen(provider) + 1;
	if (name == end || !is_plain(provider) || !is_plain(name) ||
	    !matches(pattern, provider, name, note.address))
		return;
	arguments = name + strlen(name) + 1;

	/* Prelinking moves the code but not the notes; this section tells by how much. */
	shift = elf_section_named(file->elf, ".stapsdt.base", &base) ? base.sh_addr - note.base : 0;
	if (!elf_file_offset(file, note.address + shift, &offset) || !offset)
		return;
	if (note.semaphore)
		elf_file_offset(file, note.semaphore + shift, &semaphore_offset);
	vec_push(probes,
		 { xstrdup(provider), xstrdup(name), note.address, note.base, note.semaphore,
		   xstrdup(arguments == end ? "" : arguments), offset, semaphore_offset });
	scope->address = note.address + shift;
	scope->file_offset = offset;
	usdt_parse_arguments(vec_last(probes)->argument_text, scope, &vec_last(probes)->arguments);
}

static int compare_names(const struct usdt_probe *a, const struct usdt_probe *b)
{
	return strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
}

static int compare_probes(const void *left, const void *right)
{
	const struct usdt_probe *a = left, *b = right;

	return compare_names(a, b) ?: COMPARE(a->address, b->address);
}

void usdt_find(const char *path, const struct usdt_pattern *pattern, usdt_vec *probes)
{
	__cleanup(elf_file_freep) struct elf_file *file =
		elf_file_open(open_regular(AT_FDCWD, path));
	struct usdt_scope scope = { file };
	struct elf_notes notes;

	if (!file || !elf_is_64_bit(file->elf))
		return;
	notes = elf_notes_begin(file->elf, ".note.stapsdt");
	while (elf_notes_next(&notes, "stapsdt", NT_STAPSDT))
		add_note(&scope, notes.body, notes.len, pattern, probes);
	elf_file_free(scope.debug);
	vec_sort(probes, compare_probes);
}

static int no_match(const usdt_vec *all, const char *label, const struct usdt_pattern *pattern,
		    struct error *err)
{
	__autofree char *typed = xasprintf("%s%s%s", pattern->provider ?: "",
					   pattern->provider ? ":" : "", pattern->name ?: "");
	__cleanup(string_vec_free) string_vec names = {};
	struct nearest nearest = { .word = typed };

	error_set(err, STATUS_USAGE, "no static probe %s%sin %s", typed, *typed ? " " : "", label);
	if (pattern->address)
		error_append(err, " at 0x%" PRIx64, pattern->address);
	vec_for_each(probe, all) {
		vec_push(&names, pattern->provider ?
					 xasprintf("%s:%s", probe->provider, probe->name) :
					 xstrdup(probe->name));
		nearest_offer(&nearest, *vec_last(&names));
	}
	if (nearest.best && nearest.distance)
		nearest_suggest(&nearest, "", err);
	else
		error_append(err, "; kscope usdt list -v shows those that it has");
	return -EINVAL;
}

int usdt_require(const char *path, const char *label, const struct usdt_pattern *pattern,
		 usdt_vec *probes, struct error *err)
{
	__cleanup(usdt_vec_free) usdt_vec all = {};

	usdt_find(path, pattern, probes);
	if (probes->len)
		return 0;
	usdt_find(path, &(struct usdt_pattern){}, &all);
	if (all.len)
		return no_match(&all, label, pattern, err);
	return error_usage(
		err,
		"%s has no static probes; they take a 64-bit ELF file that was built with <sys/sdt.h>",
		label);
}

void usdt_vec_free(usdt_vec *probes)
{
	vec_for_each(probe, probes) {
		usdt_arguments_free(&probe->arguments);
		free(probe->argument_text);
		free(probe->provider);
		free(probe->name);
	}
	vec_free(probes);
}

size_t usdt_count_places(const usdt_vec *probes, const struct usdt_probe *first)
{
	const struct usdt_probe *end = first;

	while (end <= vec_last(probes) && !compare_names(first, end))
		end++;
	return end - first;
}

/* A constant has the type of its literal, but can take any other that holds it. */
static bool can_have_size(const struct usdt_argument *argument, int size)
{
	s64 value = strtoll(argument->operand + 1, NULL, 10);
	int bits = 8 * abs(size) - (size < 0);

	if (argument->size == size || argument->operand[0] != '\\')
		return argument->size == size;
	if (value < 0)
		return size < 0 && argument->size < 0 && !(~value >> bits);
	return bits == 64 || !(value >> bits);
}

/* If the places do not agree on a size, it is one that holds them all. */
static int common_size(const struct usdt_probe *places, size_t count, size_t index)
{
	bool any_signed = false;

	for (size_t i = 0; i < count; i++) {
		int size = places[i].arguments.at[index].size;
		size_t agreed = 0;

		while (agreed < count && can_have_size(&places[agreed].arguments.at[index], size))
			agreed++;
		if (agreed == count)
			return size;
		any_signed |= size < 0;
	}
	return any_signed ? -8 : 8;
}

const char *usdt_common_field(const struct usdt_probe *places, size_t count, size_t index,
			      struct probe_field *field)
{
	for (size_t i = 0; i < count; i++) {
		const struct usdt_argument *first, *argument;

		if (index >= places[i].arguments.len)
			return "not every place of the probe has it";
		first = &places[0].arguments.at[index];
		argument = &places[i].arguments.at[index];
		if (argument->problem)
			return argument->problem;
		if (argument->floating != first->floating ||
		    (argument->floating && argument->size != first->size))
			return "only some places of the probe have this floating-point type";
	}
	field->floating = places[0].arguments.at[index].floating;
	field->size = common_size(places, count, index);
	return NULL;
}

char *usdt_fetch(const struct usdt_argument *argument, int size)
{
	if (abs(argument->size) == 8 || can_have_size(argument, size))
		return xstrdup(argument->operand);
	return xasprintf("%s:%c%d", argument->operand, argument->size < 0 ? 's' : 'u',
			 8 * abs(argument->size));
}
