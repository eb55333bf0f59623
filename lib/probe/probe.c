// SPDX-License-Identifier: GPL-2.0-only
/* Parses a probe, finds its place, and describes its record. */
#include <ctype.h>
#include <event-parse.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <kscope/files.h>
#include "probe/probe_private.h"
#include "event/fields.h"
#include "event/stored.h"
#include "probe/probe_gate.h"
#include "probe/probe_file.h"
#include "probe/registers.h"
#include "probe/usdt.h"
#include "probe/probe_sites.h"
#include "probe/probe.h"

static const char *const prefixes[] = {
	[EVENT_KPROBE] = "kprobe:",
	[EVENT_KRETPROBE] = "kretprobe:",
	[EVENT_UPROBE] = "uprobe:",
	[EVENT_URETPROBE] = "uretprobe:",
};

enum event_kind probe_kind(const char *source)
{
	for (enum event_kind kind = EVENT_KPROBE; kind <= EVENT_URETPROBE; kind++)
		if (skip_prefix(source, prefixes[kind]))
			return kind;
	return skip_prefix(source, USDT_PREFIX) ? EVENT_UPROBE : EVENT_TRACEPOINT;
}

const char *probe_nearest_prefix(const char *source)
{
	__autofree char *typed = xstrndup(source, strcspn(source, ":") + 1);
	struct nearest nearest = { .word = typed };

	for (enum event_kind kind = EVENT_KPROBE; kind <= EVENT_URETPROBE; kind++)
		nearest_offer(&nearest, prefixes[kind]);
	nearest_offer(&nearest, USDT_PREFIX);
	return strchr(source, ':') && nearest.distance <= 1 ? nearest.best : NULL;
}

void probe_free(struct probe *probe)
{
	if (!probe)
		return;
	probe_unregister(probe);
	close_fd(&probe->fd);
	probe_gate_free(probe->gate);
	probe_sites_free(&probe->sites);
	free(probe->gap);
	free(probe->place);
	free(probe);
}

void probe_write_format(const struct event *event, const char *name, struct writer *out)
{
	writer_printf(out,
		      "name: %s\nID: 0\nformat:\n"
		      "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		      "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		      "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
		      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
		      name);
	if (!is_return(event)) {
		writer_string(out,
			      "\tfield:unsigned long __probe_ip;\toffset:8;\tsize:8;\tsigned:0;\n");
		probe_sites_write_format(&event->probe->sites, 16, "(0x%lx)", "REC->__probe_ip",
					 out);
		return;
	}
	writer_string(out,
		      "\tfield:unsigned long __probe_func;\toffset:8;\tsize:8;\tsigned:0;\n"
		      "\tfield:unsigned long __probe_ret_ip;\toffset:16;\tsize:8;\tsigned:0;\n");
	probe_sites_write_format(&event->probe->sites, 24, "(0x%lx <- 0x%lx)",
				 "REC->__probe_ret_ip, REC->__probe_func", out);
}

static void add_register(struct event *event, const char *name, u64 mask, unsigned int perf_index)
{
	expr_scope_add(&event->scope, &(struct expr_var){
					      .name = name,
					      .source = EXPR_REGISTER,
					      .offset = registers_place(mask, perf_index),
					      .size = sizeof(u64),
					      .is_signed = true,
				      });
}

/* For samples that have the registers of @mask. */
static void add_registers(struct event *event, const struct call_registers *call, u64 mask)
{
	if (is_return(event)) {
		add_register(event, "retval", mask, call->result);
		return;
	}
	for (int i = 0; i < ARCH_NR_ARGUMENTS; i++)
		add_register(event, (char[]){ 'a', 'r', 'g', '1' + i, '\0' }, mask,
			     call->arguments[i]);
}

void probe_adopt_stored(struct event *event, struct machine *machine)
{
	const struct call_registers *call = call_registers_of(machine_about(machine, "machine"));
	u64 mask = event->stored->registers;

	event->registers = mask;
	if (call && !event->tag && (mask & call_registers_mask(call)) == call_registers_mask(call))
		add_registers(event, call, mask);
}

static int describe(struct event *event, struct machine *machine, struct error *err)
{
	__cleanup(writer_free) struct writer text = {};

	/* libtraceevent takes only an identifier as a name. */
	probe_write_format(event, "probe", &text);
	if (tep_parse_format(machine->tep, &event->format, text.buf, text.len, "kscope"))
		return error_system(err, -EBADMSG, "libtraceevent cannot parse a probe's format");
	fields_add_to_scope(event->format, &event->scope);

	if (event->probe->sites.fields.len > event->probe->sites.nr_hidden ||
	    skip_prefix(event->full_name, USDT_PREFIX))
		return 0;
	add_registers(event, call_registers_of(NULL), registers_mask());
	/* A replay may ask for any of them. */
	if (machine->is_recorded)
		event->registers = registers_mask();
	return 0;
}

/* Cuts +OFFSET off @function. */
static int take_offset(const struct event *event, char *function, struct error *err)
{
	char *plus = strrchr(function, '+');
	s64 offset = 0;
	int ret = plus ? parse_integer(plus + 1, 0, INT32_MAX, &offset, err) : 0;

	if (ret) {
		error_prefix(err, "bad offset in %s", event->full_name);
		return ret;
	}
	if (offset && is_return(event))
		return error_usage(err, "a return probe takes no offset; name just the function");
	if (plus)
		*plus = '\0';
	if (!function[0])
		return error_usage(err, "a function has to follow %s", prefixes[event->kind]);
	event->probe->offset = offset;
	return 0;
}

static int locate_in_kernel(struct event *event, const char *function, struct error *err)
{
	for (const char *at = function; *at; at++)
		if (isdigit((u8)*function) || (!isalnum((u8)*at) && !strchr("_.$", *at)))
			return error_usage(
				err,
				"'%s' is not the name of one kernel function; write %sFUNCTION",
				function, prefixes[event->kind]);
	event->probe->place = xstrdup(function);
	return 0;
}

static int open_file(struct probe *probe, const struct machine *machine, const char *path,
		     struct error *err)
{
	struct stat status;

	probe->fd = probe_file_of_target(machine->target, path);
	/* Opening a pipe or a device could block, or have effects. */
	if (probe->fd < 0 && guarded_stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_usage(err, "%s is not a file; name a program or library", path);
	if (probe->fd < 0)
		probe->fd = open_regular(AT_FDCWD, path);
	if (probe->fd >= 0) {
		probe->place = xasprintf("/proc/self/fd/%d", probe->fd);
		return 0;
	}
	errno = -probe->fd;
	if (errno == EACCES || errno == EPERM)
		return error_system(err, -errno, "cannot read %s: %m; run kscope with sudo", path);
	if (errno == EMFILE || errno == ETIMEDOUT)
		return error_system(err, -errno, "cannot read %s: %m", path);
	if (path[0] == '~')
		return error_usage(err, "the shell does not expand ~ here; give the full path");
	if (!strchr(path, '/'))
		return error_usage(err, "cannot find %s here or in PATH; give its path", path);
	return error_usage(
		err,
		"cannot find %s: %m\nCheck the path. If it was cut short, quote it, inside the shell's own quotes: -e 'uprobe:FUNCTION@\"PATH\"'",
		path);
}

static int locate_in_file(struct event *event, const struct machine *machine, const char *name,
			  const char *file, struct error *err)
{
	__autofree char *path = probe_find_file(file);

	return open_file(event->probe, machine, path, err) ?:
		       probe_locate_function(event, machine, name, path, err);
}

static int parse_usdt(struct event *event, struct machine *machine, const char *text,
		      struct error *err)
{
	const char *sign = strchrnul(text, '@'), *colon = memchr(text, ':', sign - text);
	__autofree char *name = xstrndup(text, sign - text), *path = NULL;
	const char *own = colon ? colon + 1 : text;
	struct probe *probe = event->probe;

	if (sign == own || !sign[0] || !sign[1])
		return error_usage(err, "a static probe needs a name and a file; write " USDT_PREFIX
					"PROVIDER:NAME@PATH");
	event->name = xstrndup(own, strcspn(own, "(@"));
	event->full_name = xasprintf(USDT_PREFIX "%.*s", (int)strcspn(name, "("), name);
	event->source = xasprintf(USDT_PREFIX "%s@\"%s\"", name, sign + 1);
	path = probe_find_file(sign + 1);
	return open_file(probe, machine, path, err)				     ?:
		       usdt_make_sites(probe->place, path, name, &probe->sites, err) ?:
		       describe(event, machine, err);
}

static int parse_function(struct event *event, struct machine *machine, const char *source,
			  struct error *err)
{
	const char *prefix = prefixes[event->kind], *rest = source + strlen(prefix);
	/* Both a versioned name and a path may hold an @ of their own. */
	const char *sign = event_is_uprobe(event) ? memrchr(rest, '@', strcspn(rest, "/")) : NULL;
	__autofree char *function = xstrndup(rest, sign ? (size_t)(sign - rest) : strlen(rest));
	int ret;

	event->name = xstrdup(function);
	event->full_name = xasprintf("%s%s", prefix, function);
	event->source = sign ? xasprintf("%s@\"%s\"", event->full_name, sign + 1) : xstrdup(source);
	if (event_is_uprobe(event) && (!sign || !sign[1]))
		return error_usage(
			err, "a uprobe needs a function and a file; write %sFUNCTION@PATH", prefix);

	ret = take_offset(event, function, err);
	if (!ret)
		ret = sign ? locate_in_file(event, machine, function, sign + 1, err) :
			     locate_in_kernel(event, function, err);
	return ret ?: describe(event, machine, err);
}

static struct probe *probe_new(void)
{
	struct probe *probe = NEW(struct probe);

	probe->fd = probe->early_fd = -1;
	return probe;
}

int probe_parse(struct event *event, struct machine *machine, const char *source, struct error *err)
{
	const char *usdt = skip_prefix(source, USDT_PREFIX);

	event->probe = probe_new();
	return usdt ? parse_usdt(event, machine, usdt, err) :
		      parse_function(event, machine, source, err);
}

int probe_event_new(struct probe_request *request, struct machine *machine, event_vec *events,
		    struct error *err)
{
	__autofree char *path = xasprintf("/proc/self/fd/%d", request->fd);
	struct event *event = NEW(struct event);
	bool loops = false;
	int ret;

	vec_for_each(site, &request->sites.sites)
		loops |= site->loop_jump.truth != 0;
	*event = (struct event){
		.kind = EVENT_UPROBE,
		.name = xstrdup(request->name),
		.full_name = xasprintf("%s%s", prefixes[EVENT_UPROBE], request->name),
		.source = xasprintf("%s%s", prefixes[EVENT_UPROBE], request->name),
		.index = events->len,
		.tag = request->tag,
		.scope.env = &machine->env,
		.probe = probe_new(),
	};
	vec_push(events, event);
	if (request->tag && request->about)
		facts_save(machine->facts, PROBE_ABOUT_FACT, request->tag, request->about,
			   strlen(request->about));
	event->probe->sites = request->sites;
	request->sites = (struct probe_sites){};
	if (loops)
		event->probe->gate =
			probe_gate_new(&event->probe->sites, &(struct gate_function){});
	ret = open_file(event->probe, machine, path, err) ?: describe(event, machine, err);
	expr_scope_add_task(&event->scope);
	return ret;
}
