// The worker that turns call-frame information into pages of rules.
#pragma once

#include <stdint.h>

#define RULE_WORKER_ROLE "rules"

// A request is one uint64_t: the file offset of a page, or this, to let go of the file.
#define REQUEST_CLOSE_FILE UINT64_MAX

_Noreturn void rule_worker_main(int argc, char **argv);
