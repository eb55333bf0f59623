/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Decides how much of a file's print format libtraceevent may see.
 *
 * Its parser recurses without limit, divides, and follows null pointers on text that no kernel
 * writes, and its printer hands conversions to printf(). So it gets only what a small grammar
 * accepts: the part of C that print formats use, within fixed limits.
 */
#pragma once

#include "event/declared.h"

/*
 * @text follows "print fmt:". Writes a print format that is safe, and returns whether that is all
 * of @text. If not, it has the leading arguments, for their names of values, and prints nothing.
 */
bool print_format_vet(const char *text, const declared_fields *fields, struct writer *out);
