// What the kernel hands to user space: entries of the maps, and records of the ring.
#pragma once

#include "include/frame.h"
#include "include/registers.h"

#define TASK_NAME_BYTES 16

// One step of the hashes that stand for stacks, processes and code objects.
static inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ (hash >> 29);
}

// The start of such a hash. mix() alone would not tell apart pairs that differ in the same bits.
static inline __u64 mix_pair(__u64 first, __u64 second)
{
	return mix(mix(0, first), second);
}

// Whose sample it is. Ids are those of sonde's pid namespace.
struct sample_owner {
	__u64 exec_id;	   // changes when a process calls exec, and when a pid is used again
	__u64 start_stack; // as in /proc/PID/stat, which lets user space recognize the exec id
	__u64 family;	   // changes at exec, and is the same in a process and all that it forks
	__u64 cgroup_v2_id;
	__u64 cgroup_v1_id; // of the cpu controller, if that is mounted as version 1
	__u32 pid;
	__u32 tid; // 0 in the counts map unless threads are kept apart
	char process_name[TASK_NAME_BYTES];
	char thread_name[TASK_NAME_BYTES];
};

// A stored stack is 0 if empty, an id of the stack trace map shifted over this bit, or else the
// key of its leaf-most chunk.
#define STACK_IS_TRACE 1ULL

#define CHUNK_FRAMES 16

// Stacks are cut from the root, so that those with a common root share chunks.
struct chunk {
	__u64 parent; // the next chunk towards the root, or 0
	__u64 frame_count;
	__u64 frames[CHUNK_FRAMES];
};

enum sample_flag {
	// The user frames came from perf's callchain, so callers are still return addresses, as
	// they always are among kernel frames.
	SAMPLE_FRAME_POINTERS = 1 << 0,
	// The walk goes on in user space, from the record's registers.
	SAMPLE_UNFINISHED = 1 << 1,
	// The record's pc is a return address.
	SAMPLE_PC_IS_RETURN = 1 << 2,
	// The process has no table, or one that is stale or lacks a mapping.
	SAMPLE_WANTS_TABLE = 1 << 3,
	// It is in the ring because a map was full.
	SAMPLE_OVERFLOWED = 1 << 4,
	// The copy was cut short for want of room.
	SAMPLE_COPY_CUT = 1 << 5,
	// The record's pc came from following the frame pointer without a rule.
	SAMPLE_PC_IS_GUESSED = 1 << 6,
	// It is the first in some code of a language runtime, whose names must be read soon.
	SAMPLE_HAS_NEW_CODE = 1 << 7,
};

struct count_key {
	struct sample_owner owner;
	__u64 kernel_stack;
	__u64 user_stack;
	__u64 interpreted_stack;
	__u64 labels;	  // stored as a stack is
	__u32 scale;	  // how many events the sample stands for; 0 is taken for 1
	__u32 detail;	  // up to the source, such as the number of a system call
	__u32 generation; // of the process's table, or 0
	__u8 source;
	__u8 end;    // enum stack_end
	__u16 flags; // enum sample_flag
};

struct count_value {
	__u64 count;
	__u64 weight; // in the source's unit
	__u64 first_ns;
	__u64 last_ns;
	__u64 id; // in the time log: the index of its first entry
};

// An entry of the time log says when a sample was counted, in which set of maps, and in which
// count. Each CPU has a ring of them, in an array that user space maps.
#define LOG_TIME_SHIFT 16
#define LOG_SECOND_SET (1ULL << 31)

static inline __u64 log_entry(__u64 time_ns, __u32 set, __u64 count_id)
{
	return time_ns >> LOG_TIME_SHIFT << 32 | (set ? LOG_SECOND_SET : 0) | count_id;
}

static inline __u32 log_count_id(__u64 entry)
{
	return entry & (LOG_SECOND_SET - 1);
}

// The entry must be from `since_ns` or later, by less than three days.
static inline __u64 log_time_ns(__u64 entry, __u64 since_ns)
{
	return since_ns +
	       ((__u64)(__u32)((entry >> 32) - (since_ns >> LOG_TIME_SHIFT)) << LOG_TIME_SHIFT);
}

enum record_type {
	RECORD_STACK_PAGE,
	RECORD_SAMPLE,
	RECORD_CGROUP,
	RECORD_INTERPRETED,
	RECORD_LABELS,
	RECORD_OF_SOURCE,     // only the source that sent it knows its layout
	RECORD_FIRST_RUNTIME, // likewise, with a type for each language runtime
};

struct record_header {
	__u16 type;
	__u16 source;
	__u32 cpu;
	__u64 time_ns; // ties a sample to the pages and frames that its CPU sent before it
};

#define STACK_PAGE_BYTES 4096
#define MAX_STACK_PAGES 128

// A stack whose top is not known, such as a coroutine's, is taken to be small.
#define UNKNOWN_STACK_BYTES (128ULL * 1024)
#define MAX_STACK_BYTES (256ULL * 1024 * 1024)

static inline __u64 first_stack_page(__u64 sp)
{
	return (sp - RED_ZONE_BYTES) & ~(STACK_PAGE_BYTES - 1ULL);
}

// Where a copy of the stack ends. Stacks other than the main thread's usually end just below their
// thread pointer.
static inline __u64 stack_top(__u64 sp, __u64 start_stack, __u64 thread_pointer)
{
	// The main thread's first frame may reach a little past the address that it started with.
	if (start_stack + 64 - sp < MAX_STACK_BYTES)
		return start_stack + 64;
	return thread_pointer - sp < MAX_STACK_BYTES ? thread_pointer : sp + UNKNOWN_STACK_BYTES;
}

// The part of a stack that was to be copied. A page of it may be absent, if only for the moment in
// which the kernel replaces it.
struct copy_range {
	__u64 start;
	__u64 bytes;
};

struct stack_page_record {
	struct record_header header;
	__u64 address;
	__u8 bytes[STACK_PAGE_BYTES];
};

// The frames of an interpreter, from the leaf. Only frames in use are sent. A full array means that
// the stack may have been cut.
struct interpreted_record {
	struct record_header header;
	__u64 frame_count;
	__u64 frames[MAX_INTERPRETED_FRAMES];
};

struct sample_record {
	struct record_header header;
	struct count_key key; // without the stacks
	__u64 weight;
	__u64 join_id; // by which the source joins this stack to an event that it sends apart
	__u64 of_source[3];
	__u64 exec_vm;
	__u64 mount_namespace;	  // by inode number
	struct copy_range copied; // if it is SAMPLE_UNFINISHED
	struct registers registers;
	__u32 user_frame_count;
	__u32 kernel_frame_count;
	// The user frames and then the kernel's, each from the leaf. Only those in use are sent.
	__u64 frames[MAX_USER_FRAMES + MAX_KERNEL_FRAMES + 1];
};

#define CGROUP_PATH_BYTES 1024

// A cgroup has been made.
struct cgroup_record {
	struct record_header header;
	__u64 id;
	__u64 hierarchy_id;
	char path[CGROUP_PATH_BYTES];
};

enum lost_reason {
	LOST_COUNTS_FULL,
	LOST_STACKS_FULL,
	LOST_MEMORY_BUDGET, // in user space: the window had no room even for its leaf
	LOST_RING_FULL,
	LOST_THREADS_FULL, // the source had no room to follow the thread, so the weight is not
			   // known
	LOST_INTERRUPTED,  // the source's program was in the middle of a run on that CPU
	LOST_BLOCKS_FULL,  // there was no room to watch for the block of memory being freed
	LOST_REASON_COUNT
};

// User space flips this bit of `sequence` to choose the set of maps that samples are counted in.
#define SEQUENCE_SECOND_SET (1ULL << 63)

// Each source has one for each CPU, in an array that user space maps. It fills four cache lines.
struct sample_counters {
	// Odd while a program uses the tables or the counts. Both sides change it atomically, so
	// either the program sees what user space did before, or user space sees the program.
	__u64 sequence;
	__u64 passed;	// runs that passed the filter; each becomes a sample or is lost
	__u64 busy_ns;	// spent in those runs
	__u64 left_out; // other runs of targets: under --user-only, those with no user stack
	__u64 lost[LOST_REASON_COUNT];
	__u64 lost_events[LOST_REASON_COUNT]; // that those samples stand for
	__u64 lost_weight[LOST_REASON_COUNT];
	__u64 overflows; // times that a map was full, whether or not the ring saved the sample
	__u64 logged;	 // entries that it has written to the time log
	__u64 thinned;	 // samples that stand for more events than was asked (see bpf/thinning.h)
	__u64 records_lost; // of the source's own, which found no room in the ring
	__u64 unused[3];
};

_Static_assert(sizeof(struct sample_counters) == 256, "CPUs would share a cache line");
