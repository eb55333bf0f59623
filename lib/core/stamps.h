/* SPDX-License-Identifier: GPL-2.0-only */
/* Sets up the run's stamps from --tsc, --kvmclock and --clock-offset. */
#pragma once

#include <kscope/options.h>
#include "source/context.h"

struct kvmclock;

/* With --kvmclock, runs the loop until the guest's clock is known. Free *@guest even on failure. */
int stamps_open(struct context *context, const struct common_options *options,
		struct kvmclock **guest, struct error *err);
void kvmclock_free(struct kvmclock *guest);
