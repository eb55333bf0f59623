/* SPDX-License-Identifier: GPL-2.0-only */
/* The hooks that exist only in a build with Python, and the names that a script uses. */
#pragma once

#include <kscope/monitor.h>

struct python {
	struct host *host;
};

/* "SYS__NAME", or "NAME" for a profiler, with any alias in place of NAME. The caller frees it. */
char *handler_name(const struct event *event);

int python_load(struct error *err);
int python_open(struct prof_dev *dev, struct error *err);
void python_sample(struct prof_dev *dev, const struct sample *sample);
void python_lost(struct prof_dev *dev, const struct loss *loss);
void python_drained(struct prof_dev *dev, u64 time_ns, bool last);
void python_report(struct prof_dev *dev, struct report *report);
void python_dump(struct prof_dev *dev, int indent);
void python_close(struct prof_dev *dev);
