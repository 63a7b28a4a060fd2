#include "top/keys.h"

#include <curses.h>
#include <time.h>

#include "base/numbers.h"
#include "base/text.h"

#define ESCAPE 27
#define CONTROL(letter) ((letter)&0x1f)
#define DELETE 127
#define MAX_TYPED 1024

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == DELETE || key == '\b';
}

// Headings are stepped over.
static void move_selection(struct top *top, long distance)
{
	struct page *page = VEC_LAST(&top->pages);
	const struct sheet_row *rows = top->sheet.rows.items;
	long count = (long)top->sheet.rows.count;
	long chosen = (long)sheet_selected(&top->sheet, page);
	long step = distance < 0 ? -1 : 1;

	if (chosen == count)
		return;
	for (long at = chosen + step; distance && at >= 0 && at < count; at += step) {
		if (rows[at].key) {
			chosen = at;
			distance -= step;
		}
	}
	free(page->selected);
	// At the top it stays at the top, whatever is hottest.
	page->selected = chosen ? mem_strdup(rows[chosen].key) : NULL;
}

static bool take_movement(struct top *top, int key)
{
	long page = (long)MAX(top->visible_rows, 2) - 1;

	if (key == KEY_UP || key == 'k')
		move_selection(top, -1);
	else if (key == KEY_DOWN || key == 'j')
		move_selection(top, 1);
	else if (key == KEY_PPAGE || key == KEY_NPAGE)
		move_selection(top, key == KEY_PPAGE ? -page : page);
	else if (key == KEY_HOME || key == 'g')
		move_selection(top, -INT32_MAX);
	else if (key == KEY_END || key == 'G')
		move_selection(top, INT32_MAX);
	else
		return false;
	return true;
}

static void open_tab(struct top *top, int tab)
{
	VEC_FOREACH(page, &top->pages)
		page_free(page);
	top->pages.count = 0;
	VEC_PUSH(&top->pages, { .kind = (enum page_kind)(tab % TAB_COUNT) });
}

static void open_row(struct top *top)
{
	struct page *page = VEC_LAST(&top->pages);
	size_t selected = sheet_selected(&top->sheet, page);

	if (selected < top->sheet.rows.count && top->sheet.rows.items[selected].opens)
		VEC_PUSH(&top->pages, page_opened(page, &top->sheet.rows.items[selected]));
}

static void go_back(struct top *top)
{
	struct page *page = VEC_LAST(&top->pages);

	if (page->filter)
		free(TAKE(page->filter));
	else if (top->pages.count > 1)
		page_free(&top->pages.items[--top->pages.count]);
}

static bool take_navigation(struct top *top, int key)
{
	int tab = (int)top->pages.items[0].kind;

	if (key >= '1' && key < '1' + TAB_COUNT)
		open_tab(top, key - '1');
	else if (key == '\t' || key == KEY_BTAB)
		open_tab(top, tab + (key == '\t' ? 1 : TAB_COUNT - 1));
	else if (is_enter(key) || key == KEY_RIGHT)
		open_row(top);
	else if (key == ESCAPE || key == KEY_LEFT || is_backspace(key))
		go_back(top);
	else if (key == 's')
		top->order = (top->order + 1) % ORDER_COUNT;
	else
		return false;
	top_renew_sheet(top);
	return true;
}

static bool take_time_key(struct top *top, int key)
{
	if (key == 'p' || key == ' ')
		recent_set_paused(&top->recent, !top->recent.is_paused);
	else if (key == 'w')
		top->seconds = top->seconds == 1 ? 10 : top->seconds == 10 ? RECENT_SECONDS : 1;
	else if (key == 'e')
		top->recent.type_turns++;
	else if (key == 'r')
		recent_clear(&top->recent);
	else
		return false;
	top_renew_view(top);
	return true;
}

static void start_prompt(struct top *top, enum prompt prompt, const char *text)
{
	top->prompt = prompt;
	top->typed.count = 0;
	buffer_put_string(&top->typed, text ? text : "");
}

static void save(struct top *top, const char *typed)
{
	AUTO_DESTROY(profile) struct profile *profile = recent_sum(&top->recent, top->seconds);
	struct error err = { 0 };
	time_t now = time(NULL);
	struct tm parts;
	char dated[64];

	strftime(dated, sizeof(dated), "sonde-%Y%m%d-%H%M%S.pb.gz", localtime_r(&now, &parts));
	const char *path = *typed ? typed : dated;

	if (!profile)
		top->message = mem_strdup("There is nothing to save yet.");
	else if (top->save(profile, path, &err))
		top->message = mem_printf("%s. %s", err.message, err.remedy);
	else
		top->message = mem_printf("Wrote %s", path);
}

static void edit(struct buffer *typed, int key)
{
	typed->count--;
	if (key == ESCAPE || key == CONTROL('u')) {
		typed->count = 0;
	} else if (is_backspace(key)) {
		while (typed->count && (typed->items[--typed->count] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= UINT8_MAX && typed->count < MAX_TYPED) {
		VEC_PUSH(typed, (uint8_t)key);
	}
	VEC_PUSH(typed, 0);
}

static void take_prompt_key(struct top *top, int key)
{
	struct page *page = VEC_LAST(&top->pages);

	edit(&top->typed, key);
	const char *typed = (const char *)top->typed.items;

	if (top->prompt == PROMPT_SAVE && is_enter(key))
		save(top, typed);
	if (top->prompt == PROMPT_FILTER) {
		free(page->filter);
		page->filter = *typed ? text_printable(typed) : NULL;
		top_renew_sheet(top);
	}
	if (is_enter(key) || key == ESCAPE)
		top->prompt = PROMPT_NONE;
}

void keys_take(struct top *top, int key)
{
	free(TAKE(top->message));
	if (top->prompt)
		take_prompt_key(top, key);
	else if (top->shows_help)
		top->shows_help = false;
	else if (key == 'q')
		top->wants_to_quit = true;
	else if (key == '?' || key == 'h' || key == KEY_F(1))
		top->shows_help = true;
	else if (key == '/')
		start_prompt(top, PROMPT_FILTER, VEC_LAST(&top->pages)->filter);
	else if (key == 'o')
		start_prompt(top, PROMPT_SAVE, NULL);
	else if (!take_movement(top, key) && !take_navigation(top, key))
		take_time_key(top, key);
}
