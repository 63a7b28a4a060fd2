// Says where a file's names came from, why there are no more, and how to get them.
#pragma once

#include "symbolize/sources.h"

enum symbol_source {
	SYMBOLS_EXPORTED_ONLY,
	SYMBOLS_IN_MINI_DEBUG_INFO,
	SYMBOLS_IN_BINARY,
	SYMBOLS_IN_DEBUG_FILE,
};

struct findings {
	bool has_go_table;
	bool needed_more_than_go;
	enum symbol_source symbols;
	bool has_dwarf;
	struct error dwarf_problem; // its message is empty if there was none
};

// The text goes in the message of `out`.
void describe_origin(const struct sources *sources, const struct findings *findings,
		     struct error *out);
