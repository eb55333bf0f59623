// SPDX-License-Identifier: GPL-2.0-only
/* How long it takes from one event to a related later one. */
#include "chain.h"

static int delay_open(struct prof_dev *dev, struct error *err)
{
	return chain_open(dev, &chain_class, err) ?: chain_add_rules(dev, err);
}

static const struct chain_impl delay_impl = { delay_open, latency_report };

static const char *const impl_names[] = { "delay", "pair", "kmemprof", "syscalls", NULL };
static const struct chain_impl *const impls[] = { &delay_impl, &pair_impl, &kmemprof_impl,
						  &syscalls_impl };

static const struct option_spec options[] = {
	CHAIN_OPTION_KEY,
	OPTION_CHOICE(struct multi_trace, impl, "impl", impl_names, "What to make of the pairs"),
	OPTION_FLAG(struct chain, cycle, "cycle", "Also pair the last -e with the first"),
	LATENCY_OPTIONS,
	LATENCY_DETAIL_OPTIONS,
	{},
};

static const struct chain_impl *impl_of(const struct prof_dev *dev)
{
	return impls[((struct multi_trace *)dev->state)->impl];
}

static int multi_trace_open(struct prof_dev *dev, struct error *err)
{
	const struct chain *chain = dev->state;

	return impl_of(dev)->open(dev, err) ?: latency_open_detail(dev, chain->key, err);
}

static bool multi_trace_keep(struct prof_dev *dev, struct sample *sample)
{
	return !impl_of(dev)->keep || impl_of(dev)->keep(dev, sample);
}

static void multi_trace_sample(struct prof_dev *dev, const struct sample *sample)
{
	(impl_of(dev)->sample ?: latency_sample)(dev, sample);
}

static void multi_trace_drained(struct prof_dev *dev, u64 time_ns, bool last)
{
	latency_drained(dev, time_ns, last);
	if (last && impl_of(dev) == &delay_impl)
		chain_suggest_keys(dev);
}

static void multi_trace_report(struct prof_dev *dev, struct report *report)
{
	impl_of(dev)->report(dev, report);
}

static void multi_trace_close(struct prof_dev *dev)
{
	if (impl_of(dev)->close)
		impl_of(dev)->close(dev);
	chain_close(dev);
}

static const char *const examples[] = {
	"multi-trace -e irq:softirq_entry -e irq:softirq_exit -i 1000 --than 500us",
	"multi-trace -e syscalls:sys_enter_read -e syscalls:sys_exit_read -p 812 --perins --hist",
	"multi-trace -e block:block_rq_issue -e block:block_rq_complete -k sector -i 1000",
	"multi-trace -e irq:irq_handler_entry -e irq:irq_handler_exit --than 50us --detail=samecpu,-1ms",
	"multi-trace -e timer:hrtimer_expire_entry --cycle -C 0 -i 1000",
	NULL,
};

MONITOR(multi_trace) = {
	.name = "multi-trace",
	.subject = SUBJECT_LATENCY,
	.summary = "Measure the time from one event to a related later one",
	.description =
		"Each -e is a group of events, and an event of one group pairs with the next event "
		"of the following group that has the same key. Without a key, events pair within "
		"a CPU or, for -p, -t and a command, within a thread. Starts that are overdue at "
		"exit are listed.",
	.examples = examples,
	.event_template =
		"/./[key=./][role=./][alias=./][printkey=./][stack/][untraced/][trigger/]",
	.flags = LATENCY_FLAGS | MONITOR_EVENTS | MONITOR_SOURCES,
	.options = options,
	.state_size = sizeof(struct multi_trace),
	.open = multi_trace_open,
	.start = latency_start,
	.keep = multi_trace_keep,
	.sample = multi_trace_sample,
	.lost = latency_lost,
	.drained = multi_trace_drained,
	.report = multi_trace_report,
	.statistics = latency_statistics,
	.close = multi_trace_close,
};
