# The jobs that check and measure. Part of the Makefile.

CHECK_TESTS := tests/unit tests/commands
TESTS ?= $(CHECK_TESTS) tests/fuzz tests/e2e
FUZZ_SECONDS ?= 120
FUZZERS := $(patsubst %.c,$(O)/%,$(wildcard tests/fuzz/*_fuzz.c))
RUN_PYTHON = SONDE_BUILD=$(abspath $(O)) PYTHONDONTWRITEBYTECODE=1 $(PYTHON)
PYTEST = $(RUN_PYTHON) -m pytest --numprocesses=$(shell nproc) --maxprocesses=4

# clang takes a null pointer plus 0 for an error, which is where every empty vector ends.
SANITIZED_CFLAGS := -O1 -g -fno-omit-frame-pointer -fno-sanitize=pointer-overflow
BUILD_SANITIZED = $(BUILD) O=$(O)/sanitized CC=$(CLANG) SANITIZE=1 CFLAGS='$(SANITIZED_CFLAGS)'

.PHONY: check test test-faults test-sanitized test-threads test-compatibility test-service test-vm
.PHONY: test-runtimes fuzz fuzzers lint lint-musl format bench

# Needs no root and no network, and installs nothing.
check: TESTS = $(CHECK_TESTS)
check:
	@$(BUILD) all unit-tests && $(PYTEST) -m 'not sanitized_build' $(TESTS) $(TEST_FLAGS) $(HAND_BACK)

test:
	@packaging/setup.sh build test
	@$(BUILD) all unit-tests && $(BUILD_SANITIZED) unit-tests fuzzers && \
		$(PYTEST) $(TESTS) $(TEST_FLAGS) $(HAND_BACK)

test-sanitized: TESTS = tests/commands tests/e2e
test-sanitized:
	@packaging/setup.sh build test
	@$(BUILD_SANITIZED) all && \
		SONDE_SANITIZED=$(if $(BRIEF),brief,all) $(PYTEST) $(TESTS) $(TEST_FLAGS) $(HAND_BACK)

test-threads: TESTS = tests/e2e/agent tests/e2e/runtimes
test-threads:
	@packaging/setup.sh build test
	@$(BUILD) all && $(BUILD) O=$(O)/threads CC=$(CLANG) SANITIZE_THREADS=1 \
		CFLAGS='-O0 -g -fsanitize=thread' all && \
		SONDE_SANITIZED=threads $(PYTEST) $(TESTS) $(TEST_FLAGS) $(HAND_BACK)

test-compatibility:
	@packaging/setup.sh build test
	@$(BUILD) all && $(PYTEST) tests/compatibility $(TEST_FLAGS) $(HAND_BACK)

# The releases come from conda-forge.
JAVA_RELEASES ?= 8 11 17 21 25
NODE_RELEASES ?= 18 20 22 24 26
# A t stands for a free-threaded build.
PYTHON_RELEASES ?= 3.8 3.9 3.10 3.11 3.12 3.13 3.14 3.15 3.13t 3.14t
RUBY_RELEASES ?= 3.1 3.2 3.3 3.4 4.0
PHP_RELEASES ?= 7.4 8.0 8.1 8.5
PERL_RELEASES ?= 5.32 5.44
RUNTIMES = $(abspath $(O))/runtimes
test-runtimes: JAVAS = $(JAVA_RELEASES:%=$(RUNTIMES)/openjdk-%/bin/java)
test-runtimes: NODES = $(NODE_RELEASES:%=$(RUNTIMES)/nodejs-%/bin/node)
test-runtimes: PYTHONS = $(PYTHON_RELEASES:%=$(RUNTIMES)/python-%/bin/python)
test-runtimes: RUBIES = $(RUBY_RELEASES:%=$(RUNTIMES)/ruby-%/bin/ruby)
test-runtimes: PHPS = $(PHP_RELEASES:%=$(RUNTIMES)/php-%/bin/php)
test-runtimes: PERLS = $(PERL_RELEASES:%=$(RUNTIMES)/perl-%/bin/perl)
test-runtimes: LISTS = JAVAS NODES PYTHONS RUBIES PHPS PERLS
test-runtimes: TESTS = $(addprefix tests/e2e/runtimes/test_,java.py node.py jit.py python.py scripts.py)
test-runtimes:
	@packaging/setup.sh build test
	@$(BUILD) all $(foreach list,$(LISTS),$($(list))) && \
		$(foreach list,$(LISTS),SONDE_$(list)=$$(echo $($(list)) | tr ' ' :)) \
		$(PYTEST) $(TESTS) $(TEST_FLAGS) $(HAND_BACK)

# The folder of such a program is named PACKAGE-RELEASE.
$(RUNTIMES)/%:
	@command -v micromamba >/dev/null || \
		{ echo "Runtimes' other releases come through micromamba. Put it on the PATH." >&2; exit 1; }
	micromamba create -q -y -p $(@D:/bin=) -c conda-forge \
		$(patsubst python=%t,python-freethreading=%,$(subst -,=,$(notdir $(@D:/bin=))))

test-faults:
	@packaging/setup.sh build test
	@$(BUILD) all && $(PYTEST) tests/faults $(TEST_FLAGS) $(HAND_BACK)

ifdef SANITIZE
$(O)/sonde: $(O)/tests/support/sanitizer_reports.o
$(O)/sonde: private ALL_LDFLAGS += -Wl,--wrap=posix_spawn
endif
ifdef SANITIZE_THREADS
$(O)/sonde: $(O)/tests/support/thread_reports.o
$(O)/sonde: private ALL_LDFLAGS += -fsanitize=thread \
	-Wl,--wrap=posix_spawn,--wrap=flockfile,--wrap=funlockfile
endif

fuzz:
	@packaging/setup.sh build test
	@$(BUILD) all && $(BUILD) O=$(O)/fuzz CC=$(CLANG) SANITIZE=1 \
		CFLAGS='$(SANITIZED_CFLAGS) -fsanitize=fuzzer-no-link' fuzzers && \
		SONDE_FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTEST) -rP tests/fuzz $(TEST_FLAGS) $(HAND_BACK)

fuzzers: $(FUZZERS)
$(O)/tests/fuzz/%_fuzz: $(O)/tests/fuzz/%_fuzz.o $(O)/libsonde.a
	$(call say,LINK)
	$(Q)$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)
$(O)/tests/fuzz/elf_names_fuzz: private ALL_LDFLAGS += -Wl,--wrap=worker_open

-include $(wildcard $(O)/tests/fuzz/*.d)

test-service:
	@packaging/setup.sh build test deb
	@$(BUILD) all && $(PYTEST) tests/service $(TEST_FLAGS) $(HAND_BACK)

test-vm:
	@packaging/setup.sh build static test vm
	@$(PYTEST) --dist=loadgroup tests/vm $(TEST_FLAGS) $(HAND_BACK)

bench:
	@packaging/setup.sh build test bench
	@$(BUILD) all && $(RUN_PYTHON) tests/bench/run.py $(BENCH) $(HAND_BACK)

# clang-tidy gives clang's warnings. Where every build has -Werror, gcc's need no build of their own.
lint:
	@packaging/setup.sh build test lint
	@$(BUILD) O=$(O)$(if $(WERROR),,/lint) WERROR=1 --keep-going all unit-tests tidy style $(HAND_BACK)

lint-musl:
	@packaging/setup.sh build lint
	@.ci/musl-headers.sh $(O)/lint-musl/headers && $(BUILD) O=$(O)/lint-musl CC=musl-gcc WERROR=1 \
		CFLAGS=-O0 CPPFLAGS='-idirafter $(abspath $(O))/lint-musl/headers' objects $(HAND_BACK)

C_FILES = $(shell find bpf include vmlinux user tests -name '*.[ch]' -o -name '*.cpp')
TIDY_FILES := $(SOURCES) $(PRELOADED) $(shell find bpf tests/unit tests/fuzz tests/support -name '*.c')
# The analyzer takes nearly all of lint's time, and gives a function 225,000 steps by default.
TIDY_FLAGS := $(if $(BRIEF),-Xclang -analyzer-config -Xclang max-nodes=10000)

format:
	@clang-format -i $(C_FILES)

style:
	@PYTHON=$(PYTHON) .ci/lint

.PHONY: style tidy $(TIDY_FILES:%=tidy/%)
tidy: $(TIDY_FILES:%=tidy/%)
$(TIDY_FILES:%=tidy/%): tidy/%: generated
	@out=$$(clang-tidy --quiet $* -- $(if $(filter bpf/%,$*),$(BPF_FLAGS),$(SOURCE_FLAGS) $(WARNINGS)) \
		$(TIDY_FLAGS) 2>&1) || { printf '%s\n' "$$out"; exit 1; }
