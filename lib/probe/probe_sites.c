// SPDX-License-Identifier: GPL-2.0-only
#include "probe/probe_sites.h"

#include <inttypes.h>

void probe_sites_free(struct probe_sites *sites)
{
	vec_for_each(field, &sites->fields)
		free(field->name);
	vec_free(&sites->fields);
	vec_for_each(site, &sites->sites)
		string_vec_free(&site->operands);
	vec_free(&sites->sites);
	vec_for_each(fd, &sites->other_fds)
		close_fd(fd);
	vec_free(&sites->other_fds);
	string_vec_free(&sites->omissions);
}

struct probe_site *probe_sites_at(struct probe_sites *sites, unsigned int file, u64 file_offset)
{
	vec_for_each(site, &sites->sites)
		if (site->file == file && site->file_offset == file_offset)
			return site;
	vec_push(&sites->sites, { file_offset, .file = file });
	return vec_last(&sites->sites);
}

bool probe_sites_suit_tracefs(const struct probe_sites *sites)
{
	vec_for_each(site, &sites->sites)
		vec_for_each(operand, &site->operands)
			if (!fetch_suits_tracefs(*operand))
				return false;
	return true;
}

void probe_site_write_place(const struct probe_site *site, const char *path, struct writer *out)
{
	writer_printf(out, "%s:0x%" PRIx64, path, site->file_offset);
	if (site->semaphore_offset)
		writer_printf(out, "(0x%" PRIx64 ")", site->semaphore_offset);
}

static void write_type(const struct probe_field *field, struct writer *out)
{
	writer_printf(out, "%c%d", field->size < 0 ? 's' : 'u', 8 * abs(field->size));
}

void probe_field_write_fetch(const struct probe_field *field, const char *operand,
			     struct writer *out)
{
	/* Then only the relay reads the fields, and this definition is for counting. */
	if (!fetch_suits_tracefs(operand))
		operand = "\\0";
	if (field->size == PROBE_STRING) {
		writer_printf(out, " %s=+0(%s):string", field->name, operand);
		return;
	}
	writer_printf(out, " %s%s=%s:", field->name, field->floating ? "_bits" : "", operand);
	write_type(field, out);
}

static const char *conversion(const struct probe_field *field)
{
	switch (field->size) {
	case PROBE_STRING:
		return "\\\"%s\\\"";
	case -1:
		return "%hhd";
	case -2:
		return "%hd";
	case -4:
		return "%d";
	case -8:
		return "%lld";
	default:
		return field->size == 8 ? "%llu" : "%u";
	}
}

void probe_sites_write_format(const struct probe_sites *sites, unsigned int offset,
			      const char *format, const char *arguments, struct writer *out)
{
	typeof(sites->fields) shown = { sites->fields.at, sites->fields.len - sites->nr_hidden };

	/* The kernel packs them, with no padding. */
	vec_for_each(field, &shown) {
		int size = abs(field->size) ?: (int)sizeof(u32);

		writer_string(out, "\tfield:");
		if (field->size == PROBE_STRING)
			writer_string(out, "__data_loc char[]");
		else if (field->floating)
			writer_string(out, field->size == sizeof(float) ? "float" : "double");
		else
			write_type(field, out);
		writer_printf(out, " %s;\toffset:%u;\tsize:%d;\tsigned:%d;\n", field->name, offset,
			      size, field->size <= 0);
		offset += size;
	}
	writer_printf(out, "\nprint fmt: \"%s", format);
	vec_for_each(field, &shown)
		writer_printf(out, " %s=%s", field->name, conversion(field));
	writer_printf(out, "\", %s", arguments);
	vec_for_each(field, &shown)
		writer_printf(out, field->size == PROBE_STRING ? ", __get_str(%s)" : ", REC->%s",
			      field->name);
	writer_char(out, '\n');
}
