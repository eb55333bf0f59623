/* SPDX-License-Identifier: GPL-2.0-only */
/* A growable array. All zeroes is an empty one; growing moves the elements. */
#pragma once

#include "base/util.h"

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
