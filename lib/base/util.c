// SPDX-License-Identifier: GPL-2.0-only
#include <stdarg.h>

#include <kscope/base.h>

static void *must(void *memory)
{
	if (!memory) {
		fputs("kscope: out of memory\n", stderr);
		_exit(1);
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return must(calloc(count ?: 1, size ?: 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return must(reallocarray(old, count ?: 1, size ?: 1));
}

char *xstrdup(const char *text)
{
	return must(strdup(text));
}

char *xstrndup(const char *text, size_t len)
{
	return must(strndup(text, len));
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return must(text);
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* libtraceevent 1.7 leaks a token of some print formats, and CPython leaks on purpose. */
__attribute__((weak)) const char *__lsan_default_suppressions(void)
{
	return "leak:tep_parse_format\nleak:_PyObject_Malloc\nleak:libpython\n";
}

const char *__lsan_default_options(void)
{
	return "print_suppressions=0";
}
#endif
