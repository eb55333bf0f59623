/* SPDX-License-Identifier: GPL-2.0-only */
/* How a recording keeps facts, and a replay brings them back. <kscope/machine.h> asks for them. */
#pragma once

#include <kscope/base.h>

/* Of all the answers that are held. */
#define FACTS_MAX_BYTES (128 << 20)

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
/* For a recording: @tell gets each answer that is given, a lasting one only once. */
void facts_watch(struct facts *facts, void (*tell)(void *arg, const struct answer *answer),
		 void *arg);

/* For a replay. */
void facts_go_offline(struct facts *facts);
/* False if there is no room. */
bool facts_put(struct facts *facts, const struct answer *answer);
/* Forgets those that do not last. */
void facts_expire(struct facts *facts);
