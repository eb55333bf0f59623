# SPDX-License-Identifier: GPL-2.0-only
# sql and python load their libraries on use. Without the headers, each has only its monitor.c.
PYTHON_PREFIX := $(shell pkg-config --variable=exec_prefix python3-embed 2>/dev/null)
OPTIONAL := $(shell pkg-config --exists 'sqlite3 >= 3.38' 2>/dev/null && echo sql; \
	pkg-config --exists 'python3-embed >= 3.10' 2>/dev/null && echo python)
optional_sources = $(filter-out %/monitor.c,$(wildcard $(1:%=profilers/script/%/*.c)))
APP_SOURCES := $(filter-out $(call optional_sources,$(filter-out $(OPTIONAL),sql python)),$(APP_SOURCES))

$(O)/profilers/script/sql/%.o tidy/profilers/script/sql/%.c: INCLUDES += \
	$(if $(filter sql,$(OPTIONAL)),-DHAVE_SQL $(shell pkg-config --cflags sqlite3))
PYTHON_FLAGS = -DHAVE_PYTHON -DPYTHON_PREFIX='"$(PYTHON_PREFIX)"' \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I python3-embed))
$(O)/profilers/script/python/%.o tidy/profilers/script/python/%.c: INCLUDES += \
	$(if $(filter python,$(OPTIONAL)),$(PYTHON_FLAGS))
$(O)/profilers/script/python/interpreter.o: profilers/script/python/runtime.py

# Its name changes when one of those packages comes or goes. It is made at once, since under
# .SECONDARY a missing file outdates nothing.
OPTIONAL_STAMP := $(GEN)/with$(subst $() ,,$(OPTIONAL:%=-%)).stamp
$(O)/profilers/script/sql/monitor.o $(O)/profilers/script/python/monitor.o: $(OPTIONAL_STAMP)
$(if $(wildcard $(OPTIONAL_STAMP)),,$(shell mkdir -p $(GEN); rm -f $(GEN)/with*.stamp; touch $(OPTIONAL_STAMP)))
$(OPTIONAL_STAMP):
	@mkdir -p $(@D) && touch $@
