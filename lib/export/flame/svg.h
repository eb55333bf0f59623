/* SPDX-License-Identifier: GPL-2.0-only */
/* What the pictures share. */
#pragma once

#include <kscope/base.h>

/* Defines @name as a string with the contents of the file at @path, from the top of the tree. */
#define EMBED_TEXT(name, path)                                                     \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n" \
		".popsection");                                                    \
	extern const char name[] __attribute__((visibility("hidden")))

/* Character data, from @text that write_escaped() or write_json_string() has made. */
void write_xml(struct writer *out, const char *text);
/* The same from any bytes. */
void write_xml_raw(struct writer *out, const char *text);
/* Opens the document, with @attributes on its root. The caller closes it. */
void svg_begin(struct writer *out, const char *attributes, const char *title, const char *style);
