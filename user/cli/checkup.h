// Whether this host lets sonde work, and what to change if not.
#pragma once

#include <stdbool.h>

// Prints a line for each check on standard output. False if one that sampling needs has failed.
bool checkup_host(const char *btf_path);
