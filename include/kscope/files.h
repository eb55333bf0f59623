/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that writes a file of its own, at a path that the user gave. */
#pragma once

#include "base/trusted_path.h"
#include "report/log_file.h"
