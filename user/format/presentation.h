// What is to be shown, and how. Each format takes from it what applies to it.
#pragma once

#include "profile/filter.h"
#include "profile/view.h"

#define ALL_ROWS SIZE_MAX

#define OVERVIEW_CELLS 1000

// What an agent has besides the samples of one page. Times are milliseconds since 1970.
struct page_store {
	int64_t since_ms;
	int64_t until_ms;
	int64_t cell_ms;
	size_t cell_count;
	// For each cell the value for a millisecond, or -1 if that is not known: over all of the
	// cell, and in its busiest second.
	double means[OVERVIEW_CELLS];
	double peaks[OVERVIEW_CELLS];
	bool is_reduced; // a shorter range would have more detail
	const char *note;
};

struct gate;
struct listing;

struct presented {
	const struct profile *profile;
	const struct profile *hidden; // what filter_by_frames() has dropped, or null
	const char *name;	      // may be null
	int64_t whole;		      // what shares are of, if a filter has hidden some of it
	double thinned_to; // if it is an estimate, the value that one of the samples read stands
			   // for
};

// Zeros are the defaults. It compares if SIDE_BEFORE has a profile, which must then have the
// sample types of the other.
struct presentation {
	struct presented sides[SIDE_COUNT];
	const char *sample_type;
	const char *filter; // as the user gave it
	bool is_absolute;
	bool inverted;
	double min_percent; // of the narrowest node of a tree or a picture

	bool compares_ranges; // of time, as opposed to two runs

	// For text.
	const char *by;
	bool as_tree;
	bool as_timeline;
	int64_t origin_ms; // what its offsets count from
	bool by_total;
	bool is_raw;
	size_t rows;
	size_t columns; // of the terminal; 0 for a file or a pipe
	struct patterns source;
	VEC(const char *) source_dirs; // for the page too
	const struct listing *listing; // of instructions, or null
	const struct gate *gate;       // the verdicts, if runs are compared

	// For the page.
	bool has_no_source;		// it is to have no text of source files
	const struct page_store *store; // null unless an agent serves it
};

int presentation_view(const struct presentation *shown, struct view *view, struct error *err);

// The callers free these, which are printable.
// The file's name, or what was profiled.
char *presentation_title(const struct presentation *shown, const struct view *view, enum side side);
// "2.01s cpu in 2003 samples over 2.05s, 2026-01-31 09:30 UTC", and what the filter left of it.
char *presentation_summary(const struct presentation *shown, const struct view *view,
			   enum side side);
