// SPDX-License-Identifier: GPL-2.0-only
/* How long do exits from a guest take, by reason? */
#include "exits.h"

struct kvm_exit {
	struct latency latency;
	const char *filter;

	unsigned int guest_kernel_value;
};

static const struct option_spec options[] = {
	OPTION_STRING(struct kvm_exit, filter, "filter", "FILTER",
		      "Only the exits that pass this filter on kvm:kvm_exit, such as 'vcpu_id==0'"),
	LATENCY_OPTIONS,
	{},
};

static void value_columns(struct prof_dev *dev, struct report *report)
{
	report_column(report, VALUE_COLUMN(COLUMN_DURATION, .name = "guest_kernel_ns"));
	report_column(report, VALUE_COLUMN(COLUMN_TEXT, .title = " %gsys"));
}

static void value_cells(struct prof_dev *dev, struct report *report, const union table_value *row)
{
	const struct kvm_exit *state = dev->state;
	u64 total_ns = histogram_figures(row[state->latency.delay_value].histogram)->total;
	u64 kernel_ns = row[state->guest_kernel_value].sum;
	char share[16];

	snprintf(share, sizeof(share), "%6.2f",
		 100.0 * (double)kernel_ns / (double)(total_ns ?: 1));
	report_unsigned(report, kernel_ns);
	report_text(report, share);
}

static const struct latency_class class = {
	.keys = PAIR_BY_THREAD,
	.mean = true,
	.kind_columns = exit_reason_column,
	.kind_cells = exit_reason_cell,
	.write_start = exit_write_reason,
	.value_columns = value_columns,
	.value_cells = value_cells,
};

static int kvm_exit_open(struct prof_dev *dev, struct error *err)
{
	const struct latency_rule end = { { .end_if = "1", .pair_if = "1" }, .kind = EXIT_KIND };
	struct kvm_exit *state = dev->state;
	struct exit_events events;
	struct plan_rule *rule;
	int r = exits_open(dev, &class, state->filter, &events, err);

	r = r ?: latency_add_rule(dev, events.entry, &end, &rule, err);
	if (r)
		return r;
	state->guest_kernel_value = plan_add_value(dev->plan, PLAN_SUM);
	return latency_add_update(rule, state->guest_kernel_value,
				  EXIT_IN_GUEST_KERNEL " ? _delay_ns : 0", err);
}

static const char *const examples[] = {
	"kvm-exit -p 812 -i 1000 --than 1ms",
	"kvm-exit -C 4-7 --perins --hist",
	"kvm-exit --filter 'vcpu_id==0' --heatmap exits --duration 10s",
	NULL,
};

MONITOR(kvm_exit) = {
	.name = "kvm-exit",
	.subject = SUBJECT_KVM,
	.summary = "Show how long exits from virtual machines take, by reason",
	.description = "Times each kvm:kvm_exit until the same thread's next kvm:kvm_entry. %gsys "
		       "is the share of that time in exits from the guest's kernel. A halt is "
		       "counted, but is never an outlier.",
	.examples = examples,
	.needs = NEEDS_TRACEPOINTS | NEEDS_KVM,
	.flags = LATENCY_FLAGS,
	.options = options,
	.state_size = sizeof(struct kvm_exit),
	.open = kvm_exit_open,
	.report = latency_report,
	.statistics = latency_statistics,
	.close = latency_close,
};
