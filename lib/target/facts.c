// SPDX-License-Identifier: GPL-2.0-only
#include "target/facts.h"

#include <kscope/machine.h>

struct question {
	char name[FACT_NAME_BYTES];
	u64 id;
};

struct held {
	char *bytes; /* NULL for no answer */
	size_t len;
	bool told;
};

#define COST_BYTES(len) ((len) + 2 * (sizeof(struct question) + sizeof(struct held)))

struct facts {
	struct hash passing, lasting;
	size_t held_bytes;
	bool offline;
	struct writer scratch;
	void (*tell)(void *arg, const struct answer *answer);
	void *arg;
};

struct facts *facts_new(void)
{
	struct facts *facts = NEW(struct facts);

	hash_init(&facts->passing, sizeof(struct question), sizeof(struct held));
	hash_init(&facts->lasting, sizeof(struct question), sizeof(struct held));
	return facts;
}

static void release(struct facts *facts, struct held *held)
{
	facts->held_bytes -= COST_BYTES(held->len);
	free(held->bytes);
}

static void forget(struct facts *facts, struct hash *table)
{
	struct held *held;

	hash_for_each(held, table)
		release(facts, held);
	hash_free(table);
	hash_init(table, sizeof(struct question), sizeof(struct held));
}

void facts_expire(struct facts *facts)
{
	if (facts->passing.len)
		forget(facts, &facts->passing);
}

void facts_free(struct facts *facts)
{
	forget(facts, &facts->passing);
	forget(facts, &facts->lasting);
	hash_free(&facts->passing);
	hash_free(&facts->lasting);
	writer_free(&facts->scratch);
	free(facts);
}

static struct question question_of(const struct answer *answer)
{
	struct question question = { .id = answer->id };

	memcpy(question.name, answer->name, strnlen(answer->name, FACT_NAME_BYTES));
	return question;
}

static struct held *find(struct facts *facts, const struct answer *answer)
{
	struct question question = question_of(answer);

	return hash_find(answer->lasting ? &facts->lasting : &facts->passing, &question);
}

bool facts_put(struct facts *facts, const struct answer *answer)
{
	struct question question = question_of(answer);
	struct held *held = find(facts, answer);

	if (facts->held_bytes + COST_BYTES(answer->len) > FACTS_MAX_BYTES)
		return false;
	if (held)
		release(facts, held);
	held = hash_insert(answer->lasting ? &facts->lasting : &facts->passing, &question);
	*held = (struct held){ .len = answer->len, .told = !facts->offline };
	if (answer->bytes)
		held->bytes = memcpy(xcalloc(answer->len + 1, 1), answer->bytes, answer->len);
	facts->held_bytes += COST_BYTES(answer->len);
	return true;
}

static void read_live(struct facts *facts, const struct fact *fact, void *arg,
		      struct answer *answer)
{
	struct writer *out = &facts->scratch;

	out->len = 0;
	if (fact->number)
		writer_bytes(out, &(s64){ fact->number(answer->id) }, sizeof(s64));
	else if (!fact->bytes(arg, answer->id, out))
		return;
	answer->bytes = writer_text(out);
	answer->len = out->len;
}

static struct answer ask(struct facts *facts, const struct fact *fact, void *arg, u64 id)
{
	struct answer answer = { fact->name, id, fact->lasting };
	struct held *held = facts->offline || facts->tell ? find(facts, &answer) : NULL;

	if (held) {
		answer.bytes = held->bytes;
		answer.len = held->len;
		if (facts->tell && !held->told)
			facts->tell(facts->arg, &answer);
		held->told |= facts->tell != NULL;
	} else if (!facts->offline) {
		read_live(facts, fact, arg, &answer);
		if (facts->tell && fact->lasting)
			facts_put(facts, &answer);
		if (facts->tell && answer.len <= FACT_MAX_BYTES)
			facts->tell(facts->arg, &answer);
	}
	return answer;
}

s64 facts_number(struct facts *facts, const struct fact *fact, u64 id)
{
	struct answer answer = ask(facts, fact, NULL, id);
	s64 number = fact->unknown;

	if (answer.bytes && answer.len == sizeof(number))
		memcpy(&number, answer.bytes, sizeof(number));
	return number;
}

const char *facts_bytes(struct facts *facts, const struct fact *fact, void *arg, u64 id,
			size_t *len)
{
	struct answer answer = ask(facts, fact, arg, id);

	if (len)
		*len = answer.len;
	return answer.bytes;
}

/* FNV-1a. Recordings hold the results, so it never changes. */
u64 fact_id_of(const void *bytes, size_t len)
{
	u64 id = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < len; i++)
		id = (id ^ ((const u8 *)bytes)[i]) * UINT64_C(0x100000001b3);
	return id ?: 1;
}

bool facts_struct(struct facts *facts, const struct fact *fact, void *arg, u64 id, void *answer,
		  size_t size)
{
	struct answer given = ask(facts, fact, arg, id);

	if (given.bytes && given.len == size)
		memcpy(answer, given.bytes, size);
	return given.bytes && given.len == size;
}

void facts_save(struct facts *facts, const char *name, u64 id, const void *bytes, size_t len)
{
	if (facts->tell && len <= FACT_MAX_BYTES)
		facts->tell(facts->arg, &(struct answer){
						.name = name,
						.id = id,
						.lasting = true,
						.bytes = bytes ?: "",
						.len = len,
					});
}

const char *facts_saved(struct facts *facts, const char *name, u64 id, size_t *len)
{
	return facts->offline ? facts_bytes(facts, &(struct fact){ name, true }, NULL, id, len) :
				NULL;
}

void facts_watch(struct facts *facts, void (*tell)(void *arg, const struct answer *answer),
		 void *arg)
{
	facts->tell = tell;
	facts->arg = arg;
}

void facts_go_offline(struct facts *facts)
{
	facts->offline = true;
}
