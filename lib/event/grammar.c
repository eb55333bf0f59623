// SPDX-License-Identifier: GPL-2.0-only
#include "event/grammar.h"

#define SPACES " \t\r\n"

static bool is_quote(char c)
{
	return c == '"' || c == '\'';
}

/* The quote that closes the one at @open, or NULL. */
static const char *closing_quote(const char *open)
{
	for (const char *at = open + 1; *at; at++) {
		if (*at == *open)
			return at;
		if (*at == '\\' && at[1])
			at++;
	}
	return NULL;
}

const char *grammar_find(const char *text, char wanted)
{
	for (const char *at = text; *at; at++) {
		if (*at == wanted)
			return at;
		if (is_quote(*at))
			at = closing_quote(at) ?: at;
	}
	return NULL;
}

static char peek(const struct grammar *grammar)
{
	return grammar->text[grammar->at];
}

static void skip(struct grammar *grammar, const char *set)
{
	grammar->at += strspn(grammar->text + grammar->at, set);
}

static int fault_at(const struct grammar *grammar, const char *at, const char *message,
		    struct error *err)
{
	error_set(err, STATUS_USAGE, "%s", message);
	error_point_at(err, grammar->text, at - grammar->text, 1);
	return -EINVAL;
}

/* Moves to the end, or to the first of @stops that is outside quotes and brackets. */
static int scan(struct grammar *grammar, const char *stops, struct error *err)
{
	const char *at = grammar->text + grammar->at, *outermost = NULL;
	size_t depth = 0;

	for (; *at && (depth || !strchr(stops, *at)); at++) {
		if (is_quote(*at)) {
			const char *close = closing_quote(at);

			if (!close)
				return fault_at(grammar, at, "this quote is never closed", err);
			at = close;
		} else if (*at == '(' || *at == '{') {
			if (!depth++)
				outermost = at;
		} else if (*at == ')' || *at == '}') {
			if (!depth--)
				return fault_at(grammar, at, "this bracket was never opened", err);
		}
	}
	if (depth)
		return fault_at(grammar, outermost, "this bracket is never closed", err);
	grammar->at = at - grammar->text;
	return 0;
}

/* Locates what was scanned since @from, less the spaces around it. */
static struct token locate(const struct grammar *grammar, size_t from)
{
	size_t to = grammar->at;

	while (from < to && strchr(SPACES, grammar->text[from]))
		from++;
	while (from < to && strchr(SPACES, grammar->text[to - 1]))
		to--;
	return (struct token){ .offset = from, .len = to - from };
}

static struct token cut(const struct grammar *grammar, size_t from)
{
	struct token token = locate(grammar, from);
	const char *start = grammar->text + token.offset;
	size_t quoted =
		token.len && is_quote(*start) && closing_quote(start) == start + token.len - 1;

	token.text = xstrndup(start + quoted, token.len - 2 * quoted);
	return token;
}

/* Quotes may stand around any stretch of a source: its name, its path, or both. */
static struct token cut_source(const struct grammar *grammar, size_t from)
{
	struct token token = locate(grammar, from);
	const char *at = grammar->text + token.offset, *end = at + token.len;
	struct writer text = {};

	for (; at < end; at++) {
		const char *close = is_quote(*at) ? closing_quote(at) : NULL;

		if (close && close < end) {
			writer_bytes(&text, at + 1, close - at - 1);
			at = close;
		} else {
			writer_char(&text, *at);
		}
	}
	writer_text(&text);
	token.text = text.buf;
	return token;
}

/* Where the path starts, if @source is a uprobe with no quote before its first slash. */
static const char *bare_path(const char *source)
{
	size_t len = strcspn(source, ",/\"'");
	const char *sign = memrchr(source, '@', len);

	/* There are commas between the types of a static probe. */
	if (skip_prefix(source, "usdt:")) {
		len = strcspn(source, "@/\"'");
		return source[len] == '@' && !is_quote(source[len + 1]) ? source + len + 1 : NULL;
	}
	if (!skip_prefix(source, "uprobe:") && !skip_prefix(source, "uretprobe:"))
		return NULL;
	return sign && !is_quote(source[len]) ? sign + 1 : NULL;
}

static bool names_directory(const struct grammar *grammar, const char *path)
{
	if (!grammar->paths)
		return grammar->is_directory(path);
	vec_for_each(known, grammar->paths)
		if (skip_prefix(skip_prefix(*known, path) ?: "", "/"))
			return true;
	return false;
}

/* Nothing lies below a file, so the first slash after one has to open the filter. */
static void scan_bare_path(struct grammar *grammar, const char *path)
{
	const char *end = path + strcspn(path, ",/");

	while (*end == '/') {
		__autofree char *so_far = xstrndup(path, end - path);

		if (end > path && !names_directory(grammar, so_far))
			break;
		end += 1 + strcspn(end + 1, ",/");
	}
	grammar->at = end - grammar->text;
}

static int take_source(struct grammar *grammar, struct token *source, struct error *err)
{
	size_t from = grammar->at;
	const char *path = bare_path(grammar->text + from);
	int ret = 0;

	if (path)
		scan_bare_path(grammar, path);
	else
		ret = scan(grammar, ",/", err);
	if (ret)
		return ret;
	if (grammar->at == from)
		return fault_at(grammar, grammar->text + from,
				"an event has to come first, as in sched:sched_wakeup/pid>1/", err);
	*source = cut_source(grammar, from);
	return 0;
}

static int take_slash(struct grammar *grammar, const char *what, struct error *err)
{
	if (peek(grammar) == '/') {
		grammar->at++;
		return 0;
	}
	error_set(err, STATUS_USAGE, "missing '/' after the %s; write EVENT/FILTER/ATTRIBUTE/%s",
		  what, peek(grammar) ? ", and put quotes around text that holds a comma" : "");
	error_point_at(err, grammar->text, grammar->at, 1);
	return -EINVAL;
}

static int take_filter(struct grammar *grammar, struct token *filter, struct error *err)
{
	size_t from = grammar->at;
	int ret = scan(grammar, ",/", err);

	if (ret)
		return ret;
	*filter = cut(grammar, from);
	if (!filter->text[strspn(filter->text, SPACES)])
		free(TAKE(filter->text));
	return take_slash(grammar, "filter", err);
}

static int take_value(struct grammar *grammar, struct token *value, struct error *err)
{
	size_t from = ++grammar->at;
	size_t numbers = strspn(grammar->text + from, "0123456789,- ");
	int ret;

	/* The commas of a list such as cpus=0-3,8 cannot be mistaken for the end of the event. */
	if (grammar->text[from + numbers] == '/')
		grammar->at += numbers;
	ret = scan(grammar, ",/", err);
	if (!ret)
		*value = cut(grammar, from);
	return ret;
}

static int take_attribute(struct grammar *grammar, struct grammar_entry *entry, struct error *err)
{
	size_t from = grammar->at;
	int ret = scan(grammar, ",/=", err);

	if (ret)
		return ret;
	vec_push(&entry->attributes, { .name = cut(grammar, from) });
	if (peek(grammar) == '=')
		ret = take_value(grammar, &vec_last(&entry->attributes)->value, err);
	return ret ?: take_slash(grammar, "attribute", err);
}

int grammar_next(struct grammar *grammar, struct grammar_entry *entry, struct error *err)
{
	int ret;

	if (!grammar->at && strlen(grammar->text) > GRAMMAR_MAX_BYTES)
		return error_usage(err, "the list of events is too long; the limit is %d bytes",
				   GRAMMAR_MAX_BYTES);
	skip(grammar, SPACES ",");
	if (!peek(grammar))
		return 0;
	ret = take_source(grammar, &entry->source, err);
	if (ret || peek(grammar) != '/')
		return ret ?: 1;

	grammar->at++;
	ret = take_filter(grammar, &entry->filter, err);
	while (!ret) {
		skip(grammar, SPACES "/");
		if (!peek(grammar) || peek(grammar) == ',')
			return 1;
		ret = take_attribute(grammar, entry, err);
	}
	return ret;
}

void grammar_entry_free(struct grammar_entry *entry)
{
	vec_for_each(attribute, &entry->attributes) {
		free(attribute->name.text);
		free(attribute->value.text);
	}
	vec_free(&entry->attributes);
	free(entry->source.text);
	free(entry->filter.text);
}
