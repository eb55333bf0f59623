// SPDX-License-Identifier: GPL-2.0-only
/* Sorts a command line into the profiler, its options, its words and the command to launch. */
#include "cli/cmdline.h"
#include "cli/cmdline_parser.h"

#define DEFAULT_MAX_KEYS 32768
#define DEFAULT_FREQUENCY_HZ 1000
#define NO_WORD SIZE_MAX

struct cmdline *cmdline_new(const struct monitor *monitor)
{
	struct cmdline *cmdline = NEW(struct cmdline);

	cmdline->options.max_keys = DEFAULT_MAX_KEYS;
	cmdline->options.watermark = -1;
	cmdline->options.sampling.frequency_hz = DEFAULT_FREQUENCY_HZ;
	cmdline->options.sampling.filter = (struct sample_filter_options){
		.irqs_disabled = -1,
		.need_resched = -1,
		.exclude_pid = -1,
		.nr_running_min = -1,
		.nr_running_max = -1,
		.sched_policy = -1,
	};
	if (!monitor)
		return cmdline;

	cmdline->monitor = monitor;
	cmdline->options.interval_ns = monitor->interval_ns;
	cmdline->options.max_events = monitor->max_events;
	cmdline->state = xcalloc(1, monitor->state_size);
	if (monitor->defaults)
		memcpy(cmdline->state, monitor->defaults, monitor->state_size);
	return cmdline;
}

void cmdline_free(struct cmdline *cmdline)
{
	if (!cmdline)
		return;
	vec_free(&cmdline->options.events);
	vec_free(&cmdline->options.exports);
	vec_free(&cmdline->options.target.pids);
	vec_free(&cmdline->options.target.tids);
	vec_free(&cmdline->options.perfeval_pids);
	vec_free(&cmdline->words);
	vec_free(&cmdline->command);
	vec_free(&cmdline->given);
	string_vec_free(&cmdline->joined);
	free(cmdline->state);
	free(cmdline);
}

void cmdline_parser_free(struct cmdline_parser *parser)
{
	vec_free(&parser->scanner.groups);
	cmdline_free(parser->cmdline);
}

static bool is_keyword(const struct monitor *monitor)
{
	return monitor && monitor->flags & MONITOR_KEYWORD;
}

static void set_use(struct cmdline_parser *parser, enum option_use use)
{
	parser->use = use;
	parser->scanner.groups.len = 0;
	cmdline_option_groups(parser->profiler, use, parser->cmdline, &parser->scanner.groups);
}

/* Options may come before the profiler, so look past the values of all that any profiler has. */
static int find_profiler(struct cmdline_parser *parser, struct error *err)
{
	struct option_scanner *scanner = &parser->scanner;
	bool after_keyword = false;

	set_use(parser, OPTIONS_FOR_RUN);
	while (!option_scan_done(scanner)) {
		const struct monitor *monitor;
		struct option_token token;
		int r = option_scan(scanner, &token, err);

		if (r < 0 && parser->lenient)
			continue;
		if (r < 0 || (!token.spec && streq(token.text, "--")))
			break;
		if (token.spec)
			continue;

		monitor = monitor_find(token.text);
		if (!monitor)
			return cmdline_unknown_profiler(parser, token.index, err);
		if (is_keyword(monitor) && !after_keyword) {
			after_keyword = true;
			continue;
		}
		parser->profiler = monitor;
		parser->profiler_index = token.index;
		break;
	}
	/* A bad option is reported later, when the words are parsed. */
	error_clear(err);
	return 0;
}

static bool is_comma_list(const struct option_spec *spec)
{
	return streq(spec->hint, "LIST") || streq(spec->hint, "COMMS") ||
	       strstr(spec->hint, ",...");
}

static bool was_given(const struct cmdline *cmdline, const struct option_spec *spec)
{
	vec_for_each(token, &cmdline->given)
		if (token->spec == spec)
			return true;
	return false;
}

/* Text that is given again must not replace what came first: a list grows, and the rest is refused. */
static int store_value(struct cmdline *cmdline, const struct option_token *token, struct error *err)
{
	const struct option_spec *spec = token->spec;
	const char *text = token->text;

	if ((spec->type == OPTION_TYPE_STRING || spec->parse == cpu_list_parse) &&
	    was_given(cmdline, spec)) {
		const char *so_far = *(const char **)((char *)token->values + spec->offset);

		if (is_comma_list(spec)) {
			vec_push(&cmdline->joined, xasprintf("%s,%s", so_far, text));
			text = *vec_last(&cmdline->joined);
		} else if (!streq(so_far, text)) {
			return error_usage(err, "it was already given as '%s'; give it once",
					   so_far);
		}
	}
	return option_set(spec, token->values, text, err);
}

static int take_option(struct cmdline_parser *parser, const struct option_token *token,
		       struct error *err)
{
	const struct option_spec *spec = token->spec;
	int r = token->values ? store_value(parser->cmdline, token, err) : 0;

	if (r < 0 && token->letter)
		error_prefix(err, "-%c", token->letter);
	else if (r < 0)
		error_prefix(err, "--%s", spec->name);
	if (r < 0)
		return cmdline_explain(parser, token, r, err);

	vec_push(&parser->cmdline->given, *token);
	parser->pids = NULL;
	if (spec->parse == pids_parse)
		parser->pids = (pid_vec *)((char *)token->values + spec->offset);
	return 0;
}

static bool wants_word(const struct cmdline_parser *parser)
{
	return parser->profiler && parser->cmdline->words.len < parser->profiler->max_words;
}

static bool looks_like_pids(const char *word)
{
	return *word && !word[strspn(word, "0123456789,")];
}

/* The command's name is word @index. All that follows it is the command's, as with perf and strace. */
static int take_command(struct cmdline_parser *parser, size_t index, struct error *err)
{
	const struct monitor *profiler = parser->profiler;
	const char *word = parser->scanner.words->at[index];

	if (profiler && (profiler->run || parser->use == OPTIONS_FOR_SOURCE)) {
		error_set(err, STATUS_USAGE, "'%s' is one word too many: %s launches no command%s",
			  word, profiler->name, profiler->run ? "" : " as an event source");
		return cmdline_point_at(parser, index, err);
	}
	if (!parser->dashes && looks_like_pids(word))
		return cmdline_stray_number(parser, index, err);
	parser->scanner.next = parser->scanner.words->len;
	for (size_t i = index; i < parser->scanner.next; i++)
		vec_push(&parser->cmdline->command, parser->scanner.words->at[i]);
	return 0;
}

/* Takes the word after an option whose value is optional as that value, if it is a valid one. */
static bool take_detached_value(struct cmdline *cmdline, const struct option_token *token)
{
	struct option_token *last = cmdline->given.len ? vec_last(&cmdline->given) : NULL;
	__autoerror struct error ignored = {};

	if (!last || last->index + 1 != token->index || last->text || !last->values ||
	    !last->spec->implied || last->spec->type != OPTION_TYPE_CUSTOM || !*token->text ||
	    option_set(last->spec, last->values, token->text, &ignored) < 0)
		return false;
	last->text = token->text;
	last->index = token->index;
	return true;
}

static int take_word(struct cmdline_parser *parser, const struct option_token *token,
		     struct error *err)
{
	const struct monitor *named = monitor_find(token->text);
	struct cmdline *cmdline = parser->cmdline;

	if (token->index == parser->profiler_index)
		return 0;
	if (take_detached_value(cmdline, token))
		return 0;
	if (is_keyword(named) && parser->use != OPTIONS_FOR_SOURCE) {
		cmdline->monitor = named;
		cmdline->subject = parser->profiler;
		return 0;
	}
	if (wants_word(parser)) {
		vec_push(&cmdline->words, token->text);
		return 0;
	}
	/* An unquoted `-p $(pidof nginx)` is several words. */
	if (!parser->pids || !looks_like_pids(token->text))
		return take_command(parser, token->index, err);

	vec_push(&cmdline->given, *token);
	if (pids_parse(token->text, parser->pids, err) < 0)
		return cmdline_point_at(parser, token->index, err);
	return 0;
}

/* After "--" come any words that the profiler still needs, maybe another "--", and the command. */
static int take_rest(struct cmdline_parser *parser, struct error *err)
{
	const struct monitor *profiler = parser->profiler;
	const word_vec *words = parser->scanner.words;
	struct cmdline *cmdline = parser->cmdline;
	size_t i = parser->scanner.next;

	parser->dashes = true;
	parser->scanner.next = words->len;
	if (profiler && (profiler->run || cmdline->words.len < profiler->min_words)) {
		while (i < words->len && wants_word(parser) && !streq(words->at[i], "--"))
			vec_push(&cmdline->words, words->at[i++]);
		i += i < words->len && streq(words->at[i], "--");
	}
	return i < words->len ? take_command(parser, i, err) : 0;
}

static int take_token(struct cmdline_parser *parser, struct error *err)
{
	struct option_token token;
	int r = option_scan(&parser->scanner, &token, err);

	parser->awaiting = r == -ENODATA ? token.spec : NULL;
	if (r < 0)
		return cmdline_explain(parser, &token, r, err);
	if (token.spec)
		return take_option(parser, &token, err);
	return streq(token.text, "--") ? take_rest(parser, err) : take_word(parser, &token, err);
}

static bool only_asks(const struct cmdline *cmdline)
{
	return cmdline->options.help || cmdline->options.version;
}

static int take_tokens(struct cmdline_parser *parser, enum option_use use, struct error *err)
{
	parser->cmdline = cmdline_new(parser->profiler);
	parser->scanner.next = 0;
	set_use(parser, use);

	while (!option_scan_done(&parser->scanner)) {
		int r = take_token(parser, err);

		if (r < 0 && !parser->lenient)
			return r;
	}
	return 0;
}

bool cmdline_gave(const struct cmdline *cmdline, const char *name)
{
	vec_for_each(token, &cmdline->given)
		if (token->spec && streq(token->spec->name, name))
			return true;
	return false;
}

static bool ends_in_bare_functions(const struct cmdline *cmdline)
{
	const struct option_token *last = cmdline->given.len ? vec_last(&cmdline->given) : NULL;

	return last && !last->text && last->spec->name && streq(last->spec->name, "functions");
}

static int check_input(const struct cmdline *cmdline, struct error *err)
{
	static const char *const for_files[] = { "from", "to", "symfs" };
	/* These make no sense with --input. */
	static const char *const for_kernels[] = {
		"ptrace",	    "pause",	    "markers",	      "listen",
		"kvmclock",	    "pull-only",    "perfeval-cpus",  "perfeval-pids",
		"sampling-limit",   "exclude-host", "exclude-guest",  "irqs_disabled",
		"tif_need_resched", "exclude_pid",  "nr_running_min", "nr_running_max",
		"sched_policy",
	};
	const char *input = cmdline->options.input;

	for (size_t i = 0; !input && i < ARRAY_SIZE(for_files); i++)
		if (cmdline_gave(cmdline, for_files[i]))
			return error_usage(err, "--%s is for a file; add --input FILE",
					   for_files[i]);
	for (size_t i = 0; input && i < ARRAY_SIZE(for_kernels); i++)
		if (cmdline_gave(cmdline, for_kernels[i]))
			return error_usage(err, "--%s is for a live run; leave it out with --input",
					   for_kernels[i]);
	if (input && cmdline->options.engine == ENGINE_BPF)
		return error_usage(err,
				   "--engine bpf is for a live run; leave it out with --input");
	if (input && cmdline->command.len && ends_in_bare_functions(cmdline))
		return error_usage(
			err,
			"--functions takes a number of rows; for one function, give --callers %s or --lines %s",
			cmdline->command.at[0], cmdline->command.at[0]);
	if (input && cmdline->command.len)
		return error_usage(err, "--input launches no command; leave out '%s'",
				   cmdline->command.at[0]);
	return 0;
}

static int check_complete(const struct cmdline *cmdline, struct error *err)
{
	const struct monitor *monitor = cmdline->monitor;
	int r = check_input(cmdline, err);

	if (r < 0 || (!monitor && cmdline->options.input))
		return r;
	if (!monitor)
		return error_usage(err,
				   "name a profiler first, such as trace; kscope -h lists them");
	if (monitor->flags & MONITOR_EVENTS && !cmdline->options.events.len &&
	    !cmdline->options.input)
		return error_usage(
			err,
			"%s needs events; add -e SYS:NAME, such as -e sched:sched_switch "
			"(kscope list shows them all)",
			monitor->name);
	if (cmdline->words.len < monitor->min_words)
		return error_usage(err, "%s needs %s; kscope %s -h has examples", monitor->name,
				   monitor->words_hint, monitor->name);
	return 0;
}

static int finish(struct cmdline_parser *parser, struct cmdline **result, struct error *err)
{
	struct cmdline *cmdline = parser->cmdline;

	/* Then -o and --format describe a run that does not take place. */
	if (only_asks(cmdline) || is_keyword(cmdline->monitor))
		cmdline->options.output = (struct output_options){};
	if (!only_asks(cmdline)) {
		int r = check_complete(cmdline, err);

		if (r < 0)
			return r;
		/* A report at exit would come too late for any scrape. */
		if (cmdline_listens(cmdline) && cmdline->monitor->report)
			cmdline->options.interval_ns = cmdline->options.interval_ns ?: NSEC_PER_SEC;
	}
	if (cmdline->command.len) {
		vec_push(&cmdline->command, NULL);
		cmdline->command.len--;
	}
	*result = TAKE(parser->cmdline);
	return 0;
}

static struct cmdline_parser new_parser(const word_vec *words)
{
	return (struct cmdline_parser){ .scanner.words = words, .profiler_index = NO_WORD };
}

int cmdline_parse(const word_vec *words, struct cmdline **cmdline, struct error *err)
{
	__cleanup(cmdline_parser_free) struct cmdline_parser parser = new_parser(words);
	int r = find_profiler(&parser, err);

	if (r < 0)
		return r;
	r = take_tokens(&parser, OPTIONS_FOR_RUN, err);
	return r < 0 ? r : finish(&parser, cmdline, err);
}

int cmdline_parse_source(const struct monitor *monitor, const word_vec *words,
			 struct cmdline **cmdline, struct error *err)
{
	__cleanup(cmdline_parser_free) struct cmdline_parser parser = new_parser(words);
	int r;

	parser.profiler = monitor;
	r = take_tokens(&parser, OPTIONS_FOR_SOURCE, err);
	return r < 0 ? r : finish(&parser, cmdline, err);
}

void cmdline_parse_leniently(struct cmdline_parser *parser, const word_vec *words)
{
	__autoerror struct error ignored = {};

	*parser = new_parser(words);
	parser->lenient = true;
	find_profiler(parser, &ignored);
	take_tokens(parser, OPTIONS_FOR_RUN, &ignored);
}
