/* SPDX-License-Identifier: GPL-2.0-only */
/* For a tool that opens no device: the command line, the registry, and what events there are. */
#pragma once

#include "base/digits.h"
#include "base/guarded_file.h"
#include "base/nearest.h"
#include "base/text.h"
#include "cli/cmdline_options.h"
#include "cli/usage.h"
#include "core/files.h"
#include "event/attribute.h"
#include "event/tracefs.h"
#include "report/pager.h"
#include "report/rows.h"
