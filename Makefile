# `make` builds $(O)/sonde and installs nothing. The targets under "Jobs" install what they need.

VERSION := 0.2.0

O ?= build
# One spelling for each folder, since the lists of headers name their objects by it.
override O := $(patsubst $(CURDIR)/%,%,$(abspath $(O)))
PREFIX ?= /usr/local
CLANG ?= clang
ifdef CROSS_COMPILE
CC := $(CROSS_COMPILE)gcc
AR := $(CROSS_COMPILE)ar
endif
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config
PROTOC_C ?= protoc-c
# The distribution's interpreter is the one that sees the distribution's pytest.
PYTHON ?= $(firstword $(wildcard /usr/bin/python3) python3)
# Ubuntu's bpftool on the PATH is a wrapper that works only for the running kernel.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g

LIBRARIES := libbpf libdw libelf libprotobuf-c json-c libseccomp liblzma ncursesw zlib
# The agent loads these as it needs them. The build uses their headers, if it finds them.
OPTIONAL_LIBRARIES ?= $(if $(STATIC),,libmicrohttpd libcurl)
FOUND_LIBRARIES := $(foreach name,$(OPTIONAL_LIBRARIES), \
	$(shell $(PKG_CONFIG) --exists $(name) 2>/dev/null && echo $(name)))
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	$(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iuser -I. -isystem $(O)/generated \
	-DSONDE_VERSION='"$(VERSION)"' $(if $(STATIC),-DSONDE_STATIC) \
	$(addprefix -DSONDE_WITH_,$(FOUND_LIBRARIES))
ALL_CFLAGS = $(SOURCE_FLAGS) $(WARNINGS) $(SANITIZERS) -fstack-protector-strong -pthread \
	$(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = $(SANITIZERS) -pthread -Wl,--as-needed,-z,relro,-z,now $(if $(STATIC),-static) $(LDFLAGS)
LDLIBS = $(shell $(PKG_CONFIG) $(if $(STATIC),--static) --libs $(LIBRARIES)) -liberty -lm
# A dynamic build loads Capstone only in the worker that needs it.
LDLIBS += $(if $(STATIC),-u cs_open -lcapstone)
BPF_ARCH := $(if $(filter aarch64%,$(shell $(CC) -dumpmachine 2>/dev/null)),arm64,x86)
# The BPF target has no headers of its own, so it searches where the C compiler does.
BPF_INCLUDES := $(shell $(CC) $(CPPFLAGS) -E -v -x c /dev/null 2>&1 | sed -n 's|^ \(/[^ ]*\)$$|\1|p')
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -I. -Iuser -Wall -Wextra $(if $(WERROR),-Werror) \
	-D__TARGET_ARCH_$(BPF_ARCH) $(addprefix -idirafter ,$(BPF_INCLUDES)) \
	$(addprefix -include ,$(wildcard bpf/runtime/*.h))

# It is built apart, and carried inside sonde.
PRELOADED := user/source/alloc/preloaded.c
SOURCES := $(filter-out $(PRELOADED),$(sort $(shell find user -name '*.c')))
PROTO_SOURCES := $(patsubst proto/%.proto,$(O)/generated/%.pb-c.c,$(wildcard proto/*.proto))
SKELETONS := $(patsubst bpf/%.bpf.c,$(O)/generated/%.skel.h,$(shell find bpf -name '*.bpf.c'))
OBJECTS := $(SOURCES:%.c=$(O)/%.o) $(PROTO_SOURCES:.c=.o)
UNIT_TESTS := $(patsubst %.c,$(O)/%,$(sort $(shell find tests/unit -name '*_test.c')))

Q := $(if $(V),,@)
say = @$(if $(V),:,printf '  %-6s %s\n' $(1) $@); mkdir -p $(@D)

.PHONY: all generated objects unit-tests install uninstall deb demo clean always
.DELETE_ON_ERROR:
.SECONDARY:

all: $(O)/sonde
generated: $(PROTO_SOURCES) $(SKELETONS) $(O)/generated/syscall_names.h
objects: $(OBJECTS)
unit-tests: $(UNIT_TESTS)

$(O)/sonde: $(OBJECTS)
	$(call say,LINK)
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LDLIBS)

$(O)/libsonde.a: $(filter-out $(O)/user/cli/main.o,$(OBJECTS))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(O)/tests/%_test: $(O)/tests/%_test.o $(O)/libsonde.a
	$(call say,LINK)
	$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

$(O)/%.o: %.c $(O)/tools-found | $(PROTO_SOURCES) $(SKELETONS)
	$(call say,CC)
	$(Q)$(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

# The assembler includes the page, so the compiler's list of headers lacks it.
$(O)/user/format/html.o: $(wildcard user/format/page/*)

# The library needs no particular C library, and takes none of the flags that would tie it to one.
$(O)/generated/preloaded.so: $(PRELOADED) user/source/alloc/records.h $(O)/tools-found
	$(call say,CC)
	$(Q)$(CC) -std=gnu11 -Iuser $(WARNINGS) $(CPPFLAGS) -O2 -shared -fPIC -nostdlib -fno-builtin \
		-fno-stack-protector -fasynchronous-unwind-tables -ftls-model=initial-exec \
		$(if $(filter arm64,$(BPF_ARCH)),-mno-outline-atomics) -o $@ $<

$(O)/user/source/alloc/preload.o: $(O)/generated/preloaded.so
$(O)/user/source/alloc/preload.o: private SOURCE_FLAGS += -DSONDE_PRELOADED='"$(O)/generated/preloaded.so"'

$(O)/generated/syscall_names.h: $(O)/tools-found
	$(call say,GEN)
	$(Q)echo '#include <sys/syscall.h>' | $(CC) $(CPPFLAGS) -dM -E - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' >$@

$(O)/user/source/syscalls/syscalls.o: $(O)/generated/syscall_names.h

$(O)/generated/%.o: $(O)/generated/%.c $(O)/tools-found
	$(call say,CC)
	$(Q)$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(O)/generated/%.pb-c.c: proto/%.proto | $(O)/tools-found
	$(call say,PROTO)
	$(Q)$(PROTOC_C) --proto_path=proto --c_out=$(@D) $<

$(O)/bpf/%.o: bpf/%.bpf.c $(O)/tools-found
	$(call say,BPF)
	$(Q)$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(O)/generated/%.skel.h: $(O)/bpf/%.o
	$(call say,SKEL)
	$(Q)$(BPFTOOL) gen object $(<:.o=.linked.o) $<
	$(Q)$(BPFTOOL) gen skeleton $(<:.o=.linked.o) name $(*F)_bpf >$@

# Touched only when the settings differ from the last build's, and then everything is built again.
$(O)/settings: export SETTINGS = $(CC) $(CLANG) $(ALL_CFLAGS) $(ALL_LDFLAGS)
$(O)/settings: always
	@mkdir -p $(@D); [ "$$SETTINGS" = "$$(cat $@ 2>/dev/null)" ] || printf '%s\n' "$$SETTINGS" >$@

$(O)/tools-found: packaging/check-build-tools.sh $(O)/settings
	$(call say,CHECK)
	$(Q)CC='$(CC) $(CPPFLAGS)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' PROTOC_C='$(PROTOC_C)' \
		PKG_CONFIG='$(PKG_CONFIG)' STATIC='$(STATIC)' $<
	$(Q)touch $@

-include $(shell find $(O)/bpf $(O)/user $(O)/tests/unit -name '*.d' 2>/dev/null)

# For editors and clangd. $(call entries,VARIABLE,FILES) prints each file's entry with that command.
entries = command=$$(printf %s "$$$(1)" | sed 's/["\\]/\\&/g'); for file in $(2); do \
	printf '{"directory": "%s", "file": "%s", "command": "%s -c %s"},\n' \
		'$(CURDIR)' "$$file" "$$command" "$$file"; done
compile_commands.json: export USER_COMMAND = $(CC) $(ALL_CFLAGS)
compile_commands.json: export BPF_COMMAND = $(CLANG) $(BPF_FLAGS)
compile_commands.json: always | generated
	$(call say,JSON)
	$(Q){ $(call entries,USER_COMMAND,$(SOURCES) $$(find tests/unit tests/fuzz -name '*.c')); \
		$(call entries,BPF_COMMAND,$$(find bpf -name '*.c')); } | sed '1s/^/[/; $$s/,$$/]/' >$@

clean:
	rm -rf $(O)

# Jobs. Each builds in a second make, which sees the packages that the first one installed.

BUILD = $(MAKE) --no-print-directory $(or $(filter -j%,$(MAKEFLAGS)),-j$(shell nproc))
# Ends a recipe line: what root built under sudo goes back to the user, whatever the outcome.
HAND_BACK = ; status=$$?; [ -z "$$SUDO_UID" ] || chown -hR "$$SUDO_UID:$$SUDO_GID" $(O); exit $$status

demo:
	@packaging/setup.sh build demo
	@$(BUILD) all && $(O)/sonde record -o $(O)/demo.pb.gz -o $(O)/demo.html -- \
		clang++ -O2 -c tests/fixtures/heavy.cpp -o /dev/null && \
		printf '\nThe flame graph, for a browser: file://%s\n' '$(abspath $(O))/demo.html' $(HAND_BACK)

# Each is a file, a colon, and its place under PREFIX.
INSTALLED := $(O)/sonde:bin/sonde docs/sonde.1:share/man/man1/sonde.1 \
	packaging/completions/sonde.bash:share/bash-completion/completions/sonde \
	packaging/completions/sonde.zsh:share/zsh/site-functions/_sonde \
	packaging/sonde-agent.service:lib/systemd/system/sonde-agent.service \
	packaging/sonde-sysusers.conf:lib/sysusers.d/sonde.conf

# Packagers, who set DESTDIR, see to the build's dependencies themselves.
install:
	@$(if $(DESTDIR)$(wildcard $(O)/sonde),:,packaging/setup.sh build $(if $(STATIC),static))
	@$(BUILD) all $(HAND_BACK)
	@set -e; for each in $(INSTALLED); do \
		case $$each in *:bin/*) mode=755 ;; *) mode=644 ;; esac; \
		install -v -D -m $$mode "$${each%:*}" "$(DESTDIR)$(PREFIX)/$${each##*:}"; \
	done
	@sed -i 's|^ExecStart=/usr/|ExecStart=$(PREFIX)/|' \
		"$(DESTDIR)$(PREFIX)/lib/systemd/system/sonde-agent.service"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ] && command -v systemd-sysusers >/dev/null; then \
		systemd-sysusers "$(abspath $(PREFIX))/lib/sysusers.d/sonde.conf"; \
	fi

uninstall:
	@for each in $(INSTALLED); do rm -fv "$(DESTDIR)$(PREFIX)/$${each##*:}"; done

deb:
	@packaging/setup.sh build deb $(if $(STATIC),static)
	@rm -rf $(O)/deb && $(BUILD) install DESTDIR=$(O)/deb PREFIX=/usr && \
		CC='$(CC)' STRIP=$(CROSS_COMPILE)strip packaging/make-deb.sh $(O)/deb $(VERSION) $(O) $(HAND_BACK)

include tests/jobs.mk
