// Compares several runs before a change with several after it, and says what grew by more than the
// runs' own spread explains.
//
// On a shared machine whole runs are faster or slower by chance, which would hide a change in one
// function. The rows that did not change, the *baseline*, show how fast each run's machine was. As
// in an analysis of covariance, each row is corrected by as much as it follows them from run to
// run.
#pragma once

#include "profile/tally.h"

// On each sample: the number of its run on its side, from 0.
#define LABEL_RUN "sonde.run"
#define NO_LIMIT (-1)

struct gate_options {
	size_t runs[SIDE_COUNT];
	enum tally_by by;
	const char *label; // for BY_LABEL
	bool by_total;
	double min_percent;   // a row that is smaller on both sides is not judged
	double limit_percent; // of growth, or NO_LIMIT
};

enum verdict {
	VERDICT_FAIL, // it grew beyond the noise, and by more than the limit
	VERDICT_MORE,
	VERDICT_LESS,
	VERDICT_NOISE,
};

const char *verdict_name(enum verdict verdict);

struct gate_row {
	const char *name;
	// The means of a run, as measured.
	double self[SIDE_COUNT];
	double total[SIDE_COUNT];
	// Of the value that is judged, in percent of what it was. The first is infinite for a new
	// row.
	double growth;
	double noise;	   // the growth that chance explains
	bool is_corrected; // for the machine's speed
	enum verdict verdict;
};

// All zeros is an empty one.
struct gate {
	struct gate_options options;
	struct gate_row whole;	   // never corrected
	VEC(struct gate_row) rows; // by their verdicts, then the largest change first
	size_t failures;	   // among the rows and the whole
	struct tally tally;
};

// Fails if a run has no samples, since a benchmark that did not run must not pass.
int gate_judge(struct gate *gate, const struct view *view, const struct gate_options *options,
	       struct error *err);
void gate_free(struct gate *gate);
