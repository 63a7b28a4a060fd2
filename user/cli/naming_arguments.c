#include "cli/naming_arguments.h"

#include "base/log.h"
#include "worker/worker.h"

int naming_arguments_take(struct naming_arguments *arguments, int option, const char *value,
			  struct error *err)
{
	if (option == 'v') {
		log_set_verbose(true);
		return 0;
	}
	VEC_PUSH(&arguments->debug_dirs, value);
	return worker_check_debug_dir(value, err);
}

void naming_arguments_free(struct naming_arguments *arguments)
{
	VEC_FREE(&arguments->debug_dirs);
}
