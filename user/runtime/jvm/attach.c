#include "runtime/jvm/attach.h"

#include "base/numbers.h"
#include "base/text.h"
#include "runtime/jvm/vm_structs.h"

#define MAX_CODELETS 1024
#define MAX_FLAGS 4096
#define MAX_COUNTERS 4096
#define FIRST_RETURN_BYTECODE 172
#define LAST_RETURN_BYTECODE 177
#define CALL_STUB_REACH 512

#ifdef SONDE_ARM64
#define FRAME_BEGINS "\xfd\x03\x00\x91" // mov x29, sp
#define FRAME_ENDS "\xfd\x7b\xc1\xa8"	// ldp x29, x30, [sp], #16
#else
#define FRAME_BEGINS "\x55\x48\x8b\xec" // push rbp; mov rbp, rsp
#define FRAME_ENDS "\x5d\xc3"		// pop rbp; ret
#endif

struct attach {
	struct jvm_target *target;
	struct vm_structs structs;
	const char *missing; // the first thing that is needed and not listed
};

static void attach_free(struct attach *attach)
{
	vm_structs_free(&attach->structs);
}

static bool has(const struct attach *attach, const char *names)
{
	return vm_structs_find(&attach->structs, names) != NULL;
}

static struct vm_entry need(struct attach *attach, const char *names)
{
	const struct vm_entry *entry = vm_structs_find(&attach->structs, names);

	if (!entry && !attach->missing)
		attach->missing = names;
	return entry ? *entry : (struct vm_entry){ 0 };
}

// `base` is added to its offset.
static struct jvm_field field_at(struct attach *attach, const char *names, uint64_t base)
{
	struct vm_entry entry = need(attach, names);
	uint64_t offset = base + entry.value;

	if (offset / 8 < JVM_OBJECT_WORDS && entry.bytes && offset % 8 + entry.bytes <= 8)
		return (struct jvm_field){ (__u8)(offset / 8),
					   (__u8)(64 - 8 * (offset % 8 + entry.bytes)),
					   (__u8)(64 - 8 * entry.bytes), true };
	attach->missing = attach->missing ?: names;
	return (struct jvm_field){ 0 };
}

static struct jvm_field field(struct attach *attach, const char *names)
{
	return field_at(attach, names, 0);
}

static struct jvm_field optional_field(struct attach *attach, const char *names, uint64_t base)
{
	return has(attach, names) ? field_at(attach, names, base) : (struct jvm_field){ 0 };
}

// The value of a field of that object, or with 0 for the object of a static field.
static uint64_t value_of(struct attach *attach, uint64_t object_addr, const char *names)
{
	struct vm_entry entry = need(attach, names);
	uint64_t value = 0;

	vm_memory_read(attach->target->memory, &value, MIN(entry.bytes, sizeof(value)),
		       object_addr + entry.value);
	return value;
}

static void find_version(struct attach *attach, struct jvm_facts *vm, struct vm_facts *facts)
{
	// Up to Java 8, HotSpot had version numbers of its own.
	bool is_8 = !has(attach, "Abstract_VM_Version::_vm_security_version");
	char text[256];

	vm->release =
		is_8 ? 8 : (__u32)value_of(attach, 0, "Abstract_VM_Version::_vm_major_version");
	vm_memory_string(attach->target->memory, text, sizeof(text),
			 value_of(attach, 0, "Abstract_VM_Version::_s_internal_vm_info_string"));
	const char *version = strstr(text, "JRE (") ?: "JRE (";

	version += strlen("JRE (");
	snprintf(facts->version, sizeof(facts->version), "%.*s", (int)strcspn(version, ")"),
		 version);
	if (strstr(text, " Zero VM"))
		attach->missing = "compiler or template interpreter: it is the Zero build";
}

static void find_blob_fields(struct attach *attach, struct jvm_facts *vm)
{
	struct jvm_layout *layout = &vm->layout;
	uint64_t base = layout->block_header_bytes = (__u8)need(attach, "HeapBlock").value;

	layout->is_used = field(attach, "HeapBlock::Header::_used");
	layout->blob_name = field_at(attach, "CodeBlob::_name", base);
	layout->blob_size = field_at(attach, "CodeBlob::_size", base);
	layout->header_size = field_at(attach, "CodeBlob::_header_size", base);
	layout->code = field_at(attach, "CodeBlob::_code_begin CodeBlob::_code_offset", base);
	layout->frame_words = field_at(attach, "CodeBlob::_frame_size", base);
	layout->frame_complete = field_at(attach, "CodeBlob::_frame_complete_offset", base);
	layout->compile_id = field_at(attach, "nmethod::_compile_id", base);
	layout->original_pc_slot = field_at(attach, "nmethod::_orig_pc_offset", base);
	layout->deopt_handlers[0] =
		field_at(attach,
			 "nmethod::_deoptimize_offset CompiledMethod::_deopt_handler_begin "
			 "nmethod::_deopt_handler_offset nmethod::_deopt_handler_entry_offset",
			 base);
	layout->deopt_handlers[1] = optional_field(
		attach,
		"nmethod::_deoptimize_mh_offset CompiledMethod::_deopt_mh_handler_begin "
		"nmethod::_deopt_mh_handler_offset",
		base);
	layout->nmethod_bytes = (__u16)need(attach, "nmethod").value;
	if (!layout->deopt_handlers[1].exists)
		layout->deopt_handlers[1] = layout->deopt_handlers[0];

	vm->method = field_at(attach, "nmethod::_method CompiledMethod::_method", base);
	vm->oop_maps = field_at(attach, "CodeBlob::_oop_maps", base);
	vm->pcs = field_at(attach, "nmethod::_scopes_pcs_offset", base);
	vm->scopes = field_at(
		attach, "nmethod::_scopes_data_offset CompiledMethod::_scopes_data_begin", base);
	vm->data = field_at(attach, "CodeBlob::_data_offset", base);
	vm->immutable_data = optional_field(attach, "nmethod::_immutable_data", base);
	vm->mutable_data = optional_field(attach, "CodeBlob::_mutable_data", base);
	if (vm->immutable_data.exists)
		vm->immutable_bytes = field_at(attach, "nmethod::_immutable_data_size", base);
	else
		vm->dependencies = field_at(attach, "nmethod::_dependencies_offset", base);
	if (vm->mutable_data.exists)
		vm->relocation_bytes = field_at(attach, "CodeBlob::_relocation_size", base);
	else
		vm->metadata = field_at(attach, "nmethod::_metadata_offset", base);
	vm->oop_map_count = field(attach, "ImmutableOopMapSet::_count OopMapSet::_om_count");
	vm->pc_offset = field(attach, "PcDesc::_pc_offset");
	vm->pc_scope = field(attach, "PcDesc::_scope_decode_offset");
	vm->pc_bytes = (__u32)need(attach, "PcDesc").value;
}

static void find_method_fields(struct attach *attach, struct jvm_facts *vm)
{
	struct jvm_layout *layout = &vm->layout;
	// The low half of the second is the count.
	uint64_t count_offset = need(attach, "Symbol::_refcount Symbol::_hash_and_refcount").value;

	layout->const_method = field(attach, "Method::_constMethod");
	layout->constants = field(attach, "ConstMethod::_constants");
	layout->bytecode_size = field(attach, "ConstMethod::_code_size");
	layout->name_index = field(attach, "ConstMethod::_name_index");
	layout->holder = field(attach, "ConstantPool::_pool_holder");
	layout->class_name = field(attach, "Klass::_name");
	layout->symbol_length = field(attach, "Symbol::_length");
	layout->symbol_header_bytes = (__u8)need(attach, "Symbol::_body").value;
	layout->symbol_mask = ~(0xffffULL << 8 * (count_offset % 8));
	layout->const_method_bytes = (__u16)need(attach, "ConstMethod").value;
	layout->constant_pool_bytes = (__u16)need(attach, "ConstantPool").value;

	vm->method_flags = field(attach, "ConstMethod::_flags ConstMethod::_flags._flags");
	vm->has_lines_flag = (__u32)need(attach, "ConstMethod::_has_linenumber_table "
						 "ConstMethodFlags::_misc_has_linenumber_table")
				     .value;
	vm->source_of_pool = optional_field(attach, "ConstantPool::_source_file_name_index", 0);
	vm->source_of_class = optional_field(attach, "InstanceKlass::_source_file_name_index", 0);
}

// The tables say none of this. A wrong value costs lines, or cuts stacks at a method's entry.
static void add_conventions(struct attach *attach, struct jvm_facts *vm)
{
	struct jvm_layout *layout = &vm->layout;

#ifdef SONDE_ARM64
	layout->bytecode_slot = vm->release == 8 ? 7 : 9;
	layout->sender_sp_register = vm->release < 20 ? 13 : 19;
#else
	layout->bytecode_slot = vm->release == 8 ? 7 : 8;
	layout->sender_sp_register = 13;
#endif
	layout->continuation_entry_bytes =
		has(attach, "ContinuationEntry")
			? (__u16)((need(attach, "ContinuationEntry").value + 15) & ~15ULL)
			: 64;
}

static int compare_heaps(const void *a, const void *b)
{
	return COMPARE(((const struct jvm_heap *)a)->start, ((const struct jvm_heap *)b)->start);
}

// Returns whether there is a code cache.
static bool find_heaps(struct attach *attach, struct jvm_layout *layout)
{
	uint64_t array =
		has(attach, "CodeCache::_heap") ? 0 : value_of(attach, 0, "CodeCache::_heaps");
	uint64_t list = array ? value_of(attach, array, "GrowableArray<int>::_data")
			      : need(attach, "CodeCache::_heap CodeCache::_heaps").value;
	uint64_t count = array ? value_of(attach, array,
					  "GrowableArrayBase::_len GenericGrowableArray::_len")
			       : 1;
	uint64_t end = 0;

	if (!count || count > JVM_MAX_HEAPS)
		return false;
	for (size_t i = 0; i < count; i++) {
		uint64_t heap = vm_memory_word(attach->target->memory, list + i * sizeof(heap));
		uint64_t memory = heap + need(attach, "CodeHeap::_memory").value;
		uint64_t map = heap + need(attach, "CodeHeap::_segmap").value;

		layout->heaps[i].segment_map = value_of(attach, map, "VirtualSpace::_low");
		layout->heaps[i].start = value_of(attach, memory, "VirtualSpace::_low");
		layout->segment_shift =
			(__u8)value_of(attach, heap, "CodeHeap::_log2_segment_size");
		end = MAX(end, value_of(attach, memory, "VirtualSpace::_high_boundary"));
	}
	qsort(layout->heaps, count, sizeof(*layout->heaps), compare_heaps);
	layout->code_start = layout->heaps[0].start;
	layout->code_bytes = end - layout->code_start;
	for (size_t i = 0; i < JVM_MAX_HEAPS; i++)
		layout->heaps[i].start =
			i < count ? layout->heaps[i].start - layout->code_start : UINT64_MAX;
	return layout->code_start && layout->code_bytes <= JVM_MAX_CODE_BYTES;
}

static void extend(struct jvm_range *range, uint64_t start, uint64_t bytes)
{
	*range = (struct jvm_range){ range->end ? range->start : (__u32)start,
				     (__u32)(start + bytes) };
}

// The interpreter is a queue of codelets. Returns whether the JVM has made them all.
static bool find_interpreter(struct attach *attach, struct jvm_layout *layout)
{
	uint64_t queue = value_of(attach, 0, "AbstractInterpreter::_code");
	uint64_t codelet = value_of(attach, queue, "StubQueue::_stub_buffer");
	uint64_t end = codelet + value_of(attach, queue, "StubQueue::_queue_end");
	char name[64] = "";

	for (int i = 0; i < MAX_CODELETS && codelet < end; i++) {
		uint64_t bytes = value_of(attach, codelet, "InterpreterCodelet::_size");
		uint64_t bytecode = value_of(attach, codelet, "InterpreterCodelet::_bytecode");
		uint64_t start = codelet - layout->code_start;

		vm_memory_string(attach->target->memory, name, sizeof(name),
				 value_of(attach, codelet, "InterpreterCodelet::_description"));
		extend(&layout->interpreter, start, bytes);
		if (strstr(name, "method entry point"))
			extend(&layout->method_entries, start, bytes);
		if (bytecode >= FIRST_RETURN_BYTECODE && bytecode <= LAST_RETURN_BYTECODE)
			extend(&layout->returns, start, bytes);
		codelet += bytes;
	}
	return layout->returns.end &&
	       text_starts_with(name, attach->target->vm.release == 8 ? "_shouldnotreachhere"
								      : "deoptimization entry");
}

static bool find_call_stub(struct attach *attach, struct jvm_layout *layout)
{
	uint64_t address = value_of(attach, 0, "StubRoutines::_call_stub_return_address");
	char code[2 * CALL_STUB_REACH] = { 0 };
	const char *call = code + CALL_STUB_REACH;
	const char *begins = call;

	vm_memory_read_some(attach->target->memory, code, sizeof(code), address - CALL_STUB_REACH);
	const char *ends =
		memmem(call, CALL_STUB_REACH, FRAME_ENDS, sizeof(FRAME_ENDS) - 1) ?: call;

	while (begins > code + 4 && memcmp(begins - 4, FRAME_BEGINS, 4) != 0)
		begins--;
	layout->call_stub_return = (__u32)(address - layout->code_start);
	layout->call_stub =
		(struct jvm_range){ layout->call_stub_return - (__u32)(call - begins),
				    layout->call_stub_return + (__u32)(ends - call) + 1 };
	return jvm_is_code(layout, address);
}

// The address of one of the counters that jstat shows, or 0. -XX:-UsePerfData turns them off.
static uint64_t find_counter(struct attach *attach, const char *wanted)
{
	uint64_t prologue = value_of(attach, 0, "PerfMemory::_prologue");
	uint64_t entry = prologue + value_of(attach, prologue, "PerfDataPrologue::entry_offset");
	uint64_t count = value_of(attach, prologue, "PerfDataPrologue::num_entries");
	char name[64];

	for (uint64_t i = 0; i < MIN(count, MAX_COUNTERS); i++) {
		vm_memory_string(attach->target->memory, name, sizeof(name),
				 entry + value_of(attach, entry, "PerfDataEntry::name_offset"));
		if (!strcmp(name, wanted))
			return entry + value_of(attach, entry, "PerfDataEntry::data_offset");
		entry += value_of(attach, entry, "PerfDataEntry::entry_length");
	}
	return 0;
}

static bool is_flag_set(struct attach *attach, const char *wanted)
{
	uint64_t flag = value_of(attach, 0, "JVMFlag::flags Flag::flags");
	uint64_t count = value_of(attach, 0, "JVMFlag::numFlags Flag::numFlags");
	char name[64];

	for (uint64_t i = 0; i < MIN(count, MAX_FLAGS); i++) {
		if (!strcmp(wanted,
			    vm_memory_string(attach->target->memory, name, sizeof(name),
					     value_of(attach, flag, "JVMFlag::_name Flag::_name"))))
			return vm_memory_word(
				       attach->target->memory,
				       value_of(attach, flag, "JVMFlag::_addr Flag::_addr")) &
			       UINT8_MAX;
		flag += need(attach, "JVMFlag Flag").value;
	}
	return false;
}

// A JVM can be read without these.
static void find_extras(struct attach *attach, struct vm_facts *facts, const struct elf_file *file,
			uint64_t bias)
{
	struct jvm_facts *vm = &attach->target->vm;
	uint64_t heap = value_of(attach, 0, "Universe::_collectedHeap");
	struct symbol_table symbols;

	facts->unload_counter =
		find_counter(attach, "java.cls.unloadedClasses")
			?: heap + need(attach, "CollectedHeap::_total_collections").value;
	vm->has_debug_non_safepoints = is_flag_set(attach, "DebugNonSafepoints");
	symbol_table_open(file, SHT_SYMTAB, &symbols);
	uint64_t list = symbol_table_find(&symbols, "_ZN12StubCodeDesc5_listE").st_value;

	vm->stub_list = list ? bias + list : 0;
}

int jvm_attach(struct vm_target *process, const struct elf_file *file, uint64_t bias,
	       struct error *err)
{
	struct jvm_reader reader = { .memory = &process->memory };
	struct jvm_target target = { .reader = &reader, .memory = &process->memory };
	AUTO(attach_free) struct attach attach = { .target = &target };
	struct vm_facts *facts = &process->facts;
	struct jvm_facts *vm = &target.vm;
	struct symbol_table exports;

	symbol_table_open(file, SHT_DYNSYM, &exports);
	if (elf_file_is_32_bit(file) || !symbol_table_find(&exports, "gHotSpotVMStructs").st_value)
		return error_say(err, -ENOTSUP, "it is not a 64-bit HotSpot JVM");
	// Parts of the tables are filled in as the library is loaded.
	if (!vm_structs_read(&attach.structs, &target, &exports, bias) ||
	    !has(&attach, "AbstractInterpreter::_code"))
		return error_say(err, -EAGAIN, "its tables cannot be read");
	find_version(&attach, vm, facts);
	if (!attach.missing && !value_of(&attach, 0, "AbstractInterpreter::_code"))
		return error_say(err, -EAGAIN, "it has not made its interpreter");
	find_blob_fields(&attach, vm);
	find_method_fields(&attach, vm);
	add_conventions(&attach, vm);
	bool is_ready = find_heaps(&attach, &vm->layout) &&
			find_interpreter(&attach, &vm->layout) &&
			find_call_stub(&attach, &vm->layout);

	if (attach.missing)
		return error_say(err, -ENOTSUP, "HotSpot %s has no %s", facts->version,
				 attach.missing);
	if (!is_ready)
		return error_say(err, -EAGAIN, "its code cache or its interpreter makes no sense");
	find_extras(&attach, facts, file, bias);
	facts->process.code_start = vm->layout.code_start;
	facts->process.code_bytes = vm->layout.code_bytes;
	memcpy(facts->process.data, &vm->layout, sizeof(vm->layout));
	memcpy(facts->own, vm, sizeof(*vm));
	return 0;
}
