// SPDX-License-Identifier: GPL-2.0-only
/* Collects what libbpf and the verifier say during a load, and turns it into an error. */
#include "bpf/bpf_load.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

/* At this level the log starts with the verifier's objection, without the trace that led to it. */
#define LOG_LEVEL_STATS 4
#define LOG_LEVEL_TRACE 1
#define STATS_BYTES 4096
/* The most that Linux 5.1 and later all accept. */
#define TRACE_BYTES (UINT32_MAX >> 8)
#define SHOWN_LINES 40

#define LOG_BEGINS "-- BEGIN PROG LOAD LOG --"
/* The verifier's last line. */
#define LOG_SUMMARY "\nprocessed "

/* libbpf has one print function for the process, and passes it no argument. */
static struct writer *libbpf_log;
static bool logs_shown;

__printf(2, 0) static int collect(enum libbpf_print_level level, const char *format, va_list args)
{
	if (libbpf_log && level == LIBBPF_WARN)
		writer_vprintf(libbpf_log, format, args);
	return 0;
}

/* By default libbpf prints on stderr, from any call. */
__attribute__((constructor)) static void take_over_printing(void)
{
	libbpf_set_print(collect);
}

void bpf_show_logs(bool show)
{
	logs_shown = show;
}

int bpf_refused(struct error *err, int code, const char *action)
{
	if (code == -EPERM)
		return error_system(err, code,
				    "cannot %s: that needs root, or CAP_BPF and CAP_PERFMON",
				    action);
	return error_system(err, code, "cannot %s: %s", action, strerror(-code));
}

int bpf_check_open(const void *skeleton, struct error *err)
{
	return skeleton ? 0 : bpf_refused(err, -errno, "open kscope's BPF programs");
}

/* The start of the line that ends at @end. */
static const char *line_before(const char *text, const char *end)
{
	const char *newline = memrchr(text, '\n', end - text);

	return newline ? newline + 1 : text;
}

static void show_log(const char *what, const char *log)
{
	__cleanup(writer_free) struct writer out = {};
	const char *at = log + strlen(log);

	for (int i = 0; i < SHOWN_LINES && at > log; i++)
		at = line_before(log, at - 1);
	writer_printf(&out, "kscope: the log of loading %s%s:\n", what, at > log ? " ends" : "");
	while (*at) {
		size_t len = strcspn(at, "\n");

		writer_string(&out, "  ");
		write_escaped(&out, at, len);
		writer_char(&out, '\n');
		at += len + !!at[len];
	}
	fputs(writer_text(&out), stderr);
}

/* The last line of a trace before its summary; NULL if the verifier did not run or did not object. */
static const char *find_objection(const char *trace)
{
	const char *end = strstr(trace, LOG_SUMMARY), *line = end ? line_before(trace, end) : NULL;

	return line && !memmem(line, end - line, LOG_BEGINS, strlen(LOG_BEGINS)) ? line : NULL;
}

static int explain(int code, const char *what, const char *log, const char *objection,
		   struct error *err)
{
	__autofree char *action = xasprintf("load %s", what);

	if (code == -EPERM || code == -EMFILE || !*log)
		return bpf_refused(err, code, action);
	if (objection)
		error_set(err, STATUS_FAILED, "the kernel's verifier refuses %s: %.*s", what,
			  (int)strcspn(objection, "\n"), objection);
	else
		bpf_refused(err, code, action);
	if (logs_shown)
		show_log(what, log);
	else
		error_append(err, " (-v shows the log)");
	return code;
}

int bpf_load_skeleton(struct bpf_object_skeleton *skeleton, const char *what, struct error *err)
{
	__cleanup(writer_free) struct writer log = {};
	int ret;

	libbpf_log = &log;
	ret = bpf_object__load_skeleton(skeleton);
	libbpf_log = NULL;
	if (!ret || !err)
		return ret;
	return explain(ret, what, writer_text(&log), find_objection(writer_text(&log)), err);
}

typedef VEC(struct bpf_func_info) function_vec;

DEFINE_CLEANUP(struct btf *, btf__free)

static int compare_functions(const void *a, const void *b)
{
	return COMPARE(((const struct bpf_func_info *)a)->insn_off,
		       ((const struct bpf_func_info *)b)->insn_off);
}

/* The kernel takes callbacks only from a program that lists its functions. NULL if it has none. */
static struct btf *list_functions(const struct bpf_generated *program, function_vec *functions)
{
	struct btf *btf;
	int type;

	vec_push(functions, {});
	for (size_t at = 0; at < program->nr_insns; at++) {
		const struct bpf_insn *insn = &program->insns[at];
		u32 start = at + 1 + insn->imm;
		bool is_new = insn->code == (BPF_LD | BPF_DW) && insn->src_reg == BPF_PSEUDO_FUNC;

		vec_for_each(function, functions)
			is_new &= function->insn_off != start;
		if (is_new)
			vec_push(functions, { start });
	}
	btf = functions->len > 1 ? btf__new_empty() : NULL;
	if (!btf)
		return NULL;
	vec_sort(functions, compare_functions);
	type = btf__add_func_proto(btf, btf__add_int(btf, "int", sizeof(int), BTF_INT_SIGNED));
	type = btf__add_func(btf, program->name, BTF_FUNC_STATIC, type);
	vec_for_each(function, functions)
		function->type_id = type;
	btf__load_into_kernel(btf);
	return btf;
}

static int load_with_log(const struct bpf_generated *program, u32 level, char *log, size_t size)
{
	__autovec function_vec functions = {};
	__cleanup(btf__freep) struct btf *btf = list_functions(program, &functions);
	LIBBPF_OPTS(bpf_prog_load_opts, options);

	if (program->options)
		memcpy(&options, program->options, sizeof(options));
	if (btf) {
		options.prog_btf_fd = btf__fd(btf);
		options.func_info = functions.at;
		options.func_info_cnt = functions.len;
		options.func_info_rec_size = sizeof(*functions.at);
	}
	options.log_level = level;
	options.log_buf = log;
	options.log_size = size;
	return bpf_prog_load(program->type, program->name, "GPL", program->insns, program->nr_insns,
			     &options);
}

int bpf_load_generated(const struct bpf_generated *program, const char *what, struct error *err)
{
	char stats[STATS_BYTES] = "";
	int fd = load_with_log(program, LOG_LEVEL_STATS, stats, sizeof(stats));
	__autofree char *trace = NULL;
	int again;

	if (fd >= 0 || !err)
		return fd;
	if (!logs_shown || !*stats)
		return explain(fd, what, stats, stats, err);
	trace = xcalloc(1, TRACE_BYTES);
	again = load_with_log(program, LOG_LEVEL_TRACE, trace, TRACE_BYTES);
	close_fd(&again);
	/* Before Linux 6.4, a trace that is too long loses its end. */
	return explain(fd, what, find_objection(trace) ? trace : stats, stats, err);
}
