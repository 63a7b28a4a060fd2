#include "profile/gate.h"

#include <math.h>

#include "base/numbers.h"
#include "profile/change.h"
#include "profile/student.h"

// How often chance alone makes something look larger. The rows share theirs by their sizes, so that
// many small rows do not blunt the test of a large one.
#define CHANCE_OF_ROWS 0.04
#define CHANCE_OF_WHOLE 0.005
// Smaller rows count as one in the baseline, and never leave it.
#define MIN_OWN_SHARE 0.01
// Larger rows count alike in it, so that one which waits for memory cannot drown the others.
#define FULL_WEIGHT_SHARE 0.1
// With fewer runs, a correction adds more doubt than it takes away.
#define MIN_RUNS_TO_CORRECT 6
// Of two rows, either has grown or the other has shrunk, with about the same certainty.
#define ABOUT_AS_CERTAIN 0.8

// Each array of values has one for each run, those of SIDE_AFTER first.
struct series {
	double *self;
	double *total;
	double share;  // of the self value, on the side where that is larger
	double weight; // of its self value in the baseline; 0 if it is not there by itself
};

struct job {
	const struct view *view;
	const struct gate_options *options;
	size_t count; // of runs
	double *kept;
	double *whole;
	double *baseline;	 // all zeros if no row is to be corrected
	VEC(struct series) rows; // as in the tally
};

struct difference {
	double log_ratio;
	double log_noise;
	bool is_new;
	bool is_corrected;
};

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { [VERDICT_FAIL] = "fail",
					     [VERDICT_MORE] = "more",
					     [VERDICT_LESS] = "less",
					     [VERDICT_NOISE] = "noise" };

	return names[verdict];
}

static void job_free(struct job *job)
{
	VEC_FOREACH(row, &job->rows) {
		free(row->self);
		free(row->total);
	}
	VEC_FREE(&job->rows);
	free(job->kept);
	free(job->whole);
	free(job->baseline);
}

static size_t first_run(const struct job *job, enum side side)
{
	return side == SIDE_AFTER ? 0 : job->options->runs[SIDE_AFTER];
}

static size_t run_of(const struct job *job, const struct view_stack *stack)
{
	const char *number = view_text(job->view, view_label(job->view, stack->labels, LABEL_RUN));

	return first_run(job, stack->side) + strtoul(number, NULL, 10);
}

static double mean(const struct job *job, const double *values, enum side side)
{
	double sum = 0;

	for (size_t i = 0; i < job->options->runs[side]; i++)
		sum += values[first_run(job, side) + i];
	return sum / (double)job->options->runs[side];
}

static double larger_share(const struct job *job, const double *values)
{
	return fmax(mean(job, values, SIDE_BEFORE) / mean(job, job->whole, SIDE_BEFORE),
		    mean(job, values, SIDE_AFTER) / mean(job, job->whole, SIDE_AFTER));
}

static void collect_run(struct job *job, size_t run, struct tally *tally)
{
	AUTO_VEC VEC(struct view_stack) stacks = { 0 };
	struct view part = *job->view;

	VEC_FOREACH(stack, &job->view->stacks) {
		if (run_of(job, stack) != run)
			continue;
		VEC_PUSH(&stacks, *stack);
		VEC_LAST(&stacks)->side = 0;
		job->kept[run] += (double)stack->value;
	}
	part.stacks.items = stacks.items;
	part.stacks.count = stacks.count;
	tally_make(tally, &part, job->options->by, job->options->label);
	while (job->rows.count < tally->rows.count)
		VEC_PUSH(&job->rows, { .self = mem_alloc(job->count, sizeof(double)),
				       .total = mem_alloc(job->count, sizeof(double)) });
	for (size_t i = 0; i < tally->rows.count; i++) {
		struct tally_row *sums = &tally->rows.items[i];

		job->rows.items[i].self[run] = (double)sums->self[0];
		job->rows.items[i].total[run] = (double)sums->total[0];
		sums->self[0] = sums->total[0] = 0;
	}
}

static int collect(struct job *job, struct tally *tally, struct error *err)
{
	VEC_FOREACH(stack, &job->view->stacks) {
		if (stack->value < 0) {
			error_say(err, -EDOM, "a run has negative values, as a difference does");
			return error_remedy(err, -EDOM, "Give the profiles themselves.");
		}
	}
	VEC_FOREACH(stack, &job->view->hidden)
		job->whole[run_of(job, stack)] += fabs((double)stack->value);
	for (size_t run = 0; run < job->count; run++) {
		bool is_before = run >= first_run(job, SIDE_BEFORE);

		collect_run(job, run, tally);
		job->whole[run] += job->kept[run];
		if (job->whole[run] > 0)
			continue;
		error_say(err, -ENODATA, "run %zu of --%s has no samples to compare",
			  run + 1 - is_before * first_run(job, SIDE_BEFORE),
			  is_before ? "before" : "after");
		return error_remedy(err, -ENODATA,
				    "Check that its program ran, and that --label matches it.");
	}
	if (!job->view->stacks.count) {
		error_say(err, -ENODATA, "no run has samples that pass the filters");
		return error_remedy(err, -ENODATA, "`sonde report` lists the functions of a run.");
	}
	VEC_FOREACH(row, &job->rows)
		row->share = larger_share(job, row->self);
	return 0;
}

// No sample at all means less than about one.
static double positive_mean(const struct job *job, const double *values, enum side side)
{
	double ticks = change_ticks_per_value(job->view, side);

	return fmax(mean(job, values, side),
		    1 / (ticks > 0 ? ticks : 1) / (double)job->options->runs[side] / 2);
}

// From the mean of its side, as a part of that.
static double deviation(const struct job *job, const double *values, size_t run)
{
	double middle =
		mean(job, values, run < first_run(job, SIDE_BEFORE) ? SIDE_AFTER : SIDE_BEFORE);

	return middle > 0 ? values[run] / middle - 1 : 0;
}

static double sum_of_products(const struct job *job, const double *a, const double *b)
{
	double sum = 0;

	for (size_t run = 0; run < job->count; run++)
		sum += deviation(job, a, run) * deviation(job, b, run);
	return sum;
}

// Tests the ratio of the sides' means, which `baseline` corrects unless it is NULL. Few runs may
// agree by luck, so the noise is never taken to be less than that of sampling.
static struct difference compare(const struct job *job, const double *values,
				 const double *baseline, double chance)
{
	struct difference out = { .is_new = !(mean(job, values, SIDE_BEFORE) > 0) };
	double squares = sum_of_products(job, values, values);
	size_t freedom = job->count - SIDE_COUNT;
	double sampling = 0;
	double leverage = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		double runs = (double)job->options->runs[side];
		double ticks = change_ticks_per_value(job->view, side);
		double middle = positive_mean(job, values, side);

		sampling += ticks > 0 ? 1 / (middle * ticks * runs) : 0;
		out.log_ratio += side == SIDE_AFTER ? log(middle) : -log(middle);
		leverage += 1 / runs;
	}
	double together = baseline ? sum_of_products(job, values, baseline) : 0;

	if (together > 1e-12) {
		double its_squares = sum_of_products(job, baseline, baseline);
		double shift =
			log(mean(job, baseline, SIDE_AFTER) / mean(job, baseline, SIDE_BEFORE));
		// A steeper one would make some rows look slower when all of them got faster.
		double slope = fmin(together / its_squares, 1);

		out.log_ratio -= slope * shift;
		out.is_corrected = true;
		squares = fmax(squares - slope * (2 * together - slope * its_squares), 0);
		leverage += slope < 1 ? shift * shift / its_squares : 0;
		freedom--;
	}
	double spread = freedom ? squares / (double)freedom * leverage : 0;

	out.log_noise = fmax(student_limit(chance, freedom) * sqrt(spread),
			     student_limit(chance, 0) * sqrt(sampling));
	return out;
}

// Against the rest of the baseline, or if some run has no such rest, as it is.
static struct difference compare_to_baseline(const struct job *job, const struct series *row,
					     const double *values, double chance)
{
	AUTO_FREE double *rest = mem_alloc(job->count, sizeof(*rest));
	bool has_rest = true;

	for (size_t run = 0; run < job->count; run++) {
		rest[run] = job->baseline[run] - row->weight * row->self[run];
		has_rest &= rest[run] > 1e-6;
	}
	return compare(job, values, has_rest ? rest : NULL, chance);
}

// Above 1 if it is beyond the noise.
static double certainty(struct difference difference)
{
	return fabs(difference.log_ratio) / fmax(difference.log_noise, 1e-9);
}

// The row that most certainly differs from the rest of the baseline, or NULL. Of those that are
// about as certain, it is the one whose own value moved most.
static struct series *find_changed(const struct job *job)
{
	AUTO_FREE double *certainties = mem_alloc(job->rows.count, sizeof(*certainties));
	struct series *found = NULL;
	double highest = 0;
	double furthest = -1;

	for (size_t i = 0; i < job->rows.count; i++) {
		const struct series *row = &job->rows.items[i];

		if (row->weight > 0)
			certainties[i] = certainty(compare_to_baseline(
				job, row, row->self, CHANCE_OF_ROWS * row->share));
		highest = fmax(highest, certainties[i]);
	}
	for (size_t i = 0; highest > 1 && i < job->rows.count; i++) {
		if (certainties[i] < ABOUT_AS_CERTAIN * highest)
			continue;
		double moved = fabs(
			compare(job, job->rows.items[i].self, NULL, CHANCE_OF_WHOLE).log_ratio);

		if (moved > furthest) {
			furthest = moved;
			found = &job->rows.items[i];
		}
	}
	return found;
}

// Returns the weight that the values got.
static double add_to_baseline(struct job *job, const double *values)
{
	double usual = fmax(mean(job, values, SIDE_BEFORE), mean(job, values, SIDE_AFTER));
	double part = fmin(larger_share(job, values) / FULL_WEIGHT_SHARE, 1);
	double weight = usual > 0 ? part * part / usual : 0;

	for (size_t run = 0; run < job->count; run++)
		job->baseline[run] += weight * values[run];
	return weight;
}

static void settle_baseline(struct job *job)
{
	AUTO_FREE double *others = mem_copy(job->whole, job->count * sizeof(*others));

	VEC_FOREACH(row, &job->rows) {
		if (row->share < MIN_OWN_SHARE)
			continue;
		row->weight = add_to_baseline(job, row->self);
		for (size_t run = 0; run < job->count; run++)
			others[run] -= row->self[run];
	}
	add_to_baseline(job, others);
	for (struct series *row; (row = find_changed(job));) {
		for (size_t run = 0; run < job->count; run++)
			job->baseline[run] -= row->weight * row->self[run];
		row->weight = 0;
	}
}

// If all rows grew, a correction would hide that. So a change that is certain as measured stands.
static struct difference judge(const struct job *job, const struct series *row,
			       const double *values, double chance)
{
	struct difference measured = compare(job, values, NULL, chance);

	return certainty(measured) > 1 ? measured : compare_to_baseline(job, row, values, chance);
}

static struct gate_row make_row(const struct job *job, const char *name, const struct series *row,
				struct difference difference)
{
	double limit = job->options->limit_percent;
	struct gate_row out = { name,
				.growth = difference.is_new && difference.log_ratio > 0
						  ? INFINITY
						  : 100 * expm1(difference.log_ratio),
				.noise = 100 * expm1(difference.log_noise),
				.is_corrected = difference.is_corrected };

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		out.self[side] = mean(job, row->self, side);
		out.total[side] = mean(job, row->total, side);
	}
	if (certainty(difference) <= 1)
		out.verdict = VERDICT_NOISE;
	else if (out.growth < 0)
		out.verdict = VERDICT_LESS;
	else // Rounding must not carry exactly the limit over it.
		out.verdict = limit >= 0 && out.growth > limit + 1e-9 ? VERDICT_FAIL : VERDICT_MORE;
	return out;
}

static int compare_rows(const void *left, const void *right)
{
	const struct gate_row *a = left;
	const struct gate_row *b = right;
	int order = COMPARE(a->verdict, b->verdict);

	order = order
			?: COMPARE(fabs(b->self[SIDE_AFTER] - b->self[SIDE_BEFORE]),
				   fabs(a->self[SIDE_AFTER] - a->self[SIDE_BEFORE]));
	order = order ?: COMPARE(b->total[SIDE_AFTER], a->total[SIDE_AFTER]);
	return order ?: strcmp(a->name, b->name);
}

static const double *judged_values(const struct job *job, const struct series *row)
{
	return job->options->by_total ? row->total : row->self;
}

// 0 for a row that is too small.
static double judged_share(const struct job *job, const struct series *row)
{
	double share = larger_share(job, judged_values(job, row));

	return 100 * share >= job->options->min_percent ? share : 0;
}

static void judge_rows(const struct job *job, struct gate *gate)
{
	double shares = 0;

	VEC_FOREACH(row, &job->rows)
		shares += judged_share(job, row);
	for (size_t i = 0; i < job->rows.count; i++) {
		const struct series *row = &job->rows.items[i];
		const double *values = judged_values(job, row);

		if (!(judged_share(job, row) > 0))
			continue;
		double chance = CHANCE_OF_ROWS * judged_share(job, row) / shares;

		VEC_PUSH(&gate->rows, make_row(job, gate->tally.rows.items[i].name, row,
					       judge(job, row, values, chance)));
		gate->failures += VEC_LAST(&gate->rows)->verdict == VERDICT_FAIL;
	}
	VEC_SORT(&gate->rows, compare_rows);
}

int gate_judge(struct gate *gate, const struct view *view, const struct gate_options *options,
	       struct error *err)
{
	size_t count = options->runs[SIDE_BEFORE] + options->runs[SIDE_AFTER];
	AUTO(job_free)
	struct job job = { view,
			   options,
			   count,
			   .kept = mem_alloc(count, sizeof(double)),
			   .whole = mem_alloc(count, sizeof(double)),
			   .baseline = mem_alloc(count, sizeof(double)) };
	int ret = collect(&job, &gate->tally, err);

	if (ret)
		return ret;
	gate->options = *options;
	if (!view->is_absolute && count >= MIN_RUNS_TO_CORRECT)
		settle_baseline(&job);
	gate->whole = make_row(&job, "", &(struct series){ .self = job.kept, .total = job.kept },
			       compare(&job, job.kept, NULL, CHANCE_OF_WHOLE));
	gate->failures = gate->whole.verdict == VERDICT_FAIL;
	judge_rows(&job, gate);
	return 0;
}

void gate_free(struct gate *gate)
{
	VEC_FREE(&gate->rows);
	tally_free(&gate->tally);
}
