# SPDX-License-Identifier: GPL-2.0-only
# The demo, tests, benchmarks and linters. The first targets set the machine up, then call
# make again, since the compiler's flags depend on the packages that they install.

PYTEST := PYTHONDONTWRITEBYTECODE=1 KSCOPE=$(abspath $(KSCOPE)) $(PYTHON) -m pytest -q \
	$(if $(WIDE),,-m 'not wide')
# Tests spend half their time waiting.
WORKERS ?= $(shell echo $$((2 * $$(nproc))))
SIDE_BY_SIDE := -j3 --keep-going --output-sync=target
PROFILER_CLI := build/npm/node_modules/.bin/profiler-cli

# One workload, built in each of the ways that change how it is unwound.
FRAMES_BUILDS := $(addprefix build/workloads/frames-,static lld gold debug-frame no-cfi bare)
TEST_WORKLOADS := $(WORKLOADS) $(FRAMES_BUILDS)
NESTED_PROGRAMS := $(addprefix build/workloads/nested,-fp -1 -2) build/workloads/nested
NESTED_LIBRARIES := build/workloads/nested-1.so build/workloads/nested-2.so
ifeq ($(ARCH),x86_64)
TEST_WORKLOADS += build/workloads/compat build/workloads/frames-musl
TEST_WORKLOADS += $(NESTED_PROGRAMS) $(NESTED_LIBRARIES)
endif

demo:
	@scripts/setup build
	@$(MAKE) $(JOBS) kscope build/workloads/known
	@scripts/demo

test:
	@scripts/setup build test
	@$(MAKE) $(JOBS) test-programs $(PROFILER_CLI)
	@$(MAKE) $(SIDE_BY_SIDE) test-guest test-cli test-unit

test-all:
	@scripts/setup build test
	@$(MAKE) $(JOBS) test-programs $(PROFILER_CLI)
	@$(MAKE) $(SIDE_BY_SIDE) WIDE=1 test-cli test-unit
	@$(MAKE) WIDE=1 test-guest
	@$(MAKE) test-sanitized
	@$(MAKE) SANITIZE=1 test-cli

# What the sanitizers can check in a few minutes.
test-sanitized:
	@scripts/setup build test
	@$(MAKE) $(JOBS) SANITIZE=1 test-programs
	@$(MAKE) $(JOBS) --keep-going --output-sync=target SANITIZE=1 test-unit
	@$(MAKE) $(JOBS) FUZZ=1 test-fuzz

bench:
	@scripts/setup build bench
	@$(MAKE) $(JOBS) kscope $(WORKLOADS) build/bench/floor
	@PYTHONDONTWRITEBYTECODE=1 $(PYTHON) tests/bench/run.py $(BENCH)

lint:
	@scripts/setup build lint
	@$(MAKE) $(JOBS) lint-format lint-scripts lint-layers lint-calls $(TIDY)

soak:
	@scripts/setup build test
	@$(MAKE) $(JOBS) kscope
	@SOAK_FORKS=6000 $(PYTEST) -s tests/cli/command/test_soak.py

# Each target runs for this long, and keeps its corpus for the next time.
FUZZ_SECONDS ?= 300
fuzz:
	@scripts/setup build test
	@$(MAKE) $(JOBS) FUZZ=1 $(FUZZERS:%=fuzz-long/%)

test-arm64:
	@scripts/setup build test arm64
	@+scripts/test-arm64 $(JOBS)

emulate-unit: $(UNIT_TESTS:%=emulate/%)
emulate/%: % $(TEST_WORKLOADS)
	@$(EMULATOR) $< 2>&1

test-programs: $(KSCOPE) $(O)/guide $(O)/bare $(UNIT_TESTS) $(TEST_WORKLOADS)

# The lock is that of tests/conftest.py.
test-unit: $(UNIT_TESTS:%=run/%)
run/%: % $(TEST_WORKLOADS)
	@flock --shared --close build/tests.lock $< 2>&1

test-cli: $(KSCOPE) $(O)/guide $(O)/bare $(TEST_WORKLOADS) $(PROFILER_CLI)
	@$(PYTEST) -n $(WORKERS) --dist loadgroup --timeout 300 tests/cli $(PYTEST_ARGS)

test-guest: $(KSCOPE) $(TEST_WORKLOADS) $(UNIT_TESTS)
	@WIDE=$(WIDE) $(PYTEST) $(if $(WIDE),-n 2 --dist loadgroup) tests/guest $(PYTEST_ARGS)

test-package: deb
	@$(MAKE) $(JOBS) $(KSCOPE) build/workloads/known
	@$(PYTEST) tests/package $(PYTEST_ARGS)

# kscope with the example profiler of the manual added.
$(O)/guide: Documentation/writing-a-profiler.md $(call objects,$(APP_SOURCES)) $(O)/libkscope.a
	$(call say,LINK) sed -n '/^```c$$/,/^```$$/{/^```/!p}' $< >$@.c && \
		$(filter-out -MMD -MP,$(COMPILE)) $(LDFLAGS) $@.c $(filter-out $<,$^) $(LIBS) -o $@

# kscope as it is built where SQLite's and Python's headers are missing.
$(O)/bare: profilers/script/sql/monitor.c profilers/script/python/monitor.c $(call objects,$(filter-out \
		profilers/script/sql/% profilers/script/python/%,$(APP_SOURCES))) $(O)/libkscope.a
	$(call say,LINK) $(filter-out -MMD -MP,$(COMPILE)) $(LDFLAGS) $^ $(LIBS) -o $@

build/workloads/frames-static: FLAVOUR := -static
build/workloads/frames-lld: FLAVOUR := -fuse-ld=lld
build/workloads/frames-gold: FLAVOUR := -fuse-ld=gold
build/workloads/frames-debug-frame: FLAVOUR := -g -gz -fno-asynchronous-unwind-tables
build/workloads/frames-no-cfi: FLAVOUR := -O0 -fno-omit-frame-pointer -DALIGNMENT=16 \
	-fno-asynchronous-unwind-tables
build/workloads/frames-bare: FLAVOUR := -DALIGNMENT=16 -fno-asynchronous-unwind-tables
$(FRAMES_BUILDS): tests/workloads/frames.c
	$(call say,CC) $(CC) -O2 -fomit-frame-pointer $(FLAVOUR) -pthread $< -o $@

build/workloads/frames-musl: tests/workloads/frames.c
	$(call say,CC) musl-gcc -O2 -fomit-frame-pointer -static $< -o $@

# Each step keeps a frame of its own, and writes nothing to it that the source does not.
NESTED_FLAGS := -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-stack-clash-protection
build/workloads/nested-fp: FLAVOUR := -fno-omit-frame-pointer
build/workloads/nested-1: FLAVOUR := -no-pie -DTWIN=1
build/workloads/nested-2: FLAVOUR := -no-pie -DTWIN=2
$(NESTED_PROGRAMS): $(wildcard tests/workloads/nested/*)
	$(call say,CC) $(CC) $(NESTED_FLAGS) $(FLAVOUR) -pthread -rdynamic $(filter %.c,$^) -lunwind -o $@

$(NESTED_LIBRARIES): build/workloads/nested-%.so: tests/workloads/nested/twin.c
	$(call say,CC) $(CC) $(NESTED_FLAGS) -DTWIN=$* -shared -fPIC -Wl,-Bsymbolic $< -o $@

build/workloads/compat: tests/workloads/compat.S
	$(call say,AS) $(CC) -m32 -nostdlib -static $< -o $@

# Mozilla's reader of the Firefox Profiler's format.
$(PROFILER_CLI):
	$(call say,NPM) npm install --prefix build/npm --loglevel error --no-audit --no-fund --no-save \
		--ignore-scripts @firefox-devtools/profiler-cli@0.10.0 >/dev/null

build/bench/%.bpf.o: tests/bench/%.bpf.c
	$(call say,BPF) $(CLANG) $(BPF_FLAGS) -c $< -o $@

build/bench/floor: tests/bench/floor.c build/bench/floor.bpf.o build/bench/floor_timed.bpf.o
	$(call say,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) $< -lbpf -o $@

include tests/fuzz/fuzz.mk tests/lint.mk

.PHONY: demo test soak fuzz bench lint test-programs test-unit test-cli test-guest test-package
.PHONY: test-all test-sanitized test-arm64 emulate-unit
