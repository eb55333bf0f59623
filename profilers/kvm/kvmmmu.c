// SPDX-License-Identifier: GPL-2.0-only
/* What page tables does KVM keep for a virtual machine? */
#include <inttypes.h>

#include "exits.h"
#include "shadow.h"

struct page_event {
	struct event *event;
	event_field_ref generation, gfn, role, root_count;
};

struct kvmmmu {
	bool want_spte, want_mmio, detail;
	s64 max_pages;

	struct page_event get, zap;
	struct event *spte, *mmio;
	event_field_ref created, spte_gfn, spte_level, mmio_gfn;
	struct shadow shadow;
};

static const struct option_spec options[] = {
	OPTION_FLAG(struct kvmmmu, want_spte, "spte", "Also follow the entries that are set"),
	OPTION_FLAG(struct kvmmmu, want_mmio, "mmio", "Also follow the entries marked as MMIO"),
	OPTION_FLAG(struct kvmmmu, detail, "detail", "Also print each page"),
	OPTION_INTEGER(struct kvmmmu, max_pages, "max-pages", "N", "Keep at most this many pages",
		       .min = 1, .max = 1 << 24),
	{},
};

static int add_page_event(struct prof_dev *dev, const char *name, struct page_event *page,
			  struct error *err)
{
	return kvm_add_event(dev, name, NULL, &page->event, err) ?:
		       event_find_fields(page->event, err, "mmu_valid_gen", &page->generation,
					 "gfn", &page->gfn, "role", &page->role, "root_count",
					 &page->root_count, NULL);
}

static int add_entry_events(struct prof_dev *dev, struct error *err)
{
	struct kvmmmu *mmu = dev->state;
	int r = 0;

	if (mmu->want_spte)
		r = kvm_add_event(dev, "kvmmmu:kvm_mmu_set_spte", NULL, &mmu->spte, err) ?:
			    event_find_fields(mmu->spte, err, "gfn", &mmu->spte_gfn, "level",
					      &mmu->spte_level, NULL);
	if (r == 0 && mmu->want_mmio)
		r = kvm_add_event(dev, "kvmmmu:mark_mmio_spte", NULL, &mmu->mmio, err) ?:
			    event_find_fields(mmu->mmio, err, "gfn", &mmu->mmio_gfn, NULL);
	return r;
}

static int kvmmmu_open(struct prof_dev *dev, struct error *err)
{
	struct kvmmmu *mmu = dev->state;
	int r = add_page_event(dev, "kvmmmu:kvm_mmu_get_page", &mmu->get, err);

	r = r ?: event_find_fields(mmu->get.event, err, "created", &mmu->created, NULL);
	r = r ?: add_page_event(dev, "kvmmmu:kvm_mmu_prepare_zap_page", &mmu->zap, err);
	r = r ?: add_entry_events(dev, err);
	if (r)
		return r;
	/* Kernel threads zap a machine's pages too, and so does its process as it exits. */
	event_watch_all_tasks(mmu->zap.event);
	shadow_init(&mmu->shadow, dev->machine, mmu->max_pages);
	if (!mmu->shadow.roles.len)
		output_gap(dev->output,
			   "KVM has no BTF %s, so roles are not decoded, entries are "
			   "only counted, and roots that were zapped in use stay",
			   dev->machine->stored ? "in the file" : "here");
	return 0;
}

static struct page_key key_of(const struct page_event *page, const struct sample *sample)
{
	return (struct page_key){ { sample->pid, sample_number(sample, page->generation) },
				  sample_number(sample, page->gfn),
				  sample_number(sample, page->role) };
}

static void take_zap(struct prof_dev *dev, const struct sample *sample)
{
	const char *comm = comms_get(dev->machine->comms, sample->pid, sample->cpu);
	bool by_kernel_thread = skip_prefix(comm, "kworker/") || skip_prefix(comm, "kvm-nx-");
	struct kvmmmu *mmu = dev->state;

	/* With a task target, a process that got no page is not known to be part of it. */
	if (!by_kernel_thread && prof_dev_by_thread(dev) &&
	    !hash_find(&mmu->shadow.newest, &sample->pid) &&
	    !pid_vec_has(&dev->options->target.pids, sample->pid))
		return;
	shadow_zap_page(&mmu->shadow, key_of(&mmu->zap, sample),
			sample_number(sample, mmu->zap.root_count), by_kernel_thread);
}

static void kvmmmu_sample(struct prof_dev *dev, const struct sample *sample)
{
	struct kvmmmu *mmu = dev->state;

	if (sample->origin != dev)
		prof_dev_print(dev, sample);
	else if (sample->event == mmu->get.event)
		shadow_get_page(&mmu->shadow, key_of(&mmu->get, sample),
				sample_number(sample, mmu->get.root_count),
				sample_number(sample, mmu->created));
	else if (sample->event == mmu->zap.event)
		take_zap(dev, sample);
	else if (sample->event == mmu->spte)
		shadow_mark(&mmu->shadow, sample->pid, sample_number(sample, mmu->spte_gfn),
			    sample_number(sample, mmu->spte_level), ENTRY_SET);
	else if (sample->event == mmu->mmio)
		shadow_mark(&mmu->shadow, sample->pid, sample_number(sample, mmu->mmio_gfn), 1,
			    ENTRY_MMIO);
	else
		prof_dev_print_event(dev, sample);
}

static void kvmmmu_report(struct prof_dev *dev, struct report *report)
{
	struct kvmmmu *mmu = dev->state;

	shadow_report_generations(&mmu->shadow, report);
	if (mmu->detail)
		shadow_report_pages(&mmu->shadow, report);
	shadow_end_interval(&mmu->shadow, dev->machine);
	if (mmu->shadow.turned_away)
		output_gap(dev->output,
			   "kvmmmu left out %" PRIu64 " events beyond %zu pages or %d generations; "
			   "raise --max-pages, or shorten -i",
			   mmu->shadow.turned_away, mmu->shadow.max_pages, SHADOW_MAX_GENERATIONS);
	mmu->shadow.turned_away = 0;
}

static void kvmmmu_close(struct prof_dev *dev)
{
	shadow_free(&((struct kvmmmu *)dev->state)->shadow);
}

static const char *const examples[] = {
	"kvmmmu -p 812 -i 2000 --spte --detail",
	"kvmmmu -i 1000 --mmio -e kvmmmu:kvm_mmu_zap_all_fast",
	NULL,
};

MONITOR(kvmmmu) = {
	.name = "kvmmmu",
	.subject = SUBJECT_KVM,
	.summary = "Show the page tables that KVM keeps for virtual machines",
	.description = "Follows the pages that x86 KVM creates and zaps from now on, by process "
		       "and generation. The events of -e are printed.",
	.examples = examples,
	.needs = NEEDS_TRACEPOINTS | NEEDS_KVM,
	.flags = MONITOR_SOURCES | MONITOR_ORDERED,
	.options = options,
	.state_size = sizeof(struct kvmmmu),
	.defaults = &(const struct kvmmmu){ .max_pages = 1 << 17 },
	.open = kvmmmu_open,
	.sample = kvmmmu_sample,
	.report = kvmmmu_report,
	.close = kvmmmu_close,
};
