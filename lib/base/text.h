/* SPDX-License-Identifier: GPL-2.0-only */
/* Escapes untrusted text, such as the names that traced programs choose. */
#pragma once

#include "base/writer.h"

/* For a terminal: control characters (C1 too) and invalid UTF-8 become \n, \t, \r or \xNN. */
void write_escaped(struct writer *writer, const char *text, size_t len);

/* A quoted JSON string; invalid UTF-8 becomes U+FFFD. */
void write_json_string(struct writer *writer, const char *text, size_t len);

/* In quotes, if a shell would not otherwise read it back as one word. */
void write_shell_word(struct writer *out, const char *word);

/* Terminal columns that escaped text takes; wide characters count twice in a UTF-8 locale. */
size_t text_columns(const char *text, size_t len);
