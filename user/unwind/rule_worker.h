// The worker that turns call-frame information into pages of rules.
#pragma once

#define RULE_WORKER_ROLE "rules"
_Noreturn void rule_worker_main(int argc, char **argv);
