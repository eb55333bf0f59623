// SPDX-License-Identifier: GPL-2.0-only
/* Loads bpf/dsq.bpf.c, and reads its ring. */
#include "sched/bpf_dsq.h"

#include "bpf/bpf_attach.h"
#include "bpf/dsq.h"
#include "dsq.skel.h"

struct bpf_dsq {
	struct perfetto *perfetto;
	struct dsq_bpf *skeleton;
	struct ring_buffer *ring;
	u64 until_ns;
};

DEFINE_CLEANUP(struct bpf_dsq *, bpf_dsq_free)

void bpf_dsq_free(struct bpf_dsq *dsq)
{
	if (!dsq)
		return;
	ring_buffer__free(dsq->ring);
	dsq_bpf__destroy(dsq->skeleton);
	free(dsq);
}

void bpf_dsq_export(struct perfetto *perfetto, const void *bytes)
{
	const struct dsq_record *record = bytes;

	perfetto_add_dispatch(perfetto, record->time_ns, record->queue, record->latency_ns,
			      record->nr_queued);
}

/* libbpf reads until the ring is empty or this fails, and a busy ring is never empty. */
static int take_record(void *arg, void *bytes, size_t size)
{
	const struct dsq_record *record = bytes;
	struct bpf_dsq *dsq = arg;

	bpf_dsq_export(dsq->perfetto, record);
	return record->time_ns > dsq->until_ns ? -EAGAIN : 0;
}

/* Linux 6.13 renamed them. */
static int aim(struct bpf_program *program, const char *name, const char *former_name)
{
	if (bpf_program__set_attach_target(program, 0, name) == 0)
		return 0;
	return bpf_program__set_attach_target(program, 0, former_name);
}

int bpf_dsq_open(struct perfetto *perfetto, struct bpf_dsq **result, struct error *err)
{
	__cleanup(bpf_dsq_freep) struct bpf_dsq *dsq = NEW(struct bpf_dsq);
	struct dsq_bpf *skeleton;
	int ret;

	if (!is_directory("/sys/kernel/sched_ext"))
		return error_system(err, -ENOENT, "this kernel has no sched_ext");
	dsq->perfetto = perfetto;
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
	dsq->ring = ring_buffer__new(bpf_map__fd(skeleton->maps.records), take_record, dsq, NULL);
	if (!dsq->ring)
		return bpf_refused(err, -errno, "map the ring of sched_ext's records");
	*result = TAKE(dsq);
	return 0;
}

void bpf_dsq_drain(struct bpf_dsq *dsq)
{
	dsq->until_ns = monotonic_ns();
	ring_buffer__consume(dsq->ring);
}

u64 bpf_dsq_dropped(const struct bpf_dsq *dsq)
{
	return dsq->skeleton->bss->dropped;
}
