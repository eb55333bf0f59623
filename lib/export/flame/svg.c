// SPDX-License-Identifier: GPL-2.0-only
#include "export/flame/svg.h"

#include <kscope/report.h>

void write_xml(struct writer *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '<') {
			writer_string(out, "&lt;");
		} else if (*text == '>') {
			writer_string(out, "&gt;");
		} else if (*text == '&') {
			writer_string(out, "&amp;");
		} else if (*text == '\xef' && text[1] == '\xbf' && (u8)text[2] >= 0xbe) {
			/* U+FFFE and U+FFFF are good UTF-8, but XML forbids them. */
			writer_string(out, "\xef\xbf\xbd");
			text += 2;
		} else {
			writer_char(out, *text);
		}
	}
}

void write_xml_raw(struct writer *out, const char *text)
{
	__cleanup(writer_free) struct writer escaped = {};

	write_escaped(&escaped, text, strlen(text));
	write_xml(out, writer_text(&escaped));
}

void write_grouped(struct writer *out, u64 value)
{
	char digits[DIGITS_MAX];
	size_t len = put_decimal(digits, value) - digits;

	for (size_t i = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			writer_char(out, ',');
		writer_char(out, digits[i]);
	}
}

void write_duration(struct writer *out, double ns)
{
	static const char *const units[] = { "ns", "µs", "ms", "s" };
	size_t unit = 0;

	for (; ns >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		ns /= 1000;
	writer_printf(out, ns < 999.5 ? "%.3g %s" : "%.0f %s", ns, units[unit]);
}

void svg_begin(struct writer *out, const char *attributes, const char *title, const char *style)
{
	writer_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" %s>\n<title>",
		      attributes);
	write_xml_raw(out, title);
	writer_printf(out,
		      "</title>\n<style><![CDATA[\n%s]]></style>\n"
		      "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		      style);
}
