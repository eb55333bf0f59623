// SPDX-License-Identifier: GPL-2.0-only
#include "exits.h"

#include <inttypes.h>

#include <kscope/arch.h>
#include <kscope/files.h>

int kvm_add_event(struct prof_dev *dev, const char *name, const char *filter, struct event **event,
		  struct error *err)
{
	int r = prof_dev_add_tracepoint(dev, name, filter, event, err);

	if (r < 0 && !dev->machine->stored && !is_directory("/sys/module/kvm"))
		return error_system(err, r,
				    "%s needs %s, and KVM is not loaded; run it on the host of "
				    "the virtual machines, after modprobe kvm_intel or kvm_amd",
				    dev->monitor->name, name);
	return r;
}

static int add_start(struct prof_dev *dev, struct event *exit, struct error *err)
{
	__autofree char *on_cpu = latency_watch_all_cpus(dev), *tag = NULL;
	__autoerror struct error ignored = {};
	event_field_ref class;

	tag = event_find_fields(exit, &ignored, "esr_ec", &class, NULL) ? exit_tag_x86() :
									  exit_tag_arm();
	return latency_add_rule(dev, exit, &(struct latency_rule){ { .start_if = on_cpu, tag } },
				NULL, err);
}

int exits_open(struct prof_dev *dev, const struct latency_class *class, const char *filter,
	       struct exit_events *events, struct error *err)
{
	int r = kvm_add_event(dev, "kvm:kvm_exit", filter, &events->exit, err);

	r = r ?: kvm_add_event(dev, "kvm:kvm_entry", NULL, &events->entry, err);
	r = r ?: latency_open(dev, class, err);
	return r ?: add_start(dev, events->exit, err);
}

void exit_write_reason(struct prof_dev *dev, s64 tag, struct writer *out)
{
	static const char *const exceptions[] = { "IRQ", "EL1_SERROR", "TRAP", "ILLEGAL" };
	const char *name = arch_exit_reason(exit_isa(tag), (u32)tag);
	u32 exception = (u32)tag - ARM_EXCEPTIONS;

	if (exit_isa(tag) == ISA_ARM && exception < ARRAY_SIZE(exceptions))
		name = exceptions[exception];
	if (name)
		writer_string(out, name);
	else
		writer_printf(out, "reason_%#" PRIx32, (u32)tag);
}

void exit_reason_column(struct prof_dev *dev, struct report *report)
{
	report_column(report, KEY_COLUMN(COLUMN_TEXT, "exit_reason", "exit_reason"));
}

void exit_reason_cell(struct prof_dev *dev, struct report *report, u64 kind)
{
	__cleanup(writer_free) struct writer name = {};

	exit_write_reason(dev, kind, &name);
	report_text(report, writer_text(&name));
}
