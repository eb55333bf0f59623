/* SPDX-License-Identifier: GPL-2.0-only */
/* What every source of names answers with. */
#pragma once

#include "base/util.h"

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
