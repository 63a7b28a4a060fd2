// The JSON object that --stats writes.
#pragma once

#include "capture/capture.h"
#include "os/output_file.h"

int stats_write(struct output_file *file, const struct capture_result *result,
		const struct capture_costs *costs, struct error *err);
