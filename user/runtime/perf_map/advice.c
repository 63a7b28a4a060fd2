#include "runtime/perf_map/advice.h"

#include <fnmatch.h>

#include "base/numbers.h"
#include "base/text.h"

#define NO_MAP(maker, remedy)                                                                      \
	{                                                                                          \
		ANONYMOUS_MODULE, maker " made the code at run time, and wrote no perf map",       \
			remedy                                                                     \
	}

#define NODE_ADVICE                                                                                \
	NO_MAP("Node", "Node 18, 20, 22, 24 and 26 need none, except under --unwind fp. There, "   \
		       "start it with "                                                            \
		       "--perf-basic-prof and --interpreted-frames-native-stack.")

#define RUBY_ADVICE                                                                                \
	NO_MAP("Ruby", "Ruby 3.1 to 4.0 need none for their methods. From 3.3, --yjit-perf names " \
		       "YJIT's code too.")

#define PHP_ADVICE                                                                                 \
	NO_MAP("PHP", "PHP 7.4 to 8.5 need none for their functions. opcache.jit_debug=0x10 "      \
		      "names the JIT's code too, and pcre.jit=0 turns off the code for patterns.")

static const struct {
	const char *file_pattern;
	struct runtime_module advice;
} runtimes[] = {
	{ "node", NODE_ADVICE },
	{ "nodejs", NODE_ADVICE },
	{ "libnode.so*", NODE_ADVICE },
	{ "libjvm.so*",
	  NO_MAP("a JVM", "HotSpot needs none, except under --unwind fp. There, start it with "
			  "-XX:+PreserveFramePointer, and before the capture ends run "
			  "`jcmd PID Compiler.perfmap`.") },
	{ "libruby*", RUBY_ADVICE },
	{ "ruby*", RUBY_ADVICE },
	{ "libphp*", PHP_ADVICE },
	{ "php*", PHP_ADVICE },
	{ "libcoreclr.so*", NO_MAP(".NET", "Start it with DOTNET_PerfMapEnabled=1.") },
	{ "beam.*", NO_MAP("Erlang", "Start it with +JPperf true.") },
};

const struct runtime_module *jit_advice_for_runtime(const struct process *process)
{
	static const struct runtime_module unknown =
		NO_MAP("the program", "If it can write /tmp/perf-PID.map, turn that on.");

	VEC_FOREACH(mapping, &process->code.space->current) {
		const struct mapping_source *source = (*mapping)->source;

		for (size_t i = 0; source && i < ARRAY_LEN(runtimes); i++) {
			if (!fnmatch(runtimes[i].file_pattern, text_basename(source->region.path),
				     0))
				return &runtimes[i].advice;
		}
	}
	return &unknown;
}

const struct runtime_module *jit_advice(const struct map_file *file, const struct dump_file *dump,
					const struct runtime_module *for_runtime)
{
	static const struct runtime_module by_state[] = {
		[MAP_READ] = { ANONYMOUS_MODULE, "the process's perf map does not list the code",
			       "A JVM's lists only what was there when it was written." },
		[MAP_BEHIND] = { ANONYMOUS_MODULE, "the process's perf map is still being read",
				 "Record for longer." },
		[MAP_FOREIGN] = { ANONYMOUS_MODULE,
				  "the perf map is not a plain file of the process's user or of "
				  "root",
				  "Remove it, and have the process write its own." },
		[MAP_UNREADABLE] = { ANONYMOUS_MODULE, "the process's perf map could not be read",
				     "" },
		[MAP_SHORTAGE] = { ANONYMOUS_MODULE,
				   "sonde had too many files open to read the perf map",
				   "Raise `ulimit -Hn`." },
	};
	static const struct runtime_module too_large = { ANONYMOUS_MODULE,
							 "the perf maps have more names than fit",
							 "For the agent, raise --max-memory." };

	static const struct runtime_module of_dump[] = {
		[MAP_READ] = { ANONYMOUS_MODULE,
			       "the process's jitdump file does not list the code", "" },
		[MAP_BEHIND] = { ANONYMOUS_MODULE, "the process's jitdump file is still being read",
				 "Record for longer." },
		[MAP_UNREADABLE] = { ANONYMOUS_MODULE,
				     "the process's jitdump file is damaged, or could not be read",
				     "Have the process write a perf map instead." },
	};

	if (dump->state != MAP_MISSING)
		return dump->history.is_incomplete ? &too_large : &of_dump[dump->state];
	if (file->state == MAP_MISSING)
		return for_runtime;
	return file->state == MAP_READ && file->map.is_incomplete ? &too_large
								  : &by_state[file->state];
}
