// SPDX-License-Identifier: GPL-2.0-only
/* Loads bpf/dsq.bpf.c, and puts its records into a trace. */
#include "sched/bpf_dsq.h"

#include <kscope/files.h>
#include "bpf/bpf_load.h"
#include "bpf/dsq.h"
#include "dsq.skel.h"
#include "export/perfetto/perfetto.h"

struct bpf_dsq {
	struct dsq_bpf *skeleton;
};

DEFINE_CLEANUP(struct bpf_dsq *, bpf_dsq_free)

void bpf_dsq_free(struct bpf_dsq *dsq)
{
	if (!dsq)
		return;
	dsq_bpf__destroy(dsq->skeleton);
	free(dsq);
}

void bpf_dsq_export(struct perfetto *perfetto, const void *bytes)
{
	const struct dsq_record *record = bytes;

	perfetto_add_dispatch(perfetto, record->time_ns, record->queue, record->latency_ns,
			      record->nr_queued);
}

static void receive(void *perfetto, struct sample *message)
{
	struct dsq_record record;

	memcpy(&record, message->record, sizeof(record));
	bpf_dsq_export(perfetto, &record);
}

/* Linux 6.13 renamed them. */
static int aim(struct bpf_program *program, const char *name, const char *former_name)
{
	if (bpf_program__set_attach_target(program, 0, name) == 0)
		return 0;
	return bpf_program__set_attach_target(program, 0, former_name);
}

int bpf_dsq_open(struct bpf_dsq **result, struct error *err)
{
	__cleanup(bpf_dsq_freep) struct bpf_dsq *dsq = NEW(struct bpf_dsq);
	struct dsq_bpf *skeleton;
	int ret;

	if (!is_directory("/sys/kernel/sched_ext"))
		return error_system(err, -ENOENT, "this kernel has no sched_ext");
	dsq->skeleton = skeleton = dsq_bpf__open();
	ret = bpf_check_open(skeleton, err);
	if (ret)
		return ret;
	ret = aim(skeleton->progs.kscope_insert, "scx_bpf_dsq_insert", "scx_bpf_dispatch");
	if (!ret)
		ret = aim(skeleton->progs.kscope_vtime, "scx_bpf_dsq_insert_vtime",
			  "scx_bpf_dispatch_vtime");
	if (ret)
		return bpf_refused(err, ret, "find sched_ext's functions");
	ret = bpf_load_skeleton(skeleton->skeleton, "the programs that watch sched_ext", err);
	if (ret)
		return ret;
	ret = dsq_bpf__attach(skeleton);
	if (ret)
		return bpf_refused(err, ret, "attach the programs that watch sched_ext");
	*result = TAKE(dsq);
	return 0;
}

struct bpf_output bpf_dsq_output(const struct bpf_dsq *dsq, struct perfetto *perfetto)
{
	return (struct bpf_output){ .map = bpf_map__fd(dsq->skeleton->maps.records),
				    .receive = receive,
				    .arg = perfetto };
}

u64 bpf_dsq_dropped(const struct bpf_dsq *dsq)
{
	return dsq->skeleton->bss->dropped;
}
