/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What every file stands on: types, errors, the containers, and text. Every other header includes
 * it.
 *
 * A function that fails returns a negative errno, and describes the failure in a struct error.
 * Allocation never fails. A variable marked __cleanup(), __autofree or the like is released when it
 * goes out of scope, so a function may return early. Times are nanoseconds.
 */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

/* ==== Types, cleanup and allocation ==== */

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

/* ==== Errors ==== */
/*
 * The text gives the cause, then the remedy. Only main() prints it, so a caller is free to try
 * something else.
 */

enum {
	STATUS_FAILED = 1, /* the kernel refused or lacks something; output could not be written */
	STATUS_USAGE = 2,  /* the command line is wrong */
	STATUS_NOT_EXECUTABLE = 126,
	STATUS_NOT_FOUND = 127,
};

/* Starts as zeroes. `text` may have several lines, and no final newline. */
struct error {
	int status;
	char *text;
};

void error_clear(struct error *err);
#define __autoerror __cleanup(error_clear)

__printf(3, 4) void error_set(struct error *err, int status, const char *format, ...);

/* Both replace an earlier message, which their arguments may still refer to. */
#define error_usage(err, ...) (error_set(err, STATUS_USAGE, __VA_ARGS__), -EINVAL)
/* @code is a negative errno, and the result. */
#define error_system(err, code, ...)                        \
	({                                                  \
		int code_ = (code);                         \
		error_set(err, STATUS_FAILED, __VA_ARGS__); \
		code_ < 0 ? code_ : -EIO;                   \
	})

/* Puts "CONTEXT: " before the message. */
__printf(2, 3) void error_prefix(struct error *err, const char *format, ...);
__printf(2, 3) void error_append(struct error *err, const char *format, ...);
/* Adds two lines: @text, and a caret under @len bytes from @offset. */
void error_point_at(struct error *err, const char *text, size_t offset, size_t len);

/* ==== "Did you mean" ==== */
/* Offer every valid word in turn, then read `best`. */

/* Start with { .word = what_was_typed }. */
struct nearest {
	const char *word;
	const char *best; /* borrowed from the caller; NULL if nothing came close */
	size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);

/* Appends "; did you mean PREFIXBEST?" to the message, if anything came close. */
void nearest_suggest(const struct nearest *nearest, const char *prefix, struct error *err);

/* ==== Vectors ==== */
/* A growable array. All zeroes is an empty one; growing moves the elements. */

#define VEC(type)                \
	struct {                 \
		type *at;        \
		size_t len, cap; \
	}

#define vec_push(vec, ...)                                                                \
	do {                                                                              \
		typeof(vec) vec_ = (vec);                                                 \
		typeof(*vec_->at) element_ = __VA_ARGS__;                                 \
                                                                                          \
		if (vec_->len == vec_->cap) {                                             \
			vec_->cap = vec_->cap ? 2 * vec_->cap : 8;                        \
			vec_->at = xreallocarray(vec_->at, vec_->cap, sizeof(*vec_->at)); \
		}                                                                         \
		vec_->at[vec_->len++] = element_;                                         \
	} while (0)

#define vec_append(vec, elements, count)                                                  \
	do {                                                                              \
		typeof(vec) vec_ = (vec);                                                 \
		size_t count_ = (count);                                                  \
                                                                                          \
		if (vec_->len + count_ >= vec_->cap) {                                    \
			vec_->cap = 2 * (vec_->len + count_) + 8;                         \
			vec_->at = xreallocarray(vec_->at, vec_->cap, sizeof(*vec_->at)); \
		}                                                                         \
		memcpy(vec_->at + vec_->len, elements, count_ * sizeof(*vec_->at));       \
		vec_->len += count_;                                                      \
	} while (0)

#define vec_last(vec) (&(vec)->at[(vec)->len - 1])

/* Declares @element, a pointer to each element in turn. */
#define vec_for_each(element, vec)                                                                 \
	for (typeof(&*(vec)->at) element = (vec)->at; element && element < (vec)->at + (vec)->len; \
	     element++)

/* Removes the element that @element points to, by moving the last one there. */
#define vec_swap_remove(vec, element) ((void)(*(element) = (vec)->at[--(vec)->len]))

#define vec_sort(vec, compare)                                                     \
	do {                                                                       \
		if ((vec)->len)                                                    \
			qsort((vec)->at, (vec)->len, sizeof(*(vec)->at), compare); \
	} while (0)

/* Removes the elements for which @condition is false. It sees each through @element, a pointer. */
#define vec_keep_if(element, vec, condition)                     \
	do {                                                     \
		size_t kept_ = 0;                                \
                                                                 \
		vec_for_each(element, vec)                       \
			if (condition)                           \
				(vec)->at[kept_++] = *(element); \
		(vec)->len = kept_;                              \
	} while (0)

/* A binary search: for how many leading elements @condition holds. It must hold for no later one. */
#define vec_count_while(element, vec, condition)                           \
	({                                                                 \
		size_t low_ = 0;                                           \
                                                                           \
		for (size_t high_ = (vec)->len; low_ < high_;) {           \
			size_t middle_ = (low_ + high_) / 2;               \
			typeof(&*(vec)->at) element = &(vec)->at[middle_]; \
                                                                           \
			if (condition)                                     \
				low_ = middle_ + 1;                        \
			else                                               \
				high_ = middle_;                           \
		}                                                          \
		low_;                                                      \
	})

#define vec_free(vec)                        \
	do {                                 \
		free(TAKE((vec)->at));       \
		(vec)->len = (vec)->cap = 0; \
	} while (0)

/* For a local vector whose elements own nothing: `at` is its first member. */
#define __autovec __autofree

typedef VEC(char *) string_vec;
typedef VEC(const char *) word_vec;

static inline void string_vec_free(string_vec *strings)
{
	vec_for_each(string, strings)
		free(*string);
	vec_free(strings);
}

/* ==== Hash tables ==== */
/*
 * A hash table of fixed-size keys and values, both stored inline and 8-byte aligned. Keys are
 * compared as bytes, padding included. Inserting or removing may move every value.
 */

struct hash {
	size_t len;
	size_t key_size, value_offset, entry_size;
	size_t nr_slots;
	u32 *tags; /* each slot's hash; 0 if it is free */
	char *entries;
};

/* With a @value_size of 0 the table is a set. */
void hash_init(struct hash *hash, size_t key_size, size_t value_size);
void hash_free(struct hash *hash);
void hash_clear(struct hash *hash);

/* The value of @key, or NULL. */
void *hash_find(const struct hash *hash, const void *key);
/* The value of @key, which is zeroed if the key is new. */
void *hash_insert(struct hash *hash, const void *key);
/* Whether @key was there. */
bool hash_remove(struct hash *hash, const void *key);

/* The value after @value in no particular order, the first one for NULL, or NULL at the end. */
void *hash_next(const struct hash *hash, const void *value);

static inline const void *hash_key(const struct hash *hash, const void *value)
{
	return (const char *)value - hash->value_offset;
}

/* @value is a pointer that the caller declares. The table must not change meanwhile. */
#define hash_for_each(value, hash) \
	for ((value) = hash_next(hash, NULL); (value); (value) = hash_next(hash, value))

/* ==== Writers ==== */
/*
 * The buffered writer. All zeroes is a string builder; with a spool it is an output stream. Bytes
 * leave only in the flush calls, so a caller may patch what it wrote, or take it back by lowering
 * `len`, and a line is never torn.
 */

struct writer {
	char *buf;
	size_t len, cap;
	struct spool *spool;
	int fd;
	bool flushed; /* some bytes have gone to the spool */
};

#define WRITER_BATCH_BYTES (128 * 1024)

void writer_free(struct writer *writer);
void writer_grow(struct writer *writer, size_t room);

/* Room for @size bytes. Fill it, then pass the end of what was filled to writer_commit(). */
static inline char *writer_reserve(struct writer *writer, size_t size)
{
	if (unlikely(writer->cap - writer->len <= size))
		writer_grow(writer, size);
	return writer->buf + writer->len;
}

static inline void writer_commit(struct writer *writer, const char *end)
{
	writer->len = end - writer->buf;
}

static inline void writer_bytes(struct writer *writer, const void *bytes, size_t size)
{
	memcpy(writer_reserve(writer, size), bytes, size);
	writer->len += size;
}

static inline void writer_string(struct writer *writer, const char *text)
{
	writer_bytes(writer, text, strlen(text));
}

static inline void writer_char(struct writer *writer, char c)
{
	*writer_reserve(writer, 1) = c;
	writer->len++;
}

void writer_repeat(struct writer *writer, char c, size_t count);
void writer_u64(struct writer *writer, u64 value);
void writer_s64(struct writer *writer, s64 value);
__printf(2, 3) void writer_printf(struct writer *writer, const char *format, ...);
__printf(2, 0) void writer_vprintf(struct writer *writer, const char *format, va_list args);

/* The buffered bytes as a C string, valid until the next write. */
const char *writer_text(struct writer *writer);

/* Passes the buffered bytes to the spool, if there is one. */
void writer_flush(struct writer *writer);
/* Likewise, and waits until they are written. Call it before another process writes to `fd`. */
void writer_sync(struct writer *writer);

/* For the end of each line on a hot path. */
static inline void writer_flush_if_full(struct writer *writer)
{
	if (unlikely(writer->len >= WRITER_BATCH_BYTES))
		writer_flush(writer);
}

/* ==== Untrusted text ==== */
/* Names, paths and fields that a traced program chose reach a writer only through these. */

/* For a terminal: control characters (C1 too) and invalid UTF-8 become \n, \t, \r or \xNN. */
void write_escaped(struct writer *writer, const char *text, size_t len);

/* A quoted JSON string; invalid UTF-8 becomes U+FFFD. */
void write_json_string(struct writer *writer, const char *text, size_t len);

/* In quotes, if a shell would not otherwise read it back as one word. */
void write_shell_word(struct writer *out, const char *word);

/* Terminal columns that escaped text takes; wide characters count twice in a UTF-8 locale. */
size_t text_columns(const char *text, size_t len);

/* ==== Time ==== */
/* The clocks are this machine's. For the time of a run, which may be a file's, see prof_dev_now(). */

#define NSEC_PER_USEC UINT64_C(1000)
#define NSEC_PER_MSEC UINT64_C(1000000)
#define NSEC_PER_SEC UINT64_C(1000000000)

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

static inline u64 monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec to_timespec(u64 ns)
{
	return (struct timespec){ ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };
}

#define WALL_TIME_LEN (sizeof("YYYY-MM-DD HH:MM:SS.uuuuuu") - 1)

/* CLOCK_REALTIME @ns as local time: "YYYY-MM-DD HH:MM:SS.uuuuuu". 0 is unknown, and gives dashes. */
void write_wall_time(struct writer *writer, u64 ns);
/* As "12.345", without the unit. */
void write_microseconds(struct writer *writer, u64 ns);

/*
 * Whether a query, a script or a download has to give up, some time after a second Ctrl-C. The
 * signals are blocked, so long work asks this ten times a second. Any thread may.
 */
bool work_is_abandoned(void);

/* ==== Numbers ==== */
/* Each parser takes the whole of @text, or fails. A put_*() returns the end of what it wrote. */

/* Decimal, 0x hex or 0 octal, within [@min, @max]. */
int parse_integer(const char *text, s64 min, s64 max, s64 *value, struct error *err);

/* A decimal number, maybe with a fraction, then ns, us, ms, s, m or h; @unit_ns if it has none. */
int parse_time(const char *text, u64 unit_ns, u64 *ns, struct error *err);

#define DIGITS_MAX 20

static inline unsigned int decimal_width(u64 value)
{
	unsigned int width = 1;

	for (; value >= 10000; value /= 10000)
		width += 4;
	return width + (value >= 10) + (value >= 100) + (value >= 1000);
}

/* The last @width digits of @value, with leading zeroes. */
static inline char *put_digits(char *at, u64 value, unsigned int width)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	unsigned int left = width;

	for (; left >= 2; left -= 2, value /= 100)
		memcpy(at + left - 2, pairs + 2 * (value % 100), 2);
	if (left)
		*at = '0' + value % 10;
	return at + width;
}

static inline char *put_decimal(char *at, u64 value)
{
	return put_digits(at, value, decimal_width(value));
}

static inline char *put_hex(char *at, u64 value)
{
	unsigned int width = (67 - __builtin_clzll(value | 1)) / 4;

	for (unsigned int left = width; left; value >>= 4)
		at[--left] = "0123456789abcdef"[value & 15];
	return at + width;
}
