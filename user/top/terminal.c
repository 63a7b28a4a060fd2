#include "top/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <term.h>
#include <termios.h>

#include "base/numbers.h"
#include "base/scope.h"

#define ESCAPE_DELAY_MS 50
#define SHOWN_MESSAGE_BYTES (64 * KIB)

static struct {
	SCREEN *screen;
	bool has_colour;
	int real_stderr;
	// For a signal handler, which may not call ncurses.
	struct termios modes;
	char farewell[256];
	size_t farewell_size;
} terminal = { .real_stderr = -1 };

int terminal_check(struct error *err)
{
	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO))
		return 0;
	error_say(err, -ENOTTY, "top needs a terminal, and its standard %s is none",
		  isatty(STDOUT_FILENO) ? "input" : "output");
	return error_remedy(err, -ENOTTY,
			    "With ssh add -t. For text, run `sonde record -d 5s -f txt -o -`.");
}

static void hold_messages(void)
{
	if (!isatty(STDERR_FILENO))
		return;
	AUTO_CLOSE int held = memfd_create("messages", MFD_CLOEXEC);

	if (held >= 0 && (terminal.real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3)) >= 0)
		dup2(held, STDERR_FILENO);
}

// Safe in a signal handler.
static void release_messages(void)
{
	struct stat status;
	char chunk[1024];
	ssize_t size;

	if (terminal.real_stderr < 0)
		return;
	// The last ones say why it ended.
	off_t at = fstat(STDERR_FILENO, &status)
			   ? 0
			   : MAX(status.st_size - (off_t)SHOWN_MESSAGE_BYTES, 0);

	while ((size = pread(STDERR_FILENO, chunk, sizeof(chunk), at)) > 0 &&
	       write(terminal.real_stderr, chunk, (size_t)size) == size)
		at += size;
	dup2(terminal.real_stderr, STDERR_FILENO);
	close_fd(&terminal.real_stderr);
}

static void restore_and_die(int signal_number)
{
	if (terminal.screen) {
		tcsetattr(STDIN_FILENO, TCSANOW, &terminal.modes);
		if (write(STDOUT_FILENO, terminal.farewell, terminal.farewell_size) >= 0)
			release_messages();
	}
	raise(signal_number);
}

static int add_to_farewell(int byte)
{
	if (terminal.farewell_size < sizeof(terminal.farewell))
		terminal.farewell[terminal.farewell_size++] = (char)byte;
	return byte;
}

static void prepare_for_the_worst(void)
{
	static const char *const undoings[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	static const int fatal[] = { SIGSEGV, SIGBUS,  SIGILL,	SIGFPE,	 SIGABRT, SIGTRAP, SIGSYS,
				     SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ };
	struct sigaction action = { .sa_handler = restore_and_die, .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_LEN(undoings); i++) {
		const char *sequence = tigetstr(undoings[i]);

		if (sequence)
			tputs(sequence, 1, add_to_farewell);
	}
	for (size_t i = 0; i < ARRAY_LEN(fatal); i++)
		sigaction(fatal[i], &action, NULL);
	atexit(terminal_close);
}

static void start_colours(void)
{
	const char *no_color = getenv("NO_COLOR");

	terminal.has_colour = !(no_color && *no_color) && has_colors() && start_color() == OK &&
			      use_default_colors() == OK;
	for (short colour = COLOR_RED; terminal.has_colour && colour < COLOR_WHITE; colour++)
		init_pair(colour, colour, -1);
}

// A serial line may not know it.
static bool read_size(struct winsize *size)
{
	return !ioctl(STDOUT_FILENO, TIOCGWINSZ, size) && size->ws_row && size->ws_col;
}

int terminal_open(struct error *err)
{
	// Otherwise LINES and COLUMNS would win, at the start and after each suspension.
	if (read_size(&(struct winsize){ 0 })) {
		use_env(FALSE);
		use_tioctl(TRUE);
	}
	tcgetattr(STDIN_FILENO, &terminal.modes);
	terminal.screen = newterm(NULL, stdout, stdin);
	if (!terminal.screen || !tigetstr("cup")) {
		terminal_close();
		error_say(err, -ENOTTY, "cannot draw on a terminal of the type '%s'",
			  getenv("TERM") ?: "");
		return error_remedy(err, -ENOTTY,
				    "Set TERM to one that this machine knows, such as xterm.");
	}
	prepare_for_the_worst();
	hold_messages();
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	start_colours();
	return 0;
}

void terminal_close(void)
{
	if (!terminal.screen)
		return;
	endwin();
	delscreen(TAKE(terminal.screen));
	release_messages();
}

void terminal_take_signal(int signal_number)
{
	struct winsize size;

	if (signal_number == SIGTSTP) {
		endwin();
		raise(SIGSTOP);
	}
	// Whoever had the terminal meanwhile may have changed its modes, its size and its contents.
	if (signal_number == SIGCONT)
		reset_prog_mode();
	if (read_size(&size))
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, TRUE);
}

int terminal_read_key(void)
{
	int key;

	while ((key = getch()) == KEY_RESIZE)
		continue;
	return key == ERR ? NO_KEY : key;
}

unsigned terminal_colour(int colour)
{
	return terminal.has_colour ? (unsigned)COLOR_PAIR(colour) : 0;
}
