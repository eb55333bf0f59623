# SPDX-License-Identifier: GPL-2.0-only
# The parts of `make lint`, and `make format`.

C_FILES := $(shell find $(wildcard main.c arch bpf include lib profilers tests) -name '*.[ch]')
SHELL_FILES := $(wildcard scripts/* completion/* .ci/run tests/guest/run-in-guest)
TIDY := $(addprefix tidy/,$(LIB_SOURCES) $(APP_SOURCES) \
	$(filter tests/%.c bpf/%.c,$(C_FILES)))

lint-format:
	clang-format --dry-run --Werror $(C_FILES)

lint-scripts:
	shellcheck $(SHELL_FILES)
	$(PYTHON) -m flake8 tests examples profilers
	$(PYTHON) -m mypy --strict --cache-dir=build/mypy tests/bench

lint-layers: $(LIBPERF)/libperf.a
	scripts/check-layers
	@# Each public header compiles alone, with nothing private in reach.
	@for header in include/kscope/*.h; do \
		$(CC) $(LANGUAGE) $(WARNINGS) -Werror $(filter-out -Ilib -I.,$(INCLUDES)) \
			-fsyntax-only -include $$header -x c /dev/null || exit; \
	done

lint-calls: $(call objects,$(LIB_SOURCES) $(APP_SOURCES))
	@scripts/check-calls $(O) $^

tidy/lib/perf/libperf.c: INCLUDES += $(LIBPERF_INTERNAL)
tidy/%.bpf.c:
	@clang-tidy --quiet $*.bpf.c -- $(BPF_FLAGS) -fno-caret-diagnostics
tidy/%.c: | $(GENERATED)
	@clang-tidy --quiet $*.c -- $(LANGUAGE) $(WARNINGS) -Werror $(INCLUDES) $(VARIANT) \
		-fno-caret-diagnostics

format:
	clang-format -i $(C_FILES)

.PHONY: format lint-format lint-scripts lint-layers lint-calls
