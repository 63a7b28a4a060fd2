// The terminal, taken over through ncurses and given back however the process ends. Until then,
// what is written to standard error is held back. There is one, so its state is global.
#pragma once

#include "base/error.h"

#define NO_KEY (-1)

// Whether it could be opened; changes nothing.
int terminal_check(struct error *err);
// The caller must block SIGWINCH, SIGTSTP and SIGCONT, and pass them to terminal_take_signal().
int terminal_open(struct error *err);
// Does nothing if it is not open.
void terminal_close(void);

void terminal_take_signal(int signal_number);
// Does not wait.
int terminal_read_key(void);
// The attribute for one of ncurses's colours, or none if colour is not wanted.
unsigned terminal_colour(int colour);
