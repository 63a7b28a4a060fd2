#include "top/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <math.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "base/text.h"
#include "format/print.h"
#include "format/quantity.h"
#include "format/short_name.h"
#include "top/terminal.h"

enum {
	LINE_SUMMARY,
	LINE_TABS,
	LINE_HEADINGS,
	LINE_FIRST_ROW,
};

#define NUMBER_COLUMNS 8
// A rate has its unit after it.
#define RATE_COLUMNS (shows_cpu_time(top) ? NUMBER_COLUMNS : 11)
#define NAME_COLUMN (2 * NUMBER_COLUMNS + RATE_COLUMNS + 2)
#define NOTE_COLUMNS 22
#define MIN_COLUMNS_FOR_NOTES 80

static const char *const tab_names[TAB_COUNT] = { "Functions", "Processes", "Threads",
						  "Containers" };

static const char *const help[][2] = {
	{ "1 2 3 4, Tab", "functions, processes, threads, containers" },
	{ "Up Down, j k", "select a row; also PgUp, PgDn, Home and End" },
	{ "Enter, Right", "a function's lines, callers and callees; the" },
	{ "", "functions of a process, thread or container" },
	{ "Esc, Left", "clear the filter, or go back" },
	{ "/", "filter the rows, by text or regular expression" },
	{ "s", "sort by self, total or name" },
	{ "w", "show the last 10 seconds, 60, or 1" },
	{ "e", "show the next sample type, such as another event's" },
	{ "p, Space", "pause the display; sampling goes on" },
	{ "r", "forget the samples so far" },
	{ "o", "save these seconds: .pb.gz .html .svg .folded .txt" },
	{ "q, Ctrl-C", "quit" },
	{ "", "" },
	{ "self", "share of the samples in the function itself" },
	{ "total", "in it and in what it calls" },
	{ "CPU, rate", "the sorted column, in percent of one CPU, or a second" },
};

// Shortened to `columns`, and never past the edge. Returns the column after it.
static int put(int line, int column, int columns, const char *text)
{
	columns = MIN(columns, COLS - column);
	if (columns <= 0 || line >= LINES)
		return column;
	AUTO_FREE char *printable = text_printable(text);

	for (char *at = printable; strcmp(nl_langinfo(CODESET), "UTF-8") != 0 && *at; at++) {
		if (*at & 0x80)
			*at = '?';
	}
	AUTO_FREE char *fitted = name_shorten(printable, (size_t)columns);

	mvaddstr(line, column, fitted);
	return column + (int)name_columns(fitted);
}

// Prose is cut at the edge, where a name would lose its middle.
static int put_prose(int line, int column, const char *text)
{
	AUTO_FREE char *cut = text_printable(text);

	text_shorten(cut, (size_t)MAX(COLS - column, 4));
	return put(line, column, COLS, cut);
}

static void fill(int line, attr_t style)
{
	attrset(style);
	mvhline(line, 0, ' ' | style, COLS);
}

static bool shows_cpu_time(const struct top *top)
{
	return !top->recent.shown.count || !strcmp(view_text(&top->view, top->view.type), "cpu");
}

static struct quantity rate_of(const struct top *top, int64_t value)
{
	double seconds = (double)MAX(top->view.sides[SIDE_AFTER].duration_ns, 1) / NS_PER_SEC;

	return quantity_of(llround((double)value / seconds), view_text(&top->view, top->view.unit));
}

static void draw_summary(const struct top *top)
{
	const struct view_side *sums = &top->view.sides[SIDE_AFTER];
	AUTO_BUFFER struct buffer text = { 0 };

	attrset(A_BOLD);
	int column = put(LINE_SUMMARY, 0, COLS, "sonde top") + 2;

	attrset(A_BOLD | A_REVERSE | terminal_colour(COLOR_YELLOW));
	if (top->recent.is_paused || top->has_ended)
		column = put(LINE_SUMMARY, column, COLS, top->has_ended ? " ENDED " : " PAUSED ") +
			 2;
	if (sums->duration_ns && !shows_cpu_time(top))
		print_format(&text, "%s %s a second in the last %.0f s, ",
			     rate_of(top, sums->kept).text, view_text(&top->view, top->view.type),
			     (double)sums->duration_ns / NS_PER_SEC);
	else if (sums->duration_ns)
		print_format(&text, "%.0f%% CPU, %.0f samples in the last %.0f s, ",
			     percent((uint64_t)sums->kept, (uint64_t)sums->duration_ns),
			     sums->ticks, (double)sums->duration_ns / NS_PER_SEC);
	buffer_put_string(&text, top->target);
	attrset(A_NORMAL);
	put_prose(LINE_SUMMARY, column, (const char *)text.items);
}

static void draw_tabs(const struct top *top)
{
	const struct page *page = VEC_LAST(&top->pages);
	int column = 0;

	for (int tab = 0; tab < TAB_COUNT; tab++) {
		bool is_open = tab == (int)top->pages.items[0].kind;
		AUTO_FREE char *label = mem_printf(" %d %s ", tab + 1, tab_names[tab]);

		attrset(is_open ? A_REVERSE | terminal_colour(COLOR_CYAN) : A_NORMAL);
		if (is_open || top->pages.count == 1)
			column = put(LINE_TABS, column, COLS, label) + 1;
	}
	attrset(A_NORMAL);
	// The scope, and the page itself.
	for (size_t i = 1; i < top->pages.count; i++) {
		bool is_last = i + 1 == top->pages.count;

		if (is_last || top->pages.items[i].kind == PAGE_FUNCTIONS) {
			column = put(LINE_TABS, column, COLS, "> ");
			column = put(LINE_TABS, column, is_last && !page->filter ? COLS : COLS / 3,
				     top->pages.items[i].title) +
				 1;
		}
	}
	attrset(A_BOLD | terminal_colour(COLOR_YELLOW));
	if (page->filter)
		put(LINE_TABS, put(LINE_TABS, column + 1, COLS, "/"), COLS, page->filter);
}

static int name_room(const struct top *top)
{
	bool has_notes = COLS >= MIN_COLUMNS_FOR_NOTES && *top->sheet.note_heading;

	return COLS - NAME_COLUMN - (has_notes ? MIN(COLS / 5, NOTE_COLUMNS) + 2 : 0);
}

static void draw_headings(const struct top *top)
{
	enum page_kind kind = VEC_LAST(&top->pages)->kind;
	bool has_self = kind == PAGE_FUNCTIONS || kind == PAGE_CALLS;
	enum order order = kind == PAGE_CALLS || (!has_self && top->order == ORDER_SELF)
				   ? ORDER_TOTAL
				   : top->order;
	const char *self = order == ORDER_SELF ? "*self" : "self";
	AUTO_FREE char *numbers =
		mem_printf("%*s%*s%*s  %s%s", NUMBER_COLUMNS, has_self ? self : "", NUMBER_COLUMNS,
			   order == ORDER_TOTAL ? "*total" : "total", RATE_COLUMNS,
			   shows_cpu_time(top) ? "CPU" : "rate", order == ORDER_NAME ? "*" : "",
			   top->sheet.name_heading);

	fill(LINE_HEADINGS, A_BOLD | A_UNDERLINE);
	put_prose(LINE_HEADINGS, 0, numbers);
	put(LINE_HEADINGS, NAME_COLUMN + name_room(top) + 2, COLS, top->sheet.note_heading);
}

static void put_share(int line, int cell, int64_t part, int64_t whole)
{
	char text[32];

	snprintf(text, sizeof(text), "%*.1f%%", NUMBER_COLUMNS - 1,
		 percent((uint64_t)part, (uint64_t)whole));
	put(line, cell * NUMBER_COLUMNS, NUMBER_COLUMNS, text);
}

static attr_t style_of(enum view_kind kind)
{
	if (kind == VIEW_KERNEL)
		return terminal_colour(COLOR_CYAN);
	return kind == VIEW_GAP ? terminal_colour(COLOR_MAGENTA) : A_NORMAL;
}

static void draw_row(const struct top *top, int line, const struct sheet_row *row, bool is_selected)
{
	attr_t base = is_selected ? A_REVERSE : A_NORMAL;
	bool by_self = row->has_self && top->order != ORDER_TOTAL &&
		       VEC_LAST(&top->pages)->kind != PAGE_CALLS;

	if (!row->key) {
		attrset(A_BOLD | terminal_colour(COLOR_YELLOW));
		put(line, NAME_COLUMN - 2, COLS, row->name);
		return;
	}
	fill(line, base);
	if (row->has_self)
		put_share(line, 0, row->self, top->sheet.whole);
	put_share(line, 1, row->total, top->sheet.whole);
	if (shows_cpu_time(top)) {
		put_share(line, 2, by_self ? row->self : row->total,
			  top->view.sides[SIDE_AFTER].duration_ns);
	} else {
		AUTO_FREE char *rate = mem_printf(
			"%*s", RATE_COLUMNS, rate_of(top, by_self ? row->self : row->total).text);

		put(line, 2 * NUMBER_COLUMNS, RATE_COLUMNS, rate);
	}
	attrset(is_selected ? base : style_of(row->kind));
	put(line, NAME_COLUMN, *row->note ? name_room(top) : COLS, row->name);
	attrset(is_selected ? base : A_DIM);
	put(line, NAME_COLUMN + name_room(top) + 2, COLS, row->note);
}

static const char *why_empty(const struct top *top)
{
	if (top->sheet.whole)
		return VEC_LAST(&top->pages)->filter ? "No row matches the filter."
						     : "It has not run in this time.";
	if (top->recent.shown.count || top->has_ended)
		return "No samples: nothing ran in this time.";
	return top->files_to_name ? "Reading symbols..." : "Sampling...";
}

static void draw_rows(struct top *top)
{
	struct page *page = VEC_LAST(&top->pages);
	size_t count = top->sheet.rows.count;
	size_t selected = sheet_selected(&top->sheet, page);
	size_t room = top->visible_rows = (size_t)MAX(LINES - LINE_FIRST_ROW - 1, 1);

	attrset(A_NORMAL);
	if (selected == count) {
		put_prose(LINE_FIRST_ROW + 1, 2, why_empty(top));
		return;
	}
	page->first_visible = MIN(page->first_visible, count - MIN(count, room));
	page->first_visible =
		CLAMP(page->first_visible, selected - MIN(selected, room - 1), selected);
	for (size_t i = page->first_visible; i < MIN(count, page->first_visible + room); i++)
		draw_row(top, LINE_FIRST_ROW + (int)(i - page->first_visible),
			 &top->sheet.rows.items[i], i == selected);
}

static void draw_help(void)
{
	for (size_t i = 0; i < ARRAY_LEN(help); i++) {
		attrset(A_BOLD);
		put(LINE_FIRST_ROW + (int)i, 2, COLS, help[i][0]);
		attrset(A_NORMAL);
		put_prose(LINE_FIRST_ROW + (int)i, 17, help[i][1]);
	}
}

// A long message takes more lines, since its end is the remedy.
static void draw_message(const char *message)
{
	AUTO_FREE char *text = text_printable(message);
	int lines = CLAMP((int)name_columns(text) / MAX(COLS, 1) + 1, 1, LINES);

	for (int line = LINES - lines; line < LINES; line++)
		fill(line, A_BOLD);
	mvaddstr(LINES - lines, 0, text);
}

static void draw_last_line(const struct top *top)
{
	int line = LINES - 1;

	fill(line, top->prompt ? A_NORMAL : A_DIM);
	if (top->prompt) {
		int column = put_prose(line, 0,
				       top->prompt == PROMPT_FILTER
					       ? "Filter: "
					       : "Save as (Enter for a dated name): ");

		move(line, put(line, column, COLS - column - 1, (const char *)top->typed.items));
	} else if (top->message) {
		draw_message(top->message);
	} else {
		put_prose(line, 0,
			  top->shows_help ? "Any key goes back."
					  : "? help  Enter open  Esc back  / filter  s sort  w "
					    "time  p pause  o save  q quit");
	}
	curs_set(top->prompt != PROMPT_NONE);
}

void screen_draw(struct top *top)
{
	erase();
	draw_summary(top);
	draw_tabs(top);
	if (top->shows_help) {
		draw_help();
	} else {
		draw_headings(top);
		draw_rows(top);
	}
	draw_last_line(top);
	refresh();
}
