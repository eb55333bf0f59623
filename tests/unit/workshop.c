// SPDX-License-Identifier: GPL-2.0-only
#include "workshop.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "stack/stacks.h"
#include "symbol/kallsyms.h"

static const char *keep(struct workshop *w, const char *text)
{
	vec_push(&w->texts, xstrdup(text));
	return *vec_last(&w->texts);
}

void workshop_reset(struct workshop *w, bool inlines)
{
	stacks_free(w->stacks);
	spaces_free(w->spaces);
	w->spaces = spaces_new(w->kallsyms);
	w->stacks = stacks_new(w->spaces, inlines);
}

int workshop_setup(void **state)
{
	struct workshop *w = *state = NEW(struct workshop);

	unsetenv("DEBUGINFOD_URLS");
	w->previous_directory = get_current_dir_name();
	w->directory = xstrdup("/tmp/kscope-test-XXXXXX");
	assert_non_null(mkdtemp(w->directory));
	assert_int_equal(chdir(w->directory), 0);
	write_file("library.c",
		   "static __attribute__((noinline, used)) int inner(int x) { return x * x + 3; }\n"
		   "int outer(int x) { return inner(x) * 7; }\n");
	w->kallsyms = kallsyms_new();
	workshop_reset(w, false);
	return 0;
}

int workshop_teardown(void **state)
{
	struct workshop *w = *state;

	if (w->child)
		end_child(w);
	stacks_free(w->stacks);
	spaces_free(w->spaces);
	kallsyms_free(w->kallsyms);
	assert_int_equal(chdir(w->previous_directory), 0);
	shell(w, "rm -rf %s", w->directory);
	vec_free(&w->frames);
	string_vec_free(&w->texts);
	free(w->directory);
	free(w->previous_directory);
	free(w);
	return 0;
}

const char *shell(struct workshop *w, const char *format, ...)
{
	__cleanup(writer_free) struct writer command = {}, output = {};
	va_list args;
	FILE *pipe;

	va_start(args, format);
	writer_vprintf(&command, format, args);
	va_end(args);
	pipe = popen(writer_text(&command), "re");
	assert_non_null(pipe);
	for (int c; (c = getc(pipe)) != EOF;)
		writer_char(&output, c);
	if (pclose(pipe))
		fail_msg("failed: %s", writer_text(&command));
	output.len -= output.len && output.buf[output.len - 1] == '\n';
	return keep(w, writer_text(&output));
}

void write_file(const char *path, const char *text)
{
	__cleanup(fclosep) FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
}

void build_library(struct workshop *w, const char *output, const char *inner, const char *flags)
{
	shell(w, "cc -O1 -g -shared -fPIC -nostdlib -Dinner=%s library.c -o %s %s", inner, output,
	      flags);
}

u64 address_of(struct workshop *w, const char *path, const char *symbol)
{
	return strtoull(shell(w, "nm %s | grep ' %s$'", path, symbol), NULL, 16);
}

u64 start_child(struct workshop *w, const char *command)
{
	char text[32] = "";
	int in[2], out[2];

	skip_if_emulated("children with mappings of their own");
	assert_int_equal(pipe2(in, O_CLOEXEC) | pipe2(out, O_CLOEXEC), 0);
	w->child = fork();
	if (!w->child) {
		dup2(in[0], STDIN_FILENO);
		dup2(out[1], STDOUT_FILENO);
		execlp("sh", "sh", "-c", xasprintf("exec %s", command), NULL);
		_exit(127);
	}
	close(in[0]);
	close(out[1]);
	w->child_input = in[1];
	assert_true(read(out[0], text, sizeof(text) - 1) > 0);
	close(out[0]);
	return strtoull(text, NULL, 16);
}

void end_child(struct workshop *w)
{
	close(w->child_input);
	waitpid(w->child, NULL, 0);
	w->child = 0;
}

struct mmap_event loading_of(struct workshop *w, pid_t pid, const char *path)
{
	const char *id = shell(w, "readelf -n %s 2>&1 | sed -n 's/.*Build ID: //p'", path);
	__autofree char *absolute = realpath(path, NULL);
	struct mmap_event event = { pid, .path = keep(w, absolute) };
	u8 *bytes = (u8 *)keep(w, id);
	u64 offset, address, size;
	struct stat status;

	assert_int_equal(sscanf(shell(w, "readelf -lW %s 2>&1 | grep 'LOAD.*R E'", path),
				" LOAD %" SCNx64 " %" SCNx64 " %*x %" SCNx64, &offset, &address,
				&size),
			 3);
	event.start = LOAD_BASE + address - address % 4096;
	event.size = roundup(size + address % 4096, 4096);
	event.file_offset = offset - offset % 4096;

	for (event.build_id = bytes; *id; id += 2)
		sscanf(id, "%2hhx", &bytes[event.build_id_len++]);
	if (!event.build_id_len) {
		assert_int_equal(stat(path, &status), 0);
		event.device = status.st_dev;
		event.inode = status.st_ino;
	}
	return event;
}

void load(struct workshop *w, pid_t pid, const char *path)
{
	struct mmap_event event = loading_of(w, pid, path);

	spaces_mmap(w->spaces, &event);
}

stack_id stack_at(struct workshop *w, pid_t pid, u64 address)
{
	return stacks_at(w->stacks, spaces_find(w->spaces, pid), address);
}

const char *names_of(struct workshop *w, stack_id stack)
{
	__cleanup(writer_free) struct writer names = {};

	stacks_frames(w->stacks, stack, &w->frames);
	vec_for_each(frame, &w->frames)
		writer_printf(&names, "%s%s", names.len ? ";" : "", (*frame)->symbol ?: "?");
	return keep(w, writer_text(&names));
}

const char *name_at(struct workshop *w, pid_t pid, u64 address)
{
	return names_of(w, stack_at(w, pid, address));
}

const char *shortcomings(struct workshop *w)
{
	__cleanup(string_vec_free) string_vec lines = {};
	__cleanup(writer_free) struct writer text = {};
	u64 overflowed;

	stacks_shortcomings(w->stacks, &lines, &overflowed);
	vec_for_each(line, &lines)
		writer_printf(&text, "%s\n", *line);
	return keep(w, writer_text(&text));
}
