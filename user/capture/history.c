#include "capture/history.h"

#include "base/numbers.h"

void history_add(struct history *history, const struct checkpoint *point)
{
	history->last = *point;
	if (history->count == ARRAY_LEN(history->points)) {
		history->count /= 2;
		for (size_t i = 0; i < history->count; i++)
			history->points[i] = history->points[2 * i + 1];
		history->spacing_ns = point->elapsed_ns / history->count;
	}
	if (!history->count || point->elapsed_ns >= history->points[history->count - 1].elapsed_ns +
							    history->spacing_ns)
		history->points[history->count++] = *point;
}

struct checkpoint history_second_half(const struct history *history)
{
	const struct checkpoint *last = &history->last;
	struct checkpoint from = { 0 };

	for (size_t i = 0; i < history->count; i++) {
		if (history->points[i].elapsed_ns <= last->elapsed_ns / 2)
			from = history->points[i];
	}
	return (struct checkpoint){
		.elapsed_ns = last->elapsed_ns - from.elapsed_ns,
		.runs = last->runs - from.runs,
		.bpf_ns = last->bpf_ns - from.bpf_ns,
		.user_samples = last->user_samples - from.user_samples,
		.user_walked_in_kernel = last->user_walked_in_kernel - from.user_walked_in_kernel,
	};
}
