// SPDX-License-Identifier: GPL-2.0-only
#include "core/self_usage.h"

#include <sys/resource.h>

#include <kscope/machine.h>
#ifdef HAVE_TCMALLOC
#include <gperftools/malloc_extension_c.h>
#endif

static u64 timeval_ns(struct timeval time)
{
	return time.tv_sec * NSEC_PER_SEC + time.tv_usec * NSEC_PER_USEC;
}

struct self_usage self_usage_now(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (struct self_usage){ monotonic_ns(), timeval_ns(usage.ru_utime),
				    timeval_ns(usage.ru_stime) };
}

void self_usage_write(struct self_usage *last, struct writer *out)
{
	struct self_usage now = self_usage_now();
	double percent = (double)MAX(now.at_ns - last->at_ns, 1) / 100;

	write_wall_time(out, clock_ns(CLOCK_REALTIME));
	/* ru_maxrss would include whatever process kscope was forked from. */
	writer_printf(out, " usage: %%usr %.2f %%sys %.2f peak RSS %ld KB\n",
		      (double)(now.user_ns - last->user_ns) / percent,
		      (double)(now.system_ns - last->system_ns) / percent,
		      proc_status(getpid(), "VmHWM"));
	*last = now;
}

#ifdef HAVE_TCMALLOC
static size_t heap_figure(const char *name)
{
	size_t value = 0;

	MallocExtension_GetNumericProperty(name, &value);
	return value;
}

void self_usage_write_heap(struct writer *out)
{
	writer_printf(out, "tcmalloc: %zu bytes in use, %zu in the heap, %zu free, %zu returned\n",
		      heap_figure("generic.current_allocated_bytes"),
		      heap_figure("generic.heap_size"), heap_figure("tcmalloc.pageheap_free_bytes"),
		      heap_figure("tcmalloc.pageheap_unmapped_bytes"));
}
#else
void self_usage_write_heap(struct writer *out)
{
	writer_string(out, "tcmalloc: not in a sanitizer build\n");
}
#endif

void self_usage_set_frugal(bool on)
{
#ifdef HAVE_TCMALLOC
	MallocExtension_SetNumericProperty("tcmalloc.aggressive_memory_decommit", on);
#endif
}
