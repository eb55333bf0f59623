// SPDX-License-Identifier: GPL-2.0-only
#include "core/upkeep.h"

#include "base/errand.h"
#include "export/profile.h"
#include "source/recording/recorder.h"
#include "source/replay/replay.h"
#include "stack/stacks.h"
#include "symbol/downloads.h"
#include "symbol/modules.h"
#include "unwind/unwind.h"

static void sweep(struct context *context, struct device *device)
{
	struct machine *machine = context->machine;

	if (context->recorder)
		recorder_forget_stacks(context->recorder);
	stacks_begin_sweep(machine->stacks);
	device_hold_stacks(device);
	if (context->replay)
		replay_hold_stacks(context->replay);
	vec_for_each(excerpt, &context->exporting->excerpts)
		profile_hold_stacks(*excerpt);
	if (stacks_sweep(machine->stacks))
		unwinder_forget_modules(machine->unwinder);
}

void upkeep(struct context *context, struct device *device)
{
	struct machine *machine = context->machine;

	if (!machine->stacks)
		return;
	spaces_retry_stalled(machine->spaces);
	downloads_poll(spaces_modules(machine->spaces)->roots.downloads);
	/* A file that is written at the end needs every stack. */
	if (context->exporting->exports || !device_tells_its_stacks(device))
		return;
	spaces_release_mounts(machine->spaces);
	if (stacks_want_sweep(machine->stacks))
		sweep(context, device);
}

void upkeep_set_flowing(struct context *context, bool flowing)
{
	errand_set_hurried(flowing);
	if (context->machine->stacks)
		downloads_defer(spaces_modules(context->machine->spaces)->roots.downloads, flowing);
}
