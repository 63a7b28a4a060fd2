// What the preloaded library tells the kernel, and what the kernel adds to source/block_records.h.
#pragma once

// The first argument of the library's function of this name, on which sonde has a probe.
#define NOTE_FUNCTION sonde_note

enum library_note {
	NOTE_ALLOCATED,	       // the block, its size, and the bytes that it stands for
	NOTE_UNTRACKED,	       // the same, if the library has no room to notice it being freed
	NOTE_FREED,	       // the block
	NOTE_LOADED,	       // whether the program's calls of malloc reach the library
	NOTE_THINNED = 1 << 8, // added to the first two
};

// In the library's file, where sonde fills it in.
#define SETTINGS_MARK "sonde's settings"

struct library_settings {
	char mark[sizeof(SETTINGS_MARK)];
	unsigned long long period_bytes;
	unsigned long long burst_ns;
	unsigned long long time_ratio; // to the time that samples take
};

// A sample's detail, if its leaf is the allocator's own function, and it has no block.
#define TAKEN_AT_ENTRY 1

// Changes that follow those of enum block_change.
#define PROGRAM_STARTED FIRST_CHANGE_OF_SOURCE
#define LIBRARY_LOADED (FIRST_CHANGE_OF_SOURCE + 1) // the note is that of NOTE_LOADED
