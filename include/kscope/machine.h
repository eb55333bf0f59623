/* SPDX-License-Identifier: GPL-2.0-only */
/* For a profiler that asks about the machine: its settings, caches, disks, symbols and tasks. */
#pragma once

#include "arch/arch.h"
#include "base/file.h"
#include "base/guarded_file.h"
#include "base/text.h"
#include "event/formats.h"
#include "event/kernel_names.h"
#include "event/stored.h"
#include "event/tracefs.h"
#include "symbol/kallsyms.h"
#include "target/caches.h"
#include "target/comms.h"
#include "target/disk.h"
#include "target/proc.h"
