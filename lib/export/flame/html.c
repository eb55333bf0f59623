// SPDX-License-Identifier: GPL-2.0-only
/* One page that needs no other file. It holds its data as JSON, from which html.js builds it. */
#include "export/formats.h"
#include "export/flame/svg.h"

EMBED_TEXT(html_style, "lib/export/flame/html.css");
EMBED_TEXT(html_script, "lib/export/flame/html.js");

/* Only a < could end the script early, and JSON has one only inside a string. */
static void write_data(struct outfile *file, const char *id, const struct writer *json)
{
	writer_printf(&file->out, "<script type=\"application/json\" id=\"%s\">", id);
	for (size_t i = 0; i < json->len; i++) {
		if (json->buf[i] == '<')
			writer_string(&file->out, "\\u003c");
		else
			writer_char(&file->out, json->buf[i]);
		outfile_flush_if_full(file);
	}
	writer_string(&file->out, "</script>\n");
}

static bool is_idle(const struct profile *profile, u32 thread)
{
	const struct html_page *page = profile->spec.page;

	return page && page->idle_tids.len &&
	       bsearch(&profile->threads.at[thread].key.tid, page->idle_tids.at,
		       page->idle_tids.len, sizeof(pid_t), compare_pids);
}

static void write_flame_graph(const struct profile *profile, bool off_cpu, struct outfile *file)
{
	__cleanup(writer_free) struct writer picture = {};
	__cleanup(writer_free) struct writer json = {};
	__cleanup(outfile_freep) struct outfile *memory = outfile_for_text(&picture);
	struct profile half = *profile;
	const struct tally *tally;

	hash_init(&half.tallies, sizeof(struct tally_key), sizeof(struct tally));
	hash_for_each(tally, &profile->tallies) {
		const struct tally_key *key = hash_key(&profile->tallies, tally);

		if (key->off_cpu == off_cpu && !(off_cpu && is_idle(profile, key->thread)))
			*(struct tally *)hash_insert(&half.tallies, key) = *tally;
	}
	if (half.tallies.len) {
		flame_write(&half, memory);
		outfile_flush(memory);
		write_json_string(&json, picture.buf, picture.len);
		write_data(file, off_cpu ? "off-cpu-data" : "on-cpu-data", &json);
	}
	hash_free(&half.tallies);
}

void html_write(const struct profile *profile, struct outfile *file)
{
	writer_string(&file->out, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
				  "<meta name=\"viewport\" content=\"width=device-width\">\n"
				  "<link rel=\"icon\" href=\"data:,\">\n<title>");
	write_xml_raw(&file->out, profile->spec.title);
	writer_printf(&file->out,
		      "</title>\n<style>\n%s</style>\n"
		      "<body><noscript>This page needs JavaScript.</noscript>\n",
		      html_style);
	if (profile->spec.page && profile->spec.page->account.len)
		write_data(file, "account-data", &profile->spec.page->account);
	write_flame_graph(profile, false, file);
	write_flame_graph(profile, true, file);
	writer_printf(&file->out, "<script>\n%s</script>\n</body>\n</html>\n", html_script);
}
