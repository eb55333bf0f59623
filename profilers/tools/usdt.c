// SPDX-License-Identifier: GPL-2.0-only
/* Which static probes does a program have? Defines tracepoints for them, which outlive kscope. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include <kscope/files.h>
#include <kscope/probes.h>
#include <kscope/tool.h>

/* The run that traced an event may have ended, and yet its closer may not have got to it. */
#define BUSY_POLL_MS 20
#define BUSY_WAIT_MS 10000

enum verb { LIST, ADD, DEL, NR_VERBS };

static const char *const verbs[NR_VERBS] = { "list", "add", "del" };

/* [[PROVIDER:]NAME@]PATH[@ADDRESS][ FORMAT...] */
struct spec {
	char *head; /* cut up into the pattern and `file` */
	const char *file;
	struct usdt_pattern pattern;
	string_vec formats;
	int fd;
	char *kernel_path; /* what tracefs is given */
	usdt_vec probes;
};

struct usdt {
	enum verb verb;
	VEC(struct spec) specs;
	struct output *output;
	int dynamic_events;
	string_vec changed; /* "PROVIDER/NAME" */
};

static void usdt_free(struct usdt *usdt)
{
	vec_for_each(spec, &usdt->specs) {
		usdt_vec_free(&spec->probes);
		string_vec_free(&spec->formats);
		close_fd(&spec->fd);
		free(spec->kernel_path);
		free(spec->head);
	}
	vec_free(&usdt->specs);
	string_vec_free(&usdt->changed);
	close_fd(&usdt->dynamic_events);
}

static bool exists(const char *file)
{
	__autofree char *path = probe_find_file(file);

	return guarded_stat(path, &(struct stat){}) == 0;
}

/* A path may hold an @ of its own, so what names a file is not cut. Returns whether one is named. */
static bool split_head(struct spec *spec, const char *text, size_t len)
{
	__autoerror struct error ignored = {};
	char *sign, *colon;
	s64 address = 0;

	free(spec->head);
	spec->file = spec->head = xstrndup(text, len);
	sign = exists(spec->head) ? NULL : strrchr(spec->head, '@');
	if (sign && parse_integer(sign + 1, 1, INT64_MAX, &address, &ignored) == 0)
		*sign = '\0';
	spec->pattern = (struct usdt_pattern){ .address = address };

	sign = exists(spec->head) ? NULL : strchr(spec->head, '@');
	if (sign) {
		*sign = '\0';
		spec->file = sign + 1;
		colon = strchr(spec->head, ':');
		spec->pattern.name = colon ? colon + 1 : spec->head;
		spec->pattern.provider = colon ? spec->head : NULL;
		if (colon)
			*colon = '\0';
	}
	return exists(spec->file);
}

/* Likewise a space: the formats start at the first one that follows a file's name. */
static void split_spec(struct spec *spec, const char *text)
{
	size_t len = strcspn(text, " ");

	while (!split_head(spec, text, len) && text[len])
		len += 1 + strcspn(text + len + 1, " ");
	for (text += len; *(text += strspn(text, " \t\n")); text += len) {
		len = strcspn(text, " \t\n");
		vec_push(&spec->formats, xstrndup(text, len));
	}
}

static int read_spec(struct spec *spec, const char *text, struct error *err)
{
	__autofree char *path = NULL;

	split_spec(spec, text);
	path = probe_find_file(spec->file);
	spec->fd = open_regular(AT_FDCWD, path);
	if (spec->fd < 0)
		return error_usage(err, "cannot read the file %s: %s; write [[PROVIDER:]NAME@]PATH",
				   path, strerror(-spec->fd));
	spec->kernel_path = guarded_realpath(path);
	if (!spec->kernel_path || strpbrk(spec->kernel_path, " \t\n\v\f\r#")) {
		free(spec->kernel_path);
		spec->kernel_path = xasprintf("/proc/self/fd/%d", spec->fd);
	}
	return usdt_require(path, path, &spec->pattern, &spec->probes, err);
}

/* Returns why it is left out, or NULL. */
static const char *write_argument(const struct spec *spec, const struct usdt_probe *first,
				  const struct usdt_probe *probe, size_t index, struct writer *out)
{
	const char *format = spec->formats.len ? spec->formats.at[index] : "";
	const char *hole = strstr(format, "%s"), *problem;
	size_t nr_places = usdt_count_places(&spec->probes, first);
	const struct usdt_argument *argument = &probe->arguments.at[index];
	__autofree char *name = xasprintf("arg%zu", index + 1);
	struct probe_field field = { name, argument->size };

	if (hole) {
		first = probe;
		nr_places = 1;
	}
	problem = usdt_common_field(first, nr_places, index, &field);
	for (size_t i = 0; !problem && i < nr_places; i++) {
		__autofree char *fetch = usdt_fetch(&first[i].arguments.at[index], field.size);

		if (!fetch_suits_tracefs(fetch))
			problem = "tracefs cannot fetch it, but -e usdt: can";
	}
	if (!problem && hole)
		writer_printf(out, " %.*s%s%s", (int)(hole - format), format, argument->operand,
			      hole + 2);
	else if (!problem)
		probe_field_write_fetch(&field, argument->operand, out);
	return problem;
}

/* @first is the first place of @probe's name. The kernel wants the same types at all of them. */
static void write_definition(const struct usdt *usdt, const struct spec *spec,
			     const struct usdt_probe *first, const struct usdt_probe *probe,
			     struct writer *out)
{
	writer_printf(out, "p:%s/%s ", probe->provider, probe->name);
	probe_site_write_place(&(struct probe_site){ probe->file_offset, probe->semaphore_offset },
			       spec->kernel_path, out);
	for (size_t i = 0; i < MIN(probe->arguments.len, spec->formats.len ?: SIZE_MAX); i++) {
		const char *problem = write_argument(spec, first, probe, i, out);

		if (problem && usdt->verb == ADD && probe == first)
			output_warn(usdt->output, "%s:%s: arg%zu is left out: %s", probe->provider,
				    probe->name, i + 1, problem);
	}
}

static void write_probe(struct output *output, const struct spec *spec,
			const struct usdt_probe *probe, const char *definition)
{
	__autofree char *line = xasprintf("%s:%s@%s", probe->provider, probe->name, spec->file);
	__autofree char *address = xasprintf("0x%" PRIx64, probe->address);
	__autofree char *base = xasprintf("0x%" PRIx64, probe->base);
	__autofree char *semaphore = xasprintf("0x%" PRIx64, probe->semaphore);
	struct writer *out = output_prose(output);
	const struct datum row[] = {
		datum_text(COLUMN_KEY, "provider", probe->provider),
		datum_text(COLUMN_KEY, "name", probe->name),
		datum_text(COLUMN_KEY, "path", spec->file),
		datum_text(COLUMN_LABEL, "address", address),
		datum_text(COLUMN_LABEL, "base", base),
		datum_text(COLUMN_LABEL, "semaphore", semaphore),
		datum_text(COLUMN_LABEL, "arguments", probe->argument_text),
		datum_text(COLUMN_LABEL, "definition", definition),
		{},
	};

	output_row(output, "usdt", 0, row);
	write_escaped(out, line, strlen(line));
	writer_char(out, '\n');
	for (const struct datum *datum = row; output->verbosity > 0 && datum->name; datum++) {
		if (datum->role != COLUMN_LABEL)
			continue;
		writer_printf(out, "    %-11s", datum->name);
		write_escaped(out, datum->bytes, datum->len);
		writer_char(out, '\n');
	}
}

static int command(const struct usdt *usdt, const char *prefix, const char *text)
{
	__autofree char *line = xasprintf("%s%s\n", prefix, text);

	return write(usdt->dynamic_events, line, strlen(line)) < 0 ? -errno : 0;
}

/* Returns whether it is the first time. */
static bool note_change(struct usdt *usdt, const char *event)
{
	vec_for_each(changed, &usdt->changed)
		if (streq(*changed, event))
			return false;
	vec_push(&usdt->changed, xstrdup(event));
	return true;
}

static int add_place(struct usdt *usdt, const struct usdt_probe *probe, const char *definition,
		     struct error *err)
{
	__autofree char *event = xasprintf("%s/%s", probe->provider, probe->name);
	u64 id;
	int r;

	/* The kernel would add the place to that event, whoever made it. */
	if (note_change(usdt, event) &&
	    tracefs_read_id(probe->provider, probe->name, &id, err) == 0) {
		free(usdt->changed.at[--usdt->changed.len]);
		return error_system(err, -EEXIST,
				    "the event %s:%s exists; remove it with kscope usdt del",
				    probe->provider, probe->name);
	}
	r = command(usdt, "", definition);
	if (r < 0)
		return error_system(err, r, "the kernel refuses '%s': %s; see error_log in tracefs",
				    definition, strerror(-r));
	error_clear(err);
	return 0;
}

static int remove_event(struct usdt *usdt, const struct usdt_probe *probe, struct error *err)
{
	__autofree char *event = xasprintf("%s/%s", probe->provider, probe->name);
	int r = note_change(usdt, event) ? command(usdt, "-:", event) : 0;

	for (int waited_ms = 0; r == -EBUSY && waited_ms < BUSY_WAIT_MS;
	     waited_ms += BUSY_POLL_MS) {
		usleep(BUSY_POLL_MS * 1000);
		r = command(usdt, "-:", event);
	}
	if (r == -ENOENT)
		return error_system(err, r, "%s:%s was not added", probe->provider, probe->name);
	if (r < 0)
		return error_system(err, r, "cannot remove %s:%s: %s%s", probe->provider,
				    probe->name, strerror(-r),
				    r == -EBUSY ? "; end what is tracing it" : "");
	return 0;
}

/* Adding stops at a failure, but removing goes on to the rest. */
static int apply(struct usdt *usdt, const struct spec *spec, struct error *err)
{
	const struct usdt_probe *first = spec->probes.at;
	int failure = 0;

	vec_for_each(probe, &spec->probes) {
		__cleanup(writer_free) struct writer definition = {};
		int r = 0;

		if (probe == first + usdt_count_places(&spec->probes, first))
			first = probe;
		write_definition(usdt, spec, first, probe, &definition);
		if (usdt->verb == ADD)
			r = add_place(usdt, probe, writer_text(&definition), err);
		else if (usdt->verb == DEL)
			r = remove_event(usdt, probe, err);
		if (r < 0 && usdt->verb == ADD)
			return r;
		if (r == 0)
			write_probe(usdt->output, spec, probe, writer_text(&definition));
		failure = failure ?: r;
	}
	return failure;
}

static int choose_verb(struct usdt *usdt, const char *word, struct error *err)
{
	struct nearest nearest = { .word = word };

	for (usdt->verb = LIST; usdt->verb < NR_VERBS; usdt->verb++) {
		if (streq(word, verbs[usdt->verb]))
			return 0;
		nearest_offer(&nearest, verbs[usdt->verb]);
	}
	error_set(err, STATUS_USAGE, "'%s' is not one of list, add or del", word);
	nearest_suggest(&nearest, "", err);
	return -EINVAL;
}

static int open_dynamic_events(struct usdt *usdt, struct error *err)
{
	__autofree char *path = NULL;
	int r = tracefs_path("dynamic_events", &path, err);

	if (r < 0)
		return r;
	usdt->dynamic_events = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (usdt->dynamic_events < 0)
		return error_system(err, -errno, "cannot write %s: %m; run kscope with sudo", path);
	return 0;
}

static int usdt_run(const struct cmdline *cmdline, struct output *output, struct error *err)
{
	__cleanup(usdt_free) struct usdt usdt = { .output = output, .dynamic_events = -1 };
	int r = choose_verb(&usdt, cmdline->words.at[0], err);

	for (size_t i = 1; r == 0 && i < cmdline->words.len; i++) {
		vec_push(&usdt.specs, { .fd = -1 });
		r = read_spec(vec_last(&usdt.specs), cmdline->words.at[i], err);
	}
	if (r == 0 && usdt.verb != LIST)
		r = open_dynamic_events(&usdt, err);
	if (r < 0)
		return r;

	for (size_t i = 0; i < usdt.specs.len && (r == 0 || usdt.verb == DEL); i++)
		r = apply(&usdt, &usdt.specs.at[i], err) ?: r;
	if (r < 0 && usdt.verb == ADD) {
		vec_for_each(event, &usdt.changed)
			command(&usdt, "-:", *event);
		output->results.len = 0;
	}
	output_end_tool(output, r);
	return r;
}

static const char *const examples[] = {
	"usdt list -v /usr/bin/python3",
	"usdt add 'app:req@./server url=+0(%s):string'",
	"usdt del app:req@./server",
	NULL,
};

MONITOR(usdt) = {
	.name = "usdt",
	.summary = "List a program's static probes, or make tracepoints of them",
	.description =
		"SPEC is [[PROVIDER:]NAME@]PATH[@ADDRESS][ FORMAT...]. add defines the tracepoint "
		"PROVIDER:NAME, with the fields arg1, arg2 and so on, until del removes it. The "
		"Nth FORMAT, if it holds %s, takes the place of argument N, and arguments after "
		"the last FORMAT are dropped.\n\n"
		"For one run, -e usdt:PROVIDER:NAME@PATH needs neither add nor del.",
	.examples = examples,
	.min_words = 2,
	.max_words = UINT_MAX,
	.words_hint = "list|add|del SPEC...",
	.run = usdt_run,
};
