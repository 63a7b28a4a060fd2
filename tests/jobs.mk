# The jobs that check and measure. Part of the Makefile.

TESTS ?= $(wildcard tests/unit tests/e2e)
RUN_PYTHON = SONDE_BUILD=$(abspath $(O)) PYTHONDONTWRITEBYTECODE=1 $(PYTHON)

.PHONY: test test-vm lint lint-musl format bench

test:
	@packaging/setup.sh build test
	@$(BUILD) all unit-tests && $(BUILD) O=$(O)/sanitized SANITIZE=1 unit-tests && \
		$(RUN_PYTHON) -m pytest $(TESTS) $(TEST_FLAGS) $(HAND_BACK)

test-vm:
	@packaging/setup.sh build static test vm
	@$(RUN_PYTHON) -m pytest tests/vm $(TEST_FLAGS) $(HAND_BACK)

bench:
	@packaging/setup.sh build test bench
	@$(BUILD) all && $(RUN_PYTHON) tests/bench/run.py $(BENCH) $(HAND_BACK)

lint:
	@packaging/setup.sh build test lint
	@$(BUILD) O=$(O)/lint-gcc CC=gcc WERROR=1 all && \
		$(BUILD) O=$(O)/lint-clang CC=$(CLANG) WERROR=1 all && \
		$(BUILD) O=$(O)/lint-clang CC=$(CLANG) WERROR=1 --keep-going tidy style $(HAND_BACK)

lint-musl:
	@packaging/setup.sh build lint
	@.ci/musl-headers.sh $(O)/lint-musl/headers && $(BUILD) O=$(O)/lint-musl CC=musl-gcc WERROR=1 \
		CFLAGS=-O0 CPPFLAGS='-idirafter $(abspath $(O))/lint-musl/headers' objects $(HAND_BACK)

C_FILES = $(shell find bpf include vmlinux user tests -name '*.[ch]' -o -name '*.cpp')
TIDY_FILES := $(SOURCES) $(wildcard bpf/*.bpf.c tests/unit/*/*.c)

format:
	clang-format -i $(C_FILES)

style:
	@PYTHON=$(PYTHON) .ci/lint

.PHONY: style tidy $(TIDY_FILES:%=tidy/%)
tidy: $(TIDY_FILES:%=tidy/%)
$(TIDY_FILES:%=tidy/%): tidy/%: generated
	@out=$$(clang-tidy --quiet $* -- $(if $(filter bpf/%,$*),$(BPF_FLAGS),$(SOURCE_FLAGS)) 2>&1) || \
		{ printf '%s\n' "$$out"; exit 1; }
