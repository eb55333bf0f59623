/* SPDX-License-Identifier: GPL-2.0-only */
/* What a profiler that runs the user's code needs of its device, beyond prof_dev.h. */
#pragma once

#include "core/prof_dev.h"

/* The entries of every -e, with the profilers among them, by event.index. */
const event_vec *prof_dev_listed(struct prof_dev *dev);
/* The entry that a sample from one of the device's sources, or from theirs, came through. */
const struct event *prof_dev_listing(struct prof_dev *dev, const struct sample *sample);
