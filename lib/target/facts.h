/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a run asks about the machine, beyond its samples: a thread's state, a setting, a name.
 *
 * Live, a question is answered by its own reader, and a recording keeps the answer. In a replay no
 * reader is ever called: the answer is the recorded one, or there is none. So whatever goes through
 * here is the same in both, and never describes the wrong machine.
 */
#pragma once

#include "base/writer.h"

#define FACT_NAME_BYTES 24
#define FACT_MAX_BYTES (120 * 1024)
/* Of all the answers that are held. */
#define FACTS_MAX_BYTES (128 << 20)

struct fact {
	const char *name; /* recordings hold it, so it never changes */
	/* It holds for the whole run. Else it is known only for the sample or tick that asked. */
	bool lasting;

	/* For facts_number(). */
	s64 (*number)(u64 id);
	s64 unknown;
	/* Or for facts_bytes(): appends the answer, or returns false if there is none. */
	bool (*bytes)(void *arg, u64 id, struct writer *answer);
};

struct answer {
	const char *name;
	u64 id;
	bool lasting;
	const char *bytes; /* NULL for none */
	size_t len;
};

struct facts;

struct facts *facts_new(void);
void facts_free(struct facts *facts);

s64 facts_number(struct facts *facts, const struct fact *fact, u64 id);
/* NULL if there is none. A NUL follows it, and it lasts until the next call here. @len may be NULL. */
const char *facts_bytes(struct facts *facts, const struct fact *fact, void *arg, u64 id,
			size_t *len);

/* An id for a question that a text or a few numbers make up. It is never 0. */
u64 fact_id_of(const void *bytes, size_t len);

static inline u64 fact_id(const char *text)
{
	return fact_id_of(text, strlen(text));
}

/* Like facts_bytes(), for an answer of @size bytes. Without one, @answer stays as it is. */
bool facts_struct(struct facts *facts, const struct fact *fact, void *arg, u64 id, void *answer,
		  size_t size);

/* Live: puts what a profiler has found out into the recording, if one is being made. */
void facts_save(struct facts *facts, const char *name, u64 id, const void *bytes, size_t len);
/* In a replay: what was saved so far under that name and id, or NULL. As for facts_bytes(). */
const char *facts_saved(struct facts *facts, const char *name, u64 id, size_t *len);

/* For a recording: @tell gets each answer that is given, a lasting one only once. */
void facts_watch(struct facts *facts, void (*tell)(void *arg, const struct answer *answer),
		 void *arg);

/* For a replay. */
void facts_go_offline(struct facts *facts);
/* False if there is no room. */
bool facts_put(struct facts *facts, const struct answer *answer);
/* Forgets those that do not last. */
void facts_expire(struct facts *facts);
