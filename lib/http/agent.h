/* SPDX-License-Identifier: GPL-2.0-only */
/* --listen: serves a run's tables to Prometheus, and its stacks to pprof. */
#pragma once

#include "core/device.h"

struct agent;

/* Binds the port. Leaves *@opened NULL without --listen; the other two then do nothing. */
int agent_open(struct context *context, const struct cmdline *cmdline, struct device *device,
	       struct agent **opened, struct error *err);
/* Once the events are enabled: says where it listens. */
void agent_announce(const struct agent *agent);
/* A profile that is being taken is sent as far as it got. Call it before the device is freed. */
void agent_free(struct agent *agent);
