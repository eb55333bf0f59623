/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Libraries that are loaded when they are used, so that no other run pays for their start-up.
 *
 *	#define ZIP_SYMBOLS(X) X(zip_open) X(zip_close)
 *	DEFINE_LIBRARY(zip_api, ZIP_SYMBOLS, "libzip.so.4", "libzip4")
 *
 * defines struct zip_api, with a typed pointer for each function or variable, and zip_api_load().
 */
#pragma once

#include "base/error.h"

/* Fills @pointers, in order. @package is the Debian package that an error suggests. Never unloaded. */
int library_load(const char *file, const char *package, const char *const *symbols, void *pointers,
		 struct error *err);

#define LIBRARY_POINTER(symbol) typeof(symbol) *symbol;
#define LIBRARY_NAME(symbol) #symbol,

#define DEFINE_LIBRARY(tag, SYMBOLS, file, package)                                  \
	struct tag {                                                                 \
		SYMBOLS(LIBRARY_POINTER)                                             \
	};                                                                           \
	static inline int tag##_load(struct tag *api, struct error *err)             \
	{                                                                            \
		static const char *const symbols[] = { SYMBOLS(LIBRARY_NAME) NULL }; \
		return library_load(file, package, symbols, api, err);               \
	}
