// SPDX-License-Identifier: GPL-2.0-only
/* Spells names for people. */
#include "stack/symbol.h"

#include <libiberty/demangle.h>

char *demangle(const char *name)
{
	const char *version = strchr(name, '@');
	/* Go has @ in the paths of its packages; a version of a symbol has no slash or bracket. */
	bool versioned = version && version > name && !strchr(name, '/') && !strchr(name, '(');
	__autofree char *bare = versioned ? xstrndup(name, version - name) : xstrdup(name);

	/* Without parameters, as perf prints them: they would fill a flame graph. */
	return cplus_demangle(bare, DMGL_AUTO) ?: TAKE(bare);
}

char *symbol_label(const struct symbol *symbol)
{
	__autofree char *name = demangle(symbol->name);

	return symbol->plt ? xasprintf("%s@plt", name) : TAKE(name);
}
