/* SPDX-License-Identifier: GPL-2.0-only */
/* The result of a look-up by address, and the conventions of symbol names. */
#pragma once

#include <kscope/base.h>

struct symbol {
	const char *name; /* as its source spells it; valid until that is asked again */
	u64 start;
	bool verbatim; /* not mangled or versioned, whatever it looks like */
	bool doubtful; /* other code has had this address too */
	bool unsized;  /* it may be a label inside a function */
	bool plt;      /* it is not `name` itself, but a stub that jumps there */
};

/* @name without a symbol version, demangled if it is C++ or Rust. The caller frees it. */
char *demangle(const char *name);
/* Likewise, with "@plt" where that applies. */
char *symbol_label(const struct symbol *symbol);

/* Whether @symbol is @name, with or without a version. */
static inline bool symbol_is_named(const char *symbol, const char *name)
{
	const char *rest = skip_prefix(symbol, name);

	return rest && (!*rest || *rest == '@');
}

/* As C++ and Rust spell their names. */
static inline bool symbol_is_mangled(const char *name)
{
	return skip_prefix(name, "_Z") || skip_prefix(name, "_R");
}

/* Arm and RISC-V mark code and data with $x, $t, $d and so on; an assembler may keep .L labels. */
static inline bool symbol_is_marker(const char *name)
{
	return !*name || *name == '$' || skip_prefix(name, ".L");
}

/* The suffix, such as .cold, of a part that is split from a function and jumped to; or NULL. */
const char *symbol_part_suffix(const char *name);
/* Whether @suffix, which may be NULL, marks a compiler's copy of a function, as .isra.0 does. */
bool symbol_is_clone_suffix(const char *suffix);
