# SPDX-License-Identifier: GPL-2.0-only
# The libFuzzer targets, for FUZZ=1.

FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))

test-fuzz: $(FUZZERS:%=fuzz-short/%)

# Addresses steer the mutations, so a run repeats only if they are not random.
fuzz-short/%: $(O)/fuzz-% build/workloads/known
	@rm -rf $<.short && setarch -R \
		scripts/fuzz $< tests/fuzz/$*.seeds $<.short -seed=1 -runs=10000 -reload=0
fuzz-long/%: $(O)/fuzz-% build/workloads/known
	@scripts/fuzz $< tests/fuzz/$*.seeds $<.corpus -max_total_time=$(FUZZ_SECONDS)

FUZZ_EVENTS := sched/sched_wakeup sched/sched_switch irq/softirq_entry raw_syscalls/sys_enter
build/fuzz/tracefs/available_events:
	$(call say,GEN) for event in $(FUZZ_EVENTS); do \
		install -D -m 644 -t $(@D)/events/$$event /sys/kernel/tracing/events/$$event/format \
			/sys/kernel/tracing/events/$$event/id && echo $$event | tr / : || exit; \
	done >$@

$(O)/fuzz-events: build/fuzz/tracefs/available_events
$(O)/fuzz-options $(O)/fuzz-recording: $(call objects,$(filter-out main.c,$(APP_SOURCES)))
$(O)/fuzz-expression: $(O)/tests/unit/expr_fixture.o
$(O)/fuzz-%: $(O)/tests/fuzz/%.o $(O)/libkscope.a
	$(call say,LINK) $(COMPILER) $(SANITIZERS) -fsanitize=fuzzer $(filter %.o,$^) \
		$(O)/libkscope.a $(LIBS) -lcmocka -o $@

.PHONY: test-fuzz
