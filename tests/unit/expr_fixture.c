// SPDX-License-Identifier: GPL-2.0-only
/* A made-up event with every kind of field, and seeded generators of hits and expressions. */
#include "expr_fixture.h"

#include "symbol/kallsyms.h"
#include "target/comms.h"

#define AT(member) #member, .offset = offsetof(struct fixture_record, member)
#define MEMBER(member) (((struct fixture_record *)0)->member)
#define INTEGER(member, sign)                                         \
	{                                                             \
		AT(member), sizeof(MEMBER(member)), .is_signed = sign \
	}
#define ARRAY(member, ...)                                                       \
	{                                                                        \
		AT(member), sizeof(*MEMBER(member)), ARRAY_SIZE(MEMBER(member)), \
			.source = EXPR_ARRAY, __VA_ARGS__                        \
	}

static const struct expr_var fields[] = {
	INTEGER(common_type, false),
	INTEGER(common_flags, false),
	INTEGER(tiny, true),
	INTEGER(common_pid, true),
	ARRAY(name, .is_signed = true, .is_text = true),
	INTEGER(big, true),
	INTEGER(ubig, false),
	INTEGER(pid, true),
	INTEGER(flags, false),
	INTEGER(delta, true),
	INTEGER(port, false),
	ARRAY(addr),
	ARRAY(args),
	ARRAY(table, .is_signed = true),
	{ AT(path), 1, .source = EXPR_DATA_LOC, .is_text = true },
	{ AT(label), 1, .source = EXPR_REL_LOC, .is_text = true },
	{ AT(values), 4, .source = EXPR_DATA_LOC },
	ARRAY(tag, .is_text = true),
	INTEGER(odd, true),
};

void fixture_set_strings(struct fixture *fixture, const char *path, const char *label)
{
	struct fixture_record *record = &fixture->record;
	const u32 values[] = { 10, 20, record->flags };
	u32 at = offsetof(struct fixture_record, data);

	memcpy((char *)record + at, values, sizeof(values));
	record->values = sizeof(values) << 16 | at;
	at += sizeof(values);
	memcpy((char *)record + at, path, strlen(path) + 1);
	record->path = (strlen(path) + 1) << 16 | at;
	at += strlen(path) + 1;
	memcpy((char *)record + at, label, strlen(label) + 1);
	record->label = (strlen(label) + 1) << 16 | (at - offsetof(struct fixture_record, values));
	fixture->input.record_size = at + strlen(label) + 1;
}

int fixture_setup(void **state)
{
	struct fixture *fixture = *state = NEW(struct fixture);

	fixture->env =
		(struct expr_env){ &fixture->out, &fixture->shell, comms_new(), kallsyms_new() };
	fixture->scope.env = &fixture->env;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		expr_scope_add(&fixture->scope, &fields[i]);
	expr_scope_add_task(&fixture->scope);
	fixture->record = (struct fixture_record){
		.common_type = 7,
		.tiny = -3,
		.common_pid = 41,
		.name = "bash",
		.big = INT64_MIN,
		.ubig = UINT64_MAX,
		.pid = -5,
		.flags = 6,
		.delta = -300,
		.port = 0x409c,
		.addr = { 127, 0, 0, 1 },
		.args = { 10, 11, 12, 13, 14, 15 },
		.table = { 1, -2 },
		.tag = { 'f', 'u', 'l', 'l', '!' },
		.odd = 0x41414141,
	};
	fixture->input = (struct expr_input){ &fixture->record, .cpu = 3, .pid = 40, .tid = 41 };
	fixture_set_strings(fixture, "/usr/bin/ls", "rel");
	comms_set(fixture->env.comms, 40, "leader");
	comms_set(fixture->env.comms, 41, FIXTURE_COMM);
	fixture->seed = strtoull(getenv("KSCOPE_SEED") ?: "1", NULL, 0);
	return 0;
}

int fixture_teardown(void **state)
{
	struct fixture *fixture = *state;

	expr_scope_free(&fixture->scope);
	comms_free(fixture->env.comms);
	kallsyms_free(fixture->env.kallsyms);
	writer_free(&fixture->out);
	free(fixture);
	return 0;
}

struct expr *fixture_compile(struct fixture *fixture, const char *text)
{
	__autoerror struct error err = {};
	struct expr *expr = NULL;

	if (expr_compile(&fixture->scope, text, &expr, &err) < 0)
		fail_msg("%s", err.text);
	return expr;
}

u64 generate_integer(u64 *seed)
{
	static const unsigned int edges[] = { 6, 7, 8, 15, 16, 31, 32, 63 };
	u64 edge = UINT64_C(1) << edges[random_below(seed, ARRAY_SIZE(edges))];

	switch (random_below(seed, 6)) {
	case 0:
		return random_next(seed);
	case 1:
		return edge - 1 + random_below(seed, 3);
	case 2:
		return -edge - 1 + random_below(seed, 3);
	case 3:
		return -random_below(seed, 4);
	default:
		return random_below(seed, 7);
	}
}

void generate_word(u64 *seed, struct writer *out, size_t max_len)
{
	static const char letters[] = "aaaaabbbb1^[*\xe9";
	size_t len =
		random_below(seed, 4) ? random_below(seed, 4) : random_below(seed, max_len + 1);

	for (len = MIN(len, max_len); len; len--)
		writer_char(out, letters[random_below(seed, sizeof(letters) - 1)]);
}

void generate_pattern(u64 *seed, struct writer *out)
{
	for (u64 left = random_below(seed, 5); left; left--)
		writer_string(out,
			      random_below(seed, 3) ?
				      PICK(seed, "a", "b", "*", "*", "ab") :
				      PICK(seed, "?", "[ab]", "[!a]", "[^a]", "[a-z]", "[]a]", "[",
					   "[a-", "!", "1", "\xe9", "[b-\xf0]", "\\", "\\*"));
}

/* The bytes after the NUL are left as they were. */
static void randomize_array(u64 *seed, char *array, size_t size)
{
	__cleanup(writer_free) struct writer word = {};

	generate_word(seed, &word, size);
	memcpy(array, writer_text(&word), MIN(word.len + 1, size));
}

void fixture_randomize(struct fixture *fixture)
{
	__cleanup(writer_free) struct writer path = {}, label = {};
	char *record = (char *)&fixture->record;
	u64 *seed = &fixture->seed;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const struct expr_var *field = &fields[i];

		for (u32 j = 0; j < MAX(field->count, 1); j++) {
			u64 value = generate_integer(seed);

			memcpy(record + field->offset + j * field->size, &value, field->size);
		}
		if (field->is_text && field->count)
			randomize_array(seed, record + field->offset, field->count);
	}
	generate_word(seed, &path, 400);
	generate_word(seed, &label, 20);
	fixture_set_strings(fixture, writer_text(&path), writer_text(&label));
}

static void generate_quoted_pattern(u64 *seed, struct writer *out)
{
	__cleanup(writer_free) struct writer pattern = {};

	generate_pattern(seed, &pattern);
	writer_char(out, '"');
	for (const char *at = writer_text(&pattern); *at; at++)
		writer_repeat(out, *at, *at == '\\' ? 2 : 1);
	writer_char(out, '"');
}

/* In @shape, N stands for a number, T for text, W for a word and P for a pattern. */
static void expand(u64 *seed, struct writer *out, const char *shape, int depth)
{
	for (; *shape; shape++) {
		if (*shape == 'N')
			generate_number_expr(seed, out, depth - 1);
		else if (*shape == 'T')
			generate_text_expr(seed, out, depth - 1);
		else if (*shape == 'W')
			generate_word(seed, out, 20);
		else if (*shape == 'P')
			generate_quoted_pattern(seed, out);
		else
			writer_char(out, *shape);
	}
}

void generate_text_expr(u64 *seed, struct writer *out, int depth)
{
	expand(seed, out,
	       depth > 0 && !random_below(seed, 3) ?
		       PICK(seed, "(N ? T : T)", "(T + (N & 3))", "(T + 1)", "(T + 9 - 8)",
			    "(N, T)", "((char *)addr)", "((char *)table)") :
		       PICK(seed, "name", "name", "tag", "path", "label", "_comm", "\"W\""),
	       depth);
}

static const char *number_shape(u64 *seed)
{
	switch (random_below(seed, 6)) {
	case 0:
		return PICK(seed, "(- N)", "~N", "!N", "(char)N", "(unsigned char)N", "(short)N",
			    "(u16)N", "(int)N", "(unsigned)N", "(long)N", "(u64)N", "ntohs(N)",
			    "ntohl(N)");
	case 1:
		return PICK(seed, "args[N]", "args[N & 3]", "args[5]", "table[N]", "table[11]",
			    "addr[N & 7]", "addr[3]", "values[N & 3]", "values[2]", "T[N & 7]",
			    "*T", "*(u32 *)addr", "*(short *)(addr + 1)", "*(int *)(name + 3)",
			    "((u32 *)args)[3]", "*(table + 12 - (N & 15))", "*(long *)T");
	case 2:
		return PICK(seed, "(T == \"W\")", "(\"W\" != T)", "(T == tag)", "(name != T)",
			    "(T ~ P)", "(T ~ P)", "strncmp(T, T, 2)", "strncmp(T, T, 9)",
			    "!strncmp(T, \"W\", 1)", "!strncmp(T, \"W\", 0)",
			    "strncmp(T, name, 99)");
	case 3:
		return PICK(seed, "(N && N)", "(N || N)", "(N ? N : N)", "(N, N)", "(N < N)",
			    "(N <= N)", "(N > N)", "(N >= N)", "(N == N)", "(N != N)");
	default:
		return PICK(seed, "(N + N)", "(N - N)", "(N * N)", "(N / N)", "(N % N)", "(N << N)",
			    "(N >> N)", "(N & N)", "(N | N)", "(N ^ N)");
	}
}

void generate_number_expr(u64 *seed, struct writer *out, int depth)
{
	if (depth > 0 && random_below(seed, 5))
		expand(seed, out, number_shape(seed), depth);
	else if (random_below(seed, 3))
		writer_string(out, PICK(seed, "tiny", "big", "big", "ubig", "pid", "flags", "delta",
					"port", "odd", "common_flags", "_cpu", "path_len",
					"label_offset"));
	else
		writer_printf(out, random_below(seed, 4) ? "(long)%lu" : "%#lxu",
			      generate_integer(seed));
}

static const char *pick_field(u64 *seed, const char *const *names)
{
	size_t count = 1;

	while (names[count])
		count++;
	return names[random_below(seed, count)];
}

static void generate_predicate(u64 *seed, struct writer *out, const char *const *numbers,
			       const char *const *texts)
{
	bool is_text = random_below(seed, 2), is_mismatched = !random_below(seed, 50);
	bool is_glob = random_below(seed, 4);
	const char *quote = PICK(seed, "'", "\"");

	writer_string(out, pick_field(seed, is_text != is_mismatched ? texts : numbers));
	if (!is_text) {
		writer_string(out, PICK(seed, "==", " != ", "<", "<=", " >", ">= ", "&", " & "));
		writer_printf(out,
			      random_below(seed, 3) ? "%ld" :
			      random_below(seed, 2) ? "%#lx" :
						      "%#lo",
			      generate_integer(seed));
		return;
	}
	writer_string(out, is_glob ? "~" : PICK(seed, "==", " != "));
	writer_string(out, quote);
	if (is_glob)
		generate_pattern(seed, out);
	else
		generate_word(seed, out, 20);
	writer_string(out, quote);
}

void generate_filter(u64 *seed, struct writer *out, const char *const *numbers,
		     const char *const *texts, int depth)
{
	for (u64 left = depth ? 1 + random_below(seed, 3) : 1; left--;) {
		writer_string(out, PICK(seed, "", "", "", "", "!", "! !"));
		if (depth > 0 && !random_below(seed, 3)) {
			writer_char(out, '(');
			generate_filter(seed, out, numbers, texts, depth - 1);
			writer_char(out, ')');
		} else {
			generate_predicate(seed, out, numbers, texts);
		}
		if (left)
			writer_string(out, PICK(seed, "&&", " && ", "||", " || "));
	}
}
