#include "top/state.h"

#define DEFAULT_SECONDS 10

void top_init(struct top *top)
{
	top->seconds = DEFAULT_SECONDS;
	VEC_PUSH(&top->pages, { .kind = PAGE_FUNCTIONS });
	top_renew_view(top);
}

void top_free(struct top *top)
{
	recent_clear(&top->recent);
	view_free(&top->view);
	VEC_FOREACH(page, &top->pages)
		page_free(page);
	VEC_FREE(&top->pages);
	sheet_free(&top->sheet);
	VEC_FREE(&top->typed);
	free(top->message);
}

void top_add_profile(struct top *top, struct profile *profile)
{
	recent_add(&top->recent, profile);
	if (!top->recent.is_paused)
		top_renew_view(top);
}

void top_renew_view(struct top *top)
{
	view_free(&top->view);
	recent_view(&top->recent, top->seconds, &top->view);
	top_renew_sheet(top);
}

void top_renew_sheet(struct top *top)
{
	sheet_free(&top->sheet);
	sheet_make(&top->sheet, &top->view, VEC_LAST(&top->pages), top->order);
}
