/* SPDX-License-Identifier: GPL-2.0-only */
/* What a profiler may add to the flame graphs of an .html export. */
#pragma once

#include "base/writer.h"
#include "target/pids.h"

struct page {
	struct writer account; /* where the time went, as the JSON that html.js describes */
	pid_vec idle_tids;     /* sorted; the flame graph of waits leaves them out */
};
