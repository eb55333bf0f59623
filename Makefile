# SPDX-License-Identifier: GPL-2.0-only
#
#   make            ./kscope; every other output goes under build/
#   make SANITIZE=1 build/sanitize/kscope, with ASan and UBSan
#   make demo | test | test-all | bench | lint   each installs the Debian packages it needs first
#   make install    honours PREFIX and DESTDIR
#   make deb        a package, in build/deb/

VERSION := 0.1.0
PREFIX ?= /usr/local
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
ARCH := $(patsubst aarch64,arm64,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null))))
JOBS := $(if $(findstring jobserver,$(MAKEFLAGS)),,-j$(shell nproc))
MAKEFLAGS += --no-print-directory

COMPILER := $(CC)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
ifdef FUZZ
O := build/fuzz
KSCOPE := $(O)/kscope
COMPILER := $(CLANG)
VARIANT := $(SANITIZERS) -fsanitize=fuzzer-no-link
else ifdef SANITIZE
O := build/sanitize
KSCOPE := $(O)/kscope
VARIANT := $(SANITIZERS)
else
O := build/release
KSCOPE := kscope
VARIANT := -DHAVE_TCMALLOC
ALLOCATOR := -ltcmalloc_minimal
endif

LIBPERF := build/libperf
GEN := build/generated
PACKAGES := libtraceevent libtracefs libbpf libelf libdw liblzma libunwind-generic \
	zlib libzstd libprotobuf-c
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow \
	-Wmissing-prototypes -Wvla $(if $(WERROR),-Werror)
INCLUDES = -Iinclude -Ilib -I. -isystem $(GEN) -isystem $(LIBPERF)/include \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I $(PACKAGES)))
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DKSCOPE_VERSION='"$(VERSION)"'
COMPILE = $(COMPILER) $(LANGUAGE) $(WARNINGS) $(INCLUDES) $(VARIANT) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LIBS = $(LIBPERF)/libperf.a $(shell pkg-config --libs $(PACKAGES)) -liberty $(ALLOCATOR) -pthread
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-unused-parameter -Werror -Iinclude \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

LIB_SOURCES := $(wildcard lib/*/*.c lib/*/*/*.c arch/*.c arch/$(ARCH)/*.c)
APP_SOURCES := $(wildcard main.c profilers/*.c profilers/*/*.c profilers/*/*/*.c)

UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
SKELETONS := $(patsubst bpf/%.bpf.c,$(GEN)/%.skel.h,$(wildcard bpf/*.bpf.c))
SYSCALL_NAMES := $(GEN)/syscall_names.h $(GEN)/generic_syscall_names.h \
	$(if $(filter x86_64,$(ARCH)),$(GEN)/compat_syscall_names.h)
GENERATED := $(SKELETONS) $(SYSCALL_NAMES) $(GEN)/pprof.pb-c.c $(LIBPERF)/libperf.a
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(O)/%)
WORKLOADS := $(patsubst tests/%.c,build/%,$(wildcard tests/workloads/*.c))
objects = $(1:%.c=$(O)/%.o)

ifeq ($(V),)
say = @printf '  %-8s%s\n' $(1) $@; mkdir -p $(@D);
else
say = mkdir -p $(@D);
endif

.DEFAULT_GOAL := $(KSCOPE)
include profilers/optional.mk

$(KSCOPE): $(call objects,$(APP_SOURCES)) $(O)/libkscope.a
	$(call say,LINK) $(CC) $(VARIANT) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(O)/libkscope.a: $(call objects,$(LIB_SOURCES) $(GEN)/pprof.pb-c.c)
	$(call say,AR) rm -f $@ && $(AR) rcs $@ $^

$(O)/%.o: %.c $(LIBPERF)/libperf.a | $(GENERATED)
	$(call say,CC) $(COMPILE) -c $< -o $@

# The one file that sees libperf's internal headers, and the kernel headers that they need.
LIBPERF_INTERNAL := -isystem $(LIBPERF)/internal -isystem $(LIBPERF)/arch/$(ARCH:x86_64=x86)/include
$(O)/lib/perf/libperf.o: INCLUDES += $(LIBPERF_INTERNAL)

$(LIBPERF)/libperf.a: scripts/build-libperf
	@scripts/check-packages $(PACKAGES) libtcmalloc_minimal libmicrohttpd
	$(call say,LIBPERF) CC='$(CC)' scripts/build-libperf $(@D) $(LINUX_SRC)

$(GEN)/%.bpf.o: bpf/%.bpf.c $(wildcard bpf/*.h) include/kscope/wait_kinds.h | $(LIBPERF)/libperf.a
	$(call say,BPF) $(CLANG) $(BPF_FLAGS) -c $< -o $@.tmp && $(BPFTOOL) gen object $@ $@.tmp

$(GEN)/%.skel.h: $(GEN)/%.bpf.o
	$(call say,SKEL) $(BPFTOOL) gen skeleton $< >$@

# System headers leave no trace in the dependency files, and skeletons are included as such.
$(call objects,$(shell grep -l '\.skel\.h' $(LIB_SOURCES) $(UNIT_SOURCES))): $(SKELETONS)

$(GEN)/%.pb-c.c: lib/export/pprof/%.proto | $(LIBPERF)/libperf.a
	$(call say,PROTO) protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(O)/lib/export/pprof/pprof.o: $(GEN)/pprof.pb-c.c
$(O)/lib/export/flame/flame.o: lib/export/flame/flame.css lib/export/flame/flame.js
$(O)/lib/export/flame/html.o: lib/export/flame/html.css lib/export/flame/html.js

UNISTD := asm/unistd.h
$(GEN)/compat_syscall_names.h: UNISTD := asm/unistd_32.h
$(GEN)/generic_syscall_names.h: UNISTD := asm-generic/unistd.h \
	$(addprefix -D__ARCH_WANT_,RENAMEAT NEW_STAT SET_GET_RLIMIT SYS_CLONE3 MEMFD_SECRET)
$(SYSCALL_NAMES):
	$(call say,GEN) $(CC) -E -dM -include $(UNISTD) - </dev/null | \
		sed -n '/__NR_syscalls\|__NR_arch_specific/d; s/^#define __NR_\([a-z0-9_]*\) .*/[__NR_\1] = "\1",/p' | \
		sort >$@

$(O)/tests/unit/%_test: $(O)/tests/unit/%_test.o $(O)/tests/unit/helpers.a $(O)/libkscope.a
	$(call say,LINK) $(CC) $(VARIANT) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) \
		$(LIBS) -lcmocka -o $@

$(O)/tests/unit/why_test: $(call objects,$(filter-out %/why.c,$(wildcard profilers/why/*.c)))

$(O)/tests/unit/helpers.a: $(call objects,$(UNIT_HELPERS))
	$(call say,AR) rm -f $@ && $(AR) rcs $@ $^

FRAME_POINTERS := -fomit-frame-pointer
build/workloads/framed: FRAME_POINTERS := -fno-omit-frame-pointer
build/workloads/%: tests/workloads/%.c
	$(call say,CC) $(CC) -O2 -g $(FRAME_POINTERS) -pthread $< -o $@

PAGES := $(wildcard Documentation/*.md Documentation/profilers/*.md)
MAN_PAGES := $(PAGES:Documentation/%.md=build/man/%)
INSTALLED = $(DESTDIR)$(PREFIX)

build/man/%: Documentation/%.md scripts/man-page $(KSCOPE)
	$(call say,MAN) scripts/man-page $(abspath $(KSCOPE)) $< >$@

# A man page goes under the first name in its NAME section, and the others are links to it.
install: $(KSCOPE) $(MAN_PAGES)
	install -D -m 755 $(KSCOPE) "$(INSTALLED)/bin/kscope"
	install -D -m 644 completion/kscope "$(INSTALLED)/share/bash-completion/completions/kscope"
	@for file in $$(find README.md CHANGELOG.md Documentation contrib examples -type f); do \
		install -D -m 644 $$file "$(INSTALLED)/share/doc/kscope/$$file" || exit; \
	done
	@for page in $(MAN_PAGES); do \
		section=$$(sed -n 's/^\.TH "[^"]*" "\(.\)".*/\1/p' $$page); \
		folder="$(INSTALLED)/share/man/man$$section"; \
		set -- $$(sed -n '/^kscope.* - /{s/ - .*//; s/,//g; p; q}' $$page); \
		install -D -m 644 $$page "$$folder/$$1.$$section" || exit; \
		for name; do \
			[ $$name = $$1 ] || ln -sf $$1.$$section "$$folder/$$name.$$section" || exit; \
		done; \
	done

# From a copy, since dpkg-buildpackage cleans its tree and writes above it.
deb:
	@scripts/setup build deb
	rm -rf build/deb && mkdir -p build/deb/kscope
	cp -r $(filter-out build kscope,$(wildcard *)) build/deb/kscope
	cd build/deb/kscope && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage --build=binary --no-sign

clean:
	rm -rf build kscope

include tests/tests.mk
-include $(wildcard $(O)/*.d $(O)/*/*.d $(O)/*/*/*.d $(O)/*/*/*/*.d)

.PHONY: install deb clean
.DELETE_ON_ERROR:
.SECONDARY:
