/* SPDX-License-Identifier: GPL-2.0-only */
/* Types, small macros and allocation, for every file. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/types.h>
#include <unistd.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(ptr, type, member) ((type *)((char *)(ptr)-offsetof(type, member)))
#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define __printf(format_at, args_at) __attribute__((format(printf, format_at, args_at)))

/* -1, 0 or 1, for qsort(); a subtraction could overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define __cleanup(function) __attribute__((cleanup(function)))
#define __autofree __cleanup(free_pointer)
#define __autoclose __cleanup(close_fd)

/* Defines function##p(), for `__cleanup(function##p) type variable`. */
#define DEFINE_CLEANUP(type, function)                 \
	static inline void function##p(type *variable) \
	{                                              \
		if (*variable)                         \
			function(*variable);           \
	}

/* Hand over what a cleanup attribute would release. */
#define TAKE(pointer)                               \
	({                                          \
		typeof(pointer) taken_ = (pointer); \
		(pointer) = NULL;                   \
		taken_;                             \
	})
#define TAKE_FD(fd)                \
	({                         \
		int taken_ = (fd); \
		(fd) = -1;         \
		taken_;            \
	})

static inline void free_pointer(void *variable)
{
	free(*(void **)variable);
}

static inline void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

DEFINE_CLEANUP(FILE *, fclose)

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* What follows @prefix in @text, or NULL if @text does not start with it. */
static inline const char *skip_prefix(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

/* Every table is bounded, so memory runs out only with the machine. These then end kscope. */
#define __allocator __attribute__((returns_nonnull, warn_unused_result))
__allocator void *xcalloc(size_t count, size_t size);
__allocator void *xreallocarray(void *old, size_t count, size_t size);
__allocator char *xstrdup(const char *text);
__allocator char *xstrndup(const char *text, size_t len);
__allocator __printf(1, 2) char *xasprintf(const char *format, ...);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
