// SPDX-License-Identifier: GPL-2.0-only
#include "stack/cuts.h"

static const char *const explanations[NR_CUT_CAUSES] = {
	[CUT_COPY] = "deeper than the copy of the stack",
	[CUT_LARGEST_COPY] = "deeper than the largest copy of the stack that the kernel makes",
	[CUT_UNCOPIED] = "the rest of the stack was not in memory, or was another stack",
	[CUT_SWITCHED] =
		"the code had switched stacks, and the way back was not known or not copied",
	[CUT_NO_CFI] =
		"in code without unwind tables (install its debug package, or build it with -fasynchronous-unwind-tables)",
	[CUT_STALLED] = "in code whose file or mapping could not be read in time",
	[CUT_GENERATED] = "in generated code that keeps no frame pointer",
	[CUT_JAVA] = "in compiled Java code (start java with -XX:+PreserveFramePointer)",
	[CUT_JAVA_UNREAD] =
		"in Java code, where kscope could not read from the JVM whether it keeps frame pointers",
	[CUT_UNMAPPED] = "at an address where no code was known to be",
	[CUT_COMPAT] =
		"in 32-bit code, which is not unwound (only frame pointers can give its callers)",
	[CUT_FRAMES] = "of more frames than kscope keeps",
	[CUT_SYSCTL] = "at the kernel's limit of frames (raise sysctl kernel.perf_event_max_stack)",
	[CUT_BPF] = "at the BPF engine's limit of 127 frames",
	[CUT_SCRIPT] = "of more than 128 Python frames",
	[CUT_OTHER] = "for a reason that only a later version of kscope knows",
	[CUT_DEEP] = "deeper than the 1 MB of a stack that kscope takes",
	[CUT_REACH] =
		"deep on a stack of unknown size, such as a coroutine's, before kscope had learned its depth (run for longer)",
	[CUT_BEHIND] = "deep, and taken while the ring was half full of others (raise -m)",
	[CUT_BASE] = "deep, and taken in part since such copies came too fast (raise -m)",
	[CUT_LOST] =
		"because their user half was lost, to a full ring (raise -m) or on a CPU that had just come online",
	[CUT_REMAPPED] = "in code that had just replaced other code",
	[CUT_UNLEARNED] = "in generated code low in memory, before kscope had learned that stack",
};

void cuts_free(struct cuts *cuts)
{
	free(cuts->path);
}

void cuts_count(struct cuts *cuts, enum cut_cause cause, const char *path, u64 count)
{
	cuts->nr_stacks += count;
	if (!cause)
		return;
	cuts->nr_cut += count;
	cuts->counts[cause] += count;
	if (!path)
		return;
	if (cuts->path && streq(cuts->path, path)) {
		cuts->votes += count;
	} else if (count <= cuts->votes) {
		cuts->votes -= count;
	} else {
		free(cuts->path);
		cuts->path = xstrdup(path);
		cuts->votes = count - cuts->votes;
	}
}

void cuts_explain(const struct cuts *cuts, const char *copy_more, struct writer *out)
{
	struct cuts left = *cuts;

	for (const char *separator = ": ";; separator = "; ") {
		enum cut_cause top = CUT_NONE;

		for (int cause = 0; cause < NR_CUT_CAUSES; cause++)
			if (left.counts[cause] > left.counts[top])
				top = cause;
		if (!top || 10 * left.counts[top] < cuts->nr_cut)
			return;
		left.counts[top] = 0;
		writer_printf(out, "%s%s", separator, explanations[top]);
		if (top == CUT_COPY)
			writer_printf(out, " (%s)", copy_more);
		if (top == CUT_NO_CFI && cuts->path)
			writer_printf(out, ", as in %s", cuts->path);
	}
}
