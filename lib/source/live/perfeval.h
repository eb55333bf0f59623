/* SPDX-License-Identifier: GPL-2.0-only */
/* --perfeval-cpus, --perfeval-pids and --sampling-limit: the sample rate of each CPU or thread. */
#pragma once

#include <kscope/options.h>
#include "source/context.h"

struct perfeval;

/* Sets @result to NULL if none of the options was given. */
int perfeval_open(struct context *context, const struct common_options *options,
		  struct perfeval **result, struct error *err);
void perfeval_free(struct perfeval *perfeval);

void perfeval_start(struct perfeval *perfeval);
void perfeval_count(struct perfeval *perfeval, const struct sample *sample);
bool perfeval_over_limit(const struct perfeval *perfeval);
