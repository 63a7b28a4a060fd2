// The part of a function's name that survives a rebuild.
#pragma once

// Cuts off, in place, what compilers append to copies and parts of a function (`.isra.0`,
// ` [clone .cold]`, `.llvm.8125`) and the hash at the end of a Rust name.
void stable_name_cut(char *name);
