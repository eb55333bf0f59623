// SPDX-License-Identifier: GPL-2.0-only
/* Demangles symbols, and tells what their suffixes mean. */
#include "symbol/symbol.h"

#include <libiberty/demangle.h>

char *demangle(const char *name)
{
	const char *version = strchr(name, '@');
	/* Go has @ in the paths of its packages; a version of a symbol has no slash or bracket. */
	bool versioned = version && version > name && !strchr(name, '/') && !strchr(name, '(');
	__autofree char *bare = versioned ? xstrndup(name, version - name) : xstrdup(name);

	/*
	 * Without parameters, which would fill a flame graph. Rust's older names are valid C++ too.
	 * cplus_demangle() would try both, but links in an xcalloc() of its own.
	 */
	return rust_demangle(bare, DMGL_NO_OPTS)	     ?:
		       cplus_demangle_v3(bare, DMGL_NO_OPTS) ?:
							       TAKE(bare);
}

char *symbol_label(const struct symbol *symbol)
{
	__autofree char *name = symbol->verbatim ? xstrdup(symbol->name) : demangle(symbol->name);

	return symbol->plt ? xasprintf("%s@plt", name) : TAKE(name);
}

const char *symbol_part_suffix(const char *name)
{
	const char *dot = strrchr(name, '.');

	if (!dot)
		return NULL;
	if (streq(dot, ".eh"))
		return dot;
	dot = strstr(name, ".cold") ?: strstr(name, ".__part.");
	return dot && (dot[1] == '_' || !dot[5] || dot[5] == '.') ? dot : NULL;
}

bool symbol_is_clone_suffix(const char *suffix)
{
	static const char *const kinds[] = { ".isra.", ".constprop.", ".part.",	      ".lto_priv.",
					     ".llvm.", ".__uniq.",    ".specialized." };

	for (size_t i = 0; suffix && i < ARRAY_SIZE(kinds); i++)
		if (skip_prefix(suffix, kinds[i]))
			return true;
	return false;
}
